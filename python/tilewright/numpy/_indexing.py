"""Reading parts of arrays: views, and elements that are chosen by other arrays."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._places import CPU
from . import _conversion, _routes
from ._array import Array, blank
from ._functions import Route, implements
from ._results import perform
from ._scalars import Scalar
from ._split import Value
from ._state import at_hand, is_private, regular_steps, root
from ._types import NumPyArray, UnsupportedError
from ._views import Select, Step, is_basic


def selection(x: Array) -> Select:
    """All of `x`. What is made of this goes to `view`."""
    steps = regular_steps(x)
    return steps[-1] if steps and isinstance(steps[-1], Select) else Select.whole(x._shape)


def view(x: Array, step: Step) -> Array:
    """A step takes the place of the last one, if that is of its kind."""
    result, steps = blank(), regular_steps(x)
    result._base = root(x)
    result._steps = (*(steps[:-1] if steps and type(steps[-1]) is type(step) else steps), step)
    result._shape = step.shape
    return result


def as_tuple(key: Any) -> tuple[Any, ...]:
    """An integer scalar gives a view, as Python's integers do."""
    return tuple(
        [
            int(k) if type(k) is Scalar and k.dtype.kind in "iu" and not is_private(k) else k
            for k in (key if type(key) is tuple else (key,))
        ]
    )


def lone_index(key: tuple[Any, ...]) -> tuple[int, Array]:
    """Of a key that has one array, and otherwise only whole slices: its axis, and the array."""
    # A rank that has the arrays at hand does not come here, so none may start a collective.
    if _routes.machine().ranks > 1:
        raise UnsupportedError("it is not split over ranks")
    others = [n for n, k in enumerate(key) if type(k) is not slice or k != slice(None)]
    if len(others) != 1 or not isinstance(key[others[0]], Array | np.ndarray | list):
        raise UnsupportedError("it is compiled for one array of indices, among whole slices")
    return others[0], _conversion.operand(key[others[0]])


def check_bounds(builder: _routes.Builder, flat: Value, axis: int, extent: int) -> None:
    """At once, since a kernel that met a bad index would take the GPU's context down with it."""
    ends = [builder.reduce(end, flat, (0,), False) for end in ("minimum", "maximum")]
    for index in _routes.to_numpy(ends) if flat.size else ():
        if not -extent <= int(index) < extent:
            raise IndexError(f"index {index} is out of bounds for axis {axis} of size {extent}")


@implements(np.take, np.ndarray.take, route=Route.PYTHON)
def take(x: Any, indices: Any, /, axis: int | None = None) -> Any:
    given, chosen = _conversion.operand(x), _conversion.operand(indices)
    given = given.reshape(-1) if axis is None else given
    if chosen.dtype.kind not in "iu" or not given.ndim:
        raise UnsupportedError("it is compiled for indices that are integers")
    along = normalize_axis_index(axis or 0, given.ndim)
    shape = (*given.shape[:along], *chosen.shape, *given.shape[along + 1 :])

    def in_numpy(array: NumPyArray, flat: NumPyArray) -> Any:
        return array.take(flat.astype(np.intp, copy=False), along)

    def in_graph(builder: _routes.Builder, value: Value, flat: Value) -> Any:
        check_bounds(builder, flat, along, value.shape[along])
        return builder.take(value, flat, along)

    volume = max(given.size, chosen.size, math.prod(shape))
    result = perform("take", volume, [given, chosen.reshape(-1)], in_numpy, in_graph)
    if not shape:
        return result[0]
    return result if result.shape == shape else result.reshape(shape)


@implements(np.ndarray.__getitem__)
def _read(x: Array, key: Any, /) -> Any:
    x, key = _conversion.operand(x), as_tuple(key)
    if not is_basic(key):
        if x.device == CPU:
            raise UnsupportedError("NumPy is as quick to gather on the CPU")
        axis, indices = lone_index(key)
        if len(key) > x.ndim:
            raise UnsupportedError("it has too many indices")
        return take(x, indices, axis)
    # If it has been computed meanwhile, the next view need not come here.
    at_hand(root(x))
    result = view(x, selection(x).index(key))
    # As in NumPy, one element is no view, so that two can be swapped.
    return result if result._shape or Ellipsis in key else _conversion.convert(result, x.dtype)
