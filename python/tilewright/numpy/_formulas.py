"""NumPy's elementwise functions, as expressions in the type of their loops."""

import math
import operator
from collections.abc import Callable

from .._linalg import ufuncs
from .._linalg.elements import BOOL, DTYPES
from .._linalg.scalars import Scalar, cast, compare, constant, where

Formula = Callable[..., Scalar]


def _dividing(function: Formula, by_minus_one: Formula) -> Formula:
    """The IR leaves a division of integers undefined if it is by zero, or overflows."""

    def formula(a: Scalar, b: Scalar) -> Scalar:
        if a.dtype.is_float:
            return function(a, b)
        is_zero = ufuncs.equal(b, 0)
        is_minus_one = ufuncs.equal(b, -1) & (b < 0)
        usual = function(a, where(is_zero | is_minus_one, 1, b))
        return where(is_zero, 0, where(is_minus_one, by_minus_one(a), usual))

    return formula


def _zero(x: Scalar) -> Scalar:
    return constant(0, x.dtype)


def _remainder(a: Scalar, b: Scalar) -> Scalar:
    result = ufuncs.remainder(a, b)
    return ufuncs.copysign(result, b) if a.dtype.is_float else result


_divide = _dividing(operator.truediv, operator.neg)


def _comparison(relation: str) -> Formula:
    def formula(a: Scalar, b: Scalar) -> Scalar:
        if a.dtype == b.dtype:
            return compare(relation, a, b)
        # No type holds both int64 and uint64, so a negative operand decides by itself.
        unsigned = DTYPES["uint64"]
        signs = (cast(~(x < 0), unsigned) for x in (a, b))
        usual = compare(relation, cast(a, unsigned), cast(b, unsigned))
        return where((a < 0) | (b < 0), compare(relation, *signs), usual)

    return formula


def _logical(function: Formula) -> Formula:
    return lambda *operands: function(*(cast(each, BOOL) for each in operands))


def _sign(x: Scalar) -> Scalar:
    return where(ufuncs.isnan(x), x, cast(x > 0, x.dtype) - cast(x < 0, x.dtype))


def _hypot(a: Scalar, b: Scalar) -> Scalar:
    a, b = ufuncs.absolute(a), ufuncs.absolute(b)
    large = ufuncs.maximum(a, b)
    ratio = where(ufuncs.equal(large, 0), 0, ufuncs.minimum(a, b) / large)
    is_infinite = ufuncs.isinf(a) | ufuncs.isinf(b)
    return where(is_infinite, math.inf, large * ufuncs.sqrt(1 + ratio * ratio))


def _logaddexp(a: Scalar, b: Scalar) -> Scalar:
    distance = where(ufuncs.equal(a, b), 0, ufuncs.absolute(a - b))
    return ufuncs.maximum(a, b) + ufuncs.log1p(ufuncs.exp(-distance))


def _power(x: Scalar, exponent: Scalar) -> Scalar:
    if exponent.dtype.name == "uint64":
        # The IR takes it as signed. Past 64, powers of 64-bit integers repeat every 2^62.
        exponent = where(exponent < 1 << 63, exponent, exponent & (1 << 62) - 1 | 1 << 62)
    return ufuncs.power(x, exponent)


def _raising_to(exponent: float) -> Formula:
    return lambda x, _: ufuncs.power(x, constant(exponent, x.dtype))


def identity(x: Scalar) -> Scalar:
    return x


#: These exponents are compiled in, since a general power costs twenty times as much.
POWERS = {exponent: _raising_to(exponent) for exponent in (2, 3, 0.5, -1, -2)}

COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}

#: By the name of NumPy's ufunc.
FORMULAS: dict[str, Formula] = {
    **{
        f"arc{name[1:]}" if name.startswith("a") else name: formula
        for name, formula in ufuncs.ELEMENTARY.items()
    },
    **{name: _comparison(relation) for name, relation in COMPARISONS.items()},
    **{
        name: getattr(ufuncs, name)
        for names in (
            ("absolute", "ceil", "floor", "rint", "trunc", "maximum", "minimum", "fmax", "fmin"),
            ("isfinite", "isinf", "isnan", "signbit", "left_shift", "right_shift"),
        )
        for name in names
    },
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "positive": identity,
    "conjugate": identity,
    "square": lambda x: x * x,
    "reciprocal": lambda x: _divide(constant(1, x.dtype), x),
    "floor_divide": _dividing(ufuncs.floor_divide, operator.neg),
    "remainder": _dividing(_remainder, _zero),
    "fmod": _dividing(ufuncs.fmod, _zero),
    "power": _power,
    "sign": _sign,
    "hypot": _hypot,
    "logaddexp": _logaddexp,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "invert": operator.invert,
    "logical_and": _logical(operator.and_),
    "logical_or": _logical(operator.or_),
    "logical_xor": _logical(operator.xor),
    "logical_not": _logical(operator.invert),
    "where": where,
}
