"""Tensors from expressions: each is a `linalg.generic`."""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from .. import _core
from . import scalars
from .function import Emitter, Function, Number, Operation, Plain, Tensor, Value, build_constant
from .scalars import Scalar
from .sizes import Shape, Size

#: For each dimension of a tensor, the position of the loop that it follows, or None for index 0.
IndexingMap = tuple[int | None, ...]


def _parts(x: Scalar) -> Sequence[Scalar]:
    match x:
        case scalars.Instruction() | scalars.Comparison():
            return x.operands
        case scalars.Lookup():
            return x.indices
        case scalars.Checked():
            return x.condition, x.value
    return ()


class _Generic:
    """Builds a `linalg.generic`, whose operands are its inputs, what it captures and its start."""

    def __init__(self, loops: "Loops", x: Scalar, kept: Sequence[int], combiner: str = "") -> None:
        """`combiner` is the op that folds `x` into the start, along the axes that are not kept."""
        self._loops, self._kept, self._combiner = loops, kept, combiner
        #: Each part of the expression after its own parts, with the value or input that it reads.
        self._order: dict[Scalar, Value | int | None] = {}
        self.inputs: dict[tuple[Tensor, IndexingMap], int] = {}
        self.captured: list[Value] = []
        self._visit(x)

    def _visit(self, x: Scalar) -> None:
        if x in self._order:
            return
        for part in _parts(x):
            self._visit(part)
        read: Value | int | None = None
        match x:
            case scalars.Element(_, tensor, axes):
                key = tensor, self._loops.indexing_map(tensor.shape, axes)
                read = self.inputs.setdefault(key, len(self.inputs))
            case scalars.Outside(_, source):
                read = source if isinstance(source, Number) else self._loops.function.index(source)
            case scalars.Lookup(_, tensor):
                read = tensor
        if isinstance(read, Value):
            self.captured.append(read)
        self._order[x] = read

    def _build_body(self, emitter: Emitter, *arguments: _core.Value) -> list[_core.Value]:
        builder, values = emitter.builder, dict[Scalar, _core.Value]()
        # Each distinct op is made once.
        constant, compare = functools.cache(self._constant), functools.cache(builder.compare)

        @functools.cache
        def create(name: str, result: str, *operands: _core.Value, **given: object) -> _core.Value:
            return builder.create(name, operands, [emitter.element(result)], given)[0]

        for x, read in self._order.items():
            parts = [values[part] for part in _parts(x)]
            match x:
                case scalars.Constant():
                    values[x] = constant(emitter, x.dtype.ir, x.value, repr(x.value))
                case scalars.Element():
                    values[x] = arguments[cast(int, read)]
                case scalars.Outside():
                    values[x] = emitter.values[cast(Value, read)]
                case scalars.Position():
                    values[x] = create("linalg.index", "index", dim=self._loops.axes.index(x.axis))
                case scalars.Lookup():
                    values[x] = create(
                        "tensor.extract", x.dtype.ir, emitter.values[x.tensor], *parts
                    )
                case scalars.Comparison():
                    values[x] = compare(x.predicate, *parts)
                case scalars.Checked():
                    builder.create("cf.assert", parts[:1], [], {"msg": x.message})
                    values[x] = parts[1]
                case scalars.Instruction():
                    flags = emitter.fast_math(x.flags) if x.flags else None
                    values[x] = create(x.name, x.dtype.ir, *parts, fastmath=flags)
        if self._combiner:
            return [create(self._combiner, x.dtype.ir, arguments[-1], values[x])]
        return [values[x]]

    @staticmethod
    def _constant(emitter: Emitter, element: str, value: float, _spelling: str) -> _core.Value:
        """The spelling tells -0 from 0."""
        return emitter.builder.constant(emitter.element(element), value)

    def __call__(self, emitter: Emitter, operation: Operation) -> list[_core.Value]:
        loops, result = self._loops, cast(Tensor, operation.results[0])
        maps = [*(each for _, each in self.inputs), loops.indexing_map(result.shape, self._kept)]
        made = emitter.builder.generic(
            [emitter.values[tensor] for tensor, _ in self.inputs],
            emitter.values[operation.operands[-1]],
            [emitter.builder.indexing_map(len(loops.extents), each) for each in maps],
            [axis not in self._kept for axis in loops.axes],
            functools.partial(self._build_body, emitter),
            emitter.storage(result),
        )
        return [made]


def _build_fill(emitter: Emitter, operation: Operation) -> list[_core.Value]:
    return [emitter.builder.fill(*(emitter.values[each] for each in operation.operands))]


@dataclass(frozen=True)
class Loops:
    """A nest of loops, in which expressions are evaluated."""

    function: Function
    place: str
    #: Of each axis, outermost first.
    extents: Mapping[int, Size]

    @staticmethod
    def over(function: Function, place: str, shape: Sequence[Size]) -> "Loops":
        return Loops(function, place, dict(enumerate(shape, -len(shape))))

    @staticmethod
    def beside(tensor: Tensor, shape: Sequence[Size] | None = None) -> "Loops":
        """In the tensor's place, and by default over its shape."""
        return Loops.over(tensor.function, tensor.place, tensor.shape if shape is None else shape)

    @property
    def axes(self) -> list[int]:
        return list(self.extents)

    @property
    def shape(self) -> Shape:
        return tuple(self.extents.values())

    def without(self, axes: Collection[int]) -> "Loops":
        """The other axes keep their names."""
        kept = {axis: extent for axis, extent in self.extents.items() if axis not in axes}
        return Loops(self.function, self.place, kept)

    def compute(self, x: Scalar) -> Tensor:
        start = self._empty(x)
        return self._add(_Generic(self, x, self.axes), start)

    def reduce(self, combiner: str, x: Scalar, axes: Collection[int]) -> Tensor:
        """By add, multiply, maximum or minimum. Some element in `x` must follow each of `axes`."""
        constant = functools.partial(build_constant, x.dtype.nearest(x.dtype.identity(combiner)))
        start = self.function.add(Number(x.dtype), [], constant)
        kept = self.without(axes)
        filled = Tensor(self.function, kept.shape, x.dtype, self.place)
        self.function.add(filled, [start, kept._empty(x)], _build_fill)
        return self._add(_Generic(self, x, kept.axes, scalars.binary_op(combiner, x.dtype)), filled)

    def indexing_map(self, shape: Shape, axes: Sequence[int]) -> IndexingMap:
        loops = self.axes
        return tuple(
            None if extent == 1 != self.extents.get(axis) else loops.index(axis)
            for extent, axis in zip(shape, axes, strict=True)
        )

    def _empty(self, x: Scalar) -> Tensor:
        result = Tensor(self.function, self.shape, x.dtype, self.place)
        sizes = [self.function.index(each) for each in self.shape if not isinstance(each, int)]
        return self.function.add(result, sizes, Plain("tensor.empty"))

    def _add(self, generic: _Generic, start: Tensor) -> Tensor:
        result = Tensor(self.function, start.shape, start.dtype, self.place)
        operands = [*(tensor for tensor, _ in generic.inputs), *generic.captured, start]
        return self.function.add_storable(result, operands, generic)
