"""Arrays from other libraries' arrays, and from nothing."""

import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _settings
from .._places import CPU
from . import _dlpack, _elementwise, _evaluation, _routes, _scalars, _sharing, _types
from ._array import (
    Array,
    derived,
    holding,
    is_private,
    mutable,
    operand_of,
    perform,
    value_of,
    wrap,
)
from ._formulas import identity
from ._local import as_number
from ._nodes import stored
from ._split import Private, Value, own_node
from ._types import BOOL, FLOAT64, INT64, DType
from ._views import as_shape


def _place(device: object) -> str:
    place = "cuda:0" if str(device) == "cuda" else str(device)
    if not re.fullmatch(rf"{CPU}|cuda:(0|[1-9][0-9]*)", place):
        raise ValueError(f"a device is '{CPU}' or 'cuda:N', and not '{place}'")
    return place


def _on(device: object, x: Array) -> Array:
    """As an array, even if it has no dimensions."""
    if device is None or _place(device) == x.device:
        return mutable(x)
    (node,) = _routes.gather([value_of(x)])
    node.source.is_borrowed = True
    moved = stored(_evaluation.fetch(node, _place(device)), is_borrowed=True)
    return derived(mutable(holding(moved)), [x])


def asarray(
    obj: Any, /, dtype: Any = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    """An array of another library is copied, unless `copy` is False. See `from_dlpack` for that."""
    if isinstance(obj, Array):
        if dtype is None and device is None and not copy:
            return mutable(obj)
        given = obj
    elif hasattr(obj, "__dlpack__") and not isinstance(obj, np.ndarray):
        given = _sharing.borrow(_dlpack.receive(obj, False if copy is False else None))
        if copy is not False:
            given, copy = holding(operand_of(given)), None
    else:
        to = None if dtype is None else _types.resolve(dtype)
        array = np.array(obj, to, copy=copy is not False)
        native = _types.resolve(array.dtype.newbyteorder("="))
        array = np.array(array, native, copy=False if copy is False else None)
        if copy is not False:
            return _on(device, wrap(array) if array.flags.c_contiguous else holding(stored(array)))
        given = _sharing.borrow(array)
    result = _on(device, astype(given, given.dtype if dtype is None else dtype, copy=bool(copy)))
    if copy is False and result is not given:
        raise ValueError("the array cannot be converted without a copy")
    return result


def array(obj: Any, /, dtype: Any = None, *, device: Any = None, copy: bool | None = True) -> Array:
    return asarray(obj, dtype, device=device, copy=copy)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """Unless `copy` is set, the result shares the memory, and sees later writes to it.

    Each operation on it then copies what it reads. We never write to it.
    """
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"a {type(x).__name__} does not support DLPack")
    if not copy and not isinstance(x, Array):
        is_array = isinstance(x, np.ndarray)
        x = asarray(x, copy=False) if is_array else _sharing.borrow(_dlpack.receive(x, copy))
    return asarray(x, device=device, copy=copy)


def convert(x: Array, to: DType) -> Array:
    """A copy. With no dimensions, it is a scalar."""

    def in_graph(builder: _routes.Builder, value: Value) -> Any:
        return builder.map(identity, [value], (to,), value.shape, to)

    name = "copy" if to == x.dtype else "astype"
    return perform(name, x.size, [x], lambda array: array.astype(to, order="C"), in_graph)


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Array:
    x, to = x if isinstance(x, Array) else asarray(x), _types.resolve(dtype)
    result = convert(x, to) if copy or to != x.dtype else x
    is_scalar = isinstance(x, _scalars.Scalar) and device is None
    return result if is_scalar else _on(device, result)


def _create(
    name: str,
    volume: int,
    like: Sequence[object],
    in_numpy: Callable[[], Any],
    in_graph: Callable[[_routes.Builder], Value],
    facts: Sequence[object],
) -> Array:
    """An operation with no operands, whose result depends on `facts` alone.

    It is this rank's own if any in `like` is.
    """
    if not any(map(is_private, like)):
        return perform(name, volume, [], in_numpy, in_graph, facts)
    if _routes.is_eager(name, volume):
        return derived(wrap(in_numpy()), like)
    return holding(Private(own_node(in_graph(_routes.alone(name, volume)))))


def _fill(shape: int | Sequence[int], fill_value: Any, dtype: Any, like: object = None) -> Array:
    extents = as_shape(shape)
    if min(extents, default=0) < 0:
        raise ValueError(f"a shape has no negative extents, but {extents} does")
    to = _types.resolve(np.asarray(fill_value).dtype if dtype is None else dtype)
    value = np.full((), fill_value, to)

    def in_graph(builder: _routes.Builder) -> Any:
        return builder.map(identity, [as_number(value, to)], (to,), extents, to)

    in_numpy, facts = functools.partial(np.full, extents, value), [extents, to, value.tobytes()]
    return _create("full", math.prod(extents), [like, fill_value], in_numpy, in_graph, facts)


def full(
    shape: int | Sequence[int], fill_value: Any, dtype: Any = None, *, device: Any = None
) -> Array:
    return _on(device, _fill(shape, fill_value, dtype))


