"""Bitwise, composite, selecting and quantising ops against NumPy, on every device."""

import operator

import numpy as np
import pytest
from small_kernels import DTYPES, assert_close, group, integers, padded, random_array

SHAPE, VALID = (16, 96), (13, 75)

BITWISE = {
    "tand": operator.and_,
    "tor": operator.or_,
    "txor": operator.xor,
    "tshl": operator.lshift,
    "tshr": operator.rshift,
}


@pytest.mark.parametrize("dtype", ["i16", "i32"])
@pytest.mark.parametrize("scalar", [False, True])
@pytest.mark.parametrize("name", BITWISE)
def test_bitwise(name, scalar, dtype, b, result):
    x, y = integers(VALID, dtype, 0, -3000, 3000), integers(VALID, dtype, 1, 0, 15)
    second = b.scalar(5, dtype) if scalar else b.load(y, SHAPE, dtype)
    dst = b.op(name + "s" * scalar, [b.load(x, SHAPE, dtype), second], b.tile(SHAPE, dtype, VALID))
    assert_close(result(dst), BITWISE[name](x.astype(int), 5 if scalar else y), dtype)


def test_not(b, result):
    x = integers(VALID, "i16", 0, -3000, 3000)
    got = result(b.op("tnot", [b.load(x, SHAPE, "i16")], b.tile(SHAPE, "i16", VALID)))
    assert_close(got, ~x, "i16")


@pytest.mark.parametrize("dtype", ["f32", "i32"])
@pytest.mark.parametrize("scalar", [False, True])
@pytest.mark.parametrize(("name", "reference"), [("trem", np.mod), ("tfmod", np.fmod)])
def test_remainders_take_their_signs(name, reference, scalar, dtype, b, result):
    x = random_array(VALID, dtype, 0, -9, 9)
    y = padded((random_array(VALID, dtype, 1, 1, 3) * ([1, -1, 1] * 25)).astype(x.dtype))
    second = b.scalar(-3, dtype) if scalar else b.load(y, SHAPE, dtype)
    dst = b.op(name + "s" * scalar, [b.load(x, SHAPE, dtype), second], b.tile(SHAPE, dtype, VALID))
    assert_close(result(dst), reference(x, -3 if scalar else y), dtype)


@pytest.mark.parametrize(
    ("name", "operands", "reference"),
    [
        ("taddc", "xyz", lambda x, y, z: x + y + z),
        ("tsubc", "xyz", lambda x, y, z: x - y + z),
        ("taddsc", "xsz", lambda x, s, z: x + s + z),
        ("tsubsc", "xsz", lambda x, s, z: x - s + z),
        ("taddrelu", "xy", lambda x, y: np.maximum(x + y, 0)),
        ("tlrelu", "xs", lambda x, s: np.where(x > 0, x, x * s)),
        ("tprelu", "xy", lambda x, y: np.where(x > 0, x, x * y)),
        ("tpow", "zy", lambda z, y: z**y),
        ("tpows", "zs", lambda z, s: z**s),
    ],
)
def test_composites(name, operands, reference, b, result):
    values = {"s": 0.75, "z": random_array(VALID, "f32", 2, low=0.1)}
    values |= {key: random_array(VALID, "f32", seed) for seed, key in enumerate("xy")}
    inputs = [
        b.scalar(values[key], "f32") if key == "s" else b.load(values[key], SHAPE, "f32")
        for key in operands
    ]
    got = result(b.op(name, inputs, b.tile(SHAPE, "f32", VALID)))
    assert_close(got, reference(*(values[key] for key in operands)), "f32")


def test_integer_powers(b, result):
    x, y = integers(VALID, "i32", 0, -6, 6), integers(VALID, "i32", 1, 0, 9)
    inputs = [b.load(x, SHAPE, "i32"), b.load(y, SHAPE, "i32")]
    assert_close(result(b.op("tpow", inputs, b.tile(SHAPE, "i32", VALID))), x**y, "i32")


def test_axpy_adds_to_its_destination(b, result):
    x, y = random_array(VALID, "f16", 0), random_array(VALID, "f32", 1)
    dst = b.op("taxpy", [b.load(x, SHAPE, "f16"), b.scalar(1.5, "f16")], b.load(y, SHAPE, "f32"))
    assert_close(result(dst), y + 1.5 * x.astype(float), "f32")


def test_a_row_major_vector_repeats_a_block(b, result):
    x, v = random_array(VALID, "f32", 0), random_array((13, 8), "f32", 1)
    inputs = [b.load(x, SHAPE, "f32"), b.load(v, (16, 8), "f32")]
    got = result(b.op("trowexpandadd", inputs, b.tile(SHAPE, "f32", VALID)))
    assert_close(got, x + np.tile(v, 10)[:, :75], "f32")


