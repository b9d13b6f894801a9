"""Finding an extreme together with its position, as the maximum of 64-bit keys.

From the top, a key holds:

- 32 bits of rank: an integer that is larger for a better value. NaN ranks highest, and the two
  zeros rank alike.
- 31 bits of position, inverted, so that the first of several equal values wins.
- The sign of a float, which the rank of a zero has lost.

Every key is that of some element, so the position that it gives is in range.
"""

from . import ufuncs
from .elements import F32, I32, I64, U32, DType
from .scalars import Scalar, bitcast, cast, where

#: A key can tell this many positions apart.
POSITIONS = 1 << 31
_SIGN = -(1 << 31)


def fits_key(dtype: DType) -> bool:
    return dtype.bits <= 32


def _mask(combiner: str, dtype: DType) -> int:
    """The bits that differ between an integer and its rank."""
    return (_SIGN if dtype == U32 else 0) ^ (-1 if combiner == "minimum" else 0)


def key_of(combiner: str, x: Scalar, position: Scalar) -> Scalar:
    """`combiner` is "maximum" or "minimum", and a float is widened."""
    low = ~cast(position, U32) << 1
    if x.dtype.is_float:
        bits = bitcast(x, I32)
        size = bits & ~_SIGN
        signed = where(bits < 0 if combiner == "maximum" else bits >= 0, -size, size)
        rank = where(ufuncs.isnan(x), ~_SIGN, signed)
        low |= bitcast(x, U32) >> 31
    else:
        rank = cast(x, I32) ^ _mask(combiner, x.dtype)
    return cast(rank, I64) << 32 | cast(low, I64)


def position_in(key: Scalar) -> Scalar:
    return cast(~cast(key, U32) >> 1, I64)


def value_in(combiner: str, key: Scalar, dtype: DType) -> Scalar:
    rank = cast(key >> 32, I32)
    if dtype.is_float:
        return bitcast(ufuncs.absolute(rank) | cast(key, I32) << 31, F32)
    return cast(rank ^ _mask(combiner, dtype), dtype)
