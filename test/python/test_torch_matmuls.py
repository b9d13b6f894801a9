"""Wide matmuls under `torch.compile`: their tilings, padding and precision."""

import pytest
import tilewright as tw
from graphs import assert_close, check, enter_place, make, run, surrounded, torch
from support import sampled
from tilewright._runtime import dispatch, report
from tilewright._torch import pieces
from tilewright._torch.lowerings import matmuls

LAYOUTS = {
    "nt": lambda a, b: (a, b.t().contiguous().t()),
    "nn": lambda a, b: (a, b),
    "tn": lambda a, b: (a.t().contiguous().t(), b),
    "tt": lambda a, b: (a.t().contiguous().t(), b.t().contiguous().t()),
}


@pytest.fixture(params=["tile", pytest.param("cuda", marks=pytest.mark.gpu)])
def gpu(request, monkeypatch):
    """A GPU, or its schedules on the CPU. No matmul is left to the library."""
    monkeypatch.setattr(matmuls, "_is_on_gpu", lambda _: True)
    with tw.settings(library_matmuls=False):
        yield enter_place(request.param, monkeypatch)


@pytest.fixture
def tf32():
    before = torch.get_float32_matmul_precision()
    torch.set_float32_matmul_precision("high")
    yield
    torch.set_float32_matmul_precision(before)


def integers(shape, dtype, place):
    """Sums of their products are exact, in any order."""
    return torch.randint(-2, 3, shape, device=place).to(dtype)


def check_exactly(m, n, k, layout, dtype, place):
    a, b = LAYOUTS[layout](integers((m, k), dtype, place), integers((k, n), dtype, place))
    bias, residual = integers((n,), dtype, place), integers((m, n), dtype, place)
    got, collected = run(lambda a, b, c, d: torch.addmm(c, a, b).relu() + d, a, b, bias, residual)
    want = (a.double() @ b.double() + bias).to(dtype).relu() + residual
    assert not collected.fallbacks
    assert torch.equal(got[0], want)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("m", "n", "k"), [(264, 520, 200), (131, 77, 333)])
def test_ragged_edges(m, n, k, layout, gpu):
    check_exactly(m, n, k, layout, torch.bfloat16, gpu)


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("m", "n", "k", "layout"),
    [
        (4096, 4096, 512, "nt"),
        (4000, 4104, 1000, "nn"),
        (3000, 2056, 4099, "tn"),
        (2048, 50257, 128, "nt"),
        (1024, 768, 50257, "nn"),
        (30522, 256, 1024, "tt"),
        (768, 768, 16384, "tn"),
        (200, 4096, 4096, "nt"),
        (48, 14336, 1024, "nt"),
        (8192, 8192, 64, "nn"),
    ],
)
def test_sizes_that_fill_the_chip(m, n, k, layout, monkeypatch):
    with tw.settings(library_matmuls=False):
        check_exactly(m, n, k, layout, torch.float16, enter_place("cuda", monkeypatch))


@pytest.mark.parametrize("layout", ["nt", "tn"])
@pytest.mark.parametrize("choice", sampled(range(1, 120, 5), 8))
def test_every_choice_of_tiling_is_right(choice, layout, gpu, monkeypatch):
    compile_program = dispatch.compile_program

    def choose(*given, **options):
        return compile_program(*given, **options | {"choices": [choice]})

    monkeypatch.setattr(dispatch, "compile_program", choose)
    check_exactly(376, 488, 1000, layout, torch.float16, gpu)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32])
@pytest.mark.parametrize("n", [67, 1002, 1003])
def test_rows_of_the_result_need_not_be_aligned(n, dtype, gpu):
    a, b = integers((2051, 128), torch.float16, gpu), integers((n, 128), torch.float16, gpu)
    got, _ = run(lambda a, b: (a @ b.t()).to(dtype), a, b)
    assert torch.equal(got[0], (a.float() @ b.float().t()).to(dtype))


