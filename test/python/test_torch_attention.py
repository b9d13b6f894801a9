"""Attention under torch.compile, in its three forms, against eager PyTorch in float64."""

import math

import pytest
import tilewright as tw
from graphs import assert_close, assert_same_bits, make, run, surrounded, torch
from tilewright._runtime import report
from torch.nn.attention import flex_attention as flex

F = torch.nn.functional
BF16, F16, F32 = torch.bfloat16, torch.float16, torch.float32
sdpa = F.scaled_dot_product_attention


@pytest.fixture(autouse=True)
def _ours():
    with tw.settings(library_matmuls=False), torch.no_grad():
        yield


def wide(x):
    return x.cpu().double() if x.is_floating_point() else x.cpu()


def check(function, *args, fused=1):
    """Gives the segments of attention, which must hold the scores' matmul too."""
    got, collected = run(function, *args)
    want = function(*map(wide, args))
    assert_close(got, [want.to(got[0])], scale=0.5)
    assert collected.fallbacks == []
    found = [each for each in collected.segments if each.scheduler == "attention"]
    assert len(found) == fused
    assert not any(each.scheduler == "matmul" for each in collected.segments)
    return found


def operands(place, dtype, batch, heads, shared, queries, keys, size):
    shapes = (heads, queries), (shared, keys), (shared, keys)
    return [surrounded(make((batch, *each, size), dtype, place), 0) for each in shapes]


