"""Kernels in Python, on PyTorch's tensors and under torch.compile."""

import pytest
import tilewright as tw
import tilewright.language as tl

torch = pytest.importorskip("torch")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    torch._dynamo.reset()
    with tw.settings(cpu_executor=False):
        yield request.param


@tw.kernel(configs=[{"step": 64}, {"step": 256}])
def axpy(x, bias, y, factor, shift=0, *, step, function=abs):
    part = slice(tl.block() * step, tl.block() * step + step)
    y[part] += function(x[part]) * factor + shift + (0 if bias is None else bias[0])


def update(x, y, factor):
    blocks = axpy[lambda size: tl.cdiv(len(x), size["step"])]
    blocks(x.sin(), None, y, factor, shift=len(x))
    blocks(x, x[1:], y, 2, step=32, function=tl.tanh)
    return y.cos()


def expected(x, y, factor):
    y += x.sin().abs() * factor + len(x) + x.tanh() * 2 + x[1]
    return y.cos()


@pytest.mark.parametrize("backend", [None, "eager", "inductor", "tilewright"])
def test_a_launch_is_part_of_one_graph(device, backend):
    if backend == "inductor" and device == "cpu":
        backend = "aot_eager"
    function = torch.compile(update, backend=backend, fullgraph=True) if backend else update
    for length, factor in (100, 0.5), (100, 0.5), (333, 1.5), (77, 2.5):
        x, y = torch.randn(2, length, device=device).unbind()
        x, y, want = x.clone(), y.clone(), y.clone()
        result = function(x, y, factor)
        torch.testing.assert_close(
            (result, y), (expected(x, want, factor), want), atol=1e-3, rtol=0
        )


def test_autograd_learns_of_a_write(device):
    x = torch.ones(8, device=device, requires_grad=True)
    y = x.exp()
    axpy[1](x, None, y, 1.0)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


@pytest.mark.gpu
def test_the_fastest_config_is_kept_for_other_processes(tmp_path, monkeypatch):
    def fill(y, *, rounds):
        x = y[:128]
        for _ in range(rounds):
            x = tl.tanh(x + 1)
        y[:128] += rounds + 0 * x

    def launch():
        y = torch.zeros(128, device="cuda")
        tw.kernel(configs=[{"rounds": 5000}, {"rounds": 1}, {"rounds": 900}])(fill)[1](y)
        return y.unique().tolist()

    with tw.settings(cache_dir=str(tmp_path)):
        assert launch() == [1]
        monkeypatch.setattr("tilewright._autotune.stopwatch", None)
        assert launch() == [1]


@pytest.mark.gpu
def test_a_program_on_the_gpu():
    x, y = torch.randn(2, 1000, device="cuda")
    want = y + 4 * x.abs()
    with tw.Program() as program:
        for _ in range(2):
            axpy[16](x, None, y, 1.0, step=64)
    program()
    program()
    torch.testing.assert_close(y, want)
