"""Kernels and graphs as they are just before CUDA is written, with NumPy's results for them."""

import functools
import re
from collections.abc import Callable
from dataclasses import dataclass

import launch_kernels as kernels
import ml_dtypes
import numpy as np
from support import EXAMPLES, raised, run
from tilewright import _core

BF16, F16, F32 = ml_dtypes.bfloat16, np.float16, np.float32


@dataclass(frozen=True)
class Sample:
    """`make` gives the launches, the array that they compute, and what that should hold.

    Some waits matter only in corner cases. Each of `corners` is the options of `make` for one.
    """

    text: str
    make: Callable
    corners: tuple = ()

    def run(self, text=None, skipped=None, **corner):
        """`skipped` maps a kernel's name to the position of a ring wait that it leaves out."""
        launches, got, want = self.make(**corner)
        for name, blocks, arguments in launches:
            check_races(text or self.text, name, blocks, *arguments, skip=(skipped or {}).get(name))
        return got, want


def check_races(text, name, blocks, *arguments, skip=None):
    given = [(a.ctypes.data, a.nbytes) if isinstance(a, np.ndarray) else a for a in arguments]
    _core.check_races(text, name, blocks, given, skip)


def lowered(text, arch):
    return run("ptoas", "-", f"--pto-arch={arch}", "--emit-pto-ir", text=text).stdout


def lowered_values(text, arch, *first, multiprocessors=132):
    """The same for a kernel of the tile dialect, after the passes `first`."""
    pipeline = f"--tile-kernel-pipeline=arch={arch} {multiprocessors=}"
    flags = [f"--pto-resolve-target=arch={arch}", *first, pipeline]
    return run("pto-opt", *flags, text=text).stdout


def run_graph(source, inputs, shape, dtype, arch="sm_90"):
    """Checks each launch of a graph of %x0, %x1... Gives its result, and how many those are."""
    text = lowered(source, arch)
    size = int(np.prod(shape))
    buffers = {f"%x{n}": each for n, each in enumerate(inputs)}
    launches = re.findall(r"tile\.launch @(\w+)\[(\d+)\] ?\((.*?)\)", text)
    for name, blocks, names in launches:
        unset = np.full(max(size, 1 << 16), -7, dtype)
        arguments = [buffers.setdefault(each, unset.copy()) for each in names.split(", ")]
        check_races(text, name, int(blocks), *arguments)
    (result,) = re.findall(r"tile\.output.* (%\w+) :", text)
    return buffers[result][:size].reshape(shape), len(launches)


def normal(shape, dtype=F32):
    return np.random.default_rng(shape).standard_normal(shape, F32).astype(dtype)


def blank(shape, dtype=F32):
    return np.full(shape, np.nan, dtype)


def softmax_of(x):
    powers = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return powers / powers.sum(-1, keepdims=True)


def attention(arch, name="attention", queries=64):
    def make(keys=390, *, in_place=False):
        q, k, v = (normal((rows, 128), BF16) for rows in (queries, keys, keys + 1))
        o = q if in_place else blank(q.shape, BF16)
        sizes = [keys] if name == "attention" else [queries, keys]
        weights = softmax_of(q.astype(F32) @ k.astype(F32).T / np.sqrt(128))
        return [(name, 1, [q, k, v, o, blank(1), *sizes])], o, weights @ v[:keys].astype(F32)

    text = lowered((EXAMPLES / f"{name}.pto").read_text(), arch)
    return Sample(text, make, ({"keys": 0, "in_place": True},))


def matmul(arch, m=100, n=256, k=392):
    def make():
        a, b, c = normal((m, k), BF16), normal((k, n), BF16), blank((m, n), BF16)
        return [("matmul", 1, [a, b, c, m, n, k])], c, a.astype(F32) @ b.astype(F32)

    return Sample(lowered((EXAMPLES / "matmul.pto").read_text(), arch), make)


def scale_rows(arch):
    def make(*, overlapping=False):
        both = normal((27, 1000))
        x, y = both[:13], both[1 if overlapping else 14 :][:13]
        return [("scale_rows", 2, [x, y, *x.shape])], y, x / abs(x).max(1, keepdims=True)

    text = lowered((EXAMPLES / "scale_rows.pto").read_text(), arch)
    return Sample(text, make, ({"overlapping": True},))


def transposed_matmul(arch, k=1157):
    """Its rows are not aligned, so it can use neither TMA nor wide copies."""

    def make():
        a, b, c = normal((k, 32), F16), normal((64, k), F16), blank((32, 64))
        return [("product", 1, [a, b, c, 32, k, k])], c, a.astype(F32).T @ b.astype(F32).T

    kernel = kernels.product(32, 64, "f16", transposed="ab")
    return Sample(lowered(kernel.given.decode(), arch), make)


