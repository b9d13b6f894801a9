"""Functions of each element, with NumPy's broadcasting and promotion."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _placement, _settings
from .._placement import Machine
from .._settings import Limits
from . import _conversion, _routes, _types
from ._array import Array, mutable, ndarray
from ._formulas import COMPARISONS, FORMULAS, POWERS, identity
from ._functions import function_for, implements
from ._local import Local, as_number
from ._nodes import Node, pending
from ._results import derived, holding, wrap
from ._split import Value
from ._state import plain_value_of, to_numpy, values_of
from ._types import BOOL, DType, Shape, UnsupportedError, element_of, resolve

#: Python's numbers take on the type of the arrays that they meet.
WEAK = (int, float)
_NUMPY_SCALARS = frozenset([np.float32, np.float64, np.int32, np.int64])


def _erf(x: Any, /) -> Any:
    """The error function, which NumPy lacks."""
    x = np.asarray(x)
    (dtype,), _ = _signature("erf", x.dtype)
    exact = np.fromiter(map(math.erf, x.astype(dtype).astype(float).ravel().tolist()), float)
    return exact.astype(dtype).reshape(x.shape)[()]


_erf.__name__ = _erf.__qualname__ = "erf"


def _where(condition: Any, a: Any, b: Any) -> Any:
    if type(a) is int or type(b) is int:
        # Some versions would let one that does not fit wrap around.
        dtype = np.result_type(a, b)
        a, b = np.asarray(a, dtype), np.asarray(b, dtype)
    return np.where(condition, a, b)


UFUNCS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in FORMULAS if hasattr(np, name)},
    "erf": _erf,
    "where": _where,
}


@functools.cache
def _signature(name: str, *kinds: Any) -> tuple[tuple[DType, ...], DType]:
    """The types in which NumPy takes these operands, and that of its result."""
    if name == "where":
        dtype = np.result_type(
            *(kind() if kind is int or kind is float else kind for kind in kinds[1:])
        )
        return (BOOL, dtype, dtype), dtype
    ufunc: Any = np.tanh if name == "erf" else UFUNCS[name]
    try:
        *types, dtype = map(resolve, ufunc.resolve_dtypes((*kinds, None)))
    except TypeError as error:
        raise UnsupportedError(error) from error
    return tuple(types), dtype


def _broadcast(shape: Shape, other: Shape) -> Shape:
    return shape if shape == other or not other else _broadcast_unlike(shape, other)


_broadcast_unlike = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)


def _fits(number: object, dtype: DType) -> bool:
    least, most = element_of(dtype).limits
    return type(number) is not int or least <= number <= most


def build(builder: _routes.Builder, name: str, *operands: Any) -> Value:
    """Of values and Python's numbers."""
    shape: Shape = ()
    kinds: list[Any] = []
    for x in operands:
        if type(x) in WEAK:
            kinds.append(type(x))
        else:
            kinds.append(x.dtype)
            shape = _broadcast(x.shape, shape)
    formula, (types, dtype) = FORMULAS[name], _signature(name, *kinds)
    if name in COMPARISONS and not all(map(_fits, operands, types)):
        # NumPy compares exactly, so all elements get the same answer.
        answer = UFUNCS[name](*(x if type(x) is int else x.dtype.type() for x in operands))
        formula, operands, types = identity, (int(answer),), (BOOL,)
    elif name == "power" and type(exponent := operands[1]) in WEAK:
        formula = POWERS.get(exponent, formula)
    given = [
        as_number(x, to) if type(x) in WEAK else x for x, to in zip(operands, types, strict=True)
    ]
    result: Value = builder.map(formula, given, types, shape, dtype)
    return result


def _as_operands(operands: Sequence[Any]) -> list[Any]:
    converted = [x if type(x) in WEAK else _conversion.operand(x) for x in operands]
    has_array = any(isinstance(x, Array) for x in converted)
    return converted if has_array else list(map(_conversion.operand, converted))


def _refuse_negative_powers(base: Any, exponent: Any) -> None:
    """Exponents in an array are computed and checked at once."""
    kinds: list[Any] = [x.dtype if isinstance(x, Array) else type(x) for x in (base, exponent)]
    if _signature("power", *kinds)[1].kind not in "iu":
        return
    if (mutable(exponent).min() if isinstance(exponent, Array) else exponent) < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")


