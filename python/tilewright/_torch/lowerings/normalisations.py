"""Softmax, norms and the likelihood loss, forward and backward."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._linalg import ufuncs, views
from ..._linalg.elements import I64, DType
from ..._linalg.function import Tensor
from ..._linalg.reductions import Rows
from ..._linalg.scalars import (
    Scalar,
    UnsupportedError,
    cast,
    constant,
    element,
    extent,
    lookup,
    position,
    where,
    widen,
)
from .. import softmax
from .registry import Op, lowers

# A loss's `reduction`.
_NONE, _MEAN = 0, 1


def _read(x: Tensor) -> Scalar:
    if not x.dtype.is_float:
        raise UnsupportedError("eager mode refuses all but floats")
    return widen(element(x))


def _statistics(rows: Rows, value: Scalar, is_log: bool, bits: int) -> tuple[Scalar, Scalar]:
    """A row's maximum, and the logarithm or the reciprocal of its sum, for results of `bits`."""
    peak = rows.reduce("maximum", value)
    total = rows.sum(ufuncs.fast_exp(value - peak))
    # In 16 bits, an error in the last bits of the quotient does not show.
    divide = ufuncs.fast_divide if bits == 16 else operator.truediv
    return peak, rows.for_each_row(ufuncs.log(total) if is_log else divide(1, total))


def _normalised(value: Scalar, peak: Scalar, scale: Scalar, is_log: bool) -> Scalar:
    # Where the sum is in another kernel, the exponential is cheaper to compute again than to store.
    return value - peak - scale if is_log else ufuncs.fast_exp(value - peak) * scale


def _softmax(is_log: bool, op: Op, x: Tensor, axis: int, half_to_float: bool) -> Scalar:
    found = _statistics(Rows(x, [axis]), _read(x), is_log, op.result.dtype.bits)
    return _normalised(_read(x), *found, is_log)


lowers("_softmax")(functools.partial(_softmax, False))
lowers("_log_softmax")(functools.partial(_softmax, True))


@lowers("_safe_softmax")
def _safe_softmax(op: Op, x: Tensor, axis: int, dtype: object = None) -> Scalar:
    peak, scale = _statistics(Rows(x, [axis]), op.operand(x), False, op.result.dtype.bits)
    return where(ufuncs.equal(peak, -math.inf), 0, _normalised(op.operand(x), peak, scale, False))


@lowers(softmax.ROWS)
def _softmax_rows(op: Op, x: Tensor, axis: int, is_log: bool, dtype: Any) -> Sequence[Scalar]:
    return _statistics(Rows(x, [axis]), _read(x), is_log, 8 * dtype.itemsize)


@lowers(softmax.FROM_ROWS, is_pointwise=True)
def _softmax_from_rows(
    op: Op, x: Tensor, peak: Tensor, scale: Tensor, is_log: bool, dtype: object
) -> Scalar:
    return _normalised(_read(x), element(peak), element(scale), is_log)


@lowers("_softmax_backward_data")
def _softmax_backward(op: Op, gradient: Tensor, y: Tensor, axis: int, dtype: object) -> Scalar:
    return _read(y) * (_read(gradient) - Rows(y, [axis]).sum(_read(gradient) * _read(y)))


@lowers("_log_softmax_backward_data")
def _log_softmax_backward(op: Op, gradient: Tensor, y: Tensor, axis: int, dtype: object) -> Scalar:
    return _read(gradient) - ufuncs.fast_exp(_read(y)) * Rows(y, [axis]).sum(_read(gradient))


def _last_axes(x: Tensor, shape: Sequence[Any]) -> Rows:
    return Rows(x, range(-len(shape), 0))


def _scaled(op: Op, x: Scalar, weight: Tensor | None) -> Scalar:
    return x * op.scalar(weight, x.dtype) if weight else x


