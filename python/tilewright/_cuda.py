"""Compiling with NVRTC, and launching through the CUDA driver."""

import contextlib
import functools
import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._buffers import Buffer
from ._cache import cached
from ._core import Error
from ._launch import Launch, Source

try:
    from cuda.bindings import driver, nvrtc
except ImportError as missing:
    raise Error(
        "running on a GPU needs the cuda-bindings package: pip install 'tilewright[cuda]'"
    ) from missing


def _call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != 0:
        raise Error(f"{function.__name__} failed: {status.name}")
    return results[0] if len(results) == 1 else results


def compile_to_cubin(text: str, arch: str) -> bytes:
    """Needs NVRTC, but no GPU."""
    options = [f"--gpu-architecture={arch}", "--std=c++17"]
    version = str(_call(nvrtc.nvrtcVersion))
    return cached([version, *options, text], lambda: _compile(text, options))


def _compile(text: str, options: Sequence[str]) -> bytes:
    program = _call(nvrtc.nvrtcCreateProgram, text.encode(), b"kernel.cu", 0, [], [])
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])[0] != 0:
            log = bytearray(_call(nvrtc.nvrtcGetProgramLogSize, program))
            _call(nvrtc.nvrtcGetProgramLog, program, log)
            raise Error(f"NVRTC refused the generated code:\n{log.decode(errors='replace')}")
        cubin = bytearray(_call(nvrtc.nvrtcGetCUBINSize, program))
        _call(nvrtc.nvrtcGetCUBIN, program, cubin)
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)


@dataclass(frozen=True)
class _Function:
    handle: Any
    threads: int
    shared_bytes: int
    #: The blocks that share the work of each of the launch's.
    parts: int


