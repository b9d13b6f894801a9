"""Launches that run at once on a GPU."""

import weakref
from collections.abc import Hashable

from . import _core
from ._binding import BoundGrid, zero_counters
from ._buffers import Buffer
from ._device import Device, device_named
from ._driver import call, driver
from ._launch import Launch, Source
from ._plan import Plan, compile_plan, describe, given_values

_plans: weakref.WeakKeyDictionary[Source, dict[Hashable, Plan]] = weakref.WeakKeyDictionary()


def _plan_for(launch: Launch, device: Device, blocks: int) -> Plan:
    """The key holds all that the code for a single launch may rely on."""
    is_aligned = tuple(
        each.start % 16 == 0
        if isinstance(each, Buffer)
        else isinstance(each, int) and each % 8 == 0
        for each in launch.arguments
    )
    key = (device, blocks, launch.has_aliases(), is_aligned)
    plans = _plans.setdefault(launch.source, {})
    if key not in plans:
        text = describe([launch], blocks, shares_pointers=False)
        plan = compile_plan(text, device.target, fuse=False, is_recorded=False)
        device.load(plan.codes)
        plans[key] = plan
    return plans[key]


def run(launch: Launch) -> None:
    device = device_named(str(launch.device))
    # All launches that are too large to be split share one plan.
    blocks = min(max(launch.blocks, 1), _core.blocks_each * device.target.multiprocessors)
    plan = _plan_for(launch, device, blocks)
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
