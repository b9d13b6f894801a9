"""Compiling a function once, for a report, without a trace in Dynamo's caches."""

import sys
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo import convert_frame, eval_frame

from .._runtime import report
from .backend import backend


def _seen_code() -> dict[int, Any]:
    """The code that Dynamo has compiled, by identity."""
    alive = (reference() for reference in convert_frame.input_codes.seen)
    return {id(code): code for code in alive if code}


def explain(
    function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]
) -> report.Report:
    original = eval_frame.innermost_fn(getattr(function, "_orig_mod", function))

    def call() -> Any:
        return original(*args, **kwargs)

    # Dynamo keeps its results with the code object, and by back end, so both are new. Only a
    # function with a graph break in it is compiled as a frame of its own.
    fresh = types.FunctionType(call.__code__.replace(), globals(), closure=call.__closure__)
    compiled = torch.compile(fresh, backend=lambda *graph: backend(*graph), dynamic=False)
    before = _seen_code()
    no_limits = dict.fromkeys(("recompile_limit", "accumulated_recompile_limit"), sys.maxsize)
    try:
        with torch._dynamo.config.patch(no_limits), report.collect() as collected:
            compiled()
    finally:
        for key, code in _seen_code().items():
            if key not in before:
                eval_frame.reset_code(code)
    return collected
