"""Running folds and sorts along an axis. NumPy has those of arrays that are split over ranks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .._linalg import sorting
from . import _conversion, _routes, _types, _writes
from ._array import Array
from ._functions import implements
from ._results import holding
from ._state import operand_of
from ._types import BOOL, UnsupportedError


def _lines(x: Any, axis: int | None) -> tuple[Array, int]:
    given = _conversion.operand(x)
    given = given.reshape(-1) if axis is None else given
    if not given.ndim or not given.size:
        raise UnsupportedError("it has no axis or no elements")
    return given, normalize_axis_index(axis or 0, given.ndim)


def _scan(name: str, ufunc: np.ufunc, x: Any, axis: int | None, dtype: Any) -> Array:
    given, along = _lines(x, axis)
    if dtype is None:
        dtype = ufunc.resolve_dtypes((None, given.dtype, None), reduction=True)[2]
    to = _types.resolve(dtype)
    local = _routes.for_gpu(name, given.size, "it takes one pass")
    terms = local.cast(local.cast(_routes.unsplit(operand_of(given)), to), _types.widened(to))
    return holding(local.cast(local.scan(ufunc.__name__, terms, along), to))


def _accumulation(ufunc: np.ufunc) -> Callable[..., Array]:
    def accumulate(x: Any, /, axis: int = 0, dtype: Any = None) -> Array:
        if axis is None:
            raise UnsupportedError("it has no axis")
        return _scan(f"{ufunc.__name__}.accumulate", ufunc, x, axis, dtype)

    return accumulate


def _register_running(ufunc: np.ufunc, old_name: str, name: str) -> None:
    @implements(getattr(np, old_name), getattr(np.ndarray, old_name))
    def flattening(x: Any, /, axis: int | None = None, dtype: Any = None) -> Array:
        return _scan(old_name, ufunc, x, axis, dtype)

    @implements(getattr(np, name))
    def standard(x: Any, /, *, axis: int | None = None, dtype: Any = None) -> Array:
        if axis is None and np.ndim(x) > 1:
            raise UnsupportedError("it has no axis")
        return _scan(name, ufunc, x, axis, dtype)


_register_running(np.add, "cumsum", "cumulative_sum")
_register_running(np.multiply, "cumprod", "cumulative_prod")
for _ufunc in (np.add, np.multiply, np.maximum, np.minimum):
    implements(_ufunc.accumulate)(_accumulation(_ufunc))


def _sorted(name: str, x: Any, axis: int | None, kind: str | None) -> Array:
    """Our sorts are stable, which every kind allows."""
    given, along = _lines(x, axis)
    if kind not in (None, "stable", "quicksort", "mergesort", "heapsort") or given.dtype == BOOL:
        raise UnsupportedError("it is compiled for numbers, and NumPy's kinds of sort")
    length = given.shape[along]
    if length > sorting.LONGEST and (given.ndim > 1 or length > sorting.LONGEST_VECTOR):
        raise UnsupportedError("its rows are too long for one block to sort")
    local = _routes.for_gpu(name, given.size, "its sort takes fewer steps than our network")
    return holding(local.sort(_routes.unsplit(operand_of(given)), along, name == "argsort"))


@implements(np.sort)
def sort(
    x: Any, /, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    return _sorted("sort", x, axis, kind)


@implements(np.argsort, np.ndarray.argsort)
def argsort(
    x: Any, /, axis: int | None = -1, kind: str | None = None, *, stable: bool | None = None
) -> Array:
    return _sorted("argsort", x, axis, kind)


@implements(np.ndarray.sort, writes=True)
def _sort_in_place(
    x: Array, /, axis: int = -1, kind: str | None = None, *, stable: bool | None = None
) -> None:
    _writes.deliver(_sorted("sort", x, axis, kind), x)
