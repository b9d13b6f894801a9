"""Where memory is: "cpu" or "cuda:N", and DLPack's numbers for those."""

CPU = "cpu"
_HOST, _CUDA, _PINNED = 1, 2, 3


def ordinal_of(place: str) -> int:
    return int(place.removeprefix("cuda:"))


def to_dlpack(place: str) -> tuple[int, int]:
    return (_HOST, 0) if place == CPU else (_CUDA, ordinal_of(place))


def from_dlpack(device: tuple[int, int]) -> str:
    kind, ordinal = map(int, device)
    if kind not in (_HOST, _CUDA, _PINNED):
        raise BufferError(f"DLPack device type {kind} is neither the CPU nor a CUDA GPU")
    return f"cuda:{ordinal}" if kind == _CUDA else CPU
