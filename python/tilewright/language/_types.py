"""The types of elements, and what an op on two of them gives."""

from typing import Any, NamedTuple

from .. import _dtypes
from ._trace import MistakeError


class DType(NamedTuple):
    name: str
    ir: str
    bits: int

    @property
    def is_float(self) -> bool:
        return "f" in self.ir

    def __repr__(self) -> str:
        return self.name


float16, bfloat16 = DType("float16", "f16", 16), DType("bfloat16", "bf16", 16)
float32 = DType("float32", "f32", 32)
int8, int16, int32, int64 = (DType(f"int{n}", f"i{n}", n) for n in (8, 16, 32, 64))
uint8 = DType("uint8", "ui8", 8)
#: Ascend has no tile of truth values, so these are held as 0 and 1.
boolean = DType("bool", "i32", 1)
_BY_NAME = {
    each.name: each for each in (float16, bfloat16, float32, int8, int16, int32, int64, uint8)
}


def resolve(dtype: Any) -> DType:
    """One of ours, of NumPy's or of PyTorch's."""
    if isinstance(dtype, DType):
        return dtype
    if (name := _dtypes.resolve(dtype).name) not in _BY_NAME:
        raise MistakeError(f"a kernel has no {name}, but only {', '.join(_BY_NAME)}")
    return _BY_NAME[name]


def promote(a: DType, b: DType) -> DType:
    """As in PyTorch: a float wins over any integer."""
    if a.is_float != b.is_float:
        return a if a.is_float else b
    if a != b and a.bits == b.bits:
        return float32 if a.is_float else int16
    return max(a, b, key=lambda each: each.bits)
