"""One GPU: its properties, its memory, and its loaded kernels."""

import contextlib
import ctypes
import functools
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import _core
from ._code import Code, Target
from ._core import Error
from ._driver import call, count_gpus, driver
from ._nvrtc import compile_all
from ._places import ordinal_of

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
        _, context = driver.cuCtxGetCurrent()
        return _UNCHANGED if int(context) == int(self._context) else self._pushed()

    @contextlib.contextmanager
    def _pushed(self) -> Iterator[None]:
        call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            call(driver.cuCtxPopCurrent)

    def stream(self) -> Any:
        torch = sys.modules.get("torch")
        in_use = torch and torch.cuda.is_initialized()
        return driver.CUstream(
            torch.cuda.current_stream(self.ordinal).cuda_stream if torch and in_use else 0
        )

    def tie(self, owner: object, handle: Any, release: Callable[[Any], object]) -> Any:
        """Returns `handle`, and releases it when `owner` is gone."""

        def release_in_context() -> None:
            with self.current():
                # Work that uses it may still be running.
                driver.cuCtxSynchronize()
                release(handle)

        weakref.finalize(owner, release_in_context).atexit = False
        return handle

    def allocate(self, owner: object, size: int) -> int:
        """Memory that lasts as long as `owner`. Needs a current context."""
        return int(self.tie(owner, call(driver.cuMemAlloc, max(size, 1)), driver.cuMemFree))

    def load(self, wanted: Iterable[Code]) -> None:
        """Compiles what is not in `functions` yet."""
        codes = {code.source: code for code in wanted if code.source not in self.functions}
        cubins = compile_all(list(codes), self._arch)
        limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        with self.current():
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