def test_a_batch_with_one_step_each(gpu):
    a, b = (integers((70, rows, 64), torch.bfloat16, gpu) for rows in (200, 136))
    got, _ = run(lambda a, b: (a @ b.mT).relu(), a, b)
    assert torch.equal(got[0], (a.float() @ b.float().mT).bfloat16().relu())


@pytest.mark.gpu
def test_one_kernel_serves_a_range_of_rows(monkeypatch):
    """Its tiles are partial in every way, and those that fill up a cluster are empty."""
    place = enter_place("cuda", monkeypatch)
    compiled = torch.compile(lambda x, w: (x @ w.t()).relu(), backend="tilewright")
    w = integers((4096, 1024), torch.float16, place)
    for rows in (9, 12, 33, 47, 64, 65, 100, 257, 300, 511, 2049, 2200, 3001, 4096):
        x = integers((rows, 1024), torch.float16, place)
        torch._dynamo.mark_dynamic(x, 0)
        assert torch.equal(compiled(x, w), (x.float() @ w.float().t()).half().relu())


def test_padding_reads_and_writes_nothing_around_a_matrix(gpu):
    """The rows are aligned, but the columns end within a unit of 16 bytes."""
    a, b = (integers(shape, torch.float16, gpu) for shape in ((150, 203), (203, 93)))
    got, _ = run(torch.mm, surrounded(a, 0, 5), surrounded(b, 0, 3))
    assert torch.equal(got[0], (a.float() @ b.float()).half())


@pytest.mark.parametrize("strides", [(3, 3), (0, 1), (8, 800), (1, 0)])
def test_operands_with_odd_strides(strides, gpu):
    x = integers((100_000,), torch.float16, gpu).as_strided((70, 90), strides)
    got, _ = run(lambda x: (x @ x.t(), x.t() @ x), x)
    wide = x.float()
    assert all(map(torch.equal, got, [(wide @ wide.t()).half(), (wide.t() @ wide).half()]))


def test_both_gradients_share_one_padded_copy(gpu):
    def gradients(logits, x, w):
        errors = logits.tanh()
        return errors @ w, errors.t() @ x

    logits, x, w = (make(shape, torch.float16, gpu) for shape in ((96, 257), (96, 80), (257, 80)))
    collected = check(gradients, logits, x, w, scale=4)
    assert sorted(each.scheduler for each in collected.segments) == [
        "matmul",
        "matmul",
        "pointwise",
    ]


