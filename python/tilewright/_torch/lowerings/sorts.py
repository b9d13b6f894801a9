"""Sorts of short rows, and top-k. All are stable, whether or not that is asked for."""

from typing import Any

from ..._linalg import sorting
from ..._linalg.elements import BOOL
from ..._linalg.function import Tensor
from ..._linalg.scalars import UnsupportedError
from .registry import Op, hint, lowers


def _is_library_quicker(x: Tensor, length: int, count: int) -> bool:
    """On a GPU. The work is counted in the steps that our network takes for one key."""
    #: The library's work to select from one element, to sort one, and to start on a row.
    select, sort, start = 48, 80, 24000
    every, kept = sorting.position_bits(length), sorting.position_bits(count)
    if count == length:
        # Its work grows more slowly than a network's, until a row is too long for one block.
        # At `level` the two are about as quick, and so ours loses if much of a row is padding.
        level = 4096 if x.dtype.bits <= 16 else 2048
        return level / 2 < length < level * 3 / 4 or level < length < sorting.LONGEST * 7 / 8
    # A thread halves its own keys twice, unless they are too few for so large a k.
    halvings = every - kept if count > 128 else (every - kept + 1) / 4
    steps = (kept + 1) * (kept / 2 + halvings)
    if x.dtype.bits == 64:
        steps = (steps + every * (every + 1) / 2) / 2
    return steps * (1 << every) > select * length + sort * (1 << kept) + start


def _first(op: Op, x: Tensor, axis: int, is_descending: bool) -> list[Tensor]:
    """As many as the result has."""
    length, count = (each.shape[axis] if x.rank else 1 for each in (x, op.result))
    if not isinstance(count, int) and count != length:
        raise UnsupportedError("its k is symbolic")
    if x.rank and not sorting.has_chunks(x.dtype, length, count):
        given = op.fake(0).shape[axis]
        # The bound of a sum or a product of sizes may be far above its value.
        if not isinstance(length, int) and not given.node.expr.is_Symbol:
            raise UnsupportedError("the length of its rows is an expression")
        if not op.is_on_cpu and _is_library_quicker(
            x, hint(given), hint(op.node.meta["val"][0].shape[axis])
        ):
            raise UnsupportedError("the library's radix sort is quicker for rows of this length")
        # A symbolic length gets a guard.
        if given > sorting.LONGEST:
            raise UnsupportedError("its rows are too long for one block to sort")
    return list(sorting.sort(x, axis, count, is_descending=is_descending))


@lowers("sort.default", "sort.stable", is_sizeless=True)
def _sort(
    op: Op, x: Tensor, dim: int = -1, descending: bool = False, *, stable: bool | None = None
) -> list[Tensor]:
    return _first(op, x, dim, descending)


@lowers("topk.default")
def _topk(
    op: Op, x: Tensor, k: Any, axis: int = -1, largest: bool = True, is_sorted: bool = True
) -> list[Tensor]:
    if x.dtype == BOOL or (x.dtype.kind == "unsigned" and x.dtype.bits > 8):
        raise UnsupportedError("eager mode may refuse these operands")
    return _first(op, x, axis, largest)
