"""Keeping Python objects alive for as long as any CUDA graph may use their memory.

A graph passes a user object on to its clones, its parents and its executables. The driver releases
it when the last of those is destroyed and has finished running. That happens on a thread on which
Python must not run, so the news comes through a pipe to a thread of ours.
"""

import functools
import itertools
import os
import sys
import threading

_TOKEN_BYTES = 8

_kept: dict[int, object] = {}
_numbers = itertools.count()


def _release(pipe: int) -> None:
    while True:
        del _kept[int.from_bytes(os.read(pipe, _TOKEN_BYTES), sys.byteorder)]


@functools.cache
def _pipe() -> int:
    reading, writing = os.pipe()
    threading.Thread(target=_release, args=(reading,), name="tilewright", daemon=True).start()
    return writing


def keep(kept: object) -> int:
    """Gives the token of a user object, until whose release `kept` will live."""
    token = next(_numbers) << 32 | _pipe()
    _kept[token] = kept
    return token
