"""The names that the body of a `@tilewright.kernel` uses. Import it as `tl`."""

from ._functions import (
    arange,
    block,
    blocks,
    cdiv,
    exp,
    full,
    log,
    maximum,
    minimum,
    pad,
    rsqrt,
    sigmoid,
    sqrt,
    tanh,
    where,
    zeros,
)
from ._scalars import Scalar
from ._tensors import Tensor
from ._tiles import Tile
from ._types import DType, bfloat16, float16, float32, int8, int16, int32, int64, uint8

__all__ = [
    "DType",
    "Scalar",
    "Tensor",
    "Tile",
    "arange",
    "bfloat16",
    "block",
    "blocks",
    "cdiv",
    "exp",
    "float16",
    "float32",
    "full",
    "int8",
    "int16",
    "int32",
    "int64",
    "log",
    "maximum",
    "minimum",
    "pad",
    "rsqrt",
    "sigmoid",
    "sqrt",
    "tanh",
    "uint8",
    "where",
    "zeros",
]
