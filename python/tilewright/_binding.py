"""Readying a plan's grids and workspace for the driver."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._code import Code
from ._device import Device
from ._driver import call, driver
from ._plan import Grid, Plan


def zero_counters(plan: Plan, workspace: int, stream: Any) -> None:
    """The plan must have some. Needs a current context."""
    counters = workspace + plan.workspace - plan.counters
    call(driver.cuMemsetD8Async, counters, 0, plan.counters, stream)


class BoundGrid:
    """A loaded grid with its arguments, as the driver takes them. Needs a current context."""

    def __init__(
        self, device: Device, grid: Grid, given: Sequence[np.ndarray[Any, Any]], workspace: int
    ) -> None:
        assert grid.code
        self.code: Code = grid.code
        self.function = device.functions[grid.code.source]
        self.blocks = sum(part.blocks for part in grid.parts)
        values = [
            np.array(workspace + each.offset, np.uint64)
            if each.given is None
            else given[each.given]
            for part in grid.parts
            for each in part.arguments
        ]
        if len(grid.parts) > 1:
            values += [np.array(part.blocks, np.uint32) for part in grid.parts]
        for each in grid.code.maps:
            scale = 1 if each.stride_parameter is None else int(values[each.stride_parameter])
            description = device.describe_matrix(
                int(values[each.pointer]),
                each.stride_factor * scale,
                each.element_bytes,
                each.box_rows,
            )
            values.append(np.frombuffer(description, np.uint8))
        self._values = values
        self._addresses = np.array([value.ctypes.data for value in values], np.uint64)
        self.arguments = self._addresses.ctypes.data
