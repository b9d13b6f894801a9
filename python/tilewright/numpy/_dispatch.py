"""Where a call goes that could not run at once: to its implementation, or else to NumPy."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _settings
from . import _eager, _fallback, _mirrors, _writes
from ._array import ndarray
from ._functions import Function, method_for
from ._scalars import Scalar
from ._state import pin
from ._types import UnsupportedError


@functools.cache
def _misfit(implementation: Callable[..., Any], count: int, *names: str) -> str | None:
    """Why it cannot take such a call."""
    signature = inspect.signature(implementation)
    try:
        signature.bind(*[None] * count, **dict.fromkeys(names))
    except TypeError:
        unknown = [name for name in names if name not in signature.parameters]
        return f"it is not compiled with {f'{unknown[0]}=' if unknown else 'these arguments'}"
    return None


def _without_out(
    function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any], Any]:
    """The arguments, and apart from them the array that is to get the result."""
    target, out = function._target, None
    if "out" in kwargs:
        kwargs = dict(kwargs)
        out = kwargs.pop("out")
        out = out[0] if type(out) is tuple and len(out) == 1 else out
    elif type(target) is np.ufunc and len(args) == target.nin + 1:
        args, out = args[:-1], args[-1]
    return args, kwargs, out


def _dispatch(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    implementation = function._implementation
    if implementation is None:
        return _fallback.run(function, args, kwargs, "there is no compiled form of it")
    given, named, out = _without_out(function, args, kwargs)
    reason = _misfit(implementation, len(given), *named)
    if reason is None:
        try:
            if out is not None and type(out) is not ndarray:
                raise UnsupportedError("its output is not one of our arrays")
            result = implementation(*given, **named)
            if out is not None:
                return _writes.deliver(result, out, casts=type(function._target) is np.ufunc)
        except UnsupportedError as refusal:
            reason = str(refusal)
        else:
            # A scalar that NumPy has computed is NumPy's own.
            is_plain = type(result) is Scalar and result._value is None
            return result._host[()] if is_plain else result
    return _fallback.run(function, args, kwargs, reason)


def install() -> None:
    operators = {
        name.strip("_"): method_for(getattr(np.ndarray, name))
        for name, member in vars(_eager.Handle).items()
        if inspect.ismethoddescriptor(member) and hasattr(np.ndarray, name)
    }
    _eager.install(ndarray, _settings.current, _dispatch, operators, _mirrors.expose_result, pin)
