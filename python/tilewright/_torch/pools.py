"""The memory of CUDA graphs, and the ways in which tensors pass into it and out of it.

A graph works at fixed addresses, in a *pool* of PyTorch's allocator. The graphs that are replayed
in one stream never run at once, so they can share a pool, unless something in it must outlive a
replay. The tensors that a forward graph saves for its backward one must. They are *lent*: the
caller gets tensors that point into the pool, and no graph of that pool runs until all are gone.

    a = f(x)        # replays in pool 1, which is now lent
    b = f(y)        # so this needs a graph in pool 2
    a.backward()    # autograd drops what was saved, and pool 1 is free again

Nothing here knows of autograd. It only counts who refers to the memory, so `retain_graph`, or a
backward pass that never comes, just makes a loan last longer.
"""

import functools
import gc
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch

from .._linalg.sizes import is_dense

#: The attribute by which a lent storage keeps its graph, and so its pool, alive.
_LENDER = "_tilewright_lender"
#: The one that refers to its loan, weakly.
_LOAN = "_tilewright_loan"


def unowned(tensors: Sequence[Any]) -> list[Any]:
    """Tensors on the same memory, which the pool may hand to other graphs once these are gone."""
    storages = {
        each._cdata: torch._C._construct_storage_from_data_pointer(
            each.data_ptr(), each.device, each.nbytes()
        )
        for each in (x.untyped_storage() for x in tensors)
    }
    return [
        x.new_empty(0).set_(
            storages[x.untyped_storage()._cdata], x.storage_offset(), x.shape, x.stride()
        )
        for x in tensors
    ]


def empty_as(tensor: Any) -> Any:
    """Unlike `empty_like`, it keeps strides that leave gaps or overlap."""
    return tensor.new_empty_strided(tensor.shape, tensor.stride())


def _span(tensor: Any) -> Any:
    """All of its memory from the first element to the last, as a vector."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    length = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    return tensor.as_strided((length,), (1,))


class Copier:
    """Copies between some tensors of a pool and others with their layouts, in few launches."""

    def __init__(self, inside: Sequence[Any]) -> None:
        self._inside = inside
        # One launch takes many tensors only if they are dense and have one dtype.
        groups = defaultdict(list)
        for n, x in enumerate(inside):
            groups[x.dtype, is_dense(tuple(x.shape), x.stride())].append(n)
        self._groups = [
            (positions, is_whole, self._pick(inside, positions, is_whole))
            for (_, is_whole), positions in groups.items()
        ]

    @staticmethod
    def _pick(tensors: Sequence[Any], positions: Sequence[int], is_whole: bool) -> list[Any]:
        return [tensors[n] if is_whole else _span(tensors[n]) for n in positions]

    def copy_in(self, tensors: Sequence[Any]) -> None:
        for positions, is_whole, inside in self._groups:
            torch._foreach_copy_(inside, self._pick(tensors, positions, is_whole))

    def copy_out(self) -> list[Any]:
        tensors = list(map(empty_as, self._inside))
        for positions, is_whole, inside in self._groups:
            torch._foreach_copy_(self._pick(tensors, positions, is_whole), inside)
        return tensors


class Loan:
    """The tensors that a graph leaves in its pool at each replay. They must be `unowned`."""

    def __init__(self, tensors: Sequence[Any], graph: Any) -> None:
        self._tensors = tensors
        self._storages = [x.untyped_storage() for x in tensors]
        for storage in self._storages:
            setattr(storage, _LENDER, graph)
            setattr(storage, _LOAN, weakref.ref(self))
        self._handles = list({storage._cdata for storage in self._storages})
        self._idle_counts = self._count_users()

    def _count_users(self) -> list[int]:
        return list(map(torch._C._storage_Use_Count, self._handles))

    def is_out(self) -> bool:
        """Whether a tensor that was lent is alive, or any view of one."""
        return self._count_users() != self._idle_counts

    def count_borrowers(self, storage: Any) -> int:
        """The tensors that are out on one of its storages."""
        idle = self._idle_counts[self._handles.index(storage._cdata)]
        return int(torch._C._storage_Use_Count(storage._cdata)) - idle

    def new_tensors(self) -> list[Any]:
        return list(map(torch.Tensor.detach, self._tensors))


def is_lent(tensor: Any) -> bool:
    return hasattr(tensor.untyped_storage(), _LENDER)


def is_sole_borrower(tensor: Any) -> bool:
    """Of a tensor that is lent: whether it is known to be the only one out on its memory."""
    storage = tensor.untyped_storage()
    loan: Loan | None = getattr(storage, _LOAN)()
    return loan is not None and loan.count_borrowers(storage) == 1


class Pool:
    def __init__(self, gpu: int) -> None:
        self._gpu = gpu
        #: The stream in which its graphs are captured.
        self._side: Any = None
        self._graphs: weakref.WeakSet[Any] = weakref.WeakSet()
        self._loan: Loan | None = None

    def is_free(self) -> bool:
        return not (self._loan and self._loan.is_out())

    def lend(self, loan: Loan) -> list[Any]:
        self._loan = loan
        return loan.new_tensors()

    def make_room(self, size: int) -> None:
        """During a capture: leaves it a free block of so many bytes."""
        torch.empty(size, dtype=torch.uint8, device=self._gpu)

    def capture(self, run: Callable[[], None]) -> Any:
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        sibling = next(iter(self._graphs), None)
        # cuBLAS keeps a workspace for each stream, which it takes from the first graph's pool.
        # No other pool may use that, since PyTorch can give it back at any time.
        if not sibling:
            self._side = torch.cuda.Stream(self._gpu)
        outer = torch.cuda.current_stream(self._gpu)
        self._side.wait_stream(outer)
        # A collection could destroy another graph, which would end the capture.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with torch.cuda.stream(self._side):
                graph.capture_begin(sibling and sibling.pool(), capture_error_mode="thread_local")
                try:
                    run()
                finally:
                    graph.capture_end()
                graph.instantiate()
        finally:
            if was_collecting:
                gc.enable()
        outer.wait_stream(self._side)
        self._graphs.add(graph)
        return graph


class Pools:
    """Those of the graphs that are replayed in one stream. Whoever uses them holds `lock`."""

    def __init__(self, gpu: int) -> None:
        self.lock = threading.RLock()
        self._gpu = gpu
        #: For all the graphs that lend nothing.
        self.shared = Pool(gpu)
        #: Each lives as long as one of its graphs does.
        self._lending: list[weakref.ref[Pool]] = []

    def to_lend_from(self) -> Pool:
        """The oldest that is free, or else a new one."""
        self._lending = [each for each in self._lending if each()]
        for each in self._lending:
            if (pool := each()) and pool.is_free():
                return pool
        pool = Pool(self._gpu)
        self._lending.append(weakref.ref(pool))
        return pool


@functools.cache
def of_stream(gpu: int, handle: int) -> Pools:
    return Pools(gpu)
