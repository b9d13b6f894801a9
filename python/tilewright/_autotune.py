"""Choosing by measurement among the splits that the model ranks close together."""

import hashlib
import json
import statistics
import time
from collections.abc import Callable, Sequence

from ._cache import cached, describe_package
from ._compiler import Executable
from ._device import Device
from ._driver import call, driver
from ._progress import Progress

#: A smaller gain may be noise.
_LEAST_GAIN = 0.002
_RUNS = 20
#: More than any GPU's cache, and about the least time that a fill of so many bytes takes.
_FILL_BYTES, _FILL_SECONDS, _MOST_FILLS = 128 << 20, 25e-6, 500


def stopwatch(device: Device, run: Callable[[], object], reset: Callable[[], object]) -> float:
    """The median time of `run` on the GPU. `reset` follows each, and is not timed.

    Each run is queued behind fills of a large buffer. They empty the cache, and last until the host
    has queued it all, so that the host's speed has no say.
    """
    times: list[float] = []
    fills = 1
    with device.current():
        stream = device.stream()
        buffer = call(driver.cuMemAllocAsync, _FILL_BYTES, stream)
        start, end = (call(driver.cuEventCreate, 0) for _ in range(2))
        for _ in range(1 + _RUNS):
            for _ in range(fills):
                call(driver.cuMemsetD8Async, buffer, 0, _FILL_BYTES, stream)
            call(driver.cuEventRecord, start, stream)
            began = time.perf_counter()
            run()
            fills = min(2 + int((time.perf_counter() - began) / _FILL_SECONDS), _MOST_FILLS)
            call(driver.cuEventRecord, end, stream)
            reset()
            call(driver.cuEventSynchronize, end)
            times.append(call(driver.cuEventElapsedTime, start, end))
        call(driver.cuMemFreeAsync, buffer, stream)
        for event in (start, end):
            call(driver.cuEventDestroy, event)
        call(driver.cuStreamSynchronize, stream)
    return float(statistics.median(times[1:]))


def tune(
    device: Device,
    make: Callable[[Sequence[int]], Executable],
    measure: Callable[[Executable], float],
) -> Executable:
    """`make` compiles with a choice for each origin of a grid. One kernel is varied at a time."""
    first = make([])
    kernels: dict[tuple[str, int], list[int]] = {}
    for grid in first.grids:
        kernels.setdefault((grid.symbol, grid.choices), []).extend(grid.origins)
    trials = [(origins, n) for (_, count), origins in kernels.items() for n in range(1, count)]

    def search() -> bytes:
        best = [0] * (1 + max(max(grid.origins) for grid in first.grids))
        with Progress("autotuning", len(trials)) as progress:
            # All the kernels of one rank compile side by side.
            for rank in range(1, max(count for _, count in kernels)):
                make([rank] * len(best))
            least = measure(first)
            for origins, choice in trials:
                choices = [choice if n in origins else old for n, old in enumerate(best)]
                if (taken := measure(make(choices))) < least * (1 - _LEAST_GAIN):
                    best, least = choices, taken
                progress.advance()
        return json.dumps(best).encode()

    # Nothing can be timed during a capture.
    if not trials or device.is_capturing():
        return first
    # The code and the blocks are what is timed. Neither depends on lengths or on offsets.
    key = ["autotune", describe_package(), device.name]
    key += [hashlib.sha256(first.core.binary(symbol)).hexdigest() for symbol, _ in kernels]
    key += [str((grid.origins, grid.blocks, grid.choices)) for grid in first.grids]
    return make(json.loads(cached(key, search)))
