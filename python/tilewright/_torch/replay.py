"""`mode="reduce-overhead"`: a function's runs as CUDA graphs.

Results are new tensors at every call, as in the default mode, and nothing that a caller holds is
ever overwritten. `roles.py` says what becomes of each tensor, and `pools.py` where it lives.

Each address of a pinned argument needs its own graph. So one that keeps moving is *staged* instead,
which is to say copied to where the graph expects it.
"""

import functools
import logging
import warnings
from collections import Counter, OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import torch

from .. import _core
from .._linalg.function import Function, Number, Tensor
from .._places import CPU, ordinal_of
from .._runtime.dispatch import Dispatcher, Spare, Variant
from .._runtime.host import ALIGNMENT
from . import pools, promises
from .roles import RoleFinder, Roles

_log = logging.getLogger("tilewright")
#: The calls that a function remembers, with their graphs.
_MOST_KEPT = 256
#: The graphs of one call that may lend. While they all do, another copies its results out.
_MOST_LENDERS = 8
#: An argument of up to so many bytes is staged when it first moves, and a larger one after so many
#: moves that each called for another graph. An allocator takes a few steps to settle into a cycle.
_SMALL_BYTES, _MOST_MOVES = 1 << 20, 8
#: A graph makes room for the shapes that have been seen, up to so many times its own.
_MOST_GROWTH = 4


def _stays(tensor: Any) -> bool:
    """Whether it is likely to come again at its address."""
    base = tensor if tensor._base is None else tensor._base
    is_weight = isinstance(base, torch.nn.Parameter) or hasattr(base, "_dynamo_static_input_type")
    return is_weight or pools.is_lent(tensor)


def _storage_of(value: Any) -> int | None:
    is_strided = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return value.untyped_storage()._cdata if is_strided else None


class _Graph:
    def __init__(
        self, variant: Variant, roles: Roles, pool: pools.Pool, given: list[Any], shape: "_Shape"
    ) -> None:
        staged = shape.staged
        self.pool, self._staged = pool, staged
        self._run = _core.CapturedRun(variant.runner, roles.renewed, roles.deferred, roles.redone)
        tensors, kept = self._run.bind(given), [*roles.copied, *roles.lent, *roles.read]
        arguments = given.copy()
        values: dict[int, Any] = {}

        def record() -> None:
            for n in staged:
                arguments[n] = pools.empty_as(given[n])
            values.update(zip(kept, self._run.record(arguments, tensors, kept), strict=True))
            pool.make_room(shape.room())

        self._graph = pool.capture(record)
        self._handle = self._graph.raw_cuda_graph_exec()
        constants = {n: x for n, x in values.items() if not isinstance(x, torch.Tensor)}
        # A custom op may have returned its operand, which is not the pool's to lend.
        outside = {None, *map(_storage_of, given)}
        lent = [n for n in roles.lent if _storage_of(values[n]) not in outside]
        read = [n for n in roles.read if n not in constants]
        copied = list(set(values).difference(constants, lent, read))

        def left_in(slots: Sequence[int]) -> list[Any]:
            return pools.unowned([values[n] for n in slots])

        self._stages = pools.Copier(pools.unowned([arguments[n] for n in staged]))
        self._copies = pools.Copier(left_in(copied)) if copied else None
        self._loan = pools.Loan(left_in(lent), self._graph) if lent else None
        self._unchanging = [*constants.values(), *left_in(read)]
        self._run.expect([*copied, *lent, *constants, *read])

    def replay(self, arguments: list[Any]) -> list[Any]:
        values = self._run.bind(arguments)
        self._run.update(self._handle)
        if self._staged:
            self._stages.copy_in([arguments[n] for n in self._staged])
        self._graph.replay()
        if self._copies:
            values += self._copies.copy_out()
        if self._loan:
            values += self.pool.lend(self._loan)
        return self._run.finish(arguments, values + self._unchanging)


class _Graphs:
    """Those of one call. They differ only in their pools, and are captured as they are needed."""

    def __init__(self, variant: Variant, shape: "_Shape") -> None:
        self._variant, self._shape = variant, shape
        self._lenders: list[_Graph] = []
        self._copier: _Graph | None = None

    def choose(self, arguments: list[Any]) -> _Graph:
        shape = self._shape
        # A hook may read a saved tensor in another stream, and count on `record_stream`.
        if shape.lending.lent and not torch._C._autograd._top_saved_tensors_default_hooks(True):
            for graph in self._lenders:
                if graph.pool.is_free():
                    return graph
            if len(self._lenders) < _MOST_LENDERS:
                pool = shape.pools.to_lend_from()
                graph = _Graph(self._variant, shape.lending, pool, arguments, shape)
                self._lenders.append(graph)
                return graph
        if not self._copier:
            pool = shape.pools.shared
            self._copier = _Graph(self._variant, shape.copying, pool, arguments, shape)
        return self._copier