def _is_quick(shape: Any, dtype: Any, device: Any) -> bool:
    volume = shape if type(shape) is int else math.prod(shape) if type(shape) is tuple else math.inf
    is_plain = device is None and (dtype is None or dtype in _types.ELEMENTS)
    return is_plain and shape != () and volume <= _settings.current().quick_volume


def zeros(shape: int | Sequence[int], dtype: Any = None, *, device: Any = None) -> Array:
    if _is_quick(shape, dtype, device):
        return wrap(np.zeros(shape, dtype))
    return full(shape, 0.0, dtype, device=device)


def ones(shape: int | Sequence[int], dtype: Any = None, *, device: Any = None) -> Array:
    if _is_quick(shape, dtype, device):
        return wrap(np.ones(shape, dtype))
    return full(shape, 1.0, dtype, device=device)


def full_like(x: Any, /, fill_value: Any, dtype: Any = None, *, device: Any = None) -> Array:
    x = asarray(x)
    return _on(device, _fill(x.shape, fill_value, x.dtype if dtype is None else dtype, x))


def zeros_like(x: Any, /, dtype: Any = None, *, device: Any = None) -> Array:
    return full_like(x, 0, dtype, device=device)


def ones_like(x: Any, /, dtype: Any = None, *, device: Any = None) -> Array:
    return full_like(x, 1, dtype, device=device)


def _ramp(builder: _routes.Builder, length: int, first: Any, step: Any, dtype: DType) -> Value:
    count = builder.cast(builder.count(range(length)), dtype)
    steps = _elementwise.build(builder, "multiply", count, step)
    return _elementwise.build(builder, "add", steps, first)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: Any = None,
    *,
    device: Any = None,
) -> Array:
    start, stop = (0, start) if stop is None else (start, stop)
    length = max(math.ceil((stop - start) / step), 0)
    is_whole = all(hasattr(each, "__index__") for each in (start, stop, step))
    to = _types.resolve(dtype if dtype is not None else INT64 if is_whole else FLOAT64)
    if to == BOOL:
        raise TypeError("there is no range of booleans")

    def in_graph(builder: _routes.Builder) -> Any:
        # As in NumPy, the step is the distance between the first two elements, once they are cast.
        first, second = (as_number(each, to) for each in (start, start + step * (length > 1)))
        wide = _types.widened(to) if isinstance(first, float) else INT64
        return builder.cast(_ramp(builder, length, first, second - first, wide), to)

    ends = start, stop, step
    facts = [length, to, *(np.asarray(each).item() for each in (start, step))]
    result = _create("arange", length, ends, lambda: np.arange(*ends, dtype=to), in_graph, facts)
    return _on(device, result)


def linspace(
    start: float,
    stop: float,
    /,
    num: int = 50,
    *,
    dtype: Any = None,
    device: Any = None,
    endpoint: bool = True,
) -> Array:
    if operator.index(num) < 0:
        raise ValueError(f"the number of elements must not be negative, but is {num}")
    to = _types.resolve(FLOAT64 if dtype is None else dtype)
    ends, start, stop = (start, stop), float(start), float(stop)

    def in_graph(builder: _routes.Builder) -> Any:
        ramp = _ramp(builder, num, start, (stop - start) / max(num - endpoint, 1), FLOAT64)
        if endpoint and num > 1:
            is_last = _elementwise.build(builder, "equal", builder.count(range(num)), num - 1)
            ramp = _elementwise.build(builder, "where", is_last, stop, ramp)
        return builder.cast(
            _elementwise.build(builder, "floor", ramp) if to.kind in "iu" else ramp, to
        )

    facts = [start, stop, num, endpoint]
    in_numpy = functools.partial(np.linspace, start, stop, num, endpoint, dtype=to)
    result = _create("linspace", num, ends, in_numpy, in_graph, facts)
    return _on(device, result)


def _diagonals(rows: int, columns: int, like: object = None) -> Array:
    """Of each element, the number of its diagonal."""

    def count(length: int) -> Array:
        if not is_private(like):
            return arange(length)
        return holding(Private(stored(np.arange(length))))

    numbers: Array = count(columns) - count(rows)[:, None]
    return numbers


def _diagonals_of(x: Array) -> Array:
    """As in NumPy, a vector stands for a square matrix with that in each row."""
    if not x.ndim:
        raise ValueError("an array of no dimensions has no triangle")
    return _diagonals(x.shape[-2:][0], x.shape[-1], x)


def eye(
    n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None, *, device: Any = None
) -> Array:
    is_on = _diagonals(n_rows, n_rows if n_cols is None else n_cols) == k
    return astype(is_on, FLOAT64 if dtype is None else dtype, device=device)


def tril(x: Any, /, k: int = 0) -> Array:
    x = asarray(x)
    return _elementwise.where(_diagonals_of(x) <= k, x, x.dtype.type())


def triu(x: Any, /, k: int = 0) -> Array:
    x = asarray(x)
    return _elementwise.where(_diagonals_of(x) >= k, x, x.dtype.type())
