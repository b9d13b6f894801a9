"""Each op against NumPy, on every device."""

import numpy as np
import pytest
from small_kernels import DTYPES, Builder, assert_close, padded, random_array

UNARY = {
    "tabs": np.abs,
    "tneg": np.negative,
    "trelu": lambda x: np.maximum(x, 0),
    "tmov": lambda x: x,
}
REAL_UNARY = {
    "texp": np.exp,
    "tlog": np.log,
    "tsqrt": np.sqrt,
    "trsqrt": lambda x: x**-0.5,
    "trecip": np.reciprocal,
}
BINARY = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}
SHAPE, VALID = (16, 96), (13, 75)


@pytest.fixture
def run(device, tmp_path):
    return lambda builder, tile, **options: builder.run(tile, device, tmp_path, **options)


@pytest.mark.parametrize(
    ("mnemonic", "dtype"),
    [(m, d) for m in UNARY for d in ("f32", "bf16", "i16")]
    + [(m, d) for m in REAL_UNARY for d in ("f32", "f16")],
)
def test_unary(mnemonic, dtype, run):
    b, x = Builder(), random_array(VALID, dtype, 0, low=-2 if mnemonic in UNARY else 0.1)
    got = run(b, b.op(mnemonic, [b.load(x, SHAPE, dtype)], b.tile(SHAPE, dtype, VALID)))
    assert_close(got, (UNARY | REAL_UNARY)[mnemonic](x.astype(float)), dtype)


@pytest.mark.parametrize("dtype", ["f32", "f16", "i32"])
@pytest.mark.parametrize("form", ["t{}", "t{}s", "trowexpand{}", "tcolexpand{}"])
@pytest.mark.parametrize("name", BINARY)
def test_binary(name, form, dtype, run):
    b, x = Builder(), random_array(VALID, dtype, 0)
    shape = {"trowexpand{}": (SHAPE[0], 1), "tcolexpand{}": (1, SHAPE[1])}.get(form, SHAPE)
    y = random_array(tuple(map(min, shape, VALID)), dtype, 1, low=0.5)
    if form == "t{}s":
        y = y[0, 0]
    second = b.scalar(y.item(), dtype) if form == "t{}s" else b.load(y, shape, dtype)
    dst = b.op(form.format(name), [b.load(x, SHAPE, dtype), second], b.tile(SHAPE, dtype, VALID))
    assert_close(run(b, dst), BINARY[name](x.astype(float), y.astype(float)), dtype)


@pytest.mark.parametrize("dtype", ["f32", "f16", "i32"])
@pytest.mark.parametrize(
    ("shape", "valid"), [(SHAPE, VALID), ((16, 1024), (2, 1023)), ((272, 16), (257, 3))]
)
@pytest.mark.parametrize("name", ["sum", "max", "min"])
@pytest.mark.parametrize("axis", [0, 1])
def test_reduction(axis, name, shape, valid, dtype, run):
    b, x = Builder(), random_array(valid, dtype, 0)
    kept = [
        (1, extent) if axis == 0 else (extent, 1) for extent in (shape[1 - axis], valid[1 - axis])
    ]
    mnemonic = f"t{'row' if axis else 'col'}{name}"
    got = run(b, b.op(mnemonic, [b.load(x, shape, dtype)], b.tile(kept[0], dtype, kept[1])))
    want = getattr(np, name)(x.astype(float), axis, keepdims=True)
    assert_close(got, want, dtype, slack=50 if dtype == "f32" else 1)


def test_an_empty_sum_is_zero(run):
    b = Builder()
    got = run(b, b.op("trowsum", [b.tile((8, 8), "f32", (8, 0))], b.tile((8, 1), "f32")))
    assert not got.any()


