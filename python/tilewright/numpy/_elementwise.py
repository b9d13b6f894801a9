"""Functions of each element, with NumPy's broadcasting and promotion."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _settings
from . import _creation, _machine, _routes
from ._array import WEAK, Array, derived, holding, mutable, quick, to_numpy, values_of, wrap
from ._formulas import COMPARISONS, FORMULAS, POWERS, identity
from ._local import Local, as_number
from ._nodes import Node, pending
from ._split import Held, Value
from ._types import BOOL, ELEMENTS, DType, NumPyArray, Shape, resolve


def _erf(x: NumPyArray) -> NumPyArray:
    """NumPy has none."""
    (dtype,), _ = _signature("erf", x.dtype)
    exact = np.fromiter(map(math.erf, x.astype(dtype).astype(float).ravel().tolist()), float)
    return exact.astype(dtype).reshape(x.shape)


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
    *types, dtype = ufunc.resolve_dtypes((*kinds, None))
    return tuple(types), resolve(dtype)


def _broadcast(shape: Shape, other: Shape) -> Shape:
    return shape if shape == other or not other else _broadcast_unlike(shape, other)


_broadcast_unlike = functools.lru_cache(maxsize=1024)(np.broadcast_shapes)


def _fits(number: object, dtype: DType) -> bool:
    least, most = ELEMENTS[dtype].limits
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
    converted = [x if type(x) in WEAK else _creation.asarray(x) for x in operands]
    has_array = any(isinstance(x, Array) for x in converted)
    return converted if has_array else list(map(_creation.asarray, converted))


def _refuse_negative_powers(base: Any, exponent: Any) -> None:
    """Exponents in an array are computed and checked at once."""
    kinds: list[Any] = [x.dtype if isinstance(x, Array) else type(x) for x in (base, exponent)]
    if _signature("power", *kinds)[1].kind not in "iu":
        return
    if (exponent.min() if isinstance(exponent, Array) else exponent) < 0:
        raise ValueError("Integers to negative integer powers are not allowed.")


def apply(name: str, *operands: Any) -> Array:
    shape: Shape | None = None
    is_at_hand = True
    for x in operands:
        if isinstance(x, Array):
            shape = x._shape if shape is None else _broadcast(x._shape, shape)
            if x._host is None or x._base is not None:
                is_at_hand = False
        elif type(x) not in WEAK:
            shape = None
            break
    if shape is None:
        return apply(name, *_as_operands(operands))
    volume = math.prod(shape)
    if _routes.is_eager(name, volume):
        result = wrap(UFUNCS[name](*[to_numpy(x) if isinstance(x, Array) else x for x in operands]))
        return result if is_at_hand else derived(result, operands)
    if name == "power" and volume:
        _refuse_negative_powers(*operands)
    values = values_of(operands)
    return holding(_repeat(name, values) or _build_anew(name, volume, values))


def _build_anew(name: str, volume: int, values: Sequence[Any]) -> Held:
    return _routes.build(name, volume, lambda builder, *each: build(builder, name, *each), values)


@functools.lru_cache(maxsize=4096)
def _pattern(name: str, _: object, *kinds: tuple[Any, Any]) -> Node | None:
    """The node for operands of these kinds, if others can be made just like it."""
    values = [kind(what) if kind in WEAK else Node(kind, what) for kind, what in kinds]
    volume = math.prod(np.broadcast_shapes(*(kind for kind, _ in kinds if kind not in WEAK)))
    builder = _routes.builder(name, volume)
    node = build(builder, name, *values) if isinstance(builder, Local) else None
    return node if isinstance(node, Node) and len(node.operands) == len(values) else None


def _repeat(name: str, values: list[Any]) -> Node | None:
    """A loop makes the same nodes again and again, and need not work each out anew."""
    scope = _settings.current()
    kinds: list[Any] = []
    for x in values:
        if type(x) in WEAK:
            # Only these look at a number before the kernel does.
            is_seen = name == "power" or (type(x) is int and name in COMPARISONS)
            kinds.append((type(x), x if is_seen else 1))
        elif type(x) is Node and x.shape:
            kinds.append((x.shape, x.dtype))
        else:
            return None
    pattern = (
        None if scope.is_watched else _pattern(name, (scope.limits, _machine.describe()), *kinds)
    )
    if not pattern:
        return None
    assert pattern.op and pattern.operation
    for n, x in enumerate(values):
        if type(x) is not Node:
            values[n] = as_number(x, pattern.op[2][n])
    return pending(pattern.operation, pattern.op, values, pattern.shape, pattern.dtype)


def where(condition: Any, x1: Any, x2: Any, /) -> Array:
    # The short cut that the operators have, for the commonest operands.
    if type(condition) is type(x1) is Array and condition._base is x1._base is None and x1._shape:
        chosen, a, shape = condition._host, x1._host, x1._shape
        b = x2 if type(x2) is float else quick(x2) if getattr(x2, "_shape", None) == shape else None
        limit = _settings.current().quick_volume if condition._shape == shape else -1
        if chosen is not None and a is not None and b is not None and a.size <= limit:
            return wrap(np.where(chosen, a, b))
    return mutable(apply("where", condition, x1, x2))


def round(x: Any, /) -> Array:
    x = _creation.asarray(x)
    return x.copy() if x.dtype.kind in "iu" else apply("rint", x)


def clip(x: Any, /, min: Any = None, max: Any = None) -> Array:
    result = given = _creation.asarray(x)
    least, most = ELEMENTS[given.dtype].limits
    # An integer beyond the type's range is no bound, rather than an overflow.
    if min is not None and not (type(min) is int and given.dtype != BOOL and min <= least):
        result = apply("maximum", result, min)
    if max is not None and not (type(max) is int and given.dtype != BOOL and max >= most):
        result = apply("minimum", result, max)
    return given.copy() if result is given else result
