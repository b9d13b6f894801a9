"""Recording launches, to replay them as one."""

import contextvars
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from . import _dtypes, _settings, _single
from ._buffers import Scratch, Temporary, row_major_strides
from ._launch import Launch, common_device, owners_of
from ._places import CPU

_ALIGNMENT = 256

_recording: contextvars.ContextVar["Program | None"] = contextvars.ContextVar(
    "recording", default=None
)
#: Gives the program that is being recorded, if there is one.
recording = _recording.get


class Program:
    """Inside `with Program() as program:`, launches are checked and recorded, but not run.

    `program()` runs them, on the tensors that they were recorded with. On a GPU they are
    fused, and become one CUDA graph. That is compiled at the first call, with the settings
    of the recording, or failing those of the call.
    """

    def __init__(self) -> None:
        self._launches: list[Launch] = []
        #: What its temporaries know it by. A graph may hold them after the program is gone.
        self._identity = object()
        self._device: str | None = None
        self._is_complete = False
        self._replay: Callable[[], None] | None = None

    def __enter__(self) -> Self:
        if self._is_complete or self._launches or _recording.get():
            raise RuntimeError("a program is recorded once, and not inside another")
        _recording.set(self)
        self._settings = _settings.chosen()
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        _recording.set(None)
        self._is_complete = error_type is None
        self._owners = owners_of(self._launches)

    def __call__(self) -> None:
        if not self._is_complete:
            raise RuntimeError("a program can run only after its `with` block has finished")
        if _recording.get():
            raise RuntimeError("a program cannot run while another is being recorded")
        self._owners.renew()
        if not self._replay:
            with _settings.settings(**self._settings):
                self._replay = self._compile()
        self._owners.note_writes()
        self._replay()

    def _add(self, launch: Launch) -> None:
        for parameter, buffer in launch.buffers():
            if isinstance(buffer.owner, Scratch) and buffer.owner.program is not self._identity:
                raise ValueError(f"{parameter.label}: a temporary is used outside its program")
        self._device = common_device(
            [("an earlier launch", self._device), (launch.source.name, launch.device)]
        )
        self._launches.append(launch)

    def _place_on_cpu(self) -> None:
        owners = (buffer.owner for launch in self._launches for _, buffer in launch.buffers())
        scratches = dict.fromkeys(owner for owner in owners if isinstance(owner, Scratch))
        sizes = [-(-scratch.size // _ALIGNMENT) * _ALIGNMENT for scratch in scratches]
        # Nothing is reused, so that NaN shows up a read of what no launch wrote.
        self._workspace = np.full(sum(sizes), 0xFF, np.uint8)
        address = self._workspace.ctypes.data
        for scratch, size in zip(scratches, sizes, strict=True):
            scratch.address = address
            address += size

    def _run_on_cpu(self, uses_executor: bool) -> None:
        for launch in self._launches:
            _single.run_on_cpu(launch, uses_executor=uses_executor)

    def _compile(self) -> Callable[[], None]:
        if self._device is None or self._device == CPU:
            for launch in self._launches:
                if not launch.source.is_open:
                    launch.source.plan_for_cpu()
            self._place_on_cpu()
            return functools.partial(self._run_on_cpu, _settings.get("cpu_executor"))
        # Imported late, since the CPU needs no CUDA bindings.
        from ._replay import compile_replay

        return compile_replay([launch for launch in self._launches if launch.blocks], self._device)


def empty(shape: int | Sequence[int], dtype: Any) -> Temporary:
    """A temporary of the program that is being recorded. Its contents start undefined."""
    program = _recording.get()
    if program is None:
        raise RuntimeError("tilewright.empty works only inside `with tilewright.Program():`")
    extents = tuple(map(operator.index, shape if isinstance(shape, Sequence) else [shape]))
    if any(extent < 0 for extent in extents):
        raise ValueError(f"a shape cannot be negative, but is {extents}")
    resolved = _dtypes.resolve(dtype)
    scratch = Scratch(program._identity, math.prod(extents) * resolved.itemsize)
    return Temporary(extents, resolved, row_major_strides(extents), 0, scratch)
