"""Elements and full reductions. As NumPy's scalars do, they never change, and count as numbers.

They are still computed only when they are needed, so that `x / x.sum()` is one graph.
"""

import numbers
import operator
from typing import Any

from ._array import Array, derived, mutable, to_numpy, wrap
from ._types import BOOL, ELEMENTS, DType


class Scalar(Array):
    # A name that is updated in place is bound to another scalar.
    __iadd__, __isub__, __imul__ = Array.__add__, Array.__sub__, Array.__mul__
    __itruediv__, __ifloordiv__ = Array.__truediv__, Array.__floordiv__
    __imod__, __ipow__ = Array.__mod__, Array.__pow__
    __iand__, __ior__, __ixor__ = Array.__and__, Array.__or__, Array.__xor__
    __ilshift__, __irshift__ = Array.__lshift__, Array.__rshift__

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("a scalar does not support item assignment")

    def __getitem__(self, key: Any) -> Array:
        return mutable(self)[key]

    def reshape(self, *shape: Any) -> Array:
        return mutable(self).reshape(*shape)

    @property
    def T(self) -> Array:
        return self

    def __hash__(self) -> int:
        return hash(self.item())

    def __repr__(self) -> str:
        return repr(to_numpy(self)[()])

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (mutable(self), ())


class _Real(Scalar):
    def __round__(self, digits: int | None = None) -> Any:
        if digits is None:
            return round(self.item())
        return derived(wrap(to_numpy(self).round(digits)), [self])

    def __trunc__(self) -> int:
        return int(self)

    def is_integer(self) -> bool:
        return float(self).is_integer()


class Integer(_Real):
    def __mul__(self, other: Any) -> Any:
        """It repeats a sequence, as Python's integers do."""
        return other * int(self) if isinstance(other, list | tuple) else Array.__mul__(self, other)

    __rmul__ = __imul__ = __mul__


class Float(_Real):
    pass


numbers.Integral.register(Integer)
numbers.Real.register(Float)
_CLASSES = {
    dtype: Scalar if dtype == BOOL else Float if element.is_float else Integer
    for dtype, element in ELEMENTS.items()
}


def blank(dtype: DType) -> Scalar:
    """It has yet to be given its value."""
    return _CLASSES[dtype]()
