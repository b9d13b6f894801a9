"""`mode="reduce-overhead"`: a function's runs as CUDA graphs.

Results are new tensors at every call, as in the default mode, and nothing that a caller holds is
ever overwritten. To that end a tensor is treated in one of three ways:

- If only our kernels touch it, their nodes are *bound again* to its new address.
- An argument that one of PyTorch's ops reads is *pinned*: each address of it has its own graph. One
  that keeps moving is *staged* instead, which is to say copied to where the graph expects it.
- A result that one of PyTorch's ops touches is made in the graph's pool, and copied out.

So nothing in a pool outlives a replay, and all the graphs of a stream can share one.
"""

import gc
import logging
import threading
import warnings
import weakref
from collections import Counter, OrderedDict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import torch

from .. import _core
from .._compiler import Allocate, Call, Executable
from .._linalg.function import Function, Number, Opaque, Tensor
from .._places import CPU, current_stream, ordinal_of
from .._runtime.dispatch import Dispatcher, Variant
from .._runtime.host import ALIGNMENT
from . import promises

_log = logging.getLogger("tilewright")
#: The graphs that a function keeps, and the calls that it remembers having seen once.
_MOST_KEPT = 256
#: An argument of up to so many bytes is staged when it first moves, and a larger one after so many.
_SMALL_BYTES, _MOST_MOVES = 1 << 20, 3


class _Roles(NamedTuple):
    """What becomes of an executable's slots."""

    pinned: Sequence[int]
    #: The allocations that are made anew for each call, by their positions among the steps.
    renewed: dict[int, int]
    copied: Sequence[int]
    #: The views that results need, which are taken again for each call.
    views: Sequence[tuple[Call, Opaque]]


def _find_roles(function: Function, executable: Executable) -> _Roles:
    calls = [(x, function.opaques[x.name]) for x in executable.steps if isinstance(x, Call)]
    touched = {slot for call, opaque in calls if not opaque.is_view for slot in call.operands}
    launched = {slot for grid in executable.grids for slot in grid.arguments}
    needed, views = set(executable.results), []
    for call, opaque in reversed(calls):
        if opaque.is_view and not (touched | launched).isdisjoint(call.results):
            touched.add(call.operands[0])
        if opaque.is_view and not needed.isdisjoint(call.results):
            needed.update(call.operands)
            views.append((call, opaque))
    needed.difference_update(slot for call, _ in views for slot in call.results)
    count = len(function.arguments)
    renewed = {
        position: step.slot
        for position, step in enumerate(executable.steps)
        if isinstance(step, Allocate) and step.slot in needed and step.slot not in touched
    }
    copied = [slot for slot in needed.difference(renewed.values()) if slot >= count]
    return _Roles(sorted(slot for slot in touched if slot < count), renewed, copied, views[::-1])


def _span(tensor: Any) -> Any:
    """All of its memory from the first element to the last, as a vector."""
    steps = zip(tensor.shape, tensor.stride(), strict=True)
    length = 1 + sum((size - 1) * stride for size, stride in steps) if tensor.numel() else 0
    return tensor.as_strided((length,), (1,))


def _unowned(vector: Any) -> Any:
    """The same memory, which its pool may now hand to other graphs."""
    storage = torch._C._construct_storage_from_data_pointer(
        vector.data_ptr(), vector.device, vector.nbytes
    )
    return vector.new_empty(0).set_(storage, 0, vector.shape, (1,))


def _is_weight(tensor: Any) -> bool:
    base = tensor if tensor._base is None else tensor._base
    return isinstance(base, torch.nn.Parameter) or hasattr(base, "_dynamo_static_input_type")


class _Pool:
    """For the graphs that are replayed in one stream."""

    def __init__(self, gpu: int) -> None:
        self.lock = threading.RLock()
        self.stream = torch.cuda.Stream(gpu)
        self.graphs: weakref.WeakSet[Any] = weakref.WeakSet()

    def capture(self, run: Callable[[], None]) -> Any:
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        sibling = next(iter(self.graphs), None)
        outer = torch.cuda.current_stream(self.stream.device)
        self.stream.wait_stream(outer)
        # A collection could destroy another graph, which would end the capture.
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            with torch.cuda.stream(self.stream):
                graph.capture_begin(sibling and sibling.pool(), capture_error_mode="thread_local")
                try:
                    run()
                finally:
                    graph.capture_end()
                graph.instantiate()
        finally:
            if was_collecting:
                gc.enable()
        outer.wait_stream(self.stream)
        self.graphs.add(graph)
        return graph


_pools: dict[tuple[int, int], _Pool] = {}


class _Graph:
    def __init__(
        self, variant: Variant, roles: _Roles, pool: _Pool, given: list[Any], staged: Sequence[int]
    ) -> None:
        self._roles, self._results, self._staged = roles, variant.executable.results, staged
        self._run = _core.CapturedRun(variant.runner, list(roles.renewed))
        #: Where each staged argument is expected, and where each result is left, with its layout.
        self._stages: list[Any] = []
        self._left: dict[int, tuple[Any, Sequence[int], Sequence[int]]] = {}
        self._constants: dict[int, Any] = {}
        tensors = self._run.bind(given)

        def record() -> None:
            arguments = given.copy()
            for n in staged:
                stage = torch.empty_like(_span(given[n]))
                arguments[n] = stage.as_strided(given[n].shape, given[n].stride())
                self._stages.append(_unowned(stage))
            values = self._run.record(arguments, tensors, roles.copied)
            for slot, x in zip(roles.copied, values, strict=True):
                if isinstance(x, torch.Tensor):
                    self._left[slot] = _unowned(_span(x)), x.shape, x.stride()
                else:
                    self._constants[slot] = x

        self._graph = pool.capture(record)
        self._handle = self._graph.raw_cuda_graph_exec()

    def replay(self, arguments: list[Any]) -> list[Any]:
        values = dict(zip(self._roles.renewed.values(), self._run.bind(arguments), strict=True))
        self._run.update(self._handle)
        if self._staged:
            torch._foreach_copy_(self._stages, [_span(arguments[n]) for n in self._staged])
        self._graph.replay()
        if self._left:
            for slot, (left, shape, strides) in self._left.items():
                values[slot] = left.new_empty_strided(shape, strides)
            sources = [left for left, _, _ in self._left.values()]
            spans = [
                values[slot].as_strided(x.shape, (1,))
                for slot, x in zip(self._left, sources, strict=True)
            ]
            torch._foreach_copy_(spans, sources)
        values |= self._constants
        count = len(arguments)
        for (_, operands, results), opaque in self._roles.views:
            made = opaque.run(*[arguments[n] if n < count else values[n] for n in operands])
            values.update(zip(results, made if opaque.gives_sequence else [made], strict=True))
        results = [arguments[n] if n < count else values[n] for n in self._results]
        arguments.clear()
        return results


