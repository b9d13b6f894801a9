"""Open tiles of `pto`, each of which is written once and whole."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._core import Value
from ._scalars import Number, stored_value_of, value_of
from ._trace import current


class Handle(NamedTuple):
    value: Value
    rows: int
    cols: int
    element: str

    def type_with(self, suffix: str = "") -> str:
        return f"!pto.tile_buf<{self.rows}x{self.cols}x{self.element}{suffix}>"


def allocate(rows: int, cols: int, element: str, valid: Sequence[Number] = ()) -> Handle:
    kind = f"!pto.tile_buf<{rows}x{cols}x{element}{', valid=?x?' * bool(valid)}>"
    groups = [[], *([value_of(each)] for each in valid)] if valid else [[], [], []]
    return Handle(current().emit_groups("pto.alloc_tile", groups, kind), rows, cols, element)


def write(op: str, inputs: Sequence[Handle | Value | Number], dst: Handle, **rest: Any) -> Handle:
    """Attributes are given as text."""
    trace = current()
    operands = [
        x.value if isinstance(x, Handle) else x if isinstance(x, Value) else stored_value_of(x)
        for x in inputs
    ]
    attributes: dict[str, Any] = {
        name: trace.builder.attribute(text) for name, text in rest.items()
    }
    trace.emit(f"pto.{op}", [*operands, dst.value], **attributes)
    return dst


def compute(op: str, *inputs: Handle | Number, **attributes: Any) -> Handle:
    """An op whose result is like its first tile."""
    like = next(each for each in inputs if isinstance(each, Handle))
    return write(op, inputs, allocate(*like[1:]), **attributes)


def restrict(handle: Handle, rows: Number | None, cols: Number | None) -> Handle:
    """The same tile, of which ops see only so much. None leaves an axis whole."""
    if rows is None and cols is None:
        return handle
    zero = [value_of(0)]
    valid = [
        [value_of(n if x is None else x)] for x, n in ((rows, handle.rows), (cols, handle.cols))
    ]
    view = current().emit_groups(
        "pto.subview",
        [[handle.value], zero, zero, *valid],
        handle.type_with(", valid=?x?"),
        sizes=(handle.rows, handle.cols),
    )
    return handle._replace(value=view)


def expand(handle: Handle, rows: int, cols: int) -> Handle:
    if handle.cols != cols:
        handle = write("trowexpand", [handle], allocate(handle.rows, cols, handle.element))
    if handle.rows != rows:
        handle = write("tcolexpand", [handle], allocate(rows, cols, handle.element))
    return handle


def transpose(handle: Handle) -> Handle:
    return write("ttrans", [handle], allocate(handle.cols, handle.rows, handle.element))