def stream(arch):
    def make():
        x, y = normal((8, 1500)), blank((8, 1500))
        return [("stream", 1, [x, y, 1500, 1500])], y, x / 2 + 1

    return Sample(lowered(kernels.stream().given.decode(), arch), make)


def shift(arch):
    """It reads and writes through one pointer, so its threads meet in global memory."""

    def make():
        x = normal((16, 132))
        want = np.concatenate([x[:, 1:129], x[:, 128:]], 1)
        return [("shift", 1, [x, blank(x.shape), 132])], x, want

    return Sample(lowered(kernels.shift(128).given.decode(), arch), make)


def softmax(arch):
    """Three pipelined loops. The length decides which slot each one reads last."""

    def make(length=2500):
        s, p = normal((8, length)), blank((8, length), BF16)
        return [("softmax", 1, [s, np.int32([length]), p, length])], p, softmax_of(s / 8)

    return Sample(lowered(kernels.softmax(256).given.decode(), arch), make, ({"length": 200},))


def split_k(arch, k=8192):
    """One block's matmul, split among several. They meet in scratch memory, and start by PDL."""
    w = kernels.Writer("project", "x:bf16 w:bf16 y:f32")
    sums = w.tile((16, 64), "f32", space="acc")
    for at, _ in w.sweep(k, 64):
        left = w.load("%x", k, (0, at), (16, 64), space="left")
        w.accumulate(sums, left, w.load("%w", 64, (at, 0), (64, 64), space="right"), at)
    w.store(sums, "%y", 64, (0, 0))

    known = "blocks = 1, pdl" if arch == "sm_90" else "blocks = 1"
    attributes = f"attributes {{tile.guarantees = #tile.guarantees<{known}>}}"
    text = raised(w.kernel().given.decode()).replace(">) {", f">) {attributes} {{", 1)
    text = lowered_values(text, arch, "--tile-simplify", "--tile-split-work=multiprocessors=2")
    parts = int(re.search(r"parts = (\d+)", text)[1])

    def make():
        x, w, y = normal((16, k), BF16), normal((k, 64), BF16), blank((16, 64))
        scratch = [np.zeros(parts * int(n), np.uint8) for n in re.findall(r"scratch = (\d+)", text)]
        return [("project", parts, [x, w, y, *scratch])], y, x.astype(F32) @ w.astype(F32)

    return Sample(text, make)


PAIRED = """
!operand = tensor<64x64xf16>
!sums = tensor<64x64xf32>
func.func @paired(%x: !tile.ptr<f16>, %w: !tile.ptr<f16>, %y: !tile.ptr<f32>) attributes {
    tile.guarantees = #tile.guarantees<blocks = 4>, tile.config = #tile.config<cluster = 2>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %k = arith.constant 584 : index
  %panel = arith.muli %k, %c64 : index
  %size = arith.muli %c64, %c64 : index
  %block = tile.block_id
  %pair = arith.divui %block, %c2 : index
  %own = arith.muli %block, %panel : index
  %common = arith.muli %pair, %panel : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> !sums
  %total = scf.for %at = %c0 to %k step %c64 iter_args(%sum = %start) -> !sums {
    %left = arith.addi %own, %at : index
    %right = arith.addi %common, %at : index
    %rest = arith.subi %k, %at : index
    %a = tile.load %x[%left] strides(%k, %c1) valid(%c64, %rest) : !tile.ptr<f16>, !operand
    %b = tile.load %w[%right] strides(%k, %c1) valid(%c64, %rest) : !tile.ptr<f16>, !operand
    %t = tile.transpose %b : (!operand) -> !operand
    %next = tile.dot %a, %t, %sum : (!operand, !operand, !sums) -> !sums
    scf.yield %next : !sums
  }
  %first = arith.muli %block, %size : index
  tile.store %total, %y[%first] strides(%c64, %c1) valid(%c64, %c64) : !tile.ptr<f32>, !sums
  return
}
"""


def paired_matmul(arch):
    """Each two tiles have one right operand. On sm_90, one persistent cluster makes all four."""

    def make():
        x, w, y = normal((2, 128, 584), F16), normal((2, 64, 584), F16), blank((2, 128, 64))
        return [("paired", 4, [x, w, y])], y, x.astype(F32) @ w.astype(F32).swapaxes(1, 2)

    return Sample(lowered_values(PAIRED, arch, multiprocessors=2), make)


