"""Reductions along axes. Those of 16-bit floats are kept in float32, on every route."""

import builtins
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .._linalg import search
from . import _conversion, _elementwise, _routes
from ._array import Array
from ._functions import function_for, implements
from ._results import perform
from ._split import Value
from ._types import (
    BOOL,
    FLOAT64,
    INT64,
    DType,
    NumPyArray,
    Shape,
    UnsupportedError,
    element_of,
    resolve,
    widened,
)
from ._views import Reshape

Axes: TypeAlias = int | Sequence[int] | None

_normalise = functools.lru_cache(maxsize=1024)(normalize_axis_tuple)


def _register(name: str, function: Callable[..., Array]) -> Callable[..., Array]:
    function.__name__ = name
    return implements(getattr(np, name), getattr(np.ndarray, name))(function)


def _axes(x: Array, axis: Axes) -> Shape:
    rank = len(x._shape)
    if axis is None:
        return tuple(range(rank))
    if not rank and axis in (0, -1):
        raise UnsupportedError("it has no axis")
    return _normalise(tuple(axis) if isinstance(axis, list) else axis, rank)


def _length(shape: Shape, axes: Shape) -> int:
    return math.prod([shape[axis] for axis in axes])


@functools.cache
def _sum_type(dtype: DType) -> DType:
    return np.add.resolve_dtypes((None, dtype, None), reduction=True)[2]


def _mean_type(x: Array, dtype: Any) -> DType:
    if dtype is not None:
        if not element_of(resolve(dtype)).is_float:
            raise UnsupportedError("it is compiled for a result of floats")
        return resolve(dtype)
    return x.dtype if element_of(x.dtype).is_float else FLOAT64


def _fold(name: str, ufunc: np.ufunc, x: Array, axis: Axes, dtype: DType, keepdims: bool) -> Array:
    axes, wide = _axes(x, axis), widened(dtype)
    if ufunc.identity is None and 0 in x._shape and not _length(x._shape, axes):
        raise ValueError(f"an axis of no elements has no {name}")

    def in_numpy(array: NumPyArray) -> Any:
        if wide == dtype:
            return ufunc.reduce(array, axes, dtype, keepdims=keepdims)
        return ufunc.reduce(array.astype(dtype), axes, wide, keepdims=keepdims).astype(dtype)

    def in_graph(builder: _routes.Builder, value: Value) -> Any:
        # On booleans, a sum is "or" and a product is "and".
        combiner = {"any": "maximum", "all": "minimum"}.get(name, ufunc.__name__)
        terms = builder.cast(builder.cast(value, dtype), wide)
        return builder.cast(builder.reduce(combiner, terms, axes, keepdims), dtype)

    return perform(name, math.prod(x._shape), [x], in_numpy, in_graph)


def _total(name: str, ufunc: np.ufunc) -> Callable[..., Array]:
    def function(
        x: Any, /, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False
    ) -> Array:
        x = _conversion.operand(x)
        result = _sum_type(x.dtype) if dtype is None else resolve(dtype)
        return _fold(name, ufunc, x, axis, result, keepdims)

    return _register(name, function)