@lowers("native_layer_norm")
def _layer_norm(
    op: Op, x: Tensor, shape: Sequence[Any], weight: Tensor | None, bias: Tensor | None, eps: Any
) -> list[Scalar]:
    # Only the CPU takes parameters of a wider type.
    allowed = [{x.dtype}, {x.dtype.widened if op.is_on_cpu else x.dtype}, set()]
    if {each.dtype for each in (weight, bias) if each} not in allowed:
        raise UnsupportedError("eager mode refuses parameters of these types")
    rows, value = _last_axes(x, shape), _read(x)
    mean = rows.centre(value, op.origin(x))
    variance = rows.variance(value, mean)
    scale = rows.for_each_row(ufuncs.rsqrt(variance + op.scalar(eps, value.dtype)))
    unit = (value - mean) * scale
    if not bias:
        return [_scaled(op, unit, weight), mean, scale]
    factor = op.scalar(weight, value.dtype) if weight else 1
    return [ufuncs.fma(unit, factor, op.scalar(bias, value.dtype)), mean, scale]


@lowers("_fused_rms_norm")
def _rms_norm(
    op: Op, x: Tensor, shape: Sequence[Any], weight: Tensor | None, eps: Any
) -> list[Scalar]:
    rows, value = _last_axes(x, shape), _read(x)
    eps = float(np.finfo(value.dtype.name).eps) if eps is None else eps
    square = rows.mean(value * value) + op.scalar(eps, value.dtype)
    scale = rows.for_each_row(ufuncs.rsqrt(square))
    return [_scaled(op, value * scale, weight), scale]


def _norm_backward(
    op: Op,
    gradient: Tensor,
    x: Tensor,
    shape: Sequence[Any],
    mean: Tensor | None,
    scale: Tensor,
    weight: Tensor | None,
) -> list[Scalar]:
    """The gradients of the input, the weight and any bias. An RMS norm has no mean."""
    rows, columns = _last_axes(x, shape), Rows(x, range(x.rank - len(shape)))
    value, incoming = _read(x), _read(gradient)
    factor = op.scalar(scale, value.dtype)
    unit = rows.for_each_element((value - op.scalar(mean, value.dtype) if mean else value) * factor)
    weighted = _scaled(op, incoming, weight)
    centred = weighted - rows.mean(weighted) if mean else weighted
    of_input = factor * (centred - unit * rows.mean(weighted * unit))
    return [of_input, columns.sum(incoming * unit), columns.sum(incoming)][: len(op.results)]


@lowers("native_layer_norm_backward")
def _layer_norm_backward(op: Op, *args: Any) -> list[Scalar]:
    return _norm_backward(op, *args[:-2])


@lowers("_fused_rms_norm_backward")
def _rms_norm_backward(
    op: Op,
    gradient: Tensor,
    x: Tensor,
    shape: Sequence[Any],
    scale: Tensor,
    weight: Tensor | None,
    mask: object,
) -> list[Scalar]:
    return _norm_backward(op, gradient, x, shape, None, scale, weight)


