"""The rarer ops, which PyTorch rewrites into those that we lower. Tracing that is slow."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch._decomp import get_decompositions

from . import layouts

_Rule = Callable[..., bool]


def _tensors(args: Any) -> list[Any]:
    return [each for each in args if isinstance(each, torch.Tensor)]


def _always(*_: Any, **__: Any) -> bool:
    return True


def _of_floats(x: Any, *_: Any, **__: Any) -> bool:
    return bool(x.is_floating_point())


def _of_one_type(*args: Any, **_: Any) -> bool:
    return len({each.dtype for each in _tensors(args)}) == 1


def _of_a_norm(x: Any, *args: Any, **_: Any) -> bool:
    """Its parameters have the input's type, or that in which it is computed."""
    allowed = [set(), {x.dtype}, {torch.promote_types(x.dtype, torch.float32)}]
    return _of_floats(x) and {each.dtype for each in _tensors(args)} in allowed


def _gives_floats(*_: Any, dtype: Any = None, **__: Any) -> bool:
    return dtype is None or bool(dtype.is_floating_point)


#: A decomposition takes more than its op does, and may then give other values. Where its rule does
#: not hold, the op is left to eager mode.
_NAMES: dict[_Rule, str] = {
    _always: """
        native_batch_norm_backward

        binary_cross_entropy_backward binary_cross_entropy_with_logits huber_loss_backward
        mse_loss_backward smooth_l1_loss_backward soft_margin_loss_backward

        _prelu_kernel _prelu_kernel_backward deg2rad elu_backward glu_backward hardsigmoid_backward
        hardswish_backward isneginf isposinf log_sigmoid_backward logit logit_backward mish_backward
        nan_to_num rad2deg sinc softplus_backward special_entr special_xlog1py xlogy

        addr count_nonzero nansum

        diagonal_backward eye pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d
        replication_pad1d replication_pad2d rot90 select_backward slice_backward

        alias_copy expand_copy permute_copy squeeze_copy t_copy transpose_copy unsqueeze_copy
    """,
    _of_floats: """
        celu glu hardshrink huber_loss log_sigmoid_forward logaddexp logaddexp2 mse_loss
        smooth_l1_loss soft_margin_loss softshrink
    """,
    _of_one_type: "binary_cross_entropy heaviside",
    _of_a_norm: """
        _batch_norm_no_update _native_batch_norm_legit _native_batch_norm_legit_functional
        _native_batch_norm_legit_no_training native_batch_norm native_group_norm
    """,
    _gives_floats: "linspace",
}


def _where(rule: _Rule, decompose: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: (
        decompose(*args, **kwargs) if rule(*args, **kwargs) else NotImplemented
    )


@functools.cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    table = {
        op: _where(rule, decompose)
        for rule, names in _NAMES.items()
        for op, decompose in get_decompositions(
            [getattr(torch.ops.aten, name) for name in names.split()]
        ).items()
    }
    return table | layouts.corrections(table)
