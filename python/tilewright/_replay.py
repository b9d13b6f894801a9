"""A recorded program on a GPU: one CUDA graph, with memory of its own."""

import functools
from collections.abc import Callable, Sequence

from . import _core, _lifetimes, _settings
from ._autotune import stopwatch, tune
from ._buffers import Scratch
from ._compiler import Executable, Workspace, compile_program
from ._device import Device, device_named
from ._driver import call, driver
from ._launch import Launch, Scalar
from ._places import current_stream
from ._plan import build_program


class _Memory:
    """All that a graph's kernels touch: the launches' tensors, and its workspaces."""

    def __init__(self, device: Device, launches: Sequence[Launch]) -> None:
        self._device, self._launches = device, launches

    def allocate(self, is_zeroed: bool, sizes: Sequence[int], _: object) -> int:
        address = self._device.allocate(self, sizes[0])
        if is_zeroed:
            with self._device.aside():
                call(driver.cuMemsetD8Async, address, 0, sizes[0], self._device.side_stream)
                call(driver.cuStreamSynchronize, self._device.side_stream)
        return address


def make_replay(
    device: Device, executable: Executable, launches: Sequence[Launch], arguments: list[Scalar]
) -> Callable[[], None]:
    """Its memory lasts as long as it does, or any graph that it was captured in."""
    memory = _Memory(device, launches)
    actions = [
        functools.partial(memory.allocate, step.holds_counters)
        if isinstance(step, Workspace)
        else None
        for step in executable.steps
    ]
    runner = _core.Runner(executable.core, actions, None, current_stream, int)
    ordinal = device.ordinal
    launch = _core.Replay(runner, arguments, ordinal, _lifetimes.keep(memory)).launch
    return lambda: launch(current_stream(ordinal))


class Snapshot:
    """A copy of what the launches write, so that they can be timed on their own tensors."""

    def __init__(self, device: Device, launches: Sequence[Launch]) -> None:
        self._device = device
        written = {
            (buffer.address, buffer.size)
            for launch in launches
            for parameter, buffer in launch.buffers()
            if parameter.is_written and not isinstance(buffer.owner, Scratch)
        }
        self._copies = [(address, device.allocate(self, size), size) for address, size in written]
        with device.current():
            for address, copy, size in self._copies:
                call(driver.cuMemcpyDtoDAsync, copy, address, size, device.stream())

    def restore(self) -> None:
        for address, copy, size in self._copies:
            call(driver.cuMemcpyDtoDAsync, address, copy, size, self._device.stream())


def compile_replay(launches: Sequence[Launch], place: str) -> Callable[[], None]:
    device, fuse = device_named(place), _settings.get("fusion")
    arguments: list[Scalar] = []

    def make(choices: Sequence[int]) -> Executable:
        builder, arguments[:] = build_program(launches, place)
        targets = {place: device.target}
        return compile_program(
            builder, targets, fuse=fuse, fixes_strides=True, uses_pdl=True, choices=choices
        )

    snapshot = functools.cache(lambda: Snapshot(device, launches))

    def measure(executable: Executable) -> float:
        replay = make_replay(device, executable, launches, arguments)
        return stopwatch(device, replay, snapshot().restore)

    executable = tune(device, make, measure) if _settings.get("autotune") else make([])
    return make_replay(device, executable, launches, arguments)
