"""The op that `tilewright.segment_set` puts into a graph."""

from typing import Any

import torch

NAME = "tilewright::segment_set"


def _copy(x: Any) -> Any:
    return x.clone()


segment_set = torch.library.custom_op(NAME, _copy, mutates_args=(), schema="(Tensor x) -> Tensor")
segment_set.register_fake(torch.empty_like)
segment_set.register_autograd(lambda _, gradient: gradient)

if torch.distributed.is_available():
    from torch.distributed.tensor import Partial, Replicate, Shard
    from torch.distributed.tensor.experimental import register_sharding

    def _keep_placement(x: Any) -> list[tuple[list[Any], list[Any]]]:
        return [([each], [each]) for each in (Replicate(), Partial(), *map(Shard, range(x.ndim)))]

    register_sharding(torch.ops.tilewright.segment_set.default)(_keep_placement)
