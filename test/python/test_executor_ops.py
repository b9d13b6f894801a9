"""The ops that only the CPU executor runs, against NumPy."""

import operator
import re

import numpy as np
import pytest
import tilewright as tw
from small_kernels import DTYPES, Builder, Tile, assert_close, padded, random_array
from support import load_text, run

SHAPE, VALID = (16, 96), (13, 75)


@pytest.fixture
def b(tmp_path):
    """Afterwards, checks that the GPU refuses the kernel, and does not get it wrong."""
    yield Builder()
    assert_refused_for_the_gpu(tmp_path)


def assert_refused_for_the_gpu(tmp_path):
    gpu = run("ptoas", tmp_path / "kernel.pto", "--pto-arch=sm_90", check=False)
    assert gpu.returncode == 1
    assert re.search(r"kernel\.pto:\d+:\d+: error: .* cannot be compiled for the GPU", gpu.stderr)


@pytest.fixture
def result(b, tmp_path):
    return lambda tile, **options: b.run(tile, "cpu", tmp_path, **options)


def integers(shape, dtype, seed, low, high):
    return padded(np.random.default_rng(seed).integers(low, high, shape).astype(DTYPES[dtype]))


def group(tiles):
    return f"{', '.join(t.name for t in tiles)} : {', '.join(t.type for t in tiles)}"


def view(b, array, dtype):
    return Tile(*b.window(array, dtype).split(" : "), dtype, array.shape)


def launch(b, tmp_path):
    load_text(b.text(), tmp_path)[1](*b.arguments)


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


PATTERNS = {"P0101": (0, 2), "P1010": (1, 2), "P0001": (0, 4), "P0100": (2, 4), "P1111": (0, 1)}


