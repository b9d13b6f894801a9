"""Attention, where our kernel does better than the library's."""

import math
from collections.abc import Sequence
from typing import Any

import torch

from ... import _settings
from ..._linalg import attention, views
from ..._linalg.attention import Mask
from ..._linalg.elements import BOOL, F32
from ..._linalg.function import Tensor
from ..._linalg.loops import Loops
from ..._linalg.scalars import Scalar, UnsupportedError, cast, constant, element, position, where
from ..._linalg.ufuncs import equal
from .. import calls
from .matmuls import MOST_CPU_FLOPS, THIN, allows_tf32, is_hopper
from .registry import Op, hint, lowering_of, lowers

SCORES, ATTEND = "tilewright::attention_scores", "tilewright::attend"
ATTEND_BLOCKS = "tilewright::attend_blocks"
_LONGEST_KEY = 512
_MADE_OF_NUMBERS = ("aten.arange", "aten.scalar_tensor", "aten.full", "aten.constant_pad_nd")


def why_not_fused(queries: Any, values: Any) -> str:
    """Of two fake tensors. Empty if our one kernel is quicker than two matmuls and a softmax."""
    if values.dtype not in (torch.float16, torch.bfloat16, torch.float32):
        return "its elements are no floats of 16 or 32 bits"
    if not all(
        isinstance(n, int) and n <= _LONGEST_KEY for n in (queries.shape[-1], values.shape[-1])
    ):
        return "the size of its heads is symbolic, or very large"
    if hint(queries.shape[-2]) <= THIN or not _settings.get("library_matmuls"):
        return ""
    if queries.is_cpu:
        flops = 4 * hint(queries.numel()) * hint(values.shape[-2])
        return "the library is faster for so much on the CPU" if flops > MOST_CPU_FLOPS else ""
    return "it has many queries in float32" if values.dtype == torch.float32 else ""


def _is_copy_of_heads(node: Any) -> bool:
    while calls.is_view(node):
        node = node.args[0]
    return calls.family(node) == "aten.clone" and 0 in node.args[0].meta["val"].stride()


def _why_the_library_wins(op: Op, has_mask: bool) -> str:
    queries = op.fake(0)
    if reason := why_not_fused(queries, op.fake(2)):
        return reason
    if queries.is_cpu or hint(queries.shape[-2]) <= THIN or not _settings.get("library_matmuls"):
        return ""
    if not is_hopper(op.result.place):
        return "it has many queries, on a GPU for which ours is not tuned"
    if has_mask or _is_copy_of_heads(op.node.args[1]):
        return ""
    return "it has many queries, and no mask to skip or copy to save"


def _first_like(op: Op, node: Any) -> Any:
    """The first node seen that computes the same. Each layer may make its mask again."""
    if not isinstance(node, torch.fx.Node) or not calls.is_operator(node):
        return node
    if (_first_like, node) not in op.shared:
        lowering, first = lowering_of(node), node
        is_cheap = calls.is_view(node) or calls.family(node) in _MADE_OF_NUMBERS
        if lowering and (is_cheap or lowering.is_pointwise):
            form = torch.fx.node.map_arg((node.args, node.kwargs), lambda x: _first_like(op, x))
            first = op.shared.setdefault((node.target, repr(form)), node)
        op.shared[_first_like, node] = first
    return op.shared[_first_like, node]


def _unexpanded(x: Tensor, fake: Any, rank: int) -> Tensor:
    """A mask, with an extent of 1 wherever it repeats, other than along the keys."""
    for axis, stride in enumerate(fake.stride()[:-1]):
        if isinstance(stride, int) and stride == 0:
            x = views.slice_along(x, axis, 0, 1)
    return views.reshape(x, (*[1] * (rank - x.rank), *x.shape))


def _mask_for(
    op: Op,
    scores: Tensor,
    given: Tensor | None,
    node: Any,
    *,
    fill: float | None = -math.inf,
    keeps: bool = True,
    is_causal: bool = False,
) -> Mask | None:
    """`given` is added, or if it holds truth values chooses between 0 and `fill`."""
    if not given and not is_causal:
        return None
    form = scores.shape[-2:], scores.place, scores.rank, fill, keeps, is_causal
    key = Mask, _first_like(op, node), form
    if key in op.shared:
        mask: Mask = op.shared[key]
    elif not given:
        mask = attention.causal_mask(scores)
    else:
        given = _unexpanded(given, node.meta["val"], scores.rank)
        rows = scores.shape[-2] if is_causal else given.shape[-2]
        bias = element(given)
        if given.dtype == BOOL:
            bias = where(bias if keeps else ~bias, constant(0, F32), fill or 0)
        if is_causal:
            bias = where(position(-1) <= position(-2), bias, -math.inf)
        shape = (*given.shape[:-2], rows, scores.shape[-1])
        is_given = given.dtype != BOOL and not is_causal and shape == given.shape
        mask = attention.mask_of(given if is_given else Loops.beside(scores, shape).compute(bias))
    op.shared[key] = mask
    return mask


