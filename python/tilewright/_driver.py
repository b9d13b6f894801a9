"""The CUDA driver and NVRTC, whose failures become exceptions."""

import os
from typing import Any

from . import _extras
from ._core import Error, forked_message

try:
    from cuda.bindings import driver, nvrtc
except ImportError as error:
    raise _extras.missing("running on a GPU", "cuda-bindings", "cuda") from error

__all__ = ["call", "count_gpus", "driver", "is_forked", "nvrtc", "nvrtc_version"]


#: The process in which we started the driver.
_starter: int | None = None


def is_forked() -> bool:
    """If so, the driver's handles are another process's."""
    return _starter not in (None, os.getpid())


def call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != 0:
        raise Error(forked_message if is_forked() else f"{function.__name__} failed: {status.name}")
    return results[0] if len(results) == 1 else results


def count_gpus() -> int:
    """Starts the driver. The bindings look for its library only now."""
    global _starter
    if is_forked():
        raise Error(forked_message)
    try:
        (status,) = driver.cuInit(0)
    except (RuntimeError, OSError) as error:
        raise Error(
            "running on a GPU needs NVIDIA's driver, which was not found; pip cannot install it"
        ) from error
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        return 0
    if status == driver.CUresult.CUDA_ERROR_NOT_INITIALIZED:
        # Another library had started it before the fork.
        raise Error(forked_message)
    if status != 0:
        raise Error(f"NVIDIA's driver is installed, but does not start: {status.name}")
    _starter = os.getpid()
    needed, (major, rest) = nvrtc_version()[0], divmod(call(driver.cuDriverGetVersion), 1000)
    if major < needed:
        raise Error(
            f"NVIDIA's driver is too old: it supports CUDA {major}.{rest // 10}, but the installed "
            f"NVRTC compiles for CUDA {needed}"
        )
    return int(call(driver.cuDeviceGetCount))


def nvrtc_version() -> list[int]:
    try:
        _, *version = nvrtc.nvrtcVersion()
    except (RuntimeError, OSError) as error:
        raise _extras.missing("compiling for a GPU", "nvidia-cuda-nvrtc", "cuda") from error
    return list(version)
