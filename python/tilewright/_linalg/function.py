"""A function on tensors: its values and its ops, which are built as IR when it is compiled."""

import contextlib
import functools
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar, cast

from .. import _core
from .._core import Polynomial
from .._places import CPU
from .elements import I64, INDEX, DType
from .sizes import Shape, Size, contiguous_strides, product


@dataclass(eq=False)
class Value:
    """As it stands, a token: something that only the host touches."""


@dataclass(eq=False)
class Number(Value):
    dtype: DType


@dataclass(eq=False)
class Tensor(Value):
    function: "Function" = field(repr=False)
    shape: Shape
    dtype: DType
    #: "cpu" or "cuda:N".
    place: str
    #: How it lies in memory if it is stored. None leaves that open.
    strides: Shape | None = None
    #: It is this rank's term of a sum over ranks, and is fused only into other such terms.
    is_partial: bool = False

    @property
    def rank(self) -> int:
        return len(self.shape)


@dataclass(frozen=True)
class Opaque:
    """An op that the host runs."""

    run: Callable[..., Any]
    operands: Sequence[Value]
    #: A sequence if `run` returns one.
    results: Value | Sequence[Value]
    #: Why it is not compiled. Empty for an op that does no work on elements, such as a view.
    reason: str = ""
    #: Its results may be views of its operands.
    aliases: bool = False
    #: It has an effect, and keeps its order among those that do. Without this and `aliases`,
    #: kernels may overwrite its results, and afterwards its operands.
    ordered: bool = False
    #: It passes data between ranks, or waits for that. `reason` says why it is needed.
    is_collective: bool = False
    #: Takes a result, its sizes and its description, and gives a tensor that is as described.
    #: It is called on the results that kernels rely on, or if `checks_all` on every one.
    check: Callable[[Any, Sequence[int], Tensor], Any] | None = None
    checks_all: bool = False
    #: Where it runs, if all its operands and results are tokens.
    place: str = CPU
    #: The operands that it may overwrite, each with the result that holds the new contents.
    writes: Sequence[tuple[Value, Value]] = ()
    #: It only makes views of its first operand, and does no work on a device.
    is_view: bool = False
    #: All that it does is to queue work on its GPU, so a CUDA graph can stand for it.
    is_capturable: bool = False

    @property
    def gives_sequence(self) -> bool:
        return not isinstance(self.results, Value)

    @property
    def result_list(self) -> Sequence[Value]:
        return [self.results] if isinstance(self.results, Value) else self.results


class Decision(NamedTuple):
    """Why an op is where it is, from a front end that chooses that by the settings."""

    threads: int
    ranks: int = 1
    setting: str = ""
    reason: str = ""


class Emitter:
    """A builder, and what it has made of a function's values."""

    def __init__(self, size_positions: Sequence[int]) -> None:
        self.builder = _core.Builder()
        self.values: dict[Value, _core.Value] = {}
        #: For an argument: the elements from a 16-byte boundary to its start.
        self.misalignments: dict[Value, int] = {}
        self.element = functools.cache(self.builder.scalar_type)
        self.fast_math = functools.cache(self.builder.fast_math)
        self._symbols = size_positions
        #: By position: the most that each size argument can be.
        self.bounds: Mapping[int, int] = {}

    def type_of(self, value: Value) -> _core.Type:
        if not isinstance(value, Tensor):
            return self.element(value.dtype.ir if isinstance(value, Number) else "none")
        shape = [each if isinstance(each, int) else None for each in value.shape]
        return self.builder.tensor_type(shape, self.element(value.dtype.ir))

    def layout(self, tensor: Tensor, offset: int = 0) -> _core.Attribute:
        sizes = [*tensor.shape, *(tensor.strides or contiguous_strides(tensor.shape)), offset]
        return self.builder.size_map(self._symbols, sizes)

    def storage(self, tensor: Tensor, offset: int = 0) -> dict[str, object]:
        """The attributes that say where and how it is stored."""
        return {
            "graph.place": tensor.place,
            "graph.partial": tensor.is_partial,
            "graph.layout": None if tensor.strides is None else self.layout(tensor, offset),
        }

    def create(
        self, name: str, operation: "Operation", attributes: Mapping[str, object]
    ) -> Sequence[_core.Value]:
        operands = [self.values[each] for each in operation.operands]
        types = list(map(self.type_of, operation.results))
        return self.builder.create(name, operands, types, dict(attributes))


#: Builds an operation, and gives its results. It must be something that can be pickled.
Build = Callable[[Emitter, "Operation"], Sequence[_core.Value]]


