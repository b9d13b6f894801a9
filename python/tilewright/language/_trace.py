"""One run of a kernel's Python, and the `pto` that it leaves behind."""

import contextlib
import contextvars
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .. import _core
from .._core import Value

_T = TypeVar("_T")
#: A number that follows from a launch's scalars, sizes and strides, which it takes.
Formula: TypeAlias = Callable[[Sequence[Any]], Any]


class MistakeError(Exception):
    """Something that a kernel cannot do. Whoever catches it adds the line."""


class Line(NamedTuple):
    file: str
    number: int


class Requirement(NamedTuple):
    """What the host checks before each launch."""

    holds: Formula
    line: Line
    message: str


@dataclass(eq=False)
class Scope:
    """The kernel's body, or that of a loop or a branch that runs in it."""

    depth: int = 0
    #: A value that is made just before the loop or the branch.
    mark: Value | None = None
    is_open: bool = True
    #: The scalars that have been computed here, by their op and operands.
    known: dict[Hashable, Any] = field(default_factory=dict)


class Trace:
    def __init__(self, numbers: Sequence[Any], *, is_checked: bool) -> None:
        self.builder = _core.Builder()
        #: Those of the launch that is being compiled for.
        self.numbers = numbers
        #: It is for the CPU, and so prints, and checks indices and assertions.
        self.is_checked = is_checked
        self.scopes = [Scope()]
        #: Of the kernel, and of each helper that it is in.
        self.lines: list[Line] = []
        #: The code serves only launches for which these formulas have these values.
        self.guards: list[tuple[Formula, Any]] = []
        self.requirements: list[Requirement] = []
        #: What must hold for the operand of `and`, `or` or `if ... else` that is being evaluated.
        self.conditions: list[Any] = []
        #: Each integer that is no polynomial of others, by its symbol.
        self.symbols: dict[int, Any] = {}
        #: The sizes of the axes that each index or slice has been used on.
        self.indexed: dict[Hashable, list[Any]] = {}
        self.serials = itertools.count()
        #: The number of blocks along each axis.
        self.grid: Sequence[Any] = ()
        self.log: Any = None
        #: It stores or prints.
        self.has_effect = False

    def locate(self, line: Line, name: str = "") -> None:
        self.lines[-1] = line
        self.builder.locate(name, *line)

    def emit(self, op: str, operands: Sequence[Value], kind: str = "", **attributes: Any) -> Any:
        """Gives the result, if there is the text of its type."""
        kinds = [self.builder.scalar_type(kind)] if kind else []
        results = self.builder.create(op, operands, kinds, attributes)
        return results[0] if kind else None

    def emit_groups(
        self, op: str, groups: Sequence[Sequence[Value]], kind: str, **rest: Any
    ) -> Any:
        """For an op with several lists of operands, or several optional ones."""
        sizes = self.builder.attribute(f"array<i32: {', '.join(str(len(g)) for g in groups)}>")
        return self.emit(op, [*itertools.chain(*groups)], kind, operandSegmentSizes=sizes, **rest)

    def mark(self) -> Value:
        """A place to come back to."""
        return self.builder.constant(self.builder.scalar_type("index"), 0)

    def new_scope(self) -> Scope:
        return Scope(len(self.scopes), self.mark())

    @contextlib.contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        self.scopes.append(scope)
        scope.is_open = True
        try:
            yield
        finally:
            self.scopes.pop().is_open = False

    def at_depth(self, depth: int, make: Callable[[], _T]) -> _T:
        """Adds ops to an enclosing scope."""
        inner = self.scopes[depth + 1 :]
        if not inner:
            return make()
        assert inner[0].mark
        del self.scopes[depth + 1 :]
        try:
            return self.builder.before(inner[0].mark, make)
        finally:
            self.scopes += inner

    def constant_of(self, formula: Formula) -> Any:
        """Its value in this launch. One with another value gets other code."""
        self.guards.append((formula, formula(self.numbers)))
        return self.guards[-1][1]

    def expect_effect(self, what: str) -> None:
        if self.conditions:
            raise MistakeError(f"{what} cannot be inside an `and`, an `or` or an `if` expression")
        self.has_effect = True


CURRENT: contextvars.ContextVar[Trace] = contextvars.ContextVar("trace")


def current() -> Trace:
    if not (trace := CURRENT.get(None)):
        raise _core.Error("tilewright.language works only inside a function marked @tw.kernel")
    return trace


class Symbolic:
    """What has a value only when the kernel runs."""

    #: NumPy's scalars leave their operators to ours.
    __array_ufunc__ = None

    def __init__(self, scope: Scope | None = None) -> None:
        self._scope = scope or current().scopes[-1]
        #: The variable that first held it, for messages.
        self._name = ""

    def _check_alive(self) -> None:
        if not self._scope.is_open and not self._scope.depth:
            raise MistakeError(f"{self!r} was kept from another launch, which has ended")
        if not self._scope.is_open:
            raise MistakeError(
                f"{self!r} was made inside a loop or a branch that has ended; to take it out, "
                "assign it to a variable that has a value before"
            )

    def __format__(self, _: str) -> str:
        raise MistakeError(f"{self!r} has no value yet; to see it, pass it to print by itself")
