"""Running any function of NumPy's on our arrays.

We do not know which arguments it writes. So it gets an array's own memory only if nothing else
reads that. Otherwise it gets a copy, which becomes the array's value if it turns out to differ.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._places import CPU
from .._runtime import report
from . import _eager, _evaluation, _routes
from ._array import Array, arrays_in, blank, ndarray
from ._eager import Handle
from ._functions import Function, name_of
from ._nodes import Node
from ._results import wrap
from ._scalars import Scalar
from ._split import Split
from ._state import (
    at_hand,
    bind,
    evaluate,
    is_pinned,
    is_private,
    make_private,
    root,
    steps_of,
    take_over,
    to_numpy,
    value_of,
)
from ._types import is_compiled


class _Copy:
    """It takes an array's place in one call."""

    def __init__(self, base: Handle, may_be_written: bool) -> None:
        self._original = base
        self._before = to_numpy(base)
        self._may_be_written = may_be_written
        copy = True if may_be_written else None
        self.array: Handle = _eager.own(np.array(self._before, order="C", copy=copy))

    def standing_for(self, x: Handle) -> Handle:
        if x is self._original:
            return self.array
        view = blank()
        view._base, view._steps, view._shape = self.array, steps_of(x), x._shape
        at_hand(view)
        return view

    def settle(self, is_own: bool, outputs: Sequence[Handle]) -> None:
        """`is_own` if what was written belongs to this rank."""
        original, copy = self._original, self.array
        if self._may_be_written:
            has_changed = (
                # Or it would become private on some ranks only, and their collectives would differ.
                (is_own and any(root(each) is copy for each in outputs))
                or is_pinned(copy)
                or to_numpy(copy).tobytes() != self._before.tobytes()
            )
            if type(original._value) is Split and not _routes.ranks_agree([has_changed]):
                has_changed = is_own = True
            if has_changed:
                is_own |= is_private(original)
                bind(original, value_of(copy))
                if is_own:
                    make_private(original)
        # The views that NumPy made of the copy are now the original's.
        copy._base, copy._value = original, None


def _is_on_the_host_alone(base: Handle) -> bool:
    value = base._value
    return value is None or (type(value) is Node and not value.device and not value.is_shared)


def _prepare(base: Handle, may_be_written: bool, is_own: bool) -> _Copy | None:
    """Brings an array to hand, or else gives a copy that is."""
    if not may_be_written:
        if type(base._value) is Node and not base._value.step:
            _evaluation.fetch_host(base._value)
        elements = at_hand(base)
        is_ready = elements is not None and elements.flags.c_contiguous
        return None if is_ready else _Copy(base, may_be_written)
    if is_own or not (_is_on_the_host_alone(base) or is_pinned(base)) or is_private(base):
        return _Copy(base, may_be_written)
    take_over(base, CPU)
    return None


def _as_own(result: Any) -> Any:
    """What was computed from a rank's own array belongs to that rank."""
    if type(result) in (tuple, list):
        return type(result)(map(_as_own, result))
    if isinstance(result, tuple) and hasattr(result, "_make"):
        return result._make(map(_as_own, result))
    if type(result) is not Scalar and isinstance(result, np.generic) and is_compiled(result.dtype):
        result = wrap(result)
    if isinstance(result, Array) and not is_private(result):
        make_private(result)
    return result


def run(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any], reason: str) -> Any:
    arrays = arrays_in((args, kwargs))
    may_write = function._may_write(*args, **kwargs)
    is_own = any(map(is_private, arrays))
    evaluate(*arrays)
    bases = {id(base): base for base in map(root, arrays) if type(base) is ndarray}
    copies = {n: copy for n, base in bases.items() if (copy := _prepare(base, may_write, is_own))}
    originals: dict[int, Array] = {}

    def substitute(x: Array) -> Any:
        if type(x) is Scalar:
            return to_numpy(x)[()]
        if not (copy := copies.get(id(root(x)))):
            at_hand(x)
            return x
        stand_in = copy.standing_for(x)
        originals[id(stand_in)] = x
        return stand_in

    target, given = function._target, _eager.map_arrays(substitute, (args, kwargs))
    if function._is_method and type(args[0]) is Scalar:
        target = getattr(type(given[0][0]), target.__name__, target)
    if arrays or not function._is_method:
        report.record_fallback(name_of(function), reason)
    result = _eager.forward(target, *given)
    # NumPy returns the arrays that it has written, or else nothing if that is its first argument.
    outputs = arrays_in(given[0][:1] if result is None else result) if is_own else ()
    for copy in copies.values():
        copy.settle(is_own, outputs)
    result = _eager.map_arrays(lambda x: originals.get(id(x), x), result) if copies else result
    return _as_own(result) if is_own else result