#: Of `d`, whose rows are not aligned, of what fits its rows, and of what fits its columns. Then
#: whether `d` is padded in pieces.
USES = {
    "a layer's": (lambda d, x, w: ((d.t() @ x).t().float(), (d @ w.view(w.shape)).relu()), True),
    "on the right": (lambda d, x, w: (x.t() @ d, w.t() @ d.t()), True),
    "alone": (lambda d, x, w: (d @ w,), True),
    "chained": (lambda d, x, w: (d.t() @ (d @ w).clamp(-2, 2),), False),
    "with itself": (lambda d, x, w: (d @ d.t(),), False),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(("length", "dynamic"), [(1031, False), (1031, True), (385, False)])
def test_a_large_input_is_padded_in_pieces(use, length, dynamic, gpu, monkeypatch):
    """The last piece of 385 columns has just one."""
    monkeypatch.setattr(matmuls, "is_hopper", lambda _: True)
    monkeypatch.setattr(pieces, "_PIECE_BYTES", length * 136 // 2)
    function, is_cut = USES[use]
    d, x, w = (
        integers(shape, torch.half, gpu) for shape in ((136, length), (136, 72), (length, 72))
    )
    for each in (d, x) * dynamic:
        torch._dynamo.mark_dynamic(each, 0)
    with report.collect() as collected:
        got = torch.compile(function, backend="tilewright")(d, x, w)
    for mine, exact in zip(got, function(d.double(), x.double(), w.double()), strict=True):
        assert torch.equal(mine, exact.to(mine.dtype))
    assert not collected.fallbacks
    assert any("mm_in_pieces" in each.ops for each in collected.segments) == is_cut


#: What else is returned of the logits, and their pitch as they are saved.
BESIDE_THE_LOSS = {
    "nothing": (lambda y: (), 1088),
    "a wider copy": (lambda y: (y.float(),), 1088),
    "a view": (lambda y: (y[1:],), 1031),
    "what PyTorch makes of them": (lambda y: (torch.special.i0e(y.view(-1)),), 1031),
}


@pytest.mark.parametrize("case", BESIDE_THE_LOSS)
@pytest.mark.parametrize("dynamic", [False, True])
def test_logits_of_an_odd_vocabulary_are_saved_with_padding(case, dynamic, gpu, monkeypatch):
    (also, pitch), strides = BESIDE_THE_LOSS[case], set()
    monkeypatch.setattr(matmuls, "is_hopper", lambda _: True)

    def function(x, w, labels):
        y = x @ w.t()
        return torch.nn.functional.cross_entropy(y.float(), labels, reduction="sum"), *also(y)

    def step(function):
        with torch.autograd.graph.saved_tensors_hooks(
            lambda x: strides.add(x.stride()) or x, lambda x: x
        ):
            results = function(x, w, labels)
        return *results, *torch.autograd.grad(results[0], (x, w))

    x, w = (integers((n, 72), torch.float16, gpu).div(8).requires_grad_() for n in (520, 1031))
    labels = torch.arange(520, device=gpu)
    if dynamic:
        torch._dynamo.mark_dynamic(x, 0)
        torch._dynamo.mark_dynamic(labels, 0)
    got = step(torch.compile(function, backend="tilewright"))
    assert (pitch, 1) in strides
    assert_close(got, step(function))


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("function", "dtype", "n", "is_ours"),
    [
        (torch.mm, torch.float16, 512, False),
        (torch.mm, torch.float16, 513, True),
        (lambda a, b: (a @ b).relu(), torch.float16, 512, True),
        (lambda a, b: (a @ b).relu(), torch.float32, 512, False),
        (lambda a, b: ((a @ b).relu(), a @ b.flip(0)), torch.float16, 512, True),
    ],
)
def test_the_library_gets_what_it_does_best(function, dtype, n, is_ours, monkeypatch):
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("it gets all wide matmuls on other GPUs than Hopper")
    place = enter_place("cuda", monkeypatch)
    a, b = integers((256, 128), dtype, place), integers((128, n), dtype, place)
    check(function, a, b, fallbacks=[] if is_ours else ["mm"])


@pytest.mark.gpu
@pytest.mark.parametrize(("m", "layout"), [(1000, "nt"), (1000, "nn"), (48, "nt")])
def test_tf32_follows_pytorchs_setting(m, layout, monkeypatch, request):
    place = enter_place("cuda", monkeypatch)
    a, b = LAYOUTS[layout](make((m, 512), place=place), make((512, 1024), place=place))
    compiled = torch.compile(torch.mm, backend="tilewright", options={"library_matmuls": False})
    want = a.double() @ b.double()

    def error():
        return float((compiled(a, b) - want).norm() / want.norm())

    assert error() < 1e-5
    request.getfixturevalue("tf32")
    assert 1e-5 < error() < 2e-3


@pytest.mark.parametrize("is_allowed", [False, True])
def test_tf32_takes_one_instruction(is_allowed, gpu, tmp_path, request):
    if is_allowed:
        request.getfixturevalue("tf32")
    a, b = LAYOUTS["nt"](*(integers((256, 256), torch.float32, gpu) for _ in range(2)))
    with tw.settings(dump_dir=tmp_path):
        assert torch.equal(run(torch.mm, a, b)[0][0], a @ b)
    stages = "".join(path.read_text() for path in tmp_path.rglob("*.mlir"))
    assert ("tf32" in stages.replace(str(tmp_path), "").replace("test_tf32", "")) == is_allowed
