"""The ops whose fake results have other strides than eager mode gives.

A kernel writes what the graph says, so each is traced with a copy into eager's layout after it.
That copy is fused, and costs nothing.
"""

import contextvars
import functools
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch._prims_common import suggest_memory_format
from torch.fx.experimental.symbolic_shapes import has_free_unbacked_symbols

aten = torch.ops.aten
_is_inside = contextvars.ContextVar("is_inside", default=False)

# Each takes an op's arguments, and gives a tensor that is laid out as its first result, or None.


def _as_a_sum(a: Any, b: Any, *_: Any, **__: Any) -> Any:
    return torch.add(a, b)


def _as_the_input(x: Any, *_: Any, **__: Any) -> Any:
    return x


def _in_its_format_on_the_cpu(x: Any, *_: Any, **__: Any) -> Any:
    return torch.empty_like(x, memory_format=suggest_memory_format(x)) if x.is_cpu else None


def _contiguous_on_the_cpu(x: Any) -> Any:
    return x.new_empty(x.shape) if x.is_cpu else None


def _as_rolled(x: Any, shifts: Any, axes: Any = ()) -> Any:
    return _in_its_format_on_the_cpu(x) if axes else None


_MODELS: dict[Callable[..., Any], str] = {
    _as_a_sum: """
        copysign.Tensor div.Tensor_mode floor_divide.default heaviside.default logaddexp.default
        logaddexp2.default logical_and.default logical_or.default logical_xor.default
        special_xlog1py.default xlogy.Tensor
    """,
    _as_the_input: "binary_cross_entropy.default",
    _in_its_format_on_the_cpu: """
        _batch_norm_no_update.default _native_batch_norm_legit.no_stats
        _native_batch_norm_legit_functional.default _native_batch_norm_legit_no_training.default
        native_batch_norm.default
    """,
    _contiguous_on_the_cpu: "log_sigmoid_forward.default",
    _as_rolled: "roll.default",
}


def _corrected(
    op: Any, decompose: Any, model: Callable[..., Any], /, *args: Any, **kwargs: Any
) -> Any:
    tensors = [each for each in args if isinstance(each, torch.Tensor)]
    is_known = not has_free_unbacked_symbols(tensors)
    if _is_inside.get() or not is_known or all(each.is_contiguous() for each in tensors):
        return decompose(*args, **kwargs) if decompose else NotImplemented
    token = _is_inside.set(True)
    try:
        results = op(*args, **kwargs)
    finally:
        _is_inside.reset(token)
    first, *rest = results if isinstance(results, tuple) else [results]
    like = model(*args, **kwargs)
    if like is not None and like.ndim == first.ndim:
        first = aten.copy(torch.empty_like(like, dtype=first.dtype), first)
    return (first, *rest) if rest else first


def corrections(decompositions: Mapping[Any, Any]) -> dict[Any, Callable[..., Any]]:
    """Decompositions that take the place of the given ones."""
    return {
        op: functools.partial(_corrected, op, decompositions.get(op), model)
        for model, names in _MODELS.items()
        for op in (functools.reduce(getattr, name.split("."), aten) for name in names.split())
    }
