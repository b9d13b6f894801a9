"""DLPack's capsules: asking another library for one, and reading it."""

import ctypes
from typing import Any

from . import _places
from ._places import CPU

_VERSION = (1, 0)
READ_ONLY, IS_COPIED = 1, 2
#: DLPack's name for CUDA's default stream, whose handle is 0.
LEGACY_STREAM = 1

_name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_size_t),
        ("device_type", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
        ("bits", ctypes.c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("major", ctypes.c_uint32),
        ("minor", ctypes.c_uint32),
        ("manager", ctypes.c_void_p),
        ("deleter", ctypes.c_void_p),
        ("flags", ctypes.c_uint64),
        ("tensor", DLTensor),
    )


def contents(capsule: object) -> tuple[DLTensor, DLManagedTensorVersioned | None]:
    """Both are the capsule's own bytes. One from before DLPack 1.0 has only the first."""
    name = _name_of(capsule)
    address = _pointer_of(capsule, name)
    if name == b"dltensor":
        return DLTensor.from_address(address), None
    if name != b"dltensor_versioned":
        raise BufferError(f"expected a DLPack capsule that is not used up, but got {name!r}")
    managed = DLManagedTensorVersioned.from_address(address)
    if managed.major != _VERSION[0]:
        raise BufferError(f"DLPack {managed.major}.{managed.minor} is not supported")
    return managed.tensor, managed


def place_of(producer: Any) -> str:
    ask = getattr(producer, "__dlpack_device__", None)
    return _places.from_dlpack(ask()) if ask else CPU


def request(producer: Any, stream: int | None, copy: bool | None = None) -> object:
    """A capsule, which keeps the memory alive.

    On a GPU, the producer makes `stream` wait for its own work. On the CPU that is None.
    """
    ordered = {} if stream is None else {"stream": stream or LEGACY_STREAM}
    try:
        return producer.__dlpack__(**ordered, max_version=_VERSION, copy=copy)
    except TypeError:
        # The specification's way to tell a producer from before 1.0.
        return producer.__dlpack__(**ordered)