@pytest.mark.parametrize("margin", [8, 3])
@pytest.mark.parametrize("extent", [1, 2, 3, 31, 33, 257, 384])
def test_tails_and_misaligned_bases(extent, margin, run):
    b, x = Builder(), random_array((5, extent), "bf16", 0, margin=margin)
    wide = b.op("tcvt", [b.load(x, (8, 384), "bf16")], b.tile((8, 384), "f32", x.shape))
    np.testing.assert_array_equal(run(b, wide, margin=margin), x.astype(np.float32))


ROUNDINGS = {
    "RINT": np.rint,
    "ROUND": lambda x: np.trunc(x + np.copysign(0.5, x)),
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "TRUNC": np.trunc,
    "ODD": lambda x: np.where((x == np.floor(x)) | (np.floor(x) % 2 == 1), np.floor(x), np.ceil(x)),
}


@pytest.mark.parametrize(("dtype", "base"), [("i32", 0), ("bf16", 128), ("f16", 1024)])
@pytest.mark.parametrize("mode", ROUNDINGS)
def test_rounding(mode, dtype, base, run):
    # From `base` on, the type's neighbouring values are 1 apart.
    b, steps = Builder(), base + np.arange(32, dtype=np.float32) / 4
    x = padded(np.stack([steps, -steps]))
    attributes = f"{{rmode = #pto<round_mode {mode}>}}"
    got = run(b, b.op("tcvt", [b.load(x, (2, 32), "f32")], b.tile((2, 32), dtype), attributes))
    np.testing.assert_array_equal(got.astype(float), ROUNDINGS[mode](x))


@pytest.mark.parametrize(("mode", "want"), [("ON", [127, -128, 5]), ("OFF", [44, -44, 5])])
def test_saturation(mode, want, run):
    b, x = Builder(), padded(np.array([[300, -300, 5]], np.float16))
    attributes = f"{{satmode = #pto<saturation_mode {mode}>}}"
    dst = b.op("tcvt", [b.load(x, (1, 32), "f16")], b.tile((1, 32), "i8", (1, 3)), attributes)
    assert run(b, dst).tolist() == [want]


