"""Compile tile kernels and PyTorch functions, and run them on the CPU or on a CUDA GPU."""

from . import _core, _frameworks
from ._core import Error
from ._frameworks import explain, segment_set
from ._kernel import Kernel, load
from ._program import Program, empty
from ._settings import settings
from .language._kernel import kernel

__all__ = [
    "Error",
    "Kernel",
    "Program",
    "empty",
    "explain",
    "kernel",
    "load",
    "segment_set",
    "settings",
]
__version__ = _core.version

_frameworks.offer_backend()
