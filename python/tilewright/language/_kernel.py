"""`@tw.kernel`, and launches of such a function."""

import functools
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, overload

from .. import _program
from .._core import Error
from ._launches import Grid, Launchable
from ._variants import Call, Constants

_MOST_KEPT = 1024


class KernelFunction(Launchable):
    """A kernel that is written in Python: `kernel[blocks](*arguments, **constants)` launches it."""

    def __init__(self, function: Callable[..., None], configs: Sequence[Constants]) -> None:
        super().__init__(function, configs)
        functools.update_wrapper(self, function)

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