@pytest.mark.parametrize("transposed", [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize(
    ("shape", "valid", "margin"),
    [
        ((32, 64, 64), (32, 64, 64), 16),
        ((48, 96, 80), (35, 70, 67), 16),
        ((16, 32, 16), (1, 1, 1), 8),
        ((16, 64, 64), (9, 33, 50), 3),
    ],
)
@pytest.mark.parametrize("dtype", ["bf16", "f16", "f32", "i8"])
def test_matmul(dtype, shape, valid, margin, transposed, run):
    b, sums = Builder(), "i32" if dtype == "i8" else "f32"
    if dtype == "i8":
        shape = (shape[0], shape[1], -(-shape[2] // 32) * 32)
    arrays, factors = [], []
    for side, space in enumerate(("left", "right")):
        extents, whole = valid[side : side + 2], shape[side : side + 2]
        x = random_array(extents[::-1] if transposed[side] else extents, dtype, side, margin=margin)
        arrays.append(x.T if transposed[side] else x)
        staged = b.load(arrays[-1], whole, dtype, "mat")
        factors.append(b.op("tmov", [staged], b.tile(whole, dtype, extents, space)))
    acc = b.op("tmatmul", factors, b.tile(shape[::2], sums, valid[::2], "acc"))
    got = run(b, b.op("tmatmul.acc", [acc, *factors], acc))
    assert_close(got, 2 * arrays[0].astype(float) @ arrays[1].astype(float), sums, slack=30)


def test_transpose(run):
    b, x = Builder(), random_array(VALID, "f32", 0)
    got = run(b, b.op("ttrans", [b.load(x, SHAPE, "f32")], b.tile(SHAPE[::-1], "f32", VALID[::-1])))
    np.testing.assert_array_equal(got, x.T)


@pytest.mark.parametrize("computed", [False, True])
def test_extract(computed, run):
    b, x = Builder(), random_array(SHAPE, "f32", 0)
    source = b.load(x, SHAPE, "f32")
    if computed:
        source = b.op("tabs", [source], source)
    origin = [b.scalar(value, "index") for value in (3, 41)]
    got = run(b, b.op("textract", [source, *origin], b.tile((8, 32), "f32", (7, 30))))
    np.testing.assert_array_equal(got, (abs(x) if computed else x)[3:10, 41:71])


@pytest.mark.parametrize(("pad", "value"), [(1, 0), (2, np.inf), (3, -np.inf)])
def test_fillpad(pad, value, run):
    b, x = Builder(), random_array(VALID, "f16", 0)
    got = run(
        b, b.op("tfillpad", [b.load(x, SHAPE, "f16")], b.tile(SHAPE, "f16", extra=f", pad={pad}"))
    )
    np.testing.assert_array_equal(got, np.pad(x, [(0, 3), (0, 21)], constant_values=value))


def test_concat(run):
    b, x, y = Builder(), random_array((5, 11), "f32", 0), random_array((5, 20), "f32", 1)
    inputs = [b.load(x, (8, 16), "f32"), b.load(y, (8, 24), "f32")]
    got = run(b, b.op("tconcat", inputs, b.tile((8, 40), "f32", (5, 31))))
    np.testing.assert_array_equal(got, np.hstack([x, y]))


@pytest.mark.parametrize("side", [0, 1])
def test_concat_with_a_negative_extent(side, run):
    b, x = Builder(), random_array((5, 11), "f32", 0)
    inputs = [b.load(x, (8, 16), "f32")]
    inputs.insert(side, b.tile((8, 16), "f32", (5, -3)))
    got = run(b, b.op("tconcat", inputs, b.tile((8, 32), "f32", x.shape)))
    np.testing.assert_array_equal(got, x)


def test_gather_by_a_descending_sequence(run):
    b, x = Builder(), random_array((4, 16), "f32", 0)
    offsets = b.op("tci", [b.scalar(50, "i32")], b.tile((1, 40), "i32"), "{descending = true}")
    got = run(b, b.op("tgather", [b.load(x, (4, 16), "f32"), offsets], b.tile((1, 40), "f32")))
    np.testing.assert_array_equal(got[0], x.ravel()[50:10:-1])


def test_single_elements(run):
    b, x = Builder(), random_array((4, 16), "f32", 0)
    tile, source = b.load(x, (4, 16), "f32"), b.scalar(37, "index")
    value = b.define(f"pto.tgetval ins({tile.name}, {source.name} : {tile.type}, index) outs : f32")
    b.op("tsetval", [b.scalar(18, "index"), type(tile)(value, "f32", "f32", ())], tile)
    want = x.copy()
    want[1, 2] = x[2, 5]
    np.testing.assert_array_equal(run(b, tile), want)


def test_a_partial_write_keeps_the_rest(run):
    b, x = Builder(), random_array((3, 5), "f32", 0)
    whole = b.op("texpands", [b.scalar(7.0, "f32")], b.tile((8, 16), "f32"))
    for extents in ((3, 5), None, (8, 16)):
        if extents:
            rows, cols = map(b.index, extents)
            b.lines.append(f"pto.set_validshape {whole.name}, {rows}, {cols} : {whole.type}")
        else:
            b.op("tmov", [b.load(x, (8, 16), "f32")], whole)
    np.testing.assert_array_equal(run(b, whole), np.pad(x, [(0, 5), (0, 11)], constant_values=7))


@pytest.mark.parametrize("dtype", ["f32", "bf16", "i16", "i8"])
def test_atomic_add(dtype, run):
    b, x = Builder(), random_array((3, 32), dtype, 0)
    total, tile = padded(np.ones(x.shape, DTYPES[dtype])), b.load(x, (4, 32), dtype)
    b.store(tile, total, attributes="{atomicType = #pto<atomic_type atomic_add>}")
    run(b, tile)
    assert_close(total, 1 + x.astype(float), dtype)
