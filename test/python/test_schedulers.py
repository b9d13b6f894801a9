"""Each scheduler's kernels, at shapes that bring out each of its tilings."""

import ctypes
import dataclasses
import random

import pytest
import tilewright as tw
from graphs import (
    assert_close,
    assert_same_bits,
    check,
    enter_place,
    exactly,
    make,
    run,
    surrounded,
    torch,
)
from support import EXAMPLES, GENCODE
from support import run as run_tool
from tilewright._compiler import compile_program
from tilewright._runtime import dispatch, report
from tilewright._torch.lowerings.registry import Op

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


def interleave(x, w, y):
    even = x.shape[-1] // 2 * 2
    x = x[:, :even]
    return x * w[:even] + torch.stack([-x[:, 1::2], x[:, ::2]], -1).flatten(1)


def rotated_norm(x, w, y):
    half = x.shape[-1] // 2
    x = F.rms_norm(x[:, : 2 * half], [2 * half], eps=1e-2)
    return x + torch.cat([-x[:, half:], x[:, :half]], -1) * w[: 2 * half]


def thirds(x, w, y):
    return tuple(part.t().contiguous() for part in (x + w).chunk(3, -1))


def in_place(x, w, y):
    return x.sub_(x.amax(-1, keepdim=True)).clone()


FUNCTIONS = {
    "pointwise": lambda x, w, y: (x * w + y, x > y),
    "rotate": rotate,
    "interleave": interleave,
    "rotated_norm": rotated_norm,
    "thirds": thirds,
    "stacked": lambda x, w, y: torch.stack([x, y, x * y, x + w], -1),
    "pieces": lambda x, w, y: torch.cat([x, x * y, y], -1).softmax(-1),
    "quotient": lambda x, w, y: x / (y.abs().amax(-1, keepdim=True) + 1),
    "transposed": lambda x, w, y: x.t().contiguous() + y.t(),
    "both_turned": lambda x, w, y: (x + y.t().contiguous().t(), (x * 2).t().contiguous()),
    "rows": lambda x, w, y: ((x * w).mean(-1), y.amin(-1), x + y),
    "columns": lambda x, w, y: ((x * y).mean(0) + w, x.argmax(0)),
    "all": lambda x, w, y: ((x * w).mean(), (x > 9).any(), (y > 0).sum()),
    "softmax": lambda x, w, y: torch.softmax(x * w, -1),
    "column_softmax": lambda x, w, y: torch.softmax(x, 0) + w,
    "turned_softmax": lambda x, w, y: torch.softmax(x, 0).t().contiguous(),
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
    got, collected = run(function, *args)
    assert_close(got, [a.to(b.dtype) for a, b in zip(want, usual, strict=True)], scale=2)
    return collected


def choose_tilings(monkeypatch, choices):
    """Each segment takes the tiling of that rank, or else its last."""
    monkeypatch.setattr(
        dispatch,
        "compile_program",
        lambda *given, **options: compile_program(*given, **options | {"choices": choices}),
    )


@pytest.mark.parametrize("name", FUNCTIONS)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.sweep) for n in (1, 2))])
def test_rows(name, shape, seed, place, monkeypatch):
    """Autotuning may take any tiling, so half of these are not the model's choice."""
    dice = random.Random(f"{name}{shape}{seed}")
    if seed or dice.random() < 0.5:
        choose_tilings(monkeypatch, [int(2 ** dice.uniform(0, 8)) for _ in range(8)])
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
def test_matmuls(m, n, k, is_transposed, dtype, device, monkeypatch):
    place = enter_place(device, monkeypatch)

    def gated(x, gate, up, bias, residual):
        gate, up = (w if is_transposed else w.t() for w in (gate, up))
        return F.silu(x @ gate + bias) * (x @ up) + residual

    weights = (k, n) if is_transposed else (n, k)
    x, gate, up, bias, residual = (
        make(shape, dtype, place) for shape in ((m, k), weights, weights, (n,), (m, n))
    )
    args = [surrounded(each, 0) for each in (x / k**0.5, gate, up, bias, residual)]
    with tw.settings(library_matmuls=False):
        *paddings, last = check(gated, *args, reference=exactly).segments
    assert last.scheduler == "matmul"
    assert all(each.scheduler == "pointwise" for each in paddings)


