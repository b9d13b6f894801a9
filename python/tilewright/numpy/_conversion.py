"""Arrays from other libraries' arrays, and from ours in another type or place."""

import re
from typing import Any

import numpy as np

from .. import _dtypes
from .._places import CPU
from . import _dlpack, _eager, _evaluation, _routes, _types
from ._array import Array, mutable, ndarray
from ._formulas import identity
from ._functions import Route, implements
from ._memory import Memory
from ._nodes import stored
from ._results import derived, holding, perform
from ._scalars import Scalar
from ._split import Value
from ._state import operand_of, value_of
from ._types import DType, UnsupportedError, is_compiled

#: NumPy's own operators convert these, and leave any other operand the chance to take over.
_PLAIN = (Array, int, float, np.generic, list, tuple)


def _place(device: object) -> str:
    place = "cuda:0" if str(device) == "cuda" else str(device)
    if not re.fullmatch(rf"{CPU}|cuda:(0|[1-9][0-9]*)", place):
        raise ValueError(f"a device is '{CPU}' or 'cuda:N', and not '{place}'")
    return place


def on(device: object, x: Array) -> Array:
    """As an array, even if it has no dimensions."""
    if device is None or _place(device) == x.device:
        return mutable(x)
    if not is_compiled(x.dtype):
        raise TypeError(f"an array of {x.dtype} cannot be on a GPU")
    (node,) = _routes.gather([value_of(x)])
    (node.lender or node).source.is_borrowed = True
    moved = stored(_evaluation.fetch(node, _place(device)), is_borrowed=True)
    return derived(mutable(holding(moved)), [x])


def _borrow(memory: Memory) -> Array:
    node = stored(memory, is_borrowed=True)
    node.loans = [lambda: memory]
    return mutable(holding(node))


def refuse_rivals(x: object) -> None:
    if type(x) is not np.ndarray and not isinstance(x, _PLAIN):
        raise UnsupportedError(f"an operand is a {type(x).__name__}")


def operand(x: Any) -> Array:
    """An array of a type that we compile. What may have rules of its own is left to NumPy."""
    if type(x) is not ndarray:
        if isinstance(x, np.ndarray) or not hasattr(x, "__dlpack__"):
            refuse_rivals(x)
        x = asarray(x)
    _types.require_compiled(x.dtype)
    return x  # type: ignore[no-any-return]


@implements(np.asarray)
def asarray(
    obj: Any, /, dtype: Any = None, *, device: Any = None, copy: bool | None = None
) -> Array:
    """An array of another library is copied, unless `copy` is False. See `from_dlpack` for that."""
    if isinstance(obj, Array):
        if dtype is None and device is None and not copy:
            return mutable(obj)
        given = obj
    elif hasattr(obj, "__dlpack__") and not isinstance(obj, np.ndarray):
        given = _borrow(_dlpack.receive(obj, False if copy is False else None))
        if copy is not False:
            given, copy = holding(operand_of(given)), None
    else:
        to = None if dtype is None else _dtypes.resolve(dtype)
        array = np.array(obj, to, copy=copy is not False)
        if copy is not False:
            return on(device, _eager.own(array))
        given = _borrow(array)
    to = given.dtype if dtype is None else _dtypes.resolve(dtype)
    result = on(device, convert(given, to) if copy or to != given.dtype else given)
    if copy is False and result is not given:
        raise ValueError("the array cannot be converted without a copy")
    return result


@implements(np.array)
def array(obj: Any, /, dtype: Any = None, *, device: Any = None, copy: bool | None = True) -> Array:
    return asarray(obj, dtype, device=device, copy=copy)


@implements(np.from_dlpack, route=Route.PYTHON)
def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> Array:
    """Unless `copy` is set, the result shares the memory, and sees later writes to it.

    Each operation on it then copies what it reads. We never write to it.
    """
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"a {type(x).__name__} does not support DLPack")
    if not copy and not isinstance(x, Array):
        is_array = isinstance(x, np.ndarray)
        x = asarray(x, copy=False) if is_array else _borrow(_dlpack.receive(x, copy))
    return asarray(x, device=device, copy=copy)


@implements(np.ndarray.to_device, route=Route.PYTHON)
def _to_device(x: Array, device: Any, /, *, stream: None = None) -> Array:
    return on(device, x)


def convert(x: Array, to: DType) -> Array:
    """A copy. With no dimensions, it is a scalar."""

    def in_graph(builder: _routes.Builder, value: Value) -> Any:
        return builder.map(identity, [value], (to,), value.shape, to)

    _types.require_compiled(x.dtype, to)
    name = "copy" if to == x.dtype else "astype"
    return perform(name, x.size, [x], lambda array: array.astype(to, order="C"), in_graph)


@implements(np.astype, np.ndarray.astype)
def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: Any = None) -> Array:
    is_scalar = isinstance(x, Scalar | np.generic) and device is None
    given, to = operand(x), _types.resolve(dtype)
    result = convert(given, to) if copy or is_scalar or to != given.dtype else given
    return result if is_scalar else on(device, result)


@implements(np.ndarray.copy, np.ndarray.__copy__)
def _copy_method(x: Array, /) -> Array:
    return astype(x, x.dtype)


@implements(np.copy)
def copy(x: Any, /) -> Array:
    return asarray(operand(x), copy=True)
