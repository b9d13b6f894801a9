"""Reductions, scans and accumulations with regions, against NumPy, on the CPU and in CUDA."""

import ctypes
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest
from cpu_kernels import DTYPES, buffer, tile_type
from support import GENCODE, nvcc_complaints, run
from tilewright import _core


@dataclass(frozen=True)
class Monoid:
    """A state's types, its identities, and a region over the states %a0, %a1... and %b0, %b1..."""

    types: tuple
    identities: str
    body: str
    #: Give the tiles of a random state, and NumPy's fold of those along an axis.
    make: Any
    fold: Any

    def region(self):
        arguments = [f"%{side}{n}: {each}" for side in "ab" for n, each in enumerate(self.types)]
        results = ", ".join(f"%r{n}" for n in range(len(self.types)))
        return f"""{{ ^bb0({", ".join(arguments)}): {self.body}
          tile.yield {results} : {", ".join(self.types)} }}"""

    def tiles(self, shape):
        return ", ".join(tile_type(shape, each) for each in self.types)

    def names(self, stem):
        return ", ".join(f"%{stem}{n}" for n in range(len(self.types)))


def scores(rng, shape, axis):
    x = 30 * rng.standard_normal(shape)
    return np.where((rng.random(shape) < 0.3) & (np.indices(shape)[axis] > 0), -np.inf, x), 1


def softmax_statistics(x, _, axis):
    top = x.max(axis, keepdims=True)
    return top, np.exp(x - top).sum(axis)


MONOIDS = {
    # Many values are equal, and the first wins.
    "argmax": Monoid(
        ("f16", "i64"),
        f"0xFC00 : f16, {2**63 - 1} : i64",
        """%greater = arith.cmpf ogt, %a0, %b0 : f16
        %equal = arith.cmpf oeq, %a0, %b0 : f16
        %earlier = arith.cmpi slt, %a1, %b1 : i64
        %wins = arith.select %equal, %earlier, %greater : i1
        %r0 = arith.select %wins, %a0, %b0 : f16
        %r1 = arith.select %wins, %a1, %b1 : i64""",
        lambda rng, shape, axis: (rng.integers(-20, -5, shape), np.indices(shape)[axis]),
        lambda x, _, axis: (x.max(axis), x.argmax(axis)),
    ),
    # A count, a mean and a sum of squared deviations. Sums of squares would lose it all in f32.
    "welford": Monoid(
        ("f32", "f32", "f32"),
        "0.0 : f32, 0.0 : f32, 0.0 : f32",
        """%one = arith.constant 1.0 : f32
        %r0 = arith.addf %a0, %b0 : f32
        %count = arith.maximumf %r0, %one : f32
        %share = arith.divf %b0, %count : f32
        %gap = arith.subf %b1, %a1 : f32
        %move = arith.mulf %gap, %share : f32
        %r1 = arith.addf %a1, %move : f32
        %weighted = arith.mulf %gap, %a0 : f32
        %between = arith.mulf %weighted, %move : f32
        %within = arith.addf %a2, %b2 : f32
        %r2 = arith.addf %within, %between : f32""",
        lambda rng, shape, axis: (1, 1000 + rng.standard_normal(shape), 0),
        lambda n, x, _, axis: (n.sum(axis), x.mean(axis), x.var(axis) * x.shape[axis]),
    ),
    "softmax": Monoid(
        ("f32", "f32"),
        "0xFF800000 : f32, 0.0 : f32",
        """%floor = arith.constant -3.0e38 : f32
        %r0 = arith.maximumf %a0, %b0 : f32
        %top = arith.maximumf %r0, %floor : f32
        %da = arith.subf %a0, %top : f32
        %db = arith.subf %b0, %top : f32
        %ea = math.exp %da : f32
        %eb = math.exp %db : f32
        %ta = arith.mulf %a1, %ea : f32
        %tb = arith.mulf %b1, %eb : f32
        %r1 = arith.addf %ta, %tb : f32""",
        scores,
        softmax_statistics,
    ),
}


