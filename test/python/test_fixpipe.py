"""What the executor does to an accumulator on its way out, against NumPy."""

import ml_dtypes
import numpy as np
import pytest
from small_kernels import DTYPES, Builder, group
from support import load_text

ROWS, COLS = 16, 32
SIGNED = 1 << 46


def word(factor, offset=0):
    return int(np.float32(factor).view(np.uint32)) | (offset % 512) << 37


def accumulate(b, dtype):
    """An accumulator of small integers, and what it holds."""
    rng, factors = np.random.default_rng(0), "i8" if dtype == "i32" else "f16"
    x, y = (rng.integers(-9, 10, s).astype(DTYPES[factors]) for s in [(ROWS, 32), (32, COLS)])
    pair = [b.factor(x, x.shape, factors, "left"), b.factor(y, y.shape, factors, "right")]
    sums = b.op("tmatmul", pair, b.tile((ROWS, COLS), dtype, None, "acc"))
    return sums, x.astype(float) @ y.astype(float)


def scaled(sums, factors, offset, dtype):
    """A factor keeps ten bits of its fraction."""
    exact = sums * (np.float32(factors).view(np.uint32) & 0xFFFFE000).view(np.float32)
    if dtype in ("i8", "ui8"):
        limits = np.iinfo(DTYPES[dtype])
        exact = np.clip(np.clip(np.rint(exact), -256, 255) + offset, limits.min, limits.max)
    else:
        limit = float(ml_dtypes.finfo(DTYPES[dtype]).max)
        exact = np.clip(exact, -limit, limit)
    return exact.astype(DTYPES[dtype]).astype(float)


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("op", ["tstore", "tmov"])
@pytest.mark.parametrize(
    ("source", "target", "factor"),
    [
        ("i32", "i8", 0.7),
        ("f32", "ui8", 0.7),
        ("i32", "f16", 300.1),
        ("f32", "bf16", 0.3),
        ("f32", "f8E4M3FN", 1.7),
    ],
)
def test_scaling(source, target, factor, op, by_column, tmp_path):
    b = Builder()
    sums, values = accumulate(b, source)
    factors = np.linspace(factor / 2, factor, COLS)[None] if by_column else np.full((1, 1), factor)
    words = np.array([[word(f, -3) | SIGNED * (target == "i8") for f in factors[0]]], np.int64)
    if by_column:
        scale = b.tile((1, COLS), "i64", None, "scaling")
        b.op("tmov", [b.load(words, words.shape, "i64", "mat")], scale)
        b.lines = [
            line.replace(
                "1x32xi64, valid=?x?, blayout=col_major, slayout=row_major", "1x32xi64, valid=?x?"
            )
            for line in b.lines
        ]
    else:
        scale = b.scalar(int(words[0, 0]), "i64")
    got = np.zeros((ROWS, COLS), DTYPES[target])
    if op == "tstore":
        b.store(sums, got, target)
        joint = " fp " if by_column else ", "
        b.lines[-1] = b.lines[-1].replace(") outs", f"{joint}{group([scale])}) outs")
    else:
        moved = b.tile((ROWS, COLS), target)
        b.lines.append(f"pto.tmov ins({group([sums])}, {group([scale])}) outs({group([moved])})")
        b.store(moved, got)
    b.launch("cpu", tmp_path)
    np.testing.assert_array_equal(got.astype(float), scaled(values, factors, -3, target))


def test_shifting_and_clamping(tmp_path):
    b = Builder()
    sums, values = accumulate(b, "i32")
    got = np.zeros((ROWS, COLS), np.int16)
    shift = b.scalar(2 << 32, "i64")
    b.store(sums, got, "i16", "{reluPreMode = #pto<relu_pre_mode normal_relu>}")
    b.lines[-1] = b.lines[-1].replace(") outs", f", {group([shift])}) outs")
    b.launch("cpu", tmp_path)
    np.testing.assert_array_equal(got, np.maximum(values // 8, 0))


@pytest.mark.parametrize("target", ["i8", "ui8"])
def test_a_push_takes_its_sign_from_the_receiver(target, tmp_path):
    b = Builder()
    sums, values = accumulate(b, "i32")
    keys = (
        "{dir_mask = 1, slot_size = 512, nosplit = true, acc_push_epilogue = "
        "#pto.acc_push_epilogue<layout = nz2nd, quant = req8_scalar, relu = no_relu>}"
    )
    factor = b.scalar(0.5, "f32")
    b.lines += [
        '%ring = pto.import_reserved_buffer {name = "ring", peer_func = @receive} -> i32',
        f"pto.aic_initialize_pipe {keys} (c2v_consumer_buf = %ring : i32)",
        f"pto.set_quant_scalar({group([factor])}) {{id = 0}}",
        f"pto.tpush_to_aiv({group([sums])}) {{split = 0}}",
    ]
    sender, tile = b.lines, f"!pto.tile_buf<vec, {ROWS}x{COLS}x{target}>"
    b.lines = [
        '%ring = pto.reserve_buffer {name = "ring", size = 4096, '
        "location = #pto.address_space<vec>, auto = true} -> i32",
        f"pto.aiv_initialize_pipe {keys} (c2v_consumer_buf = %ring : i32)",
        f"%bytes = pto.tpop_from_aic {{split = 0}} -> {tile}",
    ]
    got = np.zeros((ROWS, COLS), DTYPES[target])
    window = b.window(got, target)
    b.lines += [f"pto.tstore ins(%bytes : {tile}) outs({window})", "pto.tfree_from_aic {split = 0}"]

    def function(name, kind):
        attributes = f") attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}} {{\n"
        return b.text(name).replace(") {\n", attributes, 1)

    text = function("receive", "vector")
    b.lines = sender
    load_text(function("send", "cube") + text, tmp_path)[1](*b.arguments)
    np.testing.assert_array_equal(got, scaled(values, [0.5], 0, target))
