"""Numbers that are known only when the kernel runs.

Each is computed once, in the outermost scope that has its operands. So two slices of one length
have the very same extent, and one that a loop does not change exists before the loop.
"""

import functools
import math
import numbers
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from .._core import Polynomial, Value
from ._trace import Formula, MistakeError, Scope, Symbolic, current

IR_TYPES = {int: "index", float: "f32", bool: "i1"}
#: Each operator's op on integers, and on floats.
_OPS: dict[Callable[..., Any], tuple[str, str]] = {
    operator.add: ("addi", "addf"),
    operator.sub: ("subi", "subf"),
    operator.mul: ("muli", "mulf"),
    operator.truediv: ("", "divf"),
    operator.floordiv: ("floordivsi", ""),
    operator.and_: ("andi", ""),
    operator.or_: ("ori", ""),
    operator.xor: ("xori", ""),
    operator.lshift: ("shli", ""),
    operator.rshift: ("shrsi", ""),
    min: ("minsi", "minimumf"),
    max: ("maxsi", "maximumf"),
    operator.eq: ("eq", "oeq"),
    operator.ne: ("ne", "une"),
    operator.lt: ("slt", "olt"),
    operator.le: ("sle", "ole"),
    operator.gt: ("sgt", "ogt"),
    operator.ge: ("sge", "oge"),
}
COMPARISONS = operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge
_LOGICAL = operator.and_, operator.or_, operator.xor
_CASTS = {
    (int, float): [("index_cast", "i64"), ("sitofp", "f32")],
    (float, int): [("fptosi", "i64"), ("index_cast", "index")],
    (bool, int): [("extui", "i64"), ("index_cast", "index")],
    (bool, float): [("extui", "i64"), ("sitofp", "f32")],
}


def _method(function: Callable[..., Any], *, reflects: bool = False) -> Callable[..., "Scalar"]:
    def method(self: "Scalar", other: Any) -> Any:
        if not is_number(other):
            return NotImplemented
        return function(other, self) if reflects else function(self, other)

    return method


def _methods(function: Callable[..., Any]) -> tuple[Callable[..., "Scalar"], ...]:
    return _method(function), _method(function, reflects=True)


def _applying(function: Callable[..., Any]) -> Callable[[Any, Any], Any]:
    return lambda a, b: apply(function, a, b)


class Scalar(Symbolic):
    """An integer of 64 bits, a `float32` or a truth value, with Python's operators."""

    def __init__(
        self, value: Value, kind: type, scope: Scope | None = None, formula: Formula | None = None
    ) -> None:
        super().__init__(scope)
        self._ir, self._kind, self._formula = value, kind, formula
        self._serial = next(current().serials)
        current().symbols[self._serial] = self
        self._form: Polynomial | int = Polynomial.symbol(self._serial)
        #: It is never negative.
        self._is_natural = False
        #: Of a `min`: its two operands.
        self._least_of: tuple[Number, ...] = ()
        #: Of an extent that a branch chose: all that it may be the least of.
        self._choices: tuple[Scalar, ...] | None = None

    def __repr__(self) -> str:
        return self._name or f"a run-time {self._kind.__name__}"

    def __hash__(self) -> int:
        return self._serial

    def __bool__(self) -> bool:
        raise MistakeError(f"{self!r} is known only when the kernel runs, but is needed now")

    def _constant(self) -> Any:
        if not self._formula:
            raise MistakeError(f"a constant is needed here, but {self!r} is known only in a block")
        return current().constant_of(self._formula)

    def __index__(self) -> int:
        return operator.index(self._constant())

    def __float__(self) -> float:
        return float(self._constant())

    def __pow__(self, power: float) -> Any:
        if isinstance(power, int) and power > 0:
            return math.prod([self] * power)
        return self._constant() ** power

    def __neg__(self) -> "Scalar":
        return self * -1

    def __abs__(self) -> "Scalar":
        return scalar(apply(max, self, -self))

    __add__, __radd__ = _methods(_applying(operator.add))
    __sub__, __rsub__ = _methods(_applying(operator.sub))
    __mul__, __rmul__ = _methods(_applying(operator.mul))
    __truediv__, __rtruediv__ = _methods(_applying(operator.truediv))
    __floordiv__, __rfloordiv__ = _methods(_applying(operator.floordiv))
    __mod__, __rmod__ = _methods(lambda a, b: _remainder(a, b))
    __and__, __rand__ = _methods(_applying(operator.and_))
    __or__, __ror__ = _methods(_applying(operator.or_))
    __xor__, __rxor__ = _methods(_applying(operator.xor))
    __lshift__, __rlshift__ = _methods(_applying(operator.lshift))
    __rshift__, __rrshift__ = _methods(_applying(operator.rshift))
    __eq__ = _method(_applying(operator.eq))  # type: ignore[assignment]
    __ne__ = _method(_applying(operator.ne))  # type: ignore[assignment]
    __lt__, __gt__ = _methods(_applying(operator.lt))
    __le__, __ge__ = _methods(_applying(operator.le))


