"""Element types, under the names that NumPy and PyTorch share."""

from typing import Any

import numpy as np

_FROM_IR = {
    "index": "int64",
    "i1": "bool",
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
} | {
    f"{prefix}{bits}": f"{kind}{bits}"
    for prefix, kind in (("i", "int"), ("si", "int"), ("ui", "uint"))
    for bits in (8, 16, 32, 64)
}
_DLPACK_KINDS = {0: "int", 1: "uint", 2: "float", 4: "bfloat"}


def from_ir(name: str) -> np.dtype[Any]:
    """The type that a kernel's text names. One that NumPy lacks is passed as bytes."""
    return resolve(_FROM_IR.get(name, "uint8"))


def from_dlpack(code: int, bits: int) -> np.dtype[Any]:
    """The type that DLPack describes."""
    if code not in _DLPACK_KINDS:
        raise TypeError(f"its elements have DLPack type code {code}, which is not supported")
    return resolve(f"{_DLPACK_KINDS[code]}{bits}")


def resolve(dtype: Any) -> np.dtype[Any]:
    """A NumPy or PyTorch type, or the name of one."""
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    if isinstance(dtype, str) and dtype not in np.sctypeDict:
        # Imported late, since that can take over a second.
        import ml_dtypes

        dtype = getattr(ml_dtypes, dtype, dtype)
    resolved: np.dtype[Any] = np.dtype(dtype)
    return resolved
