"""Where each operation goes: to NumPy, into a graph, or into a graph on each rank."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from .. import _placement, _settings
from .._placement import Machine
from .._places import CPU
from .._runtime import report
from . import _evaluation, _machine, _split
from ._formulas import identity
from ._gpu import synchronize
from ._local import Local
from ._memory import Memory
from ._nodes import Node, Operation, choose, stored
from ._split import Held, Private, Split, Value, own_node
from ._types import NumPyArray, UnsupportedError
from ._views import Step

if TYPE_CHECKING:
    from ._spread import Spread

#: A `Local`, which takes and gives nodes, or a `Spread`, which has its methods for any value.
Builder: TypeAlias = Any


_IS_UNDER_TORCHRUN = "TORCHELASTIC_RUN_ID" in os.environ


def machine() -> Machine:
    """With the job's ranks, if there is one."""
    distributed = sys.modules.get("torch.distributed")
    if _IS_UNDER_TORCHRUN or (
        distributed and distributed.is_available() and distributed.is_initialized()
    ):
        from . import _group

        return _machine.alone()._replace(ranks=_group.size())
    return _machine.alone()


def is_eager(name: str, volume: int) -> bool:
    scope = _settings.current()
    if volume <= scope.quick_volume:
        return True
    limits = scope.limits
    if not _placement.is_eager(volume, limits):
        return False
    if report.is_collecting():
        operation = Operation(name, volume, limits, _machine.alone())
        report.record_eager(name, operation.site.place, operation.decision())
    return True


def _compiled(name: str, volume: int, machine: Machine) -> Operation:
    """Whatever its volume."""
    limits = _settings.current().limits
    if volume <= limits.max_eager_volume:
        limits = limits._replace(max_eager_volume=0)
    return Operation(name, volume, limits, machine)


def spreader(name: str, volume: int) -> "Spread":
    # Imported late, since one process needs no PyTorch.
    from ._spread import Spread

    return Spread(_compiled(name, volume, machine()))


def builder(name: str, volume: int, operands: Iterable[object] = ()) -> Builder:
    if Split not in map(type, operands):
        operation = _compiled(name, volume, machine())
        if operation.site.ranks == 1:
            return Local(operation)
    return spreader(name, volume)


def alone(name: str, volume: int) -> Local:
    """For work that the other ranks have no part in."""
    return Local(_compiled(name, volume, _machine.alone()))


def is_compiled_on_own_cpu(volume: int) -> bool:
    """Whether an operation is compiled, in a job of one process, and not for a GPU."""
    here = machine()
    return here.ranks == 1 and choose(volume, _settings.current().limits, here).place == CPU


def for_gpu(name: str, volume: int, advantage: str) -> Local:
    """For an op at which NumPy has an `advantage` on the CPU, and that ranks do not share.

    With no eager limit, it is compiled there too.
    """
    limits = _settings.current().limits
    site = choose(volume, limits, machine())
    if site.ranks > 1:
        raise UnsupportedError("it is not split over ranks")
    if site == _placement.EAGER:
        raise UnsupportedError(_placement.justify(volume, limits, machine()))
    if site.place == CPU and limits.max_eager_volume:
        raise UnsupportedError(f"NumPy is quicker on the CPU: {advantage}")
    return alone(name, volume)


def unsplit(x: Held) -> Node:
    if not isinstance(x, Node):
        raise UnsupportedError("it is not split over ranks")
    return x


def _identify(fact: object) -> object:
    """Its text tells a node's elements from any others."""
    if not isinstance(fact, Node):
        return fact
    source = fact.source
    if source.digest is None:
        elements = np.ascontiguousarray(_evaluation.fetch_host(source))
        source.digest = hashlib.sha256(elements.reshape(-1).view(np.uint8).data).digest()
    return source.digest, source.shape, source.dtype, fact.steps


def ranks_agree(facts: Iterable[object]) -> bool:
    """Whether all ranks have these nodes, numbers and steps. Split values are common already."""
    from . import _group

    own = [each for each in facts if not isinstance(each, Split)]
    return not own or _group.size() == 1 or _group.all_agree(list(map(_identify, own)))


def build(
    name: str,
    volume: int,
    in_graph: Callable[..., Value],
    operands: Sequence[Any],
    facts: Sequence[object] = (),
) -> Held:
    """Adds an operation to the graph. `in_graph` takes a builder, and then the operands.

    It is split only if the ranks agree on those, and on `facts`, which are whatever else its
    result depends on. If an operand is private, none may be split.
    """
    if Private not in map(type, operands):
        chosen = builder(name, volume, operands)
        if isinstance(chosen, Local) or ranks_agree([*operands, *facts]):
            return in_graph(chosen, *operands)
    nodes = [whole(x) if isinstance(x, Private | Split) else x for x in operands]
    return Private(own_node(in_graph(alone(name, volume), *nodes)))


def beside(name: str, x: Node, place: str) -> Local:
    """For a mere move of elements, which happens where they are."""
    local = alone(name, x.size)
    if local.operation.site.place != place:
        local.operation.site = local.operation.site._replace(place=place)
    return local


def view(x: Value, step: Step) -> Value:
    return x.view(step) if isinstance(x, Node) else spreader("view", x.size).view(x, step)


def copy_in(place: str, x: Node) -> Memory:
    """Fresh and contiguous memory."""
    if place == CPU:
        return _evaluation.fetch_host(x).copy()
    return _evaluation.fetch(copy(beside("copy", x, place), x), place)


def snapshot(x: Node) -> Node:
    """A node that keeps the elements that `x` has now, though its source is shared."""
    source = x.source
    if x.size > source.size:
        return functools.reduce(Node.view, x.steps, snapshot(source))
    result = stored(copy_in(source.place, x))
    if source.place != CPU:
        # The other library may write in any stream, as soon as we return.
        synchronize(source.place)
    return result


def copy(builder: Builder, x: Value) -> Any:
    return builder.map(identity, [x], (x.dtype,), x.shape, x.dtype)


def lighten(x: Held) -> None:
    """Computes a value whose graph has grown too large."""
    if isinstance(x, Split):
        _split.lighten(x)
    else:
        _evaluation.lighten(own_node(x))


def gather(values: Sequence[Held]) -> list[Node]:
    """Each whole, and stored."""
    gathered = [
        spreader("gather", x.size).place(x, None) if isinstance(x, Split) else x for x in values
    ]
    _split.evaluate(gathered)
    return list(map(own_node, gathered))


def whole(x: Held) -> Node:
    """A node that needs no other rank. Only a split value is computed for that."""
    return gather([x])[0] if isinstance(x, Split) else own_node(x)


def to_numpy(values: Sequence[Held]) -> list[NumPyArray]:
    return list(map(_evaluation.fetch_host, gather(values)))
