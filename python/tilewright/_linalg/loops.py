"""Tensors from expressions: each is a `linalg.generic`."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from . import scalars
from .elements import BOOL
from .function import Function, Number, Tensor, Value, names, types
from .scalars import Scalar
from .sizes import Shape, Size


class _Body:
    """The text of expressions, with each distinct op once, and what that reads."""

    def __init__(self, loops: "Loops") -> None:
        self._loops = loops
        #: The block's argument for each tensor and indexing map.
        self.inputs: dict[tuple[Tensor, str], str] = {}
        self.captured: list[Value] = []
        self.lines: dict[str, str] = {}
        self.checks: list[str] = []
        self._names: dict[Scalar, str] = {}

    def emit(self, text: str) -> str:
        return self.lines.setdefault(text, f"%e{len(self.lines)}")

    def name(self, x: Scalar) -> str:
        if x not in self._names:
            self._names[x] = self._write(x)
        return self._names[x]

    def _list(self, operands: Iterable[Scalar]) -> str:
        return ", ".join(map(self.name, operands))

    def _write(self, x: Scalar) -> str:
        match x:
            case scalars.Constant():
                return self.emit(_constant_text(x))
            case scalars.Outside(_, source):
                index = self._loops.function.index
                self.captured.append(source if isinstance(source, Number) else index(source))
                return self.captured[-1].name
            case scalars.Position(_, axis):
                return self.emit(f"linalg.index {self._loops.axes.index(axis)} : index")
            case scalars.Element(_, tensor, axes):
                key = (tensor, self._loops.indexing_map(tensor.shape, axes))
                return self.inputs.setdefault(key, f"%in{len(self.inputs)}")
            case scalars.Lookup(_, tensor, indices):
                self.captured.append(tensor)
                place = f"{tensor.name}[{self._list(indices)}]"
                return self.emit(f"tensor.extract {place} : {tensor.type}")
            case scalars.Checked(_, value, condition, message):
                self.checks.append(f'cf.assert {self.name(condition)}, "{message}"')
                return self.name(value)
        assert isinstance(x, scalars.Instruction)
        return self.emit(f"{x.head} {self._list(x.operands)} {x.tail}")


def _constant_text(x: scalars.Constant) -> str:
    if x.dtype == BOOL:
        return f"arith.constant {'true' if x.value else 'false'}"
    return f"arith.constant {x.dtype.literal(x.value)} : {x.dtype.ir}"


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
        body = _Body(self)
        return self._generic(body, body.name(x), self._empty(x), self.axes)

    def reduce(self, combiner: str, x: Scalar, axes: Collection[int]) -> Tensor:
        """By add, multiply, maximum or minimum. Some element in `x` must follow each of `axes`."""
        least, most = x.dtype.limits
        identity = {"add": 0, "multiply": 1, "maximum": least, "minimum": most}[combiner]
        text = _constant_text(scalars.Constant(x.dtype, x.dtype.nearest(identity)))
        start = self.function.add(Number(x.dtype), [], text)
        kept = self.without(axes)
        empty = kept._empty(x)
        filled = self.function.add(
            Tensor(self.function, kept.shape, x.dtype, self.place),
            [start, empty],
            f"linalg.fill ins({start.name} : {start.type}) outs({empty.name} : {empty.type})"
            f" -> {empty.type}",
        )
        body = _Body(self)
        op = scalars.binary_op(combiner, x.dtype)
        combined = body.emit(f"{op} %out, {body.name(x)} : {x.dtype.ir}")
        return self._generic(body, combined, filled, kept.axes)

    def indexing_map(self, shape: Shape, axes: Sequence[int]) -> str:
        loops = {axis: f"d{n}" for n, axis in enumerate(self.extents)}
        indices = (
            "0" if extent == 1 != self.extents.get(axis) else loops[axis]
            for extent, axis in zip(shape, axes, strict=True)
        )
        return f"affine_map<({', '.join(loops.values())}) -> ({', '.join(indices)})>"

    def _empty(self, x: Scalar) -> Tensor:
        result = Tensor(self.function, self.shape, x.dtype, self.place)
        sizes = [self.function.index(each) for each in self.shape if not isinstance(each, int)]
        return self.function.add(result, sizes, f"tensor.empty({names(sizes)}) : {result.type}")

    def _generic(self, body: _Body, yielded: str, start: Tensor, kept: Sequence[int]) -> Tensor:
        inputs = [tensor for tensor, _ in body.inputs]
        maps = [*(text for _, text in body.inputs), self.indexing_map(start.shape, kept)]
        iterators = ('"parallel"' if axis in kept else '"reduction"' for axis in self.axes)
        ins = f"ins({names(inputs)} : {types(inputs)}) " if inputs else ""
        head = (
            f"linalg.generic {{indexing_maps = [{', '.join(maps)}], "
            f"iterator_types = [{', '.join(iterators)}]}}\n"
            f"      {ins}outs({start.name} : {start.type}) attrs = "
        )
        parameters = [f"{name}: {tensor.dtype.ir}" for (tensor, _), name in body.inputs.items()]
        region = [
            " {",
            f"  ^body({', '.join([*parameters, f'%out: {start.dtype.ir}'])}):",
            *(f"    {name} = {text}" for text, name in body.lines.items()),
            *(f"    {text}" for text in body.checks),
            f"    linalg.yield {yielded} : {start.dtype.ir}",
            f"  }} -> {start.type}",
        ]
        result = Tensor(self.function, start.shape, start.dtype, self.place)
        operands = [*inputs, *body.captured, start]
        return self.function.add_storable(result, operands, head, "\n".join(region))