class _Shape:
    """The calls that differ only in their tensors' addresses, and in the kernels' scalars."""

    def __init__(self, roles: _Roles, arguments: Sequence[Any]) -> None:
        self.roles = roles
        self.pinned = [n for n in roles.pinned if isinstance(arguments[n], torch.Tensor)]
        self.staged: tuple[int, ...] = ()
        self._last: list[int] = [arguments[n].data_ptr() for n in self.pinned]
        self._moves: Counter[int] = Counter()

    def addresses(self, arguments: Sequence[Any], may_stage: Callable[[int], bool]) -> list[int]:
        """Of the pinned arguments, once those that have moved too often are staged."""
        addresses = [arguments[n].data_ptr() for n in self.pinned]
        if addresses != self._last:
            moved = [
                n for n, a, b in zip(self.pinned, addresses, self._last, strict=True) if a != b
            ]
            self._moves.update(moved)
            for n in moved:
                is_due = self._moves[n] >= _MOST_MOVES or arguments[n].nbytes <= _SMALL_BYTES
                is_aligned = arguments[n].data_ptr() % ALIGNMENT == 0
                if is_due and is_aligned and may_stage(n) and not _is_weight(arguments[n]):
                    self.staged += (n,)
                    self.pinned.remove(n)
            self._last = addresses = [arguments[n].data_ptr() for n in self.pinned]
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


class Replayer:
    """Runs as its dispatcher does, until a call comes a second time. That one is captured."""

    def __init__(self, function: Function, dispatcher: Dispatcher, gpu: int) -> None:
        self._function, self._dispatcher, self._gpu = function, dispatcher, gpu
        arguments = list(enumerate(function.arguments))
        self._sizes = function.size_positions
        self._tokens = [n for n, x in arguments if not isinstance(x, Tensor | Number)]
        #: None for those that cannot be captured.
        self._shapes: OrderedDict[Hashable, _Shape | None] = OrderedDict()
        #: None for those that have been seen once.
        self._graphs: OrderedDict[Hashable, _Graph | None] = OrderedDict()

    def run(self, arguments: list[Any]) -> Sequence[Any]:
        variant = self._dispatcher.choose(arguments)
        if torch._C._cuda_isCurrentStreamCapturing():
            return variant.runner.run(arguments)
        stream = current_stream(self._gpu)
        tokens = [_identify(arguments[n]) for n in self._tokens]
        key = variant, stream, *[arguments[n] for n in self._sizes], *tokens
        if key not in self._shapes:
            return self._try_out(key, variant, arguments)
        if not (shape := self._shapes[key]):
            return variant.runner.run(arguments)
        pool = _pools.get((self._gpu, stream)) or _pools.setdefault(
            (self._gpu, stream), _Pool(self._gpu)
        )
        with pool.lock:
            call = self._identify_call(shape, arguments)
            if call not in self._graphs:
                _keep(self._graphs, call, None)
                return variant.runner.run(arguments)
            self._graphs.move_to_end(call)
            if not (graph := self._graphs[call]):
                graph = _Graph(variant, shape.roles, pool, arguments, shape.staged)
                self._graphs[call] = graph
            return graph.replay(arguments)

    def _identify_call(self, shape: _Shape, arguments: list[Any]) -> Hashable:
        addresses = shape.addresses(arguments, self._may_stage)
        return shape, shape.staged, *addresses

    def _may_stage(self, position: int) -> bool:
        """A write would go to the copy."""
        return self._function.arguments[position] not in self._function.updated

    def _try_out(self, key: Hashable, variant: Variant, arguments: list[Any]) -> Sequence[Any]:
        """The first run warms PyTorch's ops up, and shows whether any waits for the GPU."""
        roles = _find_roles(self._function, variant.executable)
        suits = all(_suits_graphs(arguments[n], self._gpu) for n in roles.pinned)
        shape = _Shape(roles, arguments) if suits else None
        call = shape and self._identify_call(shape, arguments)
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
        count = len(self._function.arguments)
        made = (
            x for slot, x in zip(variant.executable.results, results, strict=True) if slot >= count
        )
        suits = suits and all(_suits_graphs(x, self._gpu) for x in made)
        if (waits or not suits) and None not in self._shapes.values():
            _explain("it waits for the GPU" if waits else "a tensor is not a plain one of its GPU")
        _keep(self._shapes, key, shape if suits and not waits else None)
        _keep(self._graphs, call, None)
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


def replaying(function: Function, dispatcher: Dispatcher) -> Callable[[list[Any]], Sequence[Any]]:
    gpu = _only_gpu(function)
    return dispatcher.run if gpu is None else Replayer(function, dispatcher, gpu).run
