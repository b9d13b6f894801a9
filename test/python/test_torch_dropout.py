"""Dropout is fused, and draws eager mode's mask.

On a GPU, eager mode judges. Without one, `Generator` stands in for it: it walks through a tensor as
the threads of eager's kernel do.
"""

import itertools
import subprocess

import numpy as np
import pytest
import tilewright as tw
from graphs import FLOATS, assert_close, assert_same_bits, make, run, surrounded, torch
from programs import H100
from tilewright._compiler import compile_program
from tilewright._torch import generator
from tilewright._torch.lowerings import dropout
from tilewright._torch.translation import Translation
from torch.fx.experimental.proxy_tensor import make_fx

F = torch.nn.functional
gpu = pytest.mark.gpu


def philox(counter, key):
    a, b, c, d = counter
    for n in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        low, high = ((key[i] + n * step) % 2**32 for i, step in enumerate((0x9E3779B9, 0xBB67AE85)))
        a, b, c, d = second >> 32 ^ b ^ low, second % 2**32, first >> 32 ^ d ^ high, first % 2**32
    return a, b, c, d


def test_the_stand_in_gives_the_published_answer():
    counter, key = (0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344), (0xA4093822, 0x299F31D0)
    assert philox(counter, key) == (0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1)


class Generator:
    """Its offset carries into a counter's second word. A kernel has 5 threads."""

    kernel = dropout.EagerKernel(5, {1: 4, 2: 4, 4: 4, 8: 8})

    def __init__(self):
        self.seed, self.offset = 0x7EDCBA9876543210, 2**34 - 8

    def reserve(self, _, count):
        self.offset += count
        return torch.tensor(self.seed), torch.tensor(self.offset - count)

    def groups(self, thread):
        for counter in itertools.count(self.offset // 4):
            words = philox(
                (*divmod(counter, 2**32)[::-1], thread, 0), divmod(self.seed, 2**32)[::-1]
            )
            yield [(word + 0.5) / 2**32 for word in words]

    def dropout(self, x, p):
        count, threads = x.numel(), self.kernel.threads
        is_dense = torch.empty_like(x).stride() == x.stride()
        width = 16 // x.itemsize if is_dense else 1
        while count % width or x.data_ptr() % (width * x.itemsize):
            width //= 2
        uniform = np.empty(count)
        for thread in range(threads):
            groups = self.groups(thread)
            numbers = (n for group in groups for n in (group[:2] if width == 2 else group))
            for start in range(thread * width, count, threads * width):
                uniform[start : start + width] = list(itertools.islice(numbers, width))
        self.offset += self.kernel.reserved(count, width)
        mask = torch.from_numpy(uniform < 1 - p)
        mask = mask.as_strided(x.shape, x.stride()) if width > 1 else mask.view(x.shape)
        wide = torch.promote_types(x.dtype, torch.float32)
        scale = 1 / torch.tensor(1 - p, dtype=wide).item()
        return (x.to(wide) * mask * scale).to(x.dtype), mask


@pytest.fixture
def compare(place, monkeypatch):
    """Takes a function of a dropout and of tensors. Holds it to eager's bits and to its offset."""
    ours, theirs = Generator(), Generator()
    if place == "cpu":
        monkeypatch.setattr(dropout, "_observe", lambda *_: ours.kernel)
        monkeypatch.setattr(dropout, "ordinal_of", lambda _: 0)
        monkeypatch.setattr(generator, "reserve", ours.reserve)

    def native(x, p):
        return torch.native_dropout(x, p, True)

    def check(function, *args, runner=run):
        torch.manual_seed(2**64 - 3)
        want = function(theirs.dropout if place == "cpu" else native, *args)
        state = theirs.offset if place == "cpu" else torch.cuda.get_rng_state().tolist()
        torch.manual_seed(2**64 - 3)
        got, report = runner(lambda *args: function(native, *args), *args)
        assert_same_bits(got, want)
        assert state == (ours.offset if place == "cpu" else torch.cuda.get_rng_state().tolist())
        return report

    return check


def many(place):
    """An odd number of rows, which takes each thread several turns."""
    return 15 if place == "cpu" else 600_001


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_the_mask_at_each_width(dtype, place, compare):
    inputs = [make((many(place), width), dtype, place) for width in (8, 12, 6, 5)]
    inputs[0][0, :4] = torch.tensor([torch.inf, -torch.inf, torch.nan, -0.0])
    report = compare(lambda drop, *xs: [drop(x, 0.3) for x in xs], *inputs)
    assert (len(report.segments), report.fallbacks) == (4, [])


LAYOUTS = {
    "transposed": lambda x: x.T,
    "transposed, odd": lambda x: x[:, :7].contiguous().T,
    "with gaps": lambda x: x[:, ::2],
    "broadcast": lambda x: x[:, :1].expand(-1, 8),
    "misaligned": lambda x: x.flatten()[2:-6],
    "one element": lambda x: x[1, 0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_mask_follows_the_layout(layout, place, compare):
    x = make((many(place), 8), torch.bfloat16, place)
    assert not compare(lambda drop, x: drop(LAYOUTS[layout](x), 0.5), x).fallbacks


@pytest.mark.sweep
def test_one_function_meets_other_sizes_and_addresses(place, compare):
    compiled = []

    def runner(function, x):
        compiled[:] = compiled or [torch.compile(function, backend="tilewright")]
        torch._dynamo.mark_dynamic(x, 0)
        return compiled[0](x), None

    for rows, offset in [(8, 0), (9, 0), (10, 0), (12, 0), (8, 4), (8, 1)]:
        x = surrounded(make((rows * many(place), 3), torch.half, place), offset)
        compare(lambda drop, x: [drop(x, 0.5), drop(x + 1, 0.5)], x, runner=runner)


def test_an_unused_dropout_and_other_random_ops_keep_their_turns(place, compare):
    def function(drop, x):
        first = drop(x, 0.1)[0]
        drop(x, 0.2)
        return drop(first + torch.rand_like(x), 0.9)

    report = compare(function, make((many(place), 8), place=place))
    assert [each.op for each in report.fallbacks] == ["rand_like"]


def test_on_the_cpu_it_is_left_to_pytorch():
    x = make((9, 8))
    torch.manual_seed(1)
    got, report = run(lambda x: torch.native_dropout(x, 0.5, True), x)
    torch.manual_seed(1)
    assert_same_bits(got, torch.native_dropout(x, 0.5, True))
    assert [each.op for each in report.fallbacks] == ["native_dropout"]


@pytest.mark.nvcc
@pytest.mark.sweep
@pytest.mark.parametrize("columns", [1024, 1003])
def test_neighbours_share_their_philox_rounds(columns, monkeypatch, tmp_path):
    """This rests on how positions are written, and on what the CUDA compiler makes of that."""
    monkeypatch.setattr(dropout, "_observe", lambda *_: Generator.kernel)
    monkeypatch.setattr(dropout, "ordinal_of", lambda _: 0)
    x = torch.empty(4096, columns, dtype=torch.bfloat16)

    def function(x):
        return [torch.native_dropout(x, 0.1, True)[0].exp().sum(1)]

    built = Translation(make_fx(function, tracing_mode="fake")(x)).function
    ranked = (
        compile_program(built.build({}, {}), {"cpu": H100}, fuse=True, choices=[rank] * 4)
        for rank in range(64)
    )
    # Only a thread that has several neighbours can share anything.
    executable = next(each for each in ranked if each.segments[-1]["parameters"]["run"] >= 4)
    source = tmp_path / "kernel.cu"
    source.write_bytes(executable.core.binary(executable.grids[0].symbol))
    command = ["nvcc", "-std=c++17", "-arch=sm_90a", "-ptx", "-o", "-", source]
    code = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    # Each element has one exponential, and each call of Philox about ten products by this.
    products = sum(code.count(f" {0xD2511F53 - wrap}") for wrap in (0, 2**32))
    assert 0 < products / 10 < code.count("ex2.approx") / 3


def block(x, w):
    y = F.layer_norm(F.dropout(F.gelu(x), 0.1) + x, w.shape, w)
    return F.dropout(y + torch.rand_like(w), 0.2)


def train(function, x, w):
    y = function(x, w)
    return y.detach(), *torch.autograd.grad(y, (x, w), x.detach())


def block_inputs():
    return [make(shape, place="cuda").requires_grad_() for shape in ((3001, 768), (768,))]


@gpu
def test_it_is_fused_forward_and_backward():
    report = tw.explain(block, *block_inputs())
    assert [each.op for each in report.fallbacks] == ["rand_like"]
    assert (len(report.segments), report.backward.fallbacks) == (1, [])


@gpu
@pytest.mark.parametrize("how", ["default", "reduce-overhead", "captured"])
def test_training_steps_draw_what_eager_mode_does(how):
    torch._dynamo.reset()
    compiled = torch.compile(block, backend="tilewright", mode=how.replace("captured", "default"))
    with torch.cuda.stream(torch.cuda.Stream()):
        x, w = block_inputs()
        results = train(compiled, x, w)
        if how == "captured":
            with torch.cuda.graph(
                graph := torch.cuda.CUDAGraph(), stream=torch.cuda.current_stream()
            ):
                results = train(compiled, x, w)
        for seed in (1, 2):
            torch.manual_seed(seed)
            want = [train(block, x, w) for _ in range(3)]
            state = torch.cuda.get_rng_state()
            torch.manual_seed(seed)
            for each in want:
                if how == "captured":
                    graph.replay()
                else:
                    results = train(compiled, x, w)
                assert_close(results, each, scale=10)
            assert torch.equal(state, torch.cuda.get_rng_state())
