"""The array: a name for a value, which a write replaces, or a view of another array."""

import math
import operator
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from .. import _places, _settings
from .._places import CPU
from . import _evaluation, _routes, _split, _types
from ._nodes import Node, stored
from ._split import Held, Private, Split, Value
from ._types import DType, NumPyArray, Shape
from ._views import Reshape, Select, Step, apply_all, is_basic

#: Python's numbers take on the type of the arrays that they meet.
WEAK = (int, float)
_scope = _settings.current


def _arithmetic(name: str) -> tuple[Callable[["Array", Any], Any], ...]:
    """An operator, its reflection, and its form in place."""
    ufunc = getattr(np, name)

    def forward(x: "Array", other: Any) -> Any:
        a = x._host if x._base is None else at_hand(x)
        if a is not None and a.size <= _scope().quick_volume:
            if type(other) in WEAK:
                return wrap(ufunc(a, other))
            if isinstance(other, Array):
                b = other._host if other._base is None else at_hand(other)
                if b is not None and (
                    other._shape == x._shape
                    or max(b.size, np.broadcast(a, b).size) <= _scope().quick_volume
                ):
                    return wrap(ufunc(a, b))
        return (
            _elementwise.apply(name, x, other) if isinstance(other, _OPERANDS) else NotImplemented
        )

    def reflected(x: "Array", other: Any) -> Any:
        a = x._host if x._base is None else at_hand(x)
        if a is not None and type(other) in WEAK and a.size <= _scope().quick_volume:
            return wrap(ufunc(other, a))
        return (
            _elementwise.apply(name, other, x) if isinstance(other, _OPERANDS) else NotImplemented
        )

    def in_place(x: "Array", other: Any) -> Any:
        a, b = _writable(x), at_hand(other) if isinstance(other, Array) else other
        if a is not None and (type(b) in WEAK or (type(b) is np.ndarray and b.size <= a.size)):
            ufunc(a, b, a)
            return x
        result = forward(x, other)
        return result if result is NotImplemented else _indexing.deliver(result, x)

    return forward, reflected, in_place


def unary(name: str) -> Callable[[Any], "Array"]:
    def function(x: Any, /) -> "Array":
        if isinstance(x, Array):
            a = x._host if x._base is None else at_hand(x)
            if a is not None and a.size <= _scope().quick_volume:
                return wrap(_elementwise.UFUNCS[name](a))
        return _elementwise.apply(name, x)

    function.__name__ = function.__qualname__ = name
    return function


def binary(name: str) -> Callable[[Any, Any], "Array"]:
    forward = _arithmetic(name)[0]

    def function(x1: Any, x2: Any, /) -> "Array":
        result: Array = forward(x1, x2) if isinstance(x1, Array) else NotImplemented
        return _elementwise.apply(name, x1, x2) if result is NotImplemented else result

    function.__name__ = function.__qualname__ = name
    return function


def statistic(name: str) -> Callable[..., "Array"]:
    """Both a function and a method. NumPy's own function calls that, with `out`."""
    in_numpy = getattr(np.ndarray, name)

    def method(x: Any, /, axis: Any = None, *, out: Any = None, **options: Any) -> Any:
        a = quick(x) if out is None and (not options or options.keys() == {"keepdims"}) else None
        # NumPy would keep the sums of 16-bit floats in that type.
        if a is not None and a.size and a.itemsize != 2:
            return wrap(in_numpy(a, axis, **options) if options else in_numpy(a, axis))
        result = getattr(_statistics, name)(x, axis, **options)
        return result if out is None else _indexing.deliver(result, out)

    method.__name__ = method.__qualname__ = name
    return method


