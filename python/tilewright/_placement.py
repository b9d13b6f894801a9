"""Where an operation on arrays runs: a pure function of its volume, the settings and a machine."""

from typing import NamedTuple

from ._places import CPU
from ._settings import Limits

NUMPY = "numpy"


class Machine(NamedTuple):
    """As one process sees it."""

    threads: int
    gpus: int = 0
    #: The processes of the job, and this one's number among those on its host.
    ranks: int = 1
    local_rank: int = 0


class Site(NamedTuple):
    #: "numpy", "cpu" or "cuda:N".
    place: str
    #: The name of the setting that decided.
    setting: str
    #: On each rank.
    threads: int = 1
    ranks: int = 1


EAGER = Site(NUMPY, "max_eager_volume")


def is_eager(volume: int, limits: Limits) -> bool:
    return volume <= limits.max_eager_volume != 0


def _takers(volume: int, chunk: int, available: int) -> int:
    """How many processors get a full chunk each. One takes whatever there is."""
    return max(min(volume // max(chunk, 1), available), 1)


def choose(volume: int, limits: Limits, machine: Machine) -> Site:
    if is_eager(volume, limits):
        return EAGER
    if machine.gpus and volume >= limits.min_gpu_chunk:
        ranks = _takers(volume, limits.min_gpu_chunk, machine.ranks)
        return Site(f"cuda:{machine.local_rank % machine.gpus}", "min_gpu_chunk", 1, ranks)
    ranks = _takers(volume, limits.min_cpu_chunk, machine.ranks)
    threads = _takers(volume // ranks, limits.min_cpu_chunk, machine.threads)
    return Site(CPU, "min_cpu_chunk", threads, ranks)


def justify(volume: int, limits: Limits, machine: Machine) -> str:
    """The comparisons that `choose` makes, in words."""
    eager, cpu, gpu = (f"{name} ({value:,})" for name, value in limits._asdict().items())
    site = choose(volume, limits, machine)
    if site == EAGER:
        return f"a volume of {volume:,} is at most {eager}"
    if site.place != CPU:
        return f"a volume of {volume:,} is past {eager}, and at least {gpu}"
    chunks = volume // max(limits.min_cpu_chunk, 1)
    small = f", under {gpu}" if machine.gpus else ""
    return f"a volume of {volume:,} is past {eager}{small}, and holds {chunks:,} of {cpu}"
