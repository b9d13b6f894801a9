"""Which saved tensors a backward graph may write over.

AOTAutograd's own rule looks only at `retain_graph`. But a hook or a user may have kept a saved
tensor too, or have given another library's memory for it. So we count references at each call.
"""

import sys
from typing import Any

import torch

from .._runtime.dispatch import Spare
from . import pools


def saved_by(module: Any) -> list[Any]:
    """The fake tensors of a backward graph's inputs, but for the incoming gradients."""
    inputs = module.graph.find_nodes(op="placeholder")
    return [node.meta.get("val") for node in inputs if "tangents" not in node.name]


def _count_holders(arguments: list[Any], position: int) -> int:
    return sys.getrefcount(arguments[position])


def _count_storage_holders(tensor: Any) -> int:
    return sys.getrefcount(tensor.untyped_storage())


#: These depend on the versions of Python and PyTorch.
_ONLY_THE_LIST = _count_holders([object()], 0)
_ONLY_THE_TENSOR = _count_storage_holders(torch.empty(1, device="cpu"))


def how_spare(arguments: list[Any], position: int) -> Spare:
    """A tensor is spare if nothing but this list leads to its memory."""
    if _count_holders(arguments, position) > _ONLY_THE_LIST:
        return Spare.NOT
    tensor = arguments[position]
    if type(tensor) is not torch.Tensor or tensor._use_count() > 1:
        return Spare.NOT
    if pools.is_lent(tensor):
        # A result there would keep the whole pool from its next replay.
        return Spare.FOR_THE_CALL if pools.is_sole_borrower(tensor) else Spare.NOT
    if _count_storage_holders(tensor) > _ONLY_THE_TENSOR:
        return Spare.NOT
    storage = tensor.untyped_storage()
    # The other user is Python's object for the storage. What cannot be resized is borrowed.
    if torch._C._storage_Use_Count(storage._cdata) != 2 or not storage.resizable():
        return Spare.NOT
    return Spare.FOR_GOOD if storage.nbytes() == tensor.nbytes else Spare.FOR_THE_CALL
