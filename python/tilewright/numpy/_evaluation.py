"""Computing nodes, and bringing their elements to where they are wanted."""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import Any, cast

from .. import _settings
from .._linalg.function import Decision
from .._places import CPU
from .._runtime import report
from .._runtime.dispatch import Dispatcher
from . import _machine, _memory, _recipes
from ._memory import Memory
from ._nodes import Node
from ._types import NumPyArray
from ._views import apply_all

#: Nodes are counted when their weight passes the first, and computed if they pass the second.
_HEAVY, _MOST_NODES = 160, 80

#: Guards the nodes' fields, but is not held while a graph's own kernels run.
_lock = threading.RLock()


def _compile(
    recipe: _recipes.Recipe, labels: Sequence[tuple[str, Decision]]
) -> Callable[[list[Any]], Sequence[Memory]]:
    # Timing needs copies of what is updated, and arrays' graphs are too many to be worth it.
    with _settings.settings(autotune=False):
        return Dispatcher(_recipes.lower(recipe, labels), _memory.ArrayHost()).run


@functools.lru_cache(maxsize=512)
def _compile_once(
    recipe: _recipes.Recipe, threads: Sequence[int], _fusion: bool
) -> Callable[[list[Any]], Sequence[Memory]]:
    return _compile(recipe, [("", Decision(count)) for count in threads])


def _gather(place: str, roots: Sequence[Node]) -> _recipes.Gathering:
    """Operands from another device are computed and copied first."""
    while True:
        gathering = _recipes.Gathering(place, functools.partial(_copy_to, place))
        for root in roots:
            if root.op:
                gathering.add(root)
        if not gathering.elsewhere:
            return gathering
        evaluate(gathering.elsewhere)


def _run(place: str, roots: Sequence[Node], keeps_held: bool) -> None:
    """As one graph."""
    with _lock:
        gathering = _gather(place, roots)
        # What the user still holds is stored as soon as work is being repeated. Storing it at once
        # would cost a pass over memory for each named temporary.
        keeps_held = keeps_held or any(node.was_computed for node in gathering.computed)
        results = [
            node
            for node in gathering.computed
            if node in roots or node.is_collective or (keeps_held and node.is_held)
        ]
        recipe, arguments = gathering.finish(results)
    if not results:
        return
    operations = gathering.operations
    if report.is_collecting():
        # A dispatcher reports only when it first runs. The kernels themselves are still cached.
        run = _compile(recipe, [(each.name, each.decision()) for each in operations])
    else:
        threads = tuple([operation.site.threads for operation in operations])
        run = _compile_once(recipe, threads, _settings.get("fusion"))
    memories = run(arguments)
    with _lock:
        for node in gathering.computed:
            node.was_computed = node.step is None
        for node, memory in zip(results, memories, strict=True):
            if node.op:
                node.store(memory)


def _pending(root: Node) -> set[Node]:
    """All that computing it takes."""
    found, waiting = set(), [root]
    for node in waiting:
        if node.op and node not in found:
            found.add(node)
            waiting += [each for each in node.operands if type(each) is Node]
    return found


def reads(node: Node, operand: Node) -> bool:
    """Whether computing the node reads the other, or is a view of it."""
    return any(operand in each.operands for each in _pending(node)) or node is operand


def evaluate(nodes: Iterable[Node], *, keeps_held: bool = False) -> None:
    """Stores the nodes, or what they are views of. There is one graph for each device."""
    places: dict[str, list[Node]] = {}
    for node in nodes:
        if (source := node.source).op:
            if source.place != CPU and not _machine.alone().gpus:
                # It was planned before this process was forked.
                for each in _pending(source):
                    each.place = CPU
            places.setdefault(source.place, []).append(source)
    for place, roots in places.items():
        _run(place, roots, keeps_held)


def lighten(node: Node) -> None:
    """Computes a node that has grown too heavy, so that no chain grows without bound."""
    if node.weight > _HEAVY:
        node.weight = len(_pending(node))
        if node.weight > _MOST_NODES:
            evaluate([node], keeps_held=True)


def _copy_to(place: str, node: Node) -> Memory:
    """A stored node keeps its copy, so it crosses only once."""
    if node.is_shared:
        return _memory.move(cast(Memory, node.device or node.host), place)
    if place == CPU:
        if node.host is None:
            assert node.device
            node.host = node.device.download()
        return node.host
    if not node.device or node.device.place != place:
        node.device = _memory.upload(cast(NumPyArray, _copy_to(CPU, node)), place)
    return node.device


def fetch(node: Node, place: str) -> Memory:
    """The elements, in that place."""
    source = node.source
    if source.op:
        evaluate([source])
    if source is node:
        return _copy_to(place, node)
    device = source.device
    # Our views are views in NumPy too, but only of a contiguous array.
    if device and not device.strides and (place != CPU or source.host is None):
        return _memory.move(device.view(functools.partial(apply_all, node.steps)), place)
    return _memory.move(apply_all(node.steps, fetch_host(source)), place)


def fetch_host(node: Node) -> NumPyArray:
    return cast(NumPyArray, fetch(node, CPU))
