"""Memory that another library may write to: borrowed from it, or lent to it through DLPack.

An array on such memory sees those writes. An operation does not, once it is written: it reads a
snapshot, which `operand_of` takes.
"""

from typing import Any

import numpy as np

from . import _dlpack, _evaluation, _indexing, _routes, _split
from ._array import Array, bind, holding, is_private, mutable, root, value_of
from ._nodes import Memory, stored
from ._split import Private, Split


def borrow(memory: Memory) -> Array:
    node = stored(memory, is_borrowed=True)
    node.loans = [lambda: memory]
    return mutable(holding(node))


def _own_memory(base: Array) -> None:
    """Moves the array, if need be, to memory that no expression and no other array reads."""
    if _split.own_node(value_of(base)).source.is_shared:
        return
    was_private = is_private(base)
    _indexing.take_over(base, base.device)
    if was_private:
        bind(base, Private(_split.own_node(value_of(base))))


def _can_share(memory: Memory) -> bool:
    """Many takers refuse negative strides, and old ones memory that is read-only."""
    if isinstance(memory, np.ndarray) and not memory.flags.writeable:
        return False
    pairs = zip(memory.shape, memory.strides, strict=False)
    return 0 in memory.shape or all(stride > 0 or extent == 1 for extent, stride in pairs)


def lend(
    x: Array,
    place: str,
    copy: bool | None,
    stream: int | None,
    max_version: tuple[int, int] | None,
) -> Any:
    """A capsule, as `__dlpack__` gives."""
    x = mutable(x)
    is_lent = not copy and place == x.device and not isinstance(root(x)._value, Split)
    if is_lent:
        _own_memory(root(x))
    (node,) = _routes.gather([value_of(x)])
    if is_lent and _can_share(memory := _evaluation.fetch(node, place)):
        return _dlpack.export(memory, stream, max_version, node.source)
    if copy is False:
        raise BufferError("the array cannot be exported without a copy")
    kept = _routes.snapshot(node) if node.source.is_shared else node
    return _dlpack.export(_routes.copy_in(place, kept), stream, max_version)
