"""A large input whose rows are not aligned, padded one piece at a time.

The gradient of 50,257 logits is such an input, if the loss lies outside the graph. A padded copy
of all of it would double the largest tensor of a step. So all the matmuls that read it become one
op, which copies some columns, lets each matmul use those, and goes on to the next:

    dx = d @ w        =  d0 @ w0 + d1 @ w1
    dw = d.T @ x      =  cat([d0.T @ x, d1.T @ x])
"""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import torch

from .._linalg import scalars, views
from .._linalg.function import Tensor
from .._linalg.loops import Loops
from .._linalg.reductions import matmul
from . import calls
from .lowerings import matmuls
from .lowerings.registry import Op, hint, lowers

aten = torch.ops.aten

#: A piece of this size keeps the GPU as busy as the whole would.
_PIECE_BYTES = 128 << 20
_MOST_PIECES = 8


class _Use(NamedTuple):
    matmul: Any
    #: The input is its left operand, and not its right.
    is_left: bool
    is_flipped: bool

    @property
    def other(self) -> Any:
        return self.matmul.args[self.is_left]


def _multiply(
    x: Any, others: Sequence[Any], lefts: Sequence[bool], flips: Sequence[bool]
) -> list[Any]:
    sides = (x.t() if is_flipped else x for is_flipped in flips)
    uses = zip(sides, others, lefts, strict=True)
    return [own @ other if is_left else other @ own for own, other, is_left in uses]


# This runs only on fake tensors, and on what kernels cannot take.
_library = torch.library.Library("tilewright", "FRAGMENT")
_library.define("mm_in_pieces(Tensor x, Tensor[] others, bool[] lefts, bool[] flips) -> Tensor[]")
_library.impl("mm_in_pieces", _multiply, "CompositeExplicitAutograd")


def _count_pieces(fake: Any) -> int:
    return min(-(-hint(fake.numel()) * int(fake.element_size()) // _PIECE_BYTES), _MOST_PIECES)


@lowers("tilewright::mm_in_pieces")
def _lower(
    op: Op, x: Tensor, others: list[Tensor], lefts: list[bool], flips: list[bool]
) -> list[Tensor]:
    length = cast(int, x.shape[1])
    step = matmuls.pitch_for(-(-length // _count_pieces(op.fake(0))), x.dtype.itemsize)
    # Of each matmul: its parts so far, or their sum. Each is a segment's end, since a kernel that
    # took two would need two pieces at once.
    made: list[list[Tensor]] = [[] for _ in others]
    for start in range(0, length, step):
        width = min(step, length - start)
        piece = matmuls.pad_rows(op, views.slice_along(x, 1, start, width), step)
        for parts, other, is_left, is_flipped in zip(made, others, lefts, flips, strict=True):
            own = views.permute_dims(piece, [1, 0]) if is_flipped else piece
            is_summed = is_left != is_flipped
            if is_summed:
                other = views.slice_along(other, 0 if is_left else 1, start, width)
            product = matmul(own, other) if is_left else matmul(other, own)
            value = scalars.element(product)
            if is_summed and parts:
                value += scalars.element(parts.pop())
            if not is_summed or start + width == length:
                value = scalars.cast(value, x.dtype)
            parts.append(views.segment_set(Loops.beside(product).compute(value)))
    return [
        views.concat(parts, int(not is_left)) for parts, is_left in zip(made, lefts, strict=True)
    ]


def _find_uses(node: Any, is_flipped: bool = False) -> list[_Use]:
    """The wide matmuls of it, or of its transpose, with something that is aligned."""
    uses = []
    for user in node.users:
        if user.target is aten.t.default:
            uses += _find_uses(user, not is_flipped)
        elif user.target is aten.mm.default:
            use = _Use(user, user.args[0] is node, is_flipped)
            if matmuls.is_wide(user.meta["val"]) and matmuls.is_aligned(use.other.meta["val"]):
                uses.append(use)
    return uses


def _is_there_before(node: Any, place: Any) -> bool:
    """Whether it is, or is only a view of what is."""
    sources = node.all_input_nodes
    return node < place or (
        calls.is_view(node) and all(_is_there_before(x, place) for x in sources)
    )


def _move_before(node: Any, place: Any) -> None:
    if node > place:
        for source in node.all_input_nodes:
            _move_before(source, place)
        place.prepend(node)


def _needs_pieces(node: Any) -> bool:
    fake = node.meta.get("val")
    return (
        isinstance(fake, torch.Tensor)
        and fake.layout == torch.strided
        and fake.ndim == 2
        and calls.base_of(node).op == "placeholder"
        and hint(fake.stride(1)) == 1
        and isinstance(fake.shape[1], int)
        and _count_pieces(fake) > 1
        and matmuls.lacks_only_alignment(fake)
    )


def rewrite(graph: Any) -> None:
    for node in list(filter(_needs_pieces, graph.nodes)):
        uses = sorted(_find_uses(node), key=lambda use: use.matmul)
        if not uses or not all(_is_there_before(use.other, uses[0].matmul) for use in uses):
            continue
        first = uses[0].matmul
        for use in uses:
            _move_before(use.other, first)
        others, lefts, flips = zip(*((x.other, x.is_left, x.is_flipped) for x in uses), strict=True)
        with graph.inserting_before(first):
            args = node, list(others), list(lefts), list(flips)
            op = torch.ops.tilewright.mm_in_pieces.default
            joined = graph.create_node("call_function", op, args, name="mm_in_pieces")
            joined.meta = {**first.meta, "val": [use.matmul.meta["val"] for use in uses]}
            for n, use in enumerate(uses):
                part = graph.call_function(operator.getitem, (joined, n))
                part.meta = use.matmul.meta
                use.matmul.replace_all_uses_with(part)
        for use in uses:
            graph.erase_node(use.matmul)
