"""DLPack, by way of NumPy's capsules, whose labels are changed for GPUs and for bfloat16."""

import ctypes
import types
from typing import Any

import numpy as np

from .. import _places
from .._places import CPU
from . import _memory, _types
from ._nodes import Memory

_UNSIGNED, _BFLOAT = 1, 4
#: DLPack's names for the stream that we work in, and for no synchronisation.
_LEGACY, _UNORDERED = 1, -1
#: Where the `DLTensor` starts in each kind of capsule.
_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class _Head(ctypes.Structure):
    """The first fields of a `DLTensor`."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
    )


def _head_of(capsule: object) -> _Head:
    name = _name_of(capsule)
    return _Head.from_address(_pointer_of(capsule, name) + _OFFSETS[name])


def export(
    memory: Memory, stream: int | None = None, max_version: tuple[int, int] | None = None
) -> Any:
    """A capsule, whose memory is ready for work in `stream`."""
    if not isinstance(memory, np.ndarray) and stream not in (None, 0, _LEGACY):
        memory.hand_to(stream, waits=stream != _UNORDERED)
    array = memory if isinstance(memory, np.ndarray) else memory.ghost()
    is_bfloat = memory.dtype == _types.BFLOAT16
    capsule = (array.view(np.uint16) if is_bfloat else array).__dlpack__(max_version=max_version)
    head = _head_of(capsule)
    head.device_type, head.device_id = _places.to_dlpack(_memory.place_of(memory))
    if is_bfloat:
        head.type_code = _BFLOAT
    return capsule


def receive(tensor: Any) -> Memory:
    """The tensor's own memory, which is ready for our work."""
    place = _places.from_dlpack(tensor.__dlpack_device__())
    options = {} if place == CPU else {"stream": _LEGACY}
    try:
        capsule = tensor.__dlpack__(max_version=(1, 0), **options)
    except TypeError:
        capsule = tensor.__dlpack__(**options)
    head = _head_of(capsule)
    labels = head.device_type, head.device_id, head.type_code
    is_bfloat = (head.type_code, head.bits) == (_BFLOAT, 16)
    head.device_type, head.device_id = _places.to_dlpack(CPU)
    if is_bfloat:
        head.type_code = _UNSIGNED
    try:
        array = np.from_dlpack(types.SimpleNamespace(__dlpack__=lambda **_: capsule))
    finally:
        head.device_type, head.device_id, head.type_code = labels
    array = array.view(_types.BFLOAT16 if is_bfloat else _types.resolve(array.dtype))
    if place == CPU:
        return array
    if not array.size:
        return np.empty(array.shape, array.dtype)
    if not _memory.suits_kernels(array):
        raise BufferError("an array on a GPU must be aligned, and have no negative stride")
    from ._gpu import DeviceArray

    return DeviceArray.borrow(place, array)
