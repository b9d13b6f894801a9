"""A translated ATen graph, as AOTAutograd calls it."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from .. import _settings
from .._linalg.function import Function
from .._runtime.dispatch import Dispatcher
from .binding import Binding
from .donation import how_spare
from .host import TorchHost
from .replay import replaying


class CompiledGraph:
    """It takes a list of the inputs, and empties it. Its kernels are compiled as it is called."""

    _boxed_call = True

    def __init__(
        self, function: Function, binding: Binding, settings: Mapping[str, Any], first_saved: int
    ) -> None:
        """The results from `first_saved` on are only for the backward graph."""
        self._parts = function, binding, settings, first_saved
        self._bind, self._has_calls = binding, bool(function.opaques)
        with _settings.settings(**settings):
            dispatcher = Dispatcher(function, TorchHost(), how_spare)
        self._run = (
            replaying(function, dispatcher, first_saved) if settings["replay"] else dispatcher.run
        )
        if not binding.is_guarded:
            # Dynamo may be watching when a backward graph runs, and must not trace it.
            self._run, self._bind = map(torch._dynamo.disable, (self._run, self._bind))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self._parts

    def __call__(self, inputs: list[Any]) -> Sequence[Any]:
        if not (self._has_calls and torch._C._is_any_autocast_enabled()):
            return self._run(self._bind(inputs))
        # The graph has autocast's casts as ops, so its fallbacks must get no more.
        with torch._C._DisableAutocast():
            return self._run(self._bind(inputs))
