"""What `torch.compile(backend="tilewright")` calls."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo import disable
from torch._functorch import config
from torch._functorch.aot_autograd import aot_module_simplified

from .. import _settings
from .._runtime.executable import Executable
from . import boundary
from .decompositions import decompositions
from .host import TorchHost
from .partition import partition
from .translation import Translation

#: The settings that each of `torch.compile`'s modes stands for.
_MODES = {
    "default": {},
    "max-autotune": {"autotune": True},
    "max-autotune-no-cudagraphs": {"autotune": True},
}


def compile_aten_graph(
    module: Any, *, is_guarded: bool = True
) -> Callable[[list[Any]], Sequence[Any]]:
    """The result takes a list of the inputs, and empties it."""
    translation = Translation(module)
    executable = Executable(translation.function, TorchHost())
    run = translation.arguments.wrap(executable.run, is_guarded=is_guarded)

    def run_without_autocast(inputs: list[Any]) -> Any:
        """The graph has autocast's casts as ops, so its fallbacks must get no more."""
        with torch._C._DisableAutocast():
            return run(inputs)

    return run_without_autocast if translation.function.opaques else run


def _settings_for(mode: str, options: Mapping[str, object]) -> dict[str, Any]:
    """The value of every setting."""
    if mode not in _MODES:
        advice = "; capture the compiled function with torch.cuda.graph instead"
        raise ValueError(
            f"the tilewright back end has no mode {mode!r}, only {', '.join(map(repr, _MODES))}"
            + advice * (mode == "reduce-overhead")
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
    # A backward graph is compiled when it first runs, perhaps on another thread.
    settings = _settings_for(mode, options or {})

    def compile_graph(graph: Any, _: object, *, is_guarded: bool = True) -> Any:
        with _settings.settings(**settings):
            run: Any = compile_aten_graph(graph, is_guarded=is_guarded)
        run._boxed_call = True
        return run

    def compile_backward(graph: Any, inputs: object) -> Any:
        # Dynamo may be watching when these run, and must not trace them.
        return disable(disable(compile_graph)(graph, inputs, is_guarded=False))

    boundary.drop_where_updated(module)
    # We reuse no saved tensor's memory, so `retain_graph` need not be refused.
    with config.patch(donated_buffer=False):
        compiled = aot_module_simplified(
            module,
            example_inputs,
            fw_compiler=compile_graph,
            bw_compiler=compile_backward,
            partition_fn=partition,
            decompositions=decompositions(),
            keep_inference_input_mutations=True,
        )
    return disable(compiled)
