"""Load tile kernels, and launch them on the CPU or on a CUDA GPU."""

from . import _core
from ._core import Error
from ._kernel import Kernel, load
from ._program import Program, empty
from ._settings import settings

__all__ = ["Error", "Kernel", "Program", "empty", "load", "settings"]
__version__ = _core.version
