"""Seeded random graphs against eager PyTorch. RANDOM_GRAPHS says how many."""

import math
import os
import random

import pytest
from graphs import make, run, surrounded, torch

EXTENTS = (0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 13, 16, 31, 67)
DTYPES = (torch.float32,) * 3 + (torch.float64, torch.bfloat16, torch.half, torch.int32, torch.bool)
MOST_ELEMENTS = 40_000


def real(x):
    """Arithmetic is not done in 16 bits, where the order of a sum could change a last bit."""
    return x if x.dtype == torch.float64 else x.float()


def fitted(y, x):
    """As much of `y` as broadcasts against `x`."""
    y = y[(0,) * max(y.ndim - x.ndim, 0)]
    for axis in range(-y.ndim, 0):
        if y.shape[axis] > x.shape[axis]:
            y = y.narrow(axis, 1, x.shape[axis])
        elif y.shape[axis] != x.shape[axis]:
            y = y.narrow(axis, 0, 1)
    return y


def draw_step(r, x):
    """A function of `x` and of another value."""
    axis, length = r.randrange(max(x.ndim, 1)), r.choice(EXTENTS)
    axes = r.sample(range(x.ndim), r.randint(min(x.ndim, 1), x.ndim))
    order, keep = r.sample(range(x.ndim), x.ndim), r.random() < 0.5
    start, step = r.randint(-3, 2), r.randint(1, 3)

    def spread(x):
        if not x.shape[axis]:
            raise IndexError("on a GPU, PyTorch would find this too late")
        return (torch.arange(length, device=x.device) * 5 + start) % x.shape[axis]

    def concatenate(x, y):
        return torch.cat([x, fitted(y, x).expand_as(x).narrow(axis, 0, 1).to(x.dtype), x], axis)

    def multiply(x, y):
        other = fitted(real(y), x).expand_as(x).to(real(x).dtype)
        return (real(x) @ other.mT) / (x.shape[-1] + 1)

    return r.choice(
        [
            lambda x, y: real(x).sin(),
            lambda x, y: real(x).sigmoid() - 0.5,
            lambda x, y: real(x) + fitted(y, x),
            lambda x, y: real(x).tanh() * fitted(y, x),
            lambda x, y: torch.maximum(real(x), real(fitted(y, x))),
            lambda x, y: torch.where(torch.arange(x.shape[-1], device=x.device) % 3 > 0, x, 1),
            lambda x, y: x.double(),
            lambda x, y: x.permute(order),
            lambda x, y: x.permute(order).contiguous(),
            lambda x, y: x.flatten(axis),
            lambda x, y: x.reshape(x.shape[::-1]),
            lambda x, y: x.unsqueeze(axis).expand(*x.shape[:axis], length, *x.shape[axis:]),
            lambda x, y: x[(slice(None),) * axis + (slice(start, None, step),)],
            lambda x, y: x.select(axis, start),
            lambda x, y: x.flip(axes),
            lambda x, y: x.index_select(axis, spread(x)),
            lambda x, y: real(x).sum(axes, keep) / math.sqrt(x.numel() + 1),
            lambda x, y: x.amax(axes, keep),
            lambda x, y: x - real(x).mean(axes, True) if x.dtype != torch.bool else ~x,
            lambda x, y: real(x).softmax(axis),
            lambda x, y: real(x).var(axes, correction=0, keepdim=keep) if x.numel() else x,
            lambda x, y: real(x).cumsum(axis).cos(),
            lambda x, y: real(x).sin().i0(),
            lambda x, y: x.sort(axis).values,
            lambda x, y: torch.ops.tilewright.segment_set(x),
            concatenate,
            multiply,
        ]
    )


def draw_input(r, place):
    shape = [r.choice(EXTENTS) for _ in range(r.choice((0, 1, 2, 2, 2, 3, 3)))]
    x = make(shape, r.choice(DTYPES), place)
    if r.random() < 0.5:
        x = surrounded(x, r.randrange(4), r.choice((0, 0, 1, 3)))
    return x.permute(r.sample(range(x.ndim), x.ndim)) if r.random() < 0.3 else x


def draw_graph(r, place):
    """A function, and its arguments."""
    inputs = [draw_input(r, place) for _ in range(r.randint(1, 3))]
    values, steps, count = list(inputs), [], r.randint(2, 12)
    while len(steps) < count:
        first = len(values) - 1 if r.random() < 0.6 else r.randrange(len(values))
        step, second = draw_step(r, values[first]), r.randrange(len(values))
        try:
            value = step(values[first], values[second])
        except (RuntimeError, IndexError):
            continue
        if value.numel() <= MOST_ELEMENTS and value.ndim <= 5:
            steps.append((step, first, second))
            values.append(value)
    outputs = [n for n in range(len(inputs), len(values) - 1) if r.random() < 0.3] + [-1]

    def function(*args):
        values = list(args)
        for step, first, second in steps:
            values.append(step(values[first], values[second]))
        return [values[n] for n in outputs]

    return function, inputs


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", "60"))))
def test_a_random_graph(seed, place):
    function, inputs = draw_graph(random.Random(seed), place)
    got, _ = run(function, *inputs)
    for a, b in zip(got, function(*inputs), strict=True):
        torch.testing.assert_close(a, b, rtol=1e-3, atol=1e-3, equal_nan=True)
