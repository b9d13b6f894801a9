"""Where memory is: "cpu" or "cuda:N", DLPack's numbers for those, and the streams there."""

import sys

CPU = "cpu"
_HOST, _CUDA, _PINNED = 1, 2, 3


def ordinal_of(place: str) -> int:
    return int(place.removeprefix("cuda:"))


def current_stream(ordinal: int) -> int:
    """The handle of PyTorch's, or without PyTorch of the default stream."""
    torch = sys.modules.get("torch")
    if not torch or not torch.cuda.is_initialized():
        return 0
    # The public way builds a Stream, which takes as long as a launch.
    return int(torch._C._cuda_getCurrentRawStream(ordinal))


def to_dlpack(place: str) -> tuple[int, int]:
    return (_HOST, 0) if place == CPU else (_CUDA, ordinal_of(place))


def from_dlpack(device: tuple[int, int]) -> str:
    kind, ordinal = map(int, device)
    if kind not in (_HOST, _CUDA, _PINNED):
        raise BufferError(f"DLPack device type {kind} is neither the CPU nor a CUDA GPU")
    return f"cuda:{ordinal}" if kind == _CUDA else CPU
