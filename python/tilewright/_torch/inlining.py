"""Puts the ops of a Python function into a graph that has already been traced."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch._dispatch.python import enable_python_dispatcher
from torch.fx.experimental.proxy_tensor import make_fx

from . import calls


def inline(module: Any, node: Any, function: Callable[..., Any]) -> Any:
    """Traces `function` of the node's arguments, before it. None if that leaves the graph."""
    operands = [each for each in node.all_input_nodes if each.op != "get_attr"]

    def call(*values: Any) -> Any:
        given = dict(zip(operands, values, strict=True))
        args = torch.fx.node.map_arg(
            node.args, lambda x: given[x] if x in given else operator.attrgetter(x.target)(module)
        )
        return function(*args)

    fakes = [each.meta["val"] for each in operands]
    with fakes[0].fake_mode, enable_python_dispatcher():
        traced = make_fx(call)(*fakes)
    nodes = list(traced.graph.nodes)
    if any(calls.is_mutation(each) for each in nodes):
        return None
    for each in nodes:
        each.meta["stack_trace"] = node.meta.get("stack_trace")
        if each.op == "get_attr":
            setattr(module, name := f"{node.name}_{each.target}", getattr(traced, each.target))
            each.target = name
    with module.graph.inserting_before(node):
        return module.graph.graph_copy(traced.graph, dict(zip(nodes, operands, strict=False)))
