"""Views, and writes through them.

A write gives the base array a new value, so what was built from the old one keeps its meaning.
If nothing was, the new value takes over the memory.
"""

import functools
import itertools
import weakref
from typing import Any

import numpy as np

from .._places import CPU
from . import _creation, _evaluation, _lowering, _manipulation, _memory, _routes, _scalars
from ._array import (
    Array,
    bind,
    derived,
    evaluate,
    holding,
    is_private,
    operand_of,
    root,
    steps_of,
    to_numpy,
    value_of,
    values_of,
    wrap,
)
from ._formulas import identity
from ._nodes import Memory, Node, pending, stored
from ._split import Private, Split, Value
from ._views import Reshape, Select, Step, apply_all, is_basic

#: A write to at least this share of an array is fused, though it then copies the rest.
_FUSED_SHARE = 0.5


def selection(x: Array) -> Select:
    """All of `x`. What is made of this goes to `view`."""
    steps = steps_of(x)
    return steps[-1] if steps and isinstance(steps[-1], Select) else Select.whole(x._shape)


def view(x: Array, step: Step) -> Array:
    """A step takes the place of the last one, if that is of its kind."""
    result, steps = Array(), steps_of(x)
    result._base = root(x)
    result._steps = (*(steps[:-1] if steps and type(steps[-1]) is type(step) else steps), step)
    result._shape = step.shape
    return result


def _in_numpy(key: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(to_numpy(item) if isinstance(item, Array) else item for item in key)


def _as_tuple(key: Any) -> tuple[Any, ...]:
    """An integer scalar gives a view, as Python's integers do."""
    items = key if type(key) is tuple else (key,)
    return tuple(
        [int(k) if type(k) is _scalars.Integer and not is_private(k) else k for k in items]
    )


def read(x: Array, key: Any) -> Array:
    key = _as_tuple(key)
    if not is_basic(key):
        return derived(wrap(np.array(to_numpy(x)[_in_numpy(key)])), [x, *key])
    result = view(x, selection(x).index(key))
    # As in NumPy, one element is no view, so that two can be swapped.
    return result if result._shape or Ellipsis in key else _creation.convert(result, x.dtype)


def write(x: Array, key: Any, value: Any) -> None:
    key = _as_tuple(key)
    if not is_basic(key):
        whole = to_numpy(x).copy()
        whole[_in_numpy(key)] = value
        key, value = (), derived(wrap(whole), [value, *key])
    target = view(x, selection(x).index(key))
    if not isinstance(value, Array):
        value = _creation.asarray(value, x.dtype, copy=True)
    # `x[key] += y` writes the view to itself, after it has done its work.
    if value._base is not target._base or steps_of(value) != steps_of(target):
        _assign(target, value)


def deliver(result: Array, out: Any) -> Any:
    """Puts a fresh result into `out`, and returns that."""
    if isinstance(out, _scalars.Scalar):
        raise TypeError("a result cannot be written to a scalar")
    if result.dtype != out.dtype and not np.can_cast(result.dtype, out.dtype, "same_kind"):
        raise TypeError(f"a result of {result.dtype} cannot be written to an array of {out.dtype}")
    if result._shape != out.shape:
        raise ValueError(f"a result of shape {result.shape} does not fit into shape {out.shape}")
    if not isinstance(out, Array):
        out[...] = to_numpy(result)
    elif out._base is None and result.dtype == out.dtype:
        bind(out, value_of(derived(result, [out])))
    else:
        _assign(view(out, selection(out)), result)
    return out


def _assign(target: Array, value: Array) -> None:
    base = target._base
    assert base is not None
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
    bind(base, Private(_routes.whole(value_of(base))))
    if isinstance(root(value)._value, Split):
        value = holding(_routes.whole(value_of(value)))
    try:
        _store(base, target, value)
    finally:
        bind(base, Private(_routes.whole(value_of(base))))


def _store(base: Array, target: Array, value: Array) -> None:
    if value._shape != target._shape:
        value = _manipulation.broadcast_to(value, target._shape)
    volume = target.size
    if not volume:
        return
    is_large = volume >= _FUSED_SHARE * base.size
    if isinstance(base._value, Split) and not is_large:
        _replace(base, target, value)
    elif base.device != CPU and not is_large:
        _write_on_gpu(base, target, value)
    elif _routes.is_eager("assign", volume) or not is_large:
        elements = to_numpy(value)
        memory = take_over(base, CPU)
        assert isinstance(memory, np.ndarray)
        apply_all(steps_of(target), memory)[...] = elements
    else:
        _replace(base, target, value)


def take_over(base: Array, place: str) -> Memory:
    """Gives an array a new node, whose memory is contiguous and free to be written."""
    (node,) = _routes.gather([value_of(base)])
    memory = _evaluation.fetch(node, place)
    is_own = not (node.is_borrowed or node.is_shared or node.step) and _memory.is_contiguous(memory)
    old = weakref.ref(node)
    del node
    bind(base, fresh := stored(memory))
    # Whatever still reads the old value holds its node.
    if not is_own or old():
        memory = _routes.copy_in(place, fresh)
        bind(base, stored(memory))
    if place == CPU:
        base._value = None
    return memory


def _write_on_gpu(base: Array, target: Array, value: Array) -> None:
    place = base.device
    # The value gets memory of its own first, since it may be a view of the target.
    (part,) = _routes.gather([operand_of(value)])
    local = _routes.beside("assign", part, place)
    part = local.map(identity, [part], (target.dtype,), part.shape, target.dtype)
    if value._base is base:
        _evaluation.evaluate([part])
    memory = take_over(base, place)
    assert not isinstance(memory, np.ndarray)
    region = memory.view(functools.partial(apply_all, steps_of(target)))
    # Kernels take no negative strides.
    key: Any = (*(slice(None, None, -1 if stride < 0 else 1) for stride in region.strides), ...)
    operands = [
        stored(region.view(lambda ghost: ghost[key])),
        part.view(Select.whole(part.shape).index(key)),
    ]
    _evaluation.evaluate(
        [pending(local.operation, (_lowering.overwrite,), operands, (0,), target.dtype)]
    )


def _replace(base: Array, target: Array, value: Array) -> None:
    """Builds the base's next value, from the last step back to the first."""
    if target.size < base.size:
        # Fusing the steps of a loop would compute each one's neighbours again and again.
        evaluate(base)
    steps = steps_of(target)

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

    bind(base, _routes.build("assign", base.size, in_graph, values_of([base, value]), steps))
