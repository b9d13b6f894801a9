"""A kernel's tensors, which are loaded and stored by indexing."""

import functools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._core import Value
from . import _scalars, _tiles
from ._functions import arange, cdiv, full, length_of, shape_of, where
from ._handles import Handle, allocate, restrict, write
from ._scalars import Number, Scalar, apply, both, require, value_of
from ._tiles import Operand, Tile
from ._trace import MistakeError, Requirement, current
from ._types import DType, int32

_MOST_GATHERED = 2**31 - 1
_FROM_END = "; only a constant counts from the end"


class _Axis(NamedTuple):
    """One that a slice keeps."""

    length: int
    stride: Number
    #: How many of its elements are inside the tensor, unless all are.
    extent: Number | None


class Tensor:
    """A kernel's argument in global memory. Slicing it loads a tile, and assigning stores one."""

    def __init__(
        self, name: str, base: Value, dtype: DType, shape: Sequence[Scalar], strides: Sequence[Any]
    ) -> None:
        self._name, self._base, self._strides = name, base, strides
        self.dtype, self.shape = dtype, tuple(shape)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __repr__(self) -> str:
        return f"the tensor {self._name}"

    def __iter__(self) -> Any:
        raise MistakeError(f"cannot loop over {self!r}; loop over a range, and index it")

    def __getitem__(self, key: Any) -> Any:
        """A `Tile`, or a `Scalar` if every index is an integer."""
        keys = self._keys_of(key)
        given = [each for each in keys if each is not None]
        if any(isinstance(each, Tile) for each in given):
            return self._gather(keys)
        offset, axes, _ = self._locate(given)
        if not axes and len(given) == len(keys):
            return self._load_scalar(offset)
        tile = self._load(offset, axes)
        if len(given) == len(keys):
            return tile
        return tile[tuple(x and slice(None) for x in keys if x is None or isinstance(x, slice))]

    def __setitem__(self, key: Any, value: Operand) -> None:
        current().expect_effect("a store")
        keys = self._keys_of(key)
        if any(each is None or isinstance(each, Tile) for each in keys):
            raise MistakeError(
                f"a store to {self!r} takes only integers and slices as indices; "
                "to scatter, load each index as a scalar in a loop"
            )
        offset, axes, is_inside = self._locate(keys)
        shape = tuple(each.length for each in axes)
        target = Tile(None, shape, self.dtype, [_extents_of(each) for each in axes])
        target._name = f"the slice of {self._name}"
        common, extents = _tiles.broadcast_together(target, value)
        if _tiles.as_matrix(common) != _tiles.as_matrix(shape):
            raise MistakeError(f"cannot store {value!r} to {target!r}")
        handle = _tiles.spread(value, shape, self.dtype)
        rows, cols = (None, None, *map(_tiles.least, extents))[-2:]
        if is_inside is not True:
            rows = _scalars.scalar(where(is_inside, handle.rows if rows is None else rows, 0))
        window = self._window(offset, axes, handle, rows, cols)
        current().emit("pto.tstore", [restrict(handle, rows, cols).value, window])

    def _keys_of(self, key: Any) -> list[Any]:
        keys = list(key) if isinstance(key, tuple) else [key]
        dots = next((n for n, each in enumerate(keys) if each is Ellipsis), len(keys))
        count = sum(each is not None and each is not Ellipsis for each in keys)
        if count > self.ndim:
            raise MistakeError(f"{self!r} has {self.ndim} axes, but is given {count} indices")
        keys[dots : dots + 1] = [slice(None)] * (self.ndim - count)
        for each in keys:
            is_integer = _scalars.is_number(each) and _scalars.kind_of(each) is int
            if not (is_integer or each is None or isinstance(each, slice | Tile)):
                raise MistakeError(f"{each!r} is no index: that is an integer, a slice or a tile")
        return keys

    def _from_end(self, axis: int, index: Any) -> Any:
        return index if isinstance(index, Scalar) or index >= 0 else self.shape[axis] + index

    def _size_for(self, axis: int, start: Number) -> Scalar:
        """Axes that are indexed alike tend to be equally long, and then share their extents."""
        trace, size = current(), self.shape[axis]
        if not isinstance(start, Scalar):
            return size
        others = trace.indexed.setdefault(start._form, [])
        for other in others:
            is_equal = (size == other)._formula
            if other is size or (
                is_equal and is_equal(trace.numbers) and trace.constant_of(is_equal)
            ):
                return other  # type: ignore[no-any-return]
        others.append(size)
        return size

    def _slice(self, axis: int, key: slice) -> tuple[Number, _Axis]:
        size, stride = self.shape[axis], self._strides[axis]
        what = f"the slice of axis {axis} of {self._name}"
        start = 0 if key.start is None else self._from_end(axis, key.start)
        stop = size if key.stop is None else self._from_end(axis, key.stop)
        if (step := 1 if key.step is None else operator.index(key.step)) < 1:
            raise MistakeError(f"{what} must have a positive step")
        stop, limit = _scalars.split_limit(start, stop)
        span, size = length_of(start, stop, what), self._size_for(axis, start)
        if limit is not None:
            size = apply(min, size, limit)
        require(is_after := start >= 0, f"{what} starts before it{_FROM_END}")
        # If the launch's sizes tell that it is whole, it needs no extent.
        is_whole = _scalars.scalar(both(is_after, stop <= size))._formula
        if is_whole and current().constant_of(is_whole):
            return start, _Axis(cdiv(span, step), stride * step, None)
        extent = cdiv(apply(max, apply(min, size - start, span), 0), step)
        return start, _Axis(cdiv(span, step), stride * step, where(is_after, extent, 0))

    def _locate(self, keys: Sequence[Any]) -> tuple[Number, list[_Axis], Any]:
        """The first element's offset, the slices' axes, and whether the integers are in range."""
        offset: Any = 0
        axes, is_inside = [], True
        for axis, key in enumerate(keys):
            if isinstance(key, slice):
                start, kept = self._slice(axis, key)
                axes.append(kept)
            else:
                index = self._from_end(axis, key)
                size = self._size_for(axis, index)
                fits = both(index >= 0, index < size)
                what = f"axis {axis} of {self._name}"
                require(index >= 0, f"an index of {what} is negative{_FROM_END}")
                require(fits, f"an index is out of range for {what}")
                is_inside = both(is_inside, fits)
                # Where nothing checks, it still stays inside the tensor.
                start = apply(max, apply(min, index, size - 1), 0)
            offset += start * self._strides[axis]
        shape_of([each.length for each in axes])
        return offset, axes, is_inside

    def _view(self, offset: Number, shape: Sequence[Number], strides: Sequence[Number]) -> Any:
        trace, element = current(), self.dtype.ir
        start = trace.emit("pto.addptr", [self._base, value_of(offset)], f"!pto.ptr<{element}>")
        sizes, kind = list(map(value_of, shape)), f"tensor_view<{'?x' * len(shape)}{element}>"
        view = trace.emit(
            "pto.make_tensor_view", [start, *sizes, *map(value_of, strides)], f"!pto.{kind}"
        )
        groups = [[view], [value_of(0)] * len(sizes), sizes]
        return trace.emit_groups("pto.partition_view", groups, f"!pto.partition_{kind}")

    def _window(
        self, offset: Number, axes: Sequence[_Axis], tile: Handle, rows: Any, cols: Any
    ) -> Any:
        strides = [each.stride for each in axes] or [1]
        if len(strides) == 1:
            strides.insert(0, strides[0] * tile.cols)
        valid = tile.rows if rows is None else rows, tile.cols if cols is None else cols
        return self._view(offset, valid, strides)

    def _load(self, offset: Number, axes: Sequence[_Axis]) -> Tile:
        shape = tuple(each.length for each in axes)
        handle = allocate(*_tiles.as_matrix(shape), self.dtype.ir)
        rows, cols = (None, None, *(each.extent for each in axes))[-2:]
        window = self._window(offset, axes, handle, rows, cols)
        write("tload", [window], restrict(handle, rows, cols))
        return Tile(handle, shape, self.dtype, [_extents_of(each) for each in axes])

    def _load_scalar(self, offset: Number) -> Scalar:
        trace, element = current(), self.dtype.ir
        value = trace.emit("pto.load_scalar", [self._base, value_of(offset)], element)
        if self.dtype.is_float:
            return Scalar(
                value if element == "f32" else trace.emit("arith.extf", [value], "f32"), float
            )
        if element == "ui8":
            value = trace.emit("builtin.unrealized_conversion_cast", [value], "i8")
            value = trace.emit("arith.extui", [value], "i32")
        return Scalar(trace.emit("arith.index_cast", [value], "index"), int)

    def _gather(self, keys: Sequence[Any]) -> Tile:
        """Each element has its own offset, and one that is out of range reads as zero."""
        tiles = [each for each in keys if isinstance(each, Tile)]
        slices = [n for n, each in enumerate(keys) if isinstance(each, slice)]
        rank = max(each.ndim for each in tiles)
        if any(each is None for each in keys) or rank + len(slices) > 2:
            raise MistakeError(f"a gather from {self!r} takes no `None`, and gives up to two axes")
        if any(each.dtype.is_float or each.dtype.bits == 1 for each in tiles):
            raise MistakeError(f"a tile that indexes {self!r} must hold integers")
        # As in NumPy, a slice before all the other indices gives the rows.
        is_first = [n == 0 if rank else n == slices[0] for n in slices]
        indices = []
        for axis, key in enumerate(keys):
            if isinstance(key, slice):
                _, kept = self._slice(axis, key)
                first = self._from_end(axis, 0 if key.start is None else key.start)
                index = arange(kept.length) * operator.index(key.step or 1) + first
                index._extents = (_extents_of(kept),)
                is_column = is_first[slices.index(axis)] and rank + len(slices) > 1
            else:
                index = key if isinstance(key, Tile) else full((), self._from_end(axis, key))
                is_column = index.ndim == 1 and is_first == [False]
            indices.append((index[:, None] if is_column else index).astype(int32))
        pairs = list(zip(indices, self.shape, self._strides, strict=True))
        is_inside = functools.reduce(operator.and_, ((x >= 0) & (x < n) for x, n, _ in pairs))
        offsets = where(is_inside, functools.reduce(operator.add, (x * s for x, _, s in pairs)), -1)

        trace = current()
        span = _scalars.scalar(1 + sum((size - 1) * stride for _, size, stride in pairs))
        fits = (span <= _MOST_GATHERED)._formula
        assert fits
        message = f"a gather reaches at most {_MOST_GATHERED:,} elements, and {self._name} has more"
        trace.requirements.append(Requirement(fits, trace.lines[-1], message))
        handle = allocate(*_tiles.as_matrix(offsets.shape), self.dtype.ir)
        table = self._view(0, [apply(max, span, 0)], [1])
        modes = {"coalesce": "#pto<coalesce elem>", "gatherOob": "#pto<gather_oob zero>"}
        write("mgather", [table, offsets._handle], handle, **modes)
        return Tile(handle, offsets.shape, self.dtype, offsets._extents)


def _extents_of(axis: _Axis) -> _tiles.Extents:
    return () if axis.extent is None else (_scalars.scalar(axis.extent),)