class _Device:
    """One GPU, in the primary context that PyTorch uses too."""

    def __init__(self, ordinal: int) -> None:
        _call(driver.cuInit, 0)
        self._ordinal = ordinal
        handle = _call(driver.cuDeviceGet, ordinal)
        self._context = _call(driver.cuDevicePrimaryCtxRetain, handle)

        def attribute(name: str) -> int:
            key = getattr(driver.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
            return int(_call(driver.cuDeviceGetAttribute, key, handle))

        major, minor = attribute("COMPUTE_CAPABILITY_MAJOR"), attribute("COMPUTE_CAPABILITY_MINOR")
        if major < 8:
            raise Error(f"cuda:{ordinal} is sm_{major}{minor}, but sm_80 or later is needed")
        self._target = "sm_90" if major == 9 else "sm_80"
        self._arch = "sm_90a" if major == 9 else f"sm_{major}{minor}"
        self._shared_bytes = attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
        self._multiprocessors = attribute("MULTIPROCESSOR_COUNT")
        self._variants: weakref.WeakKeyDictionary[Source, dict[int, _Function]]
        self._variants = weakref.WeakKeyDictionary()
        # Modules are never unloaded: a caller's captured graph may still run them.
        self._loaded: dict[str, Any] = {}

    @contextlib.contextmanager
    def current(self) -> Iterator[None]:
        _call(driver.cuCtxPushCurrent, self._context)
        try:
            yield
        finally:
            _call(driver.cuCtxPopCurrent)

    def stream(self) -> Any:
        torch = sys.modules.get("torch")
        in_use = torch and torch.cuda.is_initialized()
        return driver.CUstream(
            torch.cuda.current_stream(self._ordinal).cuda_stream if torch and in_use else 0
        )

    def variant(self, launch: Launch) -> tuple[Source, int]:
        """The kernel, and the blocks to compile it for: 0 if its work must not be split."""
        if launch.has_aliases():
            return launch.source, 0
        # No launch that is larger than this is split.
        return launch.source, min(launch.blocks, 4 * self._multiprocessors)

    def function(self, source: Source, blocks: int) -> _Function:
        variants = self._variants.setdefault(source, {})
        if blocks not in variants:
            text, symbol, threads, shared, parts = source.core.emit_cuda(
                self._target, self._shared_bytes, blocks, self._multiprocessors
            )
            if text not in self._loaded:
                self._loaded[text] = self._load(compile_to_cubin(text, self._arch), symbol, shared)
            variants[blocks] = _Function(self._loaded[text], threads, shared, parts)
        return variants[blocks]

    def _load(self, cubin: bytes, symbol: str, shared_bytes: int) -> Any:
        with self.current():
            module = _call(driver.cuModuleLoadData, cubin)
            handle = _call(driver.cuModuleGetFunction, module, symbol.encode())
            limit = driver.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            _call(driver.cuFuncSetAttribute, handle, limit, shared_bytes)
        return handle


@functools.cache
def _device(name: str) -> _Device:
    return _Device(int(name.removeprefix("cuda:")))


class _Arguments:
    """A launch's arguments, as the array of addresses that the driver takes."""

    def __init__(self, launch: Launch) -> None:
        self._values = [
            np.array(value.address, np.uint64)
            if isinstance(value, Buffer)
            else np.array(value).astype(parameter.dtype)
            for parameter, value in zip(launch.source.parameters, launch.arguments, strict=True)
        ]
        self._addresses = np.array([value.ctypes.data for value in self._values], np.uint64)
        self.address = self._addresses.ctypes.data


def run(launch: Launch) -> None:
    device = _device(str(launch.device))
    function, arguments = device.function(*device.variant(launch)), _Arguments(launch)
    if launch.blocks:
        sizes = (
            launch.blocks * function.parts,
            1,
            1,
            function.threads,
            1,
            1,
            function.shared_bytes,
        )
        with device.current():
            _call(
                driver.cuLaunchKernel,
                function.handle,
                *sizes,
                device.stream(),
                arguments.address,
                0,
            )


class Graph:
    """Launches as one CUDA graph, with the memory of their temporaries."""

    def __init__(self, device: str) -> None:
        self._device = _device(device)

    def _own(self, handle: Any, release: Any) -> Any:
        def release_in_context(device: _Device) -> None:
            with device.current():
                # The last replay may still be running.
                driver.cuCtxSynchronize()
                release(handle)

        weakref.finalize(self, release_in_context, self._device).atexit = False
        return handle

    def allocate(self, size: int) -> int:
        with self._device.current():
            return int(self._own(_call(driver.cuMemAlloc, max(size, 1)), driver.cuMemFree))

    def build(self, launches: Sequence[Launch], dependences: Sequence[Sequence[int]]) -> None:
        variants = dict.fromkeys(map(self._device.variant, launches))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(lambda variant: self._device.function(*variant), variants))
        with self._device.current():
            self._graph = self._own(_call(driver.cuGraphCreate, 0), driver.cuGraphDestroy)
            nodes: list[Any] = []
            for launch, earlier in zip(launches, dependences, strict=True):
                nodes.append(self._add_node(launch, [nodes[position] for position in earlier]))
            self._executable = self._own(
                _call(driver.cuGraphInstantiate, self._graph, 0), driver.cuGraphExecDestroy
            )

    def _add_node(self, launch: Launch, after: list[Any]) -> Any:
        function = self._device.function(*self._device.variant(launch))
        arguments = _Arguments(launch)
        node = driver.CUDA_KERNEL_NODE_PARAMS()
        node.func = function.handle
        node.gridDimX, node.gridDimY, node.gridDimZ = launch.blocks * function.parts, 1, 1
        node.blockDimX, node.blockDimY, node.blockDimZ = function.threads, 1, 1
        node.sharedMemBytes = function.shared_bytes
        node.kernelParams = arguments.address
        return _call(driver.cuGraphAddKernelNode, self._graph, after, len(after), node)

    def replay(self) -> None:
        with self._device.current():
            stream = self._device.stream()
            status, _, outer, tips, _, count = _call(driver.cuStreamGetCaptureInfo, stream)
            if status != driver.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE:
                _call(driver.cuGraphLaunch, self._executable, stream)
                return
            # A graph cannot be launched into a capture, but it can become part of one.
            child = _call(driver.cuGraphAddChildGraphNode, outer, tips, count, self._graph)
            flags = driver.CUstreamUpdateCaptureDependencies_flags
            replace = flags.CU_STREAM_SET_CAPTURE_DEPENDENCIES
            _call(driver.cuStreamUpdateCaptureDependencies, stream, [child], None, 1, replace)
