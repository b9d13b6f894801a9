"""The ufuncs that have formulas, and the operators that call them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _conversion, _elementwise, _writes
from ._array import Array, ndarray
from ._functions import Route, implements

_ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "power",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "lshift": "left_shift",
    "rshift": "right_shift",
}
_COMPARISONS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
}
_UNARY = {"neg": "negative", "pos": "positive", "abs": "absolute", "invert": "invert"}


def _method(name: str) -> Any:
    return getattr(np.ndarray, f"__{name}__")


def _unary(name: str) -> Callable[[Any], Array]:
    return lambda x, /: _elementwise.apply(name, x)


def _binary(name: str) -> Callable[[Any, Any], Array]:
    return lambda x1, x2, /: _elementwise.apply(name, x1, x2)


def _outer(name: str) -> Callable[[Any, Any], Array]:
    def outer(x1: Any, x2: Any, /) -> Array:
        a, b = _conversion.operand(x1), _conversion.operand(x2)
        return _elementwise.apply(name, a[(..., *[None] * b.ndim)], b)

    return outer


def _operator(name: str, is_reflected: bool = False) -> Callable[[Array, Any], Array]:
    def apply(x: Array, other: Any, /) -> Array:
        if type(other) is not ndarray and type(other) is not float:
            _conversion.refuse_rivals(other)
        return _elementwise.apply(name, *((other, x) if is_reflected else (x, other)))

    return apply


def _in_place(name: str) -> Callable[[Array, Any], Array]:
    forward = _operator(name)

    def apply(x: Array, other: Any, /) -> Array:
        return _writes.update(x, other, forward)

    return apply


for _name, _ufunc in _elementwise.UFUNCS.items():
    if isinstance(_ufunc, np.ufunc):
        implements(_ufunc)(_unary(_name) if _ufunc.nin == 1 else _binary(_name))
        if _ufunc.nin == 2:
            implements(_ufunc.outer, route=Route.PYTHON)(_outer(_name))
for _key, _name in _UNARY.items():
    implements(_method(_key))(_unary(_name))
for _key, _name in (_ARITHMETIC | _COMPARISONS).items():
    implements(_method(_key))(_operator(_name))
for _key, _name in _ARITHMETIC.items():
    implements(_method(f"r{_key}"))(_operator(_name, is_reflected=True))
    implements(_method(f"i{_key}"), writes=True)(_in_place(_name))
