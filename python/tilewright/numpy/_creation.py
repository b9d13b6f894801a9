"""Arrays from nothing: fills, ranges and triangles."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from . import _elementwise, _inspection, _routes, _types
from ._array import Array
from ._conversion import astype, on, operand
from ._elementwise import WEAK
from ._formulas import identity
from ._functions import Route, implements
from ._local import as_number
from ._nodes import stored
from ._results import derived, holding, perform, wrap
from ._split import Private, Value, own_node
from ._state import is_private
from ._types import BOOL, FLOAT64, INT64, DType, UnsupportedError
from ._views import as_shape


def _require_numbers(*values: Any) -> None:
    for value in values:
        if type(value) not in (int, float, bool) and operand(value).ndim:
            raise UnsupportedError("it is compiled for numbers, and not for arrays of them")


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
    _require_numbers(fill_value)
    extents = as_shape(shape)
    if min(extents, default=0) < 0:
        raise ValueError(f"a shape has no negative extents, but {extents} does")
    to = _types.resolve(np.asarray(fill_value).dtype if dtype is None else dtype)
    value = np.full((), fill_value, to)

    def in_graph(builder: _routes.Builder) -> Any:
        return builder.map(identity, [as_number(value, to)], (to,), extents, to)

    in_numpy, facts = functools.partial(np.full, extents, value), [extents, to, value.tobytes()]
    return _create("full", math.prod(extents), [like, fill_value], in_numpy, in_graph, facts)


@implements(np.full, route=Route.SHAPED)
def full(
    shape: int | Sequence[int], fill_value: Any, dtype: Any = None, *, device: Any = None
) -> Array:
    return on(device, _fill(shape, fill_value, dtype))


def _register_fill(name: str, value: float) -> None:
    @implements(getattr(np, name), route=Route.SHAPED)
    def create(shape: Any, dtype: Any = None, *, device: Any = None) -> Array:
        return full(shape, value, dtype, device=device)

    @implements(getattr(np, f"{name}_like"))
    def create_like(x: Any, /, dtype: Any = None, *, device: Any = None) -> Array:
        return full_like(x, int(value), dtype, device=device)


_register_fill("ones", 1.0)
_register_fill("zeros", 0.0)
# Zeros cost nothing until they are needed.
_register_fill("empty", 0.0)


@implements(np.full_like)
def full_like(x: Any, /, fill_value: Any, dtype: Any = None, *, device: Any = None) -> Array:
    x = operand(x)
    return on(device, _fill(x.shape, fill_value, x.dtype if dtype is None else dtype, x))


def _ramp(builder: _routes.Builder, length: int, first: Any, step: Any, dtype: DType) -> Value:
    count = builder.cast(builder.count(range(length)), dtype)
    steps = _elementwise.build(builder, "multiply", count, step)
    return _elementwise.build(builder, "add", steps, first)


@implements(np.arange, route=Route.PYTHON)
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
    ends = start, stop, step
    _require_numbers(*ends)
    length = max(math.ceil((stop - start) / step), 0)
    is_whole = all(type(each) is int or np.asarray(each).dtype.kind in "biu" for each in ends)
    to = _types.resolve(dtype if dtype is not None else INT64 if is_whole else FLOAT64)
    if to == BOOL:
        raise UnsupportedError("it is a range of booleans")

    def in_graph(builder: _routes.Builder) -> Any:
        # As in NumPy, the step is the distance between the first two elements, once they are cast.
        first, second = (as_number(each, to) for each in (start, start + step * (length > 1)))
        wide = _types.widened(to) if isinstance(first, float) else INT64
        return builder.cast(_ramp(builder, length, first, second - first, wide), to)

    facts = [
        length,
        to,
        *(each if type(each) in WEAK else np.asarray(each).item() for each in (start, step)),
    ]
    result = _create("arange", length, ends, lambda: np.arange(*ends, dtype=to), in_graph, facts)
    return on(device, result)


@implements(np.linspace, route=Route.PYTHON)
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
    _require_numbers(start, stop)
    to = _types.resolve(_inspection.result_type(start, stop, 1.0) if dtype is None else dtype)
    ends, start, stop = (start, stop), float(start), float(stop)
    gaps = max(num - endpoint, 1)

    def in_graph(builder: _routes.Builder) -> Any:
        if step := (stop - start) / gaps:
            ramp = _ramp(builder, num, start, step, FLOAT64)
        else:
            # As in NumPy, a step that underflows is applied in two parts.
            shares = _ramp(builder, num, 0.0, 1 / gaps, FLOAT64)
            steps = _elementwise.build(builder, "multiply", shares, stop - start)
            ramp = _elementwise.build(builder, "add", steps, start)
        if endpoint and num > 1:
            is_last = _elementwise.build(builder, "equal", builder.count(range(num)), num - 1)
            ramp = _elementwise.build(builder, "where", is_last, stop, ramp)
        return builder.cast(
            _elementwise.build(builder, "floor", ramp) if to.kind in "iu" else ramp, to
        )

    facts = [start, stop, num, endpoint]
    in_numpy = functools.partial(np.linspace, start, stop, num, endpoint, dtype=to)
    result = _create("linspace", num, ends, in_numpy, in_graph, facts)
    return on(device, result)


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


@implements(np.eye, route=Route.PYTHON)
def eye(
    n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: Any = None, *, device: Any = None
) -> Array:
    shape = as_shape((n_rows, n_rows if n_cols is None else n_cols))
    if min(shape) < 0:
        raise ValueError(f"a shape has no negative extents, but {shape} does")
    to = _types.resolve(FLOAT64 if dtype is None else dtype)
    if _routes.is_eager("eye", math.prod(shape)):
        return on(device, wrap(np.eye(shape[0], shape[1], k, to)))
    return astype(_diagonals(*shape) == k, to, device=device)


@implements(np.tril)
def tril(x: Any, /, k: int = 0) -> Array:
    x = operand(x)
    return _elementwise.where(_diagonals_of(x) <= k, x, x.dtype.type())


@implements(np.triu)
def triu(x: Any, /, k: int = 0) -> Array:
    x = operand(x)
    return _elementwise.where(_diagonals_of(x) >= k, x, x.dtype.type())
