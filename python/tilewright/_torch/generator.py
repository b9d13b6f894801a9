"""Taking random numbers from a GPU's default generator, as eager mode's kernels do.

The generator is a seed and an offset. Each thread of a kernel has a Philox stream of its own, which
it reads from that offset on, and the launch moves the offset past all that any thread has read.

In a CUDA graph both are in device memory, where each replay first writes them, and a kernel adds
what the kernels before it in the graph have taken.
"""

import ctypes
import functools
from pathlib import Path
from typing import Any

import torch

from .._places import current_stream

#: Philox gives so many numbers at a time, and offsets are multiples of it.
GROUP = 4


class _PhiloxCudaState(ctypes.Structure):
    """PyTorch's struct of that name, during a capture. Some versions give `taken` 64 bits."""

    _fields_ = (
        ("seed_address", ctypes.c_uint64),
        ("offset_address", ctypes.c_uint64),
        ("taken", ctypes.c_uint32),
        ("rest", ctypes.c_uint32 * 3),
    )


@functools.cache
def _philox_cuda_state() -> Any:
    """`at::CUDAGeneratorImpl::philox_cuda_state`, which older versions do not bind for Python."""
    library = ctypes.PyDLL(str(Path(torch.__file__).with_name("lib") / "libtorch_cuda.so"))
    function = library._ZN2at17CUDAGeneratorImpl17philox_cuda_stateEm
    function.argtypes, function.restype = (ctypes.c_void_p, ctypes.c_uint64), _PhiloxCudaState
    return function


def can_reserve() -> bool:
    try:
        return hasattr(torch.Generator, "philox_state") or bool(_philox_cuda_state())
    except (OSError, AttributeError):
        return False


def _integer_at(address: int, device: Any) -> Any:
    storage = torch._C._construct_storage_from_data_pointer(address, device, 8)
    return torch.empty(0, dtype=torch.int64, device=device).set_(storage, 0, (), ())


def _filled(number: int, device: Any) -> Any:
    """An int64 with the bits of an unsigned number."""
    return torch.full((), ctypes.c_int64(number).value, dtype=torch.int64, device=device)


@functools.lru_cache(maxsize=16)
def _kept_seed(seed: int, device: Any, _stream: int) -> Any:
    """Each stream has its own, so that none is read before it is filled or after it is freed."""
    return _filled(seed, device)


#: By GPU: the latest capture that its generator is known to take part in.
_joined_captures: dict[int, int] = {}


def _reserve_in_capture(generator: Any, count: int) -> tuple[Any, Any]:
    from .._driver import call, driver

    device = generator.device
    if hasattr(generator, "philox_state"):
        seed, offset, taken = generator.philox_state(count)
        return seed.reshape(()), offset.reshape(()) + taken.reshape(())
    # PyTorch throws if the capture is not one of its own, and through ctypes that would end the
    # process. So the first numbers of each capture are taken by one of its ops, which can raise.
    capture = int(call(driver.cuStreamGetCaptureInfo, current_stream(device.index))[1])
    first = 0 if _joined_captures.get(device.index) == capture else GROUP
    if first:
        torch.rand((), device=device, dtype=torch.float32)
        _joined_captures[device.index] = capture
    state = _philox_cuda_state()(generator._cdata, count - first)
    seed, offset = (_integer_at(x, device) for x in (state.seed_address, state.offset_address))
    return seed, offset + (state.taken - first)


def reserve(gpu: int, count: int) -> tuple[Any, Any]:
    """Takes `count` numbers of each thread's stream. Gives the seed and the offset as tensors."""
    generator = torch.cuda.default_generators[gpu]
    device = generator.device
    if not count:
        return _filled(0, device), _filled(0, device)
    with torch.cuda.device(gpu):
        if torch.cuda.is_current_stream_capturing():
            return _reserve_in_capture(generator, count)
        offset = generator.get_offset()
        generator.set_offset(offset + count)
    seed = _kept_seed(generator.initial_seed(), device, current_stream(gpu))
    return seed, _filled(offset, device)
