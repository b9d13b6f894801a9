"""The gradient of `index_fill`'s value, as a masked sum.

PyTorch sums over the indices that are unique. Their number depends on data, so the host would wait
for it, and the fake tensors of some versions get it wrong.
"""

import operator
from typing import Any

import torch

from .inlining import inline

aten = torch.ops.aten


def _where_filled(x: Any, axis: int, indices: Any) -> Any:
    return torch.where(torch.zeros_like(x, dtype=torch.bool).index_fill(axis, indices, True), x, 0)


def rewrite(joint: Any) -> None:
    graph = joint.graph
    for node in graph.find_nodes(op="call_function", target=aten.index_select.default):
        x, axis, distinct = node.args
        if distinct.target is not operator.getitem or distinct.args[1] != 0:
            continue
        unique = distinct.args[0]
        is_summed = all(each.target is aten.sum.default for each in node.users)
        if unique.target is not aten._unique.default or not is_summed:
            continue
        node.args = x, axis, unique.args[0]
        node.replace_all_uses_with(inline(joint, node, _where_filled))
        for each in (node, *unique.users, unique):
            if not each.users:
                graph.erase_node(each)
