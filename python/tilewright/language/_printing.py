"""`print` in a kernel on the CPU.

The kernel appends numbers to a log, which is an array whose first element counts them. A record is
the number of its `print` and then each value: a number, or a tile's two counts and its elements.
Afterwards Python prints them, so the text is NumPy's, and goes to `sys.stdout`.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._core import Value
from . import _scalars, _tiles
from ._functions import full
from ._scalars import Scalar, when
from ._tensors import Tensor
from ._tiles import Tile
from ._trace import MistakeError, current
from ._types import DType, int32

_CAPACITY = 1 << 20
#: It holds any other type's values exactly, but for the largest integers.
_FLOAT64 = DType("float64", "f64", 64)


class _Shown:
    """What is left of a value once the kernel has been compiled."""

    def __init__(self, x: Scalar | Tile) -> None:
        self.shape = x.shape if isinstance(x, Tile) else ()
        name = x.dtype.name if isinstance(x, Tile) else x._kind.__name__
        self.dtype = "float32" if "float" in name else name

    @property
    def size(self) -> int:
        return len(self.shape) + math.prod(self.shape)

    def decode(self, numbers: np.ndarray[Any, Any]) -> Any:
        counts, elements = np.split(numbers[: self.size], [len(self.shape)])
        kept = tuple(slice(int(each)) for each in counts)
        return elements.reshape(self.shape)[kept].astype(self.dtype)


class Log:
    def __init__(self, base: Value) -> None:
        self._base = base
        #: The arguments and the keywords of each `print`.
        self._prints: list[tuple[list[Any], dict[str, Any]]] = []

    def add(self, values: Sequence[Any], options: dict[str, Any]) -> None:
        trace = current()
        parts = [_Shown(x) if isinstance(x, Scalar | Tile) else str(x) for x in values]
        self._prints.append((parts, options))
        head = trace.emit("pto.load_scalar", [self._base, _scalars.value_of(0)], "f64")
        count = trace.emit("arith.fptosi", [head], "i64")
        start = Scalar(trace.emit("arith.index_cast", [count], "index"), int) + 1
        end = start + sum(each.size for each in parts if isinstance(each, _Shown))

        def append() -> None:
            position = self._put(start, len(self._prints) - 1)
            for x in values:
                for axis in range(x.ndim if isinstance(x, Tile) else 0):
                    position = self._put(position, _tiles.count_of(x, axis))
                position = self._put(position, x) if isinstance(x, Scalar | Tile) else position

        when(end < _CAPACITY, append)
        self._put(0, end)

    def _put(self, position: Any, x: Any) -> Any:
        if not isinstance(x, Tile):
            x = full((), x, None if _scalars.kind_of(x) is float else "int64")
        x = x.astype(int32) if x.dtype.bits == 1 else x
        rows, cols = _tiles.as_matrix(x.shape)
        part = Tensor("log", self._base, _FLOAT64, [], [])._view(position, (rows, cols), (cols, 1))
        current().emit("pto.tstore", [x.astype(_FLOAT64)._handle.value, part])
        return position + rows * cols

    def new_array(self) -> np.ndarray[Any, Any]:
        return np.zeros(_CAPACITY if self._prints else 1)

    def flush(self, array: np.ndarray[Any, Any]) -> None:
        position, end, array[0] = 1, int(array[0]), 0
        while position <= end and position < _CAPACITY:
            parts, options = self._prints[int(array[position])]
            if position + sum(x.size for x in parts if isinstance(x, _Shown)) >= _CAPACITY:
                break
            position += 1
            values = []
            for each in parts:
                values.append(each.decode(array[position:]) if isinstance(each, _Shown) else each)
                position += each.size if isinstance(each, _Shown) else 0
            print(*values, **options)
        if position <= end:
            print(f"... and {end - position + 1:,} more numbers")


def show(*values: Any, **options: Any) -> None:
    trace = current()
    trace.expect_effect("`print`")
    if not trace.log:
        raise MistakeError("`print` works only on the CPU")
    trace.log.add(values, options)
