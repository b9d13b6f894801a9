"""`and`, `or`, `not`, `if ... else` and the built-in functions, on run-time values too."""

import functools
from collections.abc import Callable
from typing import Any

from . import _scalars
from ._flow import Branch, Gone
from ._functions import maximum, minimum, where
from ._printing import show
from ._scalars import Scalar, scalar
from ._tiles import Tile
from ._trace import MistakeError, Symbolic, current


class Range:
    """A range whose ends are known only when the kernel runs."""

    def __init__(self, *given: Any) -> None:
        if any(not _scalars.is_number(x) or _scalars.kind_of(x) is float for x in given):
            raise MistakeError("`range` takes integers")
        self.start, self.stop, self.step = (0, *given, 1) if len(given) == 1 else (*given, 1)[:3]
        if not isinstance(self.step, Scalar) and not self.step:
            raise MistakeError("the step of a `range` must not be zero")

    def __iter__(self) -> Any:
        return iter(range(self.start, self.stop, self.step))


def _assuming(condition: Scalar, operand: Callable[[], Any]) -> Any:
    """It is evaluated either way, since no load or division can fail. But its checks are not."""
    conditions = current().conditions
    conditions.append(condition)
    try:
        return operand()
    finally:
        conditions.pop()


def negate(x: Any) -> Any:
    return x == 0 if isinstance(x, Scalar) else not x


def choose(condition: Any, yes: Callable[[], Any], no: Callable[[], Any]) -> Any:
    if not isinstance(condition, Scalar):
        return yes() if condition else no()
    a, b = _assuming(scalar(condition, bool), yes), _assuming(condition == 0, no)
    if not isinstance(a, Tile) and not isinstance(b, Tile):
        return where(condition, a, b)
    # Unlike `where`, a branch keeps the extents of the tile that it chooses.
    arms: list[Any] = [functools.partial(dict, chosen=each) for each in (a, b)]
    if isinstance(chosen := Branch(condition, arms).result("chosen"), Gone):
        raise MistakeError(f"this choice {chosen.why}")
    return chosen


def conjoin(a: Any, b: Callable[[], Any]) -> Any:
    return choose(a, b, lambda: a)


def disjoin(a: Any, b: Callable[[], Any]) -> Any:
    return choose(a, lambda: a, b)


def _extreme(function: Callable[[Any, Any], Any], *given: Any) -> Any:
    return functools.reduce(function, given if len(given) > 1 else given[0])


_BUILTINS: dict[Any, Callable[..., Any]] = {
    range: Range,
    print: show,
    min: functools.partial(_extreme, minimum),
    max: functools.partial(_extreme, maximum),
    **{kind: functools.partial(scalar, kind=kind) for kind in (int, float, bool)},
}


def builtin(function: Any) -> Any:
    """Ours takes its place where it is given something that has no value yet."""
    if isinstance(function, type) and issubclass(function, Symbolic):
        raise MistakeError(f"tl.{function.__name__} is for annotations, and makes no value")
    ours = next((value for key, value in _BUILTINS.items() if key is function), None)

    def call(*args: Any, **kwargs: Any) -> Any:
        given = [x for each in args for x in (each if isinstance(each, list | tuple) else [each])]
        is_ours = function is print or any(isinstance(each, Symbolic) for each in given)
        return (ours if is_ours and ours else function)(*args, **kwargs)

    return call if ours else function
