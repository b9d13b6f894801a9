"""Quantised weights and 8-bit floats, written in plain PyTorch."""

from dataclasses import replace

import pytest
from graphs import assert_close, assert_same_bits, enter_place, make, run, surrounded, torch
from tilewright._runtime import dispatch
from tilewright._torch.lowerings import matmuls

F = torch.nn.functional
BF16, F16 = torch.bfloat16, torch.float16
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def every(dtype, place):
    bits = 8 * dtype.itemsize
    codes = torch.arange(-(2 ** (bits - 1)), 2 ** (bits - 1), device=place)
    return codes.to(getattr(torch, f"int{bits}")).view(dtype)


@pytest.mark.parametrize("source", [E4M3, E5M2, torch.int8, torch.uint8])
def test_every_byte_is_widened_exactly(place, source):
    def function(x):
        return [x.to(each) for each in (BF16, F16, torch.float32, torch.float64)]

    x = every(source, place).repeat(16)
    got, collected = run(function, x)
    assert collected.fallbacks == []
    assert_same_bits(got, function(x))


@pytest.mark.parametrize("source", [BF16, F16])
@pytest.mark.parametrize("target", [E4M3, E5M2])
def test_every_half_is_rounded_as_in_eager_mode(place, source, target):
    def function(x):
        return x.to(target), (x.float() * 1.001).to(target)

    x = every(source, place)
    got, collected = run(function, x)
    assert collected.fallbacks == []
    assert_same_bits([y.float() for y in got], [y.float() for y in function(x)])


def test_scaling_and_the_cast_are_one_kernel(place):
    def function(x):
        scale = x.abs().amax(1, keepdim=True).float() / 448
        return (x / scale).to(E4M3), scale

    x = make((9, 1000), BF16, place)
    (codes, scale), collected = run(function, x)
    assert len(collected.segments) == 1
    assert_same_bits([codes.float(), scale], [each.float() for each in function(x)])


def test_arithmetic_on_8_bit_floats_is_left_to_pytorch():
    _, collected = run(torch.isnan, every(E4M3, "cpu"))
    assert ["8-bit" in each.reason for each in collected.fallbacks] == [True]


def codes(shape, dtype, place):
    return surrounded(torch.randint(256, shape, device=place).to(dtype), 0)


def by_row(dtype):
    def weights(n, k, like):
        stored = (make((n, k), place=like.device) * 30).clamp(-127, 127).to(dtype)
        return stored, make((n,), like.dtype, like.device) / 30

    return weights, lambda x, w, scales: F.linear(x, w.to(x.dtype)) * scales


def by_group(unpack, dtype, each, group=64):
    def weights(n, k, like):
        scales = make((n, k // group, 1), like.dtype, like.device) / 4
        return codes((n, k // group, group // each), dtype, like.device), scales

    def linear(x, packed, scales):
        return F.linear(x, ((unpack(packed).to(x.dtype) - 8) * scales).flatten(1))

    return weights, linear


def shifted(packed):
    shifts = torch.arange(0, 32, 4, dtype=torch.int32, device=packed.device)
    return (packed[..., None] >> shifts & 15).flatten(-2)


FORMATS = {
    "int8": by_row(torch.int8),
    "e4m3": by_row(E4M3),
    "e5m2": by_row(E5M2),
    "uint8 groups": by_group(lambda w: w, torch.uint8, 1),
    "int4": by_group(lambda w: torch.stack([w & 15, w >> 4], -1).flatten(-2), torch.uint8, 2),
    "int4 halves": by_group(lambda w: torch.cat([w >> 4, w & 15], -1), torch.uint8, 2, 32),
    "int4 words": by_group(shifted, torch.int32, 8),
}


@pytest.mark.parametrize(
    ("rows", "n", "k", "dtype"),
    [(1, 512, 1024, BF16), (5, 200, 832, F16), (13, 136, 576, BF16), (40, 384, 512, BF16)],
)
@pytest.mark.parametrize("kind", FORMATS)
def test_weights_are_widened_on_their_way(place, device, monkeypatch, kind, rows, n, k, dtype):
    monkeypatch.setattr(matmuls, "_is_on_gpu", lambda _: device != "cpu")
    weights, linear = FORMATS[kind]

    def function(x, *all):
        return F.silu(linear(x, *all[:2])) * linear(x, *all[2:])

    x = surrounded(make((rows, k), dtype, place) / k**0.5, 0)
    args = x, *weights(n, k, x), *weights(n, k, x)
    got, collected = run(function, *args)
    want = function(*args)
    assert_close([got[0] / want.std()], [want / want.std()], scale=4)
    assert collected.fallbacks == []
    if device != "cpu":
        assert sum(each.bytes for each in collected.segments) < 1.5 * sum(x.nbytes for x in args)


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [BF16, F16])
@pytest.mark.parametrize(("rows", "arch"), [(8, None), (32, None), (24, "sm_80")])
@pytest.mark.parametrize("kind", FORMATS)
def test_each_weight_meets_its_own_token(monkeypatch, kind, rows, arch, dtype):
    """Rows of the identity pick the weights out, so their bits show, and any slip along K."""
    place, (weights, linear) = enter_place("cuda", monkeypatch), FORMATS[kind]
    if arch:
        older = replace(dispatch.target_of(place), arch=arch, shared_bytes=99 * 1024)
        monkeypatch.setattr(dispatch, "target_of", lambda _: older)
    identity = torch.eye(768, dtype=dtype, device=place)
    stored = weights(200, 768, identity)
    compiled = torch.compile(linear, backend="tilewright")
    got = torch.cat([compiled(x, *stored) for x in identity.split(rows)])
    assert torch.equal(got, linear(identity, *stored))


@pytest.mark.gpu
@pytest.mark.parametrize("rows", [1, 16, 32])
def test_a_busy_gpu_repeats_its_bits(monkeypatch, rows):
    """Slots are refilled while reads of shared memory still queue up."""
    place, (weights, linear) = enter_place("cuda", monkeypatch), FORMATS["int4"]
    x = make((rows, 8192), BF16, place)
    stored = weights(8192, 8192, x)
    compiled = torch.compile(linear, backend="tilewright")
    results = torch.stack([compiled(x, *stored) for _ in range(200)])
    assert (results == results[0]).all()
