"""A softmax of scores times values, and the spans of keys that a mask leaves."""

import math
from typing import NamedTuple

from . import ufuncs, views
from .elements import F32, I32
from .function import Plain, Tensor
from .loops import Loops
from .reductions import Rows, matmul
from .scalars import (
    Scalar,
    UnsupportedError,
    cast,
    constant,
    element,
    extent,
    lookup,
    position,
    positions,
    where,
)
from .sizes import Size

#: As `graph.attend` has them: the rows that share their spans.
_GROUP = 64
#: A key has no weight if its bias lies this far below the row's greatest. The least number of
#: `float16`, with which PyTorch masks, does.
_MASKING = 60000


class Mask(NamedTuple):
    """Each may have extents of 1, which broadcast to the scores."""

    bias: Tensor
    #: For each row: the first key with a weight, the first and the end of a run whose bias is 0,
    #: and the end of those with a weight.
    spans: Tensor


def _one_of(first: Scalar, clear: Scalar, end: Scalar, last: Scalar) -> Scalar:
    which = position(-1)
    return where(which < 2, where(which < 1, first, clear), where(which < 3, end, last))


def _spans_of_rows(bias: Tensor) -> Tensor:
    rows, own = Rows(bias, [-1]), cast(element(bias), F32)
    key, length = cast(position(-1), I32), cast(extent(bias.shape[-1]), I32)

    def first_where(condition: Scalar) -> Scalar:
        return rows.reduce("minimum", where(condition, key, length))

    is_masked = (rows.reduce("maximum", own) - own >= _MASKING) | ufuncs.equal(own, -math.inf)
    is_clear = ufuncs.equal(own, 0)
    clear = first_where(is_clear)
    found = (
        first_where(~is_masked),
        clear,
        first_where(~is_clear & (key > clear)),
        rows.reduce("maximum", where(is_masked, 0, key + 1)),
    )
    return Loops.beside(bias, (*bias.shape[:-1], 4)).compute(_one_of(*found))


def _for_groups(spans: Tensor) -> Tensor:
    """Widens each row's spans, until they hold for its whole group."""
    *batch, count, _ = spans.shape
    if count == 1:
        return spans
    loops = Loops.beside(spans, (*batch, count, _GROUP, 4))
    # Only the length of this counts, and it stays out of memory.
    members = Loops.beside(spans, (_GROUP,)).compute(cast(position(-1), I32))
    member = (cast(position(-3), I32) & -_GROUP) + element(members, [-2])
    indices = positions(spans.rank + 1)
    indices[-3:-1] = [ufuncs.minimum(member, cast(extent(count - 1), I32))]
    # With two of the four negated, all are minima.
    sign = _one_of(*(constant(each, I32) for each in (1, -1, 1, -1)))
    least = loops.reduce("minimum", lookup(spans, indices) * sign, [-2])
    return Loops.beside(spans).compute(element(least) * sign)


def repeat(x: Tensor, axis: int, times: int, length: Size) -> Tensor:
    """The first `length` positions, if each along the axis stood for `times`."""
    if x.shape[axis] == 1:
        return views.broadcast_to(x, views.with_extent(x.shape, axis, length))
    before, after = x.shape[: axis % x.rank + 1], x.shape[axis % x.rank + 1 :]
    copies = views.broadcast_to(views.reshape(x, (*before, 1, *after)), (*before, times, *after))
    joined = views.reshape(copies, views.with_extent(x.shape, axis, x.shape[axis] * times))
    return views.slice_along(joined, axis, 0, length)


def mask_of(bias: Tensor) -> Mask:
    return Mask(bias, views.segment_set(_for_groups(_spans_of_rows(bias))))


def mask_of_blocks(bias: Tensor, blocks: Tensor, height: int, width: int) -> Mask:
    """`blocks` has one number for each block of the bias: 0 or minus infinity if all are that."""
    coarse = _spans_of_rows(blocks)
    spans = Loops.beside(coarse).compute(element(coarse) * width)
    if spans.shape[-2] != 1:
        spans = repeat(spans, -2, height, bias.shape[-2])
    return Mask(bias, views.segment_set(_for_groups(spans) if height % _GROUP else spans))


def causal_mask(scores: Tensor) -> Mask:
    """Row m sees the keys up to m."""
    rows, keys = scores.shape[-2:]
    bias = where(position(-1) <= position(-2), constant(0, F32), -math.inf)
    group, zero = cast(position(-2), I32) & -_GROUP, constant(0, I32)
    spans = Loops.beside(scores, (rows, 4)).compute(_one_of(zero, zero, group + 1, group + _GROUP))
    return Mask(Loops.beside(scores, (rows, keys)).compute(bias), views.segment_set(spans))


def for_each_head(x: Tensor, queries: Tensor) -> Tensor:
    """Keys or values, of which a group of neighbouring heads may share one."""
    if x.rank > 2 and (shared := x.shape[-3]) not in (1, heads := queries.shape[-3]):
        if not isinstance(heads, int) or not isinstance(shared, int):
            raise UnsupportedError("its heads are grouped, and their number is symbolic")
        x = repeat(x, -3, heads // shared, heads)
    return views.broadcast_to(x, (*queries.shape[:-2], *x.shape[-2:]))


def scores_of(queries: Tensor, keys: Tensor, *, allows_tf32: bool = False) -> Tensor:
    turned = views.permute_dims(for_each_head(keys, queries), [*range(queries.rank - 2), -1, -2])
    return matmul(queries, turned, allows_tf32=allows_tf32)


def attend(scores: Tensor, values: Tensor, mask: Mask | None, *, is_safe: bool) -> Tensor:
    """In `float32`. With `is_safe`, a row that is wholly masked gives zeros, and not NaN."""
    rows = scores.shape[:-1]
    operands = [scores, for_each_head(values, scores)]
    if mask:
        operands += map(views.broadcast_to, mask, (scores.shape, (*rows, 4)))
    result = Tensor(scores.function, (*rows, values.shape[-1]), F32, scores.place)
    build = Plain("graph.attend", {"safe": is_safe}, is_storable=True)
    return scores.function.add_storable(result, operands, build)
