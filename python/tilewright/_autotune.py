"""Choosing by measurement among the splits that the model ranks close together."""

import json
import statistics
from collections.abc import Callable, Sequence

from . import _core
from ._buffers import Scratch
from ._cache import cached
from ._device import Device
from ._driver import call, driver
from ._graph import Graph
from ._launch import Launch
from ._plan import Plan
from ._progress import Progress

#: A smaller gain may be noise.
_LEAST_GAIN = 0.002


class _Stopwatch:
    """Times plans on the program's own tensors, which it restores after each run."""

    def __init__(self, device: Device, launches: Sequence[Launch]) -> None:
        self._device, self._stream = device, device.stream()
        self._launches = launches
        written = {
            (buffer.address, buffer.size)
            for launch in launches
            for parameter, buffer in launch.buffers()
            if parameter.is_written and not isinstance(buffer.owner, Scratch)
        }
        self._copies = [(address, device.allocate(self, size), size) for address, size in written]
        for address, copy, size in self._copies:
            call(driver.cuMemcpyDtoDAsync, copy, address, size, self._stream)

    def time(self, plan: Plan) -> float:
        graph = Graph(self._device, plan, self._launches)
        start, end = (call(driver.cuEventCreate, 0) for _ in range(2))
        times = []
        for _ in range(21):
            call(driver.cuEventRecord, start, self._stream)
            graph.replay()
            call(driver.cuEventRecord, end, self._stream)
            for address, copy, size in self._copies:
                call(driver.cuMemcpyDtoDAsync, address, copy, size, self._stream)
            call(driver.cuEventSynchronize, end)
            times.append(call(driver.cuEventElapsedTime, start, end))
        for event in (start, end):
            call(driver.cuEventDestroy, event)
        return float(statistics.median(times[1:]))


def tune(device: Device, launches: Sequence[Launch], make: Callable[[list[int]], Plan]) -> Plan:
    """`make` compiles the launches with a choice for each grid. One grid is varied at a time."""
    first = make([])
    trials = [
        (n, choice) for n, grid in enumerate(first.grids) for choice in range(1, grid.choices)
    ]

    def search() -> bytes:
        best = [0] * len(first.grids)
        # All the kernels that may be needed compile side by side.
        ranks = range(max(grid.choices for grid in first.grids))
        device.load(code for rank in ranks for code in make([rank] * len(best)).codes)
        with device.current(), Progress("autotuning", len(trials)) as progress:
            stopwatch = _Stopwatch(device, launches)
            least = stopwatch.time(first)
            for position, choice in trials:
                choices = [*best[:position], choice, *best[position + 1 :]]
                if (time := stopwatch.time(make(choices))) < least * (1 - _LEAST_GAIN):
                    best, least = choices, time
                progress.advance()
        return json.dumps(best).encode()

    if not trials:
        return first
    # A choice is a position in the compiler's ranking, which another version may change.
    key = ["autotune", _core.version, device.name]
    for grid in first.grids:
        key += [str(grid.code), str(grid.choices), str([part.blocks for part in grid.parts])]
    return make(json.loads(cached(key, search)))
