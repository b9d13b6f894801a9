"""DLPack, by way of NumPy's capsules, whose labels are changed for GPUs and for bfloat16."""

import types
from typing import Any

import numpy as np

from .. import _capsules, _places
from .._capsules import LEGACY_STREAM
from .._places import CPU
from . import _memory, _types
from ._gpu import DeviceArray
from ._memory import Memory
from ._nodes import Node

_UNSIGNED, _BFLOAT = 1, 4
#: DLPack's name for no synchronisation.
_UNORDERED = -1


def export(
    memory: Memory,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    lender: Node | None = None,
) -> Any:
    """A capsule, whose memory is ready for work in `stream`.

    `lender` is shared until the taker lets go. Without one, the memory is a copy.
    """
    if not isinstance(memory, np.ndarray) and stream not in (None, 0, LEGACY_STREAM):
        memory.hand_to(stream, waits=stream != _UNORDERED)
    is_bfloat = _types.is_bfloat16(memory.dtype)
    array = memory if isinstance(memory, np.ndarray) else memory.ghost()
    lent = array.view(np.uint16 if is_bfloat else array.dtype)
    capsule = lent.__dlpack__(max_version=max_version)
    head, managed = _capsules.contents(capsule)
    head.device_type, head.device_id = _places.to_dlpack(_memory.place_of(memory))
    if is_bfloat:
        head.type_code = _BFLOAT
    if lender:
        lender.lend(lent)
    elif managed:
        managed.flags |= _capsules.IS_COPIED
    return capsule


def receive(tensor: Any, copy: bool | None) -> Memory:
    """The tensor's memory, which is ready for our work. `copy` is passed on to its library."""
    place = _capsules.place_of(tensor)
    capsule = _capsules.request(tensor, None if place == CPU else LEGACY_STREAM, copy)
    head, _ = _capsules.contents(capsule)
    labels = head.device_type, head.device_id, head.type_code
    is_bfloat = (head.type_code, head.bits) == (_BFLOAT, 16)
    head.device_type, head.device_id = _places.to_dlpack(CPU)
    if is_bfloat:
        head.type_code = _UNSIGNED
    try:
        array = np.from_dlpack(types.SimpleNamespace(__dlpack__=lambda **_: capsule))
    finally:
        head.device_type, head.device_id, head.type_code = labels
    array = array.view(_types.resolve("bfloat16")) if is_bfloat else array
    if place == CPU:
        return array
    if not array.size:
        return np.empty(array.shape, array.dtype)
    if not _types.is_compiled(array.dtype):
        raise TypeError(f"an array of {array.dtype} cannot be on a GPU")
    if not _memory.suits_kernels(array):
        raise BufferError("an array on a GPU must be aligned, and have no negative stride")
    return DeviceArray.borrow(place, array)