def compose(gains, terms, axis):
    gain, h = 1, 0
    for a, b in zip(np.moveaxis(gains, axis, 0), np.moveaxis(terms, axis, 0), strict=True):
        gain, h = gain * a, h * a + b
    return gain, h


#: h[n] = a[n] * h[n - 1] + b[n], which is not commutative.
RECURRENCE = Monoid(
    ("i32", "i32"),
    "1 : i32, 0 : i32",
    """%r0 = arith.muli %a0, %b0 : i32
    %kept = arith.muli %a1, %b0 : i32
    %r1 = arith.addi %kept, %b1 : i32""",
    lambda rng, shape, axis: (rng.choice([-1, 1], shape), rng.integers(-9, 9, shape)),
    compose,
)


def accesses(monoid, verb, stem, shape, pitch, offset="%c0"):
    """Loads the tiles %t0, %t1... from %x0, %x1..., or stores some to %y0, %y1..."""
    lines = [f"%{stem}pitch = arith.constant {pitch} : index"]
    for n, each in enumerate(monoid.types):
        window = f"""[{offset}] strides(%{stem}pitch, %c1) valid(%all, %all)
          : !tile.ptr<{each}>, {tile_type(shape, each)}"""
        is_load = verb == "load"
        head = f"%{stem}{n} = tile.load %x{n}" if is_load else f"tile.store %{stem}{n}, %y{n}"
        lines.append(head + window)
    return "\n".join(lines)


def kernel(monoid, body):
    pointers = [f"%{io}{n}: !tile.ptr<{t}>" for io in "xy" for n, t in enumerate(monoid.types)]
    return f"""func.func @f({", ".join(pointers)}) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %all = arith.constant 1000000 : index
      {body}
      return
    }}"""


def along_axis(monoid, op, shape, axis):
    """The op on %t0, %t1..., and the shape of its results %u0, %u1..."""
    kept = [1 if op == "reduce" and n == axis else extent for n, extent in enumerate(shape)]
    types = monoid.tiles(shape) + f" to {monoid.tiles(kept)}" * (op == "reduce")
    text = f"""{monoid.names("u")} = tile.{op} {monoid.names("t")} along {axis}
      identities [{monoid.identities}] : {types} {monoid.region()}"""
    return text, kept


def one_tile(monoid, op, shape, axis):
    text, kept = along_axis(monoid, op, shape, axis)
    load = accesses(monoid, "load", "t", shape, shape[1])
    return kernel(monoid, f"{load}\n{text}\n{accesses(monoid, 'store', 'u', kept, kept[1])}"), kept


def long_rows(monoid, shape, step):
    """A loop that reduces `step` columns at a time, and accumulates what it finds."""
    text, kept = along_axis(monoid, "reduce", (shape[0], step), 1)
    starts = "\n".join(
        f"""%e{n} = arith.constant {identity}
        %s{n} = tile.splat %e{n} : ({each}) -> {tile_type(kept, each)}"""
        for n, (identity, each) in enumerate(
            zip(monoid.identities.split(", "), monoid.types, strict=True)
        )
    )
    carried = ", ".join(f"%h{n} = %s{n}" for n in range(len(monoid.types)))
    types = monoid.tiles(kept)
    body = f"""{starts}
      %step = arith.constant {step} : index
      %end = arith.constant {shape[1]} : index
      {monoid.names("w")} = scf.for %i = %c0 to %end step %step iter_args({carried}) -> ({types}) {{
        {accesses(monoid, "load", "t", (shape[0], step), shape[1], "%i")}
        {text}
        {monoid.names("v")} = tile.accumulate {monoid.names("h")} with {monoid.names("u")}
          identities [{monoid.identities}] : {types} {monoid.region()}
        scf.yield {monoid.names("v")} : {types}
      }}
      {accesses(monoid, "store", "w", kept, 1)}"""
    return kernel(monoid, body), kept


def cuda_of(text):
    passes = ["--pto-resolve-target=arch=sm_90", "--tile-assign-layouts", "--tile-bufferize"]
    passes += ["--pto-plan-memory", "--tile-insert-barriers", "--tile-print-cuda"]
    return run("pto-opt", *passes, "-o", os.devnull, text=text).stdout


