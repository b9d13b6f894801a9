"""Writes to arrays, and through their views.

A write gives the base array a new value, so what was built from the old one keeps its meaning.
If nothing was, the new value takes over the memory.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from .._places import CPU
from . import (
    _conversion,
    _elementwise,
    _evaluation,
    _indexing,
    _lowering,
    _memory,
    _routes,
    _scatters,
)
from ._array import Array
from ._eager import Handle
from ._functions import implements
from ._nodes import Node, pending, stored
from ._results import derived, holding
from ._split import Held, Split, Value
from ._state import (
    at_hand,
    bind,
    evaluate,
    is_pinned,
    is_private,
    make_private,
    operand_of,
    regular_steps,
    root,
    steps_of,
    take_over,
    to_numpy,
    value_of,
    values_of,
)
from ._types import BOOL, UnsupportedError
from ._views import Reshape, Select, Step, apply_all, is_basic

#: On a GPU, a write to at least this share of an array is fused, though it then copies the rest.
_FUSED_SHARE = 0.5


def _as_value(value: Any, like: Array) -> Array:
    """Python's numbers and lists are converted straight to the array's type."""
    if isinstance(value, Array | np.ndarray):
        return _conversion.operand(value)
    return _conversion.asarray(value, like.dtype, copy=True)


@implements(np.ndarray.__setitem__, writes=True)
def _write(x: Array, key: Any, value: Any, /) -> None:
    x, key = _conversion.operand(x), _indexing.as_tuple(key)
    if not is_basic(key):
        return _write_chosen(x, key, value)
    target, value = _indexing.view(x, _indexing.selection(x).index(key)), _as_value(value, x)
    # `x[key] += y` writes the view to itself, after it has done its work.
    if value._base is not target._base or steps_of(value) != steps_of(target):
        _assign(target, value)


def _write_chosen(x: Array, key: tuple[Any, ...], value: Any) -> None:
    axis, indices = _indexing.lone_index(key)
    if indices.dtype != BOOL:
        deliver(_scatters.scatter("replace", x, axis, indices, _as_value(value, x)), x)
        return
    value = _as_value(value, x)
    if value.ndim or len(key) > 1 or indices.shape != x.shape:
        raise UnsupportedError("a write under a mask is compiled for one value")
    if at_hand(x) is not None and x.device == indices.device == CPU:
        raise UnsupportedError("NumPy writes only the elements that the mask chooses")
    deliver(_elementwise.where(indices, _conversion.convert(value, x.dtype), x), x)


@implements(np.add.at, writes=True)
def _add_at(x: Any, indices: Any, updates: Any, /) -> None:
    if not isinstance(x, Array):
        raise UnsupportedError("its output is not one of our arrays")
    x, terms = _conversion.operand(x), _conversion.operand(updates)
    is_exact = type(updates) is int and x.dtype.kind != "b"
    if not is_exact and not np.can_cast(terms.dtype, x.dtype, "same_kind"):
        raise UnsupportedError("the updates are of another kind than the array")
    axis, chosen = _indexing.lone_index(_indexing.as_tuple(indices))
    deliver(_scatters.scatter("add", x, axis, chosen, terms), x)


@implements(np.ndarray.fill, writes=True)
def _fill(x: Array, value: Any, /) -> None:
    if np.ndim(value):
        raise UnsupportedError("its value is no scalar")
    _write(x, ..., value)


def update(x: Array, other: Any, operator: Callable[[Array, Any], Array]) -> Array:
    """As in `x += other`. A kernel reads and writes a large part of an array where it lies."""
    base, elements = root(x), at_hand(x)
    if (
        elements is None
        or not (x.size < math.prod(base._shape) and _routes.is_compiled_on_own_cpu(x.size))
        or not (elements.flags.writeable and min(elements.strides, default=0) > 0)
        or not (type(other) in (int, float) or _is_apart(other, base))
        or is_pinned(base)
    ):
        return deliver(operator(x, other), x, casts=True)
    memory = take_over(base, CPU)
    region = stored(_memory.view(memory, functools.partial(apply_all, regular_steps(x))))
    result = operator(holding(region), other)
    _check_fit(result, x, casts=True)
    _overwrite(region, _routes.unsplit(value_of(result)), CPU)
    return x


def _is_apart(value: object, base: Handle) -> bool:
    """Whether it is an array that a write to the other leaves as it is."""
    if not isinstance(value, Array) or root(value) is base:
        return False
    return not is_private(value) and not _reads(value, base)


def _check_fit(result: Array, out: Array, *, casts: bool) -> None:
    """What does not fit is NumPy's to refuse."""
    dtype = _conversion.operand(out).dtype
    if result.dtype != dtype and not (casts and np.can_cast(result.dtype, dtype, "same_kind")):
        raise UnsupportedError(f"its output has the type {dtype}")
    if result._shape != out._shape:
        raise UnsupportedError("its output has another shape")


def deliver(result: Array, out: Array, *, casts: bool = False) -> Array:
    """Puts a fresh result into `out`, and returns that."""
    _check_fit(result, out, casts=casts)
    if result.dtype != out.dtype or out._base is not None or is_pinned(out):
        _assign(_indexing.view(out, _indexing.selection(out)), result)
        return out
    is_exclusive = derived(result, [out])._value is None and result._base is None
    bind(out, value_of(result))
    if is_exclusive:
        out._value = None
    return out


