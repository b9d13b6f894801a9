"""From a graph's inputs to a function's arguments.

Sizes and other symbolic numbers are not computed by the graph's own nodes, which would keep their
tensors alive. Each is evaluated from the inputs, on the host, before the function runs.
"""

from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch

from .._linalg import scalars
from .._linalg.elements import BOOL, DTYPES, F64, FLOAT8, I64
from .._linalg.function import Function, Number, Tensor, Value
from .._linalg.scalars import Scalar, UnsupportedError
from .._linalg.sizes import Size, product
from .._places import CPU
from . import promises
from .binding import Binding, Constant, Formula, Input, Item, Origin, Promise, Source

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)
OUR_DTYPES = {getattr(torch, dtype.name): dtype for dtype in (*DTYPES.values(), *FLOAT8)}


def _expression(number: Any) -> Any:
    return number.node.expr if isinstance(number, SYMBOLIC) else sympy.Integer(number)


class Arguments:
    """Adds arguments to a function as they are needed."""

    def __init__(self, function: Function, inputs: Sequence[Any]) -> None:
        self._function = function
        self._sources: dict[Value, Source] = {}
        self._fakes: dict[Tensor, Any] = {}
        self._sizes: dict[Any, Size] = {}
        self._symbols: dict[Any, Origin] = {}
        for position, value in enumerate(inputs):
            if isinstance(value, SYMBOLIC):
                self._symbols[value.node.expr] = Origin(position)
            elif isinstance(value, torch.Tensor) and promises.is_plain(value):
                for method in ("size", "stride"):
                    for axis, number in enumerate(getattr(value, method)()):
                        origin = Origin(position, method, axis)
                        self._symbols.setdefault(_expression(number), origin)

    def is_known(self, number: Any) -> bool:
        """Whether a symbolic number follows from the inputs, and not from a tensor's data."""
        return all(symbol in self._symbols for symbol in number.node.expr.free_symbols)

    def source_of(self, value: Any) -> Source:
        """For a constant, or a symbolic number that is known."""
        return Formula(value.node.expr) if isinstance(value, SYMBOLIC) else Constant(value)

    def size(self, number: Any) -> Size:
        """Of an integer that is never negative."""
        if not isinstance(number, SYMBOLIC):
            return int(number)
        self._require_known(number)
        return self._size(number.node.expr, number.node.shape_env)

    def describe(self, fake: Any) -> Tensor:
        """The type and layout of a tensor, which is not yet a value of the function."""
        if not isinstance(fake, torch.Tensor):
            raise UnsupportedError("its result is no tensor")
        if fake.dtype not in OUR_DTYPES:
            raise UnsupportedError(f"{fake.dtype} is not supported")
        if fake.device.type not in (CPU, "cuda"):
            raise UnsupportedError(f"the device {fake.device} is not supported")
        if not promises.is_plain(fake):
            raise UnsupportedError("only plain, strided tensors are supported")
        place = CPU if fake.device.type == CPU else f"cuda:{fake.device.index}"
        shape, strides = (tuple(map(self.size, each)) for each in (fake.shape, fake.stride()))
        return Tensor(self._function, shape, OUR_DTYPES[fake.dtype], place, strides)

    def describe_or_hide(self, fake: Any) -> Value:
        """A token, for what kernels cannot take."""
        try:
            return self.describe(fake)
        except UnsupportedError:
            return Value()

    def add(self, value: Value, source: Source) -> Value:
        self._sources[value] = source
        return self._function.argument(value)

    def add_tensor(self, fake: Any, source: Source) -> Value:
        value = self.describe_or_hide(fake)
        if isinstance(value, Tensor):
            self._fakes[value] = fake
        return self.add(value, source)

    def tensor_for(self, fake: Any) -> Tensor | None:
        """The argument that was added for an input."""
        return next((tensor for tensor, each in self._fakes.items() if each is fake), None)

    def number(self, number: Any) -> Scalar:
        """A symbolic number as data. Unlike a size, it has no bound to be compiled for."""
        self._require_known(number)
        convert = float if isinstance(number, torch.SymFloat) else int
        scalar = self._scalar(Formula(number.node.expr, convert), convert)
        return scalars.cast(scalar, BOOL) if isinstance(number, torch.SymBool) else scalar

    def item(self, tensor: Tensor) -> Scalar | None:
        """The one element of a tensor on the CPU, if that is an argument."""
        if tensor not in self._sources or tensor.dtype.name == "uint64":
            return None
        convert = float if tensor.dtype.is_float else int
        return self._scalar(Item(self._function.arguments.index(tensor), convert), convert)

    def binding(self, *, is_guarded: bool) -> Binding:
        """For the finished function."""
        promised = []
        for tensor, fake in self._fakes.items():
            source = self._sources[tensor]
            # An effect's token is traced as an empty tensor, but may be passed as None.
            is_read = tensor in self._function.relied_on and 0 not in tensor.shape
            if is_read and isinstance(source, Input):
                shape, strides = ([*map(_expression, each)] for each in (fake.shape, fake.stride()))
                promised.append(Promise(source.position, tensor, shape, strides))
        sources = [self._sources[each] for each in self._function.arguments]
        expressions = [each.expression for each in sources if isinstance(each, Formula)]
        expressions += [x for each in promised for x in (*each.shape, *each.strides)]
        used = {symbol for each in expressions for symbol in each.free_symbols}
        origins = {symbol: origin for symbol, origin in self._symbols.items() if symbol in used}
        return Binding(sources, origins, promised, is_guarded)

    def _require_known(self, number: Any) -> None:
        if not self.is_known(number):
            raise UnsupportedError("a size or a number in it depends on data")

    def _scalar(self, source: Source, convert: Callable[[Any], Any]) -> Scalar:
        number = Number(F64 if convert is float else I64)
        self.add(number, source)
        return scalars.Outside(number.dtype, number)

    def _size(self, expression: Any, shapes: Any) -> Size:
        if expression.is_Integer:
            return int(expression)
        if expression not in self._sizes:
            size = self._polynomial(expression, shapes)
            if size is None:
                size = self._function.size_argument()
                self._sources[self._function.index(size)] = Formula(expression, int)
            self._sizes[expression] = size
        return self._sizes[expression]

    def _polynomial(self, expression: Any, shapes: Any) -> Size | None:
        """None for what has to be an argument of its own."""
        parts = expression.args
        if expression.is_Pow and parts[1].is_Integer and parts[1] > 0:
            parts = [parts[0]] * int(parts[1])
        elif not (expression.is_Add or expression.is_Mul):
            return None
        if not all(_is_made_of_sizes(part, shapes) for part in parts):
            return None
        sizes = [self._size(part, shapes) for part in parts]
        return sum(sizes[1:], sizes[0]) if expression.is_Add else product(sizes)


def _is_made_of_sizes(expression: Any, shapes: Any) -> bool:
    if expression.is_Number:
        return bool(expression.is_Integer)
    if expression.is_Add or expression.is_Mul:
        return all(_is_made_of_sizes(part, shapes) for part in expression.args)
    return bool(expression.is_integer and shapes.bound_sympy(expression).lower >= 0)
