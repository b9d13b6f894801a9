"""Launches that run at once on a GPU."""

import copy
import math
import weakref
from collections.abc import Hashable
from typing import NamedTuple

from . import _core
from ._binding import BoundGrid, zero_counters
from ._buffers import Buffer
from ._code import Target
from ._device import device_named
from ._driver import call, driver
from ._launch import Launch, Source
from ._plan import VECTOR_BYTES, Plan, compile_plan, describe, given_values

_plans: weakref.WeakKeyDictionary[Source, dict[Hashable, Plan]] = weakref.WeakKeyDictionary()


class _Facts(NamedTuple):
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


def _stand_in(launch: Launch, facts: _Facts) -> Launch:
    """A launch that is made of the facts alone, so that the compiler can learn no others."""
    result = copy.copy(launch)
    result.blocks, result.arguments = facts.blocks, []
    size = 2 * VECTOR_BYTES
    for n, parameter in enumerate(launch.source.parameters):
        alignment = facts.alignments[n]
        if parameter.is_pointer:
            start = alignment + (0 if facts.has_aliases else 2 * size * n)
            result.arguments.append(Buffer(parameter.dtype, size, start, None, None))
        else:
            result.arguments.append(alignment if parameter.dtype.kind in "iub" else 1.0)
    return result


def plan_for(launch: Launch, blocks: int, target: Target) -> Plan:
    facts = _Facts(blocks, launch.has_aliases(), tuple(map(_alignment, launch.arguments)))
    plans = _plans.setdefault(launch.source, {})
    if (target, facts) not in plans:
        text = describe([_stand_in(launch, facts)], shares_pointers=False)
        plans[target, facts] = compile_plan(text, target, fuse=False, is_recorded=False)
    return plans[target, facts]


def run(launch: Launch) -> None:
    device = device_named(str(launch.device))
    # All launches that are too large to be split share one plan.
    blocks = min(max(launch.blocks, 1), _core.blocks_each * device.target.multiprocessors)
    plan = plan_for(launch, blocks, device.target)
    device.load(plan.codes)
    if not launch.blocks:
        return
    with device.current():
        stream, workspace = device.stream(), 0
        if plan.workspace:
            workspace = int(call(driver.cuMemAllocAsync, plan.workspace, stream))
        try:
            if plan.counters:
                zero_counters(plan, workspace, stream)
            grid = BoundGrid(device, plan.grids[0], given_values([launch]), workspace)
            sizes = (grid.blocks // blocks * launch.blocks, 1, 1, grid.code.threads, 1, 1)
            shared = grid.code.shared_bytes
            call(driver.cuLaunchKernel, grid.function, *sizes, shared, stream, grid.arguments, 0)
        finally:
            if workspace:
                call(driver.cuMemFreeAsync, workspace, stream)
