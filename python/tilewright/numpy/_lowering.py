"""The ops of nodes, in linalg. Each takes a `Call`, and then its constants."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from .._linalg import reductions, scans, scatters, sorting, ufuncs, views
from .._linalg.bounded import bounded
from .._linalg.elements import I64, DType
from .._linalg.function import Opaque, Tensor
from .._linalg.loops import Loops
from .._linalg.scalars import (
    cast,
    cast_once,
    element,
    extent,
    from_either_end,
    lookup,
    position,
    positions,
    where,
    widen,
)
from .._linalg.sizes import Shape, Size, contiguous_strides
from . import _types
from ._formulas import Formula

#: A scatter that compares so few indices need not sort them.
_FREE_COMPARISONS = 1 << 20


@dataclass(frozen=True)
class Call:
    #: Over the result.
    loops: Loops
    dtype: DType
    #: Tensors, and for an elementwise op also scalars.
    operands: Sequence[Any]
    sizes: Shape
    is_partial: bool

    def mark(self, result: Tensor) -> Tensor:
        result.is_partial |= self.is_partial
        return result


def elementwise(call: Call, formula: Formula, types: Sequence[_types.DType]) -> Tensor:
    """As NumPy does, it rounds every result to its type."""
    operands = (
        widen(cast_once(element(x) if isinstance(x, Tensor) else x, _types.element_of(dtype)))
        for x, dtype in zip(call.operands, types, strict=True)
    )
    return call.loops.compute(cast(formula(*operands), call.dtype))


def count(call: Call) -> Tensor:
    """The integers from a scalar on."""
    return call.loops.compute(cast(position(-1), I64) + call.operands[0])


def reduce(call: Call, combiner: str, axes: Sequence[int]) -> Tensor:
    (x,) = call.operands
    if not axes:
        return call.loops.compute(element(x))
    result = Loops.beside(x).reduce(combiner, element(x), [axis - x.rank for axis in axes])
    return views.reshape(call.mark(result), call.loops.shape)


def matmul(call: Call) -> Tensor:
    return reductions.matmul(*call.operands)


def select(call: Call, strides: Sequence[int], axes: Sequence[int | None]) -> Tensor:
    """The sizes are where the slices start."""
    (x,) = call.operands
    lengths = dict(zip(axes, call.loops.shape, strict=True))
    for axis, (start, stride) in enumerate(zip(call.sizes, strides, strict=True)):
        x = views.slice_along(x, axis, start, lengths.get(axis, 1), abs(stride))
    if min(strides, default=1) < 0:
        indices = zip(positions(x.rank), x.shape, strides, strict=True)
        flipped = [extent(n - 1) - at if stride < 0 else at for at, n, stride in indices]
        x = Loops.beside(x).compute(lookup(x, flipped))
    if list(axes) == list(range(x.rank)):
        return x  # type: ignore[no-any-return]
    # No loop is named 0, so a dimension of extent 1 that follows it stays at its only element.
    loops = dict(zip(axes, call.loops.axes, strict=True))
    return call.loops.compute(element(x, [loops.get(axis, 0) for axis in range(x.rank)]))


def reshape(call: Call, _: object) -> Tensor:
    """Its constant, the pairs of axes, tells which sizes are products of others."""
    return views.reshape(call.operands[0], call.loops.shape)


def concat(call: Call, axis: int) -> Tensor:
    return views.concat(call.operands, axis)


def take(call: Call, axis: int) -> Tensor:
    x, chosen = call.operands
    indices = positions(x.rank)
    indices[axis] = from_either_end(element(chosen, [axis - x.rank]), x.shape[axis])
    return call.loops.compute(lookup(x, indices))


def scan(call: Call, combiner: str, axis: int) -> Tensor:
    return call.loops.compute(scans.scan(combiner, call.loops, element(call.operands[0]), axis))


def sort(call: Call, axis: int, gives_positions: bool) -> Tensor:
    loops = call.loops
    like = Tensor(loops.function, loops.shape, call.dtype, loops.place)
    recipe = functools.partial(sorting.sort_whole, axis, gives_positions)
    return loops.compute(element(bounded(recipe, call.operands, like)))


def scatter(call: Call, combiner: str, axis: int) -> Tensor:
    x, chosen, updates = call.operands
    along = axis - x.rank
    line = Loops.beside(x, views.with_extent((1,) * x.rank, axis, chosen.shape[0]))
    index = line.compute(from_either_end(element(chosen, [along]), x.shape[axis]))
    result = scatters.Scatter(combiner, x, along, index, updates).by_rows(_FREE_COMPARISONS)
    return call.loops.compute(result)


def _replace_along(x: Tensor, part: Tensor, axis: int, start: Size, stride: int) -> Tensor:
    if stride == 1:
        return views.splice(x, part, axis, start)
    length = part.shape[axis]
    distance = cast(position(axis - x.rank), I64) - cast(extent(start), I64)
    indices = positions(x.rank)
    indices[axis] = ufuncs.minimum(
        ufuncs.maximum(distance, 0) / stride, cast(extent(length - 1), I64)
    )
    is_hit = ufuncs.equal(indices[axis] * stride, distance)
    return Loops.beside(x).compute(where(is_hit, lookup(part, indices), element(x)))


def replace(call: Call, strides: Sequence[int]) -> Tensor:
    """The first operand, with the second in a box of it. The sizes are where that starts."""
    whole, part = call.operands
    narrowed = [whole]
    for axis, (start, stride) in enumerate(zip(call.sizes, strides, strict=True)):
        narrowed.append(views.slice_along(narrowed[-1], axis, start, part.shape[axis], stride))
    result: Tensor = part
    for axis in reversed(range(whole.rank)):
        result = _replace_along(narrowed[axis], result, axis, call.sizes[axis], strides[axis])
    return result


def overwrite(call: Call) -> Tensor:
    """Writes the second operand into the memory of the first, and gives nothing of use."""
    target, value = call.operands
    call.loops.function.update(target, Loops.beside(target).compute(element(value)))
    return call.loops.compute(cast(extent(0), call.dtype))


def opaque(call: Call, run: Callable[..., Any], reason: str, is_collective: bool) -> Tensor:
    loops = call.loops
    result = Tensor(
        loops.function, loops.shape, call.dtype, loops.place, contiguous_strides(loops.shape)
    )
    op = Opaque(
        run, call.operands, result, reason, ordered=is_collective, is_collective=is_collective
    )
    loops.function.add_opaque(op)
    return result
