"""How each tensor of a call gets into a CUDA graph, or out of it.

A graph works at fixed addresses, but results must be new tensors at every call, as in the default
mode. Our kernels' nodes can be given other addresses. Those of PyTorch's ops cannot.

| A tensor | Its role |
| --- | --- |
| An argument that only our kernels touch | None. Their nodes are bound to it again. |
| An argument that PyTorch's ops touch | *Pinned*: each address of it has its own graph. |
| A result that only our kernels touch | *Renewed*: allocated for each call, and bound again. |
| A result that PyTorch's ops touch | *Copied* out of the graph's pool. |
| A result that is stored over an argument | None. It is a view of that argument. |
| A result that is only saved for the backward graph | *Lent*: it stays in the pool. |

If the last op is PyTorch's, such as a language model's last matmul, it is *deferred*: it runs after
each replay and not in the graph, so that its results need no copy.
"""

from collections.abc import Sequence
from typing import NamedTuple

from .._compiler import Allocate, Call, Executable, Grid
from .._linalg.function import Function, Tensor


class Roles(NamedTuple):
    """Values are named by their slots, and steps by their positions."""

    pinned: Sequence[int]
    #: Steps that allocate.
    renewed: Sequence[int]
    copied: Sequence[int]
    lent: Sequence[int]
    #: The steps that the graph leaves out: the deferred op, and the views of its results.
    deferred: Sequence[int]
    #: The steps that follow each replay: the deferred op, and the views that it or a result needs.
    redone: Sequence[int]
    #: What those read where the graph left it.
    read: Sequence[int]
    #: The tensors that may be made in the graph's pool, other than its workspace.
    pooled: Sequence[int]


class RoleFinder:
    def __init__(self, function: Function, executable: Executable) -> None:
        self._steps, self._results = executable.steps, executable.results
        self._arguments = set(range(len(function.arguments)))
        self._calls = {n: x for n, x in enumerate(self._steps) if isinstance(x, Call)}
        self._opaques = {n: function.opaques[x.name] for n, x in self._calls.items()}
        #: The positions of the steps that do work on the GPU.
        self.working = [
            n
            for n, step in enumerate(self._steps)
            if isinstance(step, Grid) or (n in self._calls and not self._opaques[n].is_view)
        ]
        #: A tensor that is stored over an argument is a view of it too.
        self._bases = {
            step.slot: step.over
            for step in self._steps
            if isinstance(step, Allocate) and step.over is not None and step.over in self._arguments
        }
        self._tensors: set[int] = set()
        for n, call in self._calls.items():
            operands = zip(call.operands, self._opaques[n].operands, strict=True)
            self._tensors.update(slot for slot, value in operands if isinstance(value, Tensor))
            if self._opaques[n].is_view:
                self._bases |= dict.fromkeys(call.results, self._base(call.operands[0]))
        # A kernel that reads a view which PyTorch took cannot follow its base to a new address.
        launched = {slot for grid in executable.grids for slot in grid.arguments}
        called = {
            slot for n in self.working if n in self._calls for slot in self._calls[n].operands
        }
        self._fixed = set(map(self._base, called | (launched & self._bases.keys())))

    def _base(self, slot: int) -> int:
        return self._bases.get(slot, slot)

    def _find_lent(self, first_saved: int) -> set[int]:
        """The saved results that share memory with no argument, and with no other result."""
        taken = self._arguments.union(map(self._base, self._results[:first_saved]))
        return {slot for slot in self._results[first_saved:] if self._base(slot) not in taken}

    def _find_deferred(self, lent: set[int]) -> list[int]:
        if not self.working or (last := self.working[-1]) not in self._calls:
            return []
        call, opaque = self._calls[last], self._opaques[last]
        reads_tensors = set(map(self._base, call.operands)) <= self._arguments | self._tensors
        is_lent = not set(call.results).isdisjoint(map(self._base, lent))
        if opaque.aliases or is_lent or not reads_tensors:
            return []
        views = (n for n in self._calls if n > last)
        return [last, *(n for n in views if self._base(self._calls[n].operands[0]) in call.results)]

    def find(self, first_saved: int) -> Roles:
        """The results from `first_saved` on may be lent."""
        lent = self._find_lent(first_saved)
        deferred = self._find_deferred(lent)
        returned, redone = set(self._results) - lent, []
        read: set[int] = set()
        for n, call in reversed(self._calls.items()):
            is_view = self._opaques[n].is_view
            if is_view and not returned.isdisjoint(call.results):
                returned.update(call.operands)
            elif n in deferred or (is_view and not read.isdisjoint(call.results)):
                read.update(call.operands)
            else:
                continue
            redone.append(n)
        given = self._arguments.union(*(self._calls[n].results for n in redone))
        made = {n: x.slot for n, x in enumerate(self._steps) if isinstance(x, Allocate)}
        over = {n: slot for n, slot in made.items() if slot in returned and slot in self._bases}
        given.update(over.values())
        returned -= given
        renewed = {n: x for n, x in made.items() if x in returned and x not in self._fixed}
        called = (x for n in self.working if n in self._calls for x in self._calls[n].results)
        return Roles(
            pinned=sorted(self._fixed & self._arguments),
            renewed=list(renewed),
            copied=sorted(returned.difference(renewed.values())),
            lent=sorted(lent),
            deferred=deferred,
            redone=sorted([*redone, *over]),
            read=sorted(read - given - returned - lent),
            pooled=sorted({*made.values(), *called} - given - set(renewed.values())),
        )
