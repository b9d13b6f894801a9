"""A function on tensors: its values, its ops, and its text."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from .._places import CPU
from .elements import INDEX, DType
from .sizes import Polynomial, Shape, Size, contiguous_strides


@dataclass(eq=False)
class Value:
    """As it stands, a token: something that only the host touches."""

    name: str = field(default="", init=False)

    @property
    def type(self) -> str:
        return "none"


@dataclass(eq=False)
class Number(Value):
    dtype: DType

    @property
    def type(self) -> str:
        return self.dtype.ir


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

    @property
    def type(self) -> str:
        extents = "".join(f"{each}x" if isinstance(each, int) else "?x" for each in self.shape)
        return f"tensor<{extents}{self.dtype.ir}>"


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
    #: It has an effect, and keeps its order among those that do.
    ordered: bool = False
    #: It passes data between ranks, or waits for that. `reason` says why it is needed.
    is_collective: bool = False
    #: Takes a result, its sizes and its description, and gives a tensor that is as described.
    #: It is called on the results that kernels rely on, or if `checks_all` on every one.
    check: Callable[[Any, Sequence[int], Tensor], Any] | None = None
    checks_all: bool = False
    #: Where it runs, if all its operands and results are tokens.
    place: str = CPU

    @property
    def result_list(self) -> Sequence[Value]:
        return [self.results] if isinstance(self.results, Value) else self.results


class Decision(NamedTuple):
    """Why an op is where it is, from a front end that chooses that by the settings."""

    threads: int
    ranks: int = 1
    setting: str = ""
    reason: str = ""


@dataclass(frozen=True, eq=False)
class _Operation:
    results: Sequence[Value]
    operands: Sequence[Value]
    #: Called last, when the layouts and the size arguments are all known.
    text: Callable[[], str]
    location: str
    has_effect: bool = False
    is_opaque: bool = False


_V = TypeVar("_V", bound=Value)


def names(values: Sequence[Value]) -> str:
    return ", ".join(each.name for each in values)


def types(values: Sequence[Value]) -> str:
    return ", ".join(each.type for each in values)


class Function:
    """Ops are added in order, and `finish` drops those that nothing needs."""

    def __init__(self) -> None:
        self.arguments: list[Value] = []
        self.results: Sequence[Value] = ()
        self.opaques: dict[str, Opaque] = {}
        #: What a report calls each location.
        self.labels: dict[str, str] = {}
        self.decisions: dict[str, Decision] = {}
        self.updated: list[Tensor] = []
        #: The values that kernels may touch, and where those run. `finish` finds both.
        self.touched: set[Value] = set()
        self.places: list[str] = []
        self._operations: list[_Operation] = []
        self._indices: dict[Size, Value] = {}
        self._open_layouts: dict[Tensor, str] = {}
        self._location = ""
        self._body = ""

    def argument(self, value: _V) -> _V:
        value.name = f"%v{len(self.arguments)}"
        self.arguments.append(value)
        return value

    def size_argument(self) -> Polynomial:
        size = Polynomial.of_argument(len(self.arguments))
        self._indices[size] = self.argument(Number(INDEX))
        return size

    @property
    def size_positions(self) -> list[int]:
        return [n for n, each in enumerate(self.arguments) if each.type == INDEX.ir]

    @functools.cached_property
    def relied_on(self) -> set[Value]:
        """Of a finished function, the values whose layouts matter: to a kernel, or to a view."""
        return self.touched.union(
            *(opaque.operands for opaque in self.opaques.values() if opaque.aliases)
        )

    @contextlib.contextmanager
    def located(self, name: str, label: str) -> Iterator[None]:
        """The ops added inside stand for one op of the user's, which has this unique name."""
        outer, self._location = self._location, re.sub(r"[^\w.]", "_", name, flags=re.ASCII)
        self.labels[self._location] = label
        try:
            yield
        finally:
            self._location = outer

    def decision_for(self, locations: Iterable[str]) -> Decision | None:
        """Ops that are fused get the processors of the largest."""
        return max(filter(None, map(self.decisions.get, locations)), default=None)

    def add(self, result: _V, operands: Sequence[Value], text: str) -> _V:
        self._append(_Operation([result], operands, lambda: text, self._location))
        return result

    def add_storable(
        self, result: Tensor, operands: Sequence[Value], before: str, after: str
    ) -> Tensor:
        """An op whose result's place and layout are attributes, between `before` and `after`."""

        def text() -> str:
            return f"{before}{{{self._attributes(result)}}}{after}"

        self._append(_Operation([result], operands, text, self._location))
        self._open_layouts[result] = self._location
        return result

    def try_to_lay_out(self, tensor: Tensor, strides: Shape) -> bool:
        """Succeeds once, and only for what an op at the present location has computed."""
        if self._open_layouts.get(tensor) != self._location or tensor.strides is not None:
            return False
        tensor.strides = strides
        return True

    def index(self, size: Size) -> Value:
        if size not in self._indices:
            self._indices[size] = self._compute_index(size)
        return self._indices[size]

    def add_opaque(self, opaque: Opaque) -> None:
        key = self._location
        if key in self.opaques:
            key += f".{len(self.opaques)}"
        self.opaques[key], self.labels[key] = opaque, self.labels.get(self._location, "")
        results = opaque.result_list

        def text() -> str:
            flags = ", aliases" * opaque.aliases + ", ordered" * opaque.ordered
            layouts = (self._layout(r) if isinstance(r, Tensor) else "unit" for r in results)
            places = (f'"{r.place}"' if isinstance(r, Tensor) else "unit" for r in results)
            return (
                f'"graph.opaque"({names(opaque.operands)}) <{{name = "{key}"{flags}}}> '
                f"{{graph.layouts = [{', '.join(layouts)}], graph.places = [{', '.join(places)}]}}"
                f" : ({types(opaque.operands)}) -> ({types(results)})"
            )

        self._append(_Operation(results, opaque.operands, text, key, opaque.ordered, True))

    def update(self, argument: Tensor, value: Tensor) -> None:
        """Writes `value` into `argument`, after all that reads it."""
        pair = [value, argument]
        text = f'"graph.update"({names(pair)}) : ({types(pair)}) -> ()'
        self._append(_Operation([], pair, lambda: text, self._location, has_effect=True))
        self.updated.append(argument)

    def finish(self, results: Sequence[Value]) -> None:
        self.results = results
        needed, lines = set(results), [f"  return {names(results)} : {types(results)}".rstrip(" :")]
        for operation in reversed(self._operations):
            if not operation.has_effect and needed.isdisjoint(operation.results):
                continue
            needed.update(operation.operands)
            if not operation.is_opaque:
                self.touched.update(operation.operands, operation.results)
            assigned = f"{names(operation.results)} = " if operation.results else ""
            lines.append(f'  {assigned}{operation.text()} loc("{operation.location}")')
        self.places = sorted({each.place for each in self.touched if isinstance(each, Tensor)})
        self._body = "\n".join(reversed(lines))
        self._operations.clear()

    def text(self, bounds: Mapping[int, int], offsets: Mapping[int, int]) -> str:
        """By position: each size's bound, and the elements from a 16-byte boundary to a tensor."""
        parameters = []
        for position, each in enumerate(self.arguments):
            attributes = ""
            if isinstance(each, Tensor):
                attributes = f" {{{self._attributes(each, offsets.get(position, 0))}}}"
            elif position in bounds:
                attributes = f" {{graph.bound = {bounds[position]}}}"
            parameters.append(f"\n    {each.name}: {each.type}{attributes}")
        signature = f"({','.join(parameters)}) -> ({types(self.results)})"
        return f"func.func @graph{signature} {{\n{self._body}\n}}\n"

    def _append(self, operation: _Operation) -> None:
        for position, result in enumerate(operation.results):
            result.name = f"%t{len(self._operations)}" + (f"_{position}" if position else "")
        self._operations.append(operation)

    def _compute_index(self, size: Size) -> Value:
        if isinstance(size, int):
            return self.add(Number(INDEX), [], f"arith.constant {size} : index")
        (factors, scale), *rest = size.terms
        first = Polynomial(((factors, scale),))
        if rest:
            name, parts = "addi", (first, size - first)
        elif scale != 1:
            name, parts = "muli", (Polynomial(((factors, 1),)), scale)
        else:
            name, parts = (
                "muli",
                (Polynomial.of_argument(factors[0]), Polynomial(((factors[1:], 1),))),
            )
        operands = [self.index(part) for part in parts]
        return self.add(Number(INDEX), operands, f"arith.{name} {names(operands)} : index")

    @functools.cached_property
    def _symbols(self) -> str:
        return ", ".join(f"v{position}" for position in self.size_positions)

    def _layout(self, tensor: Tensor, offset: int = 0) -> str:
        strides = tensor.strides or contiguous_strides(tensor.shape)
        sizes = ", ".join(map(str, [*tensor.shape, *strides, offset]))
        return f"affine_map<()[{self._symbols}] -> ({sizes})>"

    def _attributes(self, tensor: Tensor, offset: int = 0) -> str:
        place = f'graph.place = "{tensor.place}"' + ", graph.partial" * tensor.is_partial
        if tensor.strides is None:
            return place
        return f"graph.layout = {self._layout(tensor, offset)}, {place}"
