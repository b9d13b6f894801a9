"""Placing arrays on ranks by hand, and converting to and from DTensor."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import _extras
from . import _conversion, _routes, _split
from ._array import Array, mutable
from ._nodes import stored
from ._results import holding
from ._split import Private, Shards, Split, Value, own_node
from ._state import operand_of, value_of


def _dtensors() -> Any:
    """The module that has DTensor and its placements."""
    _extras.import_torch("splitting arrays")
    return importlib.import_module("torch.distributed.tensor")


def _check(placement: Any) -> None:
    kinds = _dtensors()
    if type(placement) is not kinds.Shard and placement not in (kinds.Replicate(), kinds.Partial()):
        raise ValueError(f"a placement is Shard(axis), Replicate() or Partial(), not {placement}")


def _shared(x: Array) -> Value:
    """One that is not split will do only if all ranks turn out to hold the same."""
    value = operand_of(x)
    common = value.local if isinstance(value, Private) else value
    if not _routes.ranks_agree([common]):
        raise ValueError(
            "an array that differs between ranks belongs to one rank, and cannot be placed: "
            "to join the ranks' arrays, use DTensor.from_local and from_dtensor"
        )
    return common


def _shards(placement: Any, shape: Sequence[int], sizes: Sequence[int] | None) -> Shards | None:
    from . import _group

    if not placement.is_shard():
        if sizes is not None:
            raise ValueError(f"{placement} takes no sizes")
        return None
    axis, ranks = normalize_axis_index(placement.dim, len(shape)), _group.size()
    if sizes is None:
        return Shards.like_chunks(axis, shape[axis], ranks)
    if len(sizes) != ranks or min(sizes) < 0 or sum(sizes) != shape[axis]:
        raise ValueError(f"expected {ranks} sizes that add up to {shape[axis]}, but got {sizes}")
    return Shards.of_lengths(axis, sizes)


def distribute(x: Any, /, placement: Any, *, sizes: Sequence[int] | None = None) -> Array:
    """A copy with one of DTensor's placements. `sizes` gives the extent of each rank's shard."""
    from . import _group

    _check(placement)
    value = _shared(_conversion.operand(x))
    builder = _routes.spreader("distribute", value.size)
    placed = builder.place(value, _shards(placement, value.shape, sizes))
    if not placement.is_partial():
        return mutable(holding(placed))
    # The first rank has the only term.
    terms = stored(np.zeros(value.shape, value.dtype)) if _group.rank() else placed.local
    return mutable(holding(builder.partial(terms, value.dtype, placed.depth)))


def placement(x: Any, /) -> Any:
    """As DTensor has it. An array that is not split counts as replicated."""
    kinds, value = _dtensors(), value_of(_conversion.asarray(x))
    if isinstance(value, Split) and value.shards:
        return kinds.Shard(value.shards.axis)
    return kinds.Partial() if isinstance(value, Split) and value.is_partial else kinds.Replicate()


def to_local(x: Any, /) -> Array:
    """This rank's shard or term, or all of an array that is not split.

    The result belongs to this rank, as does all that is computed from it: none of that is split.
    """
    value = operand_of(_conversion.asarray(x))
    _split.evaluate([value])
    return mutable(holding(Private(own_node(value))))


def to_dtensor(x: Any, /) -> Any:
    """On a mesh of all ranks. Shards move if they are not of the sizes that DTensor gives them."""
    torch, dtensors, where = _extras.import_torch("making a DTensor"), _dtensors(), placement(x)
    value = _shared(distribute(x, where) if where.is_shard() else _conversion.operand(x))
    _split.evaluate([value])
    local = own_node(value)
    # Every rank takes the device from the whole, since an empty shard has none of its own.
    place = _routes.spreader("to_dtensor", x.size).operation.site.place
    # A partial sum's terms are wider. Each rank narrows its own, which must not spread.
    narrow = _routes.beside("to_dtensor", local, local.place).cast(local, x.dtype)
    tensor = torch.from_dlpack(holding(narrow)).to(place)
    mesh = dtensors.DeviceMesh.from_group(torch.distributed.group.WORLD, tensor.device.type)
    strides = torch.empty(x.shape, device="meta").stride()
    return dtensors.DTensor.from_local(
        tensor.contiguous(), mesh, [where], shape=torch.Size(x.shape), stride=strides
    )


def from_dtensor(tensor: Any, /) -> Array:
    """It copies the local tensor, as `asarray` does. The mesh must be a line of all ranks."""
    from . import _group

    if tensor.device_mesh.mesh.tolist() != list(range(_group.size())):
        raise ValueError("the mesh must have one dimension, with every rank in order")
    (where,) = tensor.placements
    _check(where)
    local = own_node(value_of(_conversion.asarray(tensor.to_local().detach())))
    shape = tuple(tensor.shape)
    if where.is_partial():
        value = _routes.spreader("from_dtensor", local.size).partial(local, local.dtype, 0)
    else:
        value = Split(local, shape, _shards(where, shape, None), 0)
    return mutable(holding(value))
