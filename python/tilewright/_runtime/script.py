"""Generated Python, for the code that runs at every call."""

from collections.abc import Callable, Iterable
from typing import Any


def as_tuple(items: Iterable[object]) -> str:
    return f"({''.join(f'{item}, ' for item in items)})"


class Script:
    """One function. Its text holds only our own names and numbers: all else goes through `bind`."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self._scope: dict[str, Any] = {}
        self._names: dict[int, str] = {}

    def bind(self, value: object, name: str = "") -> str:
        """A name for `value` in the function."""
        name = name or self._names.setdefault(id(value), f"bound{len(self._scope)}")
        self._scope[name] = value
        return name

    def define(self, parameters: Iterable[str]) -> Callable[..., Any]:
        text = "\n    ".join([f"def run({', '.join(parameters)}):", *self.lines])
        exec(compile(text, "<tilewright>", "exec"), self._scope)
        function: Callable[..., Any] = self._scope.pop("run")
        return function
