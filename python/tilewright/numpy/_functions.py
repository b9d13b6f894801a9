"""What stands for each of NumPy's functions, and the register of those that we compile."""

import enum
import inspect
import weakref
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from . import _eager

_F = TypeVar("_F", bound=Callable[..., Any])
_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
_MANY = 1 << 30


class Route(enum.IntEnum):
    """When a call goes straight to NumPy, provided that its arrays are at hand."""

    #: Always, since we do not compile it.
    NUMPY = 0
    #: If they are small. The result is no larger than their sum, or than their broadcast.
    BOUNDED = 1
    #: If it is a small product of matrices or vectors.
    PRODUCT = 2
    #: If its first argument, a shape, is small.
    SHAPED = 3
    #: Never: the implementation decides.
    PYTHON = 4


class Function(_eager.Callable):
    """A function, ufunc or method of NumPy's, which takes and gives our arrays."""

    _implementation: Callable[..., Any] | None = None

    def __init__(self, target: Any, /) -> None:
        self.__wrapped__, self.__doc__ = target, target.__doc__
        if isinstance(target, np.ufunc):
            self._read_only_arguments = target.nin
        elif str(getattr(target, "__module__", "")).startswith("numpy.testing"):
            # They return nothing, as do the functions that write.
            self._read_only_arguments = _MANY

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._target, name)
        if inspect.isroutine(found) and not name.startswith("_"):
            found = vars(self)[name] = function_for(found)
        return found

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._target)

    def __repr__(self) -> str:
        return repr(self._target)

    def __reduce__(self) -> tuple[Any, ...]:
        return function_for, (self._target,)


#: A program's own ufuncs come and go, but those that we compile stay.
_known: weakref.WeakValueDictionary[Any, Function] = weakref.WeakValueDictionary()
_implemented: list[Function] = []


def function_for(target: Any) -> Function:
    return _known.get(target) or _known.setdefault(target, Function(target))


def method_for(target: Any) -> Function:
    function = function_for(target)
    function._is_method = True
    return function


def name_of(function: Function) -> str:
    """As reports show it, such as `linalg.solve` or `add.at`."""
    target = function._target
    if isinstance(ufunc := getattr(target, "__self__", None), np.ufunc):
        return f"{ufunc.__name__}.{target.__name__}"
    name = getattr(target, "__qualname__", None) or target.__name__
    modules = (getattr(target, "__module__", None) or "").split(".")[1:2]
    is_public = modules and not modules[0].startswith("_") and "." not in name
    return f"{modules[0]}.{name}" if is_public else name


def implements(
    *targets: Any, route: Route = Route.BOUNDED, writes: bool = False
) -> Callable[[_F], _F]:
    """Registers what adds a call of these functions of NumPy's to the graph.

    Its parameters start as NumPy's do. A call that does not fit them runs in NumPy, and so does
    one for which it raises `UnsupportedError`. Unless it `writes`, it changes no argument.
    """

    def register(implementation: _F) -> _F:
        kinds = [each.kind for each in inspect.signature(implementation).parameters.values()]
        count = (
            _MANY
            if inspect.Parameter.VAR_POSITIONAL in kinds
            else sum(map(kinds.count, _POSITIONAL))
        )
        for function in map(function_for, targets):
            _implemented.append(function)
            function._implementation, function._route = implementation, route
            if not isinstance(function._target, np.ufunc):
                function._read_only_arguments = 0 if writes else count
        return implementation

    return register
