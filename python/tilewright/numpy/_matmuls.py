"""Products of matrices and vectors."""

import functools
import math
from typing import Any

import numpy as np

from . import _creation, _manipulation, _routes
from ._array import Array, perform
from ._local import product_shape
from ._split import Value
from ._types import BFLOAT16, DType, Shape
from ._views import Select


@functools.lru_cache(maxsize=1024)
def _volume(a: Shape, b: Shape) -> int:
    if not a or not b or a[-1] != b[-min(len(b), 2)]:
        raise ValueError(f"cannot multiply matrices of shapes {a} and {b}")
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
    common = BFLOAT16 if a.dtype == b.dtype == BFLOAT16 else dtype
    left = _index(a, None) if len(a.shape) == 1 else a
    right = _index(b, ..., None) if len(b.shape) == 1 else b
    product = builder.matmul(builder.cast(left, common), builder.cast(right, common))
    product = builder.cast(product, dtype)
    kept = [0 if len(x.shape) == 1 else slice(None) for x in (a, b)]
    return _routes.copy(builder, _index(product, ..., *kept)) if 0 in kept else product


def matmul(x1: Any, x2: Any, /) -> Array:
    a, b = _creation.asarray(x1), _creation.asarray(x2)
    return perform("matmul", _volume(a._shape, b._shape), [a, b], np.matmul, _in_graph)


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Array:
    a, b = _creation.asarray(x1), _creation.asarray(x2)
    if a.shape[axis] != b.shape[axis]:
        raise ValueError(f"shapes {a.shape} and {b.shape} differ along axis {axis}")
    if a.ndim != b.ndim:
        # Only the other axes broadcast.
        a, b = (_manipulation.moveaxis(x, axis, -1) for x in (a, b))
        axis = -1
    terms: Array = a * b
    return terms.sum(axis, dtype=terms.dtype)


def outer(x1: Any, x2: Any, /) -> Array:
    product: Array = _creation.asarray(x1).reshape(-1, 1) * _creation.asarray(x2).ravel()
    return product
