"""An array is a name for a value, which a write replaces, or a view of another array."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._places import CPU
from . import _evaluation, _memory, _routes, _split
from ._eager import Handle
from ._memory import Memory
from ._nodes import Node, stored
from ._split import Held, Private, Split, own_node
from ._types import MOST_AXES, NumPyArray, UnsupportedError, require_compiled, require_few_axes
from ._views import Step, Strided, apply_all, steps_between


def root(x: Handle) -> Handle:
    base = x._base
    return x if base is None else base


def steps_of(x: Handle) -> tuple[Step, ...] | tuple[Strided]:
    steps: tuple[Step, ...] | tuple[Strided] | None = x._steps
    if steps is None:
        source, elements = x._source, x._host
        if source is None or elements is None:
            return ()
        steps = x._steps = steps_between(source, elements)
    return steps


def regular_steps(x: Handle) -> tuple[Step, ...]:
    """Steps to which others can be added, and through which a kernel can write."""
    steps: Any = steps_of(x)
    if steps and type(steps[0]) is Strided:
        raise UnsupportedError("its operand is a view that only NumPy can describe")
    return steps  # type: ignore[no-any-return]


def bind(x: Handle, value: Held) -> None:
    """Gives a new value to an array that is no view."""
    if x._value is not None:
        own_node(x._value).source.holder = None
    x._shape, x._value, x._host = value.shape, value, value.host
    if (node := own_node(value).source).op:
        node.holder = weakref.ref(x)
    _routes.lighten(value)


def is_private(x: object) -> bool:
    """Whether it is an array that belongs to this rank alone."""
    return isinstance(x, Handle) and type(root(x)._value) is Private


def make_private(x: Handle) -> None:
    base = root(x)
    bind(base, Private(_routes.whole(value_of(base))))


def value_of(x: Handle) -> Held:
    """As it is now. Our own later writes do not change it, but those to shared memory do."""
    base = x._base
    if base is None:
        value: Held | None = x._value
        if value is None:
            assert x._host is not None
            value = x._value = stored(x._host)
        return value
    value, steps = value_of(base), steps_of(x)
    if type(value) is Split and not _routes.ranks_agree(steps):
        value = Private(_routes.whole(value))
    for step in steps:
        if isinstance(value, Private):
            value = Private(_view(value.local, step))
        elif isinstance(step, Strided):
            value = _view(_routes.whole(value), step)
        else:
            value = _routes.view(value, step)
    return value


def _view(node: Node, step: Step | Strided) -> Node:
    if not isinstance(step, Strided):
        return node.view(step)
    elements = step.apply(_evaluation.fetch_host(node))
    result = stored(elements if _memory.suits_kernels(elements) else elements.copy())
    result.is_borrowed, result.lender, result.loans = True, node, node.source.loans
    return result


def plain_value_of(x: Handle) -> Node | None:
    """A quick `operand_of`, for an array that is neither split, private nor shared."""
    base = x._base
    node = (x if base is None else base)._value or value_of(root(x))
    if type(node) is not Node or (node.source if node.step else node).loans:
        return None
    if base is not None:
        for step in x._steps or steps_of(x):
            if isinstance(step, Strided) or len(node.shape) > MOST_AXES:
                return None
            node = node.view(step)
    return node


def operand_of(x: Handle) -> Held:
    """As it is now, whoever writes to it later."""
    value = value_of(x)
    node = own_node(value)
    require_compiled(value.dtype)
    require_few_axes(node.shape, node.source.shape)
    if not node.source.is_shared:
        return value
    return Private(_routes.snapshot(node)) if type(value) is Private else _routes.snapshot(node)


def values_of(operands: Sequence[Any]) -> list[Any]:
    """Of an operation's arrays and numbers. If one is private, all become so."""
    if not any(map(is_private, operands)):
        return [operand_of(x) if isinstance(x, Handle) else x for x in operands]
    # One by one, as on a rank whose arrays are small enough for NumPy: the collectives must match.
    return [Private(_routes.whole(operand_of(x))) if isinstance(x, Handle) else x for x in operands]


def at_hand(x: Handle) -> NumPyArray | None:
    """The elements, if they are in the host's memory. They must be neither kept nor written."""
    base = x._base
    if base is None:
        if x._host is None and x._value is not None:
            x._host = x._value.host
        return x._host
    source = at_hand(base)
    if source is None:
        return None
    if source is not x._source:
        x._host = apply_all(steps_of(x), source)
        # Otherwise a reshape may have made a copy, which would miss later writes.
        x._source = source if source.flags.c_contiguous else None
    return x._host


def to_numpy(x: Handle) -> NumPyArray:
    """Like `at_hand`, but it computes them if need be."""
    array = at_hand(x)
    return _routes.to_numpy([value_of(x)])[0] if array is None else array


def pin(x: Handle, loan: NumPyArray) -> None:
    """An object of NumPy's, such as an iterator, has kept the memory, and may write to it."""
    node = own_node(value_of(root(x))).source
    node.lend(loan)
    node.is_pinned = True


def is_pinned(base: Handle) -> bool:
    """If so, it is written where it is, so that the object which pinned it sees that."""
    value = base._value
    return value is not None and (node := own_node(value)).is_pinned and node.is_shared


def take_over(base: Handle, place: str) -> Memory:
    """Gives an array a new node, whose memory is contiguous and free to be written."""
    if place == CPU and base._value is None:
        assert base._host is not None
        return base._host
    (node,) = _routes.gather([value_of(base)])
    memory = _evaluation.fetch(node, place)
    if place == CPU and is_pinned(base):
        return memory
    is_own = not (node.is_borrowed or node.is_shared or node.step) and _memory.is_contiguous(memory)
    old = weakref.ref(node)
    del node
    bind(base, fresh := stored(memory))
    # Whatever still reads the old value holds its node.
    if not is_own or old():
        memory = _routes.copy_in(place, fresh)
        bind(base, stored(memory))
    if isinstance(memory, np.ndarray):
        base._value = None
    return memory


def evaluate(*arrays: object) -> None:
    """Compute these arrays now, in one graph, so that they share their common work.

    On a GPU, that only queues the kernels. Anything else, such as NumPy's scalars, is passed over.
    """
    bases = [root(x) for x in arrays if isinstance(x, Handle)]
    _split.evaluate([base._value for base in bases if base._value is not None])
    for base in bases:
        at_hand(base)
