"""The CUDA driver and NVRTC, whose failures become exceptions."""

from typing import Any

from ._core import Error

try:
    from cuda.bindings import driver, nvrtc
except ImportError as missing:
    raise Error(
        "running on a GPU needs the cuda-bindings package: pip install 'tilewright[cuda]'"
    ) from missing

__all__ = ["call", "driver", "nvrtc"]


def call(function: Any, *arguments: Any) -> Any:
    status, *results = function(*arguments)
    if status != 0:
        raise Error(f"{function.__name__} failed: {status.name}")
    return results[0] if len(results) == 1 else results
