"""Questions about types and shapes. None needs an array's elements, and all know bfloat16."""

import math
import sys
from typing import Any

import numpy as np

from . import _types
from ._array import Array
from ._functions import Route, implements
from ._types import FLOAT32, DType, Shape, is_bfloat16


def _type_of(x: Any) -> Any:
    """An array's type. Anything else stays as it is."""
    return x.dtype if isinstance(x, Array | np.ndarray) else x


def _ours(x: object) -> Array:
    if not isinstance(x, Array):
        raise _types.UnsupportedError("its operand is not one of our arrays")
    return x


@implements(np.result_type, route=Route.PYTHON)
def result_type(*arrays_and_dtypes: Any) -> DType:
    return np.result_type(*map(_type_of, arrays_and_dtypes))


@implements(np.can_cast, route=Route.PYTHON)
def can_cast(from_: Any, to: Any, /, casting: Any = "safe") -> bool:
    return np.can_cast(_type_of(from_), to, casting)


def finfo(dtype: Any) -> Any:
    given = np.dtype(_type_of(dtype))
    return (sys.modules["ml_dtypes"] if is_bfloat16(given) else np).finfo(given)


def iinfo(int_type: Any) -> Any:
    return np.iinfo(_type_of(int_type))


@implements(np.isdtype, route=Route.PYTHON)
def isdtype(dtype: Any, kind: Any) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if isinstance(kind, str):
        return np.isdtype(FLOAT32 if is_bfloat16(np.dtype(dtype)) else dtype, kind)
    return bool(np.dtype(dtype) == kind)


@implements(np.shape)
def shape(x: Any, /) -> Shape:
    return _ours(x)._shape


@implements(np.ndim)
def ndim(x: Any, /) -> int:
    return len(shape(x))


@implements(np.size)
def size(x: Any, /) -> int:
    return math.prod(shape(x))
