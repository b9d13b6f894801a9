"""What happens at each call, between a graph's inputs and its function's arguments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch._C._dynamo.guards import TensorGuards
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from .._core import Error
from .._linalg.function import Tensor
from . import promises
from .host import restride

_MOST_KEPT = 1024
_FORWARD_OP = "an op of the forward graph"


class Input(NamedTuple):
    position: int


class Constant(NamedTuple):
    value: Any


class Formula(NamedTuple):
    """A SymPy expression over the inputs' symbols."""

    expression: Any
    convert: Callable[[Any], Any] | None = None


class Item(NamedTuple):
    """The one element of an argument that is a tensor on the CPU."""

    argument: int
    convert: Callable[[Any], Any]


#: Where an argument comes from.
Source = Input | Constant | Formula | Item


class Origin(NamedTuple):
    """Where a symbol's value is found: in an input, or in one of its sizes or strides."""

    position: int
    method: str = ""
    axis: int = 0


class Promise(NamedTuple):
    """What kernels expect of an input. Its sizes and strides are SymPy expressions."""

    position: int
    like: Tensor
    shape: Sequence[Any]
    strides: Sequence[Any]


class _Arithmetic:
    """PyTorch's, some of whose operations give SymPy's numbers, which others then refuse."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        operation = getattr(PythonReferenceAnalysis, name)

        def apply(*operands: Any) -> Any:
            result = operation(*operands)
            if getattr(result, "is_Number", False):
                return int(result) if result.is_Integer else float(result)
            return bool(result) if getattr(result, "is_Boolean", False) else result

        return apply


@dataclass
class _Evaluated:
    #: The arguments, with None for those that are inputs or items.
    arguments: list[Any]
    #: For each promise.
    shapes: list[tuple[int, ...]]
    strides: list[tuple[int, ...]]
    #: Tells, in one call of C++, whether the promised inputs are like some that kept the promises.
    are_known: Callable[..., bool] | None = None


def _guard(tensors: Sequence[Any]) -> Callable[..., bool]:
    guards = TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None)
    return guards.check


@dataclass
class Binding:
    sources: Sequence[Source]
    origins: dict[Any, Origin]
    promised: Sequence[Promise]
    #: A forward graph's inputs have passed Dynamo's guards, and a backward one's none.
    is_guarded: bool
    _evaluated: dict[tuple[Any, ...], _Evaluated] = field(default_factory=dict)

    def __post_init__(self) -> None:
        sources = list(enumerate(self.sources))
        self._inputs = [(n, x.position) for n, x in sources if isinstance(x, Input)]
        self._items = [(n, x) for n, x in sources if isinstance(x, Item)]
        self._positions = [each.position for each in self.promised]
        self._is_plain = self._inputs == [(n, n) for n in range(len(sources))]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_evaluated": {}}

    def _evaluate(self, numbers: tuple[Any, ...]) -> _Evaluated:
        known = dict(zip(self.origins, numbers, strict=True))

        def value_of(expression: Any) -> Any:
            if expression.is_Integer:
                return int(expression)
            return sympy_interp(_Arithmetic(), known, expression)

        def argument(source: Source) -> Any:
            if isinstance(source, Formula):
                value = value_of(source.expression)
                return source.convert(value) if source.convert else value
            return source.value if isinstance(source, Constant) else None

        evaluated = _Evaluated(
            list(map(argument, self.sources)),
            [tuple(map(value_of, each.shape)) for each in self.promised],
            [tuple(map(value_of, each.strides)) for each in self.promised],
        )
        # As keys, 0.0 and -0.0 would be the same.
        if 0.0 not in (each for each in numbers if isinstance(each, float)):
            if len(self._evaluated) >= _MOST_KEPT:
                self._evaluated.clear()
            self._evaluated[numbers] = evaluated
        return evaluated

    def _read_symbols(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(
            getattr(inputs[n], method)(axis) if method else inputs[n]
            for n, method, axis in self.origins.values()
        )

    def _conform(self, inputs: list[Any], evaluated: _Evaluated) -> None:
        """Dynamo does not look at a module's tensor again if only its `data` is assigned."""
        layouts = zip(self.promised, evaluated.shapes, evaluated.strides, strict=True)
        for (n, like, _, _), shape, strides in layouts:
            try:
                tensor = promises.check(_FORWARD_OP, not self.is_guarded, inputs[n], shape, like)
            except Error:
                if not self.is_guarded:
                    raise
                raise Error(
                    f"an input of a compiled graph is no longer a {like.dtype.name} tensor of "
                    f"shape {shape} on {like.place}; after assigning to a tensor's `data`, call "
                    "torch.compiler.reset()"
                ) from None
            inputs[n] = restride(tensor, strides)

    def __call__(self, inputs: list[Any]) -> list[Any]:
        """Empties the list."""
        numbers = self._read_symbols(inputs) if self.origins else ()
        evaluated = self._evaluated.get(numbers) or self._evaluate(numbers)
        promised = [inputs[n] for n in self._positions]
        if not (evaluated.are_known and evaluated.are_known(*promised)):
            self._conform(inputs, evaluated)
            if all(inputs[n] is x for n, x in zip(self._positions, promised, strict=True)):
                evaluated.are_known = _guard(promised)
        if self._is_plain:
            arguments = inputs[: len(self.sources)]
            inputs.clear()
            return arguments
        arguments = evaluated.arguments.copy()
        for n, position in self._inputs:
            arguments[n] = inputs[position]
        for n, (tensor, convert) in self._items:
            arguments[n] = convert(arguments[tensor].item())
        inputs.clear()
        return arguments
