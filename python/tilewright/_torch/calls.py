"""Nodes that run in PyTorch."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._linalg.function import Value
from .._runtime.script import Script, as_tuple

#: These return views, though their schemas do not say so.
_UNDECLARED_VIEWS = ("aten._unsafe_view", "aten.unsafe_split", "aten.unsafe_split_with_sizes")


def is_operator(node: Any) -> bool:
    return isinstance(node.target, torch._ops.OpOverload)


def family(node: Any) -> str:
    """Such as "aten.add", for all of that op's overloads. Empty for what is no op."""
    return str(node.target.overloadpacket) if is_operator(node) else ""


def label(node: Any) -> str:
    name = family(node).partition(".")[2] or getattr(node.target, "__name__", node.name)
    return str(name).lstrip("_")


def is_view(node: Any) -> bool:
    return is_operator(node) and (node.target.is_view or family(node) in _UNDECLARED_VIEWS)


def is_alias(node: Any) -> bool:
    return node.target is operator.getitem or is_view(node)


def base_of(node: Any) -> Any:
    while is_alias(node):
        node = node.args[0]
    return node


def is_mutation(node: Any) -> bool:
    return is_operator(node) and node.target._schema.is_mutable


def is_foreign(node: Any) -> bool:
    """A custom, collective or higher-order op: it may have effects, and may return its operands."""
    if is_operator(node):
        return node.target.namespace not in ("aten", "prims")
    return isinstance(node.target, torch._ops.HigherOrderOperator)


def has_effect(node: Any) -> bool:
    is_random = is_operator(node) and torch.Tag.nondeterministic_seeded in node.target.tags
    return is_random or is_foreign(node) or is_mutation(node) or not node.users


def write_call(
    node: Any, held: Callable[[Any], Any], after: Sequence[Value] = ()
) -> tuple[Callable[..., Any], list[Value]]:
    """A function that runs the node, and its operands. `held` gives the values for other nodes."""
    script = Script()
    operands: dict[Value, str] = {}

    def source(argument: Any) -> str:
        if isinstance(argument, torch.fx.Node):
            return source(held(argument))
        if isinstance(argument, Value):
            return operands.setdefault(argument, f"x{len(operands)}")
        if isinstance(argument, list):
            return f"[{', '.join(map(source, argument))}]"
        if isinstance(argument, tuple):
            return as_tuple(map(source, argument))
        if isinstance(argument, dict):
            pairs = (f"{script.bind(key)}: {source(each)}" for key, each in argument.items())
            return f"{{{', '.join(pairs)}}}"
        return script.bind(argument)

    arguments = [*map(source, node.args), *([f"**{source(node.kwargs)}"] if node.kwargs else [])]
    script.lines.append(f"return {script.bind(node.target)}({', '.join(arguments)})")
    for value in after:
        source(value)
    return script.define(operands.values()), list(operands)