@pytest.mark.parametrize("scalar", [False, True])
@pytest.mark.parametrize("mode", ["eq", "ne", "lt", "le", "gt", "ge"])
def test_compare_packs_bits(mode, scalar, b, result):
    x, y = (padded(integers(VALID, "i32", seed, -2, 3).astype(np.float32)) for seed in (0, 1))
    second = b.scalar(1, "f32") if scalar else b.load(y, SHAPE, "f32")
    mask = b.tile((16, 32), "i8", (13, 10))
    inputs = [b.load(x, SHAPE, "f32"), second]
    b.op("tcmp" + "s" * scalar, inputs, mask, f"{{cmpMode = #pto<cmp {mode}>}}")
    want = np.packbits(getattr(operator, mode)(x, 1 if scalar else y), axis=1, bitorder="little")
    np.testing.assert_array_equal(result(mask).view(np.uint8), want)


@pytest.mark.parametrize("scalar", [False, True])
def test_select(scalar, b, result):
    x, y = random_array(VALID, "f32", 0), random_array(VALID, "f32", 1)
    bits = np.packbits(x > 0, axis=1, bitorder="little").view(np.int8)
    second = b.scalar(7, "f32") if scalar else b.load(y, SHAPE, "f32")
    inputs = [b.load(padded(bits), (16, 32), "i8"), b.load(x, SHAPE, "f32"), second]
    got = result(b.op("tsel" + "s" * scalar, inputs, b.tile(SHAPE, "f32", VALID)))
    assert_close(got, np.where(x > 0, x, 7 if scalar else y), "f32")


@pytest.mark.parametrize(
    ("name", "reference"),
    [("add", np.add), ("mul", np.multiply), ("max", np.maximum), ("min", np.minimum)],
)
def test_partial_ops_keep_the_rest(name, reference, b, result):
    x, y = random_array((5, 40), "f32", 0), random_array(VALID, "f32", 1)
    inputs = [b.load(x, SHAPE, "f32"), b.load(y, SHAPE, "f32")]
    want = y.copy()
    want[:5, :40] = reference(x, y[:5, :40])
    assert_close(result(b.op("tpart" + name, inputs, b.tile(SHAPE, "f32", VALID))), want, "f32")


def test_partial_argmax_takes_the_winners_index(b, result):
    x, y = random_array(VALID, "f32", 0), random_array((5, 75), "f32", 1)
    i, j = integers(VALID, "i32", 2, 0, 99), integers((5, 75), "i32", 3, 100, 199)
    inputs = [b.load(a, SHAPE, t) for a, t in [(x, "f32"), (y, "f32"), (i, "i32"), (j, "i32")]]
    outputs = [b.tile(SHAPE, "f32", VALID), b.tile(SHAPE, "i32", VALID)]
    b.lines.append(f"pto.tpartargmax ins({group(inputs)}) outs({group(outputs)})")
    want = i.copy()
    want[:5] = np.where(x[:5] > y, i[:5], j)
    assert_close(result(outputs[1]), want, "i32")


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("name", "reference"), [("max", np.argmax), ("min", np.argmin)])
def test_arg_reductions_take_the_first(name, reference, axis, b, result):
    x = padded(integers(VALID, "i32", 0, -4, 4).astype(np.float32))
    dst = b.tile((16, 1), "i32", (13, 1)) if axis else b.tile((1, 96), "i32", (1, 75))
    b.op(f"t{'row' if axis else 'col'}arg{name}", [b.load(x, SHAPE, "f32")], dst)
    assert_close(result(dst), reference(x, axis=axis, keepdims=True), "i32")


@pytest.mark.parametrize("upper", [0, 1])
@pytest.mark.parametrize("diagonal", [-2, 0, 3])
def test_triangle(diagonal, upper, b, result):
    dst = b.tile(SHAPE, "f32", VALID)
    b.op("ttri", [b.scalar(diagonal, "i32")], dst, f"{{upperOrLower = {upper} : i32}}")
    assert_close(result(dst), (np.triu if upper else np.tril)(np.ones(VALID), diagonal), "f32")


@pytest.mark.parametrize("kind", ["INT8_SYM", "INT8_ASYM"])
def test_quantise_saturates(kind, b, result):
    x, scale = random_array(VALID, "f32", 0), random_array((13, 1), "f32", 1, 20, 120)
    offset = random_array((13, 1), "f32", 2, 90, 140)
    columns = [scale] if kind == "INT8_SYM" else [scale, offset]
    inputs = [b.load(x, SHAPE, "f32")] + [b.load(c, (16, 1), "f32") for c in columns]
    dst = b.op(
        "tquant", inputs, b.tile(SHAPE, "i8", VALID), f"{{quant_type = #pto<quant_type {kind}>}}"
    )
    signed, unsigned = np.rint(x * scale).clip(-128, 127), np.rint(x * scale + offset).clip(0, 255)
    assert_close(result(dst), signed if kind == "INT8_SYM" else unsigned, "i8")


