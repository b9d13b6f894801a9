"""Ops that only move elements. An axis may be counted from either end."""

from collections.abc import Sequence

from .elements import INDEX
from .function import Tensor, names, types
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


def stored(x: Tensor, strides: Shape) -> Tensor:
    """A tensor of its own, with these strides if it reaches memory."""
    if not x.function.try_to_lay_out(x, strides):
        x = Loops.beside(x).compute(element(x))
        x.function.try_to_lay_out(x, strides)
    return x


def segment_set(x: Tensor) -> Tensor:
    """A copy that is fused with no consumer and no sibling."""
    return x.function.add_storable(
        _like(x, x.shape), [x], f'"graph.segment_set"({x.name}) ', f" : ({x.type}) -> {x.type}"
    )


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
    function.add(listed, sizes, f"tensor.from_elements {names(sizes)} : {listed.type}")
    text = f"tensor.reshape {x.name}({listed.name}) : ({x.type}, {listed.type}) -> {result.type}"
    return function.add(result, [x, listed], text)


def slice_along(x: Tensor, axis: int, start: Size, length: Size, step: Size = 1) -> Tensor:
    shape = with_extent(x.shape, axis, length)
    if (start, shape, step) == (0, x.shape, 1):
        return x
    if 0 in shape:
        return reshape(x, shape)
    rows = [with_extent((0,) * x.rank, axis, start), shape, with_extent((1,) * x.rank, axis, step)]
    dynamic = {s: x.function.index(s) for row in rows for s in row if not isinstance(s, int)}
    texts = (", ".join(str(s) if isinstance(s, int) else dynamic[s].name for s in r) for r in rows)
    result = _like(x, shape)
    text = f"tensor.extract_slice {x.name}[{'] ['.join(texts)}] : {x.type} to {result.type}"
    return x.function.add(result, [x, *dynamic.values()], text)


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
    head = f"tensor.concat dim({axis % first.rank}) {names(parts)} "
    return first.function.add_storable(result, parts, head, f" : ({types(parts)}) -> {result.type}")


def splice(x: Tensor, part: Tensor, axis: int, start: Size) -> Tensor:
    """`x`, but for `part` from `start` on."""
    end = start + part.shape[axis]
    after = slice_along(x, axis, end, x.shape[axis] - end)
    return concat([slice_along(x, axis, 0, start), part, after], axis)
