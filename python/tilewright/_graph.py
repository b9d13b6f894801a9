"""A plan as one CUDA graph."""

from collections.abc import Sequence
from typing import Any

from . import _lifetimes
from ._binding import BoundGrid, zero_counters
from ._device import Device
from ._driver import call, driver
from ._launch import Launch
from ._plan import Plan, given_values


class _Memory:
    """All that a graph's kernels touch: the launches' tensors, and a workspace."""

    def __init__(self, device: Device, plan: Plan, launches: Sequence[Launch]) -> None:
        self._launches = launches
        self.workspace = device.allocate(self, plan.workspace)
        if plan.counters:
            zero_counters(plan, self.workspace, device.side_stream)
            call(driver.cuStreamSynchronize, device.side_stream)


class Graph:
    """Its memory lasts as long as it does, or any graph that it was captured in."""

    def __init__(self, device: Device, plan: Plan, launches: Sequence[Launch]) -> None:
        self._device, given = device, given_values(launches)
        device.load(plan.codes)
        with device.aside():
            memory = _Memory(device, plan, launches)
            self._graph = device.tie(self, call(driver.cuGraphCreate, 0), driver.cuGraphDestroy)
            self._holder = _lifetimes.keep(self._graph, memory)
            nodes: list[Any] = []
            for grid in plan.grids:
                bound = BoundGrid(device, grid, given, memory.workspace)
                nodes.append(self._add_node(bound, [nodes[position] for position in grid.after]))
            self._executable = device.tie(
                self, call(driver.cuGraphInstantiate, self._graph, 0), driver.cuGraphExecDestroy
            )

    def _add_node(self, grid: BoundGrid, after: list[Any]) -> Any:
        parameters = driver.CUDA_KERNEL_NODE_PARAMS()
        parameters.func = grid.function
        parameters.gridDimX, parameters.gridDimY, parameters.gridDimZ = grid.blocks, 1, 1
        parameters.blockDimX, parameters.blockDimY, parameters.blockDimZ = grid.code.threads, 1, 1
        parameters.sharedMemBytes = grid.code.shared_bytes
        parameters.kernelParams = grid.arguments
        if len(after) != 1 or self._device.target.arch != "sm_90":
            return call(driver.cuGraphAddKernelNode, self._graph, after, len(after), parameters)
        # The kernel may start early, and does its own waiting.
        node = call(driver.cuGraphAddKernelNode, self._graph, [], 0, parameters)
        edge = driver.CUgraphEdgeData()
        edge.from_port = driver.CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC
        edge.type = driver.CUgraphDependencyType.CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC
        call(driver.cuGraphAddDependencies, self._graph, after, [node], [edge], 1)
        return node

    def replay(self) -> None:
        with self._device.current():
            stream = self._device.stream()
            status, _, outer, tips, _, count = call(driver.cuStreamGetCaptureInfo, stream)
            if status != driver.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_ACTIVE:
                call(driver.cuGraphLaunch, self._executable, stream)
                return
            # A graph cannot be launched into a capture, but it can become part of one.
            child = call(driver.cuGraphAddChildGraphNode, outer, tips, count, self._graph)
            call(driver.cuGraphRetainUserObject, outer, self._holder, 1, 0)
            flags = driver.CUstreamUpdateCaptureDependencies_flags
            replace = flags.CU_STREAM_SET_CAPTURE_DEPENDENCIES
            call(driver.cuStreamUpdateCaptureDependencies, stream, [child], None, 1, replace)