class Array:
    """Its elements are computed when they are needed. `asarray` and its kin make one."""

    # Small arrays pay for each field that is set, so most stay at these defaults.
    _shape: Shape
    #: The elements, if they are known to be in the host's memory.
    _host: NumPyArray | None = None
    #: None for as long as only NumPy has seen the elements.
    _value: Held | None = None
    #: A view has no value, but steps from the array that has. Its `_host` was made from `_source`.
    _base: "Array | None" = None
    _steps: tuple[Step, ...] | Callable[[], Step] = ()
    _source: NumPyArray | None = None

    @property
    def shape(self) -> Shape:
        return self._shape

    @property
    def dtype(self) -> DType:
        base = root(self)
        return base._host.dtype if base._host is not None else value_of(base).dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def device(self) -> str:
        """Where the elements are or will be stored: "cpu" or "cuda:N"."""
        value = root(self)._value
        return CPU if value is None else value.place

    @property
    def T(self) -> "Array":
        if self._base is None and self._host is not None:
            shape = self._shape
            return _view_now(self, self._host.T, lambda: Select.whole(shape).transpose())
        return _manipulation.transpose(self)

    @property
    def mT(self) -> "Array":
        return _manipulation.matrix_transpose(self)

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("an array of no dimensions has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator["Array"]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> "Array":
        a = self._host if self._base is None else None
        if a is not None and (type(key) is slice or is_basic(key)):
            part, shape = a[key], self._shape
            if type(part) is np.ndarray:
                return _view_now(self, part, lambda: Select.whole(shape).index(key))
            if _scope().quick_volume > 0:
                return wrap(part)
        return _indexing.read(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        a, b = _writable(self), at_hand(value) if isinstance(value, Array) else value
        if a is not None and b is not None and is_basic(key):
            a[key] = b
        else:
            _indexing.write(self, key, value)

    def __contains__(self, value: Any) -> bool:
        return bool(_statistics.any(self == value))

    __add__, __radd__, __iadd__ = _arithmetic("add")
    __sub__, __rsub__, __isub__ = _arithmetic("subtract")
    __mul__, __rmul__, __imul__ = _arithmetic("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _arithmetic("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _arithmetic("floor_divide")
    __mod__, __rmod__, __imod__ = _arithmetic("remainder")
    __pow__, __rpow__, __ipow__ = _arithmetic("power")
    __and__, __rand__, __iand__ = _arithmetic("bitwise_and")
    __or__, __ror__, __ior__ = _arithmetic("bitwise_or")
    __xor__, __rxor__, __ixor__ = _arithmetic("bitwise_xor")
    __lshift__, __rlshift__, __ilshift__ = _arithmetic("left_shift")
    __rshift__, __rrshift__, __irshift__ = _arithmetic("right_shift")
    __eq__, __ne__ = _arithmetic("equal")[0], _arithmetic("not_equal")[0]
    __lt__, __le__ = _arithmetic("less")[0], _arithmetic("less_equal")[0]
    __gt__, __ge__ = _arithmetic("greater")[0], _arithmetic("greater_equal")[0]
    __neg__, __pos__ = unary("negative"), unary("positive")
    __abs__, __invert__ = unary("absolute"), unary("invert")

    def __divmod__(self, other: Any) -> tuple["Array", "Array"]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple["Array", "Array"]:
        return other // self, other % self

    def __matmul__(self, other: Any) -> Any:
        if isinstance(other, Array) and self._base is other._base is None:
            a, b = self._host, other._host
            # The result has no more elements than this product.
            if a is not None and b is not None and 0 < a.size * b.size <= _scope().quick_volume:
                return wrap(a @ b)
        return _matmuls.matmul(self, other) if isinstance(other, _OPERANDS) else NotImplemented

    def __rmatmul__(self, other: Any) -> Any:
        return _matmuls.matmul(other, self) if isinstance(other, _OPERANDS) else NotImplemented

    def __imatmul__(self, other: Any) -> Any:
        return _indexing.deliver(_matmuls.matmul(self, other), self)

    sum, prod, mean = map(statistic, ("sum", "prod", "mean"))
    max, min, argmax, argmin = map(statistic, ("max", "min", "argmax", "argmin"))
    var, std, all, any = map(statistic, ("var", "std", "all", "any"))

    def astype(self, dtype: Any, *, copy: bool = True) -> "Array":
        return _creation.astype(self, dtype, copy=copy)

    def copy(self) -> "Array":
        return _creation.astype(self, self.dtype)

    def clip(self, min: Any = None, max: Any = None, out: Any = None) -> Any:
        result = _elementwise.clip(self, min, max)
        return result if out is None else _indexing.deliver(result, out)

    def reshape(self, *shape: Any) -> "Array":
        a = self._host if self._base is None else None
        if a is not None and a.flags.c_contiguous:
            result = a.reshape(*shape)
            extents = result.shape
            return _view_now(self, result, lambda: Reshape(extents))
        return _manipulation.reshape(self, shape[0] if len(shape) == 1 else shape)

    def ravel(self) -> "Array":
        return _manipulation.reshape(self, -1)

    def flatten(self) -> "Array":
        return self.copy().ravel()

    def transpose(self, *axes: Any) -> "Array":
        is_listed = len(axes) == 1 and not isinstance(axes[0], int)
        return _manipulation.transpose(self, axes[0] if is_listed else axes or None)

    def squeeze(self, axis: Any = None) -> "Array":
        return _manipulation.squeeze(self, axis)

    def to_device(self, device: str, /, *, stream: None = None) -> "Array":
        return _creation.asarray(self, device=device)

    def item(self) -> Any:
        return to_numpy(self).item()

    def tolist(self) -> Any:
        return to_numpy(self).tolist()

    def __bool__(self) -> bool:
        return bool(to_numpy(self))

    def __int__(self) -> int:
        return int(to_numpy(self))

    def __float__(self) -> float:
        return float(to_numpy(self))

    def __index__(self) -> int:
        return operator.index(to_numpy(self))

    def __str__(self) -> str:
        return str(to_numpy(self))

    def __repr__(self) -> str:
        return "A" + repr(to_numpy(self))[1:]

    def __format__(self, specification: str) -> str:
        return format(to_numpy(self), specification)

    def __reduce__(self) -> tuple[Any, ...]:
        return _distribution.to_local if is_private(self) else _creation.asarray, (np.array(self),)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        from .. import numpy as namespace

        if api_version and not "2021.12" <= api_version <= namespace.__array_api_version__:
            raise ValueError(f"version {api_version} of the array API is not supported")
        return namespace

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NumPyArray:
        """Unless it is a copy, it is read-only."""
        (node,) = _routes.gather([value_of(self)])
        array = _evaluation.fetch_host(node)
        result = np.array(array, dtype, copy=copy)
        if result is array:
            node.source.is_borrowed = True
            result = array.view()
            result.flags.writeable = False
        return result

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """What we do not compile runs in NumPy."""
        outputs = options.pop("out", ())
        sources = [*inputs, *options.values(), *(outputs if "where" in options else ())]
        if not all(isinstance(each, _OPERANDS) for each in inputs) or method == "at":
            return NotImplemented
        if "where" in options and outputs:
            options["out"] = tuple(map(np.array, outputs))
        name, is_plain = ufunc.__name__, method == "__call__" and not options
        if is_plain and ufunc is np.matmul:
            results: Any = [_matmuls.matmul(*inputs)]
        elif is_plain and _elementwise.UFUNCS.get(name) is ufunc:
            results = [_elementwise.apply(name, *inputs)]
        else:
            options = {key: _outside(each) for key, each in options.items()}
            results = getattr(ufunc, method)(*map(_outside, inputs), **options)
            results = results if ufunc.nout > 1 else [results]
            results = [derived(wrap(_types.checked(each)), sources) for each in results]
        first, *rest = results = tuple(
            map(_indexing.deliver, results, outputs) if outputs else results
        )
        return results if rest else first

    def __dlpack_device__(self) -> tuple[int, int]:
        return _places.to_dlpack(self.device)

    def __dlpack__(
        self,
        /,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        place = _places.from_dlpack(dl_device) if dl_device else self.device
        return _sharing.lend(self, place, copy, stream, max_version)


_OPERANDS = (Array, int, float, np.ndarray, np.generic, list, tuple)


def _outside(x: Any) -> Any:
    return to_numpy(x) if isinstance(x, Array) else x


def wrap(array: Any) -> Array:
    """A fresh result of NumPy's. With no dimensions, it is a scalar."""
    shape = array.shape
    result = Array() if shape else _scalars.blank(array.dtype)
    result._host, result._shape = array if shape else np.asarray(array), shape
    return result


def _view_now(base: Array, array: NumPyArray, describe: Callable[[], Step]) -> Array:
    """NumPy has made the view. Most are never compiled, so the step is worked out later."""
    result = Array()
    result._host, result._shape = array, array.shape
    result._base, result._source, result._steps = base, base._host, describe
    return result


def holding(value: Held) -> Array:
    """With no dimensions, it is a scalar."""
    result = Array() if value.shape else _scalars.blank(value.dtype)
    result._shape = value.shape
    if type(value) is Node and value.operation and value.op:
        result._value, value.holder = value, weakref.ref(result)
        _evaluation.lighten(value)
    else:
        bind(result, value)
    return result


def mutable(x: Array) -> Array:
    """`x`, or for a scalar an array of no dimensions."""
    if type(x) is Array:
        return x
    result = Array()
    result._shape, result._value, result._host = (), value_of(x), x._host
    return result


def bind(x: Array, value: Held) -> None:
    """Gives a new value to an array that is no view."""
    if x._value is not None:
        _split.own_node(x._value).source.holder = None
    x._value, x._host = value, value.host
    if (node := _split.own_node(value).source).op:
        node.holder = weakref.ref(x)
    _routes.lighten(value)


def is_private(x: object) -> bool:
    """Whether it is an array that belongs to this rank alone."""
    return isinstance(x, Array) and type((x if x._base is None else x._base)._value) is Private


def derived(result: Array, sources: Iterable[object]) -> Array:
    """`result`, which is no view, becomes this rank's own if any of its sources is."""
    for source in sources:
        if is_private(source):
            bind(result, Private(_routes.whole(value_of(result))))
            break
    return result


def root(x: Array) -> Array:
    return x if x._base is None else x._base


def steps_of(x: Array) -> tuple[Step, ...]:
    if not isinstance(x._steps, tuple):
        x._steps = (x._steps(),)
    return x._steps


def value_of(x: Array) -> Held:
    """As it is now. Our own later writes do not change it, but those to shared memory do."""
    if x._base is None:
        if x._value is None:
            assert x._host is not None
            x._value = stored(x._host)
        return x._value
    value, steps = value_of(x._base), steps_of(x)
    if type(value) is Split and not _routes.ranks_agree(steps):
        value = Private(_routes.whole(value))
    for step in steps:
        if isinstance(value, Private):
            value = Private(value.local.view(step))
        else:
            value = _routes.view(value, step)
    return value


def operand_of(x: Array) -> Held:
    """As it is now, whoever writes to it later."""
    value = value_of(x)
    node = _split.own_node(value)
    if not node.source.is_shared:
        return value
    return Private(_routes.snapshot(node)) if type(value) is Private else _routes.snapshot(node)


def values_of(operands: Sequence[Any]) -> list[Any]:
    """Of an operation's arrays and numbers. If one is private, all become so."""
    if not any(map(is_private, operands)):
        return [operand_of(x) if isinstance(x, Array) else x for x in operands]
    # One by one, as on a rank whose arrays are small enough for NumPy: the collectives must match.
    return [Private(_routes.whole(operand_of(x))) if isinstance(x, Array) else x for x in operands]


def at_hand(x: Array) -> NumPyArray | None:
    """The elements, if they are in the host's memory. They must be neither kept nor written."""
    base = x._base
    if base is None:
        if x._host is None and x._value is not None:
            x._host = x._value.host
        return x._host
    source = base._host if base._host is not None else at_hand(base)
    if source is None:
        return None
    if source is not x._source:
        x._host = apply_all(steps_of(x), source)
        # Otherwise a reshape may have made a copy, which would miss later writes.
        x._source = source if source.flags.c_contiguous else None
    return x._host


def quick(x: object) -> NumPyArray | None:
    """The elements of an array that is at hand, and small enough to go straight to NumPy."""
    if not isinstance(x, Array):
        return None
    array = x._host if x._base is None else at_hand(x)
    return array if array is not None and array.size <= _scope().quick_volume else None


def _writable(x: Array) -> NumPyArray | None:
    """Those of a small array, if nothing else can see them."""
    base = x._base
    if base is None:
        array = x._host
        if x._value is None and array is not None and array.size <= _scope().quick_volume:
            return array
    elif base._value is None and (array := quick(x)) is not None and x._source is not None:
        return array
    return None


def to_numpy(x: Array) -> NumPyArray:
    """Like `at_hand`, but it computes them if need be."""
    array = at_hand(x)
    return _routes.to_numpy([value_of(x)])[0] if array is None else array


def perform(
    name: str,
    volume: int,
    operands: Sequence[Array],
    in_numpy: Callable[..., Any],
    in_graph: Callable[..., Value],
    facts: Sequence[object] = (),
) -> Array:
    """Runs an operation at once, or adds it to the graph as `_routes.build` does."""
    if _routes.is_eager(name, volume):
        return derived(wrap(in_numpy(*map(to_numpy, operands))), operands)
    return holding(_routes.build(name, volume, in_graph, values_of(operands), facts))


def evaluate(*arrays: Array) -> None:
    """Compute these arrays now, in one graph, so that they share their common work.

    On a GPU, that only queues the kernels.
    """
    _split.evaluate([value for x in arrays if (value := root(x)._value) is not None])


# Last, since they all need the class.
from . import (  # noqa: E402
    _creation,
    _distribution,
    _elementwise,
    _indexing,
    _manipulation,
    _matmuls,
    _scalars,
    _sharing,
    _statistics,
)