@pytest.mark.parametrize("name", ["tgather", "tscatter"])
@pytest.mark.parametrize("axis", ["row", "col"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_patterns(pattern, axis, name, b, result):
    first, step = PATTERNS[pattern]
    taken = np.s_[:, first::step] if axis == "row" else np.s_[first::step]
    large = random_array(SHAPE, "f32", 0)
    small, spread = padded(large[taken]), np.zeros(SHAPE)
    spread[taken] = small
    given, want = (large, small) if name == "tgather" else (small, spread)
    src, dst = b.load(given, given.shape, "f32"), b.tile(want.shape, "f32")
    b.lines.append(
        f"pto.{name} ins({src.name}, {{maskPattern = #pto.mask_pattern<{pattern}>}} "
        f': {src.type}, "{axis}") outs({group([dst])})'
    )
    assert_close(result(dst), want, "f32")


def test_scatter_by_index_zeroes_the_rest(b, result):
    x = random_array((3, 20), "f32", 0)
    places = np.random.default_rng(1).permutation(16 * 96)[:60].reshape(3, 20).astype(np.int32)
    inputs = [b.load(x, SHAPE, "f32"), b.load(padded(places), SHAPE, "i32")]
    want = np.zeros(SHAPE)
    want.flat[places] = x
    assert_close(result(b.op("tscatter", inputs, b.tile(SHAPE, "f32"))), want, "f32")


def test_gather_blocks(b, result):
    x, blocks = random_array(SHAPE, "f32", 0), integers((4, 3), "i32", 1, 0, 192)
    inputs = [b.load(x, SHAPE, "f32"), b.load(padded(blocks * 32), (4, 8), "i32")]
    got = result(b.op("tgatherb", inputs, b.tile((4, 24), "f32")))
    assert_close(got, x.reshape(-1, 8)[blocks].reshape(4, 24), "f32")


def test_concat_by_lengths(b, result):
    x, y = random_array((8, 32), "f32", 0), random_array((8, 32), "f32", 1)
    lengths = integers((8, 1), "i32", 2, 0, 33)
    columns = [b.load(padded(4 * n), (8, 8), "i32") for n in (lengths, 32 - lengths)]
    inputs = [b.load(x, (8, 32), "f32"), b.load(y, (8, 32), "f32"), *columns]
    want = [np.concatenate([p[:n], q[: 32 - n]]) for p, q, (n,) in zip(x, y, lengths, strict=True)]
    assert_close(result(b.op("tconcatidx", inputs, b.tile((8, 32), "f32"))), np.array(want), "f32")


def test_insert_keeps_the_rest(b, result):
    x, y = random_array((3, 16), "f32", 0), random_array(VALID, "f32", 1)
    inputs = [b.load(x, (8, 16), "f32"), b.scalar(4, "index"), b.scalar(24, "index")]
    want = y.copy()
    want[4:7, 24:40] = x
    assert_close(result(b.op("tinsert", inputs, b.load(y, SHAPE, "f32"))), want, "f32")


def test_merge_of_several_lists_keeps_the_greatest(b, result):
    values = -np.sort(-np.random.default_rng(0).random((3, 32), np.float32))
    pairs = np.stack([values, np.arange(96, dtype=np.int32).view(np.float32).reshape(3, 32)], -1)
    lists = [b.load(padded(row.reshape(1, 64)), (1, 64), "f32") for row in pairs]
    dst, counts = b.tile((1, 128), "f32"), b.define("arith.constant dense<0> : vector<4xi16>")
    b.lines.append(
        f"pto.tmrgsort ins({group(lists).replace(' : ', ' no_tmp : ', 1)}) "
        f"outs({dst.name}, {counts} : {dst.type}, vector<4xi16>)"
    )
    order = np.argsort(-values.ravel())[:64]
    np.testing.assert_array_equal(result(dst).view(np.int32)[0, 1::2], order)


def factors(b, x, y):
    def staged(array, shape, space):
        source = b.load(array, shape, "f32", "mat")
        return b.op("tmov", [source], b.tile(shape, "f32", array.shape, space))

    return [staged(x, (16, 32), "left"), staged(y, (32, 16), "right")]


@pytest.mark.parametrize(("name", "rows"), [("tmatmul", 11), ("tgemv", 1)])
def test_product_with_a_bias_and_a_clamped_store(name, rows, b, tmp_path):
    x, y = random_array((rows, 32), "f32", 0), random_array((32, 16), "f32", 1)
    row = random_array((1, 16), "f32", 2)
    bias = b.op("tmov", [b.load(row, (1, 16), "f32", "mat")], b.tile((1, 16), "f32", space="bias"))
    dst = b.tile((16, 16), "f32", (rows, 16), "acc")
    b.op(f"{name}.bias", [*factors(b, x, y), bias], dst)
    got = np.zeros((rows, 16), np.float32)
    b.store(dst, got, attributes="{reluPreMode = #pto<relu_pre_mode normal_relu>}")
    launch(b, tmp_path)
    assert_close(got, np.maximum(x @ y + row, 0), "f32", slack=8)


@pytest.mark.parametrize(
    ("mode", "reference"),
    [
        ("clamp", lambda table, i: table[np.minimum(i, len(table) - 1)]),
        ("wrap", lambda table, i: table[i % len(table)]),
        ("zero", lambda table, i: np.concatenate([table, 0 * table])[i]),
    ],
)
@pytest.mark.parametrize("coalesce", ["row", "elem"])
def test_table_gather(coalesce, mode, reference, b, result):
    table = random_array((20, 24), "f32", 0)
    by_row = coalesce == "row"
    indices = integers((1, 8), "i32", 1, 0, 40) if by_row else integers((8, 24), "i32", 1, 0, 960)
    options = f"{{coalesce = #pto<coalesce {coalesce}>, gatherOob = #pto<gather_oob {mode}>}}"
    inputs = [view(b, table, "f32"), b.load(indices, indices.shape, "i32")]
    want = reference(table, indices[0]) if by_row else reference(table.ravel(), indices)
    assert_close(result(b.op("mgather", inputs, b.tile((8, 24), "f32"), options)), want, "f32")


def test_table_scatter_accumulates_and_skips(b, tmp_path):
    x, table = integers((8, 24), "i32", 0, -99, 99), integers((5, 24), "i32", 1, -99, 99)
    rows = np.array([[4, 0, 4, 9, 2, 2, 5, 1]], np.int32)
    want = table.copy()
    np.add.at(want, rows[rows < 5], x[rows[0] < 5])
    options = (
        "{coalesce = #pto<coalesce row>, scatterAtomicOp = #pto<scatter_atomic_op add>, "
        "scatterOob = #pto<scatter_oob skip>}"
    )
    inputs = [b.load(x, (8, 24), "i32"), b.load(rows, (1, 8), "i32")]
    b.op("mscatter", inputs, view(b, table, "i32"), options)
    launch(b, tmp_path)
    np.testing.assert_array_equal(table, want)


@pytest.mark.parametrize("name", ["tbroadcast", "tgather", "tscatter", "treduce"])
def test_collectives(name, b, tmp_path):
    ranks = [np.random.default_rng(seed).random((4, 8), np.float32) for seed in range(3)]
    own = np.random.default_rng(3).random(
        (12 if name in ("tgather", "tscatter") else 4, 8), np.float32
    )
    want_own, want_ranks = {
        "tbroadcast": (own.copy(), np.tile(own, (3, 1))),
        "tgather": (np.concatenate(ranks), np.concatenate(ranks)),
        "tscatter": (own.copy(), own.copy()),
        "treduce": (np.max(ranks, axis=0), np.concatenate(ranks)),
    }[name]

    def static(array):
        given = view(b, array, "f32")
        kind = given.type.replace("?x?", "{}x{}".format(*array.shape))
        b.lines[-1] = b.lines[-1].replace(given.type, kind)
        return Tile(given.name, kind, "f32", array.shape)

    first = [static(own)] + [b.tile((4, 8), "f32")] * (name == "treduce")
    staging, members = b.tile((4, 8), "f32"), [static(rank) for rank in ranks]
    before, after = (", ".join(t.name for t in tiles) for tiles in (first, members))
    types = ", ".join(t.type for t in [*first, staging, *members])
    kind = ", reduceOp = #pto<reduce_op max>" * (name == "treduce")
    b.lines.append(
        f"pto.comm.{name}({before}, recv({staging.name}), group({after}) : {types}) "
        f"{{root = 0 : i32{kind}}}"
    )
    launch(b, tmp_path)
    np.testing.assert_array_equal(own, want_own)
    np.testing.assert_array_equal(np.concatenate(ranks), want_ranks)


def test_structs_sections_blocks_and_addresses(tmp_path):
    text = """
    !s = !pto.struct<!pto.struct<i32, i32>, i32>
    func.func private @larger(%a: i32, %b: i32) -> i32 {
      %less = arith.cmpi slt, %a, %b : i32
      cf.cond_br %less, ^second, ^done(%a : i32)
    ^second:
      cf.br ^done(%b : i32)
    ^done(%result: i32):
      return %result : i32
    }
    func.func @scalars(%out: !pto.ptr<i32>, %a: i32, %b: i32) {
      %c0 = arith.constant 0 : index
      %c8 = arith.constant 8 : i64
      %s = pto.declare_struct -> !s
      pto.section.vector {
        pto.struct_set %s[0, 1], %a : !s, i32
        pto.struct_set %s[1], %b : !s, i32
      }
      %x = pto.struct_get %s[0, 1] : !s -> i32
      %y = pto.struct_get %s[1] : !s -> i32
      %max = func.call @larger(%x, %y) : (i32, i32) -> i32
      pto.store_scalar %x, %out[%c0] : !pto.ptr<i32>, i32
      %base = pto.ptrtoint %out : !pto.ptr<i32> -> i64
      %address = arith.addi %base, %c8 : i64
      %third = pto.inttoptr %address : i64 -> !pto.ptr<i32>
      pto.store_scalar %max, %third[%c0] : !pto.ptr<i32>, i32
      return
    }"""
    kernel = load_text(text, tmp_path)
    for a, c in [(3, 7), (9, 2)]:
        out = np.zeros(3, np.int32)
        kernel[1](out, a, c)
        assert out.tolist() == [a, 0, max(a, c)]


VEC = "!pto.tile_buf<vec, 8x64xi32>"
ACC = "!pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>"
MAT = "!pto.tile_buf<mat, 16x16xf16, blayout=col_major, slayout=row_major>"


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (f"pto.trandom ins({'%k, ' * 5}%k : {'i32, ' * 5}i32) outs(%v : {VEC})", "cannot run"),
        (f"pto.tmov ins(%acc : {ACC}, %q : i64) outs(%mat : {MAT})", "has a scaling"),
        (f"pto.tadd ins(%none, %v : {VEC}, {VEC}) outs(%v : {VEC})", "not been given any bytes"),
        ("pto.sync.wait <PIPE_V>, 0", "cannot run"),
        ("pto.trap", "stops the kernel"),
    ],
)
def test_what_cannot_run_is_a_located_error(op, message, tmp_path):
    text = f"""func.func @lacking(%k: i32, %q: i64) {{
      %v = pto.alloc_tile : {VEC}
      %acc = pto.alloc_tile : {ACC}
      %mat = pto.alloc_tile : {MAT}
      %none = pto.declare_tile -> {VEC}
      {op}
      return
    }}"""
    with pytest.raises(tw.Error, match=rf"kernel\.pto:6:.*{message}"):
        load_text(text, tmp_path)[1](0, 0)
    assert_refused_for_the_gpu(tmp_path)