def expanded(x, heads):
    """As transformers gives a group of heads the same keys."""
    batch, shared, *rest = x.shape
    return x[:, :, None].expand(batch, shared, heads // shared, *rest).reshape(batch, heads, *rest)


SHAPES = [
    (2, 3, 3, 70, 70, 64),
    (1, 4, 2, 300, 300, 128),
    (1, 2, 1, 130, 257, 80),
    (2, 8, 2, 1, 700, 64),
    (1, 2, 2, 1, 130, 96),
    (3, 4, 1, 5, 33, 256),
    (1, 2, 2, 9, 1, 32),
]


@pytest.mark.parametrize("is_causal", [False, True])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_op(place, shape, is_causal):
    dtype = F16 if is_causal else BF16
    check(
        lambda *x: sdpa(*x, is_causal=is_causal, enable_gqa=True), *operands(place, dtype, *shape)
    )


@pytest.mark.parametrize("shape", [SHAPES[0], SHAPES[3]], ids=str)
def test_float32_and_a_scale(place, shape):
    check(lambda *x: sdpa(*x, scale=0.05, enable_gqa=True), *operands(place, F32, *shape))


def window(rows, keys, place):
    distance = torch.arange(keys - rows, keys)[:, None] - torch.arange(keys)
    return ((distance >= 0) & (distance < 150)).to(place)


MASKS = {
    "window": window,
    "padding": lambda rows, keys, place: (
        (torch.arange(keys) < torch.tensor([[9], [keys - 70]])).view(2, 1, 1, -1).to(place)
    ),
    "random": lambda rows, keys, place: (torch.rand(2, 4, rows, keys) < 0.5).to(place),
    "bias": lambda rows, keys, place: make((4, rows, keys), BF16, place),
    "least": lambda rows, keys, place: ~window(rows, keys, place) * torch.tensor(-3e38, dtype=BF16),
}


@pytest.mark.parametrize("rows", [1, 3, 200])
@pytest.mark.parametrize("kind", MASKS)
def test_masks(place, kind, rows):
    def function(q, k, v, mask):
        return sdpa(q, expanded(k, 4), expanded(v, 4), mask[(None,) * (4 - mask.ndim)])

    check(function, *operands(place, BF16, 2, 4, 2, rows, 450, 64), MASKS[kind](rows, 450, place))


@pytest.mark.parametrize("rows", [1, 130])
def test_blocks_that_are_wholly_masked_are_not_read(place, rows):
    q, k, v = operands(place, BF16, 1, 4, 4, rows, 1024, 64)
    mask = ((torch.arange(1024) >= 300) & (torch.arange(1024) < 500)).to(place)[None]
    want = sdpa(*map(wide, (q, k, v, mask)))
    for each in (k, v):
        each[:, :, :256] = each[:, :, 512:] = math.nan
    assert_close(run(sdpa, q, k, v, mask)[0], [want.to(q)])


@pytest.mark.parametrize("keys", [40, 2000])
def test_a_row_that_is_wholly_masked(place, keys):
    """The op gives zeros and a softmax NaN, unless the mask is finite."""
    q, k, v = operands(place, F32, 1, 1, 1, 2, keys, 16)
    bias = torch.tensor([[0], [-math.inf]], device=place).expand(2, keys).contiguous()
    check(sdpa, q, k, v, bias)
    for each in (bias, bias.clamp(min=torch.finfo(F32).min)):
        check(lambda q, k, v, bias: (q @ k.mT / 4 + bias).softmax(-1) @ v, q, k, v, each)


def test_layers_share_the_spans_of_their_mask(place):
    def function(q, k, v, length):
        for _ in range(3):
            q = sdpa(q, k, v, (torch.arange(300, device=q.device) < length)[None])
        return q

    args = *operands(place, F32, 1, 2, 2, 1, 300, 32), torch.tensor(77, device=place)
    check(function, *args, fused=3)
    assert len(run(function, *args)[1].segments) <= 3 + 3


def test_a_cache_is_updated_and_read_where_it_lies(place):
    def function(q, k, v, keys, values, at):
        keys.index_copy_(2, at, k)
        values.index_copy_(2, at, v)
        mask = torch.arange(512, device=q.device) <= at[:, None]
        return sdpa(q, expanded(keys, 8), expanded(values, 8), mask)

    q, keys, values = operands(place, BF16, 2, 8, 2, 1, 512, 64)
    new = [make((2, 2, 1, 64), BF16, place) for _ in range(2)]
    args = q, *new, keys, values, torch.tensor([200], device=place)
    check(function, *args)
    moved = sum(each.bytes for each in run(function, *args)[1].segments)
    assert moved < 1.1 * (keys.nbytes + values.nbytes)


def test_a_cache_that_is_a_part_of_one_for_all_layers(place):
    def step(q, new, cache, at):
        cache.index_copy_(2, at, new)
        return sdpa(q, cache, cache)

    q, new, _ = operands(place, F16, 1, 2, 2, 1, 1, 64)
    caches, at = make((3, 1, 2, 300, 64), F16, place), torch.tensor([7], device=place)
    want = caches.clone()
    result = step(q, new, want[1], at)
    got, collected = run(step, q, new, caches[1], at)
    assert_close([got[0], caches], [result, want])
    assert sum(each.bytes for each in collected.segments) < 2.5 * caches[1].nbytes


@pytest.mark.parametrize("page", [16, 48, 128])
def test_a_table_of_pages(place, page):
    def function(q, keys, values, table, lengths):
        k, v = (expanded(x[table].flatten(1, 2).transpose(1, 2), 8) for x in (keys, values))
        mask = torch.arange(k.shape[2], device=q.device) < lengths[:, None, None, None]
        return sdpa(q, k, v, mask)

    pools = [make((40, page, 2, 64), BF16, place) for _ in range(2)]
    table, lengths = torch.randperm(40)[:18].view(3, 6), torch.tensor([1, 5 * page + 3, 2 * page])
    args = make((3, 8, 1, 64), BF16, place), *pools, table.to(place), lengths.to(place)
    (found,) = check(function, *args)
    assert "index" in found.ops


@pytest.mark.parametrize("rows", [1, 384])
def test_queries_are_rotated_on_their_way(place, rows):
    def function(q, k, v, cos, sin):
        low, high = q.chunk(2, -1)
        return sdpa(q * cos + torch.cat([-high, low], -1) * sin, k, v)

    angles = [make((rows, 64), BF16, place) / 2 for _ in range(2)]
    (found,) = check(function, *operands(place, BF16, 2, 40, 40, rows, 384, 64), *angles)
    assert "cat" in found.ops


def test_a_page_that_does_not_exist_is_an_error():
    def function(q, pool, table):
        return sdpa(q, *[pool[table].flatten(0, 1)[None, None]] * 2)

    with pytest.raises(tw.Error, match="out of range"):
        run(function, make((1, 1, 1, 16)), make((4, 16, 16)), torch.tensor([1, 4]))


def causal(x):
    return torch.ones(x.shape[-2:], dtype=torch.bool, device=x.device).tril()


WRITTEN_OUT = {
    "plain": lambda s: s / 8,
    "capped": lambda s: (s / 40).tanh() * 5,
    "filled": lambda s: (s / 8).masked_fill(~causal(s), -math.inf),
    "filled weakly": lambda s: (s / 8).masked_fill(~causal(s), -3.0),
    "chosen": lambda s: torch.where(causal(s), s / 8, -math.inf),
    "added": lambda s: s / 8 + torch.where(causal(s), 0.0, -1e9).to(s.dtype),
}


@pytest.mark.parametrize("rows", [1, 150])
@pytest.mark.parametrize("kind", WRITTEN_OUT)
def test_written_out(place, kind, rows):
    def function(q, k, v):
        scores = WRITTEN_OUT[kind](q @ expanded(k, 4).mT)
        weights = scores.softmax(-1, dtype=torch.promote_types(q.dtype, F32)).to(q.dtype)
        return (weights @ expanded(v, 4)).transpose(1, 2).flatten(2) * 2

    check(function, *operands(place, F16, 2, 4, 2, rows, 150, 64))


def test_weights_that_are_needed_elsewhere_are_stored(place):
    def function(q, k, v):
        weights = (q @ k.mT).softmax(-1)
        return weights @ v + weights.sum()

    args = operands(place, F32, 1, 1, 1, 8, 8, 8)
    got, collected = run(function, *args)
    assert_close(got, [function(*args)])
    assert "attention" not in [each.scheduler for each in collected.segments]


def test_without_fusion_the_scores_are_stored(place):
    with tw.settings(fusion=False):
        args = operands(place, BF16, 1, 2, 2, 70, 90, 40)
        got, collected = run(lambda *x: sdpa(*x, is_causal=True), *args)
    assert_close(got, [sdpa(*args, is_causal=True)])
    assert {"attention", "matmul"} <= {each.scheduler for each in collected.segments}


def test_symbolic_lengths(place):
    compiled = torch.compile(lambda *x: sdpa(*x, is_causal=True), backend="tilewright")
    with report.collect() as collected:
        for length in (70, 100, 128, 65):
            args = operands(place, BF16, 2, 2, 2, length, length, 64)
            assert_close(compiled(*args), sdpa(*args, is_causal=True))
    assert collected.fallbacks == []


def test_a_symbolic_number_of_grouped_heads(place):
    def function(*x):
        return sdpa(*x, enable_gqa=True)

    args = [each.contiguous() for each in operands(place, F16, 2, 6, 3, 5, 40, 32)]
    for each in args:
        torch._dynamo.maybe_mark_dynamic(each, 1)
    assert_close(torch.compile(function, backend="tilewright")(*args), function(*args))


def test_the_same_bits_on_every_run(place):
    args = operands(place, BF16, 1, 8, 2, 1, 1500, 64)
    first, *rest = (run(lambda *x: sdpa(*x, enable_gqa=True), *args)[0] for _ in range(3))
    assert_same_bits(rest, [first] * 2)


def test_gradients_are_left_to_the_library(place):
    q, k, v = operands(place, BF16, 1, 2, 2, 16, 16, 64)
    with torch.enable_grad():
        found = tw.explain(sdpa, q.requires_grad_(), k, v)
    assert ["gradient" in each.reason for each in found.fallbacks] == [True]


def flex_cases(length, place):
    documents = (torch.arange(length, device=place) // 100).int()
    slopes = torch.tensor([0.01, 0.02, 0.04, 0.08], device=place)
    return {
        "none": (None, None),
        "window": (None, lambda b, h, q, k: (q >= k) & (q - k < 140)),
        "documents": (
            lambda s, b, h, q, k: s.tanh(),
            lambda b, h, q, k: documents[q] == documents[k],
        ),
        "alibi": (lambda s, b, h, q, k: s + slopes[h] * (k - q), lambda b, h, q, k: q >= k + 3),
    }


@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
@pytest.mark.parametrize(("length", "block"), [(384, 128), (300, 32)])
@pytest.mark.parametrize("kind", ["none", "window", "documents", "alibi"])
def test_flex_attention(place, kind, length, block):
    modify, keep = flex_cases(length, place)[kind]
    mask = keep and flex.create_block_mask(keep, None, None, length, length, place, block)

    def function(*args):
        return flex.flex_attention(*args, modify, mask, enable_gqa=True)

    args = operands(place, F16, 2, 4, 2, length, length, 64)
    with report.collect() as collected:
        got = torch.compile(function, backend="tilewright")(*args)
    assert_close(got, function(*args))
    assert collected.fallbacks == []
    assert sum(each.bytes for each in collected.segments) < 2 * 2 * sum(x.nbytes for x in args)
