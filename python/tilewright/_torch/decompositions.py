"""The rarer ops, which PyTorch rewrites into those that we lower. Tracing that is slow."""

import functools
from typing import Any

import torch
from torch._decomp import get_decompositions

_NAMES = """
    _batch_norm_no_update _native_batch_norm_legit _native_batch_norm_legit_functional
    _native_batch_norm_legit_no_training native_batch_norm native_batch_norm_backward
    native_group_norm native_group_norm_backward

    binary_cross_entropy binary_cross_entropy_backward binary_cross_entropy_with_logits huber_loss
    huber_loss_backward mse_loss mse_loss_backward smooth_l1_loss smooth_l1_loss_backward
    soft_margin_loss soft_margin_loss_backward

    _prelu_kernel _prelu_kernel_backward celu deg2rad elu_backward glu glu_backward hardshrink
    hardsigmoid_backward hardswish_backward heaviside isneginf isposinf log_sigmoid_backward
    log_sigmoid_forward logaddexp logaddexp2 logit logit_backward mish_backward nan_to_num rad2deg
    sinc softplus_backward softshrink special_entr special_xlog1py xlogy

    addr count_nonzero nansum

    diagonal_backward eye linspace pixel_shuffle pixel_unshuffle reflection_pad1d reflection_pad2d
    replication_pad1d replication_pad2d rot90 select_backward slice_backward

    alias_copy expand_copy permute_copy squeeze_copy t_copy transpose_copy unsqueeze_copy view_copy
"""


@functools.cache
def decompositions() -> Any:
    return get_decompositions([getattr(torch.ops.aten, name) for name in _NAMES.split()])
