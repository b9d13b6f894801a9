"""The steps of which views are made. They know shapes, but no elements."""

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _eager
from ._types import DType, NumPyArray, Shape

_INTEGERS = (np.dtype(code).type for code in np.typecodes["AllInteger"])
_KEPT_VIEWS = 16
_BASIC = frozenset([int, slice, type(None), type(...), *_INTEGERS])


def as_slice(pick: range) -> slice:
    if not pick:
        return slice(0, 0)
    return slice(pick.start, pick.stop if pick.stop >= 0 else None, pick.step)


class Select:
    """Slices, flips, transposes and broadcasts, of which any sequence is one again."""

    _pattern: tuple[Shape, Shape, tuple[int | None, ...]] | None = None

    def __init__(
        self, picks: Sequence[range | int], axes: Sequence[int | None], shape: Shape
    ) -> None:
        #: What is taken of each of the source's axes.
        self.picks = picks
        #: The source's axis for each of the result's. Along the others, the elements repeat.
        self.axes = axes
        self.shape = shape
        #: Only that of a whole array keeps its views.
        self._indexed: dict[tuple[Any, ...], Select] | None = None

    @staticmethod
    @functools.lru_cache(maxsize=1024)
    def whole(shape: Shape) -> "Select":
        whole = Select(tuple(map(range, shape)), range(len(shape)), shape)
        whole._indexed = {}
        return whole

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Select)
            and self.shape == other.shape
            and (*self.picks, *self.axes) == (*other.picks, *other.axes)
        )

    def __repr__(self) -> str:
        return f"Select({tuple(self.picks)}, {tuple(self.axes)}, {self.shape})"

    def index(self, key: Any) -> "Select":
        """By integers, slices, None and an ellipsis. A loop takes the same views again."""
        key = key if type(key) is tuple else (key,)
        if self._indexed is None:
            return self._index(key)
        plain = tuple([(k.start, k.stop, k.step) if type(k) is slice else k for k in key])
        try:
            result = self._indexed.get(plain)
        except TypeError:
            return self._index(key)
        if result is None:
            result = self._index(key)
            if len(self._indexed) < _KEPT_VIEWS:
                self._indexed[plain] = result
        return result

    def _index(self, key: tuple[Any, ...]) -> "Select":
        picks, rank = list(self.picks), len(self.shape)
        axes: list[int | None] = []
        shape: list[int] = []
        at = 0
        for item in key:
            if item is None:
                axes.append(None)
                shape.append(1)
                continue
            if item is Ellipsis:
                if key.count(Ellipsis) > 1:
                    raise IndexError("an index can have only one ellipsis")
                end = at + max(rank + 1 + key.count(None) - len(key), 0)
                axes += self.axes[at:end]
                shape += self.shape[at:end]
                at = end
                continue
            if at == rank:
                raise IndexError(f"too many indices for an array of shape {self.shape}")
            axis = self.axes[at]
            line: Any = range(self.shape[at]) if axis is None else picks[axis]
            if type(item) is slice:
                line = line[item]
                axes.append(axis)
                shape.append(len(line))
            elif -len(line) <= item < len(line):
                line = line[item]
            else:
                raise IndexError(f"index {item} is out of bounds for axis {at} of size {len(line)}")
            if axis is not None:
                picks[axis] = line
            at += 1
        axes += self.axes[at:]
        return Select(picks, axes, (*shape, *self.shape[at:]))

    def along(self, axis: int, pick: range) -> "Select":
        return self.index((*[slice(None)] * axis, as_slice(pick)))

    def permute(self, order: Sequence[int]) -> "Select":
        shape = tuple([self.shape[n] for n in order])
        return Select(self.picks, [self.axes[n] for n in order], shape)

    def transpose(self) -> "Select":
        return Select(self.picks, self.axes[::-1], self.shape[::-1])

    def broadcast(self, shape: Shape) -> "Select":
        added = len(shape) - len(self.shape)
        if added < 0 or any(
            has not in (1, wanted) or wanted < 0
            for has, wanted in zip((1,) * added + self.shape, shape, strict=True)
        ):
            raise ValueError(f"cannot broadcast an array of shape {self.shape} to {shape}")
        picks: list[Any] = list(self.picks)
        axes = [None] * added + list(self.axes)
        for n, axis in enumerate(axes):
            if axis is not None and self.shape[n - added] != shape[n]:
                picks[axis], axes[n] = picks[axis][0], None
        return Select(picks, axes, shape)

    @property
    def repeats(self) -> bool:
        return any(axis is None and n > 1 for axis, n in zip(self.axes, self.shape, strict=True))

    @property
    def box(self) -> list[range]:
        """The picks, in ascending order."""
        lines = (range(p, p + 1) if isinstance(p, int) else p for p in self.picks)
        return [line if line.step > 0 else line[::-1] for line in lines]

    def pattern(self) -> tuple[Shape, Shape, tuple[int | None, ...]]:
        """Where its box starts, its strides and its axes, which with the shape say all."""
        if self._pattern is None:
            strides = [p.step if type(p) is range and len(p) > 1 else 1 for p in self.picks]
            starts = [p if type(p) is not range else min(p[0], p[-1]) for p in self.picks]
            self._pattern = tuple(starts), tuple(strides), tuple(self.axes)
        return self._pattern

    def inverse(self) -> "Select":
        """From the result's shape to that of the box. No element may repeat."""
        picks: list[range | int] = [0] * len(self.shape)
        axes: list[int | None] = [None] * len(self.picks)
        for n, axis in enumerate(self.axes):
            if axis is not None and isinstance(pick := self.picks[axis], range):
                picks[n], axes[axis] = range(len(pick))[:: 1 if pick.step > 0 else -1], n
        return Select(picks, axes, tuple(map(len, self.box)))

    @functools.cached_property
    def _in_numpy(self) -> tuple[tuple[Any, ...], list[int] | None]:
        key: list[Any] = [pick if isinstance(pick, int) else as_slice(pick) for pick in self.picks]
        added = len(self.picks)
        places = [added + n if axis is None else axis for n, axis in enumerate(self.axes)]
        order = [sorted(places).index(place) for place in places]
        key += [None] * self.axes.count(None)
        return (*key, ...), None if order == sorted(order) else order

    def apply(self, array: NumPyArray) -> NumPyArray:
        key, order = self._in_numpy
        array = array[key] if order is None else array[key].transpose(order)
        return array if array.shape == self.shape else np.broadcast_to(array, self.shape)


