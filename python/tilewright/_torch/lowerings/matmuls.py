"""Matmuls, where our kernels do better than the library's."""

import math
from typing import Any, cast

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true

from ... import _settings
from ..._linalg import views
from ..._linalg.elements import F32, F64
from ..._linalg.function import Tensor
from ..._linalg.reductions import matmul
from ..._linalg.scalars import Constant, Scalar, UnsupportedError, element, where
from ..._linalg.sizes import contiguous_strides
from ..._linalg.ufuncs import equal, fma
from ..._places import CPU
from ..._runtime.host import ALIGNMENT
from .. import calls
from .registry import Op, hint, lowering_of, lowers

#: With at most this many rows or columns, a matmul is bound by memory.
THIN = 64
#: Above this, the library's speed on the CPU outweighs any epilogue.
MOST_CPU_FLOPS = 2e9
#: TMA is three times as slow on rows that straddle the cache's lines.
_LINE_BYTES = 128
_HOPPER = (9, 0)
#: In the `meta` of a matmul that gives the scores of our attention.
FEEDS_ATTENTION = "tilewright_feeds_attention"
_SOFTMAX = "tilewright.softmax_rows"
_RESHAPES = ("aten.view", "aten._unsafe_view", "aten.squeeze", "aten.unsqueeze")


def is_hopper(place: str) -> bool:
    return place.startswith("cuda") and bool(torch.cuda.get_device_capability(place) == _HOPPER)


def _consumers(node: Any) -> list[Any]:
    found = []
    for user in node.users:
        found += _consumers(user) if calls.family(user) in _RESHAPES else [user]
    return found


def _is_bias(node: Any) -> bool:
    operands = [each.meta.get("val") for each in node.all_input_nodes]
    return calls.family(node) == "aten.add" and any(getattr(x, "ndim", 0) == 1 for x in operands)


def is_pointwise(node: Any) -> bool:
    lowering = lowering_of(node)
    return lowering is not None and lowering.is_pointwise


def _has_epilogue(node: Any) -> bool:
    """Whether only pointwise ops read the matmul, and they do more than add a bias."""
    consumers = _consumers(node)
    if len(consumers) == 1 and _is_bias(consumers[0]):
        return _has_epilogue(consumers[0])
    return all(map(is_pointwise, consumers))


def _twins(node: Any) -> list[Any]:
    """Itself, and the matmuls of its shape and left operand. Two of them can be one kernel."""
    left = node.args[-2]
    while calls.family(left) in _RESHAPES:
        left = left.args[0]
    shape = [hint(size) for size in node.meta["val"].shape]
    return [
        each
        for each in _consumers(left)
        if each.target == node.target
        and calls.base_of(each.args[-2]) == calls.base_of(left)
        and [hint(size) for size in each.meta["val"].shape] == shape
    ]


def _is_on_gpu(x: Tensor) -> bool:
    return x.place != CPU


def allows_tf32(x: Tensor) -> bool:
    if x.dtype != F32 or not _is_on_gpu(x):
        return False
    # Once the newer setting has been used, reading the older one may raise.
    precision = getattr(torch.backends.cuda.matmul, "fp32_precision", None)
    return bool(torch.backends.cuda.matmul.allow_tf32 if precision is None else precision == "tf32")


def is_aligned(fake: Any) -> bool | None:
    """Whether a matrix's lines are contiguous and aligned to 16 bytes, or None if that varies."""
    unit, along = ALIGNMENT // fake.element_size(), fake.ndim - 1 - _is_transposed(fake)
    # With a K of one, there is no matmul left to feed.
    if 1 in map(hint, fake.shape[-2:]):
        return True
    starts = [fake.stride(n) for n in range(fake.ndim) if n != along and hint(fake.shape[n]) > 1]
    is_contiguous = hint(fake.stride(along)) == 1
    starts.append(fake.storage_offset())
    if is_contiguous and all(statically_known_true(each % unit == 0) for each in starts):
        return True
    return False if isinstance(fake.shape[along], int) else None


def is_wide(result: Any) -> bool:
    return bool(result.ndim > 1) and min(map(hint, result.shape[-2:])) > THIN


def lacks_only_alignment(fake: Any) -> bool:
    """Whether only its lines' alignment keeps a matrix from Hopper's fastest matmuls."""
    return (
        fake.dtype in (torch.float16, torch.bfloat16)
        and is_aligned(fake) is False
        and is_hopper(str(fake.device))
    )


def _is_transposed(fake: Any) -> bool:
    return hint(fake.stride(-2)) < hint(fake.stride(-1))


