"""PyTorch's tensors, allocator and streams, for compiled functions."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._linalg.elements import DType
from .._places import CPU, current_stream
from .._runtime.host import ALIGNMENT


def _copy_with(tensor: Any, strides: Sequence[int]) -> Any:
    copy = torch.empty_strided(tensor.shape, strides, dtype=tensor.dtype, device=tensor.device)
    # PyTorch refuses to write to a broadcast dimension.
    once = tuple(slice(None if stride else 1) for stride in strides)
    copy[once].copy_(tensor[once])
    return copy


def restride(tensor: Any, strides: Sequence[int]) -> Any:
    """The tensor if its elements lie as these strides say, or else a copy whose elements do."""
    dimensions = zip(tensor.shape, tensor.stride(), strides, strict=True)
    if not tensor.numel() or all(size == 1 or has == wanted for size, has, wanted in dimensions):
        return tensor
    return _copy_with(tensor, strides)


class TorchHost:
    """A `Host`."""

    address = staticmethod(torch._C.TensorBase.data_ptr)
    #: Inductor's own. Autograd does not take its result for a view.
    view = staticmethod(torch._C._dynamo.guards._reinterpret_tensor)
    stream = staticmethod(current_stream)
    threads = staticmethod(torch.get_num_threads)

    def allocator(self, dtype: DType, place: str) -> Callable[[Sequence[int], Sequence[int]], Any]:
        kind, device = getattr(torch, dtype.name), torch.device(place)
        if place != CPU and torch.cuda.device_count() > 1:
            return functools.partial(torch.empty_strided, dtype=kind, device=device)
        # Inductor's own, which skips the dispatcher, and takes whichever GPU is current.
        allocate = getattr(torch._C._dynamo.guards, f"_empty_strided_{device.type}")
        return lambda sizes, strides: allocate(sizes, strides, kind)

    def conform(self, tensor: Any, strides: Sequence[int], /) -> Any:
        if tensor.data_ptr() % ALIGNMENT:
            return _copy_with(tensor, strides)
        return tensor if tensor.stride() == strides else restride(tensor, strides)

    def copy(self, tensor: Any, /) -> Any:
        return _copy_with(tensor, tensor.stride())
