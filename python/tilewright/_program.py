"""Recording launches, to replay them as one."""

import contextvars
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from . import _dtypes, _settings
from ._buffers import Scratch, Temporary, row_major_strides
from ._launch import Launch, common_device, owners_of
from ._places import CPU
from ._plan import Plan, compile_plan, describe
from ._progress import Progress

_ALIGNMENT = 256

_recording: contextvars.ContextVar["Program | None"] = contextvars.ContextVar(
    "recording", default=None
)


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

    def _run_on_cpu(self) -> None:
        for launch in self._launches:
            launch.run_on_cpu()

    def _compile(self) -> Callable[[], None]:
        if self._device is None or self._device == CPU:
            for launch in self._launches:
                launch.source.plan_for_cpu()
            self._place_on_cpu()
            return self._run_on_cpu

        from ._autotune import tune
        from ._device import device_named
        from ._graph import Graph

        device = device_named(self._device)
        launches = [launch for launch in self._launches if launch.blocks]
        text, fuse = describe(launches), _settings.get("fusion")

        def make(choices: list[int]) -> Plan:
            with Progress("planning a program", 1) as progress:
                plan = compile_plan(text, device.target, fuse=fuse, choices=choices)
                progress.advance()
            return plan

        # Nothing can be timed during a capture.
        is_tuned = _settings.get("autotune") and not device.is_capturing()
        return Graph(
            device, tune(device, launches, make) if is_tuned else make([]), launches
        ).replay


def record(launch: Launch) -> bool:
    """Add the launch to the program that is being recorded, if there is one."""
    program = _recording.get()
    if program:
        program._add(launch)
    return program is not None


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
