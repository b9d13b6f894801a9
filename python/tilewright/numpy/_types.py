"""The types of elements, which are NumPy's own."""

import functools
from typing import Any, TypeAlias

import numpy as np

from .. import _dtypes
from .._linalg import elements
from .._linalg.elements import DTYPES

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
NumPyArray: TypeAlias = np.ndarray[Any, Any]

MOST_AXES = 24
BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("bool", "int64", "float32", "float64"))
#: Importing bfloat16 can take a second, so only a program that names it pays for that.
_NUMPYS_OWN = frozenset(np.dtype(name) for name in DTYPES if name != "bfloat16")


def is_bfloat16(dtype: DType) -> bool:
    return dtype.type.__name__ == "bfloat16"


def is_compiled(dtype: DType) -> bool:
    return dtype in _NUMPYS_OWN or is_bfloat16(dtype)


@functools.cache
def element_of(dtype: DType) -> elements.DType:
    """The compiler's description of a type that kernels take."""
    return DTYPES[dtype.name]


class UnsupportedError(TypeError):
    """A call is not compiled, and runs in NumPy. The message is the reason that reports give."""


def require_compiled(*dtypes: DType) -> None:
    for dtype in dtypes:
        if not is_compiled(dtype):
            raise UnsupportedError(f"no kernel takes {dtype.type.__name__}")


def require_few_axes(*shapes: Shape) -> None:
    if max(map(len, shapes)) > MOST_AXES:
        raise UnsupportedError(f"no kernel takes more than {MOST_AXES} axes")


def resolve(dtype: Any) -> DType:
    resolved = _dtypes.resolve(dtype)
    require_compiled(resolved)
    return resolved


@functools.cache
def widened(dtype: DType) -> DType:
    """The type in which sums of this one are kept."""
    return np.dtype(element_of(dtype).widened.name)
