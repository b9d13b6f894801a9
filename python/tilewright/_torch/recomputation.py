"""Activations that are computed again, where only a weight's gradient would need them saved.

    h = linear(x, up)       # saved, for the gradient of gelu
    a = gelu(h)             # not saved, though the gradient of `down` needs it
    y = linear(a, down)

The min-cut partitioner saves whatever a matmul of the backward graph reads. But the kernel that
takes the gradient of `gelu` has `h` at hand, and one more store costs little beside three matmuls.
"""

from typing import Any

import torch
from torch.utils.checkpoint import CheckpointPolicy

from . import calls
from .lowerings import matmuls
from .lowerings.registry import hint

#: A smaller activation makes no peak.
_LEAST_BYTES = 1 << 20
#: With so many outputs, a layer's matmuls take ten times as long as the store.
_LEAST_OUTPUTS = 768
_MOST_OPS = 32


def _feeds_only_wide_matmuls(taken: Any) -> bool:
    return bool(taken.users) and all(
        calls.family(each) == "aten.mm" and min(map(hint, each.meta["val"].shape)) >= _LEAST_OUTPUTS
        for each in taken.users
    )


def _is_cheap(node: Any) -> bool:
    if node.op != "call_function" or node.meta.get("recompute") == CheckpointPolicy.MUST_SAVE:
        return False
    is_size = isinstance(node.meta.get("val"), torch.SymInt)
    return is_size or calls.is_alias(node) or matmuls.is_pointwise(node)


def _ops_for(node: Any, inputs: dict[str, Any]) -> list[Any] | None:
    """Those that give it from the backward graph's other inputs, in order, if all are cheap."""
    ops = [node]
    for each in ops:
        if not _is_cheap(each) or len(ops) > _MOST_OPS:
            return None
        ops += [x for x in each.all_input_nodes if x.name not in inputs and x not in ops]
    return sorted(ops)


def _replace(taken: Any, ops: list[Any], inputs: dict[str, Any]) -> None:
    graph, copies = taken.graph, dict[Any, Any]()
    with graph.inserting_before(min(taken.users)):
        for each in ops:
            copies[each] = graph.node_copy(each, lambda x: copies.get(x) or inputs[x.name])
    taken.replace_all_uses_with(copies[ops[-1]])
    graph.erase_node(taken)


def drop_activations(forward: Any, backward: Any, results: int) -> None:
    """The forward graph's outputs past `results` are saved."""
    output = forward.graph.output_node()
    outputs = output.args[0]
    bases = [calls.base_of(x) for x in outputs if isinstance(x, torch.fx.Node)]
    inputs = {node.name: node for node in backward.graph.find_nodes(op="placeholder")}
    dropped = set()
    for node in outputs[results:]:
        taken, fake = inputs.get(node.name), node.meta.get("val")
        if (
            isinstance(fake, torch.Tensor)
            and hint(fake.numel()) * fake.element_size() >= _LEAST_BYTES
            and bases.count(calls.base_of(node)) == 1
            and taken
            and _feeds_only_wide_matmuls(taken)
            and (ops := _ops_for(node, inputs))
        ):
            _replace(inputs.pop(node.name), ops, inputs)
            dropped.add(node)
    if dropped:
        output.args = (tuple(x for x in outputs if x not in dropped),)
        # The transposes that were saved have no readers left.
        forward.graph.eliminate_dead_code(is_impure_node=lambda x: not calls.is_view(x))
        forward.recompile()
        backward.recompile()
