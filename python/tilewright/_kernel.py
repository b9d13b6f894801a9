"""Loading kernels and launching them."""

import errno
import functools
import os
from collections.abc import Callable
from typing import Any, Self

from . import _program, _settings, _single
from ._buffers import Scratch
from ._launch import Launch, Source, owners_of
from ._places import CPU
from ._shortcut import Shortcuts


class Kernel:
    """A loaded kernel: `kernel[blocks](*arguments)` launches it.

    A tensor stands for a pointer to its first element. Shapes and strides come from the
    kernel's own views, with which a tensor that is not contiguous must agree. It runs where its
    tensors are. On a GPU the launch is queued on PyTorch's current stream, or on the default
    stream without PyTorch.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._shortcuts = Shortcuts()

    @property
    def name(self) -> str:
        """The function's name, or what the names of a cube and vector pair share."""
        return self._source.name

    def __repr__(self) -> str:
        return f"<tilewright.Kernel {self.name}>"

    def __deepcopy__(self, _: object) -> Self:
        """A kernel never changes, so a copy may share its compiled code."""
        return self

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._source.path, self._source.core.contents())

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        return functools.partial(self._launch, blocks)

    def _launch(self, blocks: int, *arguments: Any) -> None:
        program = _program.recording()
        if not program and self._shortcuts.take(blocks, arguments):
            return
        launch = Launch(self._source, blocks, arguments)
        if program:
            program._add(launch)
            return
        for parameter, buffer in launch.buffers():
            if isinstance(buffer.owner, Scratch):
                raise ValueError(f"{parameter.label}: a temporary is used outside its program")
        owners_of([launch]).note_writes()
        if launch.device in (None, CPU):
            _single.run_on_cpu(launch, uses_executor=_settings.get("cpu_executor"))
        else:
            runner = _single.gpu_runner(launch)
            runner.run(launch.values())
            self._shortcuts.add(launch, arguments, runner)


def _unpickle(path: bytes, contents: bytes) -> Kernel:
    """Pickles name this function, so it keeps its name and its parameters."""
    return Kernel(Source(path, contents))


def load(path: str | os.PathLike[str]) -> Kernel:
    """Read a module that holds one kernel, or one cube and vector pair, at any level.

    Raises `Error` if the text is invalid. The kernel is compiled for a device when it
    first runs there.
    """
    if not os.path.exists(path):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(path))
    # The compiler reads standard input for "-".
    name = os.fsencode(path)
    return Kernel(Source(b"./-" if name == b"-" else name))
