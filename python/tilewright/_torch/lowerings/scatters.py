"""Ops that write elements at computed positions, into a copy of their first operand.

Each is brought to the form of a `Scatter`, and rules on its sizes choose how that is computed.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch

from ..._linalg import scatters, views
from ..._linalg.elements import BOOL, I32, I64
from ..._linalg.function import Opaque, Tensor
from ..._linalg.loops import Loops
from ..._linalg.scalars import (
    Scalar,
    UnsupportedError,
    cast,
    constant,
    element,
    extent,
    from_either_end,
    position,
    where,
)
from ..._linalg.scatters import REPLACE, Groups, Scatter
from ..._linalg.sizes import Shape, Size, product
from .registry import Op, hint, lowers

#: Memory hides so many comparisons for each element, along the last axis and along another.
_MOST_UNROLLED, _MOST_UNROLLED_ACROSS = 8, 4
#: A GPU makes so many comparisons in the time of a launch, if they need only the indices, and if
#: each needs an update too.
_FREE_COMPARISONS, _FREE_TERMS = 1 << 24, 1 << 21
#: With so few targets, atomic updates would queue up for longer than comparisons take: if each
#: target is one number, and if it is a row.
_FEW_NUMBERS, _FEW_ROWS = 256, 4
#: The least elements of a row that is worth a block of its own.
_LEAST_ROW = 32
#: Above so many indices, the library's radix sort is quicker than our merges.
_MOST_MERGED = 1 << 16
#: The updates' elements from which one pass over the result repays a sort of the indices.
_REPAYS_SORT = 1 << 24
#: The CPU makes a pass over its tile for each comparison, and takes many steps to start on a row.
_MOST_UNROLLED_ON_CPU = 2
#: The comparisons that it makes in about a millisecond, and the rows that it starts.
_FREE_ON_CPU, _FREE_ROWS_ON_CPU = 1 << 20, 1 << 12
_COMBINERS = {"add": "add", "sum": "add", "multiply": "multiply", "prod": "multiply"}
_COMBINERS |= {"amax": "maximum", "amin": "minimum"}


def _run_grouping(targets: Any, edges: Any) -> tuple[Any, ...]:
    buckets, order = targets.sort(stable=True)
    return order, buckets, torch.searchsorted(buckets, edges, out_int32=True)


def _group_by_library(targets: Tensor, length: Size) -> Groups:
    function, place = targets.function, targets.place
    edges = Loops.beside(targets, [length + 1]).compute(cast(position(-1), I32))
    shapes = [(targets.shape, I64), (targets.shape, I32), (edges.shape, I32)]
    groups = Groups(*(Tensor(function, shape, dtype, place, (1,)) for shape, dtype in shapes))
    reason = "the library sorts its indices, which are very many"
    function.add_opaque(
        Opaque(_run_grouping, [targets, edges], [*groups], reason, place=place, is_capturable=True)
    )
    return groups


class _Sizes(NamedTuple):
    """Those of a scatter, in the call that is being compiled."""

    #: The targets and the updates along the axis.
    length: int
    updates: int
    #: The slices with indices of their own, and the elements that share each index.
    batch: int
    row: int
    #: The elements of those that follow the axis, if all the slices share one vector of indices.
    run: int

    @staticmethod
    def of(s: Scatter, shape: Sequence[int], count: int) -> "_Sizes":
        others = [axis for axis in range(-s.base.rank, 0) if axis != s.axis]
        batch = math.prod(shape[axis] for axis in others if s.index.shape[axis] != 1)
        row = math.prod(shape[axis] for axis in others if s.index.shape[axis] == 1)
        is_vector = all(s.index.shape[axis] == 1 for axis in others)
        return _Sizes(shape[s.axis], count, batch, row, is_vector * math.prod(shape[s.axis :][1:]))


def _is_reduced(s: Scatter, sizes: _Sizes, free: int) -> bool:
    """With symbolic sizes, a later call's work could be any multiple of this one's."""
    work = sizes.batch * sizes.length * sizes.updates * (1 if s.combiner == REPLACE else sizes.row)
    return work <= free and all(isinstance(n, int) for n in (*s.base.shape, s.count))


def _for_a_gpu(s: Scatter, sizes: _Sizes) -> Scalar:
    most = _MOST_UNROLLED if product(s.base.shape[s.axis :][1:]) == 1 else _MOST_UNROLLED_ACROSS
    if isinstance(s.count, int) and s.count <= most:
        return s.unrolled()
    compares_rows = sizes.row > 1 and s.combiner != REPLACE
    free = _FREE_TERMS if compares_rows else _FREE_COMPARISONS
    few = _FEW_ROWS if compares_rows or sizes.batch > 1 else _FEW_NUMBERS
    if _is_reduced(s, sizes, free) or (isinstance(s.length, int) and s.length <= few):
        return s.reduced()
    if not s.can_group or sizes.run < _LEAST_ROW:
        raise UnsupportedError("it has too many updates, unless they added or replaced long rows")
    # Only a sum of floats has an order to keep, and the library's would change from run to run.
    is_ordered = s.combiner == "add" and s.base.dtype.is_float
    is_large = sizes.updates * sizes.row >= _REPAYS_SORT
    if sizes.updates <= _MOST_MERGED and (is_ordered or is_large):
        return s.by_rows(free)
    if not is_large:
        raise UnsupportedError("its updates are too few to repay a sort of their indices")
    return s.grouped(_group_by_library(s.targets(), s.length))


def _for_the_cpu(s: Scatter, sizes: _Sizes) -> Scalar:
    """The library's order is fixed here, so only speed counts."""
    if isinstance(s.count, int) and s.count <= _MOST_UNROLLED_ON_CPU:
        return s.unrolled()
    if _is_reduced(s, sizes, _FREE_ON_CPU):
        return s.reduced()
    rows = (sizes.length + sizes.updates) * sizes.row // max(sizes.run, 1)
    if s.can_group and sizes.run and rows <= _FREE_ROWS_ON_CPU:
        return s.by_rows(_FREE_ON_CPU)
    raise UnsupportedError("on the CPU, the library is quicker for so many updates")


