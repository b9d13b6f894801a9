"""Philox 4x32 with ten rounds: Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"."""

from .elements import DTYPES, U32
from .scalars import Scalar, cast, compare, where

U64 = DTYPES["uint64"]
_ROUNDS = 10
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


def _halves(x: Scalar) -> tuple[Scalar, Scalar]:
    """The low word and the high one."""
    wide = cast(x, U64)
    return cast(wide, U32), cast(wide >> 32, U32)


def philox(seed: Scalar, stream: Scalar, counter: Scalar, word: Scalar) -> Scalar:
    """One of the four 32-bit words at `counter` in a stream, which cuRAND calls a subsequence.

    Elements of one thread that differ only in `word` share the rounds, once the CUDA compiler has
    merged their equal instructions.
    """
    keys = _halves(seed)
    a, b, c, d = *_halves(counter), *_halves(stream)
    for _ in range(_ROUNDS):
        (low_a, high_a), (low_c, high_c) = (
            _halves(cast(x, U64) * multiplier)
            for x, multiplier in zip((a, c), _MULTIPLIERS, strict=True)
        )
        a, b, c, d = high_c ^ b ^ keys[0], low_c, high_a ^ d ^ keys[1], low_a
        keys = keys[0] + _KEY_STEPS[0], keys[1] + _KEY_STEPS[1]
    is_even = compare("eq", word & 1, 0)
    return where(word < 2, where(is_even, a, b), where(is_even, c, d))
