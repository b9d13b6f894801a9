"""Expressions for one element of a result.

They are trees that belong to no op until `Loops` makes one of them. An axis of the loops is named
by its distance from the end, so -1 is the last, and tensors of lower rank broadcast as in NumPy.

Operands must have one type, which a Python number takes on. Arithmetic on 16-bit floats is not
expressed: `widen` them first, and `cast` the result. Each step is rounded by itself, whatever
is fused around it: a product joins a sum only through `fma`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from .._core import Polynomial
from .elements import BOOL, F32, I64, INDEX, DType
from .function import Number, Tensor
from .sizes import Size

Operand: TypeAlias = "Scalar | float"


@dataclass(frozen=True, eq=False)
class Scalar:
    dtype: DType

    def __add__(self, other: Operand) -> "Scalar":
        return binary("add", self, other)

    def __sub__(self, other: Operand) -> "Scalar":
        return binary("subtract", self, other)

    def __rsub__(self, other: Operand) -> "Scalar":
        return binary("subtract", other, self)

    def __mul__(self, other: Operand) -> "Scalar":
        return binary("multiply", self, other)

    def __truediv__(self, other: Operand) -> "Scalar":
        return binary("divide", self, other)

    def __rtruediv__(self, other: Operand) -> "Scalar":
        return binary("divide", other, self)

    def __and__(self, other: Operand) -> "Scalar":
        return binary("bitwise_and", self, other)

    def __or__(self, other: Operand) -> "Scalar":
        return binary("bitwise_or", self, other)

    def __xor__(self, other: Operand) -> "Scalar":
        return binary("bitwise_xor", self, other)

    def __lshift__(self, other: Operand) -> "Scalar":
        return binary("shift_left", self, other)

    def __rshift__(self, other: Operand) -> "Scalar":
        return binary("shift_right", self, other)

    def __neg__(self) -> "Scalar":
        return instruction("arith.negf", self) if self.dtype.is_float else 0 - self

    def __invert__(self) -> "Scalar":
        return self ^ -1

    def __lt__(self, other: Operand) -> "Scalar":
        return compare("lt", self, other)

    def __le__(self, other: Operand) -> "Scalar":
        return compare("le", self, other)

    def __gt__(self, other: Operand) -> "Scalar":
        return compare("gt", self, other)

    def __ge__(self, other: Operand) -> "Scalar":
        return compare("ge", self, other)

    __radd__ = __add__
    __rmul__ = __mul__


@dataclass(frozen=True, eq=False)
class Constant(Scalar):
    value: float


@dataclass(frozen=True, eq=False)
class Outside(Scalar):
    """A number that is the same for all elements, but known only at run time."""

    source: Number | Polynomial


@dataclass(frozen=True, eq=False)
class Position(Scalar):
    axis: int


@dataclass(frozen=True, eq=False)
class Element(Scalar):
    """Each dimension of the tensor follows an axis. One of extent 1 broadcasts."""

    tensor: Tensor
    axes: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Lookup(Scalar):
    tensor: Tensor
    indices: tuple[Scalar, ...]


@dataclass(frozen=True, eq=False)
class Instruction(Scalar):
    """An op of `arith` or `math`."""

    name: str
    operands: tuple[Scalar, ...]
    #: Its fast-math flags.
    flags: str = ""


@dataclass(frozen=True, eq=False)
class Comparison(Scalar):
    #: As `arith` names it.
    predicate: str
    operands: tuple[Scalar, Scalar]


@dataclass(frozen=True, eq=False)
class Checked(Scalar):
    """`value`. Where `condition` is false, the kernel fails with `message`."""

    value: Scalar
    condition: Scalar
    message: str


def constant(value: float, dtype: DType) -> Scalar:
    return Constant(dtype, dtype.nearest(value))


def is_constant(x: Operand, value: float) -> bool:
    return (x.value if isinstance(x, Constant) else x) == value


def extent(size: Size) -> Scalar:
    return constant(size, INDEX) if isinstance(size, int) else Outside(INDEX, size)


def position(axis: int) -> Scalar:
    return Position(INDEX, axis)


def positions(rank: int) -> list[Scalar]:
    return [position(axis) for axis in range(-rank, 0)]


def element(tensor: Tensor, axes: Sequence[int] | None = None) -> Scalar:
    return Element(tensor.dtype, tensor, tuple(range(-tensor.rank, 0) if axes is None else axes))


def lookup(tensor: Tensor, indices: Sequence[Scalar]) -> Scalar:
    """The element at computed indices. One that is out of range is an error at run time."""
    return Lookup(tensor.dtype, tensor, tuple(cast(each, INDEX) for each in indices))


def checked(value: Scalar, condition: Scalar, message: str) -> Scalar:
    return Checked(value.dtype, value, condition, message)


def _unify(operands: Sequence[Operand]) -> tuple[Scalar, ...]:
    (dtype,) = {each.dtype for each in operands if isinstance(each, Scalar)}
    return tuple(each if isinstance(each, Scalar) else constant(each, dtype) for each in operands)


def instruction(name: str, *operands: Operand, flags: str = "") -> Scalar:
    """An op whose result has the type of its operands."""
    scalars = _unify(operands)
    return Instruction(scalars[0].dtype, name, scalars, flags)


#: The ops for floats, signed integers, unsigned integers and booleans.
_BINARY = {
    name: dict(zip(("float", "signed", "unsigned", "bool"), ops, strict=True))
    for name, ops in {
        "add": ("addf", "addi", "addi", "ori"),
        "subtract": ("subf", "subi", "subi", None),
        "multiply": ("mulf", "muli", "muli", "andi"),
        # For integers, both round towards zero.
        "divide": ("divf", "divsi", "divui", None),
        "fmod": ("remf", "remsi", "remui", None),
        "maximum": ("maximumf", "maxsi", "maxui", "ori"),
        "minimum": ("minimumf", "minsi", "minui", "andi"),
        "bitwise_and": (None, "andi", "andi", "andi"),
        "bitwise_or": (None, "ori", "ori", "ori"),
        "bitwise_xor": (None, "xori", "xori", "xori"),
        "shift_left": (None, "shli", "shli", None),
        "shift_right": (None, "shrsi", "shrui", None),
    }.items()
}


class UnsupportedError(TypeError):
    """There is no way to say this in linalg."""


def binary_op(name: str, dtype: DType) -> str:
    if op := _BINARY[name][dtype.kind]:
        return f"arith.{op}"
    raise UnsupportedError(f"{name} is not defined for {dtype.name}")


def binary(name: str, a: Operand, b: Operand) -> Scalar:
    a, b = _unify([a, b])
    if name == "multiply" and (is_constant(a, 1) or is_constant(b, 1)):
        return b if is_constant(a, 1) else a
    return instruction(binary_op(name, a.dtype), a, b)


def compare(relation: str, a: Operand, b: Operand) -> Scalar:
    """One of eq, ne, lt, le, gt and ge. Only ne holds of a NaN."""
    a, b = _unify([a, b])
    if a.dtype.is_float:
        prefix = "u" if relation == "ne" else "o"
    else:
        prefix = "" if relation in ("eq", "ne") else "s" if a.dtype.kind == "signed" else "u"
    return Comparison(BOOL, prefix + relation, (a, b))


def where(condition: Scalar, a: Operand, b: Operand) -> Scalar:
    a, b = _unify([a, b])
    return Instruction(a.dtype, "arith.select", (condition, a, b))


def _convert(name: str, x: Scalar, dtype: DType) -> Scalar:
    return Instruction(dtype, f"arith.{name}", (x,))


def bitcast(x: Scalar, dtype: DType) -> Scalar:
    return x if x.dtype == dtype else _convert("bitcast", x, dtype)


def cast(x: Scalar, dtype: DType) -> Scalar:
    """As in C."""
    source = x.dtype
    if source == dtype:
        return x
    if isinstance(x, Constant):
        return constant(x.value, dtype)
    if INDEX in (source, dtype):
        if I64 in (source, dtype):
            return _convert("index_cast", x, dtype)
        return cast(cast(x, I64), dtype)
    if F32 not in (source, dtype) and (source.widened != source or dtype.widened != dtype):
        return cast(cast(x, F32), dtype)
    if dtype == BOOL:
        return compare("ne", x, 0)
    sign = "s" if source.kind == "signed" else "u"
    if dtype.is_float:
        if not source.is_float:
            return _convert(f"{sign}itofp", x, dtype)
        return _convert("extf" if dtype.bits > source.bits else "truncf", x, dtype)
    if source.is_float:
        if dtype.bits < 32 or (dtype.bits, dtype.kind) == (32, "unsigned"):
            # What does not fit then wraps, as it does in NumPy and PyTorch.
            return cast(cast(x, I64), dtype)
        return _convert("fptosi" if dtype.kind == "signed" else "fptoui", x, dtype)
    if dtype.bits == source.bits:
        return bitcast(x, dtype)
    return _convert(f"ext{sign}i" if dtype.bits > source.bits else "trunci", x, dtype)


def cast_once(x: Scalar, dtype: DType) -> Scalar:
    """As in NumPy, where float64 does not pass through float32 on its way to float16."""
    if (x.dtype.name, dtype.name) == ("float64", "float16"):
        return _convert("truncf", x, dtype)
    return cast(x, dtype)


def from_either_end(index: Scalar, length: Size) -> Scalar:
    """A negative index counts from the end."""
    index = cast(index, I64)
    return where(index < 0, index + cast(extent(length), I64), index)


def widen(x: Scalar) -> Scalar:
    return cast(x, x.dtype.widened)
