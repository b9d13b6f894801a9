"""Memory on a GPU, from the driver's stream-ordered pool."""

import functools
import math
import sys
import types
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.array_utils import byte_bounds

from .._device import Device, device_named
from .._driver import call, driver, is_forked
from ._memory import DEFAULT_STREAM
from ._types import DType, NumPyArray, Shape

#: The pool keeps this share of the card's memory when it is free. By default it would give all
#: back at each synchronisation, and take milliseconds to map it again.
_KEPT_SHARE = 0.25


@functools.cache
def _open(place: str) -> Device:
    device = device_named(place)
    handle = call(driver.cuDeviceGet, device.ordinal)
    kept = int(call(driver.cuDeviceTotalMem, handle) * _KEPT_SHARE)
    with device.current():
        call(
            driver.cuMemPoolSetAttribute,
            call(driver.cuDeviceGetMemPool, handle),
            driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            driver.cuuint64_t(kept),
        )
    return device


def synchronize(place: str) -> None:
    with _open(place).current():
        call(driver.cuStreamSynchronize, DEFAULT_STREAM)


def _give_back(place: str, _: object) -> None:
    if not is_forked():
        synchronize(place)


class _Owner:
    """Some memory lasts as long as this does."""

    #: The streams besides ours to which the memory was handed.
    users: frozenset[int] = frozenset()


class _Allocation(_Owner):
    address = 0

    def __init__(self, device: Device, size: int) -> None:
        self._device, self._driver = device, driver
        with device.current():
            self.address = int(call(driver.cuMemAllocAsync, size, DEFAULT_STREAM))

    def __del__(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        if not self.address or is_finalizing() or is_forked():
            return
        with self._device.current():
            if self.users:
                # Their work may still be queued, and the streams themselves may be gone.
                self._driver.cuCtxSynchronize()
            self._driver.cuMemFreeAsync(self.address, DEFAULT_STREAM)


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
        weakref.finalize(owner, _give_back, place, ghost).atexit = False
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
            with _open(self.place).current():
                call(driver.cuMemcpyHtoD, self.address, dense.ctypes.data, dense.nbytes)

    def download(self) -> NumPyArray:
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        first, end = byte_bounds(self.ghost())
        span = np.empty(end - first, np.uint8)
        with _open(self.place).current():
            call(driver.cuMemcpyDtoH, span.ctypes.data, first, span.size)
        return np.ndarray(self.shape, self.dtype, span, self.address - first, self.strides or None)

    def hand_to(self, stream: int, *, waits: bool) -> None:
        """Notes that another stream uses the memory, after our work so far if it `waits`."""
        self._owner.users |= {stream}
        if not waits:
            return
        with _open(self.place).current():
            event = call(driver.cuEventCreate, driver.CUevent_flags.CU_EVENT_DISABLE_TIMING.value)
            try:
                call(driver.cuEventRecord, event, DEFAULT_STREAM)
                call(driver.cuStreamWaitEvent, stream, event, 0)
            finally:
                driver.cuEventDestroy(event)
