"""Element types. The IR's integers have no sign, so it is kept here."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .. import _dtypes


@dataclass(frozen=True)
class DType:
    #: As NumPy and PyTorch call it.
    name: str
    ir: str
    kind: Literal["bool", "signed", "unsigned", "float"]
    bits: int

    @property
    def itemsize(self) -> int:
        return max(self.bits // 8, 1)

    @property
    def is_float(self) -> bool:
        return self.kind == "float"

    @property
    def widened(self) -> "DType":
        """The type in which arithmetic on this one is done."""
        return F32 if self.is_float and self.bits < 32 else self

    @property
    def digits(self) -> int:
        """The bits that it takes to hold any of its values exactly, the exponent aside."""
        floats = {"f8E5M2": 3, "f8E4M3FN": 4, "bf16": 8, "f16": 11, "f32": 24, "f64": 53}
        return floats.get(self.ir, self.bits)

    @property
    def limits(self) -> tuple[float, float]:
        if self.is_float:
            return -math.inf, math.inf
        least = -(1 << self.bits - 1) if self.kind == "signed" else 0
        return least, least + (1 << self.bits) - 1

    def identity(self, combiner: str) -> float:
        """The number that changes nothing in add, multiply, maximum or minimum."""
        least, most = self.limits
        return {"add": 0, "multiply": 1, "maximum": least, "minimum": most}[combiner]

    def nearest(self, value: float) -> float:
        """What a C cast makes of a number: it is rounded, or it wraps."""
        if self.kind == "bool":
            return int(bool(value))
        if not self.is_float:
            least = int(self.limits[0])
            return (int(value) - least) % (1 << self.bits) + least
        with np.errstate(over="ignore"):
            if self != BF16:
                return float(np.float64(value).astype(_dtypes.resolve(self.name)))
            # By hand, since the package that has this type for NumPy is slow to import.
            bits = np.float64(value).astype(np.float32).view(np.uint32)
            return float(np.uint32((bits + 0x7FFF + (bits >> 16 & 1)) >> 16 << 16).view(np.float32))


BOOL = DType("bool", "i1", "bool", 1)
BF16 = DType("bfloat16", "bf16", "float", 16)
DTYPES = {
    dtype.name: dtype
    for dtype in [
        BOOL,
        BF16,
        *(DType(f"int{bits}", f"i{bits}", "signed", bits) for bits in (8, 16, 32, 64)),
        *(DType(f"uint{bits}", f"i{bits}", "unsigned", bits) for bits in (8, 16, 32, 64)),
        *(DType(f"float{bits}", f"f{bits}", "float", bits) for bits in (16, 32, 64)),
    ]
}
#: NumPy has none of these. Too large a number becomes NaN in the first, and infinite in the second.
FLOAT8 = E4M3, E5M2 = (
    DType("float8_e4m3fn", "f8E4M3FN", "float", 8),
    DType("float8_e5m2", "f8E5M2", "float", 8),
)
I32, U32, I64 = DTYPES["int32"], DTYPES["uint32"], DTYPES["int64"]
F32, F64 = DTYPES["float32"], DTYPES["float64"]
#: Sizes and positions. No tensor holds these.
INDEX = DType("index", "index", "signed", 64)
