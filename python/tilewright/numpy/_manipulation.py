"""Functions that rearrange elements. Most give views."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _creation, _indexing, _routes, _types
from ._array import Array, perform, steps_of
from ._local import with_extent
from ._split import Value
from ._types import NumPyArray, Shape
from ._views import Reshape, apply_all, as_shape


def _ghost(shape: Shape) -> NumPyArray:
    """A contiguous array of elements that have no bytes, but strides as if they had."""
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return np.lib.stride_tricks.as_strided(np.empty(0, "V0"), shape, strides)


def _can_view(x: Array, shape: Shape) -> bool:
    """Whether NumPy could, if the base were contiguous."""
    if x._base is None:
        return True
    ghost = apply_all(steps_of(x), _ghost(x._base.shape))
    try:
        np.reshape(ghost, shape, copy=False)
    except ValueError:
        return False
    return True


def reshape(x: Any, /, shape: int | Sequence[int], *, copy: bool | None = None) -> Array:
    x, extents = _creation.asarray(x), as_shape(shape)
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


def ravel(x: Any, /) -> Array:
    return reshape(x, -1)


def permute_dims(x: Any, /, axes: Sequence[int]) -> Array:
    x = _creation.asarray(x)
    order = normalize_axis_tuple(axes, x.ndim)
    if len(order) != x.ndim:
        raise ValueError(f"{order} is no order of {x.ndim} axes")
    return _indexing.view(x, _indexing.selection(x).permute(order))


def transpose(x: Any, /, axes: Sequence[int] | None = None) -> Array:
    x = _creation.asarray(x)
    if axes is not None:
        return permute_dims(x, axes)
    return _indexing.view(x, _indexing.selection(x).transpose())


def moveaxis(x: Any, source: int | Sequence[int], destination: int | Sequence[int], /) -> Array:
    x = _creation.asarray(x)
    old, new = (normalize_axis_tuple(axes, x.ndim) for axes in (source, destination))
    moved = dict(zip(new, old, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in old)
    return permute_dims(x, [moved[n] if n in moved else next(others) for n in range(x.ndim)])


def swapaxes(x: Any, axis1: int, axis2: int, /) -> Array:
    x = _creation.asarray(x)
    a, b = (normalize_axis_index(axis, x.ndim) for axis in (axis1, axis2))
    return permute_dims(x, [{a: b, b: a}.get(axis, axis) for axis in range(x.ndim)])


def matrix_transpose(x: Any, /) -> Array:
    return swapaxes(x, -1, -2)


def broadcast_to(x: Any, /, shape: int | Sequence[int]) -> Array:
    x = _creation.asarray(x)
    return _indexing.view(x, _indexing.selection(x).broadcast(as_shape(shape)))


def broadcast_arrays(*arrays: Any) -> list[Array]:
    converted = list(map(_creation.asarray, arrays))
    shape = np.broadcast_shapes(*(x.shape for x in converted))
    return [broadcast_to(x, shape) for x in converted]


def meshgrid(*arrays: Any, indexing: str = "xy") -> list[Array]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing is 'xy' or 'ij', and not '{indexing}'")
    rank = len(arrays)
    axes = [1, 0, *range(2, rank)] if indexing == "xy" and rank > 1 else range(rank)
    lines = (reshape(x, with_extent((1,) * rank, a, -1)) for x, a in zip(arrays, axes, strict=True))
    return [x.copy() for x in broadcast_arrays(*lines)]


def _index_along(x: Array, axes: Sequence[int], item: Any, rank: int) -> Array:
    return x[(*(item if axis in axes else slice(None) for axis in range(rank)), ...)]


def expand_dims(x: Any, /, axis: int | Sequence[int] = 0) -> Array:
    x = _creation.asarray(x)
    rank = x.ndim + len(as_shape(axis))
    return _index_along(x, normalize_axis_tuple(axis, rank), None, rank)


def squeeze(x: Any, /, axis: int | Sequence[int] | None = None) -> Array:
    x = _creation.asarray(x)
    ones = [axis for axis, extent in enumerate(x.shape) if extent == 1]
    axes = ones if axis is None else normalize_axis_tuple(axis, x.ndim)
    if not set(axes) <= set(ones):
        raise ValueError(f"cannot squeeze axis {axis} out of an array of shape {x.shape}")
    return _index_along(x, axes, 0, x.ndim)


def flip(x: Any, /, axis: int | Sequence[int] | None = None) -> Array:
    x = _creation.asarray(x)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return _index_along(x, axes, slice(None, None, -1), x.ndim)


def unstack(x: Any, /, *, axis: int = 0) -> tuple[Array, ...]:
    return tuple(moveaxis(x, axis, 0))


def concat(arrays: Sequence[Any], /, axis: int | None = 0) -> Array:
    parts = list(map(ravel if axis is None else _creation.asarray, arrays))
    if not parts:
        raise ValueError("there is nothing to join")
    along = normalize_axis_index(axis or 0, parts[0].ndim)
    if len({(x.ndim, with_extent(x.shape, along, 0)) for x in parts}) > 1:
        shapes = ", ".join(str(x.shape) for x in parts)
        raise ValueError(f"cannot join arrays of shapes {shapes} along axis {along}")

    def in_graph(builder: _routes.Builder, *values: Value) -> Any:
        dtype = _types.result_type(*values)
        return builder.concat([builder.cast(x, dtype) for x in values], along)

    volume = sum(x.size for x in parts)
    return perform("concat", volume, parts, lambda *all: np.concatenate(all, along), in_graph)


def stack(arrays: Sequence[Any], /, axis: int = 0) -> Array:
    return concat([expand_dims(x, axis) for x in arrays], axis)


def roll(x: Any, /, shift: int | Sequence[int], axis: int | Sequence[int] | None = None) -> Array:
    result = x = _creation.asarray(x)
    if axis is None:
        return roll(ravel(x), shift, 0).reshape(x.shape)
    for by, along in np.broadcast(shift, axis):
        along = normalize_axis_index(along, x.ndim)
        cut = -operator.index(by) % max(x.shape[along], 1)
        ends = (slice(cut, None), slice(cut))
        result = concat([_index_along(result, [along], end, x.ndim) for end in ends], along)
    return x.copy() if result is x else result


def take(x: Any, indices: Any, /, axis: int | None = None) -> Array:
    """The indices are computed and checked at once."""
    x, chosen = ravel(x) if axis is None else _creation.asarray(x), _creation.asarray(indices)
    along = normalize_axis_index(axis or 0, x.ndim)
    extent = x.shape[along]
    if chosen.size and chosen.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers, and not {chosen.dtype}")
    shape = (*x.shape[:along], *chosen.shape, *x.shape[along + 1 :])

    def in_numpy(array: NumPyArray, flat: NumPyArray) -> Any:
        return array.take(flat.astype(np.intp, copy=False), along)

    def in_graph(builder: _routes.Builder, value: Value, flat: Value) -> Any:
        # A kernel that met a bad one would take the GPU's context down with it.
        ends = [builder.reduce(end, flat, (0,), False) for end in ("minimum", "maximum")]
        for index in _routes.to_numpy(ends) if chosen.size else ():
            if not -extent <= int(index) < extent:
                raise IndexError(
                    f"index {index} is out of bounds for axis {along} of size {extent}"
                )
        return builder.take(value, flat, along)

    volume = max(x.size, chosen.size, math.prod(shape))
    result = perform("take", volume, [x, ravel(chosen)], in_numpy, in_graph)
    if not shape:
        return result.reshape(())[()]
    return result if result.shape == shape else reshape(result, shape)
