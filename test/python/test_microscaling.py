"""The executor's 8-bit, 4-bit and MX arithmetic, against NumPy and ml_dtypes."""

import re

import ml_dtypes
import numpy as np
import pytest
from small_kernels import Builder, Tile, group

E4M3, E5M2, E8M0, HIF8 = "f8E4M3FN", "f8E5M2", "!pto.f8E8M0", "!pto.hif8"
E2M1, E1M2 = "!pto.f4E2M1x2", "!pto.f4E1M2x2"
FORMATS = {
    E4M3: ml_dtypes.float8_e4m3fn,
    E5M2: ml_dtypes.float8_e5m2,
    E8M0: ml_dtypes.float8_e8m0fnu,
    E2M1: ml_dtypes.float4_e2m1fn,
}
WIDE = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16}
BOXES = {
    "left": "slayout=row_major, fractal=32",
    "right": "blayout=col_major, slayout=col_major, fractal=32",
}


class A5Builder(Builder):
    def text(self, name="small"):
        return f'module attributes {{pto.target_arch = "a5"}} {{\n{super().text(name)}}}'


def decode(codes, dtype):
    if dtype == E1M2:
        return np.where(codes & 8, -0.25, 0.25) * (codes & 7)
    return codes.view(FORMATS[dtype]).astype(np.float64)


def pack(codes):
    return codes[:, ::2] | codes[:, 1::2] << 4


def passed(codes, dtype):
    """A launch takes the types that MLIR lacks as bytes."""
    return codes if dtype.startswith("!") else codes.view(FORMATS.get(dtype, codes.dtype))


