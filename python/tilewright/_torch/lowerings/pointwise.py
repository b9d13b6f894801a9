"""Ops in which each element of the result depends on one element of each operand."""

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes

from ..._linalg import ufuncs
from ..._linalg.elements import BOOL, E4M3, F32
from ..._linalg.function import Tensor
from ..._linalg.scalars import Scalar, cast, compare, element, where, widen
from .. import calls
from ..arguments import OUR_DTYPES
from .activations import ACTIVATIONS, FOR_HALVES
from .registry import Op, call_if_fits, lowers


def _sign(x: Scalar) -> Scalar:
    return x if x.dtype == BOOL else cast(x > 0, x.dtype) - cast(x < 0, x.dtype)


#: Their operands and parameters are all converted to the type in which the result is computed.
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    **{name: function for name, function in ufuncs.ELEMENTARY.items() if name != "cbrt"},
    "prims::cbrt": ufuncs.ELEMENTARY["cbrt"],
    **ACTIVATIONS,
    "abs": ufuncs.absolute,
    "bitwise_and": operator.and_,
    "bitwise_left_shift": ufuncs.left_shift,
    "bitwise_not": operator.invert,
    "bitwise_or": operator.or_,
    "bitwise_right_shift": ufuncs.right_shift,
    "bitwise_xor": operator.xor,
    "__lshift__": ufuncs.left_shift,
    "__rshift__": ufuncs.right_shift,
    "ceil": ufuncs.ceil,
    "floor": ufuncs.floor,
    "frac": lambda x: x - ufuncs.trunc(x),
    "neg": operator.neg,
    "reciprocal": lambda x: 1 / x,
    "round": ufuncs.rint,
    "sgn": _sign,
    "sign": _sign,
    "trunc": ufuncs.trunc,
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "logical_and": operator.and_,
    "logical_not": operator.invert,
    "logical_or": operator.or_,
    "logical_xor": operator.xor,
}
_TESTS = {"isinf": ufuncs.isinf, "isnan": ufuncs.isnan, "signbit": ufuncs.signbit}


def _arithmetic(function: Callable[..., Any], op: Op, *args: Any, **kwargs: Any) -> Any:
    def convert(x: Any) -> Any:
        return x if x is None or isinstance(x, str) else op.operand(x)

    if op.result.dtype.bits == 16:
        function = FOR_HALVES.get(calls.label(op.node), function)
    return call_if_fits(function, *map(convert, args), **{k: convert(x) for k, x in kwargs.items()})


def _logic(function: Callable[..., Any], op: Op, *operands: Tensor) -> Any:
    return function(*(op.scalar(each, BOOL) for each in operands))


def _test(function: Callable[[Scalar], Scalar], op: Op, x: Tensor) -> Scalar:
    return function(widen(element(x)))


def _comparison(relation: str, op: Op, a: Any, b: Any) -> Scalar:
    # Only the kind of a number counts, and reading a symbolic one's value would specialise it.
    kinds = {torch.SymInt: 0, torch.SymFloat: 0.0, torch.SymBool: False}
    common = torch.result_type(*(kinds.get(type(op.fake(n)), op.fake(n)) for n in range(2)))
    dtype = OUR_DTYPES.get(common, a.dtype)
    return compare(relation, widen(op.scalar(a, dtype)), widen(op.scalar(b, dtype)))


def _register(adapter: Callable[..., Any], table: Mapping[str, object]) -> None:
    for name, entry in table.items():
        lowers(name, is_pointwise=True)(functools.partial(adapter, entry))


_register(_arithmetic, _ARITHMETIC)
_register(_logic, _LOGIC)
_register(_test, _TESTS)
_register(_comparison, {name: name for name in ("eq", "ne", "lt", "le", "gt", "ge")})


@lowers("where.self", is_pointwise=True)
def _where(op: Op, condition: Tensor, a: Any, b: Any) -> Scalar:
    return where(op.scalar(condition, BOOL), *(op.scalar(x, op.result.dtype) for x in (a, b)))


@lowers("masked_fill", is_pointwise=True)
def _masked_fill(op: Op, x: Tensor, mask: Tensor, value: Any) -> Scalar:
    return _where(op, mask, value, x)


@lowers("clone", "lift_fresh_copy")
def _clone(op: Op, x: Tensor, memory_format: object = None) -> Scalar:
    return element(x)


@functools.cache
def _beyond_e4m3() -> float:
    """What too large a number becomes: NaN, or in later versions of PyTorch the largest."""
    with _disable_current_modes():
        return float(torch.tensor(1e6, device="cpu").to(torch.float8_e4m3fn))


@lowers("_to_copy", "prims::convert_element_type", is_pointwise=True)
def _convert(op: Op, x: Tensor, *_: object, **options: object) -> Scalar:
    if op.result.dtype == E4M3 != x.dtype and math.isfinite(most := _beyond_e4m3()):
        return cast(ufuncs.minimum(ufuncs.maximum(op.scalar(x, F32), -most), most), E4M3)
    return op.scalar(x, op.result.dtype)


lowers("copy", reads_first=False)(_convert)
