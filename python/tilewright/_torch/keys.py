"""The key of a traced graph in AOTAutograd's cache.

PyTorch's key has two parts. One says what AOTAutograd's tracing depends on, and we keep it. The
other says what Inductor's code depends on. Working that out imports Inductor's code generators and
hashes all of PyTorch's and Triton's files, which takes seconds, so ours stands in its place.
"""

import contextlib
import functools
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch._functorch import config
from torch._functorch._aot_autograd import autograd_cache
from torch._inductor.codecache import FxGraphHashDetails

from .. import _cache

_TorchDetails: Any = autograd_cache.AOTAutogradCacheDetails
#: PyTorch's switches that choose among its ops as a graph is traced.
_SWITCHES = [
    "_get_cudnn_enabled",
    "_get_mkldnn_enabled",
    "_get_sdp_priority_order",
    "_get_cudnn_sdp_enabled",
    "_get_flash_sdp_enabled",
    "_get_math_sdp_enabled",
    "_get_mem_efficient_sdp_enabled",
    "_get_overrideable_sdp_enabled",
    "_get_math_sdp_allow_fp16_bf16_reduction",
]


@functools.cache
def _describe_torch() -> str:
    return f"{torch.__version__} {_cache.describe_files(Path(torch.__file__).parent, torch._C)}"


def _describe_state() -> list[object]:
    """Dynamo guards most of it, such as autocast and the default dtype, but only in one process."""
    guarded = json.loads(torch._C._dynamo.guards.GlobalStateGuard().__getstate__())
    guarded.pop("num_threads", None)
    gpus = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    return [
        guarded,
        [getattr(torch._C, name)() for name in _SWITCHES],
        torch.is_inference_mode_enabled(),
        torch.compiler.config.cache_key_tag,
        list(map(torch.cuda.get_device_name, gpus)),
    ]


def _describe_memory(module: Any, inputs: Sequence[Any]) -> list[object]:
    """What the graph's code and its inputs' types do not show.

    That is which inputs share memory, where each starts in it, and the devices of the tensors that
    the graph makes, which depend on the default and the current one.
    """
    tensors = [x for x in inputs if isinstance(x, torch.Tensor) and x.layout == torch.strided]
    first_of: dict[int, int] = {}
    values = (node.meta.get("example_value") for node in module.graph.nodes)
    return [
        [first_of.setdefault(x.untyped_storage()._cdata, n) for n, x in enumerate(tensors)],
        [x.storage_offset() for x in tensors],
        [x.device for x in values if isinstance(x, torch.Tensor)],
    ]


class _BackendDetails(FxGraphHashDetails):  # type: ignore[misc]
    """In place of Inductor's part. All of an instance's attributes go into the key."""

    def __init__(self, module: Any, inputs: Sequence[Any], *_: object) -> None:
        self.graph = autograd_cache.AOTAutogradCachePickler(module).get_hash((module, inputs))
        self.memory = repr(_describe_memory(module, inputs))
        self.state = repr(_describe_state())
        self.tools = _describe_torch(), _cache.describe_package()


class _Details(_TorchDetails, _BackendDetails):  # type: ignore[misc]
    """AOTAutograd's part ends with `super().__init__`, which this order of bases leads to ours."""

    def get_triton_source_codes_from_gm(self, _: object) -> list[str]:
        """A graph with custom ops is never kept."""
        return []


@contextlib.contextmanager
def keying(module: Any, settings: Mapping[str, Any]) -> Iterator[None]:
    """Meanwhile `module` gets our key. Any other graph, as of another thread, gets PyTorch's."""
    outer = autograd_cache.AOTAutogradCacheDetails

    def describe(given: Any, *args: Any, **kwargs: Any) -> Any:
        if given is not module:
            return outer(given, *args, **kwargs)
        details = _Details(given, *args, **kwargs)
        details.settings = repr(settings)
        return details

    autograd_cache.AOTAutogradCacheDetails = describe
    try:
        # Renaming the inputs would print the graph twice more.
        with config.patch(autograd_cache_normalize_inputs=False):
            yield
    finally:
        autograd_cache.AOTAutogradCacheDetails = outer
