"""Compiling a function once, for a report, without a trace in Dynamo's caches."""

import sys
import types
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo import convert_frame, eval_frame
from torch.utils._pytree import tree_leaves

from .._runtime import report
from .backend import backend


def _seen_code() -> dict[int, Any]:
    """The code that Dynamo has compiled, by identity."""
    alive = (reference() for reference in convert_frame.input_codes.seen)
    return {id(code): code for code in alive if code}


def _leaves_under(results: Sequence[Any], given: Sequence[Any]) -> list[Any]:
    """What the results' gradients flow to, without passing through the arguments."""
    found = [each for each in given if each.requires_grad]
    seen = {None, *(each.grad_fn for each in found)}
    waiting = [each.grad_fn for each in results]
    while waiting:
        if (node := waiting.pop()) not in seen:
            seen.add(node)
            found += [node.variable] if hasattr(node, "variable") else []
            waiting += [each for each, _ in node.next_functions]
    return found


def _explain_backward(returned: Any, given: Any) -> report.Report | None:
    """Runs the backward graphs on gradients of one. No tensor's `grad` changes."""
    results, arguments = (
        [each for each in tree_leaves(tree) if isinstance(each, torch.Tensor)]
        for tree in (returned, given)
    )
    results = [each for each in results if each.grad_fn]
    if not results:
        return None
    ones = [torch.ones_like(each) for each in results]
    # The report is collected on this thread.
    with torch.autograd.set_multithreading_enabled(False), report.collect() as collected:
        leaves = _leaves_under(results, arguments)
        torch.autograd.grad(results, leaves, ones, retain_graph=True, allow_unused=True)
    return collected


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
            returned = compiled()
        try:
            collected.backward = _explain_backward(returned, (args, kwargs))
        except RuntimeError as error:
            warnings.warn(f"the backward graph could not be run: {error}", stacklevel=3)
    finally:
        for key, code in _seen_code().items():
            if key not in before:
                eval_frame.reset_code(code)
    return collected
