"""Choosing a kernel's constants: the fastest of its configs, or smaller ones that would fit."""

import contextlib
import functools
import hashlib
import itertools
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from .. import _cache, _single
from .._core import Error, Runner
from .._launch import Launch
from .._places import CPU
from ._hints import with_hint
from ._variants import Call

_OVERFLOW = re.compile(r"overflow|does not fit|too much|memory hole")
_LEAST_SIDE, _MOST_ATTEMPTS = 2, 24


def _launch_of(call: Call) -> Launch:
    return Launch(call.variant.source, call.blocks, call.arguments.values())


def compile_only(call: Call) -> None:
    if (launch := _launch_of(call)).device not in (None, CPU):
        _single.gpu_runner(launch)


def _run(runner: Runner, launch: Launch) -> None:
    runner.run(launch.values())


def _fastest(calls: Sequence[Call], place: str) -> int | None:
    """None if nothing can be timed now."""
    # Imported late, since the CPU needs no CUDA bindings.
    from .._autotune import stopwatch
    from .._device import device_named
    from .._replay import Snapshot

    device, launches = device_named(place), list(map(_launch_of, calls))

    def search() -> bytes:
        # The workers need the caller's settings.
        with ThreadPoolExecutor() as pool:
            compiled = [pool.submit(copy_context().run, _single.gpu_runner, x) for x in launches]
        snapshot, times = Snapshot(device, launches), {}
        for number, (launch, runner) in enumerate(zip(launches, compiled, strict=True)):
            # One that does not fit is left out.
            if not isinstance(runner.exception(), Error):
                run = functools.partial(_run, runner.result(), launch)
                times[number] = stopwatch(device, run, snapshot.restore)
        return str(min(times, key=times.__getitem__, default=0)).encode()

    if device.is_capturing():
        return None
    key = ["configs", _cache.describe_package(), device.name, repr(_scale_of(calls[0]))]
    key += [hashlib.sha256(each.source.core.contents()).hexdigest() for each in launches]
    return int(_cache.cached(key, search))


def _scale_of(call: Call) -> Hashable:
    """One choice serves all sizes up to the same powers of two."""
    return tuple((size - 1).bit_length() for size in call.arguments.hidden.values())


def choose(
    prepare: Callable[[Mapping[str, Any]], Call],
    configs: Sequence[Mapping[str, Any]],
    known: dict[Hashable, int],
) -> Call:
    """On the CPU, and for temporaries, it is the first."""
    first = prepare(configs[0])
    if configs.count(configs[0]) == len(configs) or len(first.arguments.devices) != 1:
        return first
    (place,) = first.arguments.devices
    if place in (None, CPU):
        return first
    key = first.variant, place, repr(configs), _scale_of(first)
    if key not in known:
        if (fastest := _fastest(list(map(prepare, configs)), str(place))) is None:
            return first
        known[key] = fastest
    return prepare(configs[known[key]])


def with_advice(
    error: Error, constants: Mapping[str, Any], attempt: Callable[[Mapping[str, Any]], object]
) -> Error:
    """To an overflow, this adds the nearest constants that fit, of those that are halved."""
    if not _OVERFLOW.search(str(error)):
        return Error(with_hint(str(error)))
    # The planner's notes are for those who place tiles themselves. Its report has them all.
    message = with_hint(re.split(r"\n.*: note: ", str(error), maxsplit=1)[0])
    names = sorted(
        (name for name, x in constants.items() if type(x) is int and x >= _LEAST_SIDE),
        key=lambda name: -constants[name],
    )
    halvings = (
        each
        for count in range(1, _MOST_ATTEMPTS)
        for each in itertools.combinations_with_replacement(names, count)
    )
    for halved in itertools.islice(halvings, _MOST_ATTEMPTS):
        changes = {name: max(constants[name] >> halved.count(name), 1) for name in halved}
        with contextlib.suppress(Error):
            attempt({**constants, **changes})
            listed = ", ".join(f"{name}={value}" for name, value in changes.items())
            return Error(f"{message}\nnote: it fits with {listed}")
    return Error(f"{message}\nnote: halving its constants does not help; loop over shorter slices")
