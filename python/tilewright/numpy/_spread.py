"""The primitives of `Local`, for arrays that are split over ranks or are about to be.

Each chooses how its result is split, brings the operands into line, and works on its own part.
"""

import itertools
import math
from collections.abc import Iterable, Sequence

from . import _group
from ._formulas import Formula, identity
from ._local import Local, joined_shape, product_shape, reduced_shape, with_extent
from ._nodes import Node, Operation
from ._split import Shards, Split, Value, localise
from ._types import INT64, DType, Shape, element_of, widened
from ._views import Reshape, Select, Step, pair_axes


def _shards_of(x: object) -> Shards | None:
    return x.shards if isinstance(x, Split) else None


def _largest_sharded(operands: Iterable[object]) -> Split | None:
    """It is the one that stays where it is."""
    sharded = (x for x in operands if isinstance(x, Split) and x.shards)
    return max(sharded, key=lambda x: x.size, default=None)


def _depth(operands: Iterable[object]) -> int:
    return 1 + max((x.depth for x in operands if isinstance(x, Split)), default=0)


class Spread:
    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self._local = Local(operation)

    def _spread(self, shape: Shape, but: int | None = None) -> Shards | None:
        """Evenly over the ranks that the settings give it, along the first axis that has room."""
        ranks = self.operation.site.ranks
        axes = [axis for axis, extent in enumerate(shape) if extent > 1 and axis != but]
        if ranks == 1 or not axes:
            return None
        axis = max(axes, key=lambda axis: min(shape[axis], ranks))
        least, more = divmod(shape[axis], ranks)
        lengths = ((least + (rank < more)) * (rank < ranks) for rank in range(_group.size()))
        return Shards.of_lengths(axis, lengths)

    def _follow(self, operands: Iterable[object], shape: Shape) -> Shards | None:
        """The split of a result with whose last axes those of the operands line up."""
        lead = _largest_sharded(
            x
            for x in operands
            if isinstance(x, Split)
            and x.shards
            and x.shape[x.shards.axis] == shape[x.shards.axis - len(x.shape)]
        )
        if lead and lead.shards:
            return lead.shards._replace(axis=lead.shards.axis + len(shape) - len(lead.shape))
        return self._spread(shape)

    def _part(self, x: Value, shards: Shards | None, shape: Shape) -> Node:
        """Of an operand that broadcasts to `shape`, which is split so."""
        axis = shards.axis + len(x.shape) - len(shape) if shards else -1
        if shards and axis >= 0 and x.shape[axis] == shape[shards.axis]:
            return localise(self._local, x, shards._replace(axis=axis))
        return self.whole(x)

    def _note(self, shards: Shards | None) -> None:
        if shards:
            self.operation.site = self.operation.site._replace(ranks=sum(map(bool, shards.spans)))

    def _result(
        self, node: Node, shape: Shape, shards: Shards | None, operands: Iterable[object]
    ) -> Split:
        self._note(shards)
        return Split(node, shape, shards, _depth(operands))

    def partial(self, terms: Node, dtype: DType, depth: int) -> Split:
        """The sum of every rank's terms, which travel in a type that all back ends can add."""
        made = [terms]
        made.append(
            self._local.cast(terms, widened(dtype) if element_of(dtype).is_float else INT64)
        )
        for node in made:
            node.is_partial = node.operation is self.operation
        result = Split(made[-1], terms.shape, None, depth, is_partial=True)
        result.dtype = dtype
        return result

    def whole(self, x: Value) -> Node:
        return localise(self._local, x, None)

    def place(self, x: Value, shards: Shards | None) -> Split:
        part = localise(self._local, x, shards)
        return self._result(part, x.shape, shards, [x])

    def map(
        self,
        formula: Formula,
        operands: Sequence[Value | int | float],
        types: tuple[DType, ...],
        shape: Shape,
        dtype: DType,
    ) -> Split:
        shards = self._follow(operands, shape)
        parts = [
            x if isinstance(x, int | float) else self._part(x, shards, shape) for x in operands
        ]
        own = shards.local_shape(shape) if shards else shape
        node = self._local.map(formula, parts, types, own, dtype)
        return self._result(node, shape, shards, operands)

    def cast(self, x: Value, dtype: DType) -> Value:
        if x.dtype == dtype:
            return x
        if isinstance(x, Node):
            return self._local.cast(x, dtype)
        if x.is_partial and x.dtype == widened(dtype):
            # The rounding waits for the total.
            return self.partial(x.local, dtype, x.depth)
        return self.map(identity, [x], (dtype,), x.shape, dtype)

    def count(self, numbers: range) -> Node:
        """It is never stored whole, since each rank's part fuses with what reads it."""
        return self._local.count(numbers)

    def reduce(self, combiner: str, x: Value, axes: Shape, keepdims: bool) -> Split:
        shards = _shards_of(x) or self._spread(x.shape)
        part, shape = localise(self._local, x, shards), reduced_shape(x.shape, axes, keepdims)
        self._note(shards)
        if not shards or shards.axis not in axes:
            if shards and not keepdims:
                shards = shards._replace(axis=shards.axis - sum(a < shards.axis for a in axes))
            return self._result(
                self._local.reduce(combiner, part, axes, keepdims), shape, shards, [x]
            )
        if combiner == "add":
            return self.partial(
                self._local.reduce(combiner, part, axes, keepdims), x.dtype, _depth([x])
            )
        # The back ends' own extremes know neither NaN nor every type.
        own, ranks = self._local.reduce(combiner, part, axes, True), len(shards.spans)
        rows = Shards.of_lengths(shards.axis, [1] * ranks)
        everyone = self.whole(Split(own, with_extent(own.shape, shards.axis, ranks), rows, 0))
        return self._result(
            self._local.reduce(combiner, everyone, axes, keepdims), shape, None, [x]
        )

    def matmul(self, a: Value, b: Value) -> Split:
        shape, lead = product_shape(a.shape, b.shape), _largest_sharded([a, b])
        shards = _shards_of(lead)
        if lead and shards and shards.axis - len(lead.shape) == (-1 if lead is a else -2):
            operands = (
                localise(self._local, x, shards._replace(axis=len(x.shape) + k))
                for x, k in ((a, -1), (b, -2))
            )
            self._note(shards)
            terms = self._local.matmul(*operands)
            return self.partial(terms, terms.dtype, _depth([a, b]))
        shards = self._follow([lead], shape)
        along = shards.axis - len(shape) if shards else None
        left = self.whole(a) if along == -1 else self._part(a, shards, shape)
        right = self.whole(b) if along == -2 else self._part(b, shards, shape)
        return self._result(self._local.matmul(left, right), shape, shards, [a, b])

    def concat(self, parts: Sequence[Value], axis: int) -> Split:
        shape = joined_shape([part.shape for part in parts], axis)
        shards = _shards_of(_largest_sharded(parts))
        if not shards or shards.axis == axis:
            shards = self._spread(shape)
        lines = Shards.of_lengths(axis, [part.shape[axis] for part in parts]).spans
        own = [
            localise(
                self._local, part, shards.within(line) if shards and shards.axis == axis else shards
            )
            for part, line in zip(parts, lines, strict=True)
        ]
        return self._result(self._local.concat(own, axis), shape, shards, parts)

    def take(self, x: Value, indices: Value, axis: int) -> Split:
        shape, shards = with_extent(x.shape, axis, indices.shape[0]), _shards_of(x)
        if not shards or shards.axis == axis:
            theirs = _shards_of(indices)
            shards = theirs._replace(axis=axis) if theirs else self._spread(shape)
        if shards and shards.axis == axis:
            table, chosen = self.whole(x), localise(self._local, indices, shards._replace(axis=0))
        else:
            table, chosen = localise(self._local, x, shards), self.whole(indices)
        return self._result(self._local.take(table, chosen, axis), shape, shards, [x, indices])

    def replace(self, x: Value, box: Sequence[range], part: Value) -> Split:
        shards = _shards_of(x) or self._spread(x.shape)
        own, inside = list(box), None
        if shards:
            inside, start = shards.within(box[shards.axis]), shards.own().start
            line = box[shards.axis][inside.own().start : inside.own().stop]
            own[shards.axis] = range(line.start - start, line.stop - start, line.step)
        old, new = localise(self._local, x, shards), localise(self._local, part, inside)
        return self._result(self._local.replace(old, own, new), x.shape, shards, [x, part])

    def view(self, x: Split, step: Step) -> Split:
        """A view across the split has to be gathered."""
        if x.shards:
            if isinstance(step, Select):
                return self._select(x, x.shards, step)
            if shards := _reshaped(x.shards, x.shape, step.shape):
                own = x.local.view(Reshape(shards.local_shape(step.shape)))
                return Split(own, step.shape, shards, x.depth + 1)
        return Split(self.whole(x).view(step), step.shape, None, x.depth + 1)

    def _select(self, x: Split, shards: Shards, step: Select) -> Split:
        line = step.picks[shards.axis]
        if isinstance(line, int):
            whole = Select.whole(x.shape)
            row = self._select(x, shards, whole.along(shards.axis, range(line, line + 1)))
            picks = [0 if axis == shards.axis else pick for axis, pick in enumerate(step.picks)]
            node = self.whole(row).view(Select(picks, step.axes, step.shape))
            return Split(node, step.shape, None, x.depth + 1)
        result = shards.within(line)._replace(axis=list(step.axes).index(shards.axis))
        line, start = line[result.own().start : result.own().stop], shards.own().start
        picks = list(step.picks)
        picks[shards.axis] = range(line.start - start, line.stop - start, line.step)
        node = x.local.view(Select(picks, step.axes, result.local_shape(step.shape)))
        return Split(node, step.shape, result, x.depth + 1)


def _reshaped(shards: Shards, source: Shape, result: Shape) -> Shards | None:
    """The split after a reshape, if no element has to move."""
    for old, new in pair_axes(source, result) if math.prod(source) else ():
        if old[0] == shards.axis:
            before = math.prod(source[axis] for axis in old[1:])
            after = math.prod(result[axis] for axis in new[1:])
            ends = [(span.start * before, span.stop * before) for span in shards.spans]
            if not any(end % after for end in itertools.chain(*ends)):
                return Shards(new[0], tuple(range(a // after, b // after) for a, b in ends))
    return None
