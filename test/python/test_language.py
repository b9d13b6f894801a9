"""Kernels in Python against NumPy, on every target."""

import copy
import json
import math
import pickle
import sys

import ml_dtypes
import numpy as np
import pytest
import tilewright as tw
import tilewright.language as tl
from language_targets import TARGETS, redirect
from support import run

F16, BF16, F32, I32 = np.float16, ml_dtypes.bfloat16, np.float32, np.int32


@pytest.fixture(params=TARGETS)
def target(request, monkeypatch, tmp_path):
    redirect(request.param, monkeypatch, tmp_path)
    return request.param


@pytest.fixture
def cpu(monkeypatch, tmp_path):
    redirect("cpu", monkeypatch, tmp_path)


def normal(*shape, dtype=F32):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def integers(*shape, low=-40, high=40, dtype=I32):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


@tw.kernel
def apply(x, y, *, function):
    first = tl.block() * 4
    y[first : first + 4, :40] = function(x[first : first + 4, :40])


def applied(function, x, dtype=None):
    y = np.zeros(x.shape, dtype or x.dtype)
    apply[tl.cdiv(len(x), 4)](x, y, function=function)
    return y


ON_INTEGERS = {
    "arithmetic": lambda x: 3 - x * x + abs(-x),
    "bits": lambda x: (x & 12 | 1) ^ ~x,
    "shifts": lambda x: (x << 2) + (x >> 1),
    "floors": lambda x: x // 8 + x % 4 * 100,
    "quotients": lambda x: x / 4,
    "truth": lambda x: (x > 0) + 2 * ((x < 5) ^ (x != -3)) + ((x == 1) | (x <= -9)) * 0.5,
    "rows": lambda x: (
        x.sum(axis=1, keepdims=True) + x.max(axis=-1)[:, None] + (x > 0).sum(1)[:, None]
    ),
}


@pytest.mark.parametrize("name", ON_INTEGERS)
def test_integers(target, name):
    x = integers(6, 37)
    want = np.broadcast_to(ON_INTEGERS[name](x), x.shape)
    np.testing.assert_array_equal(applied(ON_INTEGERS[name], x, F32), want)


