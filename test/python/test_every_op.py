"""A sample of every compute op that lowers, against the executor and through nvcc."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from small_kernels import (
    DTYPES,
    TOLERANCE,
    Builder,
    Tile,
    assert_close,
    group,
    integers,
    padded,
    random_array,
)
from support import ROOT, run

FAMILIES = ["Elementwise", "Reduction", "Select", "Matmul", "Move", "Indexing", "Table", "Quant"]
REFUSED = {"tget_scale_addr", "thistogram", "tquant.mx", "trandom"} | {
    f"{product}.mx{form}" for product in ("tmatmul", "tgemv") for form in ("", ".acc", ".bias")
}
SHAPE, VALID = (16, 64), (13, 43)
ARITHMETIC = ["add", "sub", "mul", "div", "max", "min"]


class Sample(Builder):
    """One kernel, which stores the result of each of its ops."""

    def __init__(self, ops, dtype):
        super().__init__()
        self.dtype, self.is_real, self.results = dtype, dtype in TOLERANCE, {}
        ops(self)

    def input(self, shape=SHAPE, valid=None, dtype=None, **limits):
        valid, dtype = valid or tuple(map(min, shape, VALID)), dtype or self.dtype
        return self.load(random_array(valid, dtype, len(self.lines), **limits), shape, dtype)

    def indices(self, shape, limit, dtype="i32", unit=1):
        values = integers(tuple(map(min, shape, VALID)), dtype, len(self.lines), 0, limit)
        return self.load(padded(values * unit), shape, dtype)

    def number(self):
        return self.scalar(0.75 if self.is_real else 3, self.dtype)

    def output(self, shape=SHAPE, dtype=None):
        return self.tile(shape, dtype or self.dtype, tuple(map(min, shape, VALID)))

    def keep(self, name, tile):
        array = padded(np.zeros(tile.valid, DTYPES[tile.dtype]))
        self.results[f"{name}, result {len(self.results)}"] = (array, tile.dtype)
        self.store(tile, array)

    def add(self, name, inputs, dst=None, attributes=""):
        self.keep(name, self.op(name, inputs, dst or self.output(), attributes))


def arithmetic(s):
    x, y, number = s.input(), s.input(low=0.2), s.number()
    for name in ["tabs", "tneg", "trelu", "tmov"]:
        s.add(name, [x])
    for name in ["trecip"] + ["texp", "tlog", "tsqrt", "trsqrt"] * s.is_real:
        s.add(name, [y])
    for name in ARITHMETIC:
        s.add(f"t{name}", [x, y])
        s.add(f"t{name}s", [x, number])
    s.add("tdivs", [number, y])
    s.add("texpands", [number])


def composites(s):
    x, y, number = s.input(), s.input(low=0.2), s.number()
    for name in ["tfmod", "trem"] + ["tand", "tor", "txor", "tshl", "tshr"] * (not s.is_real):
        s.add(name, [x, y] if s.is_real or "sh" in name else [y, x])
        s.add(f"{name}s", [x, number])
    s.add("tpow", [y, x])
    s.add("tpows", [y, number])
    s.add("taddrelu", [x, y])
    for name in ("tadd", "tsub"):
        s.add(f"{name}c", [x, y, x])
        s.add(f"{name}sc", [x, number, y])
    for name, inputs in (
        [("tlrelu", [x, number]), ("tprelu", [x, y])] if s.is_real else [("tnot", [x])]
    ):
        s.add(name, inputs)
    s.add("taxpy", [x, number], y)


def broadcasts(s):
    x = s.input()
    for axis, shape in [("row", (32, 1)), ("col", (1, 64))]:
        vector = s.input(shape, low=0.2)
        s.add(f"t{axis}expand", [vector])
        for name in ARITHMETIC + ["expdif"] * s.is_real:
            s.add(f"t{axis}expand{name}", [x, vector])
    s.add("trowexpandmul", [x, s.input((16, 32 // np.dtype(DTYPES[s.dtype]).itemsize))])


def reductions(s):
    x, near_one = s.input(), s.input(low=0.7, high=1.3)
    for axis, shape in [("row", (32, 1)), ("col", (1, 64))]:
        for name in ["sum", "max", "min", "prod"]:
            s.add(f"t{axis}{name}", [x if name in ("max", "min") else near_one], s.output(shape))
        for name in ["argmax", "argmin"]:
            s.add(f"t{axis}{name}", [x], s.output(shape, "i32"))


def selections(s):
    x, y, small, number = s.input(), s.input(), s.input(valid=(5, 30)), s.number()
    for suffix, second, word in [("", y, "i8"), ("s", number, "i16")]:
        mask = s.tile((16, 32), word, (13, 48 // int(word[1:])))
        s.add(f"tcmp{suffix}", [x, second], mask, "{cmpMode = #pto<cmp ge>}")
        s.add(f"tsel{suffix}", [mask, x, second])
    s.add("tsel", [s.input((16, 32), dtype="i8"), x, y])
    for name in ["add", "mul", "max", "min"]:
        s.add(f"tpart{name}", [small, x])
    for name in ["tpartargmax", "tpartargmin"]:
        inputs = [small, x, s.input(valid=small.valid, dtype="i32"), s.input(dtype="i32")]
        outputs = [s.output(), s.output(dtype="i32")]
        s.lines.append(f"pto.{name} ins({group(inputs)}) outs({group(outputs)})")
        for tile in outputs:
            s.keep(name, tile)


def moves(s):
    x, y, small = s.input(), s.input(), s.input((8, 32), (5, 20))
    origin = [s.scalar(value, "index") for value in (3, 17)]
    window = s.view(random_array(VALID, s.dtype, 0), s.dtype)
    s.add("tload", [window], s.op("tprefetch", [window], s.output()))
    s.add("textract", [x, *origin], s.tile((8, 32), s.dtype, (7, 22)))
    s.add("tinsert", [small, *origin], s.input())
    s.add("tfillpad", [x], s.tile(SHAPE, s.dtype, extra=", pad=2"))
    s.add("ttrans", [x], s.tile((64, 32), s.dtype, VALID[::-1]))
    s.add("tconcat", [x, y], s.tile((16, 96), s.dtype, (13, 86)))
    s.add("tconcatidx", [x, y, *(s.indices((16, 8), 30, unit=4) for _ in range(2))], s.input())
    for dtype in sorted({"f32", "bf16", "i32", "i8"} - {s.dtype}):
        s.add("tcvt", [x], s.output(dtype=dtype))


def indexing(s):
    whole, x = s.input(valid=SHAPE), s.input()
    size = np.dtype(DTYPES[s.dtype]).itemsize
    s.add("tci", [s.scalar(-5, "i32")], s.output((1, 64), "i32"))
    s.add("ttri", [s.scalar(2, "i32")])
    s.add("tgather", [whole, s.indices(SHAPE, 1024)])
    s.add("tgatherb", [whole, s.indices((16, 16), 32 * size, unit=32)])
    places = s.indices(SHAPE, 1024, "i16" if size < 4 else "i32")
    s.add("tscatter", [x, places], s.tile(SHAPE, s.dtype))
    s.keep("tgather", s.patterned("tgather", x, s.tile(SHAPE, s.dtype, (13, 21)), "P1010", "row"))
    s.keep("tscatter", s.patterned("tscatter", x, s.tile((64, 64), s.dtype), "P0100", "col"))
    source = s.scalar(70, "index")
    value = s.define(f"pto.tgetval ins({group([x, source])}) outs : {s.dtype}")
    s.add("tsetval", [s.scalar(133, "index"), Tile(value, s.dtype, s.dtype, ())], x)


def tables(s):
    x, rows = s.input(), s.load(integers((1, 13), "i32", 0, 0, 12), (1, 16), "i32")
    for coalesce, indices in [("row", rows), ("elem", s.indices(SHAPE, 500))]:
        options = f"coalesce = #pto<coalesce {coalesce}>"
        table = s.view(random_array((9, 43), s.dtype, 0), s.dtype)
        s.add(
            "mgather", [table, indices], None, f"{{{options}, gatherOob = #pto<gather_oob wrap>}}"
        )
        for atomic in ["none", "max"] + ["add"] * (not s.is_real):
            written = random_array((9, 43), s.dtype, 1)
            s.results[f"mscatter by {coalesce} with {atomic}"] = (written, s.dtype)
            attributes = (
                f"{{{options}, scatterOob = #pto<scatter_oob skip>, "
                f"scatterAtomicOp = #pto<scatter_atomic_op {atomic}>}}"
            )
            s.op("mscatter", [x, indices], s.view(written, s.dtype), attributes)


def sorts(s):
    growth = 8 // np.dtype(DTYPES[s.dtype]).itemsize
    inputs = [s.input((1, 128), (1, 128)), s.input((1, 128), (1, 128), "ui32", low=0)]
    runs = s.op("tsort32", inputs, s.tile((1, 128 * growth), s.dtype))
    s.keep("tsort32", runs)
    s.add("tmrgsort", [runs, s.scalar(32 * growth, "i32")], s.tile(runs.valid, s.dtype))
    s.keep("tmrgsort", s.merge([runs, runs], s.tile(runs.valid, s.dtype)))


def products(s):
    sums = "f32" if s.is_real else "i32"
    rhs = s.factor(random_array((43, 20), s.dtype, 0), (64, 32), s.dtype, "right")
    row = s.load(random_array((1, 20), sums, 1), (1, 32), sums, "mat")
    bias = s.op("tmov", [row], s.tile((1, 32), sums, (1, 20), "bias"))
    for name, rows in [("tmatmul", 13), ("tgemv", 1)]:
        x = random_array((rows, 43), s.dtype, 2, -0.25, 0.25)
        lhs = s.factor(x, (16, 64), s.dtype, "left")
        acc = s.tile((16, 32), sums, (rows, 20), "acc")
        s.add(name, [lhs, rhs], acc)
        s.add(f"{name}.acc", [acc, lhs, rhs], acc)
        s.add(f"{name}.bias", [lhs, rhs, bias], acc)
    clamp = "{reluPreMode = #pto<relu_pre_mode normal_relu>}"
    s.add("tmov", [acc], s.tile((16, 32), "f16" if s.is_real else sums, (1, 20)), clamp)


def quantisation(s):
    # Products of these are exact, so it cannot matter whether the offset is fused.
    x = s.op("tcvt", [s.input(dtype="f16")], s.output())
    scale, offset = (s.op("tcvt", [s.indices((16, 1), 99)], s.output((16, 1))) for _ in range(2))
    kind = "{quant_type = #pto<quant_type INT8_ASYM>}"
    s.add("tquant", [x, scale, offset], s.output(dtype="i8"), kind)
    s.add("tdequant", [s.input(dtype="i16"), scale, offset])


ANY_TYPE = [arithmetic, composites, broadcasts, reductions, selections, moves, indexing, tables]
CASES = [
    *((ops, d) for ops in ANY_TYPE for d in ["f32", "f16", "bf16", "i32", "i16", "i8", "ui32"]),
    *((products, dtype) for dtype in ["f32", "f16", "bf16", "i8"]),
    (sorts, "f32"),
    (sorts, "f16"),
    (quantisation, "f32"),
]
#: Translation units that cover every op between them.
UNITS = [
    [(ops, "f16") for ops in ANY_TYPE[:4]] + [(composites, "i16")],
    [(ops, "f32") for ops in ANY_TYPE[4:]],
    [(products, "bf16"), (sorts, "f16"), (quantisation, "f32"), (composites, "ui32")],
]


def text_of(cases):
    return "".join(Sample(ops, dtype).text(f"{ops.__name__}_{dtype}") for ops, dtype in cases)


@pytest.mark.parametrize(("ops", "dtype"), CASES)
def test_matches_the_executor(ops, dtype, raised_device, tmp_path):
    ours, theirs = Sample(ops, dtype), Sample(ops, dtype)
    ours.launch(raised_device, tmp_path)
    theirs.launch("cpu", tmp_path)
    for name, (got, kind) in ours.results.items():
        print("checking", name)
        want = theirs.results[name][0]
        if ops in (arithmetic, composites, broadcasts, reductions, products):
            assert not np.isnan(want.astype(float)).any()
            assert_close(
                got,
                want.astype(float),
                kind,
                slack=2 if kind != "f32" else 30 if ops is products else 4,
            )
        else:
            assert got.base.tobytes() == want.base.tobytes()


def test_every_case_lowers_to_cuda():
    output = run("ptoas", "--pto-arch=sm_90", text=text_of(CASES)).stdout
    assert all(f"{ops.__name__}_{dtype}_launch" in output for ops, dtype in CASES)


@pytest.mark.nvcc
@pytest.mark.parametrize("unit", range(len(UNITS)))
def test_nvcc_compiles_the_sample(unit, tmp_path):
    source, binary = tmp_path / "sample.cu", tmp_path / "sample.cubin"
    run("ptoas", "--pto-arch=sm_90", "-o", source, text=text_of(UNITS[unit]))
    run("nvcc", "-arch=sm_90a", "-Werror=all-warnings", "-cubin", source, "-o", binary)
    for ops, dtype in UNITS[unit]:
        assert f"{ops.__name__}_{dtype}_kernel".encode() in binary.read_bytes()


def test_each_compute_op_is_in_the_sample_or_is_refused():
    generated = Path(shutil.which("pto-opt")).parents[1] / "include/tilewright/Dialect/PTO"
    headers = "".join((generated / f"{family}Ops.h.inc").read_text() for family in FAMILIES)
    every = set(re.findall(r'StringLiteral\("pto\.([\w.]+)"\)', headers))
    sampled = every & set(re.findall(r"pto\.([\w.]+) ins", "".join(map(text_of, UNITS))))
    assert every - sampled == REFUSED
    refusals = (ROOT / "test/Transforms/Raise/refused.pto").read_text()
    assert [name for name in REFUSED if f"'pto.{name}' op cannot be" not in refusals] == []
