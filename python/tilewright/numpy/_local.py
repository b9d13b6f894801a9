"""The primitives of which all operations are made, for arrays that one process holds whole."""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._places import CPU
from . import _lowering
from ._formulas import Formula, identity
from ._nodes import Node, Operand, Operation, pending, stored
from ._types import FLOAT32, FLOAT64, INT64, DType, NumPyArray, Shape, require_few_axes, widened
from ._views import Select

#: From this many multiplications on, the library's speed on the CPU outweighs any epilogue.
_LEAST_FOR_BLAS = 1 << 20


def reduced_shape(shape: Shape, axes: Sequence[int], keepdims: bool) -> Shape:
    return tuple([1 if a in axes else n for a, n in enumerate(shape) if keepdims or a not in axes])


def product_shape(a: Shape, b: Shape) -> Shape:
    return (*np.broadcast_shapes(a[:-2], b[:-2]), a[-2], b[-1])


def joined_shape(shapes: Sequence[Shape], axis: int) -> Shape:
    return with_extent(shapes[0], axis, sum(shape[axis] for shape in shapes))


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :])


def as_number(value: Any, dtype: DType) -> int | float:
    """In the form in which a kernel takes it. NumPy raises if it does not fit."""
    if type(value) is float and dtype.itemsize >= 4 and dtype.kind == "f":
        return value
    number: int | float = dtype.type(value).item()
    if isinstance(number, float):
        return number
    return int(number) if number < 1 << 63 else number - (1 << 64)


def library_matmul(a: NumPyArray, b: NumPyArray) -> Any:
    """In C order. Matrices that share their right operand are stacked into one."""
    if a.ndim > 2 >= b.ndim and a.flags.c_contiguous and a.size:
        return np.matmul(a.reshape(-1, a.shape[-1]), b).reshape(*a.shape[:-1], *b.shape[1:])
    return np.matmul(a, b, order="C")


@dataclass(frozen=True)
class _BlasMatmul:
    """The library reads a transposed operand where it lies."""

    is_transposed: tuple[bool, ...]

    def __call__(self, *operands: NumPyArray) -> Any:
        a, b = (x.mT if flag else x for x, flag in zip(operands, self.is_transposed, strict=True))
        return library_matmul(a, b)


def _without_transposition(x: Node) -> Node:
    rank = len(x.shape)
    if x.step and isinstance(source := x.operands[0], Node) and len(source.shape) == rank:
        order = [*range(rank - 2), rank - 1, rank - 2]
        return source if Select.whole(source.shape).permute(order) == x.step else x
    return x


class Local:
    """Makes the nodes of one operation. Axes are not negative, and shapes have been checked."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation

    def _compiled(
        self, op: tuple[Any, ...], operands: Sequence[Operand], shape: Shape, dtype: DType
    ) -> Node:
        require_few_axes(shape)
        if 0 in shape:
            return stored(np.empty(shape, dtype))
        return pending(self.operation, op, operands, shape, dtype)

    def opaque(
        self,
        run: Callable[..., Any],
        reason: str,
        operands: Sequence[Node],
        shape: Shape,
        dtype: DType,
        *,
        is_collective: bool = False,
    ) -> Node:
        """`run` takes the operands' memory, and returns fresh and contiguous memory."""
        node = pending(
            self.operation, (_lowering.opaque, run, reason, is_collective), operands, shape, dtype
        )
        node.is_collective = is_collective
        return node

    def map(
        self,
        formula: Formula,
        operands: Sequence[Operand],
        types: tuple[DType, ...],
        shape: Shape,
        dtype: DType,
    ) -> Node:
        """The operands are cast to `types`, and broadcast."""
        given = [
            # A number goes with the launch, and needs no copy to a GPU.
            as_number(x.host.astype(to), to)
            if isinstance(x, Node) and not x.shape and x.host is not None
            else x
            for x, to in zip(operands, types, strict=True)
        ]
        return self._compiled((_lowering.elementwise, formula, types), given, shape, dtype)

    def cast(self, x: Node, dtype: DType) -> Node:
        return x if x.dtype == dtype else self.map(identity, [x], (dtype,), x.shape, dtype)

    def count(self, numbers: range) -> Node:
        return self._compiled((_lowering.count,), [numbers.start], (len(numbers),), INT64)

    def reduce(self, combiner: str, x: Node, axes: Shape, keepdims: bool) -> Node:
        shape = reduced_shape(x.shape, axes, keepdims)
        return self._compiled((_lowering.reduce, combiner, axes), [x], shape, x.dtype)

    def matmul(self, a: Node, b: Node) -> Node:
        """Of matrices of one type. The result is in the type of the accumulator."""
        shape, dtype = product_shape(a.shape, b.shape), widened(a.dtype)
        is_large = math.prod(shape) * a.shape[-1] >= _LEAST_FOR_BLAS
        # A product with a vector is bound by memory, so it gains from computing its matrix.
        is_fused = 1 in shape[-2:] and max(a, b, key=lambda x: x.size).source.op
        is_for_blas = is_large and not is_fused and dtype in (FLOAT32, FLOAT64)
        if is_for_blas and self.operation.site.place == CPU:
            given = [self.cast(a, dtype), self.cast(b, dtype)]
            matrices = list(map(_without_transposition, given))
            run = _BlasMatmul(tuple(map(operator.is_not, matrices, given)))
            reason = "the library is faster for so large a matmul on the CPU"
            return self.opaque(run, reason, matrices, shape, dtype)
        return self._compiled((_lowering.matmul,), [a, b], shape, dtype)

    def concat(self, parts: Sequence[Node], axis: int) -> Node:
        shape = joined_shape([part.shape for part in parts], axis)
        occupied = [part for part in parts if part.shape[axis]]
        return self._compiled((_lowering.concat, axis), occupied, shape, parts[0].dtype)

    def take(self, x: Node, indices: Node, axis: int) -> Node:
        shape = with_extent(x.shape, axis, indices.shape[0])
        return self._compiled((_lowering.take, axis), [x, indices], shape, x.dtype)

    def scan(self, combiner: str, x: Node, axis: int) -> Node:
        return self._compiled((_lowering.scan, combiner, axis), [x], x.shape, x.dtype)

    def sort(self, x: Node, axis: int, gives_positions: bool) -> Node:
        dtype = INT64 if gives_positions else x.dtype
        return self._compiled((_lowering.sort, axis, gives_positions), [x], x.shape, dtype)

    def scatter(self, combiner: str, x: Node, axis: int, indices: Node, updates: Node) -> Node:
        op = _lowering.scatter, combiner, axis
        return self._compiled(op, [x, indices, updates], x.shape, x.dtype)

    def replace(self, x: Node, box: Sequence[range], part: Node) -> Node:
        """`x`, but for the box, which has the part's shape."""
        if not all(box):
            return x
        op = _lowering.replace, tuple([line.step if len(line) > 1 else 1 for line in box])
        return pending(
            self.operation, op, [x, part], x.shape, x.dtype, tuple([line.start for line in box])
        )
