"""The structure of a graph of nodes, without its sizes and numbers, and its compilation.

The compiler sees only the recipe, so two graphs with one recipe can always share their code.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from .._linalg import scalars, views
from .._linalg.elements import F64, I64
from .._linalg.function import Decision, Function, Number, Tensor
from .._linalg.loops import Loops
from .._linalg.scalars import element
from .._linalg.sizes import Size, contiguous_strides, product
from . import _lowering, _memory
from ._memory import Memory
from ._nodes import Node, Operation
from ._types import Shape, element_of

#: Sizes up to this are compiled in: short rows and a stencil's offsets gain much from it.
_LARGEST_CONSTANT = 8


class Recipe(NamedTuple):
    """A size is a constant, or if negative the complement of a number among the size arguments."""

    place: str
    #: Of (op, shape, dtype, sizes, operands' positions, operation's number, is partial). For an
    #: argument, the op is None and the sizes are its strides, unless it is contiguous. A number's
    #: entry is `int` or `float` alone.
    entries: tuple[Any, ...]
    results: tuple[int, ...]
    size_count: int


class Gathering:
    """Walks from some nodes to what is stored, and separates the recipe from its arguments."""

    def __init__(self, place: str, fetch: Callable[[Node], Memory]) -> None:
        self._place, self._fetch = place, fetch
        self._entries: list[Any] = []
        self._positions: dict[Node, int] = {}
        self._sizes: dict[int, int] = {}
        self._shapes: dict[Shape, Shape] = {(): ()}
        self._values: list[Any] = []
        #: The nodes that the graph computes, in order, and the operations that made them.
        self.computed: list[Node] = []
        self.operations: dict[Operation, int] = {}
        #: What another device has yet to compute. While there is any, the recipe is void.
        self.elsewhere: list[Node] = []

    def add(self, node: Node) -> int:
        """Recursion is safe, since no node is left to grow heavy."""
        position = self._positions.get(node)
        if position is not None:
            return position
        entries, op, operation = self._entries, node.op, node.operation
        if op and operation and node.place != self._place:
            self.elsewhere.append(node)
            return 0
        operands: list[int] = []
        if op is None:
            memory = self._fetch(node)
            self._values.append(memory)
            sizes, number = _memory.irregular_strides(memory), None
        else:
            sizes = node.sizes
            for operand in node.operands:
                if isinstance(operand, Node):
                    operands.append(self.add(operand))
                else:
                    operands.append(len(entries))
                    entries.append(type(operand))
                    self._values.append(operand)
            self.computed.append(node)
            number = operation and self.operations.setdefault(operation, len(self.operations))
        shape = self._shapes.get(node.shape) or self._encode(node.shape)
        sizes = sizes and self._encode(sizes)
        position = self._positions[node] = len(entries)
        entries.append((op, shape, node.dtype, sizes, tuple(operands), number, node.is_partial))
        return position

    def finish(self, results: Sequence[Node]) -> tuple[Recipe, list[Any]]:
        positions = tuple([self._positions[node] for node in results])
        recipe = Recipe(self._place, tuple(self._entries), positions, len(self._sizes))
        arguments = [*self._sizes, *self._values]
        self._values.clear()
        return recipe, arguments

    def _encode(self, sizes: Shape) -> Shape:
        """Equal sizes share an argument, which tells the compiler that they are equal."""
        known = self._sizes
        encoded = [n if n <= _LARGEST_CONSTANT else known.setdefault(n, ~len(known)) for n in sizes]
        return self._shapes.setdefault(sizes, tuple(encoded))


def _find_products(recipe: Recipe) -> Mapping[int, Sequence[int]]:
    """The sizes that reshapes show to be products. Unless it knows, the compiler has to divide."""
    products: dict[int, Sequence[int]] = {}
    for entry in recipe.entries:
        if isinstance(entry, tuple) and entry[0] and entry[0][0] is _lowering.reshape:
            (_, pairs), shape, _, _, (operand,), *_ = entry
            for old, new in pairs:
                sides = [recipe.entries[operand][1][n] for n in old], [shape[n] for n in new]
                whole, factors = sorted(sides, key=len)
                if len(whole) == 1 < len(factors) and whole[0] < 0:
                    products.setdefault(whole[0], factors)
    for entry in recipe.entries:
        # A sort needs its length's own bound, and the product of its factors' may be far above.
        if isinstance(entry, tuple) and entry[0] and entry[0][0] is _lowering.sort:
            products.pop(entry[1][entry[0][1]], None)
    return products


def _find_stored(recipe: Recipe) -> set[int]:
    """What the host sees: each gets contiguous memory of its own, unless the host made it."""
    seen, made = set(recipe.results), set()
    for position, entry in enumerate(recipe.entries):
        if isinstance(entry, tuple) and entry[0] and entry[0][0] is _lowering.opaque:
            seen.update(entry[4])
            made.add(position)
    return seen - made


def lower(recipe: Recipe, labels: Sequence[tuple[str, Decision]]) -> Function:
    """`labels` has the name of each operation, and what was decided for it."""
    function, products, stored = Function(), _find_products(recipe), _find_stored(recipe)
    symbols = [function.size_argument() for _ in range(recipe.size_count)]

    @functools.cache
    def decode(size: int) -> Size:
        if size in products:
            return product(map(decode, products[size]))
        return size if size >= 0 else symbols[~size]

    values: list[Any] = []
    for entry in recipe.entries:
        if not isinstance(entry, tuple):
            scalar = function.argument(Number(F64 if entry is float else I64))
            values.append(scalars.Outside(scalar.dtype, scalar))
            continue
        op, shape, dtype, sizes, operands, number, is_partial = entry
        shape, sizes = tuple(map(decode, shape)), tuple(map(decode, sizes))
        if op is None:
            strides = sizes or contiguous_strides(shape)
            tensor = Tensor(function, shape, element_of(dtype), recipe.place, strides)
            values.append(function.argument(tensor))
            continue
        loops = Loops.over(function, recipe.place, shape)
        call = _lowering.Call(
            loops, element_of(dtype), [values[n] for n in operands], sizes, is_partial
        )
        location, name = "", ""
        if number is not None:
            # Kernels are named after these.
            location = f"{op[0].__name__}_{number}"
            name, function.decisions[location] = labels[number]
        with function.located(location, name):
            tensor = call.mark(op[0](call, *op[1:]))
            if tensor.shape != shape:
                tensor = call.mark(loops.compute(element(tensor)))
            if len(values) in stored:
                tensor = call.mark(views.stored(tensor, contiguous_strides(shape)))
        values.append(tensor)
    function.finish([values[n] for n in recipe.results])
    return function
