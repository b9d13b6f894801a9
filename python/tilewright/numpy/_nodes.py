"""Values. One never changes, but it may not have been computed yet.

The exception is a *shared* one, whose memory another library may write to. That is never an operand
of an operation, and no copy of it is kept.
"""

import functools
import math
import weakref
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _placement
from .._linalg.function import Decision
from .._placement import Machine, Site
from .._places import CPU
from .._settings import Limits
from . import _lowering
from ._gpu import DeviceArray
from ._memory import Memory
from ._types import DType, NumPyArray, Shape
from ._views import Reshape, Select, Step, pair_axes

Operand: TypeAlias = "Node | int | float"


choose = functools.lru_cache(maxsize=1024)(_placement.choose)


class Operation:
    """One call of the user's, which may make several nodes."""

    def __init__(self, name: str, volume: int, limits: Limits, machine: Machine) -> None:
        self.name = name
        self._grounds = volume, limits, machine
        self.site: Site = choose(volume, limits, machine)

    def decision(self) -> Decision:
        site = self.site
        return Decision(site.threads, site.ranks, site.setting, _placement.justify(*self._grounds))


class Node:
    """Most fields are left at the class's defaults, which makes one cheap to build."""

    #: The elements, once they are stored. The second of the two is a copy.
    host: NumPyArray | None = None
    device: DeviceArray | None = None
    #: Where they are first stored.
    place = CPU
    #: The memory is someone else's too, so it is never written.
    is_borrowed = False
    #: Each gives something other than None for as long as another library may write to the memory.
    loans: Sequence[Callable[[], object]] = ()
    #: An object of NumPy's has one of the loans, and must see our writes.
    is_pinned = False
    #: The node in whose memory its elements lie, if NumPy made it as a view of that.
    lender: "Node | None" = None
    #: Of the elements, once ranks have had to compare them.
    digest: bytes | None = None

    #: Until it is stored: a function of `_lowering` with its constants, and its arguments.
    op: tuple[Any, ...] | None = None
    operands: Sequence[Operand] = ()
    sizes: Shape = ()
    operation: Operation | None = None
    #: A view is never stored, and is computed wherever it is read.
    step: Step | None = None
    #: At least the number of nodes that computing it takes.
    weight = 0
    #: The array whose value it is.
    holder: "weakref.ref[Any] | None" = None
    #: It was computed on the way to something else.
    was_computed = False
    #: It must run exactly once.
    is_collective = False
    #: It is this rank's term of a sum over ranks.
    is_partial = False

    def __init__(self, shape: Shape, dtype: DType) -> None:
        self.shape, self.dtype = shape, dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_held(self) -> bool:
        return self.holder is not None and self.holder() is not None

    @property
    def is_shared(self) -> bool:
        return bool(self.loans) and any(loan() is not None for loan in self.loans)

    @property
    def steps(self) -> list[Step]:
        """Those that lead from its source to it."""
        node: Any = self
        steps = []
        while node.step:
            steps.append(node.step)
            node = node.operands[0]
        return steps[::-1]

    @property
    def source(self) -> "Node":
        """What it is a view of, or itself."""
        node: Any = self
        while node.step:
            node = node.operands[0]
        source: Node = node
        return source

    def lend(self, loan: object) -> None:
        """It is shared for as long as that lives."""
        self.loans = [*(each for each in self.loans if each() is not None), weakref.ref(loan)]

    def store(self, memory: Memory) -> None:
        if isinstance(memory, np.ndarray):
            self.host = memory
        else:
            self.device, self.place = memory, memory.place
        self.op, self.operands, self.weight = None, (), 0

    def view(self, step: Step) -> "Node":
        if 0 in step.shape:
            return stored(np.empty(step.shape, self.dtype))
        if step.shape == self.shape and step in (Reshape(self.shape), Select.whole(self.shape)):
            return self
        node = Node(step.shape, self.dtype)
        if isinstance(step, Reshape):
            node.op = _lowering.reshape, pair_axes(self.shape, step.shape)
        else:
            node.sizes, strides, axes = step.pattern()
            node.op = _lowering.select, strides, axes
        node.step, node.operands = step, (self,)
        node.place, node.weight = self.place, self.weight + 1
        return node

    def along(self, axis: int, pick: range) -> "Node":
        return self.view(Select.whole(self.shape).along(axis, pick))


def stored(memory: Memory, *, is_borrowed: bool = False) -> Node:
    node = Node(memory.shape, memory.dtype)
    node.store(memory)
    node.is_borrowed = is_borrowed
    return node


def pending(
    operation: Operation,
    op: tuple[Any, ...],
    operands: Sequence[Operand],
    shape: Shape,
    dtype: DType,
    sizes: Shape = (),
) -> Node:
    node, weight = Node(shape, dtype), 1
    for operand in operands:
        if type(operand) is Node:
            weight += operand.weight
    node.op, node.operands, node.sizes, node.weight = op, operands, sizes, weight
    node.operation, node.place = operation, operation.site.place
    return node
