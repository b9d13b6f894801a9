"""Elements and full reductions that are yet to be computed, or that belong to one rank.

So `x / x.sum()` is one graph, and the GPU need not wait. Any other scalar is NumPy's own. These act
as NumPy's do: they never change, and count as numbers.
"""

import operator
from typing import Any

from ._array import Array, mutable
from ._functions import function_for
from ._state import to_numpy


class Scalar(Array):
    __slots__ = ()

    # A name that is updated in place is bound to another scalar.
    def _declines(self, other: Any) -> Any:
        return NotImplemented

    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ifloordiv__ = __imod__ = _declines
    __ipow__ = __iand__ = __ior__ = __ixor__ = __ilshift__ = __irshift__ = _declines

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So `isinstance` takes it for a `float` or a `numpy.integer`, if NumPy's would be."""
        kind: type = self.dtype.type
        return kind

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.dtype.type, name):
            raise AttributeError(f"a scalar of {self.dtype} has no attribute '{name}'")
        return getattr(to_numpy(self)[()], name)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError("a scalar does not support item assignment")

    def __getitem__(self, key: Any) -> Any:
        return mutable(self)[key]

    def __mul__(self, other: Any) -> Any:
        """An integer repeats a sequence, as Python's do."""
        repeats = isinstance(other, list | tuple | str) and self.dtype.kind in "iu"
        return other * int(self) if repeats else Array.__mul__(self, other)

    __rmul__ = __mul__

    @property
    def T(self) -> Array:
        return self

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item()) if digits is None else function_for(round)(self, digits)

    def __trunc__(self) -> int:
        return int(self)

    def __hash__(self) -> int:
        return hash(self.item())

    def __repr__(self) -> str:
        return repr(to_numpy(self)[()])

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (mutable(self), ())
