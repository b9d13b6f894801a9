"""A function on tensors that can be called, and is compiled for the calls that it gets."""

import enum
import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from .. import _core, _settings
from .._compiler import CPU_TARGET, Allocate, Call, Executable, Target, compile_program
from .._linalg.function import Function, Tensor
from .._places import CPU
from . import report
from .host import ALIGNMENT, Host
from .runner import make_runner

_LEAST_BOUND = 8
_MOST_RECENT = 64


def target_of(place: str) -> Target:
    if place == CPU:
        return CPU_TARGET
    # Imported late, since the CPU needs no CUDA bindings.
    from .._device import device_named

    return device_named(place).target


class Spare(enum.IntEnum):
    """For how long a caller can do without an argument's memory."""

    NOT = 0
    FOR_THE_CALL = 1
    #: It may come back as a result.
    FOR_GOOD = 2


class Variant(NamedTuple):
    executable: Executable
    runner: _core.Runner
    #: The position of each donated argument that it stores over, and for how long.
    consumed: tuple[tuple[int, Spare], ...]


#: Takes a call's arguments and a position.
HowSpare = Callable[[list[Any], int], Spare]


def _consumed_by(function: Function, executable: Executable) -> dict[int, Spare]:
    consumed, returned = dict[int, Spare](), set(executable.results)
    arguments = len(function.arguments)
    for step in reversed(executable.steps):
        if isinstance(step, Call) and function.opaques[step.name].is_view:
            if not returned.isdisjoint(step.results):
                returned.add(step.operands[0])
        elif isinstance(step, Allocate) and step.over is not None and step.over < arguments:
            need = Spare.FOR_GOOD if step.slot in returned else Spare.FOR_THE_CALL
            consumed[step.over] = max(need, consumed.get(step.over, need))
    return consumed


class Dispatcher:
    """Calls a finished function.

    It has a variant for each combination of the sizes' bounds, which are powers of two, and of the
    tensors' misalignments, and another if a call cannot spare what that one consumes. The settings
    are those under which the dispatcher was made.
    """

    def __init__(
        self, function: Function, host: Host, how_spare: HowSpare = lambda *_: Spare.NOT
    ) -> None:
        self._function, self._host, self._how_spare = function, host, how_spare
        self._settings = {
            **_settings.chosen(),
            **{name: _settings.get(name) for name in ("fusion", "autotune")},
        }
        self._sizes, self._address = function.size_positions, host.address
        tensors = {n: x for n, x in enumerate(function.arguments) if isinstance(x, Tensor)}
        self._addressed = {n: x for n, x in tensors.items() if x in function.touched}
        self._written = [n for n, x in tensors.items() if x in function.updated]
        self._variants: defaultdict[tuple[int, ...], list[Variant]] = defaultdict(list)
        #: The tensors whose addresses matter. One that has no elements may be passed as None.
        self._located = [
            n
            for n, x in tensors.items()
            if n in self._addressed or (self._written and 0 not in x.shape)
        ]
        #: By sizes and addresses, which an allocator soon repeats.
        self._recent: dict[tuple[int, ...], list[Variant]] = {}

    def run(self, arguments: list[Any]) -> Sequence[Any]:
        """Empties the list, so that each tensor can be freed after its last use."""
        return self.choose(arguments).runner.run(arguments)

    def choose(self, arguments: list[Any]) -> Variant:
        """An argument that shares bytes with a written one is replaced by a copy."""
        address = self._address
        call = (
            *[arguments[n] for n in self._sizes],
            *[address(arguments[n]) for n in self._located],
        )
        for variant in self._recent.get(call, ()):
            if not variant.consumed or self._can_spare(arguments, variant):
                return variant
        numbers = [address(arguments[n]) % ALIGNMENT for n in self._addressed]
        if self._sizes:
            numbers[:0] = [(max(arguments[n], _LEAST_BOUND) - 1).bit_length() for n in self._sizes]
        key = tuple(numbers)
        suitable = (each for each in self._variants[key] if self._can_spare(arguments, each))
        variant = next(suitable, None) or self._compile(key, arguments)
        if self._written and (shared := variant.runner.overlapped(arguments, self._written)):
            for n in shared:
                arguments[n] = self._host.copy(arguments[n])
            return self.choose(arguments)
        if len(self._recent) >= _MOST_RECENT:
            self._recent.clear()
        self._recent[call] = self._variants[key]
        return variant

    def _can_spare(self, arguments: list[Any], variant: Variant) -> bool:
        return all(self._how_spare(arguments, n) >= need for n, need in variant.consumed)

    def _compile(self, key: tuple[int, ...], arguments: list[Any]) -> Variant:
        function = self._function
        offered = (n for n, x in self._addressed.items() if x in function.donatable)
        donated = {n: how for n in offered if (how := self._how_spare(arguments, n))}
        returnable = {n for n, how in donated.items() if how is Spare.FOR_GOOD}
        bounds = {n: 1 << bits for n, bits in zip(self._sizes, key, strict=False)}
        misalignments = key[len(self._sizes) :]
        offsets = {}
        for (n, tensor), misalignment in zip(self._addressed.items(), misalignments, strict=True):
            offsets[n], left_over = divmod(misalignment, tensor.dtype.itemsize)
            # Weights that are mapped from a file can lie anywhere, which the CPU does not mind.
            if left_over and tensor.place != CPU:
                raise ValueError("a GPU tensor's address is not a multiple of its element size")
        targets = {place: target_of(place) for place in function.places}

        def make(choices: Sequence[int]) -> Executable:
            builder = function.build(bounds, offsets, donated, returnable)
            fuse = self._settings["fusion"]
            return compile_program(builder, targets, fuse=fuse, uses_pdl=True, choices=choices)

        with _settings.settings(**self._settings):
            is_tuned = self._can_tune() and not any(offsets.get(n) for n in self._written)
            executable = self._tune(make, arguments) if is_tuned else make([])
        report.record(function, executable)
        runner = make_runner(function, executable, self._host)
        consumed = tuple(_consumed_by(function, executable).items())
        self._variants[key].append(Variant(executable, runner, consumed))
        return self._variants[key][-1]

    def _can_tune(self) -> bool:
        """It is run many times, so it must have no effect but on copies of its arguments."""
        places, opaques = self._function.places, self._function.opaques.values()
        is_on_a_gpu = len(places) == 1 and places != [CPU]
        has_effects = any(opaque.ordered for opaque in opaques)
        return self._settings["autotune"] and is_on_a_gpu and not has_effects

    def _tune(self, make: Callable[[Sequence[int]], Executable], given: list[Any]) -> Executable:
        from .._autotune import stopwatch, tune
        from .._device import device_named

        device = device_named(self._function.places[0])
        arguments: list[Any] = []

        def measure(executable: Executable) -> float:
            copy = self._host.copy
            changed = {*self._written, *_consumed_by(self._function, executable)}

            def reset() -> None:
                arguments[:] = (copy(x) if n in changed else x for n, x in enumerate(given))

            reset()
            runner = make_runner(self._function, executable, self._host)
            return stopwatch(device, functools.partial(runner.run, arguments), reset)

        return tune(device, make, measure)