def _assign(target: Array, value: Array) -> None:
    base = root(target)
    if any(isinstance(step, Select) and step.repeats for step in steps_of(target)):
        raise ValueError("a broadcast array is read-only")
    if value._shape != target._shape:
        excess = max(value.ndim - target.ndim, 0)
        if excess and set(value.shape[:excess]) == {1}:
            value = value[(*[0] * excess, ...)]
    if not is_private(base) and not is_private(value):
        _store(base, target, value)
        return
    # The ranks' shapes, and so their routes, may differ. So what is split is gathered first.
    make_private(base)
    if isinstance(root(value)._value, Split):
        value = holding(_routes.whole(value_of(value)))
    try:
        _store(base, target, value)
    finally:
        make_private(base)


def _store(base: Handle, target: Array, value: Array) -> None:
    if value._shape != target._shape:
        value = _conversion.operand(value)
        value = _indexing.view(value, _indexing.selection(value).broadcast(target._shape))
    volume = target.size
    if not volume:
        return
    size = math.prod(base._shape)
    is_whole, is_large = volume == size, volume >= _FUSED_SHARE * size
    if is_pinned(base):
        _write_in_numpy(base, target, value)
    elif isinstance(base._value, Split) and not is_large:
        _replace(base, target, value)
    elif target.device != CPU and not is_large:
        _write_by_kernel(base, target, value, target.device)
    elif _routes.is_eager("assign", volume):
        _write_in_numpy(base, target, value)
    elif is_large and (is_whole or not _routes.is_compiled_on_own_cpu(volume)):
        _replace(base, target, value)
    elif _is_pending_on_the_cpu(value) and _is_apart(value, base):
        _write_by_kernel(base, target, value, CPU)
    else:
        _write_in_numpy(base, target, value)


def _reads(value: Array, base: Handle) -> bool:
    """Whether the array's present value is needed to compute the other's."""
    theirs, own = root(value)._value, base._value
    return type(theirs) is type(own) is Node and _evaluation.reads(theirs, own)


def _is_pending_on_the_cpu(value: Array) -> bool:
    node = root(value)._value
    return type(node) is Node and node.op is not None and node.place == CPU


def _write_in_numpy(base: Handle, target: Array, value: Array) -> None:
    if at_hand(value) is None and _reads(value, base):
        # Whatever the program still holds of it would otherwise keep the old value alive.
        _evaluation.evaluate(
            [root(value)._value], keeps_held=2 * value.size < math.prod(base._shape)
        )
    elements = to_numpy(value)
    memory = take_over(base, CPU)
    assert isinstance(memory, np.ndarray)
    apply_all(steps_of(target), memory)[...] = elements


def _write_by_kernel(base: Handle, target: Array, value: Array, place: str) -> None:
    part = _routes.whole(operand_of(value))
    if place != CPU and (root(value) is base or _reads(value, base)):
        # It gets memory of its own first.
        part = _routes.copy(_routes.beside("assign", part, place), part)
        _evaluation.evaluate([part], keeps_held=True)
    memory = take_over(base, place)
    region = _memory.view(memory, functools.partial(apply_all, steps_of(target)))
    if min(region.strides, default=0) < 0:
        # Kernels take no negative strides.
        key: Any = (*(slice(None, None, -1 if n < 0 else 1) for n in region.strides), ...)
        region = _memory.view(region, lambda array: array[key])
        part = part.view(Select.whole(part.shape).index(key))
    _overwrite(stored(region), part, place)


def _overwrite(region: Node, part: Node, place: str) -> None:
    local = _routes.beside("assign", part, place)
    operands = [region, local.cast(part, region.dtype)]
    write = pending(local.operation, (_lowering.overwrite,), operands, (0,), region.dtype)
    _evaluation.evaluate([write])


def _replace(base: Handle, target: Array, value: Array) -> None:
    """Gives the base a new value."""
    is_whole = target.size == math.prod(base._shape)
    # Fusing the steps of a loop would compute each one's neighbours again and again.
    is_a_step = is_whole and _reads(value, base)
    if not is_whole:
        evaluate(base)
    bind(base, _with_part(base, regular_steps(target), value))
    if is_a_step:
        evaluate(base)


def _with_part(base: Handle, steps: tuple[Step, ...], value: Array) -> Held:
    """Builds the base's next value, from the last step back to the first."""
    node = value._value
    # Ranks may differ in what they have computed, and must still take the same collectives.
    is_pending = type(node) is Node and node.operation and node.op and _routes.machine().ranks == 1
    if is_pending and steps == (Select.whole(base._shape),) and node.dtype == value_of(base).dtype:
        return cast(Node, node)

    def in_graph(builder: _routes.Builder, old: Value, part: Value) -> Any:
        part = builder.cast(part, old.dtype)
        wholes = list(itertools.accumulate(steps[:-1], _routes.view, initial=old))
        for whole, step in zip(reversed(wholes), reversed(steps), strict=True):
            if isinstance(step, Reshape):
                part = _routes.view(part, Reshape(whole.shape))
                continue
            part = _routes.view(part, step.inverse())
            if part.shape != whole.shape or isinstance(whole, Split):
                part = builder.replace(whole, step.box, part)
        is_fresh = not isinstance(part, Node) or part.operation is builder.operation
        return part if is_fresh else _routes.copy(builder, part)

    size = math.prod(base._shape)
    return _routes.build("assign", size, in_graph, values_of([base, value]), steps)
