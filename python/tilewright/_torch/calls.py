"""Nodes that run in PyTorch."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .._linalg.function import Value

#: These return views, though their schemas do not say so.
_UNDECLARED_VIEWS = ("aten._unsafe_view", "aten.unsafe_split", "aten.unsafe_split_with_sizes")
_UNCAPTURABLE_TAGS = ("cudagraph_unsafe", "data_dependent_output", "dynamic_output_shape")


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


def is_capturable(node: Any) -> bool:
    """Whether a CUDA graph could stand for it, as far as can be told without running it."""
    target = node.args[0] if is_mutating_call(node) else node.target
    if not isinstance(target, torch._ops.OpOverload):
        return not isinstance(target, torch._ops.HigherOrderOperator)
    if "as_strided" in str(target):
        # It may reach outside its operand, and a replay may copy inputs and results.
        return base_of(node.args[0]).op != "placeholder" and not _is_returned(node)
    return not any(tag.name in _UNCAPTURABLE_TAGS for tag in target.tags)


def _is_returned(node: Any) -> bool:
    return any(x.op == "output" or (is_alias(x) and _is_returned(x)) for x in node.users)


def is_mutating_call(node: Any) -> bool:
    """A custom op that writes its operands, as AOTAutograd gives it: on copies of those."""
    return node.target is torch.ops.higher_order.auto_functionalized_v2


@dataclass(frozen=True)
class _Operand:
    position: int

    def fill(self, operands: Sequence[Any]) -> Any:
        return operands[self.position]


@dataclass(frozen=True)
class _Items:
    """A list or a tuple."""

    kind: type
    items: Sequence[Any]

    def fill(self, operands: Sequence[Any]) -> Any:
        return self.kind([x.fill(operands) if type(x) in _HOLES else x for x in self.items])


@dataclass(frozen=True)
class _Entries:
    keys: Sequence[Any]
    values: _Items

    def fill(self, operands: Sequence[Any]) -> dict[Any, Any]:
        return dict(zip(self.keys, self.values.fill(operands), strict=True))


_HOLES = (_Operand, _Items, _Entries)


@dataclass(frozen=True)
class _Call:
    target: Callable[..., Any]
    args: _Items
    kwargs: _Entries

    def __call__(self, *operands: Any) -> Any:
        if self.kwargs.keys:
            return self.target(*self.args.fill(operands), **self.kwargs.fill(operands))
        return self.target(*self.args.fill(operands))


def make_call(
    target: Callable[..., Any],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    held: Callable[[Any], Any],
    after: Sequence[Value] = (),
) -> tuple[Callable[..., Any], list[Value]]:
    """A function that makes the call, and its operands. `held` gives the values for nodes."""
    operands: dict[Value, _Operand] = {}

    def template(argument: Any) -> Any:
        if isinstance(argument, torch.fx.Node):
            return template(held(argument))
        if isinstance(argument, Value):
            return operands.setdefault(argument, _Operand(len(operands)))
        if isinstance(argument, list | tuple):
            kind = list if isinstance(argument, list) else tuple
            return _Items(kind, list(map(template, argument)))
        if isinstance(argument, Mapping):
            return _Entries(list(argument), template(list(argument.values())))
        return argument

    call = _Call(target, template(list(args)), template(kwargs))
    template(list(after))
    return call, list(operands)