Number: TypeAlias = Scalar | int | float


def is_number(x: Any) -> bool:
    return isinstance(x, Scalar | numbers.Real | np.bool_)


def kind_of(x: Any) -> type:
    if isinstance(x, Scalar):
        return x._kind
    if isinstance(x, bool | np.bool_):
        return bool
    return int if isinstance(x, numbers.Integral) else float


def common_kind(*values: Any) -> type:
    return max(map(kind_of, values), key=[bool, int, float].index)


def is_natural(x: Number) -> bool:
    return x._is_natural if isinstance(x, Scalar) else x >= 0


def _once(key: Any, operands: list[Scalar], kind: type, formula: Any, make: Any) -> Scalar:
    """`make` takes the operands' values, and `formula` their numbers."""
    trace, parts = current(), [each._formula for each in operands]
    values = [value_of(each) for each in operands]
    scope = trace.scopes[max((each._scope.depth for each in operands), default=0)]
    key = key, *(each._serial for each in operands)

    def compute(given: Any) -> Any:
        return formula(*(part(given) for part in parts if part))

    if key not in scope.known:
        value = trace.at_depth(scope.depth, lambda: make(*values))
        scope.known[key] = Scalar(value, kind, scope, compute if all(parts) else None)
    found: Scalar = scope.known[key]
    return found


def scalar(x: Number, kind: type | None = None) -> Scalar:
    """A number as a `Scalar`, converted as Python would."""
    trace, kind = current(), kind or kind_of(x)
    if not isinstance(x, Scalar):
        number, ir = kind(x), trace.builder.scalar_type(IR_TYPES[kind])
        if kind is int and not -(2**63) <= number < 2**63:
            raise MistakeError(f"{number} does not fit in 64 bits")
        make = functools.partial(trace.builder.constant, ir, number)
        constant = _once(repr(number), [], kind, lambda: number, make)
        if kind is int:
            constant._form, constant._is_natural = number, number >= 0
        return constant
    if x._kind is kind:
        return x
    if kind is bool:
        return scalar(apply(operator.ne, x, 0))

    def cast(value: Value) -> Value:
        for op, ir in _CASTS[x._kind, kind]:
            value = trace.emit(f"arith.{op}", [value], ir)
        return value

    return _once(kind, [x], kind, kind, cast)


def value_of(x: Number, kind: type | None = None) -> Value:
    x = scalar(x, kind)
    x._check_alive()
    return x._ir


def stored_value_of(x: Number) -> Value:
    """As an op on tiles or an array takes it, which is never as an `index`."""
    if kind_of(x) is float:
        return value_of(x)
    cast = functools.partial(current().emit, "arith.index_cast", kind="i64")
    return _once("i64", [scalar(x, int)], int, int, lambda value: cast([value]))._ir


def _is(x: Number, number: int) -> bool:
    return not isinstance(x, Scalar) and x == number


def _shortcut(function: Callable[..., Any], a: Number, b: Number) -> Number | None:
    """For integers and truth values."""
    if function in (operator.add, operator.sub) and _is(b, 0):
        return a
    if function in (operator.mul, operator.floordiv) and _is(b, 1):
        return a
    if (function is operator.add and _is(a, 0)) or (function is operator.mul and _is(a, 1)):
        return b
    if function is operator.mul and (_is(a, 0) or _is(b, 0)):
        return 0
    if (function in (min, max) and a is b) or (function is max and _is(b, 0) and is_natural(a)):
        return a
    return True if function is operator.le and _is(a, 0) and is_natural(b) else None


def form_of(x: Number) -> Polynomial | int:
    return x._form if isinstance(x, Scalar) else int(x)


