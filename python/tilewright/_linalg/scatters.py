"""Scatters, turned inside out: each element of the result finds the updates that are aimed at it.

So the result is written once, by an op that fuses like any other, and nothing is atomic. Sums have
the same order on every run, and of several updates that replace one element, the last counts.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from . import sorting, ufuncs, views
from .bounded import Most, bounded
from .elements import BOOL, I32, I64
from .function import Plain, Tensor
from .loops import Loops
from .scalars import (
    Scalar,
    binary,
    cast,
    checked,
    element,
    extent,
    lookup,
    position,
    positions,
    where,
    widen,
)
from .sizes import Size, product

#: The combiner with which an update takes the place of what is there.
REPLACE = "replace"


def within(index: Scalar, length: Size) -> Scalar:
    """The index. It is an error at run time unless it is from 0 to `length` - 1."""
    index = cast(index, I64)
    is_inside = (index >= 0) & (index < cast(extent(length), I64))
    return checked(index, is_inside, "an index is out of range")


class Groups(NamedTuple):
    """A vector of targets, sorted. `graph.bucket_sum` describes `buckets` and `starts`."""

    #: The position that each had.
    order: Tensor
    buckets: Tensor
    starts: Tensor


def _group(targets: Tensor, length: Size, most: Most) -> Groups:
    """Targets that equal `length` are in no bucket."""
    (count,) = targets.shape
    keys = sorting.Keys.of(most(length).bit_length() + 1, sorting.position_bits(most(count)))
    loops, edges = Loops.beside(targets), Loops.beside(targets, [length + 1])
    packed = loops.compute(keys.pack(element(targets), position(-1)))
    ordered = sorting.sort_vector(packed, most(count))
    starts = sorting.count_less(ordered, edges, cast(position(-1), keys.dtype) << keys.shift)
    key = element(views.slice_along(ordered, 0, 0, count))
    return Groups(
        loops.compute(cast(keys.low_in(key), I32)),
        loops.compute(cast(keys.rank_in(key), I32)),
        views.segment_set(starts),
    )


@dataclass(frozen=True)
class Scatter:
    """Combines each update with the element of `base` whose position along `axis` is its index.

    All three tensors have one rank. On the other axes `updates` has the extents of `base`, and
    `index` has those or 1. The methods give the same result, at different costs.
    """

    #: `REPLACE`, add, multiply, maximum or minimum.
    combiner: str
    base: Tensor
    #: Counted from the end, and so negative.
    axis: int
    index: Tensor
    updates: Tensor
    #: Updates with this index are dropped.
    ignored: int | None = None

    @property
    def length(self) -> Size:
        return self.base.shape[self.axis]

    @property
    def count(self) -> Size:
        return self.updates.shape[self.axis]

    @property
    def can_group(self) -> bool:
        """Whether `grouped` and `by_rows` know its combiner."""
        return self.combiner == REPLACE or (self.combiner == "add" and self.base.dtype != BOOL)

    def _target(self, index: Scalar) -> Scalar:
        """It is `length` for an update that is dropped."""
        target = within(index, self.length)
        if self.ignored is not None:
            is_ignored = ufuncs.equal(target, self.ignored)
            target = where(is_ignored, cast(extent(self.length), I64), target)
        is_short = isinstance(self.length, int) and self.length <= I32.limits[1]
        return cast(target, I32) if is_short else target

    def _is_hit(self, index: Scalar) -> Scalar:
        target = self._target(index)
        return ufuncs.equal(target, cast(position(self.axis), target.dtype))

    def _update_at(self, number: Scalar) -> Scalar:
        at = positions(self.base.rank)
        at[self.axis] = number
        return lookup(self.updates, at)

    def unrolled(self) -> Scalar:
        """Each element tries each update in turn, as one pointwise op. `count` is static."""
        assert isinstance(self.count, int)
        read = (lambda x: x) if self.combiner == REPLACE else widen
        result = read(element(self.base))
        for n in range(self.count):
            index, update = (
                element(views.slice_along(each, self.axis, n, 1))
                for each in (self.index, self.updates)
            )
            if self.combiner != REPLACE:
                update = binary(self.combiner, result, read(update))
            result = where(self._is_hit(index), update, result)
        return result

    def reduced(self) -> Scalar:
        """The same, as a reduction over the updates. To replace, it compares only the indices."""
        like = self.index if self.combiner == REPLACE else self.base
        kept = Loops.beside(like, views.with_extent(like.shape, self.axis, self.length))
        # No other loop is named 0.
        loops = Loops(like.function, like.place, {**kept.extents, 0: self.count})
        axes = [0 if axis == self.axis else axis for axis in kept.axes]
        is_hit = self._is_hit(element(self.index, axes))
        if self.combiner == REPLACE:
            numbers = where(is_hit, cast(position(0), I64), -1)
            last = element(loops.reduce("maximum", numbers, [0]))
            return where(last < 0, element(self.base), self._update_at(ufuncs.maximum(last, 0)))
        update = widen(element(self.updates, axes))
        terms = where(is_hit, update, update.dtype.identity(self.combiner))
        total = element(loops.reduce(self.combiner, terms, [0]))
        return binary(self.combiner, widen(element(self.base)), total)

    def targets(self) -> Tensor:
        """For an index that varies along `axis` alone: the vector to sort."""
        index = views.reshape(self.index, (self.count,))
        return Loops.beside(index).compute(cast(self._target(element(index)), I32))

    def grouped(self, groups: Groups) -> Scalar:
        """Each slice of the result takes a run of the sorted updates."""
        if self.combiner == REPLACE:
            first, end = (
                element(views.slice_along(groups.starts, 0, n, self.length), [self.axis])
                for n in (0, 1)
            )
            is_hit = first < end
            last = where(is_hit, lookup(groups.order, [ufuncs.maximum(end - 1, 0)]), 0)
            return where(is_hit, self._update_at(last), element(self.base))
        update = widen(self._update_at(element(groups.order, [self.axis])))
        terms, function = Loops.beside(self.updates).compute(update), self.base.function
        sums = Tensor(function, self.base.shape, terms.dtype, terms.place)
        build = Plain("graph.bucket_sum", {"axis": self.axis % sums.rank}, is_storable=True)
        function.add_storable(sums, [terms, groups.buckets, groups.starts], build)
        return widen(element(self.base)) + element(sums)

    def by_rows(self, free_work: int) -> Scalar:
        """`grouped` by our own sort, or `reduced` if that compares no more than `free_work`."""
        recipe = functools.partial(self._by_rows, free_work)
        return element(bounded(recipe, [self.base, self.index, self.updates], self.base))

    def _by_rows(self, free_work: int, most: Most, operands: Sequence[Tensor]) -> Tensor:
        base, index, updates = operands
        own = replace(self, base=base, index=index, updates=updates)
        compared = self.length if self.combiner == REPLACE else product(base.shape)
        if most(compared * self.count) <= free_work or not most(self.count):
            result = own.reduced()
        else:
            result = own.grouped(_group(own.targets(), self.length, most))
        return Loops.beside(base).compute(cast(result, base.dtype))