def in_boxes(scales):
    """The scales of a left operand, in boxes of 16 by 2."""
    rows, groups = scales.shape
    boxes = scales.reshape(rows // 16, 16, groups // 2, 2).transpose(0, 2, 1, 3)
    return boxes.copy().reshape(rows, groups)


def fixed(b, space, shape, dtype, layout="", valid=None):
    """A tile whose valid shape is static."""
    extents = "{}x{}x{}, valid={}x{}".format(*shape, dtype, *(valid or shape))
    kind = f"!pto.tile_buf<{space}, {extents}{', ' * bool(layout)}{layout}>"
    return Tile(b.define(f"pto.alloc_tile : {kind}"), kind, dtype, valid or shape)


def fill(b, tile, array):
    b.lines.append(f"pto.tload ins({b.window(array, tile.dtype)}) outs({group([tile])})")
    return tile


def output(b, tile, dtype=np.uint8):
    array = np.zeros(tile.valid, dtype)
    b.store(tile, passed(array, tile.dtype))
    return array


def convert(values, source, target, tmp_path, mode="RINT", saturation="OFF"):
    """Converts one row. Small floats come and go as codes, one for each value."""
    b, count = A5Builder(), len(values)
    row = np.resize(values, (1, -(-count // 64) * 64))
    given = pack(row) if "x2" in source else row
    src = fill(b, fixed(b, "vec", given.shape, source), passed(given, source))
    dst = fixed(b, "vec", (1, row.size // (2 if "x2" in target else 1)), target)
    modes = f"rmode = #pto<round_mode {mode}>, satmode = #pto<saturation_mode {saturation}>"
    got = output(b, b.op("tcvt", [src], dst, f"{{{modes}}}"), WIDE.get(target, np.uint8))
    b.launch("cpu", tmp_path)
    return (np.stack([got & 15, got >> 4], -1) if "x2" in target else got).ravel()[:count]


def all_codes(dtype):
    return np.arange(16 if "x2" in dtype else 256, dtype=np.uint8)


def around(grid):
    """The values of a format, the ties between them, and the neighbours of both."""
    points = np.concatenate([grid, (grid[1:] + grid[:-1]) / 2]).astype(np.float32)
    return np.concatenate([points, np.nextafter(points, np.inf), np.nextafter(points, -np.inf)])


def grid_of(dtype):
    values = decode(all_codes(dtype), dtype)
    return np.unique(values[np.isfinite(values)])


@pytest.mark.parametrize("dtype", [E4M3, E5M2, E8M0, E2M1, E1M2])
def test_every_code_widens(dtype, tmp_path):
    got = convert(all_codes(dtype), dtype, "f32", tmp_path)
    np.testing.assert_array_equal(got, decode(all_codes(dtype), dtype))


@pytest.mark.parametrize("dtype", FORMATS)
@pytest.mark.parametrize("saturation", ["ON", "OFF"])
def test_narrowing_to_the_nearest(dtype, saturation, tmp_path):
    grid = grid_of(dtype)
    large = np.outer([1, -1], [464, 465, 61439, 61440, 3e38, np.inf]).ravel()
    values = np.concatenate([around(grid), large.astype(np.float32)])
    # ml_dtypes rounds every subnormal f32 up on its way to f8E8M0.
    values = values[values >= 2.0**-126] if dtype == E8M0 else values
    clipped = np.clip(values, grid[0], grid[-1]) if saturation == "ON" else values
    got = convert(values, "f32", dtype, tmp_path, saturation=saturation)
    np.testing.assert_array_equal(got, clipped.astype(FORMATS[dtype]).view(np.uint8))


@pytest.mark.parametrize("dtype", [E4M3, E5M2, E2M1, E1M2])
@pytest.mark.parametrize("mode", ["FLOOR", "CEIL", "TRUNC", "ROUND"])
def test_narrowing_in_a_direction(dtype, mode, tmp_path):
    grid = grid_of(dtype)
    values = np.clip(around(grid), grid[0], grid[-1]).astype(np.float32)
    low, high = (
        grid[np.searchsorted(grid, values, "right") - 1],
        grid[np.searchsorted(grid, values)],
    )
    lean = (values - low) - (high - values)
    goes_up = {
        "FLOOR": False,
        "CEIL": True,
        "TRUNC": values < 0,
        "ROUND": (lean > 0) | ((lean == 0) & (values > 0)),
    }[mode]
    got = decode(convert(values, "f32", dtype, tmp_path, mode), dtype)
    np.testing.assert_array_equal(got, np.where(goes_up, high, low))


def test_hif8(tmp_path):
    values = convert(all_codes(HIF8), HIF8, "f32", tmp_path)
    # The format has three bits of fraction near 1, and fewer further out.
    bits = {e: 3 if abs(e) < 4 else 2 if abs(e) < 8 else int(abs(e) < 16) for e in range(-22, 16)}
    grid = [0] + [2.0**e * (1 + m / 2**n) for e, n in bits.items() for m in range(2**n)]
    assert sorted(values[:128]) == [*grid[:-1], np.inf]
    np.testing.assert_array_equal(values[128:], [np.nan, *-values[1:128]])
    assert values[[0x08, 0x10, 0x18, 0x6E, 0x01]].tolist() == [1, 2, 0.5, 2**15, 2**-22]

    # Ties go away from zero, whatever the mode.
    given = np.float32([1.0625, -1.0625, 1.06, 40959, 40960, 2**-23, -(2**-24), np.nan])
    want = [1.125, -1.125, 1, 2**15, np.inf, 2**-22, 0, np.nan]
    np.testing.assert_array_equal(values[convert(given, "f32", HIF8, tmp_path)], want)


def random_codes(rng, shape, dtype):
    if "x2" in dtype:
        return rng.integers(0, 16, shape, np.uint8)
    return (rng.integers(-8, 9, shape) / 4).astype(FORMATS[dtype]).view(np.uint8)


def operand(b, codes, dtype, side):
    """Brings an operand to `left` or `right`. There, an element is one 4-bit value."""
    shape = (16 if len(codes) == 1 else len(codes), codes.shape[1])
    staged = b.tile(shape, dtype, codes.shape, "mat")
    fill(b, staged, passed(pack(codes) if "x2" in dtype else codes, dtype))
    return b.op("tmov", [staged], b.tile(shape, dtype, codes.shape, side))


def stage_scales(b, codes, side):
    if len(codes) == 1:
        boxed = codes
    else:
        boxed = in_boxes(codes) if side == "left" else in_boxes(codes.T).reshape(codes.shape)
    return fill(b, fixed(b, "mat", codes.shape, E8M0, BOXES[side]), boxed)


@pytest.mark.parametrize("types", [(E4M3, E5M2), (E5M2, E5M2)])
@pytest.mark.parametrize(("op", "m"), [("tmatmul", 32), ("tgemv", 1)])
def test_matmul_of_8_bit_floats(types, op, m, tmp_path):
    b, rng = A5Builder(), np.random.default_rng(0)
    x, y = random_codes(rng, (m, 64), types[0]), random_codes(rng, (64, 32), types[1])
    pair = [operand(b, x, types[0], "left"), operand(b, y, types[1], "right")]
    got = b.run(b.op(op, pair, b.tile((32, 32), "f32", (m, 32), "acc")), "cpu", tmp_path)
    np.testing.assert_array_equal(got, decode(x, types[0]) @ decode(y, types[1]))


@pytest.mark.parametrize("binding", ["before", "after", "never"])
@pytest.mark.parametrize(
    ("op", "m", "types"),
    [
        ("tmatmul", 32, (E4M3, E5M2)),
        ("tmatmul", 32, (E2M1, E1M2)),
        ("tgemv", 1, (E4M3, E4M3)),
    ],
)
def test_mx_matmul(op, m, types, binding, tmp_path):
    b, rng, k, n = A5Builder(), np.random.default_rng(1), 128, 64
    values = [random_codes(rng, s, t) for s, t in zip([(m, k), (k, n)], types, strict=True)]
    exponents = [rng.integers(125, 130, s, np.uint8) for s in [(m, k // 32), (k // 32, n)]]
    bias = rng.integers(-9, 9, (1, n)).astype(np.float32)
    inputs = []
    for side, dtype, codes, scales in zip(BOXES, types, values, exponents, strict=True):
        staged = stage_scales(b, scales, side)
        bound = fixed(b, "scaling", scales.shape, E8M0, BOXES[side])
        # The scales may be filled even before their operand has a handle.
        if binding != "before":
            b.op("tmov", [staged], bound)
        inputs += [operand(b, codes, dtype, side), bound]
        if binding != "never":
            b.op("tget_scale_addr", [inputs[-2]], bound)
        if binding == "before":
            b.op("tmov", [staged], bound)
    row = b.op(
        "tmov", [fill(b, fixed(b, "mat", (1, n), "f32"), bias)], fixed(b, "bias", (1, n), "f32")
    )
    sums = b.tile((32, n), "f32", (m, n), "acc")
    plain = output(b, b.op(f"{op}.mx", inputs, sums), np.float32)
    b.op(f"{op}.mx.bias", [*inputs, row], sums)
    twice = b.run(b.op(f"{op}.mx.acc", [sums, *inputs], sums), "cpu", tmp_path)

    x = decode(values[0], types[0]) * decode(exponents[0], E8M0).repeat(32, 1)
    y = decode(values[1], types[1]) * decode(exponents[1], E8M0).repeat(32, 0)
    np.testing.assert_array_equal(plain, x @ y)
    np.testing.assert_array_equal(twice, 2 * x @ y + bias)


@pytest.mark.parametrize("side", BOXES)
def test_a_window_of_boxed_scales(side, tmp_path):
    b = A5Builder()
    scales = np.random.default_rng(2).integers(0, 255, (48, 8), np.uint8)
    turn = (lambda pair: pair) if side == "left" else (lambda pair: pair[::-1])
    boxed = in_boxes(scales).reshape(turn((48, 8)))
    tile = fixed(b, "mat", turn((32, 4)), E8M0, BOXES[side])
    offsets, sizes = (", ".join(map(b.index, turn(pair))) for pair in [(16, 2), (32, 4)])
    window = b.window(boxed, E8M0)
    b.lines[-1] = re.sub(
        r"offsets = .*\] :", f"offsets = [{offsets}], sizes = [{sizes}] :", b.lines[-1]
    )
    b.lines.append(f"pto.tload ins({window}) outs({group([tile])})")
    got = output(b, tile)
    b.launch("cpu", tmp_path)
    np.testing.assert_array_equal(got if side == "left" else got.T, scales[16:, 2:6])


def quantised(x, dtype, rule):
    """The exponents and the codes for groups along rows, as the MX specification has them."""
    limit = grid_of(dtype)[-1]
    largest = np.abs(x).reshape(len(x), -1, 32).max(-1)
    with np.errstate(divide="ignore"):
        if rule == "ocp":
            power = np.floor(np.log2(largest)) - np.floor(np.log2(limit))
        else:
            power = np.ceil(
                np.log2(largest.astype(np.float32) * np.float32(1 / limit), dtype=float)
            )
    power = np.maximum(power, -127)
    codes = np.clip(x / 2 ** power.repeat(32, 1), -limit, limit).astype(FORMATS[dtype])
    return (power + 127).astype(np.uint8), codes.view(np.uint8), largest


@pytest.mark.parametrize("form", ["rows", "flat", "columns", "interleaved"])
@pytest.mark.parametrize("rule", ["ocp", "nv"])
@pytest.mark.parametrize(("wide", "dtype"), [("f32", E4M3), ("f16", E4M3), ("bf16", E2M1)])
def test_quantising_in_groups(wide, dtype, rule, form, tmp_path):
    b, rng, down = A5Builder(), np.random.default_rng(3), form in ("columns", "interleaved")
    x = (rng.normal(size=(64, 64)) * 2.0 ** rng.integers(-6, 6, (64, 1))).astype(WIDE[wide])
    x[5, :32] = 0
    exponents, codes, largest = quantised(x.astype(float), dtype, rule)
    if down:
        x, exponents, codes, largest = x.T.copy(), exponents.T, codes.T, largest.T
    codes = pack(codes) if dtype == E2M1 else codes
    groups = (1, 128) if form == "flat" else exponents.shape
    if form == "interleaved":
        exponents = exponents.T
    listed = (1, 128) if form == "interleaved" else groups
    pitched = (groups[0], max(groups[1], 32))
    results = [
        fixed(b, "vec", codes.shape, dtype if dtype == E2M1 else "ui8"),
        fixed(b, "vec", (listed[0], max(listed[1], 32)), "ui8", valid=listed),
        *(fixed(b, "vec", pitched, wide, valid=groups) for _ in range(2)),
    ]
    src = fill(b, fixed(b, "vec", x.shape, wide), x)
    b.lines.append(
        f"pto.tquant.mx ins({group([src])}) outs({group(results)}) {{"
        f"quant_type = #pto<quant_type {'MXFP4_E2M1' if dtype == E2M1 else 'MXFP8'}>, "
        f"quantScaleAlg = #pto<quant_scale_alg {rule}>, "
        f"grpAxis = #pto<mx_group_axis axis{int(not down)}>, "
        f"interleave = {str(form == 'interleaved').lower()}}}"
    )
    got = [output(b, tile) for tile in results[:2]]
    maxima = output(b, results[2], WIDE[wide])
    b.launch("cpu", tmp_path)
    np.testing.assert_array_equal(got[0], codes)
    np.testing.assert_array_equal(got[1], exponents.reshape(listed))
    if form != "rows" and wide != "f16":
        np.testing.assert_array_equal(maxima.astype(float), largest.reshape(groups))


@pytest.mark.parametrize("axis", [0, 1])
def test_boxing_exponents(axis, tmp_path):
    b = A5Builder()
    exponents = np.random.default_rng(4).integers(0, 255, (32, 4), np.uint8)
    given = exponents.reshape(1, 128) if axis else exponents.T.copy()
    inputs = [fill(b, fixed(b, "vec", given.shape, "ui8"), given), fixed(b, "vec", (1, 128), "ui8")]
    boxed = b.op("tmov", inputs, fixed(b, "vec", (32, 4), "ui8", BOXES["left"]))
    b.lines[-1] += f" {{grpAxis = #pto<mx_group_axis axis{axis}>}}"
    got = output(b, boxed)
    b.launch("cpu", tmp_path)
    np.testing.assert_array_equal(got, exponents)


@pytest.mark.parametrize(("mode", "tie"), [("even", 1), ("away", 1 + 2**-10)])
def test_tf32(mode, tie, tmp_path):
    b, x = A5Builder(), np.zeros((16, 16), np.float32)
    x[0, :3] = 1 + 2**-11, 1 + 2**-12, 1 + 3 * 2**-12
    eye = np.eye(16, dtype=np.float32)
    pair = [b.factor(x, x.shape, "f32", "left"), b.factor(eye, x.shape, "f32", "right")]
    sums = b.op("tmatmul", pair, b.tile(x.shape, "f32", None, "acc"))
    b.lines[-1] += f" {{tf32_mode = #pto<tf32_mode round_{mode}>}}"
    assert b.run(sums, "cpu", tmp_path)[0, :3].tolist() == [tie, 1, 1 + 2**-10]
