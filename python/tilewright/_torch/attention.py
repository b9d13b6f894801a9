"""Attention that is not one op of ATen's, rewritten as ops that have a lowering.

Written out, it is a softmax that only a matmul reads:

    bmm(softmax(f(bmm(q, k)) + mask), v)    becomes    attend(f(bmm(q, k)), v, mask)

`flex_attention` holds its two functions as graphs on scalars. Those are traced over whole tensors,
and so become the pointwise ops between `attention_scores` and `attend_blocks`.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from . import calls
from .inlining import inline
from .lowerings.attention import ATTEND, ATTEND_BLOCKS, SCORES, why_not_fused
from .lowerings.matmuls import FEEDS_ATTENTION
from .lowerings.registry import lowering_of

aten, ours = torch.ops.aten, torch.ops.tilewright
_SOFTMAXES = aten._softmax.default, aten._safe_softmax.default
_MATMULS = aten.bmm.default, aten.mm.default, aten.baddbmm.default
#: These keep the order of the elements, if they keep their number.
_RESHAPES = ("aten.view", "aten._unsafe_view", "aten.expand", "aten.clone", "aten._to_copy")
#: Adding a number below this is the same as filling with it.
_ABSORBING = -1e30


def _for_each_head(x: Any, like: Any) -> Any:
    return x.repeat_interleave(like.shape[1] // x.shape[1], 1)


def _scores(queries: Any, keys: Any) -> Any:
    return queries.float() @ _for_each_head(keys, queries).float().mT


def _attend(scores: Any, values: Any, mask: Any, fill: Any, keeps: bool, is_safe: bool) -> Any:
    if mask is not None:
        scores = scores + mask if fill is None else scores.masked_fill(mask != keeps, fill)
    weights = (torch._safe_softmax if is_safe else torch.softmax)(scores, -1, torch.float32)
    return weights.to(values.dtype).reshape(*values.shape[:-2], -1, values.shape[-2]) @ values


def _attend_blocks(scores: Any, values: Any, keep: Any, blocks: Any, *sides: int) -> Any:
    for axis, side in enumerate(sides, -2):
        blocks = blocks.index_select(
            axis, torch.arange(scores.shape[axis], device=scores.device) // side
        )
    keep = (blocks == 0) | (keep & blocks.isfinite())
    weights = torch._safe_softmax(scores.masked_fill(~keep, -math.inf), -1)
    return weights.to(values.dtype) @ _for_each_head(values, scores)


# These run only on fake tensors, and on what kernels cannot take.
_library = torch.library.Library("tilewright", "FRAGMENT")
for _name, _function, _parameters in (
    (SCORES, _scores, "Tensor queries, Tensor keys"),
    (ATTEND, _attend, "Tensor x, Tensor v, Tensor? mask, float? fill, bool keeps, bool is_safe"),
    (ATTEND_BLOCKS, _attend_blocks, "Tensor x, Tensor v, Tensor keep, Tensor blocks, int h, int w"),
):
    _library.define(f"{_name.partition('::')[2]}({_parameters}) -> Tensor")
    _library.impl(_name, _function, "CompositeExplicitAutograd")


def _fake(node: Any) -> Any:
    return node.meta["val"] if isinstance(node, torch.fx.Node) else node


def _is_same(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return bool(statically_known_true(sym_eq(tuple(a), tuple(b))))


def _find_matmul(node: Any) -> Any:
    """The matmul of which `node` is made, by pointwise ops whose results nothing else needs."""
    made, waiting, found = {node}, [node], None
    while waiting:
        each = max(waiting)
        waiting.remove(each)
        if each is not node and not made.issuperset(each.users):
            continue
        lowering = calls.is_operator(each) and lowering_of(each)
        if each.target in _MATMULS:
            found = found or each
        elif lowering and (lowering.is_pointwise or calls.family(each) in _RESHAPES):
            made.add(each)
            waiting += (x for x in each.all_input_nodes if x not in waiting)
    return found


def _split_mask(node: Any) -> tuple[Any, Any, float | None, bool]:
    """The scores, a mask, what it fills with if it is not added, and whether true keeps a score."""
    inner = node
    while calls.family(inner) == "aten._to_copy" and len(inner.args[0].users) == 1:
        inner = inner.args[0]
    scores, mask, fill, keeps = None, None, None, False
    if inner.target is aten.add.Tensor and not inner.kwargs and len(inner.all_input_nodes) == 2:
        scores, mask = inner.args if _find_matmul(inner.args[0]) else inner.args[::-1]
        if getattr(_fake(mask), "dtype", None) not in (torch.float32, _fake(scores).dtype):
            scores = None
    elif inner.target is aten.masked_fill.Scalar:
        scores, mask, fill = inner.args
    elif inner.target is aten.where.self:
        mask, scores, other = inner.args
        if not (keeps := bool(_find_matmul(scores))):
            scores, other = other, scores
        is_number = calls.family(other) in ("aten.scalar_tensor", "aten.full")
        fill = other.args[-1] if is_number else 0
    is_absorbed = fill is None or (isinstance(fill, float) and fill <= _ABSORBING)
    if scores and is_absorbed and _is_same(_fake(scores).shape, _fake(node).shape):
        return scores, mask, fill, keeps
    return node, None, None, False


def _join(softmax: Any) -> None:
    x, weights = _fake(softmax), softmax
    if x.ndim < 2 or softmax.args[1] not in (-1, x.ndim - 1):
        return
    chain = [softmax]
    while len(weights.users) == 1 and calls.family(user := next(iter(weights.users))) in _RESHAPES:
        chain.append(weights := user)
    if len(weights.users) != 1 or user.target not in _MATMULS[:2] or user.args[1] is weights:
        return
    is_reshaped = all(
        _fake(each).device == x.device
        and _fake(each).dtype in (x.dtype, _fake(user).dtype)
        and _is_same([_fake(each).numel()], [x.numel()])
        for each in chain
    )
    scores, *mask = _split_mask(softmax.args[0])
    matmul = _find_matmul(scores)
    if not is_reshaped or not matmul or not _is_same(_fake(weights).shape[-2:], x.shape[-2:]):
        return
    if not why_not_fused(_fake(matmul.args[-2]), _fake(user.args[1])):
        matmul.meta[FEEDS_ATTENTION] = True
        is_safe = softmax.target is aten._safe_softmax.default
        user.target, user.args = ours.attend.default, (scores, user.args[1], *mask, is_safe)
        _erase_unused(weights)


def _erase_unused(node: Any) -> None:
    if node.users or node._erased or not calls.is_operator(node) or not lowering_of(node):
        return
    operands = node.all_input_nodes
    node.graph.erase_node(node)
    for each in operands:
        _erase_unused(each)


def _over_positions(function: Any, scores: Any, buffers: Sequence[Any], takes_score: bool) -> Any:
    """`function` takes a score, or none, and then its four positions."""
    for axis in reversed(range(4)):
        positions = [0 if each == axis else None for each in range(4)]
        function = torch.vmap(function, (*[0] * takes_score, *positions, *[None] * len(buffers)))
    ranges = (torch.arange(n, dtype=torch.int32, device=scores.device) for n in scores.shape)
    return function(*[scores] * takes_score, *ranges, *buffers)


def _is_listed(counts: Any, indices: Any, blocks: Any) -> Any:
    slots = torch.arange(indices.shape[-1], device=indices.device)
    listed = torch.where(slots < counts[..., None], indices, -1)
    return (listed[..., None, :] == torch.arange(blocks, device=indices.device)[:, None]).any(-1)


def _flex(q: Any, k: Any, v: Any, modify: Any, mask: Any, scale: Any, _: Any, *buffers: Any) -> Any:
    """It takes the higher-order op's arguments."""
    *_, height, width, keep = mask
    scores = ours.attention_scores(q, k) * scale
    count = (k.shape[-2] + width - 1) // width
    blocks = torch.where(_is_listed(mask[2], mask[3], count), -1.0, -math.inf)
    if mask[4] is not None:
        blocks = blocks.masked_fill(_is_listed(mask[4], mask[5], count), 0)
    return ours.attend_blocks(
        _over_positions(modify, scores, buffers[0], takes_score=True).float(),
        v,
        _over_positions(keep, scores, buffers[1], takes_score=False),
        blocks.float(),
        height,
        width,
    )


def _expand_flex(module: Any, node: Any) -> None:
    users = list(node.users)
    q, _, v = map(_fake, node.args[:3])
    sides = node.args[4][-3:-1]
    if any(each.users and each.args[1] for each in users) or why_not_fused(q, v):
        return
    if all(isinstance(each, int) for each in sides) and (made := inline(module, node, _flex)):
        made.meta["val"] = _fake(node)[0]
        for each in users:
            each.replace_all_uses_with(made)
            module.graph.erase_node(each)
        graphs = [each for each in node.all_input_nodes if each.op == "get_attr"]
        module.graph.erase_node(node)
        for each in graphs:
            if not each.users:
                module.graph.erase_node(each)


def rewrite(module: Any) -> None:
    """Where a backward graph needs the weights or their statistics, it changes nothing."""
    for node in list(module.graph.nodes):
        if node.target in _SOFTMAXES:
            _join(node)
        elif getattr(node.target, "__name__", "") == "flex_attention":
            _expand_flex(module, node)
