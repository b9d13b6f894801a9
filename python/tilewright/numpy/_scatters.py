"""Writes and sums at positions that an array gives."""

from . import _indexing, _routes
from ._array import Array
from ._local import with_extent
from ._results import holding
from ._state import values_of
from ._types import BOOL, UnsupportedError
from ._views import Reshape


def scatter(combiner: str, x: Array, axis: int, indices: Array, updates: Array) -> Array:
    """A copy of `x`, with each update combined with the slice along `axis` that its index names."""
    if indices.dtype.kind not in "iu" or axis >= x.ndim or (combiner, x.dtype) == ("add", BOOL):
        raise UnsupportedError("it is compiled for indices that are integers")
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    if updates.ndim > len(shape) or not x.size or not indices.size:
        raise UnsupportedError("it has no elements, or updates with too many axes")
    spread = _indexing.view(updates, _indexing.selection(updates).broadcast(shape))
    local = _routes.for_gpu("scatter", max(x.size, spread.size), "it writes in place")
    base, index, terms = map(_routes.unsplit, values_of([x, indices, spread]))
    index = index.view(Reshape((index.size,)))
    _indexing.check_bounds(local, index, axis, x.shape[axis])
    terms = local.cast(terms.view(Reshape(with_extent(x.shape, axis, index.size))), x.dtype)
    return holding(local.scatter(combiner, base, axis, index, terms))
