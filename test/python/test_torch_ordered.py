"""Scans, sorts and scatters under torch.compile, against eager PyTorch."""

import dataclasses
import math

import pytest
import tilewright as tw
from graphs import (
    assert_close,
    assert_same_bits,
    backend,
    check,
    enter_place,
    exactly,
    make,
    run,
    surrounded,
    torch,
)
from tilewright._runtime import dispatch, report
from tilewright._torch.lowerings import Op

F = torch.nn.functional
BF16, F16, F32, F64 = torch.bfloat16, torch.float16, torch.float32, torch.float64


@pytest.fixture
def place(device, monkeypatch):
    """A GPU's rules and schedules are those for four multiprocessors, which are easily filled."""
    place = enter_place(device, monkeypatch)
    target_of = dispatch.target_of
    if device != "cpu":
        monkeypatch.setattr(Op, "is_on_cpu", False)
        monkeypatch.setattr(
            dispatch, "target_of", lambda at: dataclasses.replace(target_of(at), multiprocessors=4)
        )
    return place


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.sweep)


def schedulers(collected):
    return [segment.scheduler for segment in collected.segments]


def on_cpu(function, *args):
    """Eager mode on the CPU, where sums are wide and the last of several writes counts."""
    return [x.to(args[0].device) for x in exactly(function, *(x.cpu() for x in args))]


def with_specials(x):
    specials = torch.tensor([math.nan, math.inf, -math.inf, 0.0, -0.0], device=x.device)
    chosen = specials[torch.randint(5, x.shape, device=x.device)].to(x.dtype)
    return torch.where(torch.rand(x.shape, device=x.device) < 0.05, chosen, x)


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((70, 5), 1, F32),
        ((19, 1001), 1, BF16),
        ((2, 70001), 1, F32),
        ((301, 270), 1, BF16),
        ((24, 40), 0, F16),
        ((3, 300, 40), 1, F16),
        ((9000, 12), 0, F32),
        slow((20, 20001), 1, BF16),
        slow((130, 64), 1, F64),
        slow((100000,), 0, BF16),
        slow((7, 3000), 0, F32),
        slow((500, 3), 0, F32),
        slow((3, 4, 131, 131), 2, BF16),
    ],
    ids=str,
)
def test_a_scan_takes_the_ops_around_it(shape, axis, dtype, place):
    x = surrounded(make(shape, dtype, place), 3 * (shape[-1] % 2))
    wide = torch.promote_types(dtype, F32)
    collected = check(
        lambda x: ((x.to(wide) * 0.5).cumsum(axis) + x).to(x.dtype), x, reference=on_cpu, scale=9
    )
    assert schedulers(collected) == ["scan"]


@pytest.mark.parametrize(("shape", "axis"), [((9, 300), 1), slow((1, 40000), 1), slow((700, 9), 0)])
def test_every_kind_of_scan(shape, axis, place):
    def function(x, gains, counts):
        sums = x.logcumsumexp(axis), gains.cumprod(axis), (x > 0).cumsum(axis)
        return *sums, *x.cummax(axis), *counts.cummin(axis), *(counts > 8).cummax(axis)

    x, gains = make(shape, F32, place), 1 + make(shape, F32, place) / 100
    x.narrow(axis, 0, 2).fill_(-math.inf)
    x.narrow(axis, 250, 2).fill_(math.inf)
    x.narrow(axis, 280, 2).fill_(math.nan)
    check(function, x, gains, make(shape, torch.uint8, place), reference=on_cpu, scale=3)


def test_a_scans_gradient_is_one_kernel(place):
    def gradient(x, dy):
        return (dy * 2).flip(1).cumsum(1).flip(1) * x

    x, dy = make((2, 5, 777), F32, place)
    assert schedulers(check(gradient, x, dy)) == ["scan"]


def test_scans_of_flipped_operands_line_up(place):
    def function(x):
        y = x.abs().log()
        return (y - x).flip(1).logcumsumexp(1).flip(1) - (y + x).flip(1).logcumsumexp(1).flip(1)

    assert schedulers(check(function, make((5, 5, 5), F32, place))) == ["scan"]


def test_a_scan_of_a_softmax_keeps_its_rows(place):
    x = make((6, 1000), F32, place)
    assert schedulers(check(lambda x: x.softmax(-1).cumsum(-1), x)) == ["scan"]


def test_a_scan_through_views_and_in_place(place):
    def function(x, y):
        turned = x.permute(2, 0, 1).reshape(6, 20).cumsum(1).view(6, 4, 5) + 1
        return turned, y.cumsum_(0)[1:] - y[:-1]

    x, y = make((4, 5, 6), F32, place), make((50, 7), F32, place)
    got, collected = run(function, x, y.clone())
    assert_close(got, function(x, y))
    assert not collected.fallbacks


