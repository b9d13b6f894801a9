"""The machine that this process runs on."""

import contextlib
import functools
import os
from pathlib import Path

from .._placement import Machine


def _count_cores() -> int:
    cores = len(os.sched_getaffinity(0))
    # A container may see more cores than it is given time on.
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, -(-quota // period))
    return cores


def _count_gpus() -> int:
    """Without the `cuda` extra, a driver and a card that can be used here, there are none."""
    try:
        from .._device import device_named
        from .._driver import count_gpus

        count = count_gpus()
        device_named(f"cuda:{_local_rank() % max(count, 1)}")
    except (RuntimeError, OSError):
        return 0
    return count


def _local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", 0))


def count_local_ranks() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@functools.cache
def alone() -> Machine:
    """This process's share of its host, whatever the job."""
    threads = max(_count_cores() // count_local_ranks(), 1)
    return Machine(threads, _count_gpus(), 1, _local_rank())


# A child cannot use the GPU that its parent has started.
os.register_at_fork(after_in_child=alone.cache_clear)
