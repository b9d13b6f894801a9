"""Device time of GPU work, for all the benchmarks."""

import collections
import contextlib
import fcntl
import functools
import math
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

Step = Callable[[], object]

#: However long a step takes, it is timed this often.
_FEWEST_SAMPLES = 3
#: A graph holds at least this many calls, so that its own start counts for little.
_FEWEST_CALLS = 4
_MOST_INPUT_SETS = 32


class Lock:
    """A file lock by which processes take turns on a GPU. Holding it again is allowed."""

    def __init__(self, path: Path) -> None:
        self._file, self._is_held = path.open("a"), False
        #: Seconds spent waiting for it, in all.
        self.waited = 0.0

    @contextlib.contextmanager
    def held(self, *, alone: bool) -> Iterator[None]:
        """Hold it alone to time something, and shared for work that would disturb a timing."""
        if self._is_held:
            yield
            return
        began = time.perf_counter()
        fcntl.flock(self._file, fcntl.LOCK_EX if alone else fcntl.LOCK_SH)
        self.waited += time.perf_counter() - began
        self._is_held = True
        try:
            yield
            torch.cuda.synchronize()
        finally:
            self._is_held = False
            fcntl.flock(self._file, fcntl.LOCK_UN)


def _cache_bytes() -> int:
    return int(torch.cuda.get_device_properties().L2_cache_size)


@functools.cache
def _filler() -> Any:
    return torch.zeros(2 * _cache_bytes() // 4, device="cuda")


def evict_cache() -> None:
    """Fills L2 by reading, which leaves no dirty lines for the next kernel to write back."""
    _filler().sum()


def input_sets_for(moved_bytes: int) -> int:
    """How many sets of inputs to rotate among, so that no call finds its own in L2."""
    return min(max(math.ceil(4 * _cache_bytes() / moved_bytes), 2), _MOST_INPUT_SETS)


class Rotation:
    """A CUDA graph that makes each of some calls in turn. Calling it replays them.

    The current stream must not be the default one, and the calls must have been warmed up on it.
    Rotations may share a `pool` of memory, since nothing reads their results.
    """

    def __init__(self, calls: Sequence[Step], pool: Any = None) -> None:
        self.calls = max(len(calls), _FEWEST_CALLS)
        self._graph = torch.cuda.CUDAGraph()
        # Results that are still held make the next calls write to other addresses.
        held: collections.deque[object] = collections.deque(maxlen=len(calls))
        self._graph.capture_begin(pool=pool)
        try:
            held.extend(calls[n % len(calls)]() for n in range(self.calls))
        finally:
            self._graph.capture_end()

    def __call__(self) -> None:
        self._graph.replay()


def take_turns(
    steps: Mapping[str, Step],
    *,
    turns: int = 15,
    repeats: int = 1,
    before: Step | None = None,
    budget: float = math.inf,
    pick: Callable[[list[float]], float] = statistics.median,
) -> dict[str, float]:
    """Microseconds of device time for each step, picked from `turns` timings of `repeats` calls.

    The steps take turns, so that each sees the card as hot as the others do. One more turn comes
    first, and is not counted. `before`, or else the step itself, runs untimed ahead of each timing,
    which keeps the GPU busy while the host launches. A step drops out once it has been timed for
    `budget` microseconds.
    """
    samples: dict[str, list[float]] = {label: [] for label in steps}
    for _ in range(turns + 1):
        for label, step in steps.items():
            counted = samples[label][1:]
            if len(counted) >= _FEWEST_SAMPLES and sum(counted) * repeats > budget:
                continue
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            (before or step)()
            start.record()
            for _ in range(repeats):
                step()
            end.record()
            end.synchronize()
            samples[label].append(start.elapsed_time(end) * 1000 / repeats)
    return {label: pick(each[1:]) for label, each in samples.items()}


def time_cold(rotations: Mapping[str, Rotation], budget: float = 20_000) -> dict[str, float]:
    """Microseconds for one call of each, with none of its inputs in L2."""
    times = take_turns(rotations, turns=9, before=evict_cache, budget=budget)
    return {label: times[label] / rotation.calls for label, rotation in rotations.items()}


@functools.cache
def copy_rate() -> float:
    """Bytes that a large copy reads and writes in a microsecond."""
    source = torch.randn(2**27, device="cuda")
    target = torch.empty_like(source)
    steps = {"": lambda: torch.neg(source, out=target)}
    return 2 * int(source.nbytes) / take_turns(steps, turns=5, repeats=4, pick=min)[""]


@functools.cache
def matmul_rate(dtype: Any) -> float:
    """Floating-point operations that a large matmul of cuBLAS does in a microsecond."""
    size = 4096
    a, b, c = torch.randn(3, size, size, device="cuda", dtype=dtype)
    return 2 * size**3 / take_turns({"": lambda: torch.mm(a, b, out=c)}, turns=3, pick=min)[""]
