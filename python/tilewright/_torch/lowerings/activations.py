"""Activation functions and their derivatives, on scalars, with ATen's parameters."""

import functools
import math
from collections.abc import Callable
from typing import Any

from ..._linalg import ufuncs
from ..._linalg.scalars import Operand, Scalar, constant, where
from ..._linalg.ufuncs import fma, sigmoid

# (1 + tanh(u)) / 2 is sigmoid(2u), and GELU's 2u is x (_LINEAR + _CUBIC x^2).
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = _LINEAR * 0.044715
#: log2(erfc(t / sqrt(2))) / t, from the highest power down: a minimax fit up to 6, which goes on
#: falling from there.
_TAIL = (-1.6808685e-6, 5.879289e-5, -9.105738e-4, 8.437462e-3, -0.0538306, -0.4585826, -1.1512055)


def _normal_cdf(x: Scalar) -> Scalar:
    return fma(ufuncs.erf(x * math.sqrt(0.5)), 0.5, 0.5)


def _quick_normal_cdf(x: Scalar) -> Scalar:
    """In half the instructions. Down to -4.5, its relative error is under 4e-6."""
    t = ufuncs.absolute(x)
    exponent = constant(_TAIL[0], x.dtype)
    for coefficient in (*_TAIL[1:], -1):
        exponent = fma(exponent, t, coefficient)
    tail = ufuncs.fast_exp2(exponent)
    return where(x > 0, 1 - tail, tail)


def _gelu(cdf: Callable[[Scalar], Scalar], x: Scalar, approximate: str = "none") -> Scalar:
    if approximate == "none":
        return x * cdf(x)
    return ufuncs.fast_divide(x, 1 + ufuncs.fast_exp(x * fma(x * x, -_CUBIC, -_LINEAR)))


def _gelu_backward(
    cdf: Callable[[Scalar], Scalar], gradient: Scalar, x: Scalar, approximate: str = "none"
) -> Scalar:
    if approximate == "none":
        density = ufuncs.fast_exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
        return gradient * fma(x, density, cdf(x))
    gate = sigmoid(x * fma(x * x, _CUBIC, _LINEAR))
    return gradient * gate * fma(x * (1 - gate), fma(x * x, 3 * _CUBIC, _LINEAR), 1)


def _silu_backward(gradient: Scalar, x: Scalar) -> Scalar:
    gate = sigmoid(x)
    return gradient * gate * fma(x, 1 - gate, 1)


def _softplus(x: Scalar, beta: Operand = 1, threshold: Operand = 20) -> Scalar:
    return where(x * beta > threshold, x, ufuncs.log1p(ufuncs.exp(x * beta)) / beta)


def _elu(x: Scalar, alpha: Operand = 1, scale: Operand = 1, input_scale: Operand = 1) -> Scalar:
    return where(x > 0, x, ufuncs.expm1(x * input_scale) * alpha) * scale


ACTIVATIONS: dict[str, Callable[..., Any]] = {
    "elu": _elu,
    "gelu": functools.partial(_gelu, _normal_cdf),
    "gelu_backward": functools.partial(_gelu_backward, _normal_cdf),
    "hardtanh_backward": lambda g, x, low, high: where((x <= low) | (x >= high), 0, g),
    "leaky_relu": lambda x, slope=0.01: where(x > 0, x, x * slope),
    "leaky_relu_backward": lambda g, x, slope, is_result: where(x > 0, g, g * slope),
    "mish": lambda x: x * ufuncs.tanh(_softplus(x)),
    "native_dropout_backward": lambda g, mask, scale: g * mask * scale,
    "sigmoid": sigmoid,
    "sigmoid_backward": lambda g, y: g * (1 - y) * y,
    "silu": lambda x: sigmoid(x, x),
    "silu_backward": _silu_backward,
    "softplus": _softplus,
    "tanh_backward": lambda g, y: g * fma(-y, y, 1),
}
#: These take the place of the others where the result is rounded to 16 bits.
FOR_HALVES: dict[str, Callable[..., Any]] = {
    "gelu": functools.partial(_gelu, _quick_normal_cdf),
    "gelu_backward": functools.partial(_gelu_backward, _quick_normal_cdf),
}
