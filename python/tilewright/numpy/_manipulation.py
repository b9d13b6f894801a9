"""Functions that rearrange elements. Most give views."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _conversion, _indexing, _inspection, _routes
from ._array import ACCESSORS, Array
from ._functions import Route, implements
from ._local import with_extent
from ._results import perform
from ._split import Value
from ._state import regular_steps
from ._types import NumPyArray, Shape, UnsupportedError
from ._views import Reshape, apply_all, as_shape, c_strides


def _can_view(x: Array, shape: Shape, *, must_be_dense: bool = False) -> bool:
    """Whether NumPy could, if the base were contiguous."""
    base = x._base
    if base is None:
        return True
    # Its elements have no bytes, but strides as if they had.
    empty: NumPyArray = np.empty(0, "V0")
    whole = np.lib.stride_tricks.as_strided(empty, base._shape, c_strides(base._shape))
    ghost = apply_all(regular_steps(x), whole)
    try:
        reshaped = np.reshape(ghost, shape, copy=False)
    except ValueError:
        return False
    return not must_be_dense or x.size < 2 or reshaped.strides == (1,)


@implements(np.reshape)
def reshape(x: Any, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Array:
    x, extents = _conversion.operand(x), as_shape(shape)
    size, known = x.size, math.prod(extents)
    if extents.count(-1) == 1 and known < 0 and size % known == 0:
        extents = with_extent(extents, extents.index(-1), size // -known)
    if math.prod(extents) != size or min(extents, default=0) < 0:
        raise ValueError(f"cannot reshape an array of shape {x.shape} to {as_shape(shape)}")
    if copy or not _can_view(x, extents):
        if copy is False:
            raise ValueError("the array cannot be reshaped without a copy")
        x = x.copy()
    return _indexing.view(x, Reshape(extents))


@implements(np.ndarray.reshape)
def _reshape_method(x: Array, /, *shape: Any, copy: bool | None = None) -> Array:
    return reshape(x, shape[0] if len(shape) == 1 else shape, copy=copy)


@implements(np.ravel, np.ndarray.ravel)
def ravel(x: Any, /) -> Array:
    x = _conversion.operand(x)
    return reshape(x, x.size, copy=not _can_view(x, (x.size,), must_be_dense=True))


@implements(np.ndarray.flatten)
def _flatten(x: Array, /) -> Array:
    return reshape(x, x.size, copy=True)


def permute_dims(x: Any, /, axes: Sequence[int]) -> Array:
    x = _conversion.operand(x)
    order = normalize_axis_tuple(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"{order} is no order of {x.ndim} axes")
    return _indexing.view(x, _indexing.selection(x).permute(order))


@implements(np.transpose, ACCESSORS["T"])
def transpose(x: Any, /, axes: Sequence[int] | None = None) -> Array:
    x = _conversion.operand(x)
    if axes is not None:
        return permute_dims(x, axes)
    return _indexing.view(x, _indexing.selection(x).transpose())


@implements(np.ndarray.transpose)
def _transpose_method(x: Array, /, *axes: Any) -> Array:
    is_listed = len(axes) == 1 and not isinstance(axes[0], int | np.integer)
    return transpose(x, axes[0] if is_listed else axes or None)


@implements(np.moveaxis)
def moveaxis(x: Any, source: int | Sequence[int], destination: int | Sequence[int], /) -> Array:
    x = _conversion.operand(x)
    old, new = (normalize_axis_tuple(axes, x.ndim) for axes in (source, destination))
    moved = dict(zip(new, old, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in old)
    return permute_dims(x, [moved[n] if n in moved else next(others) for n in range(x.ndim)])


@implements(np.swapaxes, np.ndarray.swapaxes)
def swapaxes(x: Any, axis1: int, axis2: int, /) -> Array:
    x = _conversion.operand(x)
    a, b = (normalize_axis_index(axis, x.ndim) for axis in (axis1, axis2))
    return permute_dims(x, [{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


@implements(np.matrix_transpose, ACCESSORS["mT"])
def matrix_transpose(x: Any, /) -> Array:
    return swapaxes(x, -1, -2)


@implements(np.broadcast_to)
def broadcast_to(x: Any, /, shape: int | Sequence[int]) -> Array:
    x = _conversion.operand(x)
    return _indexing.view(x, _indexing.selection(x).broadcast(as_shape(shape)))


@implements(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> tuple[Array, ...]:
    converted = list(map(_conversion.operand, arrays))
    shape = np.broadcast_shapes(*(x.shape for x in converted))
    return tuple([broadcast_to(x, shape) for x in converted])


@implements(np.meshgrid, route=Route.PYTHON)
def meshgrid(*arrays: Any, indexing: str = "xy") -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is 'xy' or 'ij', and not '{indexing}'")
    rank = len(arrays)
    axes = [1, 0, *range(2, rank)] if indexing == "xy" and rank > 1 else range(rank)
    lines = (reshape(x, with_extent((1,) * rank, a, -1)) for x, a in zip(arrays, axes, strict=True))
    return tuple([x.copy() for x in broadcast_arrays(*lines)])


def _index_along(x: Array, axes: Sequence[int], item: Any, rank: int) -> Array:
    key = (*(item if axis in axes else slice(None) for axis in range(rank)), ...)
    return _indexing.view(x, _indexing.selection(x).index(key))


@implements(np.expand_dims)
def expand_dims(x: Any, /, axis: int | Sequence[int] = 0) -> Array:
    x = _conversion.operand(x)
    rank = x.ndim + len(as_shape(axis))
    return _index_along(x, normalize_axis_tuple(axis, rank), None, rank)


@implements(np.squeeze, np.ndarray.squeeze)
def squeeze(x: Any, /, axis: int | Sequence[int] | None = None) -> Array:
    x = _conversion.operand(x)
    ones = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    axes = ones if axis is None else normalize_axis_tuple(axis, x.ndim)
    if not set(axes) <= set(ones):
        raise ValueError(f"cannot squeeze axis {axis} out of an array of shape {x.shape}")
    return _index_along(x, axes, 0, x.ndim)


@implements(np.flip)
def flip(x: Any, /, axis: int | Sequence[int] | None = None) -> Array:
    x = _conversion.operand(x)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return _index_along(x, axes, slice(None, None, -1), x.ndim)


@implements(np.unstack)
def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(moveaxis(x, axis, 0))


def _operands(arrays: object) -> list[Array]:
    if not isinstance(arrays, Sequence | Array | np.ndarray):
        raise UnsupportedError("its operands are not in a sequence")
    return list(map(_conversion.operand, arrays))


@implements(np.concat)
def concat(arrays: Sequence[Any], /, axis: int | None = 0) -> Array:
    parts = [ravel(x) if axis is None else x for x in _operands(arrays)]
    if not parts:
        raise ValueError("there is nothing to join")
    along = normalize_axis_index(axis or 0, parts[0].ndim)
    if len({(x.ndim, with_extent(x.shape, along, 0)) for x in parts}) > 1:
        shapes = ", ".join(str(x.shape) for x in parts)
        raise ValueError(f"cannot join arrays of shapes {shapes} along axis {along}")

    def in_graph(builder: _routes.Builder, *values: Value) -> Any:
        dtype = _inspection.result_type(*values)
        return builder.concat([builder.cast(x, dtype) for x in values], along)

    volume = sum(x.size for x in parts)
    return perform("concat", volume, parts, lambda *all: np.concatenate(all, along), in_graph)


@implements(np.stack)
def stack(arrays: Sequence[Any], /, axis: int = 0) -> Array:
    return concat([expand_dims(x, axis) for x in _operands(arrays)], axis)


@implements(np.roll)
def roll(x: Any, /, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Array:
    result = x = _conversion.operand(x)
    if axis is None:
        return reshape(roll(ravel(x), shift, 0), x.shape)
    for by, along in np.broadcast(shift, axis):
        along = normalize_axis_index(along, x.ndim)
        cut = -operator.index(by) % max(x.shape[along], 1)
        ends = (slice(cut, None), slice(cut))
        result = concat([_index_along(result, [along], end, x.ndim) for end in ends], along)
    return x.copy() if result is x else result