def _extreme(name: str, ufunc: np.ufunc, dtype: DType | None = None) -> Callable[..., Array]:
    def function(x: Any, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
        x = _conversion.operand(x)
        return _fold(name, ufunc, x, axis, x.dtype if dtype is None else dtype, keepdims)

    return _register(name, function)


sum, prod = _total("sum", np.add), _total("prod", np.multiply)
max, min = _extreme("max", np.maximum), _extreme("min", np.minimum)
any, all = _extreme("any", np.logical_or, BOOL), _extreme("all", np.logical_and, BOOL)
implements(np.amax)(max)
implements(np.amin)(min)


def _register_fold(ufunc: np.ufunc, function: Callable[..., Array], identity: float) -> None:
    @implements(ufunc.reduce)
    def reduce(x: Any, /, axis: Axes = 0, *, keepdims: bool = False) -> Array:
        return function(x, axis, keepdims=keepdims)

    for owner in (np, np.ndarray):
        function_for(getattr(owner, function.__name__))._fold = ufunc, identity


_register_fold(np.add, sum, 0)
_register_fold(np.multiply, prod, 1)
_register_fold(np.maximum, max, -math.inf)
_register_fold(np.minimum, min, math.inf)


def _average(
    builder: _routes.Builder, x: Value, axes: Shape, keepdims: bool, correction: float = 0
) -> Value:
    count = builtins.max(_length(x.shape, axes) - correction, 0)
    return _elementwise.build(
        builder, "divide", builder.reduce("add", x, axes, keepdims), float(count)
    )


@implements(np.mean, np.ndarray.mean)
def mean(x: Any, /, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> Array:
    x = _conversion.operand(x)
    axes, result = _axes(x, axis), _mean_type(x, dtype)
    wide = widened(result)

    def in_numpy(array: NumPyArray) -> Any:
        return array.mean(axes, wide, keepdims=keepdims).astype(result, copy=False)

    def in_graph(builder: _routes.Builder, value: Value) -> Any:
        return builder.cast(_average(builder, builder.cast(value, wide), axes, keepdims), result)

    return perform("mean", x.size, [x], in_numpy, in_graph)


def _spread(name: str) -> Callable[..., Array]:
    def function(
        x: Any,
        /,
        axis: Axes = None,
        dtype: Any = None,
        *,
        correction: float = 0,
        ddof: float = 0,
        keepdims: bool = False,
    ) -> Array:
        if correction and ddof:
            raise ValueError("correction and ddof are the same thing: give only one")
        x = _conversion.operand(x)
        axes, result, less = _axes(x, axis), _mean_type(x, dtype), correction or ddof
        wide = widened(result)

        def in_numpy(array: NumPyArray) -> Any:
            method = getattr(array.astype(wide, copy=False), name)
            return method(axes, ddof=less, keepdims=keepdims).astype(result, copy=False)

        def in_graph(builder: _routes.Builder, value: Value) -> Any:
            compute = functools.partial(_elementwise.build, builder)
            value = builder.cast(value, wide)
            deviation = compute("subtract", value, _average(builder, value, axes, True))
            variance = _average(builder, compute("square", deviation), axes, keepdims, less)
            return builder.cast(compute("sqrt", variance) if name == "std" else variance, result)

        return perform(name, x.size, [x], in_numpy, in_graph)

    return _register(name, function)


var, std = _spread("var"), _spread("std")


def _search(name: str, combiner: str) -> Callable[..., Array]:
    key_of = functools.partial(search.key_of, combiner)

    def function(x: Any, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
        x = _conversion.operand(x)
        axes = _axes(x, axis)
        length = _length(x.shape, axes)
        if not length:
            raise ValueError(f"an axis of no elements has no {name}")

        def in_graph(builder: _routes.Builder, value: Value) -> Any:
            row = Reshape(tuple([n if a in axes else 1 for a, n in enumerate(value.shape)]))
            positions = builder.count(range(length)).view(row)
            if length <= search.POSITIONS and search.fits_key(element_of(value.dtype)):
                types = value.dtype, INT64
                keys = builder.map(key_of, [value, positions], types, value.shape, INT64)
                best = builder.reduce("maximum", keys, axes, keepdims)
                return builder.map(search.position_in, [best], (INT64,), best.shape, INT64)
            compute = functools.partial(_elementwise.build, builder)
            best = builder.reduce(combiner, value, axes, True)
            # A NaN is the extreme of any row that has one.
            is_found = compute("logical_or", compute("equal", value, best), compute("isnan", value))
            found = compute("where", is_found, positions, length - 1)
            return builder.reduce("minimum", found, axes, keepdims)

        def in_numpy(array: NumPyArray) -> Any:
            wide = array.astype(widened(array.dtype), copy=False)
            return getattr(wide, name)(axis, keepdims=keepdims)

        return perform(name, x.size, [x], in_numpy, in_graph)

    return _register(name, function)


argmax, argmin = _search("argmax", "maximum"), _search("argmin", "minimum")