def _hints(sizes: Sequence[Any]) -> list[int]:
    return [hint(each) for each in sizes] or [1]


def _finish(op: Op, s: Scatter, shape: Sequence[int], count: int) -> Tensor:
    """`shape` and `count` are those of the base and of the updates, in this call."""
    cheapest = (_for_the_cpu if op.is_on_cpu else _for_a_gpu)(s, _Sizes.of(s, shape, count))
    return Loops.beside(s.base).compute(cast(cheapest, op.result.dtype))


def _along(vector: Tensor, axis: int, rank: int) -> Tensor:
    """Its elements, on one axis of a tensor whose other extents are 1."""
    return views.reshape(vector, views.with_extent((1,) * rank, axis, product(vector.shape)))


def _filled(op: Op, value: Any, like: Tensor, shape: Shape) -> Tensor:
    return Loops.beside(like, shape).compute(op.scalar(value, like.dtype))


def _scatter_slices(op: Op, combiner: str, x: Tensor, axis: int, index: Tensor, given: Any) -> Any:
    """`index` is a vector. `given` is a tensor of slices, or one number for them all."""
    base = views.at_least_1d(x)
    axis = axis % base.rank - base.rank
    shape = views.with_extent(base.shape, axis, product(index.shape))
    if not isinstance(given, Tensor) or (not given.rank and product(shape) != 1):
        given = _filled(op, given, x, shape)
    if views.at_least_1d(given).shape != shape or index.rank > 1:
        raise UnsupportedError("its operands' shapes do not agree")
    s = Scatter(combiner, base, axis, _along(index, axis, base.rank), views.at_least_1d(given))
    result = _finish(op, s, _hints(op.fake(0).shape), hint(op.fake(2).numel()))
    return views.reshape(result, x.shape)


@lowers("index_add.default", is_sizeless=True)
def _index_add(op: Op, x: Tensor, axis: int, index: Tensor, source: Tensor, alpha: Any = 1) -> Any:
    if not isinstance(alpha, int | float) or alpha != 1:
        source = Loops.beside(source).compute(cast(op.rounded(source) * op.rounded(alpha), x.dtype))
    return _scatter_slices(op, "add", x, axis, index, source)


@lowers("index_copy.default", is_sizeless=True)
def _index_copy(op: Op, x: Tensor, axis: int, index: Tensor, source: Tensor) -> Any:
    return _scatter_slices(op, REPLACE, x, axis, index, source)


@lowers("index_fill.int_Scalar", "index_fill.int_Tensor", is_sizeless=True)
def _index_fill(op: Op, x: Tensor, axis: int, index: Tensor, value: Any) -> Any:
    wrapped = from_either_end(element(index), views.at_least_1d(x).shape[axis])
    if isinstance(value, Tensor):
        value = _filled(op, value, x, ())
    return _scatter_slices(op, REPLACE, x, axis, Loops.beside(index).compute(wrapped), value)


def _scatter(combiner: str, op: Op, x: Tensor, axis: int, index: Tensor, source: Any) -> Any:
    base, index = views.at_least_1d(x), views.at_least_1d(index)
    axis = axis % base.rank - base.rank
    if 0 in index.shape:
        return element(x)
    for other in range(-base.rank, 0):
        # The index may be shorter there, as far as symbolic sizes tell.
        if other != axis and index.shape[other] != base.shape[other]:
            part = views.slice_along(base, other, 0, index.shape[other])
            return views.splice(base, _scatter(combiner, op, part, axis, index, source), other, 0)
    updates = views.at_least_1d(source) if isinstance(source, Tensor) else None
    updates = updates or _filled(op, source, x, index.shape)
    for each, stride in enumerate(op.fake(2).stride(), -index.rank):
        updates = views.slice_along(updates, each, 0, index.shape[each])
        # An index that is expanded moves whole rows.
        if isinstance(stride, int) and stride == 0 and each != axis:
            index = views.slice_along(index, each, 0, 1)
    shape = _hints(op.fake(2).shape)
    count, shape[axis] = shape[axis], _hints(op.fake(0).shape)[axis]
    s = Scatter(combiner, base, axis, index, updates)
    leading = slice(base.rank + axis)
    is_few = isinstance(s.count, int) and s.count <= _MOST_UNROLLED_ACROSS
    if is_few or axis == -1 or index.shape != (*base.shape[leading], s.count, *[1] * (-1 - axis)):
        return views.reshape(_finish(op, s, shape, count), x.shape)
    batch = math.prod(shape[leading])
    rows = _finish(op, _as_rows(s), [batch * shape[axis], *shape[axis + 1 :]], batch * count)
    return views.reshape(rows, x.shape)


