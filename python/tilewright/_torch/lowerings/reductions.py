"""Sums, extremes and statistics along axes."""

import functools
import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

from ..._linalg import search, ufuncs
from ..._linalg.elements import BOOL, F32, F64
from ..._linalg.function import Tensor
from ..._linalg.reductions import Rows, RowsFirst
from ..._linalg.scalars import (
    Scalar,
    UnsupportedError,
    cast,
    constant,
    element,
    where,
    widen,
)
from .. import calls
from . import registry
from .registry import Op

Axes = int | Sequence[int] | None
Results = list[Scalar | Tensor]
lowers = functools.partial(registry.lowers, is_sizeless=True)


#: Ops that normalise along the axis that is their second argument.
_SOFTMAXES = ("aten._softmax", "aten._log_softmax", "aten._safe_softmax", "tilewright.softmax_rows")
#: How many ops back a normalisation is looked for.
_MOST_SEARCHED = 32


def _rows(x: Tensor, axes: Axes) -> Rows:
    """No axes stand for all."""
    return Rows(x, [axes] if isinstance(axes, int) else axes or range(x.rank))


def _follows_row_reduction(node: Any) -> bool:
    """Whether pointwise ops lead to it from a reduction along its last axis alone."""
    rank, reached = node.meta["val"].ndim, [node]
    for each in itertools.islice(reached, _MOST_SEARCHED):
        name, lowering = calls.family(each), registry.lowering_of(each)
        if name in _SOFTMAXES:
            if each.args[1] % max(each.args[0].meta["val"].ndim, 1) == rank - 1:
                return True
        elif name in ("aten.sum", "aten.mean", "aten.amax", "aten.logsumexp"):
            if each.args[1:] in (([-1], True), ([rank - 1], True)):
                return True
        elif each.target is operator.getitem or (lowering and lowering.is_pointwise):
            reached += (x for x in each.all_input_nodes if x not in reached)
    return False


def _summed_rows(op: Op, x: Tensor, axes: Axes) -> Rows:
    """A sum that follows a normalisation starts along its rows, and so can share its kernel."""
    rows = _rows(x, axes)
    if len(rows.axes) > 1 and -1 in rows.axes and _follows_row_reduction(op.node.args[0]):
        return RowsFirst(x, rows.axes)
    return rows


def _results(op: Op, rows: Rows, *values: Scalar) -> Results:
    if op.result.rank == len(rows.whole.shape):
        return list(values)
    likes = zip(values, filter(None, op.results), strict=True)
    return [rows.kept.compute(cast(value, like.dtype)) for value, like in likes]


def _combine(
    combiner: str, op: Op, x: Tensor, axes: Axes = None, keepdim: bool = False, dtype: object = None
) -> Results:
    rows = _summed_rows(op, x, axes)
    return _results(op, rows, rows.reduce(combiner, widen(op.scalar(x, op.result.dtype))))


def _quantify(
    combiner: str, op: Op, x: Tensor, axes: Axes = None, keepdim: bool = False
) -> Results:
    # Here alone, an empty list is taken at its word.
    rows = Rows(x, []) if axes == [] else _rows(x, axes)
    return _results(op, rows, rows.reduce(combiner, op.scalar(x, BOOL)))


def _extreme(combiner: str, op: Op, x: Tensor, axis: Axes = None, keepdim: bool = False) -> Results:
    """The value and its position, or the position alone."""
    rows = _rows(x, axis)
    # A symbolic length gets a guard.
    is_short = bool(math.prod(op.fake(0).shape[n] for n in rows.axes) <= search.POSITIONS)
    found = rows.find(combiner, widen(element(x)), is_short=is_short)
    return _results(op, rows, *found[-len(op.results) :])


lowers("sum")(functools.partial(_combine, "add"))
lowers("prod")(functools.partial(_combine, "multiply"))
lowers("amax", "max.default")(functools.partial(_combine, "maximum"))
lowers("amin", "min.default")(functools.partial(_combine, "minimum"))
lowers("any")(functools.partial(_quantify, "maximum"))
lowers("all")(functools.partial(_quantify, "minimum"))
lowers("argmax", "max.dim")(functools.partial(_extreme, "maximum"))
lowers("argmin", "min.dim")(functools.partial(_extreme, "minimum"))


@lowers("aminmax")
def _aminmax(op: Op, x: Tensor, *, dim: Axes = None, keepdim: bool = False) -> Results:
    rows, value = _rows(x, dim), widen(element(x))
    return _results(op, rows, rows.reduce("minimum", value), rows.reduce("maximum", value))


@lowers("mean")
def _mean(
    op: Op, x: Tensor, axes: Axes = None, keepdim: bool = False, dtype: object = None
) -> Results:
    rows = _summed_rows(op, x, axes)
    return _results(op, rows, rows.mean(op.operand(x)))


def _spread(
    is_root: bool,
    op: Op,
    x: Tensor,
    axes: Axes = None,
    *,
    correction: Any = None,
    keepdim: bool = False,
) -> Results:
    """The variance or its root, and the mean if that is asked for."""
    if not isinstance(correction, int | float | None):
        raise UnsupportedError("its correction is symbolic")
    rows, value = _rows(x, axes), op.operand(x)
    if op.is_on_cpu and op.result.dtype == F32:
        # As in eager mode, where a deviation may thus be far outside the range of its square.
        value = cast(value, F64)
    mean = rows.centre(value, op.origin(x))
    variance = rows.variance(value, mean, 1 if correction is None else correction)
    spread = ufuncs.sqrt(variance) if is_root else variance
    return _results(op, rows, *(spread, mean)[: len(op.results)])


lowers("var.correction", "var_mean.correction")(functools.partial(_spread, False))
lowers("std.correction", "std_mean.correction")(functools.partial(_spread, True))


@lowers("logsumexp.default")
def _logsumexp(op: Op, x: Tensor, axes: Axes, keepdim: bool = False) -> Results:
    rows, value = _rows(x, axes), op.operand(x)
    peak = rows.reduce("maximum", value)
    shift = rows.for_each_row(where(ufuncs.isinf(peak), 0, peak))
    return _results(op, rows, ufuncs.log(rows.sum(ufuncs.fast_exp(value - shift))) + shift)


@lowers("linalg_vector_norm")
def _vector_norm(
    op: Op,
    x: Tensor,
    order: Any = 2,
    axes: Axes = None,
    keepdim: bool = False,
    dtype: object = None,
) -> Results:
    if not isinstance(order, int | float):
        raise UnsupportedError("its order is symbolic")
    rows, size = _rows(x, axes), ufuncs.absolute(op.operand(x))
    if math.isinf(order):
        norm = rows.reduce("maximum" if order > 0 else "minimum", size)
    elif order == 0:
        norm = rows.sum(cast(cast(size, BOOL), size.dtype))
    else:
        total = rows.sum(ufuncs.power(size, constant(order, size.dtype)))
        norm = ufuncs.power(total, constant(1 / order, size.dtype))
    return _results(op, rows, norm)
