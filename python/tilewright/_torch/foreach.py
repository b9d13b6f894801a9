"""`_foreach` ops, which optimisers use, as one op for each tensor.

Each tensor's chain of ops then fuses into one kernel, and the compiler gives those kernels a few
shared grids.
"""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from . import calls
from .lowerings.registry import LOWERINGS

_PREFIX = "aten._foreach_"
#: The op for one tensor, where it has another name. Unlike `maximum`, a clamp takes numbers.
_RENAMED = {
    "maximum": "clamp_min",
    "minimum": "clamp_max",
    "norm": "linalg_vector_norm",
    "zero": "zeros_like",
}
#: The position of an argument that the op for one tensor takes only by keyword.
_KEYWORDS = {"addcdiv": (3, "value"), "addcmul": (3, "value"), "norm": (2, "dtype")}


def _arguments(node: Any, name: str, position: int) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Those for one of its tensors."""
    args = tuple(each[position] if isinstance(each, list | tuple) else each for each in node.args)
    count, keyword = _KEYWORDS.get(name, (len(args), ""))
    return args[:count], {**node.kwargs, **dict(zip([keyword], args[count:], strict=False))}


def _overload(packet: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """None if none takes these arguments, or if it has no lowering."""
    fakes, keywords = torch.fx.node.map_arg((args, kwargs), lambda each: each.meta["val"])
    try:
        name = torch._C._jit_resolve_packet(packet._qualified_op_name, *fakes, **keywords)
    except RuntimeError:
        return None
    op = getattr(packet, name)
    return op if str(op) in LOWERINGS or str(packet) in LOWERINGS else None


def _expand(node: Any) -> None:
    name = calls.family(node).removeprefix(_PREFIX)
    packet = getattr(torch.ops.aten, _RENAMED.get(name, name), None)
    # This overload has a number for each tensor, in a tensor of its own.
    has_packed_numbers = name in _KEYWORDS and node.target._overloadname == "Tensor"
    is_used_whole = any(each.target is not operator.getitem for each in node.users)
    if not packet or has_packed_numbers or is_used_whole:
        return
    singles = []
    for part in node.users:
        args, kwargs = _arguments(node, name, part.args[1])
        if not (op := _overload(packet, args, kwargs)):
            return
        singles.append((part, op, args, kwargs))
    graph = node.graph
    with graph.inserting_before(node):
        for part, op, args, kwargs in singles:
            single = graph.create_node("call_function", op, args, kwargs, name)
            single.meta = {**node.meta, "val": node.meta["val"][part.args[1]]}
            part.replace_all_uses_with(single)
            graph.erase_node(part)
    graph.erase_node(node)


def expand(graph: Any) -> None:
    """One whose op for a single tensor is not compiled stays whole, and runs in PyTorch."""
    for node in list(graph.nodes):
        if calls.family(node).startswith(_PREFIX) and not calls.is_mutation(node):
            _expand(node)
