"""Where each operation goes: to NumPy, into a graph, or into a graph on each rank."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from .. import _placement, _settings
from .._buffers import CPU
from .._runtime import report
from . import _evaluation, _machine, _split
from ._formulas import identity
from ._local import Local
from ._nodes import Memory, Node, Operation
from ._split import Split, Value
from ._types import NumPyArray
from ._views import Step

if TYPE_CHECKING:
    from ._spread import Spread

#: A `Local`, which takes and gives nodes, or a `Spread`, which has its methods for any value.
Builder: TypeAlias = Any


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


def _compiled(name: str, volume: int) -> Operation:
    """Whatever its volume."""
    limits = _settings.current().limits
    if volume <= limits.max_eager_volume:
        limits = limits._replace(max_eager_volume=0)
    return Operation(name, volume, limits, _machine.describe())


def spreader(name: str, volume: int) -> "Spread":
    # Imported late, since one process needs no PyTorch.
    from ._spread import Spread

    return Spread(_compiled(name, volume))


def builder(name: str, volume: int, operands: Iterable[object] = ()) -> Builder:
    if Split not in map(type, operands):
        operation = _compiled(name, volume)
        if operation.site.ranks == 1:
            return Local(operation)
    return spreader(name, volume)


def beside(name: str, x: Node, place: str) -> Local:
    """For a mere move of elements, which happens where they are."""
    operation = _compiled(name, x.size)
    operation.site = operation.site._replace(place=place, ranks=1)
    return Local(operation)


def view(x: Value, step: Step) -> Value:
    return x.view(step) if isinstance(x, Node) else spreader("view", x.size).view(x, step)


def copy_in(place: str, x: Node) -> Memory:
    """Fresh and contiguous memory."""
    if place == CPU:
        return _evaluation.fetch_host(x).copy()
    return _evaluation.fetch(copy(beside("copy", x, place), x), place)


def copy(build: Builder, x: Value) -> Any:
    return build.map(identity, [x], (x.dtype,), x.shape, x.dtype)


def bound(x: Value) -> None:
    """Computes a value whose graph has grown too large."""
    if isinstance(x, Node):
        _evaluation.lighten(x)
    else:
        _split.lighten(x)


def gather(values: Sequence[Value]) -> list[Node]:
    """Each whole, and stored."""
    whole = [
        spreader("gather", x.size).place(x, None) if isinstance(x, Split) else x for x in values
    ]
    _split.evaluate(whole)
    return [x.local if isinstance(x, Split) else x for x in whole]


def to_numpy(values: Sequence[Value]) -> list[NumPyArray]:
    return list(map(_evaluation.fetch_host, gather(values)))
