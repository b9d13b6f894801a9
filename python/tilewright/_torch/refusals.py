"""What eager mode refuses, though tracing lets it through.

Fake tensors skip most checks of types and numbers, such as that a matmul's operands have one dtype.
So we ask the real op, on the CPU and on tensors of a few elements.
"""

import functools
import warnings
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_flatten, tree_unflatten

_STAND_INS = {torch.SymInt: 1, torch.SymFloat: 1.0, torch.SymBool: True}


class _Miniature(NamedTuple):
    dtype: Any
    shape: tuple[int, ...]


def _shrink(argument: Any) -> Any:
    value = argument.meta["val"] if isinstance(argument, torch.fx.Node) else argument
    if isinstance(value, torch.Tensor):
        extents = (min(n, 2) if isinstance(n, int) else 2 for n in value.shape)
        return _Miniature(value.dtype, tuple(extents))
    if isinstance(value, torch.device):
        return torch.device("cpu")
    return _STAND_INS.get(type(value), value)


@functools.lru_cache(maxsize=4096, typed=True)
def _raises(target: Any, structure: Any, fill: int, *leaves: Any) -> bool:
    with _disable_current_modes(), torch._C._DisableAutocast(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        real = [
            torch.full(x.shape, fill, dtype=x.dtype, device="cpu")
            if isinstance(x, _Miniature)
            else x
            for x in leaves
        ]
        args, kwargs = tree_unflatten(real, structure)
        try:
            target(*args, **kwargs)
        except (RuntimeError, IndexError, TypeError, ValueError):
            return True
    return False


def is_refused(node: Any) -> bool:
    """For an op none of whose arguments is a size."""
    leaves, structure = tree_flatten((node.args, node.kwargs))
    # One is no index into an axis of one element, and zero is no divisor.
    return all(_raises(node.target, structure, fill, *map(_shrink, leaves)) for fill in (1, 0))
