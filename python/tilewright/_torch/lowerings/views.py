"""Ops that rearrange elements by rules that do not depend on data."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..._linalg import views
from ..._linalg.elements import DType
from ..._linalg.function import Tensor
from ..._linalg.loops import Loops
from ..._linalg.scalars import (
    Scalar,
    UnsupportedError,
    element,
    extent,
    lookup,
    position,
    positions,
    where,
)
from ..._linalg.sizes import Size
from ..._linalg.ufuncs import equal
from .. import boundary
from .registry import Op, lowers


def _at_least_zero(number: Any) -> Any:
    if statically_known_true(number >= 0):
        return number
    return 0 if statically_known_true(number <= 0) else torch.sym_max(number, 0)


def _start(op: Op, index: Any, axis: int) -> Size:
    """Where a slice starts, or what is selected, along an axis of the first argument."""
    if index is None:
        return 0
    if statically_known_true(index >= 0):
        return op.size(index)
    length = op.fake(0).shape[axis]
    if statically_known_true(index < 0):
        index = index + length
    else:
        # Asking for the sign would specialise the graph on it.
        index = index + length * torch.sym_min(torch.sym_max(-index, 0), 1)
    return op.size(_at_least_zero(index))


@lowers("view.default", "_unsafe_view", "_reshape_alias", "squeeze", "unsqueeze")
@lowers("alias", "detach", "lift_fresh", "prims::view_of")
def _reshape(op: Op, x: Tensor, *_: object) -> Tensor:
    return views.reshape(x, op.result.shape)


@lowers("expand")
def _expand(op: Op, x: Tensor, shape: object, implicit: bool = False) -> Tensor:
    return views.broadcast_to(x, op.result.shape)


@lowers("prims::broadcast_in_dim")
def _broadcast_in_dim(op: Op, x: Tensor, shape: Sequence[Any], axes: Sequence[int]) -> Scalar:
    return element(x, [axis - len(shape) for axis in axes])


@lowers("permute")
def _permute(op: Op, x: Tensor, order: Sequence[int]) -> Tensor:
    return views.permute_dims(x, order)


@lowers("transpose.int", "t")
def _transpose(op: Op, x: Tensor, first: int = 0, second: int = -1) -> Tensor:
    order = list(range(x.rank))
    if order:
        order[first], order[second] = order[second], order[first]
    return views.permute_dims(x, order)


@lowers("slice.Tensor")
def _slice(
    op: Op, x: Tensor, axis: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Tensor:
    return views.slice_along(x, axis, _start(op, start, axis), op.result.shape[axis], op.size(step))


@lowers("select.int")
def _select(op: Op, x: Tensor, axis: int, index: Any) -> Tensor:
    return views.select(x, axis, _start(op, index, axis))


@lowers("split", "split_with_sizes", "unsafe_split", "unsafe_split_with_sizes")
def _split(op: Op, x: Tensor, sizes: object, axis: int = 0) -> list[Tensor]:
    parts = []
    start: Size = 0
    for like in filter(None, op.results):
        parts.append(views.slice_along(x, axis, start, like.shape[axis]))
        start = start + like.shape[axis]
    return parts


@lowers("unbind.int")
def _unbind(op: Op, x: Tensor, axis: int = 0) -> list[Tensor]:
    return [views.select(x, axis, index) for index in range(len(op.results))]


@lowers("diagonal.default")
def _diagonal(op: Op, x: Tensor, offset: int = 0, first: int = 0, second: int = 1) -> Scalar:
    if not isinstance(offset, int):
        raise UnsupportedError("its offset is symbolic")
    for axis, start in ((first, -offset), (second, offset)):
        x = views.slice_along(x, axis, max(start, 0), op.result.shape[-1])
    others, pair = iter(range(-op.result.rank, -1)), (first % x.rank, second % x.rank)
    return element(x, [-1 if axis in pair else next(others) for axis in range(x.rank)])


@lowers("unfold")
def _unfold(op: Op, x: Tensor, axis: int, size: object, step: Any) -> Scalar:
    if not x.rank:
        return element(x)
    indices = [position(each) for each in range(-op.result.rank, -1)]
    indices[axis] = indices[axis] * op.scalar(step, indices[axis].dtype) + position(-1)
    return lookup(x, indices)


def _converted(op: Op, x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else Loops.beside(x).compute(op.scalar(x, dtype))


@lowers("cat.default")
def _cat(op: Op, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    if len(parts) > views.MOST_PIECES:
        raise UnsupportedError("each element would test so many pieces")
    # A tensor of shape (0,) may stand among those of any rank.
    return views.concat(
        [_converted(op, x, op.result.dtype) for x in parts if x.shape != (0,)], axis
    )


@lowers("stack")
def _stack(op: Op, parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    shape = views.with_extent(op.result.shape, axis, 1)
    return _cat(op, [views.reshape(x, shape) for x in parts], axis)


@lowers("constant_pad_nd")
def _pad(op: Op, x: Tensor, widths: Sequence[Any], value: Any = 0) -> Tensor:
    def filled(axis: int, length: Size) -> Tensor:
        loops = Loops.beside(x, views.with_extent(x.shape, axis, length))
        return loops.compute(op.scalar(value, x.dtype))

    for n, pair in enumerate(zip(widths[::2], widths[1::2], strict=True)):
        axis = -1 - n
        # A negative width removes elements.
        before, after = (op.size(_at_least_zero(width)) for width in pair)
        kept = op.result.shape[axis] - before - after
        if isinstance(kept, int) and kept < 0:
            raise UnsupportedError("it removes some of its own padding")
        x = views.slice_along(x, axis, op.size(_at_least_zero(-pair[0])), kept)
        x = views.concat([filled(axis, before), x, filled(axis, after)], axis)
    return x


def _replace_at(x: Tensor, part: Tensor, axis: int, index: Size) -> Tensor:
    """`x`, but for `part` at one index of an axis that `part` lacks."""
    return views.splice(x, views.reshape(part, views.with_extent(x.shape, axis, 1)), axis, index)


@lowers("slice_scatter")
def _slice_scatter(
    op: Op,
    x: Tensor,
    part: Tensor,
    axis: int = 0,
    start: Any = None,
    end: Any = None,
    step: Any = 1,
) -> Tensor | Scalar:
    if part.shape[axis] == 0:
        return x
    first, part = _start(op, start, axis), _converted(op, part, x.dtype)
    if isinstance(step, int) and isinstance(first, int) and first < step != 1:
        count, axis = part.shape[axis], axis % x.rank
        if count * step == x.shape[axis]:
            # It replaces one element of each group, which takes no division to find.
            groups = views.reshape(x, (*x.shape[:axis], count, step, *x.shape[axis + 1 :]))
            return views.reshape(_replace_at(groups, part, axis + 1, first), x.shape)
    if op.size(step) != 1:
        indices = positions(x.rank)
        distance, stride = indices[axis] - extent(first), extent(op.size(step))
        nth = distance / stride
        is_hit = (distance >= 0) & equal(nth * stride, distance) & (nth < extent(part.shape[axis]))
        indices[axis] = where(is_hit, nth, 0)
        return where(is_hit, lookup(part, indices), element(x))
    return views.splice(x, part, axis, first)


@lowers("select_scatter")
def _select_scatter(op: Op, x: Tensor, part: Tensor, axis: int, index: Any) -> Tensor:
    return _replace_at(x, _converted(op, part, x.dtype), axis, _start(op, index, axis))


@lowers(boundary.NAME)
def _segment_set(op: Op, x: Tensor) -> Tensor:
    return views.segment_set(x)
