"""Extents, strides and offsets, which may depend on a function's size arguments."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

#: The positions of the arguments that are multiplied, and a coefficient.
Term: TypeAlias = tuple[tuple[int, ...], int]


@dataclass(frozen=True)
class Polynomial:
    """Never a constant: arithmetic gives an `int` for those, so `==` compares any two sizes."""

    terms: tuple[Term, ...]

    @staticmethod
    def of_argument(position: int) -> "Polynomial":
        return Polynomial((((position,), 1),))

    def __add__(self, other: "Size") -> "Size":
        return _collect([*self.terms, *_terms(other)])

    def __mul__(self, other: "Size") -> "Size":
        return _collect((a + b, m * n) for a, m in self.terms for b, n in _terms(other))

    def __sub__(self, other: "Size") -> "Size":
        return self + other * -1

    def __rsub__(self, other: "Size") -> "Size":
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__

    def __str__(self) -> str:
        """Both an affine expression and Python, in which argument N is `vN`."""
        return " + ".join(
            " * ".join([f"v{each}" for each in factors] + [str(scale)] * (scale != 1)) or "1"
            for factors, scale in self.terms
        )


Size: TypeAlias = int | Polynomial
Shape: TypeAlias = tuple[Size, ...]


def _terms(size: Size) -> tuple[Term, ...]:
    return (((), size),) if isinstance(size, int) else size.terms


def _collect(terms: Iterable[Term]) -> Size:
    sums: dict[tuple[int, ...], int] = collections.defaultdict(int)
    for factors, scale in terms:
        sums[tuple(sorted(factors))] += scale
    kept = sorted((term for term in sums.items() if term[1]), reverse=True)
    return Polynomial(tuple(kept)) if kept and kept[0][0] else sums[()]


def product(sizes: Iterable[Size]) -> Size:
    result: Size = 1
    for size in sizes:
        result = result * size
    return result


def contiguous_strides(shape: Sequence[Size]) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))


def is_dense(shape: Sequence[Size], strides: Sequence[Size]) -> bool:
    """Whether the elements are known to fill their memory, each in a place of its own."""
    if 0 in shape:
        return True
    extents = {stride: extent for extent, stride in zip(shape, strides, strict=True) if extent != 1}
    filled: Size = 1
    for _ in range(len(shape) - shape.count(1)):
        if filled not in extents:
            return False
        filled = filled * extents[filled]
    return True
