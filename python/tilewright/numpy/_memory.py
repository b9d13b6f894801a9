"""Arrays in memory, on the host or on a GPU, and the `Host` through which kernels get them."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np

from .. import _dtypes
from .._linalg import elements
from .._places import CPU
from .._runtime.host import ALIGNMENT
from . import _eager, _machine
from ._gpu import DEFAULT_STREAM, DeviceArray
from ._types import DType, NumPyArray, Shape

Memory: TypeAlias = NumPyArray | DeviceArray


def allocator(place: str, dtype: DType) -> Callable[[Shape], Memory]:
    if place == CPU:
        return functools.partial(_eager.empty, dtype)
    return functools.partial(DeviceArray.empty, place, dtype)


def upload(array: NumPyArray, place: str) -> DeviceArray:
    copy = cast(DeviceArray, allocator(place, array.dtype)(array.shape))
    copy.upload(array)
    return copy


def move(memory: Memory, place: str) -> Memory:
    if place_of(memory) == place:
        return memory
    array = memory if isinstance(memory, np.ndarray) else memory.download()
    return array if place == CPU else upload(array, place)


def view(memory: Memory, function: Callable[[NumPyArray], NumPyArray]) -> Memory:
    """`function` must not copy."""
    return function(memory) if isinstance(memory, np.ndarray) else memory.view(function)


def place_of(memory: Memory) -> str:
    return CPU if isinstance(memory, np.ndarray) else memory.place


def is_contiguous(memory: Memory) -> bool:
    return memory.flags.c_contiguous if isinstance(memory, np.ndarray) else not memory.strides


def irregular_strides(memory: Memory) -> Shape:
    """In elements, or none if it is contiguous."""
    if is_contiguous(memory):
        return ()
    pairs = zip(memory.shape, memory.strides, strict=True)
    return tuple([0 if n == 1 else stride // memory.dtype.itemsize for n, stride in pairs])


def suits_kernels(array: NumPyArray) -> bool:
    size = array.itemsize
    return array.flags.aligned and (
        array.flags.c_contiguous or all(s >= 0 and s % size == 0 for s in array.strides)
    )


class ArrayHost:
    """A `Host`. Results, and all that opaque ops give, are contiguous."""

    def allocator(
        self, dtype: elements.DType, place: str
    ) -> Callable[[Sequence[int], Sequence[int]], Any]:
        allocate = allocator(place, _dtypes.resolve(dtype.name))

        def allocate_strided(sizes: Sequence[int], strides: Sequence[int]) -> Memory:
            if len(sizes) < 2 or sizes[0] * strides[0] == math.prod(sizes):
                return allocate(tuple(sizes))
            # Only kernels see a tensor that is laid out in another way.
            return allocate((max(map(operator.mul, sizes, strides)),))

        return allocate_strided

    def view(self, tensor: Any, sizes: Sequence[int], strides: Sequence[int], /) -> Any:
        return view(tensor, lambda array: array.reshape(sizes))

    def stream(self, ordinal: int, /) -> int:
        return DEFAULT_STREAM

    def address(self, tensor: Any, /) -> int:
        return _eager.address(tensor) if type(tensor) is np.ndarray else int(tensor.address)

    def conform(self, tensor: Any, strides: Sequence[int], /) -> Any:
        assert is_contiguous(tensor) and self.address(tensor) % ALIGNMENT == 0
        return tensor

    def copy(self, tensor: Any, /) -> Any:
        raise AssertionError("memory is written only when no node reads it")

    def threads(self) -> int:
        return _machine.alone().threads
