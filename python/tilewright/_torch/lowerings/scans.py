"""Running sums, products and extremes."""

import functools

from ..._linalg import scans
from ..._linalg.elements import F32, F64
from ..._linalg.function import Tensor
from ..._linalg.loops import Loops
from ..._linalg.scalars import Scalar, UnsupportedError, cast, element, widen
from . import registry
from .registry import Op, hint, lowering_of

lowers = functools.partial(registry.lowers, is_sizeless=True)
#: A GPU's last cache keeps this much from one kernel to the next.
_CACHED_BYTES = 24 << 20
#: The CPU target scans so many elements in about a millisecond.
_FREE_ON_CPU = 1 << 18


def _is_library_quicker(op: Op, axis: int) -> bool:
    """On a GPU we read a lone line twice, and on the CPU we make passes to widen and to narrow.

    A pointwise op that shares the kernel saves as much.
    """
    x, count = op.fake(0), hint(op.fake(0).numel())
    neighbours = map(lowering_of, [op.node.args[0], *op.node.users])
    if not x.ndim or any(each and each.is_pointwise for each in neighbours):
        return False
    if op.is_on_cpu:
        return count > _FREE_ON_CPU
    is_lone = count == hint(x.shape[axis]) and x.dtype == op.node.meta["val"].dtype
    return is_lone and count * x.element_size() > _CACHED_BYTES


def _scan(combiner: str, op: Op, x: Tensor, axis: int, dtype: object = None) -> Scalar:
    if combiner != "logaddexp" and _is_library_quicker(op, axis):
        raise UnsupportedError("it has nothing to fuse with, and the library takes one pass")
    term = op.rounded(x)
    if op.is_on_cpu and op.result.dtype == F32 and combiner != "logaddexp":
        # As in eager mode, where a running product may thus leave the range of f32 and come back.
        term = cast(term, F64)
    return scans.scan(combiner, Loops.beside(x), term, axis)


def _running_extreme(combiner: str, op: Op, x: Tensor, axis: int) -> list[Scalar]:
    if op.is_on_cpu and hint(op.fake(0).numel()) > _FREE_ON_CPU:
        raise UnsupportedError("on the CPU, the library finds values and positions in one pass")
    return list(scans.find(combiner, Loops.beside(x), widen(element(x)), axis))


lowers("cumsum.default")(functools.partial(_scan, "add"))
lowers("cumprod.default")(functools.partial(_scan, "multiply"))
lowers("logcumsumexp.default")(functools.partial(_scan, "logaddexp"))
lowers("cummax.default")(functools.partial(_running_extreme, "maximum"))
lowers("cummin.default")(functools.partial(_running_extreme, "minimum"))
