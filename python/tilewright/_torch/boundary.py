"""The op that `tilewright.segment_set` puts into a graph."""

from collections.abc import Sequence
from typing import Any

import torch

NAME = "tilewright::segment_set"


def _copy(x: Any) -> Any:
    return x.clone()


segment_set = torch.library.custom_op(NAME, _copy, mutates_args=(), schema="(Tensor x) -> Tensor")
segment_set.register_fake(torch.empty_like)
segment_set.register_autograd(lambda _, gradient: gradient)


def _storage_of(node: Any) -> Any:
    value = node.meta.get("example_value")
    is_strided = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return value.untyped_storage()._cdata if is_strided else None


def _may_be_updated(cut: Any, later: Sequence[Any]) -> bool:
    """Whether the graph goes on to write to the cut's result, or to its operand."""
    (operand,) = cut.all_input_nodes
    if cut.meta["example_value"]._version:
        return True
    return operand.meta["example_value"]._version > 0 and any(
        _storage_of(each) == _storage_of(operand) for node in later for each in node.all_input_nodes
    )


def drop_where_updated(module: Any) -> None:
    """In eager mode the result is the operand, so a write to one must reach the other."""
    nodes = list(module.graph.nodes) if isinstance(module, torch.fx.GraphModule) else []
    for position, node in enumerate(nodes):
        is_cut = node.target is torch.ops.tilewright.segment_set.default
        if is_cut and _may_be_updated(node, nodes[position + 1 :]):
            node.replace_all_uses_with(node.args[0])
            module.graph.erase_node(node)
            module.recompile()


if torch.distributed.is_available():
    from torch.distributed.tensor import Partial, Replicate, Shard
    from torch.distributed.tensor.experimental import register_sharding

    def _keep_placement(x: Any) -> list[tuple[list[Any], list[Any]]]:
        return [([each], [each]) for each in (Replicate(), Partial(), *map(Shard, range(x.ndim)))]

    register_sharding(torch.ops.tilewright.segment_set.default)(_keep_placement)
