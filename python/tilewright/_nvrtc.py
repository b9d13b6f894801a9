"""Compiling CUDA C++. This needs NVRTC, but no GPU."""

import contextvars
import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from ._cache import cached
from ._core import Error
from ._driver import call, nvrtc, nvrtc_version
from ._progress import Progress


def compile_all(jobs: Sequence[tuple[str, str]]) -> list[bytes | str]:
    """For each source and architecture: a cubin, or else NVRTC's complaint."""
    version = str(nvrtc_version())

    def compile_one(text: str, arch: str) -> bytes | str:
        options = [f"--gpu-architecture={arch}", "--std=c++17"]
        try:
            return cached([version, *options, text], lambda: _compile(text, options))
        except Error as error:
            return str(error)
        finally:
            progress.advance()

    with (
        Progress("compiling kernels", len(jobs)) as progress,
        ThreadPoolExecutor(os.cpu_count()) as pool,
    ):
        # The workers need the caller's settings.
        calls = (functools.partial(compile_one, *job) for job in jobs)
        futures = [pool.submit(contextvars.copy_context().run, each) for each in calls]
        return [future.result() for future in futures]


def _compile(text: str, options: Sequence[str]) -> bytes:
    program = call(nvrtc.nvrtcCreateProgram, text.encode(), b"kernel.cu", 0, [], [])
    try:
        if nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])[0] != 0:
            log = bytearray(call(nvrtc.nvrtcGetProgramLogSize, program))
            call(nvrtc.nvrtcGetProgramLog, program, log)
            raise Error(f"NVRTC refused the generated code:\n{log.decode(errors='replace')}")
        cubin = bytearray(call(nvrtc.nvrtcGetCUBINSize, program))
        call(nvrtc.nvrtcGetCUBIN, program, cubin)
        return bytes(cubin)
    finally:
        nvrtc.nvrtcDestroyProgram(program)
