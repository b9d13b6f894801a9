"""Finding the writes that can be made in place.

AOTAutograd makes a graph functional. `cache[:, n] = token` becomes

    part = copy(select(cache, 1, n), token)
    new = select_scatter(cache, part, 1, n)
    ...                                      # readers of `new`
    copy_(cache, new)

which rewrites the whole cache twice. Here `new` is a *version* of the cache. If each version
follows from the last by writing a part, and nothing needs the last any more, then only those parts
need be written, into the input itself, and the `copy_` is dropped.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from . import calls

aten = torch.ops.aten

#: Each writes its second operand into this view of its first.
VIEWS = {
    aten.slice_scatter.default: aten.slice.Tensor,
    aten.select_scatter.default: aten.select.int,
    aten.diagonal_scatter.default: aten.diagonal.default,
}
#: Each changes only the elements that it indexes, and has a twin whose name ends in "_".
_INDEXED = ("index_copy", "index_put", "index_add", "index_fill", "scatter", "scatter_add")
#: Views that show every element once. The first two can be taken of contiguous tensors alone.
_RESHAPES = ("aten.view", "aten._unsafe_view")
_TURNS = ("aten.permute", "aten.transpose", "aten.t", "aten.squeeze", "aten.unsqueeze")


class Write(NamedTuple):
    #: The op that writes a part of its first operand, which is a view of `old`.
    node: Any
    old: Any


@dataclass
class Plan:
    #: By the version that each makes.
    writes: dict[Any, Write] = field(default_factory=dict)
    #: For a custom op that writes its operands: the positions of those that need no copy.
    uncopied: dict[Any, set[int]] = field(default_factory=dict)
    #: What the writes take the place of.
    dropped: set[Any] = field(default_factory=set)


def _fake(node: Any) -> Any:
    return node.meta.get("val")


def _lie_alike(a: Any, b: Any, *, from_same_start: bool = True) -> bool:
    """For two fake tensors."""
    if a.dtype != b.dtype or a.ndim != b.ndim:
        return False
    strides = (
        (x, y) for n, x, y in zip(a.shape, a.stride(), b.stride(), strict=True) if not _is(n, 1)
    )
    pairs = [*zip(a.shape, b.shape, strict=True), *strides]
    pairs += [(a.storage_offset(), b.storage_offset())] * from_same_start
    return all(_is(x, y) for x, y in pairs)


def _is(a: Any, b: Any) -> bool:
    return bool(statically_known_true(a == b))


def _counts_from_storage(node: Any) -> bool:
    """Whether it, or a view of it, is read at an offset from the start of its memory."""
    return any(
        "as_strided" in calls.family(user) or (calls.is_alias(user) and _counts_from_storage(user))
        for user in node.users
    )


def _base_of(node: Any) -> Any:
    """Unlike `calls.base_of`, it stops at a result of an op that has several."""
    while calls.is_view(node) or (calls.is_alias(node) and calls.is_view(node.args[0])):
        node = node.args[0]
    return node


def _view(op: Any, fake: Any, node: Any, first: int) -> Any:
    """`op` of a fake tensor, and of the node's arguments from `first` on."""
    args, kwargs = torch.fx.node.map_arg((node.args[first:], node.kwargs), _fake)
    with fake.fake_mode:
        return op(fake, *args, **kwargs)


def _trace(node: Any) -> tuple[Write, Any, list[Any]] | None:
    """The write that leads to `node`, where in the old version `node` lies, and the nodes between.

    Those nodes only put the written part back where it was taken from.
    """
    family = calls.family(node)
    if family in (*_RESHAPES, *_TURNS) or node.target in VIEWS:
        inner = node.args[node.target in VIEWS]
        if found := _trace(inner) if len(inner.users) == 1 else None:
            write, place, between = found
            if family in _TURNS or (family in _RESHAPES and place.is_contiguous()):
                return write, _view(node.target, place, node, 1), [*between, inner]
            outer = node.args[0]
            if node.target in VIEWS and _base_of(outer) is write.old:
                part = _view(VIEWS[node.target], _fake(outer), node, 2)
                if _lie_alike(part, place):
                    return write, _fake(outer), [*between, inner]
    if node.target in VIEWS or family.removeprefix("aten.") in _INDEXED:
        return Write(node, _base_of(node.args[0])), _fake(node.args[0]), []
    return None


def _readers(node: Any) -> Iterator[Any]:
    """The nodes that may see its memory."""
    for user in node.users:
        is_view = calls.is_view(user) or (calls.is_alias(user) and calls.is_view(node))
        if is_view or (calls.is_foreign(user) and not calls.is_mutating_call(user)):
            yield from _readers(user)
        if not is_view:
            yield user


class _Finder:
    def __init__(self, graph: Any) -> None:
        self.plan = Plan()
        self._order = {node: n for n, node in enumerate(graph.nodes)}

    def _is_last_use(self, old: Any, node: Any, final: Any) -> bool:
        later = (each for each in _readers(old) if self._order[each] > self._order[node])
        return all(each is final for each in later)

    def _can_skip_copy(self, call: Any, old: Any, final: Any) -> bool:
        """The op must not see what it writes through another operand."""
        operands: list[Any] = []
        torch.fx.node.map_arg(call.kwargs, operands.append)
        is_alone = [_base_of(each) for each in operands].count(old) == 1
        return is_alone and self._is_last_use(old, call, final)

    def follow_input(self, final: Any) -> None:
        """`final` copies the last version into an input."""
        target, version = final.args[:2]
        found = Plan(dropped={final})
        while version is not target:
            # A layer's cache may be a part of one tensor for all, while its versions start at 0.
            is_alike = _lie_alike(
                _fake(version), _fake(target), from_same_start=_counts_from_storage(version)
            )
            if not is_alike or any(each.op == "output" for each in _readers(version)):
                return
            if version.target is operator.getitem and calls.is_mutating_call(version.args[0]):
                call, bases = version.args[0], version.args[0].kwargs["_all_bases"]
                position = version.args[1] - (len(_fake(call)) - len(bases))
                if position < 0 or not self._can_skip_copy(call, bases[position], final):
                    return
                found.uncopied[call], version = {position}, bases[position]
            elif traced := _trace(version):
                write, place, between = traced
                is_whole = _lie_alike(place, _fake(write.old))
                if not is_whole or not self._is_last_use(write.old, version, final):
                    return
                found.writes[version], version = write, write.old
                found.dropped.update(between)
            else:
                return
        self.plan.writes |= found.writes
        self.plan.dropped |= found.dropped
        for call, positions in found.uncopied.items():
            self.plan.uncopied.setdefault(call, set()).update(positions)

    def follow_call(self, call: Any) -> None:
        """A custom op may also write in place what the graph itself has made."""
        for position, old in enumerate(call.kwargs["_all_bases"]):
            is_own = old and calls.is_operator(old) and not calls.is_foreign(old)
            if is_own and not calls.is_view(old) and self._can_skip_copy(call, old, None):
                self.plan.uncopied.setdefault(call, set()).add(position)


def find_writes(graph: Any) -> Plan:
    finder = _Finder(graph)
    for node in graph.nodes:
        if node.target is aten.copy_.default and node.args[0].op == "placeholder":
            finder.follow_input(node)
        elif calls.is_mutating_call(node):
            finder.follow_call(node)
    return finder.plan
