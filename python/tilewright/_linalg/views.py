"""Ops that only move elements. An axis may be counted from either end."""

import functools
from collections.abc import Sequence

from .. import _core
from .elements import INDEX
from .function import Emitter, Operation, Plain, Tensor, Value
from .loops import Loops
from .scalars import constant, element
from .sizes import Shape, Size

#: Each element of a concatenation tests all its pieces.
MOST_PIECES = 32


def _like(x: Tensor, shape: Sequence[Size]) -> Tensor:
    return Tensor(x.function, tuple(shape), x.dtype, x.place)


def with_extent(shape: Shape, axis: int, extent: Size) -> Shape:
    extents = list(shape)
    extents[axis] = extent
    return tuple(extents)


def at_least_1d(x: Tensor) -> Tensor:
    return reshape(x, x.shape or (1,))


def stored(x: Tensor, strides: Shape) -> Tensor:
    """A tensor of its own, with these strides if it reaches memory."""
    if not x.function.try_to_lay_out(x, strides):
        x = Loops.beside(x).compute(element(x))
        x.function.try_to_lay_out(x, strides)
    return x


def segment_set(x: Tensor) -> Tensor:
    """A copy that is fused with no consumer and no sibling."""
    build = Plain("graph.segment_set", is_storable=True)
    return x.function.add_storable(_like(x, x.shape), [x], build)


def broadcast_to(x: Tensor, shape: Shape) -> Tensor:
    return x if x.shape == shape else Loops.beside(x, shape).compute(element(x))


def permute_dims(x: Tensor, order: Sequence[int]) -> Tensor:
    sources = [axis % x.rank for axis in order]
    if sources == sorted(sources):
        return x
    axes = [sources.index(axis) - x.rank for axis in range(x.rank)]
    return Loops.beside(x, [x.shape[axis] for axis in sources]).compute(element(x, axes))


def reshape(x: Tensor, shape: Shape) -> Tensor:
    if x.shape == shape:
        return x
    if 0 in shape:
        return Loops.beside(x, shape).compute(constant(0, x.dtype))
    long = {axis: extent for axis, extent in enumerate(shape, -len(shape)) if extent != 1}
    if [extent for extent in x.shape if extent != 1] == list(long.values()):
        # No loop is named 0, so a dimension of extent 1 that follows it stays at its only element.
        remaining = iter(long)
        axes = [0 if extent == 1 else next(remaining) for extent in x.shape]
        return Loops.beside(x, shape).compute(element(x, axes))
    function, result = x.function, _like(x, shape)
    sizes = [function.index(extent) for extent in shape]
    listed = Tensor(function, (len(shape),), INDEX, x.place)
    function.add(listed, sizes, Plain("tensor.from_elements"))
    return function.add(result, [x, listed], Plain("tensor.reshape"))


def _build_slice(
    rows: Sequence[Sequence[int | Value]], emitter: Emitter, operation: Operation
) -> list[_core.Value]:
    """The rows are the offsets, the sizes and the strides."""
    mixed = ([n if isinstance(n, int) else emitter.values[n] for n in row] for row in rows)
    source, result = emitter.values[operation.operands[0]], emitter.type_of(operation.results[0])
    return [emitter.builder.slice(result, source, *mixed)]


def slice_along(x: Tensor, axis: int, start: Size, length: Size, step: Size = 1) -> Tensor:
    shape = with_extent(x.shape, axis, length)
    if (start, shape, step) == (0, x.shape, 1):
        return x
    if 0 in shape:
        return reshape(x, shape)
    rows = [with_extent((0,) * x.rank, axis, start), shape, with_extent((1,) * x.rank, axis, step)]
    dynamic = {s: x.function.index(s) for row in rows for s in row if not isinstance(s, int)}
    mixed = [[s if isinstance(s, int) else dynamic[s] for s in row] for row in rows]
    build = functools.partial(_build_slice, mixed)
    return x.function.add(_like(x, shape), [x, *dynamic.values()], build)


def select(x: Tensor, axis: int, index: Size) -> Tensor:
    axis %= x.rank
    return reshape(slice_along(x, axis, index, 1), x.shape[:axis] + x.shape[axis + 1 :])


def concat(parts: Sequence[Tensor], axis: int) -> Tensor:
    first, *rest = parts = [part for part in parts if part.shape[axis] != 0] or parts[:1]
    if not rest:
        return first
    if len(parts) > MOST_PIECES:
        starts = range(0, len(parts), MOST_PIECES)
        return concat([concat(parts[n : n + MOST_PIECES], axis) for n in starts], axis)
    total = sum((part.shape[axis] for part in rest), first.shape[axis])
    result = _like(first, with_extent(first.shape, axis, total))
    build = Plain("tensor.concat", {"dim": axis % first.rank}, is_storable=True)
    return first.function.add_storable(result, parts, build)


def splice(x: Tensor, part: Tensor, axis: int, start: Size) -> Tensor:
    """`x`, but for `part` from `start` on."""
    end = start + part.shape[axis]
    after = slice_along(x, axis, end, x.shape[axis] - end)
    return concat([slice_along(x, axis, 0, start), part, after], axis)