@lowers("native_group_norm_backward")
def _group_norm_backward(
    op: Op,
    gradient: Tensor,
    x: Tensor,
    mean: Tensor,
    scale: Tensor,
    weight: Tensor | None,
    batch: Any,
    channels: Any,
    pixels: Any,
    groups: int,
    mask: object,
) -> list[Tensor | None]:
    """One pass finds two sums for each image and channel, from which all three gradients follow."""
    shape = op.size(batch), groups, op.size(channels // groups), op.size(pixels)
    if 0 in shape:
        raise UnsupportedError("it has no lowering for these shapes")
    image, group, channel = -4, -3, -2
    grouped = views.reshape(x, shape)
    rows, incoming = Rows(grouped, [-1]), _read(views.reshape(gradient, shape))
    centre, factor = (cast(element(each, [image, group]), incoming.dtype) for each in (mean, scale))
    gain = constant(1, incoming.dtype)
    if weight:
        gain = cast(element(views.reshape(weight, shape[1:3]), [group, channel]), incoming.dtype)
    deviation = _read(grouped) - centre
    sums = rows.sum(incoming * deviation) * factor, rows.sum(incoming)

    def summed(term: Scalar, axis: int) -> Scalar:
        return element(rows.kept.reduce("add", term, [axis]), rows.kept.without([axis]).axes)

    of_group, of_channel = rows.kept.without([channel]), rows.kept.without([image])
    share = factor / cast(extent(shape[2] * shape[3]), incoming.dtype)
    slope, shift = (
        element(of_group.compute(summed(term * gain, channel) * -by), of_group.axes)
        for term, by in zip(sums, (share * factor, share), strict=True)
    )
    of_input = ufuncs.fma(incoming, gain * factor, ufuncs.fma(deviation, slope, shift))
    values = [(rows.whole, of_input), *((of_channel, summed(term, image)) for term in sums)]
    return [
        like and views.reshape(loops.compute(cast(value, like.dtype)), like.shape)
        for (loops, value), like in zip(values, op.results, strict=True)
    ]


def _target_class(
    op: Op, target: Scalar, weights: Tensor | None, ignored: Any, dtype: DType
) -> tuple[Scalar, Scalar, Scalar]:
    """Whether a sample counts, a class that is safe to look up, and the sample's weight."""
    target, dtype = cast(target, I64), dtype.widened
    counts = ufuncs.not_equal(target, op.scalar(ignored, I64))
    safe = where(counts, target, 0)
    weight = cast(lookup(weights, [safe]), dtype) if weights else constant(1, dtype)
    return counts, safe, weight


@lowers("nll_loss_forward", is_sizeless=True)
def _nll_loss(
    op: Op, x: Tensor, targets: Tensor, weights: Tensor | None, reduction: int, ignored: Any
) -> list[Scalar]:
    counts, safe, weight = _target_class(op, element(targets), weights, ignored, x.dtype)
    picked = widen(lookup(x, [position(-1), safe][-x.rank :]))
    loss = where(counts, -picked * weight, 0)
    if reduction == _NONE and x.rank > 1:
        return [loss, constant(0, loss.dtype)]
    rows = Rows(targets, range(targets.rank))
    # As an op of its own, the lookup can join the kernel that computes the rows.
    total = rows.sum(rows.for_each_element(loss))
    total_weight = rows.sum(where(counts, weight, 0))
    return [total / total_weight if reduction == _MEAN else total, total_weight]


def _at_target(
    op: Op,
    gradient: Tensor,
    targets: Tensor,
    weights: Tensor | None,
    reduction: int,
    ignored: Any,
    total_weight: Tensor,
) -> tuple[Scalar, Scalar]:
    """Whether an element is its sample's target, and the gradient of the loss there."""

    def of_sample(tensor: Tensor) -> Scalar:
        return element(tensor, [-2] * tensor.rank)

    counts, safe, weight = _target_class(op, of_sample(targets), weights, ignored, gradient.dtype)
    share = -widen(of_sample(gradient)) * weight
    if reduction == _MEAN:
        share /= _read(total_weight)
    return ufuncs.equal(cast(position(-1), I64), safe), where(counts, share, 0)


@lowers("nll_loss_backward")
def _nll_loss_backward(op: Op, gradient: Tensor, x: Tensor, *loss: Any) -> Scalar:
    return where(*_at_target(op, gradient, *loss), 0)


@lowers(softmax.CROSS_ENTROPY_BACKWARD)
def _cross_entropy_backward(op: Op, _: object, gradient: Tensor, y: Tensor, *loss: Any) -> Scalar:
    is_target, share = _at_target(op, gradient, *loss)
    share = widen(cast(cast(share, gradient.dtype), y.dtype))
    # A sum starts from 0, and so is never -0.
    return where(is_target, share, 0) - ufuncs.fast_exp(_read(y)) * (share + 0)
