"""Tensors made from numbers alone. Their shapes, types and places are read from the results."""

from typing import Any

from ..._linalg.elements import F64, I64
from ..._linalg.scalars import Scalar, cast, constant, position
from .registry import Op, lowers


@lowers("zeros", "empty", "empty_strided", "empty_permuted")
@lowers("zeros_like", "empty_like", "zero", reads_first=False)
@lowers("new_zeros", "new_empty", "new_empty_strided", reads_first=False)
def _zeros(op: Op, *_: object, **options: object) -> Scalar:
    return constant(0, op.result.dtype)


@lowers("ones")
@lowers("ones_like", "new_ones", reads_first=False)
def _ones(op: Op, *_: object, **options: object) -> Scalar:
    return constant(1, op.result.dtype)


@lowers("full")
@lowers("scalar_tensor", is_sizeless=True)
@lowers("new_full", reads_first=False)
@lowers("full_like", "fill", reads_first=False, is_sizeless=True)
def _full(op: Op, *args: Any, **options: object) -> Scalar:
    return op.scalar(args[-1], op.result.dtype)


@lowers("arange")
def _arange(op: Op, start: Any, end: Any = None, step: Any = 1, **options: object) -> Scalar:
    if end is None:
        start = 0
    dtype = op.result.dtype
    is_whole = all(isinstance(each, int) for each in (start, step)) or not dtype.is_float
    exact = I64 if is_whole else F64
    value = cast(position(-1), exact) * op.scalar(step, exact) + op.scalar(start, exact)
    return cast(value, dtype)


@lowers("prims::iota")
def _iota(op: Op, length: Any, *, start: Any, step: Any, **options: object) -> Scalar:
    return _arange(op, start, length, step)