def _as_rows(s: Scatter) -> Scatter:
    """Makes one axis of `axis` and those before it, along all of which the index varies."""
    batch, row = product(s.base.shape[: s.axis]), s.base.shape[s.axis + 1 :]
    index = views.reshape(s.index, (batch, s.count))
    first = cast(position(-2) * extent(s.length), I64)
    index = Loops.beside(index).compute(first + scatters.within(element(index), s.length))
    base, updates = (
        views.reshape(each, (batch * each.shape[s.axis], *row)) for each in (s.base, s.updates)
    )
    return Scatter(s.combiner, base, s.axis, _along(index, 0, base.rank), updates)


lowers("scatter.src", "scatter.value", is_sizeless=True)(functools.partial(_scatter, REPLACE))
lowers("scatter_add.default", is_sizeless=True)(functools.partial(_scatter, "add"))


@lowers("scatter.reduce", "scatter.value_reduce", "scatter_reduce.two", is_sizeless=True)
def _scatter_reduce(
    op: Op, x: Tensor, axis: int, index: Tensor, source: Any, reduce: str, include_self: bool = True
) -> Any:
    if reduce not in _COMBINERS or not include_self:
        raise UnsupportedError("this form of it has no lowering")
    return _scatter(_COMBINERS[reduce], op, x, axis, index, source)


def _put_where(x: Tensor, first: int, mask: Tensor, value: Tensor, accumulate: bool) -> Scalar:
    if accumulate or product(value.shape) != 1 or value.rank > x.rank - mask.rank + 1:
        raise UnsupportedError("it is indexed by a mask")
    axes = range(-x.rank, 0)[first : first + mask.rank]
    if mask.shape != x.shape[first : first + mask.rank]:
        raise UnsupportedError("its operands' shapes do not agree")
    return where(element(mask, axes), element(views.reshape(value, ())), element(x))


@lowers("index_put.default", "_unsafe_index_put.default")
def _index_put(
    op: Op, x: Tensor, given: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Any:
    chosen = {axis: index for axis, index in enumerate(given) if index}
    first, end = min(chosen, default=0), max(chosen, default=0) + 1
    if end - first != len(chosen) or end > x.rank or values.dtype != x.dtype:
        raise UnsupportedError("this form of it has no lowering")
    if len(chosen) == 1 and chosen[first].dtype == BOOL:
        return _put_where(x, first, chosen[first], values, accumulate)
    if any(index.dtype not in (I32, I64) for index in chosen.values()):
        raise UnsupportedError("it is indexed by a mask")

    # The indexed axes become one, and so do those of the indices.
    nodes = op.node.args[1][first:end]
    shared = torch.broadcast_shapes(*(node.meta["val"].shape for node in nodes))
    loops = Loops.beside(x, [op.size(each) for each in shared])
    flat = constant(0, I64)
    for axis, index in chosen.items():
        own = scatters.within(from_either_end(element(index), x.shape[axis]), x.shape[axis])
        flat = flat * cast(extent(x.shape[axis]), I64) + own
    before, after = x.shape[:first], x.shape[end:]
    whole = (*before, *loops.shape, *after)
    pairs = zip(reversed(values.shape), reversed(whole), strict=False)
    if values.rank > len(whole) or any(own not in (1, wanted) for own, wanted in pairs):
        raise UnsupportedError("its operands' shapes do not agree")
    base = views.reshape(x, (*before, product(x.shape[first:end]), *after))
    updates = views.reshape(
        views.broadcast_to(values, whole), (*before, product(loops.shape), *after)
    )
    index = _along(loops.compute(flat), first, base.rank)
    s = Scatter("add" if accumulate else REPLACE, base, first - base.rank, index, updates)
    shape = _hints(op.fake(0).shape)
    shape[first:end] = [math.prod(shape[first:end])]
    return views.reshape(_finish(op, s, shape, math.prod(_hints(shared))), x.shape)


@lowers("embedding_dense_backward.default")
def _embedding_gradient(
    op: Op, gradient: Tensor, rows: Tensor, length: Any, padding: Any, is_scaled: bool
) -> Any:
    if is_scaled or not isinstance(padding, int) or rows.dtype not in (I32, I64):
        raise UnsupportedError("this form of it has no lowering")
    zeros = _filled(op, 0, gradient, op.result.shape)
    updates = views.reshape(gradient, (product(rows.shape), zeros.shape[1]))
    s = Scatter("add", zeros, -2, _along(rows, 0, 2), updates, padding if padding >= 0 else None)
    return _finish(op, s, _hints(op.node.meta["val"].shape), hint(op.fake(1).numel()))