class Reshape(NamedTuple):
    shape: Shape

    def apply(self, array: NumPyArray) -> NumPyArray:
        return array.reshape(self.shape)


Step: TypeAlias = Select | Reshape


class Strided(NamedTuple):
    """Any other view that NumPy has made: a diagonal, sliding windows, a field or another type.

    It is a view's only step. Offset and strides count bytes, in a source that is in C order.
    """

    shape: Shape
    dtype: DType
    offset: int
    strides: Shape
    is_read_only: bool

    def apply(self, array: NumPyArray) -> NumPyArray:
        memory = np.require(array, requirements="C")
        view = np.ndarray(self.shape, self.dtype, memory, self.offset, self.strides)
        view.flags.writeable &= not self.is_read_only
        return view


def apply_all(steps: Iterable[Step | Strided], array: NumPyArray) -> NumPyArray:
    for step in steps:
        array = step.apply(array)
    return array


def c_strides(shape: Shape) -> Shape:
    return tuple([math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def _fit(source: Shape, offset: int, shape: Shape, strides: Shape) -> Select | None:
    """The selection that has this layout, in elements, if there is one."""
    units = c_strides(source)
    picks: list[Any] = [offset // unit % n for n, unit in zip(source, units, strict=True)]
    axes: list[int | None] = [None] * len(shape)
    for n, (length, stride) in enumerate(zip(shape, strides, strict=True)):
        if length == 1 or not stride:
            continue
        for axis, (start, unit) in enumerate(zip(picks, units, strict=True)):
            step, rest = divmod(stride, unit)
            if axis not in axes and not rest and 0 <= start + step * (length - 1) < source[axis]:
                picks[axis], axes[n] = range(start, start + step * length, step), axis
                break
        else:
            return None
    return Select(picks, axes, shape)


def _find_steps(source: Shape, offset: int, shape: Shape, strides: Shape) -> tuple[Step, ...]:
    """None, if it takes others than a selection and reshapes."""
    if select := _fit(source, offset, shape, strides):
        return (select,)
    total, size = math.prod(source), math.prod(shape)
    if all(n == 1 or a == b for n, a, b in zip(shape, strides, c_strides(shape), strict=True)):
        run = Select.whole((total,)).along(0, range(offset, offset + size))
        return (Reshape(shape),) if size == total else (Reshape((total,)), run, Reshape(shape))
    # A selection from the source in another shape, each of whose strides divides one of ours.
    used = sorted({abs(stride) for n, stride in zip(shape, strides, strict=True) if n > 1} | {1})
    units = itertools.accumulate(reversed(used), math.gcd, initial=total)
    between = tuple([a // b for a, b in itertools.pairwise(units)])
    select = _fit(between, offset, shape, strides)
    return (Reshape(between), select) if select else ()


@functools.lru_cache(maxsize=1024)
def _describe(
    source: Shape, dtype: DType, layout: tuple[Any, ...]
) -> tuple[Step, ...] | tuple[Strided]:
    view = Strided(*layout)
    size = dtype.itemsize
    is_regular = size and view.dtype == dtype and not math.gcd(view.offset, *view.strides) % size
    # A broadcast is read-only as a selection too.
    if not is_regular or (view.is_read_only and 0 not in view.strides) or 0 in view.shape:
        return (view,)
    strides = tuple([stride // size for stride in view.strides])
    return _find_steps(source, view.offset // size, view.shape, strides) or (view,)


def steps_between(source: NumPyArray, view: NumPyArray) -> tuple[Step, ...] | tuple[Strided]:
    """How NumPy has made a view of an array that is in C order."""
    offset = _eager.address(view) - _eager.address(source)
    is_read_only = not view.flags.writeable and source.flags.writeable
    layout = view.shape, view.dtype, offset, view.strides, is_read_only
    return _describe(source.shape, source.dtype, layout)


def pair_axes(source: Shape, result: Shape) -> tuple[tuple[Shape, Shape], ...]:
    """The smallest runs of axes that a reshape turns into each other, but for those of extent 1."""
    sides = [[axis for axis, n in enumerate(shape) if n != 1] for shape in (source, result)]
    pairs = []
    while all(sides):
        old, new = [sides[0].pop(0)], [sides[1].pop(0)]
        while excess := math.prod(source[a] for a in old) - math.prod(result[a] for a in new):
            (new if excess > 0 else old).append(sides[excess > 0].pop(0))
        pairs.append((tuple(old), tuple(new)))
    return tuple(pairs)


def is_basic(key: Any) -> bool:
    """Whether an index gives a view, or a single element."""
    return _BASIC.issuperset(map(type, key)) if type(key) is tuple else type(key) in _BASIC


def as_shape(shape: int | Sequence[int]) -> Shape:
    extents: Any = shape if isinstance(shape, Sequence) or np.ndim(shape) else [shape]
    return tuple(map(operator.index, extents))
