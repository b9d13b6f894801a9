"""Extents, strides and offsets, which may depend on a function's size arguments."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from .._core import Polynomial

#: A symbol is the position of an argument.
Size: TypeAlias = int | Polynomial
Shape: TypeAlias = tuple[Size, ...]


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