class _Shape:
    """The calls that differ only in their tensors' addresses, and in the kernels' scalars."""

    def __init__(
        self,
        copying: Roles,
        lending: Roles,
        memory: pools.Pools,
        arguments: Sequence[Any],
        room: Callable[[], int],
    ) -> None:
        #: Gives the bytes of a block that larger shapes are likely to need, or 0.
        self.room = room
        self.copying, self.lending, self.pools = copying, lending, memory
        self.pinned = [n for n in copying.pinned if isinstance(arguments[n], torch.Tensor)]
        self.staged: tuple[int, ...] = ()
        self._last = self._locate(arguments)
        self._seen = {self._last}
        self._moves: Counter[int] = Counter()

    def _locate(self, arguments: Sequence[Any]) -> tuple[int, ...]:
        return tuple([arguments[n].data_ptr() for n in self.pinned])

    def addresses(self, arguments: Sequence[Any], may_stage: Callable[[int], bool]) -> Hashable:
        """Of the pinned arguments, once those that have moved too often are staged."""
        addresses = self._locate(arguments)
        if addresses not in self._seen:
            moved = [
                n for n, a, b in zip(self.pinned, addresses, self._last, strict=True) if a != b
            ]
            self._moves.update(moved)
            for n in moved:
                is_due = self._moves[n] >= _MOST_MOVES or arguments[n].nbytes <= _SMALL_BYTES
                is_aligned = arguments[n].data_ptr() % ALIGNMENT == 0
                if is_due and is_aligned and may_stage(n) and not _stays(arguments[n]):
                    self.staged += (n,)
                    self.pinned.remove(n)
            addresses = self._locate(arguments)
            if len(self._seen) >= _MOST_KEPT:
                self._seen.clear()
            self._seen.add(addresses)
        self._last = addresses
        return addresses


def _explain(why: str) -> None:
    _log.warning("a graph is not replayed, since %s", why)


def _only_gpu(function: Function) -> int | None:
    """The GPU on which all its work is queued, if CUDA graphs could stand for that."""
    working = {name: each for name, each in function.opaques.items() if not each.is_view}
    places = {*function.places, *(each.place for each in working.values())}
    unsafe = [function.labels[name] for name, each in working.items() if not each.is_capturable]
    if places <= {CPU}:
        return None
    if not hasattr(torch.cuda.CUDAGraph, "raw_cuda_graph_exec"):
        _explain("this PyTorch is too old")
    elif len(places) > 1:
        _explain(f"it works on {' and '.join(sorted(places))}")
    elif unsafe:
        _explain(f"{unsafe[0]} cannot be captured")
    else:
        return ordinal_of(places.pop())
    return None


def _suits_graphs(value: Any, gpu: int) -> bool:
    if not isinstance(value, torch.Tensor):
        return not isinstance(value, list | tuple | torch.Generator)
    is_plain = type(value) in (torch.Tensor, torch.nn.Parameter) and promises.is_plain(value)
    return is_plain and not value.is_conj() and value.get_device() == gpu


def _keep(table: OrderedDict[Any, Any], key: Hashable, value: Any) -> None:
    table[key] = value
    if len(table) > _MOST_KEPT:
        table.popitem(last=False)


def _room_for(seen: Sequence[int], own: int) -> int:
    """Otherwise each larger shape would add a block to the pool, which cannot join the others."""
    return max((n for n in tuple(seen) if own < n <= _MOST_GROWTH * own), default=0)


