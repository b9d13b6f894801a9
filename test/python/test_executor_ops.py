"""The ops that only the CPU executor runs, against NumPy."""

import re

import numpy as np
import pytest
import tilewright as tw
from small_kernels import Builder, Tile
from support import load_text, run


def assert_refused_for_the_gpu(tmp_path):
    gpu = run("ptoas", tmp_path / "kernel.pto", "--pto-arch=sm_90", check=False)
    assert gpu.returncode == 1
    assert re.search(r"kernel\.pto:\d+:\d+: error: .* cannot be compiled for the GPU", gpu.stderr)


@pytest.mark.parametrize("name", ["tbroadcast", "tgather", "tscatter", "treduce"])
def test_collectives(name, tmp_path):
    b = Builder()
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
        given = b.view(array, "f32")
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
    b.launch("cpu", tmp_path)
    assert_refused_for_the_gpu(tmp_path)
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


@pytest.mark.parametrize("order", ["C", "F"])
def test_mgather_reads_a_view_of_indices_by_row_and_column(order, tmp_path):
    b = Builder()
    table = np.arange(256, dtype=np.float16)
    indices = np.random.default_rng(0).integers(0, 256, (16, 24), np.int32).copy(order)[:, :16]
    views = [b.view(table, "f16"), b.view(indices, "i32"), b.view(np.zeros_like(table), "f16")]
    picked = b.op("mgather", views, b.tile((16, 16), "f16", (16, 5), "mat"))
    b.lines[-1] += " {coalesce = #pto<coalesce elem>}"
    np.testing.assert_array_equal(b.run(picked, "cpu", tmp_path), table[indices[:, :5]])


def test_a_conversion_from_f32_to_f32_rounds_to_an_integer(tmp_path):
    b, x = Builder(), np.linspace(-3, 3, 16, dtype=np.float32)[None]
    floor = "{rmode = #pto<round_mode FLOOR>}"
    rounded = b.op("tcvt", [b.load(x, x.shape, "f32")], b.tile(x.shape, "f32"), floor)
    np.testing.assert_array_equal(b.run(rounded, "cpu", tmp_path), np.floor(x))


def test_a_float_scalar_for_integers_loses_its_fraction(tmp_path):
    b, x = Builder(), np.arange(16, dtype=np.int16)[None]
    inputs = [b.load(x, x.shape, "i16"), b.scalar(2.75, "f32")]
    less = b.op("tsubs", inputs, b.tile(x.shape, "i16"))
    np.testing.assert_array_equal(b.run(less, "cpu", tmp_path), x - 2)


def test_a_short_window_moves_only_its_own_rows(tmp_path):
    b, out = Builder(), np.zeros((8, 8), np.float32)
    b.store(b.op("texpands", [b.scalar(1, "f32")], b.tile(out.shape, "f32")), out[:3])
    b.launch("cpu", tmp_path)
    assert out.sum(1).tolist() == [8] * 3 + [0] * 5


@pytest.mark.parametrize("shift", [0, 2, 8])
def test_addresses_overlap_as_the_arguments_do(shift, tmp_path):
    text = """
    func.func @distance(%a: !pto.ptr<i64>, %b: !pto.ptr<i64>) {
      %c0 = arith.constant 0 : index
      %first = pto.ptrtoint %a : !pto.ptr<i64> -> i64
      %second = pto.ptrtoint %b : !pto.ptr<i64> -> i64
      %distance = arith.subi %second, %first : i64
      %again = pto.inttoptr %second : i64 -> !pto.ptr<i64>
      pto.store_scalar %distance, %again[%c0] : !pto.ptr<i64>, i64
      return
    }"""
    words = np.zeros(16, np.int64)
    load_text(text, tmp_path)[1](words[:8], words[shift:])
    assert words[shift] == 8 * shift if shift < 8 else words[shift] >= 64


VEC = "!pto.tile_buf<vec, 8x64xi32>"
F8 = "!pto.tile_buf<vec, 8x64xf8E5M2>"


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (f"pto.trandom ins({'%k, ' * 5}%k : {'i32, ' * 5}i32) outs(%v : {VEC})", "cannot run"),
        (f"pto.tadd ins(%f8, %f8 : {F8}, {F8}) outs(%f8 : {F8})", "computes with a type"),
        (f"pto.tadd ins(%none, %v : {VEC}, {VEC}) outs(%v : {VEC})", "not been given any bytes"),
        ("pto.sync.wait <PIPE_V>, 0", "waits for ever"),
        ("pto.trap", "stops the kernel"),
    ],
)
def test_what_cannot_run_is_a_located_error(op, message, tmp_path):
    text = f"""func.func @lacking(%k: i32) {{
      %v = pto.alloc_tile : {VEC}
      %f8 = pto.alloc_tile : {F8}
      %none = pto.declare_tile -> {VEC}
      {op}
      return
    }}"""
    with pytest.raises(tw.Error, match=rf"kernel\.pto:5:.*{message}"):
        load_text(text, tmp_path)[1](0)
    if op != "pto.trap":
        assert_refused_for_the_gpu(tmp_path)
