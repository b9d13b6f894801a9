"""One GPU: its properties, its memory, and its loaded kernels."""

import contextlib
import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _core
from ._code import Code, Target
from ._core import Error
from ._driver import call, count_gpus, driver, is_forked
from ._nvrtc import compile_all
from ._places import current_stream, ordinal_of

_MAP_BYTES = 128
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
        self.target = Target(
            "sm_90" if major == 9 else "sm_80",
            attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"),
            attribute("MULTIPROCESSOR_COUNT"),
        )
        self._arch = "sm_90a" if major == 9 else f"sm_{major}{minor}"
        # Modules are never unloaded: a caller's captured graph may still run them.
        self.functions: dict[str, Any] = {}
        self.describe_matrix = functools.lru_cache(maxsize=1024)(self._describe_matrix)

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

    def load(self, wanted: Iterable[Code]) -> None:
        """Compiles what is not in `functions` yet."""
        codes = {code.source: code for code in wanted if code.source not in self.functions}
        if not codes:
            return
        cubins = compile_all(list(codes), self._arch)
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        with self.aside():
            for code, cubin in zip(codes.values(), cubins, strict=True):
                module = call(driver.cuModuleLoadData, cubin)
                function = call(driver.cuModuleGetFunction, module, code.symbol.encode())
                call(driver.cuFuncSetAttribute, function, limit, code.shared_bytes)
                self.functions[code.source] = function

    def kernel(self, code: Code, overlaps: bool) -> "_core.GpuKernel":
        """A launcher for code that has been loaded."""
        function = int(self.functions[code.source])
        return _core.GpuKernel(
            int(self._context), function, code.threads, code.shared_bytes, overlaps
        )

    def _describe_matrix(self, address: int, stride: int, element_bytes: int, rows: int) -> bytes:
        """Zeros, for a matrix that the kernel will copy without the copy engine."""
        if not address or not 0 < stride < 2**31 or (address | stride * element_bytes) % 16:
            return bytes(_MAP_BYTES)
        wide, narrow, types = driver.cuuint64_t, driver.cuuint32_t, driver.CUtensorMapDataType
        with self.current():
            description = call(
                driver.cuTensorMapEncodeTiled,
                getattr(types, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * element_bytes}"),
                2,
                address,
                [wide(stride), wide(2**31)],
                [wide(stride * element_bytes)],
                [narrow(128 // element_bytes), narrow(rows)],
                [narrow(1), narrow(1)],
                driver.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
                driver.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
                driver.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                driver.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
            )
        return ctypes.string_at(description.getPtr(), _MAP_BYTES)


@functools.cache
def device_named(name: str) -> Device:
    return Device(ordinal_of(name))


os.register_at_fork(after_in_child=device_named.cache_clear)
