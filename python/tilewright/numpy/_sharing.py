"""Lending memory through DLPack, to a library that may write to it.

An array on such memory sees those writes. An operation does not, once it is written: it reads a
snapshot, which `operand_of` takes.
"""

from typing import Any

import numpy as np

from . import _dlpack, _evaluation, _routes, _split
from ._eager import Handle
from ._memory import Memory
from ._split import Split
from ._state import is_private, make_private, root, take_over, value_of


def _own_memory(base: Handle) -> None:
    """Moves the array, if need be, to memory that no expression and no other array reads."""
    if _split.own_node(value_of(base)).source.is_shared:
        return
    was_private = is_private(base)
    take_over(base, value_of(base).place)
    if was_private:
        make_private(base)


def _can_share(memory: Memory) -> bool:
    """Many takers refuse negative strides, and old ones memory that is read-only."""
    if isinstance(memory, np.ndarray) and not memory.flags.writeable:
        return False
    pairs = zip(memory.shape, memory.strides, strict=False)
    return 0 in memory.shape or all(stride > 0 or extent == 1 for extent, stride in pairs)


def lend(
    x: Handle,
    place: str,
    copy: bool | None,
    stream: int | None,
    max_version: tuple[int, int] | None,
) -> Any:
    """A capsule, as `__dlpack__` gives."""
    base = root(x)
    is_lent = not copy and place == value_of(base).place and not isinstance(base._value, Split)
    if is_lent:
        _own_memory(base)
    (node,) = _routes.gather([value_of(x)])
    if is_lent and _can_share(memory := _evaluation.fetch(node, place)):
        return _dlpack.export(memory, stream, max_version, (node.lender or node).source)
    if copy is False:
        raise BufferError("the array cannot be exported without a copy")
    kept = _routes.snapshot(node) if node.source.is_shared else node
    return _dlpack.export(_routes.copy_in(place, kept), stream, max_version)
