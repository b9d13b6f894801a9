"""Reductions, the statistics that are made of them, and matrix products."""

import math
from collections.abc import Iterable

from . import ufuncs
from .elements import I64, DType
from .function import Tensor
from .loops import Loops
from .scalars import Scalar, cast, constant, element, extent, position, where, widen
from .sizes import Size, product


def _reciprocal(size: Size, dtype: DType, less: float = 0) -> Scalar:
    """Of `size - less`, or of 0 if that is negative."""
    if isinstance(size, int):
        return constant(1 / (size - less) if size > less else math.inf, dtype)
    count = cast(extent(size), dtype)
    return 1 / (ufuncs.maximum(count - less, 0) if less else count)


class Rows:
    """A tensor's shape, with some axes chosen to be reduced.

    What the methods return can be used in `whole`, where it broadcasts, and in `kept`.
    """

    def __init__(self, like: Tensor, axes: Iterable[int]) -> None:
        self.whole = Loops.beside(like)
        self.axes = sorted({axis % like.rank - like.rank for axis in axes}) if like.rank else []
        self.kept = self.whole.without(self.axes)
        self.length = product(self.whole.extents[axis] for axis in self.axes)

    def for_each_row(self, x: Scalar) -> Scalar:
        """Evaluates `x` once for a row, and not for each of its elements."""
        return element(self.kept.compute(x), self.kept.axes)

    def for_each_element(self, x: Scalar) -> Scalar:
        """Makes one op of `x`, for several others to share."""
        return element(self.whole.compute(x))

    def reduce(self, combiner: str, x: Scalar) -> Scalar:
        if not self.axes:
            return x
        return element(self.whole.reduce(combiner, x, self.axes), self.kept.axes)

    def sum(self, x: Scalar) -> Scalar:
        return self.reduce("add", x)

    def mean(self, x: Scalar, correction: float = 0) -> Scalar:
        return self.for_each_row(self.sum(x) * _reciprocal(self.length, x.dtype, correction))

    def variance(self, x: Scalar, mean: Scalar, correction: float = 0) -> Scalar:
        deviation = x - mean
        return self.mean(deviation * deviation, correction)

    def find(self, x: Scalar, wanted: Scalar) -> Scalar:
        """The first position in the flattened row that holds `wanted`, which may be a NaN."""
        flat = extent(0)
        for n, axis in enumerate(self.axes):
            flat = flat * extent(self.whole.extents[axis]) + position(axis) if n else position(axis)
        is_found = ufuncs.equal(x, wanted)
        if x.dtype.is_float:
            is_found |= ufuncs.isnan(x) & ufuncs.isnan(wanted)
        return self.reduce("minimum", where(is_found, cast(flat, I64), I64.limits[1]))


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """As in NumPy, but the result is in the type of the accumulator."""
    batch_a, batch_b = a.shape[:-2], b.shape[:-2]
    rank = max(len(batch_a), len(batch_b))
    padded = ((1,) * (rank - len(each)) + each for each in (batch_a, batch_b))
    batch = [n if m == 1 else m for m, n in zip(*padded, strict=True)]
    row, column, depth = -3, -2, -1
    extents = dict(enumerate(batch, row - rank))
    if a.rank > 1:
        extents[row] = a.shape[-2]
    if b.rank > 1:
        extents[column] = b.shape[-1]
    extents[depth] = a.shape[-1]

    def factor(x: Tensor, *matrix: int) -> Scalar:
        axes = [*range(row - (x.rank - 2), row), *matrix] if x.rank > 1 else [depth]
        return widen(element(x, axes))

    term = factor(a, row, depth) * factor(b, depth, column)
    return Loops(a.function, a.place, extents).reduce("add", term, [depth])