ARGMAX = """
!values = tensor<2x1024xf32>
!places = tensor<2x1024xi32>
func.func @argmax(%x: !tile.ptr<f32>, %y: !tile.ptr<i32>)
    attributes {tile.guarantees = #tile.guarantees<disjoint>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %n = arith.constant 1024 : index
  %values = tile.load %x[%c0] strides(%n, %c1) valid(%c2, %n) : !tile.ptr<f32>, !values
  %places = tile.iota 1 : !places
  %best, %where = tile.reduce %values, %places along 1 identities [0xFF800000 : f32, 0 : i32]
      : !values, !places to tensor<2x1xf32>, tensor<2x1xi32> {
  ^bb0(%a: f32, %i: i32, %b: f32, %j: i32):
    %wins = arith.cmpf ogt, %a, %b : f32
    %value = arith.select %wins, %a, %b : f32
    %place = arith.select %wins, %i, %j : i32
    tile.yield %value, %place : f32, i32
  }
  tile.store %where, %y[%c0] strides(%c1, %c1) valid(%c2, %c1) : !tile.ptr<i32>, tensor<2x1xi32>
  return
}
"""


def argmax(arch):
    """A reduction with a region, across warps."""

    def make():
        x, y = normal((2, 1024)), np.zeros(2, np.int32)
        return [("argmax", 1, [x, y])], y, x.argmax(1)

    return Sample(lowered_values(ARGMAX, arch), make)


def graph(arch, body, function, shapes, dtype=F32):
    """`body` is linalg, from `%x` and perhaps `%w` to `%y`, with `%zeros` to start from."""
    inputs = {name: normal(shape, dtype) for name, shape in zip("xw", shapes, strict=False)}
    want = function(*(each.astype(F32) for each in inputs.values()))
    types = {
        name: f"tensor<{''.join(f'{n}x' for n in array.shape)}f{8 * array.itemsize}>"
        for name, array in (inputs | {"y": want}).items()
    }
    parameters = ", ".join(f"%{name}: !{name}" for name in inputs)
    aliases = "".join(f"!{name} = {kind}\n" for name, kind in types.items())
    source = f"""{aliases}func.func @graph({parameters}) -> !y {{
        %zero = arith.constant 0.0 : f32
        %empty = tensor.empty() : !y
        %zeros = linalg.fill ins(%zero : f32) outs(%empty : !y) -> !y
        %y = {body}
        return %y : !y
    }}"""
    text = lowered(source, arch)

    def make():
        # What is no input is a result or a temporary.
        buffers = {f"%{name}": array for name, array in inputs.items()}
        launches = []
        for name, blocks, names in re.findall(r"tile\.launch @(\w+)\[(\d+)\] ?\((.*?)\)", text):
            arguments = [
                buffers.setdefault(each, np.zeros(1 << 16, F32)) for each in names.split(", ")
            ]
            launches.append((name, int(blocks), arguments))
        (result,) = re.findall(r"tile\.output.* (%\w+) :", text)
        return launches, buffers[result][: want.size].reshape(want.shape), want

    return Sample(text, make)


def sums(arch, shape, axes):
    body = f"linalg.reduce {{ arith.addf }} ins(%x : !x) outs(%zeros : !y) dimensions = {axes}"
    return graph(arch, body, lambda x: x.sum(tuple(axes)), [shape])


def graph_softmax(arch, shape=(3, 4001)):
    body = "linalg.softmax dimension(1) ins(%x : !x) outs(%empty : !y) -> !y"
    return graph(arch, body, softmax_of, [shape])


def graph_transpose(arch):
    body = "linalg.transpose ins(%x : !x) outs(%empty : !y) permutation = [1, 0]"
    return graph(arch, body, np.transpose, [(100, 136)])


def graph_matmul(arch):
    body = "linalg.matmul ins(%x, %w : !x, !w) outs(%zeros : !y) -> !y"
    return graph(arch, body, np.matmul, [(40, 1224), (1224, 72)], F16)


SAMPLES = {
    "attention": attention,
    "flash_attention": functools.partial(attention, name="flash_attention", queries=128),
    "matmul": matmul,
    "scale_rows": scale_rows,
    "transposed_matmul": transposed_matmul,
    "stream": stream,
    "shift": shift,
    "softmax": softmax,
    "split_k": split_k,
    "paired_matmul": paired_matmul,
    "argmax": argmax,
    "graph_row_sums": functools.partial(sums, shape=(3, 5000), axes=[1]),
    "graph_column_sums": functools.partial(sums, shape=(1500, 72), axes=[0]),
    "graph_softmax": graph_softmax,
    # On sm_90, a cluster shares each row.
    "graph_long_softmax": functools.partial(graph_softmax, shape=(3, 16000)),
    "graph_transpose": graph_transpose,
    "graph_matmul": graph_matmul,
}


@functools.cache
def sample(name, arch):
    return SAMPLES[name](arch)
