"""Each scheduler's kernels, at shapes that bring out each of its tilings."""

import ctypes
import dataclasses
import random

import pytest
from graphs import assert_close, check, enter_place, exactly, make, run, surrounded, torch
from support import EXAMPLES, GENCODE
from support import run as run_tool
from tilewright._runtime import dispatch

F = torch.nn.functional


@pytest.fixture
def place(device, monkeypatch):
    """A GPU's schedules are those for two multiprocessors, which small tensors can fill."""
    place = enter_place(device, monkeypatch)
    target_of = dispatch.target_of
    if device != "cpu":
        monkeypatch.setattr(
            dispatch, "target_of", lambda at: dataclasses.replace(target_of(at), multiprocessors=2)
        )
    return place


def norm_backward(x, w, dy):
    x, dy = x.float(), dy.float()
    centred = x - x.mean(-1, keepdim=True)
    unit = centred * torch.rsqrt(centred.square().mean(-1, keepdim=True) + 1e-2)
    g = dy * w
    return g - unit * (g * unit).mean(-1, keepdim=True), (dy * unit).mean(0), dy.amax(0) + 1


def rotate(x, w, y):
    half = x.shape[-1] // 2
    return x * w + torch.cat([-x[:, half:], y[:, :half]], -1)


def in_place(x, w, y):
    return x.sub_(x.amax(-1, keepdim=True)).clone()


FUNCTIONS = {
    "pointwise": lambda x, w, y: (x * w + y, x > y),
    "rotate": rotate,
    "transposed": lambda x, w, y: x.t().contiguous() + y.t(),
    "both_turned": lambda x, w, y: (x + y.t().contiguous().t(), (x * 2).t().contiguous()),
    "rows": lambda x, w, y: ((x * w).mean(-1), y.amin(-1), x + y),
    "columns": lambda x, w, y: ((x * y).mean(0) + w, x.argmax(0)),
    "all": lambda x, w, y: ((x * w).mean(), (x > 9).any(), (y > 0).sum()),
    "softmax": lambda x, w, y: torch.softmax(x * w, -1),
    "column_softmax": lambda x, w, y: torch.softmax(x, 0) + w,
    "layer_norm": lambda x, w, y: F.layer_norm(x, x.shape[-1:], w, w),
    "norm_backward": norm_backward,
    "gathered_rows": lambda x, w, y: x[(y[:, 0] > 0).long() * (len(x) - 1)] + y,
    "in_place": in_place,
}
SHAPES = [(3, 5), (130, 24), (67, 131), (257, 1001), (300, 1028), (9, 4099), (5, 70001), (9001, 6)]


def compare(function, *args):
    """`function` may write to its arguments."""
    wide = [x.double() for x in args]
    usual = function(*(x.clone() for x in args))
    want = function(*wide)
    want, usual = ((each if isinstance(each, tuple) else (each,)) for each in (want, usual))
    got, report = run(function, *args)
    assert_close(got, [a.to(b.dtype) for a, b in zip(want, usual, strict=True)], scale=2)
    return report


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_rows(name, shape, place):
    dice = random.Random(f"{name}{shape}")
    dtype = dice.choice([torch.bfloat16, torch.bfloat16, torch.float16, torch.float32])
    args = [
        surrounded(make(each, dtype, place), dice.choice([0, 0, 3]), dice.choice([0, 0, 0, 5]))
        for each in (shape, shape[1:], shape)
    ]
    assert not compare(FUNCTIONS[name], *args).fallbacks


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize("is_transposed", [False, True])
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        (16, 512, 512),
        (5, 301, 1027),
        (33, 20, 9000),
        (300, 7, 130),
        (260, 520, 192),
        (131, 135, 77),
    ],
)
def test_matmuls(m, n, k, is_transposed, dtype, place):
    def gated(x, gate, up, bias, residual):
        gate, up = (w if is_transposed else w.t() for w in (gate, up))
        return F.silu(x @ gate + bias) * (x @ up) + residual

    weights = (k, n) if is_transposed else (n, k)
    x, gate, up, bias, residual = (
        make(shape, dtype, place) for shape in ((m, k), weights, weights, (n,), (m, n))
    )
    args = [surrounded(each, 0) for each in (x / k**0.5, gate, up, bias, residual)]
    (segment,) = check(gated, *args, reference=exactly).segments
    assert segment.scheduler == "matmul"