def test_dequantise(b, result):
    x = integers(VALID, "i8", 0, -128, 128)
    scale, offset = (random_array((13, 1), "f32", seed) for seed in (1, 2))
    inputs = [b.load(x, SHAPE, "i8"), b.load(scale, (16, 1), "f32"), b.load(offset, (16, 1), "f32")]
    got = result(b.op("tdequant", inputs, b.tile(SHAPE, "f32", VALID)))
    assert_close(got, (x - offset) * scale, "f32")


@pytest.mark.parametrize(("name", "rows"), [("tmatmul", 11), ("tgemv", 1)])
def test_product_with_a_bias_and_a_clamped_store(name, rows, b, device, tmp_path):
    x, y = random_array((rows, 32), "f32", 0), random_array((32, 16), "f32", 1)
    row = random_array((1, 16), "f32", 2)
    bias = b.op("tmov", [b.load(row, (1, 16), "f32", "mat")], b.tile((1, 16), "f32", space="bias"))
    factors = b.factor(x, (16, 32), "f32", "left"), b.factor(y, (32, 16), "f32", "right")
    dst = b.tile((16, 16), "f32", (rows, 16), "acc")
    b.op(f"{name}.bias", [*factors, bias], dst)
    got = np.zeros((rows, 16), np.float32)
    b.store(dst, got, attributes="{reluPreMode = #pto<relu_pre_mode normal_relu>}")
    b.launch(device, tmp_path)
    assert_close(got, np.maximum(x @ y + row, 0), "f32", slack=30)


@pytest.mark.parametrize("dtypes", [("ui8", "i8"), ("i8", "ui8"), ("ui8", "ui8")])
def test_product_of_unsigned_bytes(dtypes, b, result):
    x, y = integers((9, 40), dtypes[0], 0, 0, 256), integers((40, 20), dtypes[1], 1, 0, 256)
    factors = b.factor(x, (16, 64), dtypes[0], "left"), b.factor(y, (64, 32), dtypes[1], "right")
    got = result(b.op("tmatmul", factors, b.tile((16, 32), "i32", (9, 20), "acc")))
    assert_close(got, x.astype(int) @ y.astype(int), "i32")


@pytest.mark.parametrize("dtype", ["i8", "ui16", "i32", "ui32"])
@pytest.mark.parametrize("name", ["tshl", "tshr"])
def test_a_shift_by_the_width_or_more_leaves_only_the_sign(name, dtype, b, result):
    x, counts = integers((4, 64), dtype, 0, -128, 128), integers((4, 64), dtype, 1, 32, 100)
    inputs = [b.load(each, (4, 64), dtype) for each in (x, counts)]
    got = result(b.op(name, inputs, b.tile((4, 64), dtype)))
    assert_close(got, -1 * (x < 0) * (name == "tshr"), dtype)


@pytest.mark.parametrize(
    ("dtype", "bases", "exponents", "want"),
    [
        ("i32", [1, -1, -1, 2, 0, 0], [-3, -3, -4, -1, -2, 0], [1, -1, 1, 0, 0, 1]),
        ("ui8", [3, 2, 255], [201, 130, 129], [pow(3, 201, 256), 0, 255]),
    ],
)
def test_exponents_with_the_top_bit_set(dtype, bases, exponents, want, b, result):
    inputs = [
        b.load(padded(np.array([v], DTYPES[dtype])), (1, 32), dtype) for v in (bases, exponents)
    ]
    got = result(b.op("tpow", inputs, b.tile((1, 32), dtype, (1, len(want)))))
    assert got.tolist() == [want]


def test_only_a_nan_that_comes_first_is_an_extreme(b, result):
    nan, inf = np.nan, np.inf
    x = padded(np.array([[nan, 5, 7], [1, nan, 7], [-inf, nan, -inf], [-0.0, 0, nan]], np.float32))
    got = result(b.op("trowargmax", [b.load(x, (8, 8), "f32")], b.tile((8, 1), "i32", (4, 1))))
    assert got.ravel().tolist() == [0, 2, 0, 0]


@pytest.mark.parametrize("word", ["i8", "i16", "ui32"])
@pytest.mark.parametrize("copied", [False, True])
def test_select_by_a_comparison(copied, word, b, result):
    x, y = random_array(VALID, "f16", 0), random_array(VALID, "f16", 1)
    inputs = [b.load(each, SHAPE, "f16") for each in (x, y)]
    words = (13, -(-75 // np.iinfo(DTYPES[word]).bits))
    mask = b.op("tcmp", inputs, b.tile((16, 32), word, words), "{cmpMode = #pto<cmp lt>}")
    if copied:
        mask = b.op("tor", [mask, mask], b.tile((16, 32), word, words))
    got = result(b.op("tsel", [mask, *inputs], b.tile(SHAPE, "f16", VALID)))
    np.testing.assert_array_equal(got, np.minimum(x, y))
