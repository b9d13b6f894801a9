"""What the forward graph saves for the backward one, and what that computes again.

PyTorch's min-cut partitioner chooses. We tell it which ops we fuse, and hold it to one rule: the
backward graph sees each value just as the forward graph did.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch._functorch import partitioners
from torch.utils.checkpoint import CheckpointPolicy

from . import calls, fills, padding, recomputation, softmax
from .lowerings.registry import lowering_of

#: Two kernels may add the same terms in different orders.
_SUMS = ("aten.sum", "aten.mean", "aten.var", "aten.std")
#: These fuse with the pointwise ops around them, but are not to be computed twice.
_ROW_OPS = [
    "aten._softmax_backward_data",
    "aten._log_softmax_backward_data",
    "tilewright.softmax_rows",
    "tilewright.cross_entropy_backward",
    "aten.nll_loss_forward",
    "aten.nll_loss_backward",
    "aten.native_group_norm_backward",
    "aten.native_layer_norm",
    "aten.native_layer_norm_backward",
    "aten._fused_rms_norm",
    "aten._fused_rms_norm_backward",
]


@contextlib.contextmanager
def _describing_our_ops(joint: Any) -> Iterator[None]:
    """The partitioner's own lists have the ops that are left once Inductor has decomposed a graph.

    It takes any other for a kernel apart, whose operands it saves rather than compute them again.
    """
    listing = partitioners.get_default_op_list
    ops = listing()
    for node in filter(calls.is_operator, joint.graph.nodes):
        if not (lowering := lowering_of(node)):
            continue
        packet = node.target.overloadpacket
        if calls.is_view(node):
            ops.view_ops.add(packet)
        if lowering.is_pointwise or calls.is_view(node):
            ops.recomputable_ops.add(packet)
        if packet in ops.recomputable_ops or calls.family(node) in _ROW_OPS:
            ops.fusible_ops.add(packet)
    partitioners.get_default_op_list = lambda: ops
    try:
        yield
    finally:
        partitioners.get_default_op_list = listing


def _is_real(node: Any) -> bool:
    value = node.meta.get("val")
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def _forbid_recomputation(joint: Any) -> None:
    for node in joint.graph.nodes:
        name = calls.family(node)
        # AOTAutograd copies an input that will be updated, and the copy is what must be saved.
        is_snapshot = name == "aten.clone" and node.args[0].op == "placeholder"
        if is_snapshot or (name in _SUMS and _is_real(node)):
            node.meta.setdefault("recompute", CheckpointPolicy.MUST_SAVE)
        # A checkpoint does compute sums again. The gradient of an extreme looks for an equal
        # element, and would find none if a last bit changed.
        if name == "aten.eq" and node.meta.get("partitioner_tag") == "is_backward":
            for operand in map(calls.base_of, filter(_is_real, node.all_input_nodes)):
                if "recompute" in operand.meta:
                    operand.meta["recompute"] = CheckpointPolicy.MUST_SAVE


def _save_before_updates(forward: Any, results: int) -> None:
    """The outputs past `results` are saved. One that is an updated input becomes a copy."""
    graph = forward.graph
    updates = [node for node in graph.nodes if calls.family(node) == "aten.copy_"]
    updated = {calls.base_of(node.args[0]) for node in updates}
    output = graph.output_node()

    def save(node: Any) -> Any:
        if not isinstance(node, torch.fx.Node) or calls.base_of(node) not in updated:
            return node
        with graph.inserting_before(max(node.next, updates[0])):
            copy = graph.call_function(torch.ops.aten.clone.default, (node,))
        with node.meta["val"].fake_mode:
            copy.meta["val"] = node.meta["val"].clone()
        return copy

    output.args = ((*output.args[0][:results], *map(save, output.args[0][results:])),)
    forward.recompile()


def partition(joint: Any, inputs: Sequence[Any], **options: Any) -> tuple[Any, Any]:
    softmax.rewrite(joint)
    fills.rewrite(joint)
    _forbid_recomputation(joint)
    with _describing_our_ops(joint):
        forward, backward = partitioners.min_cut_rematerialization_partition(
            joint, inputs, **options
        )
    recomputation.drop_activations(forward, backward, options["num_fwd_outputs"])
    _save_before_updates(forward, options["num_fwd_outputs"])
    padding.pad_saved(forward, backward, options["num_fwd_outputs"])
    return forward, backward
