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
from typing import Any

from . import _core
from ._driver import call, driver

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


def keep(graph: Any, kept: object) -> Any:
    """Gives the user object, of which `graph` holds the only reference."""
    token = next(_numbers) << 32 | _pipe()
    _kept[token] = kept
    flag = driver.CUuserObject_flags.CU_USER_OBJECT_NO_DESTRUCTOR_SYNC.value
    holder = call(
        driver.cuUserObjectCreate, token, driver.CUhostFn(_core.announce_release), 1, flag
    )
    move = driver.CUuserObjectRetain_flags.CU_GRAPH_USER_OBJECT_MOVE.value
    call(driver.cuGraphRetainUserObject, graph, holder, 1, move)
    return holder
