"""Products of matrices and vectors."""

import functools
import math
from typing import Any

import numpy as np

from .. import _settings
from .._runtime import report
from . import _conversion, _manipulation, _routes
from ._array import Array
from ._functions import Route, implements
from ._local import library_matmul, product_shape
from ._nodes import Node
from ._results import derived, perform, wrap
from ._split import Value
from ._state import root, to_numpy
from ._types import FLOAT32, FLOAT64, DType, Shape, UnsupportedError, is_bfloat16
from ._views import Select


@functools.lru_cache(maxsize=1024)
def _volume(a: Shape, b: Shape) -> int:
    if not a or not b or a[-1] != b[-min(len(b), 2)]:
        raise ValueError(f"cannot multiply matrices of shapes {a} and {b}")
    if len(a) <= 2 >= len(b):
        return max(map(math.prod, (a, b, a[:-1] + b[1:])))
    shape = product_shape((1, *a), (*b, 1) if len(b) == 1 else b)
    return max(map(math.prod, (a, b, shape)))


@functools.cache
def _result_type(a: DType, b: DType) -> DType:
    return np.matmul.resolve_dtypes((a, b, None))[2]


def _index(x: Value, *key: Any) -> Value:
    return _routes.view(x, Select.whole(x.shape).index(key))


def _in_graph(builder: _routes.Builder, a: Value, b: Value) -> Any:
    dtype = _result_type(a.dtype, b.dtype)
    # NumPy widens these, which changes no product, but would keep them from the tensor cores.
    common = a.dtype if a.dtype == b.dtype and is_bfloat16(a.dtype) else dtype
    left = _index(a, None) if len(a.shape) == 1 else a
    right = _index(b, ..., None) if len(b.shape) == 1 else b
    product = builder.matmul(builder.cast(left, common), builder.cast(right, common))
    product = builder.cast(product, dtype)
    kept = [0 if len(x.shape) == 1 else slice(None) for x in (a, b)]
    return _routes.copy(builder, _index(product, ..., *kept)) if 0 in kept else product


def _suits_the_library(a: Array, b: Array, volume: int) -> bool:
    """On the CPU, a graph gains only if it computes the larger operand, and for the first time."""
    if a.dtype != b.dtype or a.dtype not in (FLOAT32, FLOAT64):
        return False
    larger = root(a if a.size > b.size else b)._value
    if type(larger) is Node and larger.op and not larger.was_computed:
        return False
    has_limit = _settings.current().limits.max_eager_volume > 0
    return has_limit and _routes.is_compiled_on_own_cpu(volume)


@implements(np.matmul, route=Route.PRODUCT)
def matmul(x1: Any, x2: Any, /) -> Array:
    a, b = _conversion.operand(x1), _conversion.operand(x2)
    volume = _volume(a._shape, b._shape)
    if _suits_the_library(a, b, volume):
        report.record_fallback(
            "matmul", "its operands are stored, and the library reads them there"
        )
        return derived(wrap(library_matmul(to_numpy(a), to_numpy(b))), [a, b])
    return perform("matmul", volume, [a, b], np.matmul, _in_graph)


@implements(np.ndarray.__matmul__)
def _operator(x: Array, other: Any, /) -> Array:
    _conversion.refuse_rivals(other)
    return matmul(x, other)


@implements(np.ndarray.__rmatmul__)
def _reflected(x: Array, other: Any, /) -> Array:
    _conversion.refuse_rivals(other)
    return matmul(other, x)


@implements(np.dot, np.ndarray.dot, route=Route.PRODUCT)
def dot(x1: Any, x2: Any, /) -> Array:
    a, b = _conversion.operand(x1), _conversion.operand(x2)
    if not a.ndim or b.ndim not in (1, 2) or is_bfloat16(a.dtype) or is_bfloat16(b.dtype):
        raise UnsupportedError("it is compiled where it means a matmul")
    return matmul(a, b)


@implements(np.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    a, b = _conversion.operand(x1), _conversion.operand(x2)
    if not -min(a.ndim, b.ndim) <= axis < min(a.ndim, b.ndim):
        raise UnsupportedError("an operand lacks the axis")
    if a.shape[axis] != b.shape[axis]:
        raise ValueError(f"shapes {a.shape} and {b.shape} differ along axis {axis}")
    if a.ndim != b.ndim:
        # Only the other axes broadcast.
        a, b = (_manipulation.moveaxis(x, axis, -1) for x in (a, b))
        axis = -1
    terms = a * b
    return terms.sum(axis, dtype=terms.dtype)


@implements(np.outer, route=Route.PYTHON)
def outer(x1: Any, x2: Any, /) -> Array:
    product: Array = _conversion.operand(x1).reshape(-1, 1) * _conversion.operand(x2).ravel()
    return product
