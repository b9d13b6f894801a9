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
    def limits(self) -> tuple[float, float]:
        if self.is_float:
            return -math.inf, math.inf
        least = -(1 << self.bits - 1) if self.kind == "signed" else 0
        return least, least + (1 << self.bits) - 1

    def nearest(self, value: float) -> float:
        """What a C cast makes of a number: it is rounded, or it wraps."""
        if self.kind == "bool":
            return int(bool(value))
        if self.is_float:
            with np.errstate(over="ignore"):
                return float(np.float64(value).astype(_dtypes.resolve(self.name)))
        least = int(self.limits[0])
        return (int(value) - least) % (1 << self.bits) + least

    def literal(self, value: float) -> str:
        if not self.is_float:
            return str(value)
        if math.isfinite(value):
            return np.format_float_scientific(value, trim="0")
        pattern = np.array(value, _dtypes.resolve(self.name)).view(f"u{self.itemsize}")
        return f"0x{int(pattern):X}"


def _named(ir: str, kind: Literal["bool", "signed", "unsigned", "float"], bits: int) -> DType:
    return DType(_dtypes.from_ir(ir).name, ir.removeprefix("u"), kind, bits)


DTYPES = {
    dtype.name: dtype
    for dtype in [
        _named("i1", "bool", 1),
        *(_named(f"i{bits}", "signed", bits) for bits in (8, 16, 32, 64)),
        *(_named(f"ui{bits}", "unsigned", bits) for bits in (8, 16, 32, 64)),
        *(_named(ir, "float", int(ir[-2:])) for ir in ("f16", "bf16", "f32", "f64")),
    ]
}
BOOL, I64, F32, F64 = (DTYPES[name] for name in ("bool", "int64", "float32", "float64"))
#: Sizes and positions. No tensor holds these.
INDEX = DType("index", "index", "signed", 64)
