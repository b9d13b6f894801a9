"""The CUDA driver and NVRTC, whose failures become exceptions."""

from typing import Any

from . import _extras
from ._core import Error

try:
    from cuda.bindings import driver, nvrtc
except ImportError as error:
    raise _extras.missing("running on a GPU", "cuda-bindings", "cuda") from error

__all__ = ["call", "count_gpus", "driver", "nvrtc", "nvrtc_version"]


def call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != 0:
        raise Error(f"{function.__name__} failed: {status.name}")
    return results[0] if len(results) == 1 else results


def count_gpus() -> int:
    """Starts the driver. The bindings look for its library only now."""
    try:
        (status,) = driver.cuInit(0)
    except (RuntimeError, OSError) as error:
        raise Error(
            "running on a GPU needs NVIDIA's driver, which was not found; pip cannot install it"
        ) from error
    if status == driver.CUresult.CUDA_ERROR_NO_DEVICE:
        return 0
    if status != 0:
        raise Error(f"NVIDIA's driver is installed, but does not start: {status.name}")
    return int(call(driver.cuDeviceGetCount))


def nvrtc_version() -> str:
    try:
        _, *version = nvrtc.nvrtcVersion()
    except (RuntimeError, OSError) as error:
        raise _extras.missing("compiling for a GPU", "nvidia-cuda-nvrtc", "cuda") from error
    return str(version)
