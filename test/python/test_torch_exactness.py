"""Where eager PyTorch is exact, or refuses, so do we."""

import itertools
import math

import pytest
import tilewright as tw
from graphs import assert_same_bits, make, run, significant_strides, torch

F = torch.nn.functional
NARROW = pytest.mark.parametrize("dtype", [torch.bfloat16, torch.half, torch.float32], ids=str)
on_the_cpu = pytest.mark.parametrize("device", ["cpu", "tile"])

#: Of three tensors, a number in a tensor on the same device, and one on the CPU.
EXPRESSIONS = """
    a+b a-b a*b a/b a+0.3 0.3-a a*0.3 a/0.7 0.7/a a*1001 a*b+c (a*0.3-b)/c*a (a*a).isinf()
    a+s s-a a*s s*a a/s s/a a+h h-a a*h h*a a/h a>s a==0.3 a%b a%0.7 a.fmod(s)
    a.add(b,alpha=0.3) a.sub(b,alpha=0.3) a.div(b,rounding_mode="trunc") a**2 a**-1
    a.addcmul(b,c,value=0.3) a.addcdiv(b,c,value=0.3) a.lerp(b,0.3) a.lerp(b,0.8)
    a.relu() a.clamp(0) a.clamp(-0.3,0.3) a.clamp(b,c) F.relu6(a) F.leaky_relu(a,0.3)
    F.hardsigmoid(a) F.hardswish(a) a.sign() -a a.abs() a.frac() a.round() a.ceil() a+0 0-a a*0
    a[:,None].sum(1) a[:,None].expand(-1,2).mean(1) F.threshold(a,0.3,0.7) h/a a.lerp(b,c)
""".split()  # noqa: SIM905
SPECIALS = [0.0, -0.0, 1, -1, 2, -3, math.inf, -math.inf, math.nan, 0.3, -0.3, 0.5, 3, 0.7, 6, 300]


@NARROW
def test_elementwise_chains_give_eagers_bits(dtype, place):
    """The length is a multiple of any vector's, since eager's loop over a tail can differ."""
    pairs = torch.tensor(list(itertools.product(SPECIALS, SPECIALS)))
    starts = pairs[:, 0], pairs[:, 1], pairs[:, 0].roll(37)
    args = [torch.cat([each, make((768,)) * 3]).to(place, dtype) for each in starts]
    args += [torch.tensor(0.3, device=place), torch.tensor(0.3)]
    function = eval(f"lambda a, b, c, s, h: [{', '.join(EXPRESSIONS)}]")
    results = zip(EXPRESSIONS, run(function, *args)[0], function(*args), strict=True)
    for text, got, want in results:
        assert_same_bits(got, want, text)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=str)
def test_elementary_functions_hit_their_exact_cases(dtype, place):
    pi, whole = math.pi, range(-20, 21)
    cases = {
        torch.cos: {0: 1, 1e-30: 1} | {n * pi: (-1) ** n for n in whole},
        torch.sin: {0: 0} | {(n + 0.5) * pi: (-1) ** n for n in whole},
        torch.tan: {0: 0, 1e-30: 1e-30},
        torch.acos: {1: 0, 0: pi / 2, -1: pi},
        torch.atan: {0: 0, 1: pi / 4, -1: -pi / 4, math.inf: pi / 2},
        torch.cosh: {0: 1},
        torch.tanh: {0: 0, 50: 1, -math.inf: -1},
        torch.erf: {0: 0, math.inf: 1},
        torch.exp: {0: 1, -math.inf: 0},
        torch.exp2: {n: 2.0**n for n in whole},
        torch.log: {1: 0},
        torch.log2: {2.0**n: n for n in whole},
        torch.log10: {10**n: n for n in range(10)},
        lambda n: 0.5**n: {n: 0.5**n for n in whole},
        lambda n: 3**n: {n: 3**n for n in range(12)},
        torch.sigmoid: {0: 0.5, 50: 1, -math.inf: 0},
        torch.ops.prims.cbrt: {n**3: n for n in range(-200, 200)},
    }

    def tensor(numbers):
        return torch.tensor(list(numbers), dtype=dtype, device=place)

    inputs = [tensor(each) for each in cases.values()]
    got, _ = run(lambda *xs: [f(x) for f, x in zip(cases, xs, strict=True)], *inputs)
    for (function, values), result in zip(cases.items(), got, strict=True):
        assert result.tolist() == tensor(values.values()).tolist(), function


@NARROW
@pytest.mark.parametrize("length", [41, 49, 3001, 100_003])
def test_a_mean_divides(dtype, length, place):
    ones = torch.ones(2, length, dtype=dtype, device=place)
    got, _ = run(lambda x: (x.mean(), x.mean(1), x[:, :41].softmax(1)[:, 0]), ones)
    assert (got[0] == 1).all() and (got[1] == 1).all() and (got[2] == ones[:, 0] / 41.0).all()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("length", [41, 65_535, 768, 70_001])
@pytest.mark.parametrize("dynamic", [False, True])
def test_a_constant_row_has_no_deviation(dtype, length, dynamic, place):
    def function(x):
        return x.std(1), x.T.var(0), F.layer_norm(x, x.shape[1:]), torch.var_mean(x, 1)[1] - x[:, 0]

    values = torch.tensor([0.1, 1000, -777.7, 1e-30, 1e-39, 3e37], dtype=dtype, device=place)
    x = values[:, None].repeat(1, length)
    for result in torch.compile(function, backend="tilewright", dynamic=dynamic)(x):
        assert not result.any()


