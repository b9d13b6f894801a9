"""`@tw.kernel`, and launches of such a function."""

import functools
import inspect
import itertools
import math
import operator
import os
import sys
import types
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias, overload

from .. import _program
from .._core import Error
from .._places import CPU
from . import _tuning
from ._variants import Arguments, Variant

Constants: TypeAlias = Mapping[str, Any]
Grid: TypeAlias = int | Sequence[int] | Callable[[Constants], int | Sequence[int]]
_MOST_KEPT = 1024
#: Each kernel by a text of its own, which Dynamo takes as a constant.
BY_KEY: "weakref.WeakValueDictionary[str, KernelFunction]" = weakref.WeakValueDictionary()
_serials = itertools.count()


class Call(NamedTuple):
    """A launch with all its choices made."""

    variant: Variant
    arguments: Arguments
    blocks: int
    constants: Constants


class KernelFunction:
    """A kernel that is written in Python: `kernel[blocks](*arguments, **constants)` launches it."""

    def __init__(self, function: Callable[..., None], configs: Sequence[Constants]) -> None:
        if not isinstance(function, types.FunctionType):
            raise TypeError(f"@tw.kernel marks a function, but is given {function!r}")
        functools.update_wrapper(self, function)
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

    def __repr__(self) -> str:
        return f"<tilewright kernel {self.name}>"

    def __reduce__(self) -> str:
        return self.python_function.__qualname__

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError(f"a launch needs its blocks: write {self.name}[blocks](...)")

    def trace(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError(f"a trace needs its blocks: write {self.name}[blocks].trace(...)")

    def __getitem__(self, grid: Grid) -> "Launcher":
        return Launcher(self, grid)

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


def _describe(torch: Any, x: Any) -> tuple[Any, ...]:
    if isinstance(x, torch.Tensor):
        return x.dtype, x.shape, x.stride(), x.get_device()
    return type(x), x


class Launcher:
    """A kernel with its blocks."""

    def __init__(self, function: KernelFunction, grid: Grid) -> None:
        self._function, self._grid = function, grid

    def __call__(self, *args: Any, **kwargs: Any) -> None:
        function, grid = self._function, self._grid
        # Dynamo traces this, and fails on `sys.modules` if that grows meanwhile.
        if not any(hasattr(each, "is_cuda") for each in (*args, *kwargs.values())):
            function._launch(grid, args, kwargs)
            return
        import torch

        if torch.compiler.is_compiling():
            from ._custom_op import launch

            launch(function, grid, args, kwargs)
        else:
            self._launch_on_tensors(args, kwargs)

    def _launch_on_tensors(self, args: Any, kwargs: Any) -> None:
        function, grid = self._function, self._grid
        describe = functools.partial(_describe, sys.modules["torch"])
        grids = list(map(grid, function._constants_with(kwargs))) if callable(grid) else grid
        key = repr(grids), *map(describe, args), *kwargs, *map(describe, kwargs.values())
        try:
            found = function._repeats.get(key)
        except TypeError:
            key, found = (), None
        if found:
            found[0](*(each for each in args if each is not None), *found[1])
            return
        call = function._launch(grid, args, kwargs)
        is_plain = len(args) == len(call.arguments.named) and not call.variant.log
        if key and is_plain and not _program.recording():
            if len(function._repeats) >= _MOST_KEPT:
                function._repeats.clear()
            launch = call.variant.kernel[call.blocks]
            function._repeats[key] = launch, [*call.arguments.hidden.values()]

    def trace(self, *args: Any, **kwargs: Any) -> "Traced":
        """Compiles for such arguments, as far as is the same for every target, and runs nothing."""
        function = self._function
        named, constants = function._bind(args, kwargs), function._constants_with(kwargs)[0]
        return Traced(
            function, self._grid, function._prepare(self._grid, named, constants, runs=False)
        )


class Traced:
    """A kernel for one kind of arguments. A `target` is what `--pto-arch` takes."""

    def __init__(self, function: KernelFunction, grid: Grid, call: Call) -> None:
        self._function, self._grid, self._call = function, grid, call
        #: For a launch of the `.pto`, the C++ or the CUDA.
        self.blocks, self.arguments = call.blocks, call.arguments.values()

    def _compile(self, target: str, *, emits_code: bool = False, report: bytes = b"") -> str:
        def attempt(call: Call, path: bytes = b"") -> str:
            return call.variant.source.core.compile(target, emits_code, path)

        try:
            return attempt(self._call, report)
        except Error as error:
            raise self._function._with_advice(error, self._call, self._grid, attempt) from None

    def pto(self, target: str = "") -> str:
        """The `.pto`, with open tiles. For a target, it is placed, planned and synchronised."""
        return self._compile(target)

    def code(self, target: str) -> str:
        """The C++ for Ascend, or the CUDA."""
        return self._compile(target, emits_code=True)

    def write_report(self, target: str, path: str | os.PathLike[str]) -> None:
        """Writes the plan's report to a `.html` or a `.json` file, even if the tiles overflow."""
        self._compile(target, report=os.fsencode(path))


@overload
def kernel(function: Callable[..., None], /) -> KernelFunction: ...
@overload
def kernel(*, configs: Sequence[Constants]) -> Callable[[Callable[..., None]], KernelFunction]: ...
def kernel(
    function: Callable[..., None] | None = None, /, *, configs: Sequence[Constants] = ()
) -> Any:
    """Marks a function on tensors and numbers as a kernel, written with `tilewright.language`.

    Its keyword-only parameters are constants, and each set of their values is compiled apart.
    On a GPU, a first launch times each of the `configs` of constants, and keeps the fastest.
    """
    if function is None:
        return functools.partial(KernelFunction, configs=configs)
    return KernelFunction(function, configs)
