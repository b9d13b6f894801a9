"""The language's functions."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from . import _scalars, _tiles, _types
from ._handles import restrict, write
from ._scalars import Number, Scalar
from ._tiles import Operand, Tile
from ._trace import MistakeError, current
from ._types import float32

_Integer = TypeVar("_Integer", int, Scalar)
_X = TypeVar("_X", Tile, Scalar, float)
#: The values of a tile type's `pad`.
_PADS = {0: 1, math.inf: 2, -math.inf: 3}


def _grid_with(axis: int) -> Sequence[Scalar]:
    grid = current().grid
    if not 0 <= axis < len(grid):
        raise MistakeError(f"the launch's blocks have {len(grid)} axes, so there is no axis {axis}")
    return grid


def block(axis: int = 0) -> Scalar:
    """This block's position among the launch's. Neighbours along axis 0 run together."""
    grid, trace = _grid_with(axis), current()
    if block not in (known := trace.scopes[0].known):
        known[block] = trace.at_depth(0, lambda: identity("get_block_idx"))
    position: Scalar = known[block] // math.prod(grid[:axis])
    return position % grid[axis] if axis + 1 < len(grid) else position


def identity(op: str) -> Scalar:
    trace = current()
    found = Scalar(
        trace.emit("arith.index_cast", [trace.emit(f"pto.{op}", [], "i64")], "index"), int
    )
    found._is_natural = True
    return found


def blocks(axis: int = 0) -> Scalar:
    """The number of the launch's blocks along an axis."""
    return _grid_with(axis)[axis]


def cdiv(a: _Integer, b: _Integer | int) -> _Integer:
    """`a / b`, rounded up. It works outside a kernel too."""
    return (a + (b - 1)) // b


def shape_of(shape: Any) -> tuple[int, ...]:
    sides = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if len(sides) > 2:
        raise MistakeError(f"a tile has up to two axes, but this one would be {sides}")
    if min(sides, default=1) < 1:
        raise MistakeError(f"a tile has at least one element, but this one would be {sides}")
    return sides


def full(shape: Number | Sequence[Number], value: Number, dtype: Any = None) -> Tile:
    """A tile of one value. Without a type, it is `float32` or `int32`."""
    shape, dtype = shape_of(shape), _types.resolve(dtype or _tiles.common_type(value))
    return Tile(_tiles.spread(value, shape, dtype), shape, dtype)


def zeros(shape: Number | Sequence[Number], dtype: Any = float32) -> Tile:
    return full(shape, 0, dtype)


def length_of(start: Number, stop: Number, what: str) -> int:
    if float in map(_scalars.kind_of, (start, stop)):
        raise MistakeError(f"the ends of {what} must be integers")
    if (length := _scalars.constant_difference(stop, start)) is None:
        raise MistakeError(
            f"{what} must have the same length in every block and iteration, as `i : i + 64` has; "
            "the end of a tensor cuts a slice short by itself, and so may `i : min(i + 64, end)`"
        )
    if length < 1:
        raise MistakeError(f"{what} must have a length of at least 1, but has {length}")
    return length


def arange(start: Number, stop: Number | None = None) -> Tile:
    """Consecutive `int32`s, of which there must be a constant number."""
    start, stop = (0, start) if stop is None else (start, stop)
    length = length_of(start, stop, "a range")
    return _tiles.counting(start, length)


def pad(x: Tile, value: Number = 0) -> Tile:
    """A whole tile, with `value` where `x` was cut short by the end of a tensor."""
    if not isinstance(x, Tile):
        raise MistakeError(f"tl.pad takes a tile, but is given {x!r}")
    counts = [_tiles.least(each) for each in x._extents]
    handle = x._handle
    if not isinstance(value, Scalar) and value in _PADS and (x.dtype.is_float or not value):
        kind = handle.type_with(f", pad={_PADS[value]}")
        padded = handle._replace(value=current().emit_groups("pto.alloc_tile", [[], [], []], kind))
        write("tfillpad", [restrict(handle, *(None, None, *counts)[-2:])], padded)
        return Tile(padded, x.shape, x.dtype)
    whole = Tile(handle, x.shape, x.dtype)
    for axis, count in enumerate(counts):
        if count is not None:
            whole = where(_tiles.positions_in(x, axis) < count, whole, value)
    return whole


@overload
def where(condition: Tile, yes: Operand, no: Operand) -> Tile: ...
@overload
def where(condition: Scalar | bool, yes: Any, no: Any) -> Any: ...
def where(condition: Any, yes: Any, no: Any) -> Any:
    """Chooses element by element. All three are broadcast."""
    if all(map(_scalars.is_number, (condition, yes, no))):
        return _scalars.choose(condition, yes, no)
    if not isinstance(condition, Tile):
        condition = full((), _scalars.scalar(condition, bool))
    return _tiles.select(condition, yes, no)


def _extreme(function: Callable[..., Any], a: Any, b: Any) -> Any:
    if isinstance(a, Tile) or isinstance(b, Tile):
        return _tiles.binary(function.__name__, a, b)
    return _scalars.apply(function, a, b)


def maximum(a: _X, b: Operand) -> _X:
    greater: _X = _extreme(max, a, b)
    return greater


def minimum(a: _X, b: Operand) -> _X:
    lesser: _X = _extreme(min, a, b)
    return lesser


def _on_floats(function: Callable[[Tile], Tile]) -> Callable[[_X], _X]:
    """Lets it take a number too."""

    @functools.wraps(function)
    def wrapper(x: Any) -> Any:
        return function(x) if isinstance(x, Tile) else function(full((), x, float32)).item()

    return wrapper


@_on_floats
def exp(x: Tile) -> Tile:
    return _tiles.unary("exp", x)


@_on_floats
def log(x: Tile) -> Tile:
    return _tiles.unary("log", x)


@_on_floats
def sqrt(x: Tile) -> Tile:
    return _tiles.unary("sqrt", x)


@_on_floats
def rsqrt(x: Tile) -> Tile:
    """One over the square root."""
    return _tiles.unary("rsqrt", x)


def _like(result: Tile, x: Tile) -> Tile:
    return result.astype(x.dtype) if x.dtype.is_float else result


@_on_floats
def sigmoid(x: Tile) -> Tile:
    return _like(1 / (exp(x.astype(float32) * -1) + 1), x)


@_on_floats
def tanh(x: Tile) -> Tile:
    wide = x.astype(float32)
    square = wide * wide
    # Near zero the quotient would cancel, so its series takes over.
    series = wide + wide * square * (square * (2 / 15) - 1 / 3)
    return _like(where(square < 0.01, series, 1 - 2 * (1 / (exp(wide * 2) + 1))), x)
