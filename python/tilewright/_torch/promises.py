"""Holding real tensors to what their fake ones promised, before a kernel reads their bytes."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from .._core import Error
from .._linalg.function import Tensor


def is_plain(tensor: Any) -> bool:
    """Whether its memory holds its values, at strides."""
    is_lazy = tensor.is_neg() or tensor._is_zerotensor()
    return tensor.layout == torch.strided and not tensor.is_nested and not is_lazy


@functools.cache
def _in_torch(dtype: str, place: str) -> tuple[Any, Any]:
    return getattr(torch, dtype), torch.device(place)


def _describe(dtype: Any, sizes: Sequence[int], device: Any) -> str:
    return f"a {dtype} tensor of shape {tuple(sizes)} on {device}"


def check(origin: str, may_convert: bool, tensor: Any, sizes: Sequence[int], like: Tensor) -> Any:
    """A plain tensor of `like`'s type and place, with these sizes.

    Some of PyTorch's own ops give another dtype than their fakes do, which users cannot mend. With
    `may_convert`, that is made good and not refused.
    """
    dtype, device = _in_torch(like.dtype.name, like.place)
    is_tensor = isinstance(tensor, torch.Tensor)
    if is_tensor and tensor.shape == sizes and tensor.device == device:
        if tensor.dtype is dtype and is_plain(tensor):
            return tensor
        if tensor.dtype is dtype or may_convert:
            return torch.empty(sizes, dtype=dtype, device=device).copy_(tensor.to_dense())
    given = _describe(tensor.dtype, tensor.shape, tensor.device) if is_tensor else repr(tensor)
    raise Error(
        f"{origin} gave {given}, but its fake implementation promised "
        f"{_describe(dtype, sizes, device)}"
    )
