"""Tiles, with NumPy's operators.

A tile has a constant shape. But a slice at the edge of a tensor has fewer elements, and what is
computed from it has as few. So each axis also has *extents*: run-time numbers, the least of which
says how many elements count. The others hold anything, and reach no sum, product or tensor.
"""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np

from . import _handles, _scalars, _types
from ._handles import Handle, allocate, compute, restrict, write
from ._scalars import Number, Scalar, is_number, kind_of, value_of
from ._trace import MistakeError, Symbolic, current
from ._types import DType, boolean, float32, int32

Shape: TypeAlias = tuple[int, ...]
Extents: TypeAlias = tuple[Scalar, ...]
Operand: TypeAlias = "Tile | Number"
_ON_INTEGERS = {"and": "&", "or": "|", "xor": "^", "shl": "<<", "shr": ">>"}


def _methods(op: str) -> tuple[Callable[["Tile", Operand], "Tile"], ...]:
    def method(a: Any, b: Any) -> Any:
        return binary(op, a, b) if is_operand(a) and is_operand(b) else NotImplemented

    return method, lambda a, b: method(b, a)


def _comparing(mode: str) -> Callable[["Tile", Operand], "Tile"]:
    def method(a: Any, b: Any) -> Any:
        return _Comparison(mode, a, b) if is_operand(b) else NotImplemented

    return method


