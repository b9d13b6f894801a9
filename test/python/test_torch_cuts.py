"""A value has one value, wherever the cuts fall. RANDOM_GRAPHS says how many graphs are drawn."""

import os
import random

import pytest
import tilewright as tw
from graphs import assert_close, assert_same_bits, make, run, torch
from torch.utils.checkpoint import checkpoint

F = torch.nn.functional
SHAPE = (7, 67)


def spread(values, like):
    return values.to(like.dtype).expand_as(like)


#: Of two values, an axis and a number. No gradient of these is a sum of floats.
WITHOUT_SUMS = [
    lambda x, y, axis, c: x * c,
    lambda x, y, axis, c: x / c + y,
    lambda x, y, axis, c: x * y - c,
    lambda x, y, axis, c: x / (y.abs() + c),
    lambda x, y, axis, c: x.add(y, alpha=c),
    lambda x, y, axis, c: x.lerp(y, c),
    lambda x, y, axis, c: (x.float() * c + y).to(x.dtype),
    lambda x, y, axis, c: F.gelu(x),
    lambda x, y, axis, c: F.gelu(x, approximate="tanh"),
    lambda x, y, axis, c: F.silu(x) * y,
    lambda x, y, axis, c: x.sigmoid() - y.tanh(),
    lambda x, y, axis, c: (x * x + c).rsqrt() + y.sin(),
    lambda x, y, axis, c: torch.maximum(x, y).relu(),
    lambda x, y, axis, c: torch.where(x > y, x, y * c),
    lambda x, y, axis, c: x.masked_fill(x * c == y * c, c),
    lambda x, y, axis, c: x * (y >= y.amax(axis, keepdim=True)),
    lambda x, y, axis, c: x + spread(y.argmax(axis, keepdim=True) % 4, x),
    lambda x, y, axis, c: x - spread(y.min(axis, keepdim=True).indices == 3, x),
    lambda x, y, axis, c: x.flip(axis) + y.roll(1, axis),
]
WITH_SUMS = [
    lambda x, y, axis, c: x.softmax(axis) * y,
    lambda x, y, axis, c: x - y.mean(axis, keepdim=True),
    lambda x, y, axis, c: F.layer_norm(x + y.sin(), SHAPE[1:], eps=0.5),
]
ENDS = [
    lambda x, axis: [x],
    lambda x, axis: [x.amax(axis)],
    lambda x, axis: [x, x.amin(axis), x.argmax(1 - axis)],
    lambda x, axis: list(x.max(axis)),
]


def draw_graph(r, kinds):
    """It takes the steps after which to cut, and two tensors."""
    steps = [
        (r.choice(kinds), n + 1, r.randrange(n + 2), r.randrange(2), r.choice((0.3, 0.7, 1.1)))
        for n in range(r.randint(3, 8))
    ]
    ends = [(r.choice(ENDS), n, r.randrange(2)) for n in (-1, r.randrange(2, len(steps) + 1))]

    def function(cuts, *values):
        for n, (step, first, second, axis, number) in enumerate(steps):
            value = step(values[first], values[second], axis, number)
            values += (torch.ops.tilewright.segment_set(value) if n in cuts else value,)
        return [result for end, n, axis in ends for result in end(values[n], axis)]

    return function, len(steps)


def three_ways(seed, kinds, place):
    """The results and the gradients: fused, unfused, and cut at random."""
    r = random.Random(seed)
    function, length = draw_graph(r, kinds)
    dtype = r.choice((torch.bfloat16, torch.half))
    inputs = [make(SHAPE, dtype, place).requires_grad_() for _ in range(2)]
    for fusion, cuts in [(True, ()), (False, ()), (True, r.sample(range(length), length // 2))]:
        with tw.settings(fusion=fusion):
            results, _ = run(lambda *args, cuts=cuts: function(cuts, *args), *inputs)
        reals = [each for each in results if each.requires_grad]
        seeds = [torch.full_like(each, 0.5) for each in reals]
        gradients = torch.autograd.grad(reals, inputs, seeds, materialize_grads=True)
        yield [each.detach() for each in results], gradients


SEEDS = range(int(os.environ.get("RANDOM_GRAPHS", "16")))


@pytest.mark.parametrize("seed", SEEDS)
def test_graphs_without_a_sum_agree_in_every_bit(seed, place):
    fused, *others = three_ways(seed, WITHOUT_SUMS, place)
    for other in others:
        assert_same_bits(other, fused)


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_graphs_with_sums_find_their_extremes(seed, place):
    for results, gradients in three_ways(seed, WITHOUT_SUMS[:12] + WITH_SUMS * 3, place):
        assert all(each.isfinite().all() for each in gradients)
        for positions in (each for each in results if not each.is_floating_point()):
            assert 0 <= positions.min() <= positions.max() < max(SHAPE)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32], ids=str)
@pytest.mark.parametrize(
    "function",
    [
        lambda x, w: F.gelu(x * 0.3 + x).amax(1),
        lambda x, w: x.view(40, -1, 3).sum(2).sin().amax(0),
        lambda x, w: checkpoint(lambda x: (x @ w).softmax(1), x, use_reentrant=False).amax(1),
    ],
    ids=["pointwise", "short sums", "checkpoint"],
)
def test_the_gradient_of_a_maximum_finds_it_again(function, dtype, place):
    x, w = make((40, 96), dtype, place).requires_grad_(), make((96, 96), dtype, place) / 8
    compiled = torch.compile(function, backend="tilewright")
    got, want = (torch.autograd.grad(each(x, w).sum(), x)[0] for each in (compiled, function))
    assert got.isfinite().all()
    if dtype == torch.float32:
        assert_close(got, want)
