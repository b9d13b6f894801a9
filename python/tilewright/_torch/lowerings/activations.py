"""Activation functions and their derivatives, on scalars, with ATen's parameters."""

import math
from collections.abc import Callable
from typing import Any

from ..._linalg import ufuncs
from ..._linalg.scalars import Operand, Scalar, where
from ..._linalg.ufuncs import fma, sigmoid

# (1 + tanh(u)) / 2 is sigmoid(2u), and GELU's 2u is x (_LINEAR + _CUBIC x^2).
_LINEAR = 2 * math.sqrt(2 / math.pi)
_CUBIC = _LINEAR * 0.044715


def _normal_cdf(x: Scalar) -> Scalar:
    return fma(ufuncs.erf(x * math.sqrt(0.5)), 0.5, 0.5)


def _gelu(x: Scalar, approximate: str = "none") -> Scalar:
    if approximate == "none":
        return x * _normal_cdf(x)
    return ufuncs.fast_divide(x, 1 + ufuncs.fast_exp(x * fma(x * x, -_CUBIC, -_LINEAR)))


def _gelu_backward(gradient: Scalar, x: Scalar, approximate: str = "none") -> Scalar:
    if approximate == "none":
        density = ufuncs.fast_exp(x * x * -0.5) * (1 / math.sqrt(2 * math.pi))
        return gradient * fma(x, density, _normal_cdf(x))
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
    "gelu": _gelu,
    "gelu_backward": _gelu_backward,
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