def _scaled_dot_product(
    op: Op,
    operands: Sequence[Tensor],
    bias: Tensor | None,
    dropout: float,
    is_causal: bool,
    scale: Any,
) -> list[Scalar | None]:
    queries, keys, values = operands
    if dropout or any(op.results[1:]):
        raise UnsupportedError("the library draws its dropout, and keeps what its gradient needs")
    if reason := _why_the_library_wins(op, bool(bias)):
        raise UnsupportedError(reason)
    if {keys.dtype, values.dtype} != {queries.dtype}:
        raise UnsupportedError("eager mode refuses operands of several types")
    scale = 1 / math.sqrt(op.fake(0).shape[-1]) if scale is None else scale
    raw = attention.scores_of(queries, keys, allows_tf32=allows_tf32(queries))
    scores = Loops.beside(raw).compute(element(raw) * op.scalar(scale, F32))
    node = bias and (op.node.kwargs.get("attn_mask") or op.node.args[3])
    mask = _mask_for(op, scores, bias, node, is_causal=is_causal)
    result = attention.attend(scores, values, mask, is_safe=True)
    return [element(result), *[None] * (len(op.results) - 1)]


@lowers("_scaled_dot_product_cudnn_attention", skips_unused=True)
@lowers("_scaled_dot_product_efficient_attention", skips_unused=True)
def _with_bias(
    op: Op,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    bias: Tensor | None,
    _: bool,
    dropout_p: float = 0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    scale: Any = None,
) -> list[Scalar | None]:
    return _scaled_dot_product(op, (q, k, v), bias, dropout_p, is_causal, scale)


@lowers("_scaled_dot_product_flash_attention.default", skips_unused=True)
@lowers("_scaled_dot_product_flash_attention_for_cpu", skips_unused=True)
def _flash(
    op: Op,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    return_debug_mask: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: Any = None,
) -> list[Scalar | None]:
    # On a GPU this op aligns the mask with the last key, and not with the first.
    if is_causal and not op.fake(0).is_cpu and q.shape[-2] != k.shape[-2]:
        raise UnsupportedError("this form of it has no lowering")
    return _scaled_dot_product(op, (q, k, v), attn_mask, dropout_p, is_causal, scale)


def _as_scores(x: Tensor) -> Tensor:
    return x if x.dtype == F32 else Loops.beside(x).compute(cast(element(x), F32))


@lowers(SCORES)
def _scores(op: Op, queries: Tensor, keys: Tensor) -> Tensor:
    return attention.scores_of(queries, keys, allows_tf32=allows_tf32(queries))


@lowers(ATTEND)
def _attend(
    op: Op, x: Tensor, values: Tensor, given: Any, fill: float | None, keeps: bool, is_safe: bool
) -> Scalar:
    """The values have the one batch axis of a `bmm`, or none."""
    scores = _as_scores(x)
    mask = _mask_for(op, scores, given, op.node.args[2], fill=fill, keeps=keeps)
    values = views.reshape(values, (*scores.shape[:-2], *values.shape[-2:]))
    result = attention.attend(scores, values, mask, is_safe=is_safe)
    return element(views.reshape(result, op.result.shape))


@lowers(ATTEND_BLOCKS)
def _attend_blocks(
    op: Op, scores: Tensor, values: Tensor, keep: Tensor, blocks: Tensor, height: int, width: int
) -> Scalar:
    rows, keys = scores.shape[-2:]
    state = element(attention.repeat(attention.repeat(blocks, -1, width, keys), -2, height, rows))
    is_kept = equal(state, 0) | (cast(element(keep), BOOL) & (state > -math.inf))
    bias = Loops.beside(scores).compute(where(is_kept, constant(0, F32), -math.inf))
    mask = attention.mask_of_blocks(bias, blocks, height, width)
    return element(attention.attend(scores, values, mask, is_safe=True))
