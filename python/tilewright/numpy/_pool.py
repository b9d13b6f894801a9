"""The driver's calls for arrays' memory, which comes from a stream-ordered pool of our own."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from .._device import Device, device_named
from .._driver import call, driver, is_forked

#: The pool keeps this share of the card's memory when it is free. By default it would give all
#: back at each synchronisation, and take milliseconds to map it again.
_KEPT_SHARE = 0.25


class Pool:
    """The card's default pool is other libraries' too, so its settings are not ours to change."""

    def __init__(self, device: Device, stream: int) -> None:
        # Memory may be freed while modules are torn down.
        self._device, self._stream, self._driver = device, stream, driver
        properties = driver.CUmemPoolProps()
        properties.allocType = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
        properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        properties.location.id = device.ordinal
        total = call(driver.cuDeviceTotalMem, call(driver.cuDeviceGet, device.ordinal))
        self._handle = self._call(driver.cuMemPoolCreate, properties)
        self._call(
            driver.cuMemPoolSetAttribute,
            self._handle,
            driver.CUmemPool_attribute.CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
            driver.cuuint64_t(int(total * _KEPT_SHARE)),
        )

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._device.current():
            return call(function, *arguments)

    def allocate(self, size: int) -> int:
        return int(self._call(driver.cuMemAllocFromPoolAsync, size, self._handle, self._stream))

    def free(
        self, address: int, has_users: bool, is_finalizing: Callable[[], bool] = sys.is_finalizing
    ) -> None:
        """The work of other streams that have used it may be queued, and the streams gone."""
        if is_finalizing() or is_forked():
            return
        with self._device.current():
            if has_users:
                self._driver.cuCtxSynchronize()
            self._driver.cuMemFreeAsync(address, self._stream)

    def upload(self, address: int, source: int, size: int) -> None:
        self._call(driver.cuMemcpyHtoD, address, source, size)

    def download(self, target: int, address: int, size: int) -> None:
        self._call(driver.cuMemcpyDtoH, target, address, size)

    def synchronize(self) -> None:
        if not is_forked():
            self._call(driver.cuStreamSynchronize, self._stream)

    def precede(self, stream: int) -> None:
        """That stream waits for our work so far."""
        flags = driver.CUevent_flags.CU_EVENT_DISABLE_TIMING.value
        with self._device.current():
            event = call(driver.cuEventCreate, flags)
            try:
                call(driver.cuEventRecord, event, self._stream)
                call(driver.cuStreamWaitEvent, stream, event, 0)
            finally:
                driver.cuEventDestroy(event)


@functools.cache
def pool_of(place: str, stream: int) -> Pool:
    return Pool(device_named(place), stream)
