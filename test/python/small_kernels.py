"""Kernels that load some tiles, run a few ops, and store one tile."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from support import launch, load_text

DTYPES = {
    "f32": np.float32,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "i32": np.int32,
    "i16": np.int16,
    "i8": np.int8,
    "i64": np.int64,
    "ui32": np.uint32,
    "ui16": np.uint16,
    "ui8": np.uint8,
}
#: Of an elementwise result, relative to its size.
TOLERANCE = {"f32": 2e-6, "f16": 1e-3, "bf16": 8e-3}
LAYOUTS = {
    "mat": ", blayout=col_major, slayout=row_major",
    "left": ", slayout=row_major",
    "right": ", slayout=col_major",
    "acc": ", blayout=col_major, slayout=row_major, fractal=1024",
}


@dataclass(frozen=True)
class Tile:
    name: str
    type: str
    dtype: str
    valid: tuple


class Builder:
    """Every valid extent and stride is a parameter, so the compiler cannot know it."""

    def __init__(self):
        self.lines, self.parameters, self.arguments = [], [], []

    def define(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def parameter(self, kind, value):
        self.parameters.append(f"%p{len(self.parameters)}: {kind}")
        self.arguments.append(value)
        return f"%p{len(self.parameters) - 1}"

    def index(self, value):
        return self.define(f"arith.constant {value} : index")

    def scalar(self, value, dtype):
        return Tile(self.parameter(dtype, value), dtype, dtype, ())

    def tile(self, shape, dtype, valid=None, space="vec", extra=""):
        layout = LAYOUTS.get(space, ", blayout=col_major" if shape[1] == 1 else "")
        kind = f"!pto.tile_buf<{space}, {shape[0]}x{shape[1]}x{dtype}, valid=?x?{layout}{extra}>"
        rows, cols = (self.parameter("index", extent) for extent in valid or shape)
        name = self.define(f"pto.alloc_tile valid_row = {rows} valid_col = {cols} : {kind}")
        return Tile(name, kind, dtype, valid or shape)

    def window(self, array, dtype):
        pointer = self.parameter(f"!pto.ptr<{dtype}>", array)
        shape = ", ".join(self.index(extent) for extent in array.shape)
        strides = ", ".join(
            self.index(1)
            if step == array.itemsize
            else self.parameter("index", step // array.itemsize)
            for step in array.strides
        )
        view, part = (
            f"!pto.{kind}<{'?x' * array.ndim}{dtype}>"
            for kind in ("tensor_view", "partition_tensor_view")
        )
        whole = self.define(
            f"pto.make_tensor_view {pointer}, shape = [{shape}], strides = [{strides}] : {view}"
        )
        zeros = ", ".join([self.index(0)] * array.ndim)
        name = self.define(
            f"pto.partition_view {whole}, offsets = [{zeros}], sizes = [{shape}] : {view} -> {part}"
        )
        return f"{name} : {part}"

    def view(self, array, dtype):
        return Tile(*self.window(array, dtype).split(" : "), dtype, array.shape)

    def load(self, array, shape, dtype, space="vec"):
        tile = self.tile(shape, dtype, array.shape, space)
        window = self.window(array, dtype)
        self.lines.append(f"pto.tload ins({window}) outs({tile.name} : {tile.type})")
        return tile

    def op(self, mnemonic, inputs, dst, attributes=""):
        names, types = (", ".join(getattr(t, part) for t in inputs) for part in ("name", "type"))
        self.lines.append(
            f"pto.{mnemonic} ins({names} {attributes} : {types}) outs({dst.name} : {dst.type})"
        )
        return dst

    def patterned(self, mnemonic, src, dst, pattern, axis):
        self.lines.append(
            f"pto.{mnemonic} ins({src.name}, {{maskPattern = #pto.mask_pattern<{pattern}>}} "
            f': {src.type}, "{axis}") outs({group([dst])})'
        )
        return dst

    def merge(self, lists, dst):
        counts = self.define("arith.constant dense<0> : vector<4xi16>")
        self.lines.append(
            f"pto.tmrgsort ins({group(lists).replace(' : ', ' no_tmp : ', 1)}) "
            f"outs({dst.name}, {counts} : {dst.type}, vector<4xi16>)"
        )
        return dst

    def store(self, tile, array, dtype=None, attributes=""):
        window = self.window(array, dtype or tile.dtype)
        self.lines.append(f"pto.tstore ins({tile.name} : {tile.type}) outs({window}) {attributes}")

    def factor(self, array, shape, dtype, space):
        staged = self.load(array, shape, dtype, "mat")
        return self.op("tmov", [staged], self.tile(shape, dtype, array.shape, space))

    def launch(self, device, tmp_path):
        launch(load_text(self.text(), tmp_path), 1, device, *self.arguments)

    def text(self, name="small"):
        body = "\n".join(self.lines)
        return f"func.func @{name}({', '.join(self.parameters)}) {{\n{body}\nreturn\n}}\n"

    def run(self, tile, device, tmp_path, dtype=None, margin=8):
        """Stores `tile` and returns it, having checked that nothing around it changed."""
        dtype = dtype or tile.dtype
        result = padded(np.zeros(tile.valid, DTYPES[dtype]), margin)
        self.store(tile, result, dtype)
        self.launch(device, tmp_path)
        values = result.copy()
        result[...] = 0
        assert result.base.tobytes() == padded(np.zeros_like(values), margin).base.tobytes()
        return values


def padded(values, margin=8):
    """A copy with NaN, or -1, all around it. An odd margin also misaligns it."""
    rows, cols = values.shape
    whole = np.empty((rows + 2, -(-cols // 16) * 16 + 2 * margin), values.dtype)
    whole.view(np.uint8)[...] = 0xFF
    inner = whole[1 : rows + 1, margin : margin + cols]
    inner[...] = values
    return inner


def random_array(shape, dtype, seed, low=-2.0, high=2.0, margin=8):
    scale = 1 if dtype in TOLERANCE else 20
    values = np.random.default_rng(seed).uniform(low * scale, high * scale, shape)
    values = values if dtype in TOLERANCE else values.astype(np.int64)
    return padded(values.astype(DTYPES[dtype]), margin)


def assert_close(got, want, dtype, slack=1):
    if dtype in TOLERANCE:
        tolerance = TOLERANCE[dtype] * slack
        np.testing.assert_allclose(got.astype(float), want, rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, want.astype(np.int64).astype(got.dtype))


def integers(shape, dtype, seed, low, high):
    return padded(np.random.default_rng(seed).integers(low, high, shape).astype(DTYPES[dtype]))


def group(tiles):
    return f"{', '.join(t.name for t in tiles)} : {', '.join(t.type for t in tiles)}"
