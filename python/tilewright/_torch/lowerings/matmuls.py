"""Matmuls, where our kernels do better than the library's."""

import math
from typing import Any

import torch

from ..._linalg.elements import F64
from ..._linalg.function import Tensor
from ..._linalg.reductions import matmul
from ..._linalg.scalars import Constant, Scalar, UnsupportedError, element, where
from ..._linalg.ufuncs import equal, fma
from ..._places import CPU
from .. import calls
from .registry import Op, lowering_of, lowers

#: With at most this many rows or columns, a matmul is bound by memory.
_THIN = 64
#: Above this, the library's speed on the CPU outweighs any epilogue.
_MOST_CPU_FLOPS = 2e9
_RESHAPES = ("aten.view", "aten._unsafe_view", "aten.squeeze", "aten.unsqueeze")


def _hint(size: Any) -> int:
    """The size in the call that is being compiled. One that depends on data counts as large."""
    hint = size.node.hint if isinstance(size, torch.SymInt) else size
    return 2**31 if hint is None else int(hint)


def _consumers(node: Any) -> list[Any]:
    found = []
    for user in node.users:
        found += _consumers(user) if calls.family(user) in _RESHAPES else [user]
    return found


def _is_bias(node: Any) -> bool:
    operands = [each.meta.get("val") for each in node.all_input_nodes]
    return calls.family(node) == "aten.add" and any(getattr(x, "ndim", 0) == 1 for x in operands)


def _has_epilogue(node: Any) -> bool:
    """Whether only pointwise ops read the matmul, and they do more than add a bias."""
    consumers = _consumers(node)
    if len(consumers) == 1 and _is_bias(consumers[0]):
        return _has_epilogue(consumers[0])
    return all((lowering := lowering_of(each)) and lowering.is_pointwise for each in consumers)


def _product(op: Op, a: Tensor, b: Tensor, first: int) -> Tensor:
    """`first` is the position of `a` among the node's arguments."""
    if not a.dtype.is_float:
        raise UnsupportedError("it multiplies matrices of integers")
    shape = [_hint(size) for size in op.node.meta["val"].shape]
    flops = 2 * math.prod(shape) * _hint(op.fake(first).shape[-1])
    if a.place == CPU and flops > _MOST_CPU_FLOPS:
        raise UnsupportedError("the library is faster for so large a matmul on the CPU")
    if len(shape) > 1 and min(shape[-2:]) > _THIN:
        if a.dtype == F64:
            raise UnsupportedError("it is a wide matmul in float64")
        if not _has_epilogue(op.node):
            raise UnsupportedError("it is a wide matmul with nothing to fuse")
    return matmul(a, b)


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
