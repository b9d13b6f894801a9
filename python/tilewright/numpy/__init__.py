"""NumPy's names, for arrays whose large operations are fused and compiled.

Every public name of NumPy is here, with its submodules. What is not compiled runs in NumPy.
"""

import sys as _sys
from typing import Any as _Any

import numpy as _np

from . import _floor  # noqa: F401

# isort: split
# These register their functions.
from . import (  # noqa: F401
    _creation,
    _dispatch,
    _indexing,
    _manipulation,
    _matmuls,
    _mirrors,
    _operators,
    _ordering,
    _statistics,
    _types,
)
from ._array import Array, ndarray
from ._distribution import distribute, from_dtensor, placement, to_dtensor, to_local
from ._elementwise import erf
from ._inspection import finfo, iinfo
from ._state import evaluate

# fmt: off
__all__ = [
    "Array", "bfloat16", "distribute", "erf", "evaluate", "finfo", "from_dtensor", "iinfo",
    "ndarray", "placement", "to_dtensor", "to_local",
]
# fmt: on
__all__ += sorted(set(_np.__all__) - set(__all__))

#: The last version whose test suite has been run. Some of its functions are NumPy's.
__array_api_version__ = min(_np.__array_api_version__, "2024.12")
__array_namespace_info__ = _np.__array_namespace_info__


def __getattr__(name: str) -> _Any:
    if name == "bfloat16":
        return _types.resolve(name).type
    return _mirrors.attribute_of(_np, name, globals())


def __dir__() -> list[str]:
    return __all__


_dispatch.install()
_sys.meta_path.append(_mirrors.SubmoduleFinder())
