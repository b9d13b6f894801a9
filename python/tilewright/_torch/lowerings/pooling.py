"""Pooling over small windows, as a pointwise op of shifted views."""

import itertools
import math
from collections.abc import Sequence

from ..._linalg import ufuncs, views
from ..._linalg.function import Tensor
from ..._linalg.loops import Loops
from ..._linalg.scalars import Scalar, UnsupportedError, constant, element, where, widen
from .registry import Op, lowers

#: Each element of a window is one load in the kernel's code.
_LARGEST_WINDOW = 9


def _pair(numbers: Sequence[int] | int) -> Sequence[int]:
    return [numbers] * 2 if isinstance(numbers, int) else [numbers[0], numbers[-1]]


def _margin(x: Tensor, axis: int, width: int) -> Tensor:
    edge = Loops.beside(x, views.with_extent(x.shape, axis, width))
    return edge.compute(constant(-math.inf, x.dtype))


@lowers("max_pool2d_with_indices.default", skips_unused=True)
def _max_pool(
    op: Op,
    x: Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] | int = 0,
    dilation: Sequence[int] | int = 1,
    ceil_mode: bool = False,
) -> list[Scalar | None]:
    sides, steps, margins, gaps = map(_pair, (window, stride or window, padding, dilation))
    if op.results[1] or not x.dtype.is_float or math.prod(sides) > _LARGEST_WINDOW:
        raise UnsupportedError("its window is large, or its positions are needed")
    for axis, margin, step in zip((-2, -1), margins, steps, strict=True):
        after = margin + ceil_mode * (step - 1)
        x = views.concat([_margin(x, axis, margin), x, _margin(x, axis, after)], axis)
    best = None
    for offsets in itertools.product(*map(range, sides)):
        shifted = x
        for axis, offset, gap, step in zip((-2, -1), offsets, gaps, steps, strict=True):
            shifted = views.slice_along(shifted, axis, offset * gap, op.result.shape[axis], step)
        own = widen(element(shifted))
        best = where((own > best) | ufuncs.isnan(own), own, best) if best else own
    return [best, None]
