"""Writing a part of a tensor in place: by a kernel where one can, and else by PyTorch."""

from collections.abc import Callable
from typing import Any

import torch

from .._linalg import scalars
from .._linalg.function import Tensor
from .._linalg.loops import Loops
from .._linalg.scalars import UnsupportedError
from .._linalg.sizes import product
from .._places import CPU
from . import calls
from .arguments import Arguments
from .inplace import VIEWS, Write
from .lowerings import Op
from .lowerings.indexing import index_by, select_by
from .lowerings.registry import LOWERINGS

aten = torch.ops.aten
#: The compiler cuts a longer chain with a copy.
_MOST_VIEWS = 4


def _require_plain_views(write: Write, is_lowered: Callable[[Any], bool]) -> None:
    view, count = write.node.args[0], 0
    while view is not write.old:
        count += calls.family(view) not in ("aten.slice", "aten.select")
        if count > _MOST_VIEWS or not is_lowered(view):
            raise UnsupportedError("it writes through a view that kernels cannot follow")
        view = view.args[0]


def _require_any_order(indices: list[Tensor], place: str) -> None:
    """Of two writes to one element, a kernel may make either last."""
    is_ordered = place == CPU or torch.are_deterministic_algorithms_enabled()
    if is_ordered and any(product(index.shape) != 1 for index in indices):
        raise UnsupportedError("its indices may repeat, and the last write must count")


def lower_write(
    write: Write,
    arguments: Arguments,
    operand: Callable[[Any], Any],
    is_lowered: Callable[[Any], bool],
) -> tuple[Tensor, Tensor]:
    """The value, and the view of the old version that it goes into."""
    node = write.node
    _require_plain_views(write, is_lowered)
    fakes = torch.fx.node.map_arg(node.args, lambda each: each.meta["val"])
    view, *rest = torch.fx.node.map_arg(node.args, operand)
    with fakes[0].fake_mode:
        if node.target in (aten.slice_scatter.default, aten.select_scatter.default):
            value, taking = rest[0], VIEWS[node.target]
            like = arguments.describe(taking(fakes[0], *fakes[2:], **node.kwargs))
            op = Op(node, arguments, [like])
            part = LOWERINGS[str(taking)].apply(op, [view, *rest[1:]], node.kwargs)
        elif node.target is aten.index_copy.default and view.rank and rest[2].rank == view.rank:
            axis, index, value = rest
            _require_any_order([index], view.place)
            part = Loops.beside(value).compute(select_by(view, axis, index))
        elif node.target is aten.index_put.default and not any([*rest[2:], *node.kwargs.values()]):
            indices, value = rest[:2]
            element = index_by(view, indices, _rank_after(view, indices))
            _require_any_order(list(filter(None, indices)), view.place)
            like = arguments.describe(aten.index.Tensor(*fakes[:2]))
            part = Loops.beside(like).compute(element)
        else:
            raise UnsupportedError("it has no lowering")
    if value.rank > part.rank or 0 in part.shape or 0 in view.shape:
        raise UnsupportedError("it has no lowering for these shapes")
    if (value.shape, value.dtype) != (part.shape, part.dtype):
        value = Loops.beside(part).compute(scalars.cast(scalars.element(value), part.dtype))
    return value, part


def _rank_after(x: Tensor, indices: list[Tensor | None]) -> int:
    given = list(filter(None, indices))
    return x.rank - len(given) + max(index.rank for index in given)


def run_write(target: Any, whole: Any, view: Any, *args: Any, **kwargs: Any) -> Any:
    """Does to `view` in place what the op `target` does to a copy. Gives `whole`, its base."""
    if target in VIEWS:
        VIEWS[target](view, *args[1:], **kwargs).copy_(args[0])
    else:
        getattr(aten, f"{target.overloadpacket.__name__}_")(view, *args, **kwargs)
    return whole
