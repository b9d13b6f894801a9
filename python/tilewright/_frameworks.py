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
    if "torch" not in sys.modules:
        return x
    import torch

    if not isinstance(x, torch.Tensor) or not torch.compiler.is_compiling():
        return x
    from ._torch import boundary

    cut: _T = boundary.segment_set(x)
    return cut


def explain(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Report:
    """Compile a PyTorch function or module for these arguments, run it once, and report."""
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
