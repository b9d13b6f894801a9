"""Launches that run by themselves. Each is a program of one step, whose blocks are a size."""

import contextlib
import math
import weakref
from collections.abc import Hashable
from typing import NamedTuple

from . import _core
from ._buffers import Buffer
from ._compiler import Executable, Target, compile_program
from ._core import Error
from ._launch import Launch, Source
from ._places import CPU, current_stream
from ._plan import VECTOR_BYTES, ProgramWriter, Site

#: It runs every block on one thread, and gives NaN for what is undefined.
_CHECKED_CPU = Target(CPU, is_checked=True)
_runners: weakref.WeakKeyDictionary[Source, dict[Hashable, _core.Runner | None]] = (
    weakref.WeakKeyDictionary()
)


class Facts(NamedTuple):
    """All that the code for a single launch is specialised on."""

    blocks: int
    has_aliases: bool
    #: Of each address and each integer: the largest power of two that divides it, as far as that
    #: matters.
    alignments: tuple[int, ...]


def _alignment(argument: Buffer | float) -> int:
    if isinstance(argument, Buffer):
        return argument.dtype.itemsize if argument.start % VECTOR_BYTES else VECTOR_BYTES
    return math.gcd(argument, VECTOR_BYTES) if isinstance(argument, int) else 1


def facts_of(launch: Launch, target: Target) -> Facts:
    # All launches that are too large to be split share their code.
    blocks = min(max(launch.blocks, 1), _core.blocks_each * target.multiprocessors)
    return Facts(blocks, launch.has_aliases(), tuple(map(_alignment, launch.arguments)))


def compile_single(source: Source, facts: Facts, place: str, target: Target) -> Executable:
    """It takes the kernel's arguments, the blocks, and on the CPU each buffer's elements.

    The program is made of the facts alone, so that the compiler can learn no others.
    """
    builder = _core.Builder()
    writer = ProgramWriter(builder, place)
    sizes = range(1 + sum(each.is_pointer for each in source.parameters) * (place == CPU))
    symbols = map(_core.Polynomial.symbol, sizes)
    count = builder.size_map(sizes, [next(symbols)])

    def take(position: int) -> _core.Value:
        parameter, alignment = source.parameters[position], facts.alignments[position]
        if not parameter.is_pointer:
            return writer.scalar(parameter, alignment if parameter.dtype.kind in "iub" else 1.0)
        site = Site(0 if facts.has_aliases else position, alignment, 2 * VECTOR_BYTES)
        if place != CPU:
            return writer.buffer(parameter, site)
        return writer.buffer(parameter, site, builder.size_map(sizes, [next(symbols), 1, 0]))

    def body() -> list[_core.Value]:
        arguments = list(map(take, range(len(source.parameters))))
        for _ in sizes:
            writer.size()
        writer.launch(source, facts.blocks, arguments, count)
        return []

    builder.program(body)
    return compile_program(builder, {place: target})


def _make_runner(executable: Executable, action: int | None) -> _core.Runner:
    actions = [action] * len(executable.steps)
    return _core.Runner(executable.core, actions, None, current_stream, int)


def gpu_runner(launch: Launch) -> _core.Runner:
    """It serves any launch with the same facts."""
    # Imported late, since the CPU needs no CUDA bindings.
    from ._device import device_named

    place = str(launch.device)
    target = device_named(place).target
    facts, runners = facts_of(launch, target), _runners.setdefault(launch.source, {})
    if not (runner := runners.get((place, facts))):
        executable = compile_single(launch.source, facts, place, target)
        runner = runners[place, facts] = _make_runner(executable, None)
    return runner


def target_runner(source: Source) -> _core.Runner | None:
    """On the CPU target. None for a kernel that only the executor can run, or can check."""
    runners = _runners.setdefault(source, {})
    if CPU not in runners and (source.is_open or source.core.can_rehearse()):
        facts = Facts(1, True, (1,) * len(source.parameters))
        with contextlib.suppress(*[Error] * (not source.is_open)):
            runners[CPU] = _make_runner(compile_single(source, facts, CPU, _CHECKED_CPU), 1)
    return runners.setdefault(CPU, None)


def run_on_cpu(launch: Launch, *, uses_executor: bool) -> None:
    try:
        _run_on_cpu(launch, uses_executor)
    finally:
        launch.source.after_cpu_run(launch)


def _run_on_cpu(launch: Launch, uses_executor: bool) -> None:
    source = launch.source
    runner = target_runner(source) if source.is_open and not uses_executor else None
    if not runner:
        source.plan_for_cpu()
        given = [(a.address, a.size) if isinstance(a, Buffer) else a for a in launch.arguments]
        runner = None if uses_executor or launch.has_aliases() else target_runner(source)
        # Before the CPU target runs, the executor makes its checks, but computes nothing.
        source.core.run(launch.blocks, given, runner is not None)
    if runner:
        lengths = [buffer.size // buffer.dtype.itemsize for _, buffer in launch.buffers()]
        runner.run([*launch.values(), *lengths])
