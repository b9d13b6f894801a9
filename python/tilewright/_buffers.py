"""What a launch knows about its tensor arguments."""

import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _core, _dtypes, _places
from ._places import CPU


@dataclass(eq=False)
class Scratch:
    """The memory behind a temporary. Its program gives it an address."""

    program: object
    size: int
    address: int = 0


@dataclass(frozen=True, eq=False)
class Buffer:
    """The bytes from a tensor's first element to the end of its last."""

    dtype: np.dtype[Any]
    size: int
    #: An address, or for a temporary an offset into its scratch.
    start: int
    #: "cpu" or "cuda:N". A temporary goes where its program runs.
    device: str | None
    #: Keeps the memory alive.
    owner: object
    writable: bool = True

    @property
    def address(self) -> int:
        return self.start + (self.owner.address if isinstance(self.owner, Scratch) else 0)

    def overlaps(self, other: "Buffer") -> bool:
        return (
            self.address < other.address + other.size and other.address < self.address + self.size
        )


@dataclass(frozen=True, eq=False, repr=False)
class Temporary:
    """A tensor that exists only inside a program. It can be sliced and passed to launches."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    _strides: tuple[int, ...]
    _offset: int
    _scratch: Scratch

    def __repr__(self) -> str:
        return f"Temporary({self.shape}, {self.dtype})"

    def __getitem__(self, key: Any) -> "Temporary":
        keys = list(key) if isinstance(key, tuple) else [key]
        dots = next((i for i, each in enumerate(keys) if each is Ellipsis), len(keys))
        missing = len(self.shape) - len(keys) + (dots < len(keys))
        if missing < 0:
            raise IndexError(f"too many indices for a temporary of shape {self.shape}")
        keys[dots : dots + 1] = [slice(None)] * missing
        shape, strides, offset = [], [], self._offset
        for each, extent, stride in zip(keys, self.shape, self._strides, strict=True):
            if isinstance(each, slice):
                taken = range(extent)[each]
                shape.append(len(taken))
                strides.append(stride * taken.step)
                offset += stride * taken.start
            elif -extent <= operator.index(each) < extent:
                offset += stride * (operator.index(each) % extent)
            else:
                raise IndexError(f"index {each} is out of range for an extent of {extent}")
        return replace(self, shape=tuple(shape), _strides=tuple(strides), _offset=offset)


def _span(shape: Sequence[int], byte_strides: Sequence[int], itemsize: int) -> int:
    if 0 in shape:
        return 0
    steps = [(extent - 1) * stride for extent, stride in zip(shape, byte_strides, strict=True)]
    if any(step < 0 for step in steps):
        raise ValueError("it has a negative stride")
    return sum(steps) + itemsize


def _export(tensor: Any) -> object:
    """A capsule of the tensor's own memory. A copy would lose what the kernel writes."""
    try:
        return tensor.__dlpack__(copy=False)
    except TypeError:
        return tensor.__dlpack__()


def as_buffer(tensor: Any) -> Buffer:
    """Describe a temporary, a NumPy array, a PyTorch tensor or anything with DLPack."""
    if isinstance(tensor, np.ndarray):
        size = _span(tensor.shape, tensor.strides, tensor.itemsize)
        return Buffer(tensor.dtype, size, tensor.ctypes.data, CPU, tensor, tensor.flags.writeable)

    torch = sys.modules.get("torch")
    owner: object = tensor
    device: str | None
    shape: Sequence[int]
    strides: Sequence[int]
    if isinstance(tensor, Temporary):
        dtype, shape, strides = tensor.dtype, tensor.shape, tensor._strides
        start, device, owner = tensor._offset * dtype.itemsize, None, tensor._scratch
    elif torch and isinstance(tensor, torch.Tensor):
        # DLPack would do, but PyTorch refuses it for parameters and during capture.
        if tensor.device.type not in (CPU, "cuda"):
            raise ValueError(f"it is on {tensor.device}, and not on the CPU or a CUDA GPU")
        dtype, shape, strides = _dtypes.resolve(tensor.dtype), tensor.shape, tensor.stride()
        start, device, owner = tensor.data_ptr(), str(tensor.device), tensor.detach()
    elif hasattr(tensor, "__dlpack__"):
        try:
            start, shape, strides, element, where = _core.describe(_export(tensor))
            dtype, device = _dtypes.from_dlpack(*element), _places.from_dlpack(where)
            # Describing uses a capsule up. Another holds the memory, whatever the tensor does.
            owner = _export(tensor)
        except BufferError as error:
            raise ValueError(str(error)) from None
    else:
        raise TypeError(f"expected a tensor, but got {type(tensor).__name__}")
    size = _span(shape, [stride * dtype.itemsize for stride in strides], dtype.itemsize)
    return Buffer(dtype, size, start, device, owner)
