"""From a launch's arguments to the variant that serves them."""

import functools
import inspect
import itertools
import math
import operator
import types
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeAlias

from .._core import Error
from .._places import CPU
from . import _tuning
from ._variants import Arguments, Call, Constants, Variant

Grid: TypeAlias = int | Sequence[int] | Callable[[Constants], int | Sequence[int]]
#: Each kernel by a text of its own, which Dynamo takes as a constant.
BY_KEY: "weakref.WeakValueDictionary[str, Launchable]" = weakref.WeakValueDictionary()
_serials = itertools.count()


class Launchable:
    """A kernel's function, with the variants that have been compiled of it."""

    def __init__(self, function: Callable[..., None], configs: Sequence[Constants]) -> None:
        if not isinstance(function, types.FunctionType):
            raise TypeError(f"@tw.kernel marks a function, but is given {function!r}")
        self.python_function, self.name = function, function.__name__
        self._key = f"{self.name} {next(_serials)}"
        BY_KEY[self._key] = self
        self._signature = inspect.signature(function)
        kinds = {name: each.kind for name, each in self._signature.parameters.items()}
        if {inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD} & {*kinds.values()}:
            raise TypeError(f"{self.name}: a kernel takes no `*args` and no `**kwargs`")
        self._constants = [n for n, kind in kinds.items() if kind is inspect.Parameter.KEYWORD_ONLY]
        if unknown := {name for each in configs for name in each} - {*self._constants}:
            raise TypeError(f"{self.name}: {min(unknown)} is in a config, but is not keyword-only")
        self._configs = [(function.__kwdefaults__ or {}) | dict(each) for each in configs or [{}]]
        self._variants: dict[Hashable, list[Variant]] = {}
        self._choices: dict[Hashable, int] = {}
        #: For launches that repeat an earlier one, but for their addresses.
        self._repeats: dict[Hashable, tuple[Callable[..., None], Sequence[int]]] = {}

    def _constants_with(self, kwargs: Constants) -> list[Constants]:
        """Those of each config. What a launch gives overrides them."""
        given = {name: x for name, x in kwargs.items() if name in self._constants}
        return [{**each, **given} for each in self._configs]

    def _bind(self, args: Any, kwargs: Constants) -> dict[str, Any]:
        """The arguments by name, without the constants."""
        try:
            bound = self._signature.bind(*args, **self._configs[0] | dict(kwargs))
        except TypeError as error:
            raise TypeError(f"{self.name}: {error}") from None
        bound.apply_defaults()
        return {name: x for name, x in bound.arguments.items() if name not in self._constants}

    def _prepare(self, grid: Grid, named: Constants, constants: Constants, *, runs: bool) -> Call:
        sides = sides_of(grid, constants)
        if not sides or not all(hasattr(each, "__index__") and each >= 0 for each in sides):
            raise ValueError(
                f"{self.name}: blocks are counted by natural numbers, as tl.cdiv gives, "
                f"not by {sides}"
            )
        sides = list(map(operator.index, sides))
        try:
            arguments = Arguments(named, sides)
            key = *arguments.kinds, len(sides), *((type(x), x) for x in constants.values())
            is_checked = runs and (CPU in arguments.devices or not arguments.devices)
            variants = self._variants.setdefault((key, is_checked), [])
        except (TypeError, ValueError) as error:
            raise type(error)(f"{self.name}: {error}") from None
        values = arguments.values()
        if not (variant := next((each for each in variants if each.serves(values)), None)):
            variant = Variant(self.python_function, arguments, constants, is_checked=is_checked)
            variants.append(variant)
        variant.check(values)
        return Call(variant, arguments, math.prod(sides), constants)

    def _launch(self, grid: Grid, args: Any, kwargs: Constants) -> Call:
        named = self._bind(args, kwargs)
        prepare = functools.partial(self._prepare, grid, named, runs=True)
        call = _tuning.choose(prepare, self._constants_with(kwargs), self._choices)
        log = [call.variant.log.new_array()] if call.variant.log else []
        try:
            call.variant.kernel[call.blocks](*call.arguments.values(), *log)
        except Error as error:
            raise self._with_advice(error, call, grid, _tuning.compile_only) from None
        return call

    def _with_advice(
        self, error: Error, call: Call, grid: Grid, attempt: Callable[[Call], object]
    ) -> Error:
        def fits(constants: Constants) -> object:
            return attempt(self._prepare(grid, call.arguments.named, constants, runs=False))

        return _tuning.with_advice(error, call.constants, fits)


def sides_of(grid: Grid, constants: Constants) -> list[Any]:
    sides = grid(constants) if callable(grid) else grid
    return list(sides) if isinstance(sides, tuple | list) else [sides]
