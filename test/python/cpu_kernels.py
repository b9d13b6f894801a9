"""Small kernels in the tile dialect, run on the CPU target."""

import ml_dtypes
import numpy as np
from tilewright import _core

DTYPES = {
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "index": np.int64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
}


def buffer(array):
    return array.ctypes.data, array.nbytes


def tile_type(shape, element):
    return f"tensor<{shape[0]}x{shape[1]}x{element}>"


def compute(body, inputs, element, shape, *, checked=True):
    """Returns the tile %r that `body` makes of %a, %b and %c, which are (array, element) pairs."""
    out = np.empty(shape, DTYPES[element])
    tiles = [*zip("abc", inputs, strict=False), ("r", (out, element))]
    parameters, lines = [], []
    for name, (array, kind) in tiles:
        pointer = f"!tile.ptr<{kind}>"
        parameters.append(f"%{name}_at: {pointer}")
        window = f"""%{name}_at[%zero] strides(%{name}_cols, %one) valid(%all, %all)
          : {pointer}, {tile_type(array.shape, kind)}"""
        lines.append(f"%{name}_cols = arith.constant {array.shape[1]} : index")
        lines.append(
            f"{body}\ntile.store %r, {window}" if name == "r" else f"%{name} = tile.load {window}"
        )
    text = f"""func.func @f({", ".join(parameters)}) {{
      %zero = arith.constant 0 : index
      %one = arith.constant 1 : index
      %all = arith.constant {2**40} : index
      {" ".join(lines)}
      return
    }}"""
    _core.CpuModule(text, checked).run("f", 1, 1, [buffer(array) for _, (array, _) in tiles])
    return out
