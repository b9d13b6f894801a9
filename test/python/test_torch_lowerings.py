"""Each ATen op that is lowered or decomposed, against eager PyTorch."""

import math
import operator

import pytest
from graphs import FLOATS, INTEGERS, assert_close, check, exactly, make, run, torch
from tilewright._runtime import report
from tilewright._torch.decompositions import decompositions
from tilewright._torch.layouts import corrections
from tilewright._torch.lowerings.registry import LOWERINGS

F, aten = torch.nn.functional, torch.ops.aten
f32, bf16, i64 = torch.float32, torch.bfloat16, torch.int64
EVERY = (*FLOATS, i64, torch.int8, torch.uint8, torch.bool)
FEW = (f32, bf16, torch.int32, torch.bool)
SPECIAL = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -3.5, 30.0, -30.0, math.inf, -math.inf, math.nan]


def named(module, names):
    return {name: getattr(module, name) for name in names.split()}


def check_over(function, argument_lists):
    """One graph applies the function to each list that eager PyTorch accepts.

    What it accepts on a GPU alone, such as `abs` of booleans, is left to it, and so left out.
    """
    accepted = []
    for arguments in argument_lists:
        try:
            function(*arguments)
            function(*(each.cpu() for each in arguments))
        except (RuntimeError, TypeError):
            continue
        accepted.append(arguments)
    assert accepted
    count = len(accepted[0])

    def all_of_them(*flat):
        return [function(*flat[n : n + count]) for n in range(0, len(flat), count)]

    check(all_of_them, *(each for arguments in accepted for each in arguments))


UNARY = {
    **named(torch, "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf erfc exp exp2"),
    **named(torch, "expm1 log log2 log10 log1p sqrt rsqrt abs neg sign sgn ceil floor round trunc"),
    **named(torch, "frac reciprocal square sigmoid relu bitwise_not logical_not signbit clone"),
    **named(torch, "isnan isinf isfinite isposinf isneginf nan_to_num deg2rad rad2deg"),
    **named(F, "relu6 leaky_relu hardsigmoid elu selu softplus"),
    "hardtanh": lambda x: (F.hardtanh(x, 1, 3), aten.hardtanh(x)),
    "threshold": lambda x: F.threshold(x, 1, 7),
    "clamp": lambda x: (x.clamp(1, 5), x.clamp(min=0.5), x.clamp_max(2), x.clamp_min(2)),
    "powers": lambda x: [x**n for n in (0, 1, 2, 3, 5)],
    "real powers": lambda x: [x.abs() ** n for n in (0.5, -0.5, -1.0, -2.0, 1.7)] + [0.5**x],
    "with numbers": lambda x: (x + 3, x * 0.1, x / 3, torch.rsub(x, 2, alpha=3), x > 0.5, x == 1),
}
FINITE_UNARY = {
    **named(F, "gelu silu mish hardswish celu hardshrink softshrink logsigmoid glu"),
    **named(torch, "sinc logit"),
    "tanh gelu": lambda x: F.gelu(x, approximate="tanh"),
    "entr": torch.special.entr,
}
BINARY = {
    **named(torch, "add sub mul div maximum minimum fmax fmin atan2 copysign eq ne lt le gt ge"),
    **named(torch, "bitwise_and bitwise_or bitwise_xor logical_and logical_or logical_xor"),
    "alpha": lambda a, b: (torch.add(a, b, alpha=2), torch.sub(a, b, alpha=3)),
    "where": lambda a, b: torch.where(a > b, a, b),
    "masked_fill": lambda a, b: a.masked_fill(b > 0, 1),
    "clamp": lambda a, b: a.clamp(min=b),
}
#: The second operand is never zero.
FINITE_BINARY = {
    **named(torch, "remainder fmod floor_divide logaddexp logaddexp2 xlogy heaviside"),
    **named(torch, "bitwise_left_shift bitwise_right_shift"),
    "shifts": lambda a, b: (a << 2, a >> 1, a << b),
    "pow": lambda a, b: a ** b.abs(),
    "floor": lambda a, b: torch.div(a, b, rounding_mode="floor"),
    "trunc": lambda a, b: torch.div(a, b, rounding_mode="trunc"),
    "addcmul": lambda a, b: (torch.addcmul(a, a, b, value=2), torch.addcdiv(a, a, b, value=0.5)),
    "lerp": lambda a, b: (torch.lerp(a, b, 0.25), torch.lerp(a, b, 0.75), torch.lerp(a, b, b)),
    "xlog1py": torch.special.xlog1py,
}


