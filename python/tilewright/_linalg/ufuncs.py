"""Functions of scalars, with NumPy's names and meanings."""

import functools
import math
from collections.abc import Callable

from .elements import BOOL, F32, I64
from .scalars import (
    Constant,
    Operand,
    Scalar,
    UnsupportedError,
    binary,
    cast,
    compare,
    constant,
    instruction,
    is_constant,
    where,
)


def _of_floats(name: str, flags: str = "") -> Callable[..., Scalar]:
    def function(*operands: Operand) -> Scalar:
        dtype = next(each.dtype for each in operands if isinstance(each, Scalar))
        if not dtype.is_float:
            raise UnsupportedError(f"{name} is not defined for {dtype.name}")
        return instruction(name, *operands, flags=flags if dtype == F32 else "")

    return function


def _rounding(name: str) -> Callable[[Scalar], Scalar]:
    return lambda x: instruction(name, x) if x.dtype.is_float else x


#: The functions of floats that the IR has, under the same names.
ELEMENTARY = {
    name: _of_floats(f"math.{name}")
    for names in (
        ("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
        ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh", "erf", "erfc"),
        ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
        ("sqrt", "cbrt", "copysign"),
    )
    for name in names
}
# In f32 it may be approximate, as the GPU's libraries have it.
ELEMENTARY["rsqrt"] = _of_floats("math.rsqrt", "afn")
exp, expm1, log, log1p, sqrt, rsqrt, tanh, erf, copysign = (
    ELEMENTARY[name]
    for name in ("exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "tanh", "erf", "copysign")
)
floor, ceil, trunc, rint = (
    _rounding(f"math.{name}") for name in ("floor", "ceil", "trunc", "roundeven")
)

# In f32 these may be wrong in the last few bits.
fast_exp, fast_exp2 = (_of_floats(name, "afn") for name in ("math.exp", "math.exp2"))
# It multiplies by a reciprocal, so the divisor must not be far below 1.
fast_divide = _of_floats("arith.divf", "afn,arcp")

maximum, minimum, fmod = (
    functools.partial(binary, name) for name in ("maximum", "minimum", "fmod")
)
equal, not_equal = (functools.partial(compare, relation) for relation in ("eq", "ne"))


def fma(a: Operand, b: Operand, c: Operand) -> Scalar:
    """`a * b + c`, with one rounding."""
    x = next(each for each in (a, b, c) if isinstance(each, Scalar))
    if x.dtype.is_float and not is_constant(b, 1):
        return instruction("math.fma", a, b, c)
    return binary("multiply", a, b) + c


def absolute(x: Scalar) -> Scalar:
    if x.dtype.kind in ("bool", "unsigned"):
        return x
    return instruction("math.absf" if x.dtype.is_float else "math.absi", x)


def isnan(x: Scalar) -> Scalar:
    return not_equal(x, x) if x.dtype.is_float else constant(False, BOOL)


def isinf(x: Scalar) -> Scalar:
    return equal(absolute(x), math.inf) if x.dtype.is_float else constant(False, BOOL)


def isfinite(x: Scalar) -> Scalar:
    return absolute(x) < math.inf if x.dtype.is_float else constant(True, BOOL)


def signbit(x: Scalar) -> Scalar:
    return (copysign(1, x) if x.dtype.is_float else x) < 0


def fmax(a: Scalar, b: Scalar) -> Scalar:
    return where(isnan(b) | (a > b), a, b)


def fmin(a: Scalar, b: Scalar) -> Scalar:
    return where(isnan(b) | (a < b), a, b)


def _is_rounded_up(left_over: Scalar, divisor: Scalar) -> Scalar:
    """Whether a division towards zero, which left this over, gave more than the floor."""
    return not_equal(left_over, 0) & ((left_over < 0) ^ (divisor < 0))


def remainder(a: Scalar, b: Scalar) -> Scalar:
    left_over = fmod(a, b)
    return where(_is_rounded_up(left_over, b), left_over + b, left_over)


def floor_divide(a: Scalar, b: Scalar) -> Scalar:
    left_over = fmod(a, b)
    excess = cast(_is_rounded_up(left_over, b), a.dtype)
    if not a.dtype.is_float:
        return a / b - excess
    # The floor of a / b would be one too many where that quotient rounds up to an integer.
    return where(equal(b, 0), a / b, copysign(rint((a - left_over) / b - excess), a / b))


_CHEAP_POWERS: dict[float, Callable[[Scalar], Scalar]] = {
    1: lambda x: x,
    2: lambda x: x * x,
    3: lambda x: x * x * x,
    0.5: sqrt,
    -0.5: rsqrt,
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / (x * x),
}


def power(x: Scalar, exponent: Scalar) -> Scalar:
    known = exponent.value if isinstance(exponent, Constant) else math.nan
    if known in _CHEAP_POWERS and (x.dtype.is_float or known > 0):
        return _CHEAP_POWERS[known](x)
    if x.dtype.is_float:
        return instruction("math.powf", x, exponent)
    # The op takes its exponent as signed.
    return cast(instruction("math.ipowi", cast(x, I64), cast(exponent, I64)), x.dtype)


def _shift(name: str, x: Scalar, count: Scalar, beyond: Operand) -> Scalar:
    if isinstance(count, Constant) and 0 <= count.value < x.dtype.bits:
        return binary(name, x, count)
    """The IR leaves a shift by the type's width or more undefined."""
    is_valid = (count >= 0) & (count < x.dtype.bits)
    return where(is_valid, binary(name, x, count & (x.dtype.bits - 1)), beyond)


def left_shift(x: Scalar, count: Scalar) -> Scalar:
    return _shift("shift_left", x, count, 0)


def right_shift(x: Scalar, count: Scalar) -> Scalar:
    return _shift("shift_right", x, count, -cast(x < 0, x.dtype))


def sigmoid(x: Scalar, numerator: Operand = 1) -> Scalar:
    """Times `numerator`, for one exponential and one division."""
    return fast_divide(numerator, 1 + fast_exp(-x))
