"""The op that `tilewright.segment_set` puts into a graph."""

from typing import Any

import torch

NAME = "tilewright::segment_set"


def _copy(x: Any) -> Any:
    return x.clone()


segment_set = torch.library.custom_op(NAME, _copy, mutates_args=(), schema="(Tensor x) -> Tensor")
segment_set.register_fake(torch.empty_like)
segment_set.register_autograd(lambda _, gradient: gradient)