class Tile(Symbolic):
    """An array of up to two axes that a block holds on chip. It never changes."""

    def __init__(
        self, handle: Handle | None, shape: Shape, dtype: DType, extents: Sequence[Extents] = ()
    ) -> None:
        super().__init__()
        #: One axis is held as a row.
        self._held = handle
        self.shape, self.dtype = shape, dtype
        self._extents = tuple(extents) or ((),) * len(shape)

    @property
    def _handle(self) -> Handle:
        self._check_alive()
        assert self._held
        return self._held

    def __repr__(self) -> str:
        return f"{self._name or 'a tile'} of shape {self.shape}"

    def __bool__(self) -> bool:
        raise MistakeError(f"{self!r} is no truth value; use tl.where, or `.item()` of one element")

    def __setitem__(self, key: Any, value: Any) -> None:
        raise MistakeError(f"{self!r} cannot be changed; make a new one, as with tl.where")

    def __getitem__(self, key: Any) -> "Tile":
        """Adds axes, as in `x[:, None]`, or cuts them short, as in `x[:count]`."""
        keys = list(key) if isinstance(key, tuple) else [key]
        given = [each for each in keys if each is not None]
        keys += [slice(None)] * (self.ndim - len(given))
        is_head = [isinstance(x, slice) and x.start is None and x.step is None for x in given]
        if not all(is_head) or len(given) > self.ndim:
            raise MistakeError(
                f"{self!r} takes only `:`, `:count` and `None` as indices; "
                "to get another part, slice the tensor"
            )
        if len(keys) > 2:
            raise MistakeError("a tile has up to two axes; loop over a third, or give it to blocks")
        axes = zip(self.shape, self._extents, strict=True)
        cut = ((1, ()) if x is None else _cut(*next(axes), x.stop) for x in keys)
        shape, extents = zip(*cut, strict=True)
        turns = as_matrix(shape) != as_matrix(self.shape)
        handle = _handles.transpose(self._handle) if turns else self._handle
        return Tile(handle, shape, self.dtype, extents)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def T(self) -> "Tile":
        if self.ndim < 2:
            return self
        handle = _handles.transpose(self._handle)
        return Tile(handle, self.shape[::-1], self.dtype, self._extents[::-1])

    def astype(self, dtype: Any) -> "Tile":
        """Floats round to the nearest float, and towards zero to an integer."""
        dtype, handle = _types.resolve(dtype), self._handle
        if dtype.ir != self.dtype.ir:
            truncates = self.dtype.is_float and not dtype.is_float
            mode = {"rmode": "#pto<round_mode TRUNC>"} if truncates else {}
            handle = write("tcvt", [handle], allocate(handle.rows, handle.cols, dtype.ir), **mode)
        return Tile(handle, self.shape, dtype, self._extents)

    def item(self) -> Scalar:
        """Its only element, for an index or a condition."""
        if as_matrix(self.shape) != (1, 1):
            raise MistakeError(f"`.item()` needs one element, but is given {self!r}")
        wide = self.astype(float32 if self.dtype.is_float else _types.promote(self.dtype, int32))
        value = current().emit("pto.tgetval", [wide._handle.value, value_of(0)], wide.dtype.ir)
        if self.dtype.is_float:
            return Scalar(value, float)
        number = Scalar(current().emit("arith.index_cast", [value], "index"), int)
        return _scalars.scalar(number, bool if self.dtype == boolean else int)

    def sum(self, axis: int | None = None, *, keepdims: bool = False) -> "Tile":
        wide = self.dtype if self.dtype.is_float else _types.promote(self.dtype, int32)
        return _reduce("sum", self if wide == self.dtype else self.astype(wide), axis, keepdims)

    def max(self, axis: int | None = None, *, keepdims: bool = False) -> "Tile":
        return _reduce("max", self, axis, keepdims)

    def min(self, axis: int | None = None, *, keepdims: bool = False) -> "Tile":
        return _reduce("min", self, axis, keepdims)

    def argmax(self, axis: int = -1, *, keepdims: bool = False) -> "Tile":
        """The position of the first NaN, or else of the first maximum, as an `int32`."""
        return _find(self, self.max(axis, keepdims=True), axis, keepdims)

    def argmin(self, axis: int = -1, *, keepdims: bool = False) -> "Tile":
        return _find(self, self.min(axis, keepdims=True), axis, keepdims)

    def count(self, axis: int | None = None) -> Number:
        """How many of its elements count, which at the end of a tensor is less than its shape."""
        return functools.reduce(operator.mul, (count_of(self, x) for x in _axes_of(self, axis)), 1)

    def mean(self, axis: int | None = None, *, keepdims: bool = False) -> "Tile":
        mean = self.astype(float32).sum(axis, keepdims=keepdims) / self.count(axis)
        return mean.astype(self.dtype) if self.dtype.is_float else mean

    def __matmul__(self, other: "Tile") -> "Tile":
        """Sums in `float32`, or for `int8` in `int32`, which is the result's type."""
        if not isinstance(other, Tile):
            return NotImplemented
        if {self.ndim, other.ndim} != {2} or self.shape[1] != other.shape[0]:
            raise MistakeError(f"`@` needs M x K and K x N, but is given {self!r} and {other!r}")
        if self.dtype != other.dtype or not (self.dtype.is_float or self.dtype == _types.int8):
            raise MistakeError(
                f"`@` needs two tiles of one float type, or of int8, but {self!r} is {self.dtype} "
                f"and {other!r} is {other.dtype}; use `.astype`"
            )
        depth = least(union([self._extents[1], other._extents[0]]))
        dtype, shape = float32 if self.dtype.is_float else int32, (self.shape[0], other.shape[1])
        factors = restrict(self._handle, None, depth), restrict(other._handle, depth, None)
        sums = write("tmatmul", factors, allocate(*shape, dtype.ir))
        return Tile(sums, shape, dtype, (self._extents[0], other._extents[1]))

    def __neg__(self) -> "Tile":
        return unary("neg", self)

    def __abs__(self) -> "Tile":
        return unary("abs", self)

    def __invert__(self) -> "Tile":
        return self == 0 if self.dtype == boolean else self ^ -1

    def _can_shift_by(self, divisor: Operand) -> TypeGuard[int]:
        """a3 divides no integers."""
        is_power = isinstance(divisor, int) and divisor > 0 and divisor.bit_count() == 1
        return is_power and not self.dtype.is_float

    def __mod__(self, other: Operand) -> "Tile":
        return self & other - 1 if self._can_shift_by(other) else binary("rem", self, other)

    def __floordiv__(self, other: Operand) -> "Tile":
        if self._can_shift_by(other):
            return self >> other.bit_length() - 1
        rest = self % other
        if rest.dtype.is_float:
            raise MistakeError(f"`//` takes integers, but is given {rest.dtype}")
        return binary("div", self - rest, other, keeps_integers=True)

    def __pow__(self, power: Operand) -> "Tile":
        if isinstance(power, int) and 0 < power <= 4:
            return functools.reduce(operator.mul, [self] * power)
        return binary("pow", self, power)

    __add__, __radd__ = _methods("add")
    __sub__, __rsub__ = _methods("sub")
    __mul__, __rmul__ = _methods("mul")
    __truediv__, __rtruediv__ = _methods("div")
    __rmod__ = _methods("rem")[1]
    __and__, __rand__ = _methods("and")
    __or__, __ror__ = _methods("or")
    __xor__, __rxor__ = _methods("xor")
    __lshift__, __rlshift__ = _methods("shl")
    __rshift__, __rrshift__ = _methods("shr")
    __eq__, __ne__ = _comparing("eq"), _comparing("ne")  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = map(_comparing, ("lt", "le", "gt", "ge"))
    __hash__ = None  # type: ignore[assignment]


