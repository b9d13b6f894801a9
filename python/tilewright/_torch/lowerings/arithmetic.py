"""Arithmetic that gives eager mode's bits.

Eager's kernels for the CPU and for CUDA differ in small ways, and each is followed here: whether a
single number is first rounded to a 16-bit result's type, which steps are one FMA, and which of two
zeros is the larger.
"""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ..._linalg import ufuncs
from ..._linalg.elements import BF16, F64, I64
from ..._linalg.function import Tensor
from ..._linalg.scalars import (
    Constant,
    Scalar,
    UnsupportedError,
    cast,
    checked,
    constant,
    instruction,
    is_constant,
    where,
    widen,
)
from ..._linalg.ufuncs import fma, isnan
from ..._places import CPU
from . import registry
from .registry import Op

lowers = functools.partial(registry.lowers, is_pointwise=True)


def _is_host_number(op: Op, position: int) -> bool:
    """A Python number, or a tensor of no dimensions on the CPU."""
    given = op.fake(position)
    return not isinstance(given, torch.Tensor) or (not given.ndim and given.device.type == CPU)


def _term(op: Op, position: int, x: Any) -> Scalar:
    """An operand of a sum."""
    return op.unrounded(x) if _is_host_number(op, position) and not op.is_on_cpu else op.rounded(x)


def _factor(op: Op, position: int, x: Any) -> Scalar:
    """An operand of a product, or a divisor."""
    is_kept = _is_host_number(op, position) and (position == 1 or not op.is_on_cpu)
    return op.unrounded(x) if is_kept else op.rounded(x)


def _round(op: Op, x: Scalar) -> Scalar:
    return widen(cast(x, op.result.dtype))


def _sum(sign: int, first: int, op: Op, a: Any, b: Any, alpha: Any = 1) -> Scalar:
    """`first` is the position of the operand that is not scaled."""
    terms = _term(op, 0, a), _term(op, 1, b)
    x, y = terms[first], terms[1 - first]
    scale = op.rounded(alpha) if op.is_on_cpu else op.unrounded(alpha)
    if is_constant(scale, 1):
        return x + y if sign > 0 else x - y
    return fma(y, scale if sign > 0 else -scale, x)


lowers("add")(functools.partial(_sum, 1, 0))
lowers("sub")(functools.partial(_sum, -1, 0))
lowers("rsub")(functools.partial(_sum, -1, 1))


@lowers("mul")
def _multiply(op: Op, a: Any, b: Any) -> Scalar:
    return _factor(op, 0, a) * _factor(op, 1, b)


def _dividing(op: Op, divisor: Scalar, result: Scalar) -> Scalar:
    """Only the CPU refuses to divide an integer by zero."""
    if divisor.dtype.is_float or not op.is_on_cpu or isinstance(divisor, Constant):
        return result
    return checked(result, ufuncs.not_equal(divisor, 0), "ZeroDivisionError")


def _reciprocal(op: Op, number: Any) -> Scalar:
    dtype, exact = op.result.dtype.widened, op.scalar(number, F64)
    if isinstance(exact, Constant) and exact.value:
        return constant(1 / exact.value, dtype)
    return cast(1 / exact, dtype)


@lowers("div")
def _divide(op: Op, a: Any, b: Any, rounding_mode: str | None = None) -> Scalar:
    x, y = op.rounded(a), _factor(op, 1, b)
    if rounding_mode == "floor":
        return _dividing(op, y, ufuncs.floor_divide(x, y))
    if not x.dtype.is_float:
        return _dividing(op, y, x / y)
    if not _is_host_number(op, 1):
        return ufuncs.trunc(_round(op, x / y)) if rounding_mode else x / y
    quotient = x / y if op.is_on_cpu else x * _reciprocal(op, b)
    return ufuncs.trunc(quotient) if rounding_mode else quotient


lowers("floor_divide")(functools.partial(_divide, rounding_mode="floor"))


def _left_over(function: Callable[[Scalar, Scalar], Scalar], op: Op, a: Any, b: Any) -> Scalar:
    x, divisor = op.rounded(a), op.rounded(b)
    result = function(x, divisor)
    if op.is_on_cpu or x.dtype.is_float or isinstance(divisor, Constant):
        return _dividing(op, divisor, result)
    # By zero, CUDA leaves all ones: 32 of them, if that many hold the dividend.
    ones = constant(-1, x.dtype)
    if x.dtype == I64:
        ones = where(ufuncs.equal(x >> 32, 0), (1 << 32) - 1, ones)
    return where(ufuncs.equal(divisor, 0), ones, result)


lowers("fmod")(functools.partial(_left_over, ufuncs.fmod))
lowers("remainder")(functools.partial(_left_over, ufuncs.remainder))