def with_special_values(dtype, place):
    x = make((24,), dtype, place)
    if dtype.is_floating_point:
        x[: len(SPECIAL)] = torch.tensor(SPECIAL)
    return x


@pytest.mark.parametrize("name", UNARY)
def test_unary(name, place):
    # PyTorch's CUDA kernel has its one sixth in float32.
    inexact = (name, place) == ("hardsigmoid", "cuda:0")
    dtypes = [dtype for dtype in EVERY if not (inexact and dtype == torch.float64)]
    check_over(UNARY[name], [[with_special_values(dtype, place)] for dtype in dtypes])


@pytest.mark.parametrize("name", FINITE_UNARY)
def test_unary_on_finite_values(name, place):
    check_over(FINITE_UNARY[name], [[make((3, 8), dtype, place) * 4] for dtype in FLOATS[:2]])


@pytest.mark.parametrize("name", BINARY)
def test_binary(name, place):
    pairs = [(d, d) for d in EVERY] + [(bf16, i64), (torch.uint8, torch.int8), (torch.half, bf16)]
    operands = [
        [with_special_values(a, place)[:, None], with_special_values(b, place)] for a, b in pairs
    ]
    check_over(BINARY[name], operands)


@pytest.mark.parametrize("name", FINITE_BINARY)
def test_binary_on_finite_values(name, place):
    def operands(dtype):
        a, b = make((5, 7), dtype, place), make((7,), dtype, place)
        return [a, b.masked_fill(b == 0, 3)]

    check_over(FINITE_BINARY[name], map(operands, (f32, torch.float64, *INTEGERS)))


@pytest.mark.parametrize("source", [*FLOATS, *INTEGERS, torch.bool], ids=str)
def test_casts_are_exact(source, place):
    x = make((33,), source, place)
    x = x.abs() * 20 if source.is_floating_point else x
    targets = (*FLOATS, *INTEGERS, torch.bool)
    got, _ = run(lambda x: [x.to(dtype, copy=True) for dtype in targets], x)
    assert_close(got, [x.to(dtype) for dtype in targets], scale=0)


def test_promotion_counts_zero_dimensional_tensors_less(place):
    x, n = make((5,), bf16, place), make((5,), torch.int8, place)
    wide, whole = make((), torch.float64, place), torch.tensor(3, device=place)
    check(lambda x, n, w, k: (x * w, n + k, n * w, w + k, x < w, n == k), x, n, wide, whole)


def test_a_number_is_rounded_before_it_is_compared(place):
    check(lambda x: x == 0.1, torch.full((3,), 0.1, dtype=bf16, device=place))


def indices(x, *values):
    return torch.tensor(values, device=x.device)