class _Comparison(Tile):
    """It is made only where it is used, since a choice takes the comparison itself."""

    def __init__(self, mode: str, a: Tile, b: Operand) -> None:
        self.mode, self.operands = mode, (a, b)
        shape, extents = broadcast_together(a, b)
        super().__init__(None, shape, boolean, extents)

    @property
    def _handle(self) -> Handle:
        self._check_alive()
        return select(self, 1, 0)._handle


def _cut(length: int, extents: Extents, stop: Number | None) -> tuple[int, Extents]:
    if stop is None:
        return length, extents
    if kind_of(stop) is not int or (not isinstance(stop, Scalar) and stop < 0):
        raise MistakeError(f"a tile is cut short by a count, but is given {stop!r}")
    count = _scalars.apply(max, _scalars.apply(min, stop, length), 0)
    return length, union([extents, (_scalars.scalar(count),)])


def is_operand(x: Any) -> bool:
    return isinstance(x, Tile) or is_number(x)


def as_matrix(shape: Shape) -> tuple[int, int]:
    rows, cols = (1, 1, *shape)[-2:]
    return rows, cols


def union(all_extents: Iterable[Extents]) -> Extents:
    found = {each._serial: each for extents in all_extents for each in extents}
    return tuple(found[serial] for serial in sorted(found))


def least(extents: Extents) -> Scalar | None:
    return functools.reduce(functools.partial(_scalars.apply, min), extents) if extents else None


def count_of(x: Tile, axis: int) -> Number:
    extent = least(x._extents[axis])
    return x.shape[axis] if extent is None else extent


def broadcast_together(*operands: Operand) -> tuple[Shape, list[Extents]]:
    tiles = [each for each in operands if isinstance(each, Tile)]
    try:
        shape = np.broadcast_shapes(*(each.shape for each in tiles))
    except ValueError:
        message = f"{' and '.join(map(repr, tiles))} do not broadcast"
        if any(len(extents) for each in tiles for extents in each._extents):
            message += " (a tile that is cut short keeps its shape)"
        raise MistakeError(message) from None
    return shape, [
        union(x._extents[axis] for x in tiles if -axis <= x.ndim and x.shape[axis] == shape[axis])
        for axis in range(-len(shape), 0)
    ]


def common_type(*operands: Operand) -> DType:
    """A number takes a tile's type, unless only it is a float."""
    dtypes = [each.dtype for each in operands if isinstance(each, Tile)]
    dtype = functools.reduce(_types.promote, dtypes, boolean)
    kinds = {kind_of(each) for each in operands if not isinstance(each, Tile)}
    if float in kinds and not dtype.is_float:
        return float32
    return int32 if int in kinds and dtype == boolean else dtype


def _number_for(x: Number, dtype: DType) -> Number:
    limits = None if dtype.is_float or dtype == boolean else np.iinfo(dtype.name)
    if limits and not isinstance(x, Scalar) and not limits.min <= x <= limits.max:
        raise MistakeError(f"{x} does not fit in {dtype}")
    return _scalars.scalar(x, float if dtype.is_float else int)


def spread(x: Operand, shape: Shape, dtype: DType) -> Handle:
    """Converts and broadcasts."""
    if isinstance(x, Tile):
        return _handles.expand(x.astype(dtype)._handle, *as_matrix(shape))
    if not is_number(x):
        raise MistakeError(f"expected a tile or a number, but got {x!r}")
    return write("texpands", [_number_for(x, dtype)], allocate(*as_matrix(shape), dtype.ir))


