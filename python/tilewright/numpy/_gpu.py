"""Arrays in a GPU's memory."""

import math
import types
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.array_utils import byte_bounds

from ._types import DType, NumPyArray, Shape

if TYPE_CHECKING:
    from ._pool import Pool

#: Of CUDA. All our work is in it, as is PyTorch's and CuPy's unless they are told otherwise.
DEFAULT_STREAM = 0


def _open(place: str) -> "Pool":
    # Imported late, since the CPU needs no CUDA bindings.
    from ._pool import pool_of

    return pool_of(place, DEFAULT_STREAM)


def synchronize(place: str) -> None:
    _open(place).synchronize()


def _give_back(pool: "Pool", _: object) -> None:
    pool.synchronize()


class _Owner:
    """Some memory lasts as long as this does."""

    #: The streams besides ours to which the memory was handed.
    users: frozenset[int] = frozenset()


class _Allocation(_Owner):
    address = 0

    def __init__(self, pool: "Pool", size: int) -> None:
        self._pool = pool
        self.address = pool.allocate(size)

    def __del__(self) -> None:
        if self.address:
            self._pool.free(self.address, bool(self.users))


@dataclass(eq=False)
class DeviceArray:
    place: str
    dtype: DType
    shape: Shape
    #: In bytes, or none if it is contiguous.
    strides: Shape
    address: int
    _owner: _Owner

    @staticmethod
    def empty(place: str, dtype: DType, shape: Shape) -> "DeviceArray":
        owner = _Allocation(_open(place), max(math.prod(shape) * dtype.itemsize, 1))
        return DeviceArray(place, dtype, shape, (), owner.address, owner)

    @staticmethod
    def borrow(place: str, ghost: NumPyArray) -> "DeviceArray":
        """Another library's memory, which is not given back while our kernels may read it."""
        owner = _Owner()
        weakref.finalize(owner, _give_back, _open(place), ghost).atexit = False
        return DeviceArray(place, ghost.dtype, (), (), 0, owner)._laid_out_as(ghost)

    def ghost(self) -> NumPyArray:
        """A NumPy array at this address, for its arithmetic on strides. Reading it would crash."""
        interface = {
            "version": 3,
            "shape": self.shape,
            "strides": self.strides or None,
            "typestr": f"<u{self.dtype.itemsize}",
            "data": (self.address, False),
        }
        described = types.SimpleNamespace(__array_interface__=interface, owner=self._owner)
        return np.asarray(described).view(self.dtype)

    def view(self, function: Callable[[NumPyArray], NumPyArray]) -> "DeviceArray":
        """`function` must not copy."""
        return self._laid_out_as(function(self.ghost()))

    def _laid_out_as(self, ghost: NumPyArray) -> "DeviceArray":
        strides = () if ghost.flags.c_contiguous else ghost.strides
        return replace(self, shape=ghost.shape, strides=strides, address=ghost.ctypes.data)

    def upload(self, array: NumPyArray) -> None:
        if array.size:
            dense = np.ascontiguousarray(array)
            _open(self.place).upload(self.address, dense.ctypes.data, dense.nbytes)

    def download(self) -> NumPyArray:
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        first, end = byte_bounds(self.ghost())
        span = np.empty(end - first, np.uint8)
        _open(self.place).download(span.ctypes.data, first, span.size)
        return np.ndarray(self.shape, self.dtype, span, self.address - first, self.strides or None)

    def hand_to(self, stream: int, *, waits: bool) -> None:
        """Notes that another stream uses the memory, after our work so far if it `waits`."""
        self._owner.users |= {stream}
        if waits:
            _open(self.place).precede(stream)
