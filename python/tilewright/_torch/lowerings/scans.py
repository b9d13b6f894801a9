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


def _is_library_quicker(op: Op, axis: int) -> bool:
    """Our kernels read a lone line twice, and the library's once. But ours take a prologue."""
    x, producer = op.fake(0), lowering_of(op.node.args[0])
    if op.is_on_cpu or not x.ndim or (producer and producer.is_pointwise):
        return False
    is_lone = hint(x.numel()) == hint(x.shape[axis]) and x.dtype == op.node.meta["val"].dtype
    return is_lone and hint(x.numel()) * x.element_size() > _CACHED_BYTES


def _scan(combiner: str, op: Op, x: Tensor, axis: int, dtype: object = None) -> Scalar:
    if _is_library_quicker(op, axis):
        raise UnsupportedError("the library scans one long line in a single pass")
    term = op.rounded(x)
    if op.is_on_cpu and op.result.dtype == F32 and combiner != "logaddexp":
        # As in eager mode, where a running product may thus leave the range of f32 and come back.
        term = cast(term, F64)
    return scans.scan(combiner, Loops.beside(x), term, axis)


def _running_extreme(combiner: str, op: Op, x: Tensor, axis: int) -> list[Scalar]:
    return list(scans.find(combiner, Loops.beside(x), widen(element(x)), axis))


lowers("cumsum.default")(functools.partial(_scan, "add"))
lowers("cumprod.default")(functools.partial(_scan, "multiply"))
lowers("logcumsumexp.default")(functools.partial(_scan, "logaddexp"))
lowers("cummax.default")(functools.partial(_running_extreme, "maximum"))
lowers("cummin.default")(functools.partial(_running_extreme, "minimum"))
