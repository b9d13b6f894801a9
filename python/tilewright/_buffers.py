"""What a launch knows about its tensor arguments."""

import math
import operator
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from . import _capsules, _dtypes, _places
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
    shape: Sequence[int] = ()
    #: In elements.
    strides: Sequence[int] = ()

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


@dataclass(frozen=True, eq=False)
class _Loan:
    """Memory that another library has lent through DLPack."""

    producer: object
    capsule: object


def row_major_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def _buffer(
    dtype: np.dtype[Any],
    shape: Sequence[int],
    strides: Sequence[int],
    start: int,
    device: str | None,
    owner: object,
    writable: bool = True,
) -> Buffer:
    steps = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
    size = 0 if 0 in shape else (sum(steps) + 1) * dtype.itemsize
    if 0 not in shape and min(steps, default=0) < 0:
        raise ValueError("it has a negative stride")
    return Buffer(dtype, size, start, device, owner, writable, shape, strides)


def _of_array(array: np.ndarray[Any, Any]) -> Buffer:
    itemsize = max(array.itemsize, 1)
    if any(
        n > 1 and stride % itemsize for n, stride in zip(array.shape, array.strides, strict=True)
    ):
        raise ValueError("its strides are not multiples of its element size")
    strides = [stride // itemsize for stride in array.strides]
    return _buffer(
        array.dtype, array.shape, strides, array.ctypes.data, CPU, array, array.flags.writeable
    )


def _of_torch(torch: Any, tensor: Any) -> Buffer:
    """DLPack would do, but PyTorch refuses it for parameters and during capture."""
    if tensor.device.type not in (CPU, "cuda"):
        raise ValueError(f"it is on {tensor.device}, and not on the CPU or a CUDA GPU")
    is_strided = tensor.layout == torch.strided and not tensor.is_nested
    if not is_strided or tensor.is_neg() or (tensor.numel() and not tensor.data_ptr()):
        raise ValueError("its memory does not hold its elements, at strides")
    dtype, device = _dtypes.resolve(tensor.dtype), str(tensor.device)
    return _buffer(dtype, tensor.shape, tensor.stride(), tensor.data_ptr(), device, tensor.detach())


def _borrow(producer: object) -> object:
    """A capsule of the tensor's own memory. A copy would lose what the kernel writes."""
    place = _capsules.place_of(producer)
    stream = None if place == CPU else _places.current_stream(_places.ordinal_of(place))
    return _capsules.request(producer, stream, copy=False)


def _of_producer(producer: object) -> Buffer:
    loan = _Loan(producer, _borrow(producer))
    tensor, managed = _capsules.contents(loan.capsule)
    flags = managed.flags if managed else 0
    if flags & _capsules.IS_COPIED:
        raise BufferError("it cannot be exported without a copy")
    if tensor.lanes != 1:
        raise BufferError("its elements are vectors")
    shape = tensor.shape[: tensor.rank]
    return _buffer(
        _dtypes.from_dlpack(tensor.type_code, tensor.bits),
        shape,
        tensor.strides[: tensor.rank] if tensor.strides else row_major_strides(shape),
        tensor.data + tensor.byte_offset,
        _places.from_dlpack((tensor.device_type, tensor.device_id)),
        loan,
        not flags & _capsules.READ_ONLY,
    )


def as_buffer(tensor: Any) -> Buffer:
    """Describe a temporary, a NumPy array, a PyTorch tensor or anything with DLPack."""
    if isinstance(tensor, np.ndarray):
        return _of_array(tensor)
    if isinstance(tensor, Temporary):
        start = tensor._offset * tensor.dtype.itemsize
        return _buffer(tensor.dtype, tensor.shape, tensor._strides, start, None, tensor._scratch)
    if (torch := sys.modules.get("torch")) and isinstance(tensor, torch.Tensor):
        return _of_torch(torch, tensor)
    if not hasattr(tensor, "__dlpack__"):
        raise TypeError(f"expected a tensor, but got {type(tensor).__name__}")
    try:
        return _of_producer(tensor)
    except BufferError as error:
        raise ValueError(str(error)) from None


class Owners:
    """Tells the libraries that own some buffers what a run does with them."""

    def __init__(self, buffers: Iterable[tuple[Buffer, bool]]) -> None:
        """Each buffer comes with whether it is written."""
        self._torch = torch = sys.modules.get("torch")
        self._tensors: dict[int, Any] = {}
        self._written = []
        self._producers = {}
        for buffer, is_written in buffers:
            if torch and isinstance(buffer.owner, torch.Tensor):
                self._tensors[buffer.start] = buffer.owner
                self._written += [buffer.owner] * is_written
            elif isinstance(buffer.owner, _Loan) and buffer.device != CPU:
                self._producers[id(buffer.owner.producer)] = buffer.owner.producer

    def renew(self) -> None:
        """For a run that comes long after the buffers were described, perhaps in another stream."""
        if [tensor.data_ptr() for tensor in self._tensors.values()] != list(self._tensors):
            raise ValueError("a tensor's storage has been resized since the program was recorded")
        for producer in self._producers.values():
            _borrow(producer)

    def note_writes(self) -> None:
        """Autograd then refuses to use a saved tensor that has been overwritten."""
        if self._torch and self._written:
            self._torch._C._increment_version(self._written)
