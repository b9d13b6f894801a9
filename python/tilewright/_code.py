"""A GPU as the compiler sees it, and the code that it writes for one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Target:
    arch: str
    shared_bytes: int
    multiprocessors: int


@dataclass(frozen=True)
class TensorMap:
    """As `cuda::TensorMap`. Positions count through the arguments of all of a grid's launches."""

    pointer: int
    stride_parameter: int | None
    stride_factor: int
    element_bytes: int
    box_rows: int


@dataclass(frozen=True)
class Code:
    source: str
    symbol: str
    threads: int
    shared_bytes: int
    maps: Sequence[TensorMap]


def read_code(code: dict[str, Any]) -> Code:
    fields: dict[str, Any] = code | {"maps": [TensorMap(**each) for each in code["maps"]]}
    return Code(**fields)