@pytest.mark.parametrize(("m", "n", "k"), [(5, 301, 1027), (33, 20, 9000), (260, 520, 192)])
def test_a_product_adds_to_its_residual_in_place(m, n, k, place):
    x, w, residual = (make(shape, torch.half, place) for shape in ((m, k), (n, k), (m, n)))
    x /= k**0.5
    want = (residual + x.float() @ w.float().t()).half()
    _, report = run(lambda x, w, residual: (residual.add_(x @ w.t()), ())[1], x, w, residual)
    assert len(report.segments) == 1
    assert_close(residual, want, scale=2)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x: x.float().sum(0), [(4099, 131)]),
        (lambda x, w: F.linear(x, w).relu(), [(16, 16384), (16, 16384)]),
    ],
    ids=["column sums", "matmul"],
)
def test_every_choice_of_parts_is_right(function, shapes, raised_device, monkeypatch):
    place, compile_program = enter_place(raised_device, monkeypatch), dispatch.compile_program
    args, parts = [make(shape, torch.float32, place) / 8 for shape in shapes], set()
    for choice in range(3):

        def choose(*given, choice=choice, **options):
            executable = compile_program(*given, **options | {"choices": [choice]})
            first, *second = (grid.choices for grid in executable.grids)
            assert (first, second) == (3, [1])
            return executable

        monkeypatch.setattr(dispatch, "compile_program", choose)
        torch._dynamo.reset()
        (segment,) = check(function, *args, reference=exactly).segments
        parts.add(segment.parameters["parts"])
    assert len(parts) == 3


def test_long_chains_of_views_are_cut(place):
    def shuffle(x):
        for _ in range(12):
            x = x.reshape(7, 15).t().reshape(5, 21).t()
        return x + 1

    assert len(check(shuffle, make((105,), place=place)).segments) > 1


def test_a_concatenation_of_many_pieces_is_left_to_pytorch(place):
    pieces = [make((3, 2), place=place) for _ in range(40)]
    check(lambda *xs: torch.cat(xs, 1) * 2, *pieces, fallbacks=["cat"])


def test_sines_of_any_size(place):
    x = torch.cat([make((4000,), place=place) * 10.0**power for power in (-9, 0, 2, 4, 5, 30)])
    x[:4] = torch.tensor([-0.0, torch.inf, torch.nan, torch.pi])
    got, _ = run(lambda x: (x.sin(), x.cos()), x)
    for value, want in zip(got, (x.double().sin(), x.double().cos()), strict=True):
        torch.testing.assert_close(value.double(), want, rtol=4e-7, atol=0, equal_nan=True)
    assert got[0][0].signbit()


@pytest.mark.gpu
def test_more_than_two_billion_elements():
    x = torch.ones((65539, 32771), dtype=torch.int8, device="cuda")
    x[-1, -1] = 5
    (doubled, rows, cols, total), _ = run(lambda x: (x + x, x.amax(1), x.amax(0), x.sum()), x)
    assert (doubled[-1, -2:].tolist(), rows[-2:].tolist(), cols[-2:].tolist()) == (
        [2, 10],
        [1, 5],
        [1, 5],
    )
    assert doubled.min() == 2
    assert total == x.numel() + 4


@pytest.mark.gpu
@pytest.mark.nvcc
def test_the_launcher_of_a_graph_takes_any_size(tmp_path):
    source, library = tmp_path / "classify.cu", tmp_path / "classify.so"
    run_tool("ptoas", EXAMPLES / "classify.mlir", "--pto-arch=sm_90", "-o", source)
    flags = [f"-gencode={GENCODE['sm_90']}", "-Werror=all-warnings", "-Xcompiler=-fPIC", "-shared"]
    run_tool("nvcc", *flags, source, "-o", library)
    launch = ctypes.CDLL(library).classify_launch
    launch.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int64] + [ctypes.c_void_p] * 2
    w, bias = make((256, 1000), torch.float16, "cuda") / 8, make((1000,), place="cuda")
    for rows in (0, 1, 777):
        x, odds = make((rows, 256), torch.float16, "cuda"), make((rows, 1000), place="cuda")
        assert launch(x.data_ptr(), w.data_ptr(), bias.data_ptr(), rows, odds.data_ptr(), 0) == 0
        assert_close(odds, torch.softmax(x.float() @ w.float() + bias, 1))
    assert launch(x.data_ptr() + 2, w.data_ptr(), bias.data_ptr(), 1, odds.data_ptr(), 0) != 0
