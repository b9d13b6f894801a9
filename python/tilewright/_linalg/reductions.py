"""Reductions, the statistics that are made of them, and matmuls."""

import math
from collections.abc import Iterable

from . import search, ufuncs
from .elements import F32, I32, I64, DType
from .function import Tensor
from .loops import Loops
from .scalars import (
    Constant,
    Scalar,
    bitcast,
    cast,
    constant,
    element,
    extent,
    instruction,
    position,
    where,
    widen,
)
from .sizes import Size, product

_EXPONENT_BITS = 0x7F800000


def _count(size: Size, dtype: DType, less: float = 0) -> Scalar:
    """`size - less`, or 0 if that is negative."""
    if isinstance(size, int):
        return constant(max(size - less, 0), dtype)
    count = cast(extent(size), dtype)
    return ufuncs.maximum(count - less, 0) if less else count


def _share(size: Size, dtype: DType) -> Scalar:
    """A power of two that is less than `1 / size`. Scaling by it rounds nothing."""
    if isinstance(size, int):
        return constant(0.5 ** size.bit_length(), dtype)
    return cast(0.5 / bitcast(bitcast(_count(size, F32), I32) & _EXPONENT_BITS, F32), dtype)


def _divide(total: Scalar, divisor: Scalar) -> Scalar:
    """By a constant in f32, one step of Newton's method rounds as a division does.

    A GPU's division has a slow path, and no load is moved up across that branch.
    """
    if not isinstance(divisor, Constant) or total.dtype != F32:
        return total / divisor
    if math.frexp(divisor.value)[0] <= 0.5:
        # It is zero, or a power of two.
        return total / divisor
    reciprocal = constant(1 / divisor.value, F32)
    rough = total * reciprocal
    exact = ufuncs.fma(ufuncs.fma(rough, -divisor.value, total), reciprocal, rough)
    # The step loses infinities, and the sign of zero.
    return where(ufuncs.absolute(exact) > 0, exact, rough)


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
            # A sum starts from 0, and so is never -0.
            return x + 0 if combiner == "add" else x
        return element(self.whole.reduce(combiner, x, self.axes), self.kept.axes)

    def sum(self, x: Scalar) -> Scalar:
        return self.reduce("add", x)

    def mean(self, x: Scalar, correction: float = 0) -> Scalar:
        return self.for_each_row(_divide(self.sum(x), _count(self.length, x.dtype, correction)))

    def centre(self, x: Scalar, origin: DType) -> Scalar:
        """The mean to take deviations from, with what Welford's method guarantees of it.

        It lies between the row's extremes, so a constant row has no deviation, and its sum cannot
        overflow. `origin` is the narrowest type that is known to hold the values.
        """
        share = _share(self.length, x.dtype)
        count = _count(self.length, x.dtype)
        if isinstance(count, Constant) and isinstance(share, Constant):
            mean = _divide(self.sum(x * share), constant(count.value * share.value, x.dtype))
        else:
            mean = self.sum(x * share) / (count * share)
        if isinstance(self.length, int) and self.length <= 2 ** (x.dtype.digits - origin.digits):
            # A constant row's sum is exact.
            return self.for_each_row(mean)
        least, most = self.reduce("minimum", x), self.reduce("maximum", x)
        return self.for_each_row(ufuncs.minimum(ufuncs.maximum(mean, least), most))

    def variance(self, x: Scalar, centre: Scalar, correction: float = 0) -> Scalar:
        deviation = x - centre
        return self.mean(deviation * deviation, correction)

    def find(self, combiner: str, x: Scalar, *, is_short: bool) -> tuple[Scalar, Scalar]:
        """The extreme of the flattened row, and the first position that holds it.

        `is_short` says that a row has at most `search.POSITIONS` elements.
        """
        flat = extent(0)
        for n, axis in enumerate(self.axes):
            flat = flat * extent(self.whole.extents[axis]) + position(axis) if n else position(axis)
        if is_short and search.fits_key(x.dtype):
            key = self.reduce("maximum", search.key_of(combiner, x, flat))
            return search.value_in(combiner, key, x.dtype), search.position_in(key)
        best, last = self.reduce(combiner, x), extent(self.length - 1)
        # A NaN is the extreme of any row that has one.
        is_found = ufuncs.equal(x, best) | ufuncs.isnan(x)
        return best, self.reduce("minimum", cast(where(is_found, flat, last), I64))


class RowsFirst(Rows):
    """It reduces the last axis as an op of its own, and then its other axes."""

    def reduce(self, combiner: str, x: Scalar) -> Scalar:
        lines = self.whole.without([-1])
        partial = element(self.whole.reduce(combiner, x, [-1]), lines.axes)
        return element(lines.reduce(combiner, partial, self.axes[:-1]), self.kept.axes)


def matmul(a: Tensor, b: Tensor, *, allows_tf32: bool = False) -> Tensor:
    """As in NumPy, but the result is in the type of the accumulator."""
    batch_a, batch_b = a.shape[:-2], b.shape[:-2]
    rank = max(len(batch_a), len(batch_b))
    padded = ((1,) * (rank - len(each)) + each for each in (batch_a, batch_b))
    batch = [n if m == 1 else m for m, n in zip(*padded, strict=True)]
    row, column, k = -3, -2, -1
    extents = dict(enumerate(batch, row - rank))
    if a.rank > 1:
        extents[row] = a.shape[-2]
    if b.rank > 1:
        extents[column] = b.shape[-1]
    extents[k] = a.shape[-1]

    def operand(x: Tensor, *matrix: int) -> Scalar:
        axes = [*range(row - (x.rank - 2), row), *matrix] if x.rank > 1 else [k]
        return widen(element(x, axes))

    left, right = operand(a, row, k), operand(b, k, column)
    term = instruction("arith.mulf", left, right, flags="afn") if allows_tf32 else left * right
    return Loops(a.function, a.place, extents).reduce("add", term, [k])