def test_deviations_keep_eagers_range(place):
    scales = [1e-15, 1e15, *[1e-30, 1e30] * (place == "cpu")]
    x = make((len(scales), 500), place=place) * torch.tensor(scales, device=place)[:, None]
    huge = (make((3, 500), place=place).sin() + 2) * 1e37
    got, _ = run(lambda x, huge: (x.std(1), torch.var_mean(huge, 1)[1]), x, huge)
    want = x.double().std(1).float(), huge.double().mean(1).float()
    torch.testing.assert_close(tuple(got), want, atol=0, rtol=1e-5)


KINDS = [torch.float32, torch.bfloat16, torch.float64, torch.int32, torch.uint8, torch.int64]


@pytest.mark.parametrize("dtype", KINDS, ids=str)
@pytest.mark.parametrize("shape", [(9, 5), (3, 3001), (2, 70_001)], ids=str)
def test_extremes_and_their_first_positions(dtype, shape, place):
    def function(x):
        return x.max(1), x.min(1), x.argmax(0), x.argmin(), x[:, :1].argmax(1)

    x = (make(shape, place=place) * 2).round().abs().to(dtype)
    x[0] = torch.finfo(dtype).min if dtype.is_floating_point else torch.iinfo(dtype).min
    if dtype.is_floating_point:
        x[0], x[1, 3:] = -math.inf, math.nan
    assert_same_bits(run(function, x)[0], function(x))


def test_a_zero_is_found_with_its_sign(place):
    x = torch.tensor([[-0.0, 0.0, -1], [0.0, -0.0, -1]], device=place)
    assert_same_bits(run(lambda x: x.max(1), x)[0], [x[:, 0], torch.zeros_like(x[:, 0]).long()])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.half], ids=str)
def test_a_position_is_found_in_the_pass_that_makes_the_scores(dtype, place):
    def sample(logits):
        scores = logits / 0.7
        return scores, scores.argmax(-1)

    logits = make((2, 128_256), dtype, place)
    got, report = run(sample, logits)
    assert_same_bits(got, sample(logits))
    assert [segment.scheduler for segment in report.segments] == ["inner reduction"]


def test_a_beta_that_is_zero_only_at_run_time_ignores_the_bias(place):
    def function(bias, a, beta):
        return torch.baddbmm(bias, a, a, beta=beta), torch.addmv(
            bias[0, 0], a[0], a[0, 0], beta=beta
        )

    compiled = torch.compile(function, backend="tilewright", dynamic=True)
    a = torch.ones(2, 3, 3, device=place)
    for bias, beta in [(a, 2), (a * math.nan, 0), (a, 0.5), (a * math.inf, 0.0)]:
        assert_same_bits(compiled(bias, a, beta), function(bias, a, beta))


LAID_OUT = {
    "roll": lambda x, y: x.roll(-1, 0),
    "roll of two axes": lambda x, y: x.roll((1, 2), (1, 3)),
    "flat roll": lambda x, y: x.roll(3),
    "copysign": lambda x, y: x[:, :1].copysign(y),
    "floor_divide": lambda x, y: x[:, :1] // y,
    "logical_and": lambda x, y: y[:, :1].logical_and(x[:1]),
    "xlogy": lambda x, y: x[:, :1].xlogy(y),
    "logsigmoid": lambda x, y: F.logsigmoid(x),
    "batch_norm": lambda x, y: torch.native_batch_norm(x, None, None, None, None, True, 0.1, 1e-5)[
        0
    ],
}


@pytest.mark.parametrize("name", LAID_OUT)
def test_results_have_eagers_strides(name, place):
    y = make((2, 3, 4, 5), place=place).exp()
    for x in (y.contiguous(memory_format=torch.channels_last), y.mT.contiguous().mT):
        (got,), want = run(LAID_OUT[name], x, y)[0], LAID_OUT[name](x, y)
        torch.testing.assert_close(got, want)
        assert significant_strides(got) == significant_strides(want)


REFUSED = {
    "a negative power": lambda a: a**-1,
    "a matmul of two types": lambda a: F.linear(a.bfloat16(), a.float()).relu(),
    "a bias of another type": lambda a: torch.addmm(a.double(), a.float(), a.float()).relu(),
    "a number that overflows": lambda a: a.half().masked_fill(a > 2, -1e9),
    "weights of another type": lambda a: F.layer_norm(a.float(), (4,), a[0].double()),
    "a group norm of two types": lambda a: F.group_norm(a.double(), 2, a[0].float()),
    "a loss of two types": lambda a: F.binary_cross_entropy(a.double() / 20, a / 20),
    "logsigmoid of integers": F.logsigmoid,
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_eager_refuses_is_refused(name, place):
    a = torch.arange(1, 17, device=place).view(4, 4)
    for function in (REFUSED[name], lambda a: run(REFUSED[name], a)):
        with pytest.raises(RuntimeError):
            function(a)


def test_a_power_that_is_negative_only_at_run_time_is_refused(place):
    compiled = torch.compile(lambda a, n: a**n, backend="tilewright", dynamic=True)
    a = torch.arange(5, device=place)
    assert compiled(a, 3).tolist() == [0, 1, 8, 27, 64]
    with pytest.raises(RuntimeError, match="negative"):
        compiled(a, -2)


@on_the_cpu
@pytest.mark.parametrize(
    "divide",
    [torch.remainder, torch.fmod, torch.floor_divide, lambda a, b: a.div(b, rounding_mode="trunc")],
)
def test_the_cpu_refuses_to_divide_an_integer_by_zero(divide, place):
    def function(a, b):
        return torch.cat([a, divide(a, b - 1)]).sum()

    a, b = torch.arange(37), torch.full((37,), 4)
    assert run(function, a, b)[0] == [function(a, b)]
    b[-1] = 1
    with pytest.raises(tw.Error, match="ZeroDivisionError"):
        run(function, a, b)