def pitch_for(length: int, width: int) -> int:
    """From one padded line to the next, in elements of `width` bytes."""
    unit = _LINE_BYTES // width
    return -(-length // unit) * unit


def _feeds_a_softmax(node: Any) -> bool:
    reached = [node]
    for each in reached:
        if each is node or is_pointwise(each):
            reached += [x for x in _consumers(each) if x not in reached]
    return _SOFTMAX in map(calls.family, reached)


def gains_from_padding(node: Any) -> bool:
    """Whether it is a wide matmul with no epilogue, which is ours for its rows' misalignment."""
    if calls.family(node) not in ("aten.mm", "aten.addmm"):
        return False
    result, *operands = (each.meta["val"] for each in (node, *node.args[-2:]))
    return (
        is_wide(result)
        and lacks_only_alignment(result)
        and None not in map(is_aligned, operands)
        and _feeds_a_softmax(node)
    )


def is_only_streamed(node: Any) -> bool:
    """Whether our kernels read it where it lies, whatever its strides."""
    readers = (each for each in _consumers(node) if each.op != "output")
    return all(is_pointwise(each) or calls.family(each) == _SOFTMAX for each in readers)


@lowers("tilewright::pad_rows")
def pad_rows(op: Op, x: Tensor, pitch: int) -> Tensor:
    return views.stored(views.segment_set(x), contiguous_strides((*x.shape[:-1], pitch)))


def _padded(op: Op, position: int, x: Tensor) -> Tensor:
    """A copy whose lines are aligned. It joins the kernel that computes `x`, if that is ours."""
    node, is_flipped = op.node.args[position], _is_transposed(op.fake(position))
    order = [*range(x.rank - 2), -1, -2] if is_flipped else range(x.rank)
    # Both of a layer's gradients read the same one.
    while calls.family(node) == "aten.t":
        node, is_flipped = node.args[0], not is_flipped
    if (node, is_flipped) not in op.shared:
        lines = views.permute_dims(x, order)
        pitch = pitch_for(cast(int, lines.shape[-1]), x.dtype.itemsize)
        op.shared[node, is_flipped] = pad_rows(op, lines, pitch)
    return views.permute_dims(op.shared[node, is_flipped], order)


def _why_the_library_wins(op: Op, a: Tensor, first: int) -> str:
    """Of a wide matmul. Empty if ours is faster."""
    left, right = op.fake(first), op.fake(first + 1)
    if a.place != CPU:
        if not is_hopper(a.place):
            return "it is a wide matmul, on a GPU for which ours are not tuned"
        # `wgmma` cannot do 3xTF32, and cannot transpose operands of 32 bits.
        is_k_major = _is_transposed(right) and not _is_transposed(left)
        if a.dtype == F32 and not (allows_tf32(a) and is_k_major):
            return "it is a wide matmul in float32"
        alignments = [is_aligned(each) for each in (left, right, op.node.meta["val"])]
        if None in alignments[:2]:
            return "it is a wide matmul whose rows may not be aligned"
        # For those, the library has only kernels that are several times slower.
        if False in alignments:
            return ""
    fuses = any(map(_has_epilogue, _twins(op.node)))
    return "" if fuses else "it is a wide matmul with nothing to fuse"


def _product(op: Op, a: Tensor, b: Tensor, first: int) -> Tensor:
    """`first` is the position of `a` among the node's arguments."""
    if not a.dtype.is_float:
        raise UnsupportedError("it multiplies matrices of integers")
    if op.node.meta.get(FEEDS_ATTENTION):
        return matmul(a, b, allows_tf32=allows_tf32(a))
    result = op.node.meta["val"]
    flops = 2 * math.prod(map(hint, result.shape)) * hint(op.fake(first).shape[-1])
    if not _is_on_gpu(a) and flops > MOST_CPU_FLOPS:
        raise UnsupportedError("the library is faster for so large a matmul on the CPU")
    if is_wide(result):
        if a.dtype == F64:
            raise UnsupportedError("it is a wide matmul in float64")
        if _settings.get("library_matmuls") and (reason := _why_the_library_wins(op, a, first)):
            raise UnsupportedError(reason)
        if _is_on_gpu(a):
            a, b = (
                _padded(op, n, x) if is_aligned(op.fake(n)) is False else x
                for n, x in enumerate((a, b), first)
            )
    return matmul(a, b, allows_tf32=allows_tf32(a))


@lowers("mm.default", "bmm.default", "mv", "dot", is_sizeless=True)
def _multiply(op: Op, a: Tensor, b: Tensor) -> Tensor | Scalar:
    product = _product(op, a, b, 0)
    return product if product.dtype == op.result.dtype else element(product)


@lowers("addmm.default", "baddbmm.default", "addmv", is_sizeless=True)
def _multiply_add(
    op: Op, bias: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Scalar:
    product, scale = element(_product(op, a, b, 1)) * op.operand(alpha), op.operand(beta)
    total = fma(op.operand(bias), scale, product)
    # With a scale of 0, not even a NaN in the bias counts.
    if isinstance(scale, Constant):
        return total if scale.value else product
    return where(equal(scale, 0), product, total)