def _last(x: Operand, shape: Shape, dtype: DType) -> tuple[str, Handle | Number]:
    """The last operand of an op, and the ending of the op that takes it."""
    return ("s", _number_for(x, dtype)) if is_number(x) else ("", spread(x, shape, dtype))  # type: ignore[arg-type]


def unary(op: str, x: Tile) -> Tile:
    if op not in ("neg", "abs") and not x.dtype.is_float:
        x = x.astype(float32)
    return Tile(compute(f"t{op}", x._handle), x.shape, x.dtype, x._extents)


def binary(op: str, a: Operand, b: Operand, *, keeps_integers: bool = False) -> Tile:
    dtype, (shape, extents) = common_type(a, b), broadcast_together(a, b)
    if op in _ON_INTEGERS and dtype.is_float:
        raise MistakeError(f"`{_ON_INTEGERS[op]}` takes integers, but is given {dtype}")
    if op == "div" and not dtype.is_float and not keeps_integers:
        dtype = float32
    if dtype == boolean and op not in ("and", "or", "xor", "min", "max"):
        dtype = int32
    if is_number(a) and op in ("add", "mul", "min", "max"):
        a, b = b, a
    left, (ending, right) = spread(a, shape, dtype), _last(b, shape, dtype)
    return Tile(compute(f"t{op}{ending}", left, right), shape, dtype, extents)


def select(condition: Tile, yes: Operand, no: Operand) -> Tile:
    dtype, (shape, extents) = common_type(yes, no), broadcast_together(condition, yes, no)
    test = condition if isinstance(condition, _Comparison) else _Comparison("ne", condition, 0)
    (a, b), (rows, cols) = test.operands, as_matrix(shape)
    left, (ending, right) = spread(a, shape, common_type(a, b)), _last(b, shape, common_type(a, b))
    bits = allocate(rows, -(-cols // 8), "ui8")
    write(f"tcmp{ending}", [left, right], bits, cmpMode=f"#pto<cmp {test.mode}>")
    left, (ending, right) = spread(yes, shape, dtype), _last(no, shape, dtype)
    chosen = write(f"tsel{ending}", [bits, left, right], allocate(rows, cols, dtype.ir))
    return Tile(chosen, shape, dtype, extents)


def counting(start: Number, length: int) -> Tile:
    first = current().emit("arith.index_cast", [value_of(start)], "i32")
    return Tile(write("tci", [first], allocate(1, length, "i32")), (length,), int32)


def positions_in(x: Tile, axis: int) -> Tile:
    """Those of its elements along an axis, in a shape that broadcasts against it."""
    return counting(0, x.shape[axis])[(slice(None), *[None] * (x.ndim - 1 - axis % x.ndim))]


def _find(x: Tile, wanted: Tile, axis: int, keepdims: bool) -> Tile:
    positions, length = positions_in(x, axis), x.shape[axis]
    found = select(x == wanted, positions, length)
    if not x.dtype.is_float:
        return found.min(axis, keepdims=keepdims)
    first = select(x == x, found, positions - length).min(axis, keepdims=keepdims)
    return select(first < 0, first + length, first)


def _axes_of(x: Tile, axis: int | None) -> list[int]:
    if axis is not None and not -x.ndim <= axis < x.ndim:
        raise MistakeError(f"{x!r} has no axis {axis}")
    return list(range(x.ndim))[::-1] if axis is None else [axis % x.ndim]


def _reduce(op: str, x: Tile, axis: int | None, keepdims: bool) -> Tile:
    axes, handle = _axes_of(x, axis), x._handle
    for each in axes:
        extent = least(x._extents[each])
        if each == x.ndim - 1:
            dst = allocate(handle.rows, 1, handle.element)
            handle = write(f"trow{op}", [restrict(handle, None, extent)], dst)
        else:
            dst = allocate(1, handle.cols, handle.element)
            handle = write(f"tcol{op}", [restrict(handle, extent, None)], dst)
    kept = [n for n in range(x.ndim) if keepdims or n not in axes]
    shape = tuple(1 if n in axes else x.shape[n] for n in kept)
    if as_matrix(shape) != (handle.rows, handle.cols):
        handle = _handles.transpose(handle)
    return Tile(handle, shape, x.dtype, [() if n in axes else x._extents[n] for n in kept])