@lowers("pow")
def _power(op: Op, a: Any, b: Any) -> Scalar:
    x, exponent, dtype = op.rounded(a), op.rounded(b), op.result.dtype
    if not dtype.is_float and not isinstance(b, Tensor) and not statically_known_true(b >= 0):
        raise UnsupportedError("eager mode refuses a negative power of integers")
    if dtype.widened == dtype:
        return ufuncs.power(x, exponent)
    if op.is_on_cpu and dtype != BF16 and not is_constant(exponent, 2):
        return instruction("math.powf", x, exponent)
    if is_constant(exponent, 3):
        return _round(op, x * x) * x
    return 1 / _round(op, x * x) if is_constant(exponent, -2) else ufuncs.power(x, exponent)


@lowers("addcmul")
def _add_product(op: Op, x: Any, a: Any, b: Any, value: Any = 1) -> Scalar:
    x, a, b, value = map(op.operand, (x, a, b, value))
    if op.is_on_cpu or is_constant(value, 1):
        return fma(a * value, b, x)
    return fma(a * b, value, x)


@lowers("addcdiv")
def _add_quotient(op: Op, x: Any, a: Any, b: Any, value: Any = 1) -> Scalar:
    x, a, b, value = map(op.operand, (x, a, b, value))
    return x + a * value / b if op.is_on_cpu else fma(a / b, value, x)


@lowers("lerp")
def _lerp(op: Op, start: Any, end: Any, weight: Any) -> Scalar:
    """Exact at both ends."""
    start, end, weight = map(op.operand, (start, end, weight))
    is_near = ufuncs.absolute(weight) < 0.5
    share = where(is_near, weight, weight - 1 if op.is_on_cpu else -(1 - weight))
    return fma(share, end - start, where(is_near, start, end))


def _extreme(combiner: str, op: Op, a: Scalar, b: Scalar) -> Scalar:
    """Of two zeros, the CPU keeps the first."""
    is_never_zero = isinstance(b, Constant) and b.value != 0
    if not op.is_on_cpu or not a.dtype.is_float or is_never_zero:
        return ufuncs.maximum(a, b) if combiner == "maximum" else ufuncs.minimum(a, b)
    is_beaten = a < b if combiner == "maximum" else a > b
    return where(is_beaten if isinstance(b, Constant) else is_beaten | isnan(b), b, a)


def _skipping_nan(combiner: str, op: Op, a: Any, b: Any) -> Scalar:
    x, y = op.operand(a), op.operand(b)
    return where(isnan(x), y, where(isnan(y), x, _extreme(combiner, op, x, y)))


lowers("fmax")(functools.partial(_skipping_nan, "maximum"))
lowers("fmin")(functools.partial(_skipping_nan, "minimum"))


@lowers("clamp", "clamp_min", "maximum")
def _clamp(op: Op, x: Any, low: Any = None, high: Any = None) -> Scalar:
    result = op.operand(x)
    for combiner, limit in (("maximum", low), ("minimum", high)):
        if limit is not None:
            result = _extreme(combiner, op, result, op.operand(limit))
    return result


@lowers("clamp_max", "minimum")
def _clamp_above(op: Op, x: Any, high: Any) -> Scalar:
    return _clamp(op, x, None, high)


@lowers("relu")
def _relu(op: Op, x: Tensor) -> Scalar:
    return _clamp(op, x, 0)


@lowers("hardtanh")
def _hardtanh(op: Op, x: Tensor, low: Any = None, high: Any = 1) -> Scalar:
    return _clamp(op, x, max(-1, x.dtype.limits[0]) if low is None else low, high)


def _limit(op: Op, number: Any) -> Scalar:
    return op.unrounded(number) if op.is_on_cpu else op.rounded(number)


@lowers("threshold")
def _threshold(op: Op, x: Tensor, limit: Any, value: Any) -> Scalar:
    return where(op.operand(x) <= _limit(op, limit), op.operand(value), op.operand(x))


@lowers("threshold_backward")
def _threshold_backward(op: Op, gradient: Tensor, x: Tensor, limit: Any) -> Scalar:
    return where(op.operand(x) <= _limit(op, limit), 0, op.operand(gradient))


def _hard_gate(is_scaled: bool, op: Op, x: Tensor) -> Scalar:
    value = op.operand(x)
    gate = ufuncs.minimum(ufuncs.maximum(value + 3, 0), 6)
    sixfold = value * gate if is_scaled else gate
    return sixfold / 6 if op.is_on_cpu else sixfold * (1 / 6)


lowers("hardsigmoid")(functools.partial(_hard_gate, False))
lowers("hardswish")(functools.partial(_hard_gate, True))