class Replayer:
    """Runs as its dispatcher does, until a call comes a second time. That one is captured."""

    def __init__(
        self, function: Function, dispatcher: Dispatcher, gpu: int, first_saved: int
    ) -> None:
        self._function, self._dispatcher, self._gpu = function, dispatcher, gpu
        self._first_saved = first_saved
        arguments = list(enumerate(function.arguments))
        self._sizes = function.size_positions
        self._tokens = [n for n, x in arguments if not isinstance(x, Tensor | Number)]
        #: The variants that have one launch or op, which costs less than a graph's does.
        self._single: set[Variant] = set()
        #: The variants that have had a call which can be captured.
        self._tried: set[Variant] = set()
        #: None for those that cannot be captured.
        self._shapes: OrderedDict[Hashable, _Shape | None] = OrderedDict()
        self._calls: OrderedDict[Hashable, _Graphs] = OrderedDict()
        #: Of each shape, the bytes of the largest tensor in its pool.
        self._largest: deque[int] = deque(maxlen=_MOST_KEPT)

    def run(self, arguments: list[Any]) -> Sequence[Any]:
        variant = self._dispatcher.choose(arguments)
        if variant in self._single or torch._C._cuda_isCurrentStreamCapturing():
            return variant.runner.run(arguments)
        stream = torch._C._cuda_getCurrentRawStream(self._gpu)
        tokens = [_identify(arguments[n]) for n in self._tokens]
        key = variant, stream, *[arguments[n] for n in self._sizes], *tokens
        if key not in self._shapes:
            return self._try_out(key, variant, pools.of_stream(self._gpu, stream), arguments)
        if not (shape := self._shapes[key]):
            return variant.runner.run(arguments)
        with shape.pools.lock:
            call = self._identify_call(variant, shape, arguments)
            if not (graphs := self._calls.get(call)):
                _keep(self._calls, call, _Graphs(variant, shape))
                return variant.runner.run(arguments)
            self._calls.move_to_end(call)
            return graphs.choose(arguments).replay(arguments)

    def _identify_call(self, variant: Variant, shape: _Shape, arguments: list[Any]) -> Hashable:
        def may_stage(position: int) -> bool:
            """A write that must last would go to the copy."""
            is_updated = self._function.arguments[position] in self._function.updated
            return not is_updated and (position, Spare.FOR_GOOD) not in variant.consumed

        addresses = shape.addresses(arguments, may_stage)
        return shape, shape.staged, addresses

    def _try_out(
        self, key: Hashable, variant: Variant, memory: pools.Pools, arguments: list[Any]
    ) -> Sequence[Any]:
        """The first run warms PyTorch's ops up, and shows whether any waits for the GPU."""
        function, executable = self._function, variant.executable
        finder = RoleFinder(function, executable)
        if len(finder.working) <= 1:
            self._single.add(variant)
            return variant.runner.run(arguments)
        copying, lending = finder.find(len(executable.results)), finder.find(self._first_saved)
        suits = all(_suits_graphs(arguments[n], self._gpu) for n in copying.pinned)
        self._largest.append(variant.runner.largest(arguments, copying.pooled))
        room = functools.partial(_room_for, self._largest, self._largest[-1])
        shape = _Shape(copying, lending, memory, arguments, room) if suits else None
        call = shape and self._identify_call(variant, shape, arguments)
        mode = torch._C._cuda_get_sync_debug_mode()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch._C._cuda_set_sync_debug_mode(mode or 1)
            try:
                results = variant.runner.run(arguments)
            finally:
                torch._C._cuda_set_sync_debug_mode(mode)
        waits = any("called a synchronizing" in str(each.message) for each in caught)
        for each in caught:
            if mode or "ynchroniz" not in str(each.message):
                warnings.warn_explicit(each.message, each.category, each.filename, each.lineno)
        # A result that is an argument is passed on as it is.
        count = len(function.arguments)
        made = (x for slot, x in zip(executable.results, results, strict=True) if slot >= count)
        suits = suits and all(_suits_graphs(x, self._gpu) for x in made)
        if (waits or not suits) and None not in self._shapes.values():
            _explain("it waits for the GPU" if waits else "a tensor is not a plain one of its GPU")
        _keep(self._shapes, key, shape if suits and not waits else None)
        if shape:
            _keep(self._calls, call, _Graphs(variant, shape))
            if variant not in self._tried:
                # Graphs have pools of their own. What this run has left in the allocator's cache
                # would never be given back, once a small tensor that lasts was placed in it.
                self._tried.add(variant)
                torch.cuda.empty_cache()
        return results


def _identify(token: Any) -> Hashable:
    """All of a token that a graph depends on, but for its address."""
    if isinstance(token, torch.Tensor):
        return (
            (token.shape, token.stride(), token.data_ptr() % ALIGNMENT)
            if promises.is_plain(token)
            else None
        )
    return repr(token) if isinstance(token, int | float | complex) else id(token)


def replaying(
    function: Function, dispatcher: Dispatcher, first_saved: int
) -> Callable[[list[Any]], Sequence[Any]]:
    """The results from `first_saved` on are only for the backward graph."""
    gpu = _only_gpu(function)
    return dispatcher.run if gpu is None else Replayer(function, dispatcher, gpu, first_saved).run