@pytest.mark.parametrize(
    ("shape", "axis", "dtype"),
    [
        ((33, 7), 1, BF16),
        ((3, 1600), 1, F32),
        ((100, 5), 0, torch.int64),
        slow((2, 8192), 1, F16),
        slow((40, 256), 1, F64),
        slow((5, 70, 3), 1, torch.uint8),
        slow((9, 600), 1, torch.int32),
        slow((4, 33), 1, torch.bool),
        slow((4, 1), 1, F32),
    ],
    ids=str,
)
def test_sorts_are_stable(shape, axis, dtype, place):
    def function(x):
        return [*x.sort(dim=axis, stable=True), *x.sort(dim=axis, stable=True, descending=True)]

    x = make(shape, dtype, place)
    x = with_specials((x * 8).round()) if dtype.is_floating_point else x
    x = x * (2**32 - 3) if dtype == torch.int64 else x
    got, collected = run(function, x)
    assert not collected.fallbacks
    assert_same_bits([each.cpu() for each in got], function(x.cpu()))


@pytest.mark.parametrize(
    ("shape", "k", "dtype"),
    [
        ((50, 128), 6, BF16),
        ((3, 50257), 40, F32),
        slow((600, 256), 8, F32),
        slow((2, 32000), 5, BF16),
        slow((5, 1000), 1, F16),
        slow((5, 1000), 300, torch.int32),
        slow((5, 1000), 50, F32),
        slow((5, 300), 3, F64),
    ],
    ids=str,
)
def test_top_k_takes_the_first_of_equal_values(shape, k, dtype, place):
    x = make(shape, dtype, place)
    if dtype.is_floating_point:
        x = (x * 8).round()
        x[0], x[1, -1] = with_specials(x[0]), 99
    got, collected = run(lambda x: [*x.topk(k), *x.topk(k, largest=False)], x)
    assert not collected.fallbacks
    orders = (x.cpu().sort(stable=True, descending=each) for each in (True, False))
    assert_same_bits([y.cpu() for y in got], [y[:, :k] for order in orders for y in order])


def test_routing_and_sampling_are_one_kernel_each(place):
    def route(x):
        weights, chosen = x.softmax(-1).topk(4)
        return weights / weights.sum(-1, keepdim=True), chosen

    def nucleus(x):
        ordered, chosen = (x / 0.7).sort(descending=True)
        return ordered.softmax(-1).cumsum(-1), chosen

    for function in (route, nucleus):
        assert schedulers(check(function, make((21, 60), F32, place))) == ["sort"]


def test_long_sorts_are_left_to_the_library(place):
    check(lambda x: x.sort().values, make((2, 9000), F32, place), fallbacks=["sort"])


def skewed(count, length, place):
    """Indices, of which a third are one number and a sixth another."""
    index = torch.randint(length, (count,), device=place)
    share = torch.rand(count, device=place)
    return torch.where(share < 1 / 3, length - 1, torch.where(share < 1 / 2, 1, index))


@pytest.mark.parametrize(
    ("length", "count", "width", "dtype"),
    [
        (9, 3, 20, F32),
        (5, 40, 6, BF16),
        (70, 300, 264, BF16),
        (6, 3000, 128, F32),
        slow(1000, 3000, 257, F32),
        slow(40, 200, 1030, F64),
    ],
    ids=str,
)
def test_rows_are_added_in_a_fixed_order(length, count, width, dtype, place):
    def function(base, index, x, gains):
        return base.index_add(0, index, x * gains[:, None], alpha=0.5).relu()

    shapes = (length, width), (count, width), (count,)
    base, x, gains = (make(each, dtype, place) for each in shapes)
    args = base, skewed(count, length, place), x, gains.sign()
    check(function, *args, reference=on_cpu, scale=3)
    assert_same_bits(*(run(function, *args)[0] for _ in range(2)))


def test_rows_are_added_to_a_single_one(place):
    x, base = (torch.randn(rows, 32, device=place) for rows in (2, 1))
    index = torch.zeros(2, dtype=torch.long, device=place)
    assert not tw.explain(lambda x: base.index_add(0, index, x * 2), x).fallbacks


def test_an_embeddings_gradient(place):
    def gradient(dy, tokens):
        return torch.ops.aten.embedding_dense_backward(dy * 2, tokens, 90, 1, False)

    tokens, dy = skewed(400, 90, place).view(4, 100), make((4, 100, 256), BF16, place)
    collected = check(gradient, dy, tokens, reference=on_cpu)
    assert schedulers(collected)[-1] == "bucket sum"
    assert collected.segments[-1].bytes < 1.1 * (dy.nbytes + 90 * 256 * 2)


