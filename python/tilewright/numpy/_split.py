"""Values that are split over ranks, and the collectives that split them in another way.

Every rank builds the same operations, so every rank queues the same collectives. Each of these
depends on the one before, and is stored when it has run. So they run once and in order, however
the ranks' own graphs differ.
"""

import copy
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _evaluation
from ._local import Local, with_extent
from ._nodes import Node, stored
from ._types import Shape
from ._views import Reshape, Select


class Shards(NamedTuple):
    axis: int
    #: What each rank holds of that axis. They cover it, and need not be in order.
    spans: tuple[range, ...]

    @staticmethod
    def of_lengths(axis: int, lengths: Iterable[int]) -> "Shards":
        ends = itertools.accumulate(lengths, initial=0)
        return Shards(axis, tuple(itertools.starmap(range, itertools.pairwise(ends))))

    @staticmethod
    def like_chunks(axis: int, extent: int, ranks: int) -> "Shards":
        """As DTensor has it: all but the last that hold anything are alike."""
        most = -(-extent // ranks)
        return Shards.of_lengths(
            axis, (len(range(extent)[n * most :][:most]) for n in range(ranks))
        )

    def own(self) -> range:
        from . import _group

        return self.spans[_group.rank()]

    def local_shape(self, shape: Shape) -> Shape:
        return with_extent(shape, self.axis, len(self.own()))

    def within(self, line: range) -> "Shards":
        """The same split, of the positions in `line`."""

        def count_before(bound: int) -> int:
            stop = bound if line.step > 0 else bound - 1
            return min(len(range(line.start, stop, line.step)), len(line))

        ends = (sorted(map(count_before, (span.start, span.stop))) for span in self.spans)
        return Shards(self.axis, tuple(itertools.starmap(range, ends)))


class Split:
    """It is sharded, or a partial sum, or else the same on all ranks."""

    #: No rank has the elements at hand.
    host = None

    def __init__(
        self,
        local: Node,
        shape: Shape,
        shards: Shards | None,
        depth: int,
        *,
        is_partial: bool = False,
    ) -> None:
        self.local, self.shape, self.shards, self.is_partial = local, shape, shards, is_partial
        #: A partial sum's terms may be of a wider type.
        self.dtype = local.dtype
        #: The longest chain of operations since an evaluation. All ranks agree on it, as they need
        #: not on the weights of their nodes.
        self.depth = depth
        #: Of a partial sum, once it has been asked for.
        self.total: Node | None = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def place(self) -> str:
        return self.local.place


class Private:
    """It belongs to one rank: another's has other elements, and perhaps another shape.

    So it is never split, nor is anything that is computed from it.
    """

    #: Hidden, since the short cuts for small arrays would forget whose their results are.
    host = None

    def __init__(self, local: Node) -> None:
        self.local = local
        self.shape, self.dtype, self.size = local.shape, local.dtype, local.size

    @property
    def place(self) -> str:
        return self.local.place


#: What builders take. They never see a `Private`, only its node.
Value: TypeAlias = Node | Split
#: What an array holds.
Held: TypeAlias = Value | Private


def own_node(x: Held) -> Node:
    """What this rank has of it."""
    return x if isinstance(x, Node) else x.local


#: A chain of operations, or a queue of collectives, is run when it gets longer.
_LONGEST = 32

#: The collectives that have yet to run.
_queue: list[Node] = []


def evaluate(values: Sequence[Held], *, keeps_held: bool = False) -> None:
    """Ranks that need nothing from a collective must still take part, so all that wait are run."""
    nodes = []
    for each in values:
        if isinstance(each, Split):
            each.depth = 0
            nodes += _queue
            _queue.clear()
        nodes.append(own_node(each))
    _evaluation.evaluate(nodes, keeps_held=keeps_held)


def lighten(x: Split) -> None:
    if max(x.depth, len(_queue)) > _LONGEST:
        evaluate([x], keeps_held=True)


def _collective(
    local: Local, name: str, reason: str, run: Callable[..., Any], x: Node, shape: Shape
) -> Node:
    operation = copy.copy(local.operation)
    operation.name = name
    operands = [x, *_queue[-1:]]
    _queue.append(
        Local(operation).opaque(run, reason, operands, shape, x.dtype, is_collective=True)
    )
    return _queue[-1]


def _total(local: Local, x: Split) -> Node:
    from . import _group

    if not x.total:
        reason = "each rank holds only a partial sum"
        summed = _collective(local, "all_reduce", reason, _group.all_reduce, x.local, x.shape)
        x.total = local.cast(summed, x.dtype)
    return x.total


def _shift(line: range, by: int) -> range:
    return range(line.start + by, line.stop + by)


def _overlap(a: Sequence[range], b: Sequence[range]) -> list[range]:
    return [range(max(m.start, n.start), min(m.stop, n.stop)) for m, n in zip(a, b, strict=True)]


def _boxes(shape: Shape, shards: Shards | None, ranks: int) -> list[list[range]]:
    """What each rank holds."""
    return [
        [shards.spans[r] if shards and shards.axis == a else range(n) for a, n in enumerate(shape)]
        for r in range(ranks)
    ]


def _exchange(local: Local, x: Split, wanted: Shards | None) -> Node:
    """Only the elements that a rank lacks are sent, which for a stencil is its halo."""
    from . import _group

    assert x.shards
    me, ranks = _group.rank(), len(x.shards.spans)
    has, wants = _boxes(x.shape, x.shards, ranks), _boxes(x.shape, wanted, ranks)
    shapes = [[tuple(map(len, _overlap(mine, theirs))) for theirs in wants] for mine in has]
    counts = [[math.prod(shapes[a][b]) * (a != b) for b in range(ranks)] for a in range(ranks)]

    def piece_for(rank: int) -> Node:
        pairs = zip(_overlap(has[me], wants[rank]), has[me], strict=True)
        picks = [_shift(line, -whole.start) for line, whole in pairs]
        return x.local.view(Select(picks, range(len(picks)), shapes[me][rank]))

    pieces = {me: piece_for(me)}
    if any(map(any, counts)):
        sent, received = tuple(counts[me]), tuple(row[me] for row in counts)
        outgoing = [piece_for(r).view(Reshape((n,))) for r, n in enumerate(sent) if n]
        message = local.concat(outgoing, 0) if outgoing else stored(np.empty(0, x.dtype))
        run, reason = _group.AllToAll(sent, received), "a rank lacks the part that it needs"
        incoming = _collective(local, "all_to_all", reason, run, message, (sum(received),))
        for rank, span in enumerate(Shards.of_lengths(0, received).spans):
            if span:
                pieces[rank] = incoming.along(0, span).view(Reshape(shapes[rank][me]))
    shape, spans = tuple(map(len, wants[me])), x.shards.spans
    if 0 in shape:
        return stored(np.empty(shape, x.dtype))
    parts = [pieces[r] for r in sorted(pieces, key=lambda r: spans[r].start) if pieces[r].size]
    return parts[0] if len(parts) == 1 else local.concat(parts, x.shards.axis)


def localise(local: Local, x: Value, wanted: Shards | None) -> Node:
    """This rank's part of `x` under another split, or without one the whole."""
    if isinstance(x, Split):
        if x.shards:
            return x.local if x.shards == wanted else _exchange(local, x, wanted)
        x = _total(local, x) if x.is_partial else x.local
    return x.along(wanted.axis, wanted.own()) if wanted else x
