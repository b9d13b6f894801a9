"""The public names for whole graphs. PyTorch is imported only when one is used with it."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from ._runtime.report import Report

_T = TypeVar("_T")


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


def _is_for_torch(function: object, arguments: object) -> bool:
    if sys.modules.get("torch") is None:
        return False
    if f"{__package__}.numpy" not in sys.modules:
        return True
    import torch
    from torch.utils._pytree import tree_leaves

    given = [function, getattr(function, "__self__", None), *tree_leaves(arguments)]
    return any(isinstance(each, torch.Tensor | torch.nn.Module) for each in given)


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Run a function on arrays, or compile and run a PyTorch function or module, and report."""
    if not _is_for_torch(function, (args, kwargs)):
        from .numpy._explain import explain as explain_arrays

        report, has_arrays = explain_arrays(function, args, kwargs)
        # With neither arrays nor tensors among its arguments, only a run can tell whose it is.
        if has_arrays or sys.modules.get("torch") is None:
            return report
    from ._torch.explain import explain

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
