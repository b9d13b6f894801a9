"""What the forward graph saves for the backward one, and what that computes again.

PyTorch's min-cut partitioner chooses. We hold it to one rule: the backward graph sees each value
just as the forward graph did.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.utils.checkpoint import CheckpointPolicy

from . import calls

#: Two kernels may add the same terms in different orders.
_SUMS = ("aten.sum", "aten.mean", "aten.var", "aten.std")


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
    _forbid_recomputation(joint)
    forward, backward = min_cut_rematerialization_partition(joint, inputs, **options)
    _save_before_updates(forward, options["num_fwd_outputs"])
    return forward, backward