@dataclass(frozen=True, eq=False)
class Operation:
    results: Sequence[Value]
    operands: Sequence[Value]
    build: Build
    location: str
    has_effect: bool = False
    is_opaque: bool = False


@dataclass(frozen=True)
class Plain:
    """Builds an op that has no region."""

    name: str
    attributes: Mapping[str, object] = field(default_factory=dict)
    #: Its result may get memory of its own.
    is_storable: bool = False

    def __call__(self, emitter: Emitter, operation: Operation) -> Sequence[_core.Value]:
        attributes = dict(self.attributes)
        if self.is_storable:
            attributes |= emitter.storage(cast(Tensor, operation.results[0]))
        return emitter.create(self.name, operation, attributes)


def build_constant(value: float, emitter: Emitter, operation: Operation) -> list[_core.Value]:
    return [emitter.builder.constant(emitter.type_of(operation.results[0]), value)]


def _build_misalignment(emitter: Emitter, operation: Operation) -> list[_core.Value]:
    return build_constant(emitter.misalignments.get(operation.operands[0], 0), emitter, operation)


def _build_opaque(opaque: Opaque, emitter: Emitter, operation: Operation) -> Sequence[_core.Value]:
    tensors = [each if isinstance(each, Tensor) else None for each in operation.results]
    attributes = {
        "name": operation.location,
        "aliases": opaque.aliases,
        "ordered": opaque.ordered,
        "writes": tuple(opaque.operands.index(old) for old, _ in opaque.writes),
        "graph.layouts": [each and emitter.layout(each) for each in tensors],
        "graph.places": [each and each.place for each in tensors],
    }
    return emitter.create("graph.opaque", operation, attributes)


_V = TypeVar("_V", bound=Value)


