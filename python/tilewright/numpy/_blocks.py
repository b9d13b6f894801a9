"""Large blocks of the host's memory, of which the last few that were freed are used again.

The C library returns such a block to the system at once, and the system clears it when it is next
touched. That takes as long as the kernel that fills it.
"""

import collections
import contextlib
import math
import mmap
import weakref

import numpy as np

from ._types import DType, NumPyArray, Shape

_LEAST_BYTES = 4 << 20
_HUGE_PAGE = 2 << 20
_free: collections.deque[mmap.mmap] = collections.deque(maxlen=4)


def _advise(block: mmap.mmap, advice: int) -> None:
    with contextlib.suppress(OSError):
        block.madvise(advice)


def _give_back(block: mmap.mmap) -> None:
    # The system may take the pages whenever it is short of memory.
    _advise(block, mmap.MADV_FREE)
    _free.append(block)


def _take(size: int) -> mmap.mmap:
    for block in reversed(list(_free)):
        # Another thread may have been first.
        with contextlib.suppress(ValueError):
            if len(block) == size:
                _free.remove(block)
                return block
    try:
        block = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except (OSError, OverflowError) as error:
        raise MemoryError(f"cannot allocate {size:,} bytes for an array") from error
    _advise(block, mmap.MADV_HUGEPAGE)
    return block


def empty(dtype: DType, shape: Shape) -> NumPyArray:
    size = math.prod(shape) * dtype.itemsize
    if size < _LEAST_BYTES:
        return np.empty(shape, dtype)
    block = _take(-(-size // _HUGE_PAGE) * _HUGE_PAGE)
    # Every view keeps this array alive.
    owner: NumPyArray = np.ndarray(shape, dtype, block)
    weakref.finalize(owner, _give_back, block).atexit = False
    return owner
