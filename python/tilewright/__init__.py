"""Load tile kernels, and launch them on the CPU or on a CUDA GPU."""

from . import _core
from ._core import Error
from ._kernel import Kernel, load
from ._program import Program, empty

__all__ = ["Error", "Kernel", "Program", "empty", "load"]
__version__ = _core.version
