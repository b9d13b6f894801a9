"""What a host does at each step of a function's executable."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

from .. import _core
from .._compiler import Allocate, Call, Executable, Grid, Step, Workspace
from .._linalg.elements import DTYPES, FLOAT8
from .._linalg.function import Function, Opaque, Tensor, Value
from .host import Host

#: Any sign will do for a tensor that only kernels see.
_SOME_DTYPE = {dtype.ir: dtype for dtype in (*DTYPES.values(), *FLOAT8)}


def _check(
    opaque: Opaque,
    like: Tensor,
    conform: Callable[..., Any] | None,
    tensor: Any,
    sizes: Sequence[int],
    strides: Sequence[int],
) -> Any:
    if opaque.check:
        tensor = opaque.check(tensor, sizes, like)
    return conform(tensor, strides) if conform else tensor


def make_runner(function: Function, executable: Executable, host: Host) -> _core.Runner:
    #: What the function calls the values that the host sees.
    known: dict[int, Value] = dict(zip(executable.results, function.results, strict=True))
    for step in executable.steps:
        if isinstance(step, Call):
            known.update(zip(step.operands, function.opaques[step.name].operands, strict=True))

    def finisher(opaque: Opaque, result: Value) -> object:
        """What holds a result to its description, if that matters."""
        is_relied_on = result in function.relied_on
        if not isinstance(result, Tensor) or not (is_relied_on or opaque.checks_all):
            return None
        return functools.partial(_check, opaque, result, host.conform if is_relied_on else None)

    def action(step: Step) -> object:
        match step:
            case Allocate(over=int()):
                return host.view
            case Allocate(slot, place, element):
                value = known.get(slot)
                dtype = value.dtype if isinstance(value, Tensor) else _SOME_DTYPE[element]
                return host.allocator(dtype, place)
            case Workspace(place, holds_counters=False):
                return host.allocator(DTYPES["uint8"], place)
            case Call(name):
                opaque = function.opaques[name]
                finishers = (finisher(opaque, result) for result in opaque.result_list)
                return opaque.run, opaque.gives_sequence, *finishers
            case Grid(origins=[origin, *_]) if function.decisions:
                decision = function.decision_for(executable.segments[origin]["ops"])
                return decision and decision.threads
        return None

    actions = list(map(action, executable.steps))
    return _core.Runner(executable.core, actions, host.address, host.stream, host.threads)