def apply(function: Callable[..., Any], a: Number, b: Number) -> Any:
    if not isinstance(a, Scalar) and not isinstance(b, Scalar):
        return function(a, b)
    kind = float if function is operator.truediv else common_kind(a, b)
    if kind is bool and function not in _LOGICAL:
        kind = int
    if kind_of(a) is kind_of(b) is int is kind and (known := _shortcut(function, a, b)) is not None:
        return known
    if not (op := _OPS[function][kind is float]):
        raise MistakeError(f"`{function.__name__}` takes integers, but is given a float")
    if function is operator.floordiv:
        b = _divisor(b)
        op = "divsi" if is_natural(a) and is_natural(b) else op
    trace, compares = current(), function in COMPARISONS

    def make(x: Value, y: Value) -> Any:
        if compares:
            return trace.builder.compare(op, x, y)
        return trace.emit(f"arith.{op}", [x, y], IR_TYPES[kind])

    operands = [scalar(a, kind), scalar(b, kind)]
    result = _once(op, operands, bool if compares else kind, function, make)
    if kind is int and function in (operator.add, operator.sub, operator.mul):
        result._form = function(*map(form_of, operands))
    if kind is int and function is min:
        result._least_of = a, b
    if kind is int and function in (operator.add, operator.mul, operator.floordiv, min, max):
        result._is_natural = (any if function is max else all)(map(is_natural, (a, b)))
    return result


def _divisor(x: Number) -> Number:
    """Never zero, so that a division can be made before the test that protects it."""
    if _is(x, 0):
        raise ZeroDivisionError("integer division or modulo by zero")
    if not isinstance(x, Scalar):
        return x
    require(x != 0, "an integer is divided by zero")
    return choose(x == 0, 1, x)


def _remainder(a: Number, b: Number) -> Any:
    if common_kind(a, b) is float:
        raise MistakeError("`%` takes integers, but is given a float")
    if not is_natural(a) or not is_natural(b):
        rest = a - a // b * b
    else:
        make = functools.partial(current().emit, "arith.remsi", kind="index")
        operands = [scalar(a, int), scalar(_divisor(b), int)]
        rest = _once("rem", operands, int, operator.mod, lambda *each: make(each))
    scalar(rest)._is_natural |= is_natural(b)
    return rest


def choose(condition: Any, yes: Number, no: Number) -> Number:
    if not isinstance(condition, Scalar):
        return yes if condition else no
    kind = common_kind(yes, no)
    make = functools.partial(current().emit, "arith.select", kind=IR_TYPES[kind])
    operands = [scalar(condition, bool), scalar(yes, kind), scalar(no, kind)]
    result = _once("select", operands, kind, lambda c, a, b: a if c else b, lambda *x: make(x))
    result._is_natural = is_natural(yes) and is_natural(no)
    return result


def both(a: Any, b: Any) -> Any:
    """Of two truth values."""
    if not isinstance(a, Scalar):
        return a and b
    return a & b if isinstance(b, Scalar) else b and a


def constant_difference(stop: Number, start: Number) -> int | None:
    """None if it may differ between blocks or iterations. It may depend on the launch's sizes."""
    difference = form_of(stop) - form_of(start)
    if isinstance(difference, int):
        return difference
    symbols = current().symbols
    terms = [([symbols[n] for n in numbers], factor) for numbers, factor in difference.terms]
    if not all(each._formula for factors, _ in terms for each in factors):
        return None
    return sum(factor * math.prod(map(operator.index, each)) for each, factor in terms)


def split_limit(start: Number, stop: Number) -> tuple[Number, Number | None]:
    """Of a `stop` such as `min(start + 64, limit)`: both operands. Any other has no limit."""
    operands = stop._least_of if isinstance(stop, Scalar) else ()
    for whole, limit in zip(operands, operands[::-1], strict=True):
        if isinstance(form_of(whole) - form_of(start), int):
            return whole, limit
    return stop, None


def when(condition: Any, action: Callable[[], object]) -> None:
    """Runs what `action` adds only if the condition holds."""
    trace = current()
    test, scope = value_of(condition, bool), trace.new_scope()

    def arm() -> list[Value]:
        with trace.inside(scope):
            action()
        return []

    trace.builder.branch(test, [], arm, list)


def require(condition: Any, message: str) -> None:
    """On the CPU, the kernel stops there unless the condition holds."""
    trace = current()
    if trace.is_checked and condition is not True:
        fails = functools.reduce(both, trace.conditions, apply(operator.eq, condition, 0))
        when(fails, lambda: trace.emit("pto.trap", [], message=message))