@pytest.mark.parametrize("target", [each for each in TARGETS if each != "a3"], indirect=True)
def test_integers_are_divided_by_any_number(target):
    x = integers(6, 37)
    np.testing.assert_array_equal(applied(lambda x: x // 7 + x % -5 * 99, x), x // 7 + x % -5 * 99)


@pytest.mark.parametrize("dtype", [F16, BF16])
def test_each_op_on_halves_is_rounded(target, dtype):
    x = normal(5, 40, dtype=dtype)
    np.testing.assert_array_equal(applied(lambda x: x * x + x, x, F32), (x * x + x).astype(F32))


@pytest.mark.parametrize(
    ("source", "result"),
    [(F32, I32), (F32, BF16), (np.int8, F32), (np.uint8, F16), (np.int64, F32)],
)
def test_a_store_converts(target, source, result):
    x = abs(normal(7, 33) * 30).astype(source)
    np.testing.assert_array_equal(applied(lambda x: x, x, result), x.astype(result))


def test_tanh_is_accurate_near_zero(target):
    x = (np.logspace(-6, 1.5, 160) * [[1], [-1]]).astype(F32).reshape(8, 40)
    np.testing.assert_allclose(applied(tl.tanh, x), np.tanh(x), rtol=2e-5)


@pytest.mark.parametrize("value", [0, 2.5, -math.inf])
def test_padding(target, value):
    @tw.kernel
    def padded(x, y):
        y[:8, :16] = tl.pad(x[:8, :16], value)

    x, y = normal(5, 11), normal(8, 16)
    padded[1](x, y)
    np.testing.assert_array_equal(y, np.pad(x, [(0, 3), (0, 5)], constant_values=value))


@pytest.mark.parametrize("dtype", [F32, F16, I32])
@pytest.mark.parametrize("name", ["argmax", "argmin"])
def test_the_first_extreme_is_found(target, name, dtype):
    @tw.kernel
    def find(x, rows, cols, count):
        part = x[:16, :40]
        rows[:16], cols[:40] = getattr(part, name)(), getattr(part, name)(0)
        count[0] = part.count() + 1000 * part.count(0)

    x = integers(13, 37, low=-5, high=5).astype(dtype)
    if dtype != I32:
        x[2, 5] = x[2, 9] = x[7, 0] = np.nan
    rows, cols, count = np.zeros(13, I32), np.zeros(37, I32), np.zeros(1, I32)
    find[1](x, rows, cols, count)
    assert np.array_equal(rows, getattr(x, name)(1))
    assert np.array_equal(cols, getattr(x, name)(0))
    assert count == 13 * 37 + 13000


@pytest.mark.parametrize(("width", "step"), [(600, 512), (4101, 2048)])
def test_many_blocks_reduce_in_a_loop(target, width, step):
    @tw.kernel
    def add_up(x, y, *, step):
        row, total = tl.block(), tl.zeros(1)
        for at in range(0, x.shape[1] if row < x.shape[0] else 0, step):
            total += x[row, at : at + step].astype(tl.float32).sum()
        y[row] = total

    x, y = normal(3, width, dtype=F16), np.ones(600, F32)
    add_up[600](x, y, step=step)
    np.testing.assert_allclose(y, np.pad(x.sum(1, dtype=F32), (0, 597)), atol=1e-3)


def test_a_whole_reduction_decides_a_branch(target):
    @tw.kernel
    def halve_until_small(x, y, steps):
        tile, count = x[tl.block(), :64], 0
        while abs(tile).max().item() > 1:
            tile, count = tile / 2, count + 1
        y[tl.block(), :64], steps[tl.block()] = tile, count

    x = normal(3, 50) * np.array([[0.01], [5], [100]], F32)
    y, steps = np.zeros_like(x), np.zeros(3, I32)
    halve_until_small[3](x, y, steps)
    np.testing.assert_array_equal(steps, np.ceil(np.log2(abs(x).max(1))).clip(0))
    np.testing.assert_array_equal(y, x / 2.0 ** steps[:, None])


def sign_of(n):
    if n < 0:
        return -1
    if n == 0:
        return 0
    return 1


def test_numbers_behave_as_in_python(target):
    def compute(a, b, real):
        def twice(x):
            return x + x

        total = 0.0
        for n in range(a, -7, -3):
            total += n * real if 0 < n < 9 else 0.5
        return (
            a // b,
            a % b,
            sign_of(a) + twice(b),
            min(a, b, 3),
            int(total),
            a and b,
            not a or a > b,
        )

    @tw.kernel
    def numbers(pairs, out, real):
        if tl.block() >= len(range(5)):
            return
        for n, each in enumerate(compute(pairs[tl.block(), 0], pairs[tl.block(), -1], real)):
            out[tl.block(), n] = each

    pairs = np.array([[7, 2], [-7, 2], [7, -2], [0, 5], [20, -3]], I32)
    out = np.zeros((5, 7), I32)
    numbers[6](pairs, out, 1.5)
    assert out.tolist() == [list(compute(a, b, 1.5)) for a, b in pairs.tolist()]


def test_a_list_of_sums_passes_through_a_loop(target):
    @tw.kernel
    def moments(x, y):
        sums = [tl.zeros(16) for _ in range(3)]
        for at in range(0, x.shape[0], 8):
            for n, _ in enumerate(sums):
                sums[n] += (x[at : at + 8, :16] ** (n + 1)).sum(axis=0)
        for n, each in enumerate(sums):
            y[n, :16] = each

    x, y = normal(21, 13), normal(3, 13)
    moments[1](x, y)
    np.testing.assert_allclose(y, [(x**n).sum(0) for n in (1, 2, 3)], rtol=1e-4, atol=1e-5)


def test_each_arm_keeps_its_own_edge(target):
    @tw.kernel
    def count(a, b, y):
        tile = a[:32] if tl.block() == 0 else b[:32]
        y[tl.block()] = (tile * 0 + 1).sum()

    y = np.zeros(2, F32)
    count[2](normal(7), normal(19), y)
    assert y.tolist() == [7, 19]


def test_a_slice_may_end_at_a_limit(target):
    @tw.kernel
    def centre(x, starts, y):
        group = tl.block()
        end = starts[group + 1]
        for at in range(starts[group], end, 8):
            part = x[at : min(at + 8, end), :16]
            y[at : min(end, at + 8), :16] = part - part.max(axis=0, keepdims=True)

    x, starts = normal(30, 16), np.int32([0, 11, 11, 14, 27])
    y = np.ones_like(x)
    want = y.copy()
    for first, end in (0, 8), (8, 11), (11, 14), (14, 22), (22, 27):
        want[first:end] = x[first:end] - x[first:end].max(axis=0)
    centre[4](x, starts, y)
    np.testing.assert_array_equal(y, want)


@pytest.mark.parametrize("end", [20, 7, 4, -1])
def test_a_limit_that_the_launch_gives_keeps_the_tiles_shape(target, end):
    @tw.kernel
    def clear(x, first, end):
        x[first : min(first + 8, end), :64] = tl.zeros((8, 64))

    clear[1](x := np.ones((32, 64), F32), 4, end)
    assert [*np.flatnonzero(x[:, 0] == 0)] == [*range(4, min(12, end))]


@pytest.mark.parametrize("advance", [lambda k: k + 64, lambda k: (k * 3 + 64) % 320])
def test_a_loop_may_carry_the_offset_of_its_loads(target, advance):
    @tw.kernel
    def multiply(a, b, c, *, advance):
        k, sums = 0, tl.zeros((64, 64))
        for _ in range(a.shape[0] // 16):
            sums += a[:64, k : k + 64] @ b[k : k + 64, :64]
            k = advance(k)
        c[:64, :64] = sums * k

    a, b, c = integers(64, 320, dtype=F16), integers(320, 64, dtype=F16), np.zeros((64, 64), F32)
    k, want = 0, 0
    for _ in range(4):
        want, k = want + a[:, k : k + 64].astype(F32) @ b[k : k + 64].astype(F32), advance(k)
    multiply[1](a, b, c, advance=advance)
    np.testing.assert_allclose(c, want * k, rtol=1e-6)


def test_a_branch_reads_the_sums_that_the_last_iteration_left(target):
    @tw.kernel
    def chain(a, b, y, n):
        q, sums = a[:64, :64], tl.zeros((64, 64))
        for k in range(0, n, 64):
            if k == 64:
                sums += a[:64, 64:128].astype(tl.float32)
            w = b[k : k + 64, :64]
            sums += (q @ w).astype(tl.float16) @ w
        y[:64, :64] = sums

    a, b = (integers(*shape, low=-2, high=3, dtype=F16) for shape in [(64, 128), (192, 64)])
    chain[1](a, b, y := np.zeros((64, 64), F32), 192)
    parts = b.astype(F32).reshape(3, 64, 64)
    np.testing.assert_array_equal(y, a[:, 64:] + sum(a[:, :64] @ w @ w for w in parts))


def test_gathers(target):
    @tw.kernel
    def gather(table, indices, rows, cols, elements):
        own = indices[:8]
        rows[:8, :16], cols[:8, :8] = table[own, 2:18], table[:8, own]
        elements[:8] = table[own, tl.arange(8)]

    table, indices = normal(6, 11), np.array([5, 0, 3, 3, 1], np.int64)
    rows, cols, elements = normal(5, 9), normal(6, 5), normal(5)
    gather[1](table, indices, rows, cols, elements)
    np.testing.assert_array_equal(rows, table[indices, 2:])
    np.testing.assert_array_equal(cols, table[:, indices])
    np.testing.assert_array_equal(elements, table[indices, range(5)])
    gather[1](table, np.array([-100, 6, 2**20, 1, 1]), rows, cols, elements)
    assert not rows[:3].any()


def test_tensors_bring_their_strides(target):
    @tw.kernel
    def copy_(x, y):
        y[tl.block(), :16, 1, :8] = x[:16, tl.block(), :8]

    x, y = normal(5, 4, 20)[:, 1:, :13].transpose(2, 1, 0), np.zeros((3, 13, 2, 5), F32)
    copy_[3](x, y)
    np.testing.assert_array_equal(y, np.stack([0 * x, x], 2).transpose(1, 0, 2, 3))


@tw.kernel
def product(a, b, c, *, bm=32, bn=32, adds=False):
    row, col, sums = tl.block(0) * bm, tl.block(1) * bn, tl.zeros((bm, bn), c.dtype)
    for at in range(0, a.shape[1], 32):
        sums += a[row : row + bm, at : at + 32] @ b[at : at + 32, col : col + bn]
    if adds:
        sums += c[row : row + bm, col : col + bn]
    c[row : row + bm, col : col + bn] = sums


@pytest.mark.parametrize("adds", [False, True])
@pytest.mark.parametrize(("dtype", "k"), [(np.int8, 70), (F32, 45), (BF16, 64), (F16, 0)])
def test_matmuls(target, dtype, k, adds):
    a, b = (integers(*shape, low=-5, high=5, dtype=dtype) for shape in ((40, 80), (50, 80)))
    c = integers(40, 50, dtype=I32 if dtype == np.int8 else F32)
    want = a[:, :k].astype(F32) @ b[:, :k].T.astype(F32) + c * adds
    product[2, 2](a[:, :k], b[:, :k].T, c, adds=adds)
    np.testing.assert_array_equal(c, want)


def test_matmuls_feed_each_other_on_both_sides(target):
    @tw.kernel
    def chain(a, y):
        square = a[:, :] @ a[:, :]
        y[:, :] = square @ (square + 1).T

    a, y = integers(24, 24, low=-2, high=3, dtype=F32), normal(24, 24)
    chain[1](a, y)
    np.testing.assert_array_equal(y, a @ a @ (a @ a + 1).T)


def test_a_program(cpu):
    x, y = normal(7, 40), normal(7, 40)
    with tw.Program() as program:
        between = tw.empty((7, 40), F32)
        apply[2](x, between, function=tl.exp)
        apply[2](between, y, function=tl.log)
    x *= 2
    program()
    np.testing.assert_allclose(y, x, atol=1e-5)


def test_a_tensor_may_be_passed_twice(cpu):
    want = -(x := normal(7, 40))
    apply[2](x, x, function=lambda x: -x)
    np.testing.assert_array_equal(x, want)


def test_the_executor_runs_the_plan_for_ascend():
    a, b, c = normal(40, 64, dtype=F16), normal(64, 32, dtype=F16), np.ones((40, 32), F32)
    with tw.settings(cpu_executor=True):
        product[2, 1](a, b, c, adds=True)
    np.testing.assert_allclose(c, a.astype(F32) @ b.astype(F32) + 1, atol=1e-4)


def test_only_sizes_that_shape_a_tile_compile_again(cpu):
    traces = []

    @tw.kernel
    def double(x, y):
        traces.append(None)
        y[tl.block()] = x[tl.block()] * 2

    for shape in (3, 8), (9, 8), (3, 9), (5, 8):
        x, y = normal(*shape), normal(*shape)
        double[len(x)](x, y)
        np.testing.assert_array_equal(y, x * 2)
    assert len(traces) == 2


def test_print(cpu, capsys):
    @tw.kernel
    def talk(x):
        part = x[tl.block() * 2 : tl.block() * 2 + 2]
        print("block", tl.block(), part.shape, part > 2, sep=": ")
        if tl.block():
            print(part, part.sum(), x[0, 1] / 2)

    talk[2](np.arange(6, dtype=I32).reshape(3, 2))
    assert capsys.readouterr().out == (
        "block: 0: (2, 2): [[False False]\n [False  True]]\n"
        "block: 1: (2, 2): [[ True  True]]\n[[4 5]] 9 0.5\n"
    )


def test_too_much_to_print_is_cut_short(cpu, capsys):
    @tw.kernel
    def talk():
        print(tl.zeros((512, 512)))

    talk[5]()
    assert capsys.readouterr().out.count("[[") == 3


def test_what_a_user_can_ask_for(tmp_path):
    a, c = normal(64, 64, dtype=F16), normal(64, 64)
    traced = product[2, 2].trace(a, a, c, adds=True)
    assert "!pto.tile_buf<32x32xf32>" in traced.pto()
    assert "@product_vector(" in traced.pto("a5")
    assert "TMATMUL" in traced.code("a3")
    assert "product_launch(" in traced.code("sm_90")
    traced.write_report("a3", tmp_path / "plan.json")
    functions = json.loads((tmp_path / "plan.json").read_text())["functions"]
    assert "sums" in {each["name"] for space in functions[0]["spaces"] for each in space["buffers"]}

    (tmp_path / "product.pto").write_text(traced.pto())
    assert "TPUSH" in run("ptoas", tmp_path / "product.pto").stdout
    want = a.astype(F32) @ a.astype(F32) + c
    tw.load(tmp_path / "product.pto")[traced.blocks](*traced.arguments)
    np.testing.assert_allclose(c, want, atol=1e-4)


def test_a_kernel_is_copied_and_pickled_by_its_name():
    assert pickle.loads(pickle.dumps(product)) is copy.deepcopy(product) is product


def test_a_notebooks_cell(cpu):
    shell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell()
    shell.run_cell(
        "import tilewright as tw\n@tw.kernel\ndef fill(y):\n    y[:] = 7\n"
    ).raise_error()
    shell.user_ns["fill"][1](y := np.zeros(3, F32))
    assert y.tolist() == [7, 7, 7]


def test_ctrl_c_stops_an_endless_kernel(tmp_path):
    (path := tmp_path / "endless.py").write_text("""
import os, signal, threading, numpy as np, tilewright as tw
@tw.kernel
def halve(x):
    tile = x[:64]
    while abs(tile).max().item() > -1:
        tile = tile / 2
    x[:64] = tile
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    halve[2](np.ones(64, np.float32))
except KeyboardInterrupt:
    print("stopped")
""")
    assert run(sys.executable, path).stdout == "stopped\n"
