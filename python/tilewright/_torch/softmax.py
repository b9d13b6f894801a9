"""Softmaxes in training, in forms that move fewer bytes.

Cross-entropy would otherwise save a log-probability for every class, often in `float32`. Here

    y = softmax(x)    becomes    peak, scale = softmax_rows(x)
                                 y = softmax_from_rows(x, peak, scale)

The second op is pointwise, and so gives the same bits in any kernel. The partitioner may then save
two numbers for each row, beside logits that are in memory anyway. If it does not, both ops fuse
into the kernel that the one would have been.

The gradient of a log-softmax needs the sum of each row of the incoming one. Under a likelihood
loss, a row has only one term. So the two gradients become one op, with no reduction in it.
"""

import operator
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten = torch.ops.aten
_SOFTMAXES = aten._softmax.default, aten._log_softmax.default
ROWS, FROM_ROWS = "tilewright::softmax_rows", "tilewright::softmax_from_rows"
CROSS_ENTROPY_BACKWARD = "tilewright::cross_entropy_backward"


def _find_rows(x: Any, axis: int, is_log: bool, dtype: Any) -> tuple[Any, Any]:
    """The maximum, and the logarithm or the reciprocal of the sum. `dtype` is the softmax's."""
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    peak = wide.amax(axis, keepdim=True)
    total = (wide - peak).exp().sum(axis, keepdim=True)
    return peak, total.log() if is_log else total.reciprocal()


def _apply_rows(x: Any, peak: Any, scale: Any, is_log: bool, dtype: Any) -> Any:
    return (x - peak - scale if is_log else (x - peak).exp() * scale).to(dtype).contiguous()


def _cross_entropy_backward(dtype: Any, gradient: Any, y: Any, *loss: Any) -> Any:
    of_loss = aten.nll_loss_backward(gradient, y.to(gradient.dtype), *loss)
    return aten._log_softmax_backward_data(of_loss.to(y.dtype), y, -1, dtype)


# These run only on fake tensors, and on what kernels cannot take.
_library = torch.library.Library("tilewright", "FRAGMENT")
_OPTIONS = "bool is_log, ScalarType dtype"
_library.define(f"softmax_rows(Tensor x, int axis, {_OPTIONS}) -> (Tensor, Tensor)")
_library.define(f"softmax_from_rows(Tensor x, Tensor peak, Tensor scale, {_OPTIONS}) -> Tensor")
_library.define(
    "cross_entropy_backward(ScalarType dtype, Tensor gradient, Tensor y, Tensor target, "
    "Tensor? weight, int reduction, SymInt ignore_index, Tensor total_weight) -> Tensor"
)
_library.impl("cross_entropy_backward", _cross_entropy_backward, "CompositeExplicitAutograd")
_library.impl("softmax_rows", _find_rows, "CompositeExplicitAutograd")
_library.impl("softmax_from_rows", _apply_rows, "CompositeExplicitAutograd")


def _split(node: Any) -> None:
    x, axis = node.args[:2]
    graph, ops, fake = node.graph, torch.ops.tilewright, x.meta["val"]
    options = node.target is aten._log_softmax.default, node.meta["val"].dtype
    shape = list(fake.shape)
    shape[axis] = 1
    with fake.fake_mode:
        wide = torch.promote_types(fake.dtype, torch.float32)
        values = tuple(fake.new_empty(shape, dtype=wide) for _ in range(2))
    with graph.inserting_before(node):
        rows = graph.create_node(
            "call_function", ops.softmax_rows.default, (x, axis, *options), name="softmax_rows"
        )
        parts = [graph.call_function(operator.getitem, (rows, n)) for n in range(2)]
    for each, value in zip((rows, *parts), (values, *values), strict=True):
        each.meta = {**node.meta, "val": value}
        each.meta.pop("tensor_meta", None)
    node.target, node.args = ops.softmax_from_rows.default, (x, *parts, *options)


def _join_loss(node: Any) -> None:
    loss, y, axis, dtype = node.args
    # Autocast computes the loss in a wider type.
    if loss.target is aten._to_copy.default:
        loss = loss.args[0]
    if loss.target is not aten.nll_loss_backward.default:
        return
    fake = y.meta["val"]
    if axis in (-1, fake.ndim - 1) and loss.meta["val"].device == fake.device:
        node.target = torch.ops.tilewright.cross_entropy_backward.default
        node.args = dtype, loss.args[0], y, *loss.args[2:]


def _is_worth_splitting(node: Any) -> bool:
    """It is of the forward part, and its rows are longer than their two numbers."""
    fake, axis = node.args[0].meta["val"], node.args[1]
    is_short = not fake.ndim or statically_known_true(fake.shape[axis] <= 2)
    is_forward = node.meta.get("partitioner_tag") != "is_backward"
    return is_forward and fake.is_floating_point() and not is_short


def rewrite(joint: Any) -> None:
    """The partitioner drops the nodes that this leaves unused."""
    for node in list(joint.graph.nodes):
        if node.target is aten._log_softmax_backward_data.default:
            _join_loss(node)
        elif node.target in _SOFTMAXES and _is_worth_splitting(node):
            _split(node)
