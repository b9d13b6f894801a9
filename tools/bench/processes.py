"""Running the commands that are measured."""

import resource
import subprocess
from pathlib import Path
from typing import NamedTuple

BIN = Path(__file__).parents[2] / "build" / "bin"


class Finished(NamedTuple):
    result: subprocess.CompletedProcess[str]
    #: CPU time of the whole process, over all its threads.
    seconds: float


def _seconds_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(*command: object, text: str | None = None, timeout: float | None = None) -> Finished:
    """`text` is its standard input."""
    words, before = [str(word) for word in command], _seconds_so_far()
    result = subprocess.run(
        words, input=text, capture_output=True, text=True, timeout=timeout, check=False
    )
    return Finished(result, _seconds_so_far() - before)
