"""Ops that look elements up at computed positions."""

from collections.abc import Sequence
from typing import Any

import torch

from ..._linalg import views
from ..._linalg.elements import INDEX
from ..._linalg.function import Tensor
from ..._linalg.scalars import (
    Scalar,
    UnsupportedError,
    element,
    extent,
    from_either_end,
    lookup,
    position,
    positions,
    where,
)
from ..._linalg.sizes import product
from ..._linalg.ufuncs import fmod
from .registry import Op, lowers


@lowers("embedding", is_sizeless=True)
def _embedding(op: Op, table: Tensor, rows: Tensor, *_: object) -> Scalar:
    return lookup(table, [element(rows, range(-rows.rank - 1, -1)), position(-1)])


@lowers("index_select.default", is_sizeless=True)
def _index_select(op: Op, x: Tensor, axis: int, index: Tensor) -> Scalar:
    return select_by(x, axis, index)


def select_by(x: Tensor, axis: int, index: Tensor) -> Scalar:
    x, indices = views.at_least_1d(x), positions(max(x.rank, 1))
    indices[axis] = element(index, [axis % x.rank - x.rank] * index.rank)
    return lookup(x, indices)


@lowers("gather.default", is_sizeless=True)
def _gather(op: Op, x: Tensor, axis: int, index: Tensor, sparse_grad: bool = False) -> Scalar:
    x, indices = views.at_least_1d(x), positions(max(x.rank, 1))
    indices[axis] = element(index)
    return lookup(x, indices)


@lowers("take", is_sizeless=True)
def _take(op: Op, x: Tensor, index: Tensor) -> Scalar:
    count = product(x.shape)
    return lookup(views.reshape(x, (count,)), [from_either_end(element(index), count)])


@lowers("index.Tensor", "_unsafe_index.Tensor")
def _index(op: Op, x: Tensor, given: Sequence[Tensor | None]) -> Scalar:
    return index_by(x, given, op.result.rank)


def index_by(x: Tensor, given: Sequence[Tensor | None], rank: int) -> Scalar:
    """`x[given]`, which has this rank."""
    chosen = {axis: index for axis, index in enumerate(given) if index}
    if any(index.dtype.kind != "signed" for index in chosen.values()):
        raise UnsupportedError("it is indexed by a mask")
    # The indices' dimensions take the place of the indexed ones if those are adjacent, and
    # otherwise come first.
    first = min(chosen) if max(chosen) - min(chosen) < len(chosen) else 0
    axes, shared = range(-rank, 0), max(index.rank for index in chosen.values())
    theirs = axes[first : first + shared]
    others = (axis for axis in axes if axis not in theirs)
    indices = [
        from_either_end(element(index, theirs[shared - index.rank :]), length)
        if (index := chosen.get(axis))
        else position(next(others))
        for axis, length in enumerate(x.shape)
    ]
    return lookup(x, indices)


@lowers("flip")
def _flip(op: Op, x: Tensor, axes: Sequence[int]) -> Scalar:
    indices = positions(x.rank)
    for axis in axes if x.rank else ():
        indices[axis] = extent(x.shape[axis] - 1) - indices[axis]
    return lookup(x, indices)


@lowers("repeat")
def _repeat(op: Op, x: Tensor, counts: object) -> Scalar:
    indices = [
        position(axis) if length == op.result.shape[axis] else fmod(position(axis), extent(length))
        for axis, length in enumerate(x.shape, -x.rank)
    ]
    return lookup(x, indices)


@lowers("roll")
def _roll(op: Op, x: Tensor, shifts: Sequence[Any], axes: Sequence[int] = ()) -> Tensor:
    lengths = op.fake(0).shape
    if not axes:
        x, axes, lengths = views.reshape(x, (product(x.shape),)), [0], [op.fake(0).numel()]
    for shift, axis in zip(shifts, axes, strict=True):
        moved = op.size(shift % torch.sym_max(lengths[axis], 1))
        rest = x.shape[axis] - moved
        parts = [views.slice_along(x, axis, rest, moved), views.slice_along(x, axis, 0, rest)]
        x = views.concat(parts, axis)
    return views.reshape(x, op.result.shape)


@lowers("tril")
def _tril(op: Op, x: Tensor, diagonal: Any = 0) -> Scalar:
    return where(position(-1) - position(-2) <= op.scalar(diagonal, INDEX), element(x), 0)


@lowers("triu")
def _triu(op: Op, x: Tensor, diagonal: Any = 0) -> Scalar:
    return where(position(-1) - position(-2) >= op.scalar(diagonal, INDEX), element(x), 0)
