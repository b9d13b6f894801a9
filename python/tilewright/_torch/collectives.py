"""Functional collectives, which DTensor and users put into a graph, and their waits.

The graph is that of one rank. A collective returns at once, and its result is *in flight* until a
wait has returned it: till then it may be passed on, but not read or copied.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch

from . import calls

_NAMESPACES = ("_c10d_functional", "_c10d_functional_autograd")
_WAITS = ("_c10d_functional.wait_tensor", "_c10d_functional.wait_tensors")
#: This one waits for itself.
_RESHARD = "_dtensor.shard_dim_alltoall"
#: Their results are partial sums only if their operands are.
_CARRIERS = (
    *("aten.add", "aten.sub", "aten.neg"),
    *("aten.clone", "aten._to_copy", "aten.cat", "aten.constant_pad_nd"),
)


def is_collective(node: Any) -> bool:
    """A wait counts as one."""
    return calls.family(node) == _RESHARD or calls.family(node).partition(".")[0] in _NAMESPACES


def is_wait(node: Any) -> bool:
    return calls.family(node) in _WAITS


def starts_transfer(node: Any) -> bool:
    return is_collective(node) and not is_wait(node) and calls.family(node) != _RESHARD


def _started_by(node: Any) -> Any:
    """For a wait, its collective, if that is in the graph. Otherwise the node itself."""
    source = calls.base_of(node.all_input_nodes[0]) if is_wait(node) else node
    return source if starts_transfer(source) else node


def _reduction(node: Any) -> Any:
    """Such as "sum". None if the collective only moves elements."""
    names = (argument.name for argument in node.target._schema.arguments)
    return (dict(zip(names, node.args, strict=False)) | node.kwargs).get("reduce_op")


def _is_sum(node: Any) -> bool:
    return is_collective(node) and _reduction(node) in ("sum", "avg")


def reason(node: Any) -> str:
    """Why no kernel reaches across a collective or its wait."""
    node = _started_by(node)
    if is_wait(node):
        return "its operand may still be in flight"
    if _is_sum(node):
        return "each rank holds only a partial sum"
    if _reduction(node):
        return "each rank holds only a partial result"
    return "a rank lacks a part that another holds"


def noting_failure(node: Any, wait: Callable[..., Any]) -> Callable[..., Any]:
    """`wait`, with a note on its errors: the transport's own message speaks only of sockets."""
    started = _started_by(node)
    name = "a collective" if started is node else calls.label(started)
    return functools.partial(_wait_for, name, wait)


def _wait_for(name: str, wait: Callable[..., Any], *operands: Any) -> Any:
    try:
        return wait(*operands)
    except RuntimeError as error:
        error.add_note(
            f"rank {torch.distributed.get_rank()} was waiting for {name}: "
            "another rank may have ended, or may not have reached it"
        )
        raise


def _terms(node: Any) -> list[Any]:
    if _is_sum(node) or calls.is_alias(node):
        return _nodes(node.args[0])
    return _nodes(node.args[:2]) if calls.family(node) in _CARRIERS else []


def _nodes(argument: Any) -> list[Any]:
    found: list[Any] = []
    torch.fx.node.map_arg(argument, found.append)
    return found


def partial_sums(graph: Any) -> set[Any]:
    """The nodes that hold this rank's term of a sum over ranks, and are no views.

    DTensor gives each rank its share of a replicated bias by dividing it. That share is a term, so
    it may be added in the matmul's kernel. The bias itself is not one.
    """
    found = set()
    for node in reversed(graph.nodes):
        if node in found or _is_sum(node):
            found.update(_terms(node))
    tensors = (node for node in found if isinstance(node.meta.get("val"), torch.Tensor))
    return {node for node in tensors if not calls.is_alias(node)}


def _in_flight(graph: Any) -> list[Any]:
    """An input that the graph waits for is in flight too, and so is a view of what is."""
    awaited = (each for node in filter(is_wait, graph.nodes) for each in node.all_input_nodes)
    found = {base for base in map(calls.base_of, awaited) if base.op == "placeholder"}
    found.update(filter(starts_transfer, graph.nodes))
    return [node for node in graph.nodes if calls.base_of(node) in found]


def wait_before_reads(graph: Any) -> None:
    """Makes whatever reads a tensor in flight read a wait's result: only that orders a kernel.

    A wait returns its operand, so programs do go on to read the operand. A second wait is free.
    """
    positions = {node: n for n, node in enumerate(graph.nodes)}
    for value in _in_flight(graph):
        wait_tensor, wait = torch.ops._c10d_functional.wait_tensor.default, None
        for user in sorted(value.users, key=positions.__getitem__):
            if user.target is wait_tensor:
                wait = user
            elif _reads(user, value):
                if not wait:
                    with graph.inserting_before(user):
                        wait = graph.call_function(wait_tensor, (value,))
                    wait.meta["val"] = value.meta["val"]
                user.replace_input_with(value, wait)


def _reads(user: Any, value: Any) -> bool:
    is_written = calls.is_mutation(user) and user.args[0] is value
    return not (user.op == "output" or is_wait(user) or calls.is_alias(user) or is_written)
