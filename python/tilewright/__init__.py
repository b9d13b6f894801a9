"""Load tile kernels or compile PyTorch functions, and run them on the CPU or on a CUDA GPU."""

from . import _core, _frameworks
from ._core import Error
from ._frameworks import explain, segment_set
from ._kernel import Kernel, load
from ._program import Program, empty
from ._settings import settings

__all__ = ["Error", "Kernel", "Program", "empty", "explain", "load", "segment_set", "settings"]
__version__ = _core.version

_frameworks.offer_backend()