#: Of a tensor of shape (3, 4, 5).
REDUCTIONS = {
    "sum": lambda x: (x.sum(), x.sum(1), x.sum((0, 2), keepdim=True), x.sum(-1, dtype=f32)),
    "prod": lambda x: (x.prod(0), x[0, 0].prod()),
    "extremes": lambda x: (x.amax(0), x.amin((1, 2)), x.max(), x.min(), x.aminmax(dim=1)),
    "positions": lambda x: (x.argmax(), x.argmin(1), x.argmax(0, keepdim=True)),
    "with positions": lambda x: (tuple(x.max(2)), tuple(x.min(0, keepdim=True))),
    "any": lambda x: ((x > 1).any(), x.any(1), x.all(), x.all((0, 1)), x.count_nonzero(1)),
    "mean": lambda x: (x.mean(), x.mean(-1), x.mean((0, 1), keepdim=True), x.nansum(1)),
    "variance": lambda x: (x.var(), x.std(1), torch.var_mean(x, (0, 2), correction=0)),
    "std_mean": lambda x: torch.std_mean(x, 0, keepdim=True),
    "logsumexp": lambda x: (x.logsumexp(1), x.logsumexp((0, 2), keepdim=True)),
    "norms": lambda x: [torch.linalg.vector_norm(x, p, 1) for p in (0, 1, 2, 3, math.inf)],
    "of a number": lambda x: (x[0, 0, 0].sum(0), x[0, 0, 0].amax(), x[0, 0, 0].argmax()),
    "softmax": lambda x: (x.softmax(-1), x.softmax(0), x.log_softmax(1), x[0, 0, 0].softmax(0)),
    "safe softmax": lambda x: aten._safe_softmax(x.masked_fill(x[..., :1] > 0, -math.inf), -1),
    "layer_norm": lambda x: (F.layer_norm(x, (5,)), F.layer_norm(x, (4, 5), x[0], x[1])),
    "rms_norm": lambda x: (F.rms_norm(x, (5,)), F.rms_norm(x, (4, 5), x[0], 0.1)),
    "group_norm": lambda x: F.group_norm(x, 2, x[0, :, 0], x[1, :, 0]),
    "batch_norm": lambda x: aten._native_batch_norm_legit_no_training(
        x, None, None, x[0, :, 0], x[1, :, 0].abs(), 0.1, 0.5
    )[0],
    "losses": lambda x: [f(x[0], x[1]) for f in (F.mse_loss, F.smooth_l1_loss, F.huber_loss)],
    "cross_entropy": lambda x: [
        F.cross_entropy(x[0], indices(x, 4, -100, 0, 2), weight, reduction=reduction)
        for weight in (None, x[1, 0].detach().abs())
        for reduction in ("none", "mean", "sum")
    ],
    "one sample": lambda x: F.nll_loss(x[0, 0], indices(x, 3)[0]),
}
PRODUCTS = {
    "mm": lambda x: (x[0] @ x[1].T, x[0].T @ x[1], x @ x[0].T),
    "bmm": lambda x: (x @ x.mT, torch.baddbmm(x[..., :4], x, x.mT, beta=2, alpha=0.5)),
    "vectors": lambda x: (x[0] @ x[1, 0], x[0, 0] @ x[1, 1], x[0, 0] @ x[0, 0]),
    "addmv": lambda x: (torch.addmv(x[1, :, 0], x[0], x[2, 0]), x[0].addr(x[1, :, 0], x[2, 0])),
    "addmm": lambda x: F.linear(x[0], x[1], x[2, :, 0]),
    "no bias": lambda x: torch.addmm(x[0, :, :4] * math.nan, x[1], x[2].T, beta=0),
    "no depth": lambda x: x[0, :, :0] @ x[1, :0],
}
MOVES = {
    "reshape": lambda x: (x.view(12, 5), x.view(5, 12), x.mT.reshape(-1), x.view(1, 60, 1)),
    "squeeze": lambda x: (x[:1, :, :1].squeeze(), x[:1].squeeze(0), x[:, None], x.detach()),
    "permute": lambda x: (x.permute(2, 0, 1), x.transpose(0, -1), x[0].t(), x[0, 0].t()),
    "expand": lambda x: (x[:, :1].expand(2, 3, 4, 5), x[0, 0, 0].expand(7)),
    "slice": lambda x: (x[1:], x[:, -3:-1], x[..., ::2], x[:, -9:9], x[2:1], x[-1, :, 3]),
    "split": lambda x: (*x.split(2, -1), *x.split([1, 0, 3], 1), *x.unbind(0), *x.chunk(2)),
    "diagonal": lambda x: (x.diagonal(), x.diagonal(1, 2, 1), x.diagonal(-2, 0, 2)),
    "unfold": lambda x: (x.unfold(2, 3, 2), x.unfold(0, 2, 1)),
    "cat": lambda x: (
        torch.cat([x, x[:, :1], x[:, :0]], 1),
        torch.cat([x, x.float(), x[0, 0, :0]]),
    ),
    "stack": lambda x: (torch.stack([x[0], x[1]]), torch.stack([x, x], -1)),
    "pad": lambda x: (F.pad(x, (1, 2)), F.pad(x, (-1, 2, 3, -2), value=1)),
    "pad by copies": lambda x: [F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate")],
    "slice_scatter": lambda x: (
        x.slice_scatter(x[:, :2], 1, 1, 3),
        x.slice_scatter(x[..., :2], 2, 1, None, 2),
        x[..., :4].slice_scatter(-x[..., :2], 2, 0, None, 2),
        x[:, :3].slice_scatter(-x[:, :1], 1, 2, None, 3),
        x.select_scatter(x[:, 0], 1, -1),
    ),
    "flip": lambda x: (x.flip(0, 2), x.rot90(1, (1, 2))),
    "roll": lambda x: (x.roll(7), x.roll((1, -2), (0, 2)), x.roll(4, 1)),
    "repeat": lambda x: (x.repeat(2, 1, 3), x[:1].repeat(2, 2, 1, 1)),
    "triangles": lambda x: (x.tril(), x.triu(1), x.tril(-2)),
    "shuffle": lambda x: F.pixel_unshuffle(F.pixel_shuffle(x.view(4, 3, 5), 2), 2),
    "embedding": lambda x: F.embedding(indices(x, [3, 0], [1, 1], [2, 3]), x[0]),
    "index_select": lambda x: (x.index_select(1, indices(x, 3, 0)), x.take(indices(x, -1, 17))),
    "gather": lambda x: x.gather(2, indices(x, [[4, 0], [1, 1]])),
    "index": lambda x: (
        x[indices(x, -1, 0)],
        x[:, indices(x, [1], [3]), indices(x, 0, -5, 4)],
        x[indices(x, 0, 2), :, indices(x, 4, 1).int()],
    ),
    "copy": lambda x: aten.copy(x.float(), x[0]),
    "like": lambda x: (torch.zeros_like(x), torch.ones_like(x), torch.full_like(x.mT, 1)),
    "new": lambda x: (x.new_zeros(2), x.new_ones(()), x.new_full((2, 3), 1), x.new_empty(0, 2)),
    "fill": lambda x: (aten.fill(x, 1), aten.fill(x, x[0, 0, 0])),
}


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions(name, place):
    check_over(REDUCTIONS[name], [[make((3, 4, 5), dtype, place)] for dtype in (*FEW, torch.uint8)])


@pytest.mark.parametrize("name", PRODUCTS)
def test_matmuls(name, place):
    check_over(PRODUCTS[name], [[make((3, 4, 5), dtype, place)] for dtype in FLOATS])


@pytest.mark.parametrize("name", MOVES)
def test_moves(name, place):
    def read_by_kernels(x):
        results = MOVES[name](x)
        return [each.clone() for each in ([results] if torch.is_tensor(results) else results)]

    check_over(read_by_kernels, [[make((3, 4, 5), dtype, place)] for dtype in (bf16, i64)])


def test_a_nan_is_the_extreme_and_the_first_of_equals_is_found(place):
    x = torch.tensor([[1, math.nan, 3, math.nan], [2, 5, 5, 2], [-math.inf] * 4], device=place)
    check(lambda x: (*x.max(1), *x.min(1), x.logsumexp(1)), x)


def test_creation(place):
    def create(x):
        options = {"device": x.device}
        return (
            torch.zeros(2, 3, **options),
            torch.ones(3, dtype=torch.bool, **options),
            torch.full((2,), -math.inf, dtype=bf16, **options),
            torch.scalar_tensor(2.5, **options),
            torch.arange(7, **options),
            torch.arange(9, -3, -2, dtype=torch.int8, **options),
            torch.arange(0.5, 2, 0.25, **options),
            torch.linspace(0, 1, 7, **options),
            torch.eye(3, 4, **options),
        )

    check(create, make((1,), f32, place))


#: Of a tensor of shape (3, 4, 6).
DIFFERENTIATED = {
    **named(F, "gelu silu relu leaky_relu hardtanh elu softplus mish hardswish hardsigmoid glu"),
    **named(torch, "sigmoid tanh abs"),
    "logsigmoid": F.logsigmoid,
    "tanh gelu": FINITE_UNARY["tanh gelu"],
    "prelu": lambda x: F.prelu(x, x[0, :, 0]),
    "softmax": lambda x: x.softmax(1) + x.log_softmax(-1),
    "layer_norm": lambda x: F.layer_norm(x, (6,), x[0, 0], x[1, 1]) + F.layer_norm(x, (4, 6)),
    "one row": lambda x: F.layer_norm(x[0, 0], (6,), x[1, 0], x[2, 0]),
    "rms_norm": lambda x: F.rms_norm(x, (6,), x[0, 0]),
    "group_norm": REDUCTIONS["group_norm"],
    "batch_norm": lambda x: torch.native_batch_norm(
        x, x[0, :, 0], None, None, None, True, 0.1, 0.1
    )[0],
    "losses": lambda x: sum(REDUCTIONS["losses"](x)),
    "logits": lambda x: F.binary_cross_entropy_with_logits(x[0], x[1].detach().sigmoid()),
    "cross_entropy": lambda x: sum(REDUCTIONS["cross_entropy"](x)) + REDUCTIONS["one sample"](x),
    "statistics": lambda x: x.var(1) + x.mean(1) + x.amax(1) + x.logsumexp(1),
    "views": lambda x: torch.cat([x[1:, 1], x[0].T[::2].repeat(1, 2)[:, :6]]).roll(1, 0),
    "linear": lambda x: F.linear(x, x[0], x[1, :, 0]),
}


@pytest.mark.parametrize("name", DIFFERENTIATED)
def test_backward(name, place):
    function, x = DIFFERENTIATED[name], make((3, 4, 6), f32, place).requires_grad_()
    want = function(x)
    (got,), forward = run(function, x)
    incoming = torch.randn_like(want)
    with torch.autograd.set_multithreading_enabled(False), report.collect() as backward:
        assert_close(*([y, *torch.autograd.grad(y, x, incoming)] for y in (got, want)))
    assert backward.segments
    assert forward.fallbacks + backward.fallbacks == []


def test_each_lowering_names_an_op_that_is_not_decomposed():
    # These came with PyTorch 2.9.
    recent = {"aten._fused_rms_norm", "aten._fused_rms_norm_backward"}
    # An op whose layout is corrected is still lowered.
    replaced = decompositions().keys() - corrections({}).keys()
    decomposed = {str(name) for op in replaced for name in (op, op.overloadpacket)}
    for name in LOWERINGS.keys() - recent:
        assert operator.attrgetter(name)(torch.ops)
        assert name not in decomposed


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last], ids=str)
@pytest.mark.parametrize(
    "window",
    [(2,), (3, 2, 1), ((3, 2), (1, 3), (1, 0), 2), (3, 2, 1, 1, True), (2, 3, 0, 1, True)],
    ids=str,
)
def test_max_pooling(place, window, layout):
    x = make((2, 8, 13, 10), torch.float16, place).contiguous(memory_format=layout)
    x[0, 0, 3, 3], x[1, :, :4] = math.nan, -math.inf
    exactly(lambda x: F.max_pool2d(x, *window), x)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_gelu_of_every_half_is_within_one_step(place, dtype):
    x = torch.arange(-(2**15), 2**15, device=place).short().view(dtype)
    x = x[x.isfinite()]
    (got,), _ = run(F.gelu, x)
    want = x.double() * torch.special.erfc(x.double() * -math.sqrt(0.5)) / 2
    torch.testing.assert_close(got.double(), want, rtol=torch.finfo(dtype).eps, atol=1e-7)