class Function:
    """Ops are added in order, and `finish` drops those that nothing needs."""

    def __init__(self) -> None:
        self.arguments: list[Value] = []
        self.results: Sequence[Value] = ()
        self.opaques: dict[str, Opaque] = {}
        #: What a report calls each location.
        self.labels: dict[str, str] = {}
        self.decisions: dict[str, Decision] = {}
        #: All that is written in place.
        self.updated: set[Value] = set()
        #: The arguments that a caller may give up, so that kernels can store over them.
        self.donatable: set[Value] = set()
        #: The values that kernels may touch, and where those run. `finish` finds both.
        self.touched: set[Value] = set()
        self.places: list[str] = []
        self._operations: list[Operation] = []
        self._indices: dict[Size, Value] = {}
        self._open_layouts: dict[Tensor, str] = {}
        self._location = ""
        self._sources: dict[str, tuple[str, int]] = {}

    def argument(self, value: _V) -> _V:
        self.arguments.append(value)
        return value

    def size_argument(self) -> Polynomial:
        size = Polynomial.symbol(len(self.arguments))
        self._indices[size] = self.argument(Number(INDEX))
        return size

    @property
    def size_positions(self) -> list[int]:
        arguments = enumerate(self.arguments)
        return [n for n, each in arguments if isinstance(each, Number) and each.dtype == INDEX]

    @functools.cached_property
    def relied_on(self) -> set[Value]:
        """Of a finished function, the values whose layouts matter: to a kernel, or to a view."""
        return self.touched.union(
            *(opaque.operands for opaque in self.opaques.values() if opaque.aliases)
        )

    @contextlib.contextmanager
    def located(self, name: str, label: str, source: tuple[str, int] = ("", 0)) -> Iterator[None]:
        """The ops added inside stand for one op of the user's, which has this unique name.

        `source` is the file and the line where it was written.
        """
        outer, self._location = self._location, re.sub(r"[^\w.]", "_", name, flags=re.ASCII)
        self.labels[self._location], self._sources[self._location] = label, source
        try:
            yield
        finally:
            self._location = outer

    def decision_for(self, locations: Iterable[str]) -> Decision | None:
        """Ops that are fused get the processors of the largest."""
        return max(filter(None, map(self.decisions.get, locations)), default=None)

    def add(self, result: _V, operands: Sequence[Value], build: Build) -> _V:
        self._operations.append(Operation([result], operands, build, self._location))
        return result

    def add_storable(self, result: Tensor, operands: Sequence[Value], build: Build) -> Tensor:
        """For an op that is built with its result's `Emitter.storage`."""
        self._open_layouts[result] = self._location
        return self.add(result, operands, build)

    def is_new(self, tensor: Tensor) -> bool:
        """Whether an op at the present location has computed it."""
        return self._open_layouts.get(tensor) == self._location

    def try_to_lay_out(self, tensor: Tensor, strides: Shape) -> bool:
        """Succeeds once, and only for what is new."""
        if not self.is_new(tensor) or tensor.strides is not None:
            return False
        tensor.strides = strides
        return True

    def index(self, size: Size) -> Value:
        if size not in self._indices:
            self._indices[size] = self._compute_index(size)
        return self._indices[size]

    def misalignment(self, argument: Tensor) -> Number:
        """The elements from a 16-byte boundary to its start, which each variant knows."""
        return self.add(Number(I64), [argument], _build_misalignment)

    def add_opaque(self, opaque: Opaque) -> None:
        key = self._location
        if key in self.opaques:
            key += f".{len(self.opaques)}"
        self.opaques[key], self.labels[key] = opaque, self.labels.get(self._location, "")
        self.updated.update(old for old, _ in opaque.writes)
        build = functools.partial(_build_opaque, opaque)
        has_effect = opaque.ordered or bool(opaque.writes)
        self._operations.append(
            Operation(opaque.result_list, opaque.operands, build, key, has_effect, is_opaque=True)
        )

    def update(self, argument: Tensor, value: Tensor, part: Tensor | None = None) -> Tensor:
        """Writes `value` into `argument`, or into a view of it, after all that reads it.

        Gives the argument as it is afterwards.
        """
        operands = [value, argument, *([part] if part else [])]
        result, build = replace(argument), Plain("graph.update")
        self._operations.append(Operation([result], operands, build, self._location, True))
        self.updated.add(argument)
        return result

    def finish(self, results: Sequence[Value]) -> None:
        self.results = results
        needed, kept = set(results), []
        for operation in reversed(self._operations):
            if not operation.has_effect and needed.isdisjoint(operation.results):
                continue
            needed.update(operation.operands)
            if not operation.is_opaque:
                self.touched.update(operation.operands, operation.results)
            kept.append(operation)
        self.places = sorted({each.place for each in self.touched if isinstance(each, Tensor)})
        self._operations = kept[::-1]
        self._open_layouts.clear()

    def build(
        self,
        bounds: Mapping[int, int],
        offsets: Mapping[int, int],
        donated: Container[int] = (),
        returnable: Container[int] = (),
    ) -> _core.Builder:
        """By position: each size's bound, and the elements from a 16-byte boundary to a tensor."""
        emitter = Emitter(self.size_positions)
        emitter.misalignments = {self.arguments[n]: offset for n, offset in offsets.items()}
        attributes: list[dict[str, object]] = [
            emitter.storage(each, offsets.get(position, 0))
            | {"graph.donated": position in donated, "graph.returnable": position in returnable}
            if isinstance(each, Tensor)
            else {"graph.bound": bounds.get(position)}
            for position, each in enumerate(self.arguments)
        ]

        def body(*arguments: _core.Value) -> list[_core.Value]:
            emitter.values.update(zip(self.arguments, arguments, strict=True))
            emitter.bounds = bounds
            self.emit(emitter)
            return [emitter.values[each] for each in self.results]

        types = list(map(emitter.type_of, self.arguments))
        emitter.builder.function("graph", types, attributes, body)
        return emitter.builder

    def inner(self) -> "Function":
        """One with the same sizes, whose ops can be emitted among these."""
        inner = Function()
        inner._indices = {Polynomial.symbol(n): self.arguments[n] for n in self.size_positions}
        inner._sources = self._sources
        return inner

    def emit(self, emitter: Emitter, location: str = "") -> None:
        """`location` is for the ops that have none."""
        for operation in self._operations:
            name = operation.location or location
            emitter.builder.locate(name, *self._sources.get(name, ("", 0)))
            results = operation.build(emitter, operation)
            emitter.values.update(zip(operation.results, results, strict=True))

    def _compute_index(self, size: Size) -> Value:
        if isinstance(size, int):
            return self.add(Number(INDEX), [], functools.partial(build_constant, size))
        (symbols, scale), *rest = size.terms
        factors = list(map(Polynomial.symbol, symbols))
        if rest:
            first = product(factors) * scale
            name, parts = "addi", (first, size - first)
        elif scale != 1:
            name, parts = "muli", (product(factors), scale)
        else:
            name, parts = "muli", (factors[0], product(factors[1:]))
        return self.add(Number(INDEX), list(map(self.index, parts)), Plain(f"arith.{name}"))
