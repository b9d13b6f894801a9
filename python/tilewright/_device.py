"""One GPU: its properties and its memory."""

import contextlib
import functools
import os
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from . import _core
from ._compiler import Target
from ._core import Error
from ._driver import call, count_gpus, driver, is_forked
from ._places import current_stream, ordinal_of

_UNCHANGED = contextlib.nullcontext()


class Device:
    """It works in the primary context, which PyTorch uses too."""

    def __init__(self, ordinal: int) -> None:
        if ordinal >= (count := count_gpus()):
            raise Error(f"there is no GPU cuda:{ordinal}: NVIDIA's driver sees {count or 'none'}")
        self.ordinal = ordinal
        handle = call(driver.cuDeviceGet, ordinal)
        self._context = call(driver.cuDevicePrimaryCtxRetain, handle)

        def attribute(name: str) -> int:
            key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(call(driver.cuDeviceGetAttribute, key, handle))

        major, minor = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
        if major < 8:
            raise Error(f"cuda:{ordinal} is sm_{major}{minor}, but sm_80 or later is needed")
        self.name = call(driver.cuDeviceGetName, 128, handle).split(b"\0")[0].decode()
        shared, own = attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"), f"sm_{major}{minor}"
        self.target = Target(
            _core.nearest_arch(own, shared),
            shared,
            attribute("MULTIPROCESSOR_COUNT"),
            own + "a" * (major == 9),
        )

    def current(self) -> contextlib.AbstractContextManager[None]:
        context = call(driver.cuCtxGetCurrent)
        return _UNCHANGED if int(context) == int(self._context) else self._pushed()

    @contextlib.contextmanager
    def _pushed(self) -> Iterator[None]:
        call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            call(driver.cuCtxPopCurrent)

    @contextlib.contextmanager
    def aside(self) -> Iterator[None]:
        """For calls that are no part of any capture that is under way, and must not end it."""
        exchange = driver.cuThreadExchangeStreamCaptureMode
        with self.current():
            mode = call(exchange, driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)
            try:
                yield
            finally:
                call(exchange, mode)

    @functools.cached_property
    def side_stream(self) -> Any:
        """It is ordered with no other, and is only used `aside`."""
        return call(driver.cuStreamCreate, driver.CUstream_flags.CU_STREAM_NON_BLOCKING.value)

    def stream(self) -> Any:
        return driver.CUstream(current_stream(self.ordinal))

    def is_capturing(self) -> bool:
        with self.current():
            status = call(driver.cuStreamIsCapturing, self.stream())
        return bool(status != driver.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE)

    def tie(self, owner: object, handle: Any, release: Callable[[Any], object]) -> Any:
        """Returns `handle`, and releases it when `owner` is gone, which may be at any time."""

        def release_aside() -> None:
            # After a kernel's fault every call fails, and there is nothing left to release.
            with contextlib.suppress(Error):
                if not is_forked():
                    with self.aside():
                        release(handle)

        weakref.finalize(owner, release_aside).atexit = False
        return handle

    def allocate(self, owner: object, size: int) -> int:
        """Memory that lasts as long as `owner`, which must outlive all work on it."""

        def free(address: Any) -> None:
            call(driver.cuMemFreeAsync, address, self.side_stream)
            # Only then does the pool give it back to the other libraries.
            call(driver.cuStreamSynchronize, self.side_stream)

        with self.aside():
            address = call(driver.cuMemAllocAsync, max(size, 1), self.side_stream)
            call(driver.cuStreamSynchronize, self.side_stream)
        return int(self.tie(owner, address, free))


@functools.cache
def device_named(name: str) -> Device:
    return Device(ordinal_of(name))


os.register_at_fork(after_in_child=device_named.cache_clear)