@pytest.mark.parametrize(("m", "n", "k"), [(5, 301, 1027), (33, 20, 9000), (260, 520, 192)])
def test_a_product_adds_to_its_residual_in_place(m, n, k, device, monkeypatch):
    place = enter_place(device, monkeypatch)
    x, w, residual = (make(shape, torch.half, place) for shape in ((m, k), (n, k), (m, n)))
    x /= k**0.5
    want = (residual + x.float() @ w.float().t()).half()
    _, collected = run(lambda x, w, residual: (residual.add_(x @ w.t()), ())[1], x, w, residual)
    assert len(collected.segments) == 1
    assert_close(residual, want, scale=2)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x: x.float().sum(0), [(4099, 131)]),
        (lambda x, w: F.linear(x, w).relu(), [(16, 16384), (16, 16384)]),
    ],
    ids=["column sums", "matmul"],
)
def test_each_choice_is_another_tiling(function, shapes, raised_device, monkeypatch):
    place = enter_place(raised_device, monkeypatch)
    args, tilings = [make(shape, torch.float32, place) / 8 for shape in shapes], set()
    for choice in range(3):
        choose_tilings(monkeypatch, [choice])
        torch._dynamo.reset()
        (segment,) = check(function, *args, reference=exactly).segments
        tilings.add(str(segment.parameters))
    assert len(tilings) > 1


@pytest.mark.parametrize(
    ("function", "shape"),
    [
        (lambda x: x.softmax(-1), (3, 128256)),
        (lambda x: x.log_softmax(-1), (2, 50257)),
        (lambda x: F.batch_norm(x, None, None, training=True), (8, 16, 56, 56)),
        (lambda x: F.group_norm(x, 2), (1, 32, 64, 96)),
    ],
    ids=["softmax", "odd", "batch norm", "group norm"],
)
def test_a_few_long_rows_are_shared_by_clusters(function, shape, raised_device, monkeypatch):
    x = make(shape, torch.bfloat16, enter_place(raised_device, monkeypatch))
    (segment,) = check(function, x, reference=exactly).segments
    assert segment.parameters["cluster"] > 1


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


def test_quotients_are_correctly_rounded(place):
    """Of any bits at all, and of usual numbers, which take a faster way."""
    bits = torch.randint(-(2**31), 2**31, (2, 64, 2048), device=place).int().view(torch.float32)
    usual = make((2, 256, 2048), place=place)
    usual[0, :, ::7] *= 0
    usual[1, :, 1::5] = (usual[1, :, 1::5].view(torch.int32) | 0x7FFFFF).view(torch.float32)
    for a, b in (bits, usual):
        got, _ = run(lambda a, b: (a / b, a / b[:, :1]), a, b)
        assert_same_bits(got, [a / b, a / b[:, :1]])


def test_a_cheap_op_is_repeated_in_its_readers(raised_device, monkeypatch):
    def split_heads(x, bias):
        return [each.contiguous() for each in (x + bias).permute(1, 2, 0, 3)]

    place = enter_place(raised_device, monkeypatch)
    x, bias = (make(shape, torch.half, place) for shape in ((256, 3, 4, 64), (3, 4, 64)))
    segments = check(split_heads, x, bias).segments
    assert sum(each.bytes for each in segments) < 2.1 * x.nbytes


def test_a_matrix_vector_product_is_not_merged_into_the_next(raised_device, monkeypatch):
    place = enter_place(raised_device, monkeypatch)
    x, up, down = (make(s, torch.half, place) / 8 for s in ((1, 1024), (4096, 1024), (1024, 4096)))
    segments = check(lambda x, a, b: F.linear(F.silu(F.linear(x, a)), b), x, up, down).segments
    assert [each.scheduler for each in segments] == ["matrix-vector"] * 2


@pytest.mark.parametrize("is_dynamic", [False, True])
def test_a_long_variance_is_found_in_one_pass(is_dynamic, raised_device, monkeypatch):
    """Its columns are hard for a shifted sum: far from 0, constant, sparse, huge or infinite."""
    x = make((40000, 8), torch.float32, enter_place(raised_device, monkeypatch))
    x[:, 0] = x[:, 0] * 2 + 250
    x[:, 1] = 3.3
    x[1:, 2], x[0, 2] = 0, 1e4
    x[20000, 3] = 1e5
    x[:, 4] *= 1e25
    x[7, 5] = torch.inf
    x = x.bfloat16()
    function = torch.compile(
        lambda x: torch.var_mean(x.float(), 0), backend="tilewright", dynamic=is_dynamic
    )
    # Eager mode on the CPU, and so we, would sum these in f64.
    monkeypatch.setattr(Op, "is_on_cpu", False)
    with report.collect() as collected:
        got = function(x)
    assert_close(got[0], x.double().var(0).float())
    assert got[0][1] == 0
    assert [each.scheduler for each in collected.segments] == ["outer reduction"]