def run_on_gpu(text, blocks, arrays, tmp_path):
    import torch

    (tmp_path / "f.cu").write_text(cuda_of(text))
    flags = [f"-gencode={GENCODE['sm_90']}", "-shared", "-Xcompiler=-fPIC"]
    run("nvcc", *flags, tmp_path / "f.cu", "-o", tmp_path / "f.so")
    tensors = [torch.from_numpy(each).cuda() for each in arrays]
    pointers = [ctypes.c_void_p(each.data_ptr()) for each in tensors]
    assert ctypes.CDLL(str(tmp_path / "f.so")).f_launch(blocks, *pointers, None) == 0
    for array, tensor in zip(arrays, tensors, strict=True):
        array[...] = tensor.cpu().numpy()


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=[pytest.mark.gpu, pytest.mark.nvcc])])
def compute(request, tmp_path):
    """Runs a kernel on a random state. Gives that, as doubles, and the results."""

    def compute(monoid, text, shape, axis, kept, blocks=1, scratch=()):
        made = monoid.make(np.random.default_rng(0), shape, axis)
        types = [DTYPES[each] for each in monoid.types]
        inputs = [np.full(shape, x).astype(t) for x, t in zip(made, types, strict=True)]
        outputs = [np.zeros(kept, each) for each in types]
        arrays = [*inputs, *outputs, *scratch]
        if request.param == "cpu":
            _core.CpuModule(text, True).run("f", blocks, 1, [buffer(each) for each in arrays])
        else:
            run_on_gpu(text, blocks, arrays, tmp_path)
        return [each.astype(np.float64) for each in inputs], outputs

    return compute


def assert_folds(monoid, inputs, outputs, axis):
    for got, want in zip(outputs, monoid.fold(*inputs, axis), strict=True):
        np.testing.assert_allclose(got.ravel(), want.ravel(), rtol=2e-4 * (got.dtype == np.float32))


#: In one thread, within a warp, across warps, and with lanes that hold nothing.
SHAPES = [((5, 1), 1), ((8, 64), 1), ((1, 3000), 1), ((67, 45), 0)]


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
@pytest.mark.parametrize("name", MONOIDS)
def test_a_reduction(name, shape, axis, compute):
    monoid = MONOIDS[name]
    text, kept = one_tile(monoid, "reduce", shape, axis)
    assert_folds(monoid, *compute(monoid, text, shape, axis, kept), axis)


@pytest.mark.parametrize(("shape", "axis"), [((5, 1), 1), ((3, 200), 1), ((67, 45), 0)])
def test_a_scan_keeps_the_order(shape, axis, compute):
    text, kept = one_tile(RECURRENCE, "scan", shape, axis)
    inputs, outputs = compute(RECURRENCE, text, shape, axis, kept)
    for n in range(shape[axis]):
        prefixes = [each.take(range(n + 1), axis) for each in inputs]
        assert_folds(RECURRENCE, prefixes, [each.take(n, axis) for each in outputs], axis)


@pytest.mark.parametrize("name", MONOIDS)
def test_a_loop_is_resized_and_split_by_its_region(name, compute):
    monoid, shape = MONOIDS[name], (2, 65536)
    text, kept = long_rows(monoid, shape, 64)
    passes = ["--pto-resolve-target=arch=sm_90", "--tile-split-work=blocks=1 multiprocessors=132"]
    text = run("pto-opt", *passes, text=text).stdout
    assert "tensor<2x4096x" in text and "parts = 8" in text and "tile.arrive" in text
    scratch = [np.zeros((8, *kept), DTYPES[each]) for each in monoid.types]
    results = compute(monoid, text, shape, 1, kept, 8, [*scratch, np.zeros(8, np.int32)])
    assert_folds(monoid, *results, 1)


@pytest.mark.nvcc
@pytest.mark.parametrize(("monoid", "op"), [(MONOIDS["argmax"], "reduce"), (RECURRENCE, "scan")])
def test_a_region_compiles_without_spills(monoid, op, tmp_path):
    assert nvcc_complaints(cuda_of(one_tile(monoid, op, (3, 700), 1)[0]), tmp_path) == []
