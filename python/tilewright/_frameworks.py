"""The public names for whole graphs. PyTorch is imported only when one is used with it."""

import contextlib
import functools
import inspect
import itertools
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from ._runtime.report import Report

_T = TypeVar("_T")
_ARRAYS = f"{__package__}.numpy"
#: Of a collection, when looking for what a function works on.
_MOST_ITEMS = 16


def segment_set(x: _T) -> _T:
    """`x`, with a forced cut between kernels.

    Under `torch.compile` it is a copy that is fused with no consumer and no sibling. Elsewhere,
    and for anything but a tensor, it is `x` itself.
    """
    # Dynamo traces this, and fails on `sys.modules` if that grows meanwhile.
    if not hasattr(x, "is_cuda"):
        return x
    import torch

    if not isinstance(x, torch.Tensor) or not torch.compiler.is_compiling():
        return x
    from ._torch import boundary

    cut: _T = boundary.segment_set(x)
    return cut


def _packages_named_by(x: object, depth: int = 4) -> set[str]:
    """Where the things come from that `x` holds, or that its code names."""
    if isinstance(x, types.ModuleType):
        return {x.__name__}
    found = {each.__module__ for each in type(x).__mro__}
    if not depth or any(name.startswith(("torch", _ARRAYS)) for name in found):
        return found
    held: Iterable[object] = getattr(x, "__dict__", {}).values()
    if isinstance(x, types.FunctionType):
        found.add(x.__module__ or "")
        held = []
        # A variable of the enclosing function may have no value yet.
        with contextlib.suppress(ValueError):
            named = inspect.getclosurevars(x)
            held = [*named.nonlocals.values(), *named.globals.values()]
    elif isinstance(x, types.MethodType):
        held = x.__self__, x.__func__
    elif isinstance(x, functools.partial):
        held = x.func, x.args, x.keywords
    elif isinstance(x, list | tuple | dict):
        held = itertools.islice(x.values() if isinstance(x, dict) else x, _MOST_ITEMS)
    return found.union(*(_packages_named_by(each, depth - 1) for each in held))


def _is_for_torch(function: object, arguments: object) -> bool:
    """It may have effects, as an optimiser's step has, so it cannot be run to find out."""
    if sys.modules.get("torch") is None:
        return False
    if _ARRAYS not in sys.modules:
        return True
    import torch
    from torch.utils._pytree import tree_leaves

    given = [function, getattr(function, "__self__", None), *tree_leaves(arguments)]
    if any(isinstance(each, torch.Tensor | torch.nn.Module) for each in given):
        return True
    named = _packages_named_by(given)
    return any(name.startswith("torch") for name in named) and not any(
        name.startswith(_ARRAYS) for name in named
    )


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Run a function on arrays, or compile and run a PyTorch function or module, and report."""
    if _is_for_torch(function, (args, kwargs)):
        from ._torch.explain import explain
    else:
        from .numpy._explain import explain
    return explain(function, args, kwargs)


def offer_backend() -> None:
    """Stands in for the entry point where the package is not installed, if Dynamo is loaded."""
    if registry := sys.modules.get("torch._dynamo.backends.registry"):
        from importlib.metadata import EntryPoint

        # `register_backend` would fail when it is the entry point that imports us.
        entry = EntryPoint(
            "tilewright", "tilewright._torch.backend:backend", "torch_dynamo_backends"
        )
        registry._BACKENDS.setdefault(entry.name, entry)