def apply(name: str, *operands: Any) -> Array:
    if "raise" in np.geterr().values():
        raise UnsupportedError("no kernel raises the errors that numpy.errstate asks for")
    if node := _repeat(name, operands):
        return holding(node)
    shape: Shape | None = None
    for x in operands:
        if isinstance(x, Array):
            shape = x._shape if shape is None else _broadcast(x._shape, shape)
        elif type(x) not in WEAK:
            shape = None
            break
    if shape is None:
        return apply(name, *_as_operands(operands))
    volume = math.prod(shape)
    if _routes.is_eager(name, volume):
        _types.require_compiled(*(x.dtype for x in operands if isinstance(x, Array)))
        given = [to_numpy(x) if isinstance(x, Array) else x for x in operands]
        return derived(wrap(UFUNCS[name](*given)), operands)
    if name == "power" and volume:
        _refuse_negative_powers(*operands)
    values = values_of(operands)
    return holding(_routes.build(name, volume, lambda by, *each: build(by, name, *each), values))


@functools.lru_cache(maxsize=4096)
def _pattern(name: str, limits: Limits, _: Machine, *kinds: Any) -> Node | None:
    """The node for operands of these kinds, if others can be made just like it.

    Each is a shape and a type, or the type of a number and its value.
    """
    pairs = list(zip(kinds[::2], kinds[1::2], strict=True))
    values = [kind(what) if kind in WEAK else Node(kind, what) for kind, what in pairs]
    arrays = [each for each in values if isinstance(each, Node)]
    volume = math.prod(np.broadcast_shapes(*(each.shape for each in arrays)))
    if not arrays or _placement.is_eager(volume, limits):
        return None
    _types.require_compiled(*(each.dtype for each in arrays))
    builder = _routes.builder(name, volume)
    node = build(builder, name, *values) if isinstance(builder, Local) else None
    if not isinstance(node, Node) or (name == "power" and node.dtype.kind in "iu"):
        return None
    return node if len(node.operands) == len(values) else None


def _repeat(name: str, operands: Sequence[Any]) -> Node | None:
    """A loop makes the same nodes again and again, and need not work each out anew."""
    scope = _settings.current()
    kinds: list[Any] = []
    for x in operands:
        kind = type(x)
        if kind is ndarray and x._shape:
            kinds += x._shape, x.dtype
        elif kind is float or kind is int:
            # Only these look at a number before the kernel does.
            kinds += kind, x if name == "power" or (kind is int and name in COMPARISONS) else 1
        elif kind in _NUMPY_SCALARS:
            kinds += (), x.dtype
        else:
            return None
    pattern = None if scope.is_watched else _pattern(name, scope.limits, _routes.machine(), *kinds)
    if pattern is None:
        return None
    op, operation = pattern.op, pattern.operation
    assert op and operation
    values: list[Any] = []
    for x, dtype in zip(operands, op[2], strict=True):
        value = plain_value_of(x) if type(x) is ndarray else as_number(x, dtype)
        if value is None:
            return None
        values.append(value)
    return pending(operation, op, values, pattern.shape, pattern.dtype)


erf = function_for(_erf)


@implements(_erf)
def _compiled_erf(x: Any, /) -> Array:
    return apply("erf", x)


@implements(np.where)
def where(condition: Any, x1: Any, x2: Any, /) -> Array:
    return mutable(apply("where", condition, x1, x2))


@implements(np.round, np.around, np.ndarray.round)
def round(x: Any, /, decimals: int = 0) -> Array:
    given = _conversion.operand(x)
    if decimals:
        raise UnsupportedError("it is compiled for no decimals")
    return _conversion.convert(given, given.dtype) if given.dtype.kind in "iu" else apply("rint", x)


@implements(np.clip, np.ndarray.clip)
def clip(x: Any, /, min: Any = None, max: Any = None) -> Array:
    result = given = _conversion.operand(x)
    least, most = element_of(given.dtype).limits
    # An integer beyond the type's range is no bound, rather than an overflow.
    if min is not None and not (type(min) is int and given.dtype != BOOL and min <= least):
        result = apply("maximum", result, min)
    if max is not None and not (type(max) is int and given.dtype != BOOL and max >= most):
        result = apply("minimum", result, max)
    return _conversion.convert(given, given.dtype) if result is given else result