SCATTERS = {
    "scatter": lambda x, at, y: x.scatter(1, at, y),
    "scatter of a number": lambda x, at, y: x.scatter(1, at, 2.5) * x,
    "scatter_add": lambda x, at, y: x.scatter_add(1, at, y),
    "scatter_reduce": lambda x, at, y: x.scatter_reduce(1, at, y, "amax"),
    "index_copy": lambda x, at, y: x.index_copy(1, at[0], y),
    "index_fill": lambda x, at, y: x.index_fill(1, at[0] - 9, 3),
    "index_put": lambda x, at, y: x.index_put((at[0] % 3, at[1] - 9), y[0], accumulate=True),
}


@pytest.mark.parametrize("count", [2, 20])
def test_the_last_of_several_updates_counts(count, place):
    x, y = make((3, 9), F32, place), make((3, count), F32, place)
    at = torch.randint(9, y.shape, device=place)
    check(lambda *args: [f(*args) for f in SCATTERS.values()], x, at, y, reference=on_cpu)


def test_a_filled_values_gradient_counts_each_place_once(place):
    x, weights = make((3, 9), F32, place), make((3, 9), F32, place)
    value, at = torch.ones((), device=place), torch.tensor([0, 4, 4, 8, 0], device=place)
    compiled = torch.compile(lambda *args: x.index_fill(-1, *args), backend="tilewright")
    with torch.enable_grad():
        (got,) = torch.autograd.grad(compiled(at, value.requires_grad_()), value, weights)
    torch.testing.assert_close(got, weights[:, ::4].sum())


def test_an_expanded_index_moves_rows(place):
    def function(x, at, y):
        return x.scatter_add(1, at[..., None].expand_as(y), y)

    x, y = make((2, 30, 256), F32, place), make((2, 90, 256), F32, place)
    collected = check(function, x, torch.randint(30, (2, 90), device=place), y)
    assert "bucket sum" in schedulers(collected)


def test_a_mask_puts_one_number(place):
    x, value = make((5, 6, 7), F32, place), make((), F32, place)
    check(lambda x, value: x.index_put((x[..., 0] > 0,), value), x, value)


@pytest.mark.parametrize("device", ["cpu", "tile"])
@pytest.mark.parametrize(("count", "wrong"), [(2, 30), (2, -1), (7, 2**32), (300, 30)])
def test_an_index_out_of_range_is_an_error(count, wrong, place):
    index = torch.zeros(count, dtype=torch.int64)
    index[-1] = wrong
    x, y = make((30, 256)), make((count, 256))
    with pytest.raises(tw.Error, match="an index is out of range"):
        run(lambda x, index, y: x.index_add(0, index, y), x, index, y)


@pytest.mark.sweep
def test_symbolic_sizes(place):
    def function(x, at):
        return x.cumsum(0), x.cumsum(1), *x.sort(stable=True), *x.topk(2), x.scatter_add(1, at, x)

    compiled = torch.compile(function, backend=backend, dynamic=True)
    for shape in [(5, 3), (70, 300), (3, 4000)]:
        x, at = make(shape, F32, place), torch.randint(3, (shape[0], 1), device=place)
        with report.collect() as collected:
            assert_close(compiled(x, at), on_cpu(function, x, at), scale=3)
        assert not collected.fallbacks


def test_rows_are_added_at_symbolic_sizes(place):
    def function(base, index, x):
        return base.index_add(0, index, x)

    compiled = torch.compile(function, backend=backend, dynamic=True)
    for length, count in [(7, 30), (500, 2500), (400, 2100)]:
        base, x = make((length, 256), F32, place), make((count, 256), F32, place)
        args = base, skewed(count, length, place), x
        with report.collect() as collected:
            assert_close([compiled(*args)], on_cpu(function, *args), scale=3)
        assert not collected.fallbacks


@pytest.mark.sweep
@pytest.mark.parametrize("device", ["tile", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("op", ["index_add", "index_copy"])
def test_the_library_sorts_very_many_indices(op, place):
    x, y = make((5000, 256), F16, place), make((66000, 256), F16, place)
    index = torch.randint(5000, (66000,), device=place)

    def function(x, index, y):
        return getattr(x, op)(0, index, y)

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        collected = check(function, x, index, y, fallbacks=[op], reference=on_cpu)
    finally:
        torch.set_num_threads(threads)
    assert "sorts its indices" in collected.fallbacks[0].reason


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_index_that_covers_only_part_of_the_other_axes(place, axis):
    x, updates = make((5, 6, 7), place=place), make((4, 4, 4), place=place)
    index = torch.randint(5, (2, 3, 2), device=place)
    check(lambda *args: torch.scatter_add(args[0], axis, *args[1:]), x, index, updates)
