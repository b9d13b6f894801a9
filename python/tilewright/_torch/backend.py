"""What `torch.compile(backend="tilewright")` calls."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from torch._dynamo import disable
from torch._dynamo.utils import flatten_graph_inputs
from torch._functorch import config
from torch._functorch.aot_autograd import aot_module_simplified
from torch._guards import TracingContext

from .. import _settings
from . import boundary, donation, traces
from .decompositions import decompositions
from .graphs import CompiledGraph
from .partition import partition
from .translation import Translation

#: The settings that each of `torch.compile`'s modes stands for.
_MODES = {
    "default": {},
    "reduce-overhead": {"replay": True},
    "max-autotune": {"autotune": True, "replay": True},
    "max-autotune-no-cudagraphs": {"autotune": True},
}
#: In a forward graph's `meta`: the position of the first result that is only for the backward one.
_FIRST_SAVED = "tilewright_first_saved"


def _partition(joint: Any, inputs: Sequence[Any], **options: Any) -> tuple[Any, Any]:
    forward, backward = partition(joint, inputs, **options)
    forward.meta[_FIRST_SAVED] = options["num_fwd_outputs"]
    return forward, backward


def _compile(settings: Mapping[str, Any], is_guarded: bool, module: Any, _: object) -> Any:
    # We have our own rule for donation. Unless told so, AOTAutograd refuses `retain_graph`.
    if (context := TracingContext.try_get()) and context.fw_metadata:
        context.fw_metadata.bw_donated_idxs = []
    translation = Translation(module)
    if not is_guarded:
        saved = map(translation.arguments.tensor_for, donation.saved_by(module))
        translation.function.donatable.update(filter(None, saved))
    binding = translation.arguments.binding(is_guarded=is_guarded)
    first_saved = module.meta.get(_FIRST_SAVED, len(translation.function.results))
    return CompiledGraph(translation.function, binding, settings, first_saved)


def _settings_for(mode: str, options: Mapping[str, object]) -> dict[str, Any]:
    """The value of every setting."""
    if mode not in _MODES:
        raise ValueError(
            f"the tilewright back end has no mode {mode!r}, only {', '.join(map(repr, _MODES))}"
        )
    with _settings.settings(**{**_MODES[mode], **options}):
        return {name: _settings.get(name) for name in _settings.DEFAULTS}


def backend(
    module: Any,
    example_inputs: Sequence[Any],
    *,
    mode: str = "default",
    options: Mapping[str, object] | None = None,
    name: str | None = None,
) -> Any:
    """The keywords are `torch.compile`'s. `name` is only for PyTorch's own logs."""
    # Compiled autograd passes its tensors in a list.
    if any(isinstance(each, list | tuple | dict) for each in example_inputs):
        again = functools.partial(backend, mode=mode, options=options)
        return flatten_graph_inputs(module, example_inputs, again)
    # A backward graph is compiled when it first runs, perhaps on another thread.
    settings = _settings_for(mode, options or {})
    boundary.drop_where_updated(module)
    with (
        _settings.settings(**settings),
        config.patch(donated_buffer=False),
        traces.caching(module, settings) as cacheable,
    ):
        compiled = aot_module_simplified(
            module,
            example_inputs,
            fw_compiler=cacheable(functools.partial(_compile, settings, True)),
            # Dynamo may be watching by then, and must not trace this.
            bw_compiler=cacheable(disable(functools.partial(_compile, settings, False))),
            partition_fn=_partition,
            decompositions=decompositions(),
            keep_inference_input_mutations=True,
        )
    return disable(compiled)
