"""Making the result of an operation, at once or in the graph."""

import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from . import _eager, _evaluation, _routes
from ._array import Array, blank
from ._nodes import Node
from ._scalars import Scalar
from ._split import Held, Value
from ._state import bind, is_private, make_private, to_numpy, values_of


def wrap(array: Any) -> Array:
    """A fresh result of NumPy's. With no dimensions, it is a scalar."""
    result: Array = _eager.own(array) if array.shape else Scalar()
    if not array.shape:
        result._host = np.asarray(array)
    return result


def holding(value: Held) -> Array:
    """With no dimensions, it is a scalar."""
    result = blank() if value.shape else Scalar()
    if type(value) is Node and value.operation and value.op:
        result._shape, result._value, value.holder = value.shape, value, weakref.ref(result)
        _evaluation.lighten(value)
    else:
        bind(result, value)
    return result


def derived(result: Array, sources: Iterable[object]) -> Array:
    """A fresh result becomes this rank's own if any of its sources is."""
    if any(map(is_private, sources)):
        make_private(result)
    return result


def perform(
    name: str,
    volume: int,
    operands: Sequence[Array],
    in_numpy: Callable[..., Any],
    in_graph: Callable[..., Value],
    facts: Sequence[object] = (),
) -> Array:
    """Runs an operation at once, or adds it to the graph as `_routes.build` does."""
    if _routes.is_eager(name, volume):
        return derived(wrap(in_numpy(*map(to_numpy, operands))), operands)
    return holding(_routes.build(name, volume, in_graph, values_of(operands), facts))
