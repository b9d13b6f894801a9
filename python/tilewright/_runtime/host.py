"""What an array library provides, so that compiled functions can run on its tensors."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

from .._linalg.elements import DType

#: Kernels get addresses that are multiples of this, and are told how far in their tensors start.
ALIGNMENT = 16


class Host(Protocol):
    """Sizes and strides count elements. All but `allocator` are called at every run."""

    def allocator(self, dtype: DType, place: str) -> Callable[[Sequence[int], Sequence[int]], Any]:
        """Makes aligned tensors from sizes and strides."""

    def view(self, tensor: Any, sizes: Sequence[int], strides: Sequence[int], /) -> Any:
        """Another tensor on the same bytes."""

    def stream(self, ordinal: int, /) -> int:
        """The handle of the stream that is current on a GPU."""

    def address(self, tensor: Any, /) -> int: ...

    def conform(self, tensor: Any, strides: Sequence[int], /) -> Any:
        """The tensor if it is aligned and has these strides, or else a copy that does."""

    def copy(self, tensor: Any, /) -> Any:
        """With the same strides."""

    def threads(self) -> int: ...
