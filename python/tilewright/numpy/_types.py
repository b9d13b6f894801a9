"""The types of elements, which are NumPy's own."""

import functools
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from .. import _dtypes
from .._linalg.elements import DTYPES

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]
NumPyArray: TypeAlias = np.ndarray[Any, Any]

#: The compiler's description of each type that an array may have.
ELEMENTS = {_dtypes.resolve(name): element for name, element in DTYPES.items()}
BOOL, INT64, FLOAT32, FLOAT64, BFLOAT16 = (
    _dtypes.resolve(name) for name in ("bool", "int64", "float32", "float64", "bfloat16")
)


def resolve(dtype: Any) -> DType:
    resolved = _dtypes.resolve(dtype)
    if resolved not in ELEMENTS:
        raise TypeError(f"arrays hold booleans, integers and real floats, but not {resolved}")
    return resolved


def checked(result: Any) -> Any:
    """What a function of NumPy's gave, if an array may hold that."""
    array = np.asarray(result)
    resolve(array.dtype)
    return array


@functools.cache
def widened(dtype: DType) -> DType:
    """The type in which sums of this one are kept."""
    return np.dtype(ELEMENTS[dtype].widened.name)


def _type_of(x: Any) -> Any:
    """An array's type. Anything else stays as it is."""
    return x if isinstance(x, type) else getattr(x, "dtype", x)


def result_type(*arrays_and_dtypes: Any) -> DType:
    return np.result_type(*map(_type_of, arrays_and_dtypes))


def can_cast(from_: Any, to: Any, /) -> bool:
    return np.can_cast(_type_of(from_), to)


def finfo(type: Any, /) -> Any:
    return ml_dtypes.finfo(_type_of(type))  # type: ignore[no-untyped-call]


def iinfo(type: Any, /) -> Any:
    return np.iinfo(_type_of(type))


def isdtype(dtype: Any, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str):
        # NumPy does not know that bfloat16 is a float.
        return np.isdtype(widened(resolve(dtype)), kind)
    return bool(np.dtype(dtype) == kind)
