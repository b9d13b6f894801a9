"""Families of cases from real training and inference. `draw` makes cases of them from a seed."""

import itertools
import random
from collections.abc import Callable, Sequence
from typing import Any

import torch
from case import Case, Input
from sweep_sizes import EXPERTS, HEAD, HEADS, HIDDEN, INNER, NARROW, TOKENS, VOCABULARY, Draw

F = torch.nn.functional
Family = Callable[[Draw], Case]
FAMILIES: dict[str, Family] = {}


def draw(
    seed: int, count: int, families: Sequence[str] | None = None, shrink: int = 1
) -> list[Case]:
    """The families take turns. A family's nth case depends only on the seed and on `shrink`."""
    names = list(families or FAMILIES)
    random.Random(seed).shuffle(names)
    turns = ((name, n) for n in itertools.count() for name in names)
    return [
        FAMILIES[name](Draw(name, f"{seed} {name} {n}", shrink))
        for name, n in itertools.islice(turns, count)
    ]


def family(make: Family) -> Family:
    FAMILIES[make.__name__] = make
    return make


def _rms(x: Any, w: Any) -> Any:
    return (x.float() * torch.rsqrt(x.float().pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * w


def _tanh_gelu(x: Any) -> Any:
    return F.gelu(x, approximate="tanh")


def _rotate(x: Any, cos: Any, sin: Any) -> Any:
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat([-high, low], -1) * sin


def _gated_mlp(x: Any, norm: Any, gate: Any, up: Any, down: Any) -> Any:
    h = _rms(x, norm)
    return x + F.linear(F.silu(F.linear(h, gate)) * F.linear(h, up), down)


# Norms


@family
def rms_norm(d: Draw) -> Case:
    m, n = d.matrix(d.choice([HIDDEN, HIDDEN, NARROW]))
    return d.training(_rms, d.tensor(m, n), d.gain(n))


@family
def add_rms_norm(d: Draw) -> Case:
    def function(x: Any, residual: Any, w: Any) -> Any:
        total = x + residual
        return _rms(total, w), total

    m, n = d.matrix(HIDDEN)
    return d.training(function, d.tensor(m, n), d.tensor(m, n, is_saved=False), d.gain(n))


@family
def layer_norm(d: Draw) -> Case:
    m, n = d.matrix(d.choice([HIDDEN, HIDDEN, NARROW]))
    inputs = d.tensor(m, n), d.gain(n), d.tensor(n)
    return d.training(lambda x, w, b: F.layer_norm(x, w.shape, w, b), *inputs)


@family
def modulated_norm(d: Draw) -> Case:
    def function(x: Any, scale: Any, shift: Any) -> Any:
        return F.layer_norm(x, x.shape[-1:]) * (1 + scale[:, None]) + shift[:, None]

    n = d.width(HIDDEN)
    b, t = d.sequences(n)
    return d.training(function, d.tensor(b, t, n), d.tensor(b, n), d.tensor(b, n))


@family
def head_norm_rope(d: Draw) -> Case:
    def function(x: Any, w: Any, cos: Any, sin: Any) -> Any:
        return _rotate(_rms(x, w).transpose(1, 2), cos, sin).contiguous()

    h, n = d.choice(HEADS), d.width(HEAD, multiple=2)
    b, t = d.sequences(h * n)
    angles = d.tensor(t, n, has_gradient=False)
    return d.training(function, d.tensor(b, t, h, n), d.gain(n), angles, angles)


@family
def batch_norm(d: Draw) -> Case:
    def function(x: Any, w: Any, b: Any, mean: Any, variance: Any) -> Any:
        return F.silu(F.batch_norm(x, mean, variance, w, b, training=True))

    shape = d.images()
    parameter = d.gain(shape[1], dtype=torch.float32)
    running = d.gain(shape[1], dtype=torch.float32, has_gradient=False, is_updated=True)
    x = d.tensor(*shape, is_channels_last=d.chance(0.3))
    return d.training(function, x, parameter, parameter, running, running)


@family
def frozen_batch_norm(d: Draw) -> Case:
    def function(x: Any, skip: Any, w: Any, b: Any, mean: Any, variance: Any) -> Any:
        return F.relu(F.batch_norm(x, mean, variance, w, b) + skip)

    x = d.tensor(*d.images(), is_channels_last=d.chance(0.5))
    return d.inference(function, x, x, *[d.gain(x.shape[1])] * 4)


@family
def group_norm(d: Draw) -> Case:
    x = d.tensor(*d.images(multiple=32))
    w = d.gain(x.shape[1])
    return d.training(lambda x, w, b: F.silu(F.group_norm(x, 32, w, b)), x, w, w)


# Softmaxes and losses


@family
def softmax(d: Draw) -> Case:
    shape = d.matrix(d.choice([TOKENS, EXPERTS, HIDDEN]))
    return d.training(lambda x: x.softmax(-1), d.tensor(*shape))


@family
def causal_softmax(d: Draw) -> Case:
    def function(x: Any) -> Any:
        at = torch.arange(x.shape[-1], device=x.device)
        masked = (x * 0.125).masked_fill(at[:, None] < at, -torch.inf)
        return masked.float().softmax(-1).to(x.dtype)

    h, t = d.choice(HEADS[:4]), d.width(TOKENS[:-1])
    return d.training(function, d.tensor(d.rows(h * t * t), h, t, t, touched=0.5))


@family
def sampling_softmax(d: Draw) -> Case:
    x = d.tensor(d.varying(d.between(1, 16)), d.width(VOCABULARY))
    return d.inference(lambda x: (x.float() / 0.7).softmax(-1), x)


@family
def vocabulary_softmax(d: Draw) -> Case:
    function = d.choice([lambda x: x.softmax(-1), lambda x: x.log_softmax(-1)])
    return d.training(function, d.tensor(*d.matrix(VOCABULARY), deviation=3))


@family
def cross_entropy(d: Draw) -> Case:
    m, n = d.matrix(d.choice([VOCABULARY, VOCABULARY, (100, 1000, 21843)]))
    inputs = d.tensor(m, n), d.indices(m, below=n)
    return d.training(lambda x, y: F.cross_entropy(x.float(), y), *inputs)


@family
def distillation_loss(d: Draw) -> Case:
    def function(student: Any, teacher: Any) -> Any:
        logs = [(x.float() / 2).log_softmax(-1) for x in (student, teacher)]
        return F.kl_div(*logs, reduction="batchmean", log_target=True)

    shape = d.matrix(VOCABULARY)
    return d.training(function, d.tensor(*shape), d.tensor(*shape, has_gradient=False))


@family
def pointwise_loss(d: Draw) -> Case:
    loss = d.choice([F.mse_loss, F.smooth_l1_loss, F.binary_cross_entropy_with_logits])
    shape = d.matrix(d.choice([NARROW, HIDDEN]))
    target = d.tensor(*shape, mean=0.5, deviation=0.1, has_gradient=False)
    return d.training(lambda x, y: loss(x.float(), y.float()), d.tensor(*shape), target)


# Pointwise ops and moves


@family
def bias_activation(d: Draw) -> Case:
    activation = d.choice([F.gelu, _tanh_gelu, lambda x: x.relu() ** 2])
    m, n = d.matrix(INNER)
    return d.training(lambda x, b: activation(x + b), d.tensor(m, n), d.tensor(n))


@family
def swiglu(d: Draw) -> Case:
    def function(x: Any) -> Any:
        gate, up = x.chunk(2, -1)
        return F.silu(gate) * up

    n = 2 * d.width(INNER)
    return d.training(function, d.tensor(d.rows(n), n))


@family
def rope(d: Draw) -> Case:
    def interleaved(x: Any, cos: Any, sin: Any) -> Any:
        return x * cos + torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2) * sin

    rotate, h, n = d.choice([_rotate, _rotate, interleaved]), d.choice(HEADS), d.width(HEAD, 2)
    b, t = d.sequences(h * n)
    q, k = (d.tensor(b, heads, t, n, is_saved=False) for heads in (h, h // 4))
    angles = d.tensor(t, n, has_gradient=False)
    return d.training(lambda q, k, *by: (rotate(q, *by), rotate(k, *by)), q, k, angles, angles)


@family
def quantise_rows(d: Draw) -> Case:
    def function(x: Any) -> Any:
        scale = x.abs().amax(-1, keepdim=True).float().clamp(min=1e-5) / 127
        return (x / scale).round().clamp(-128, 127).to(torch.int8), scale

    return d.inference(function, d.tensor(*d.matrix(d.choice([HIDDEN, INNER]))))


@family
def dequantise_groups(d: Draw) -> Case:
    def function(packed: Any, scale: Any) -> Any:
        nibbles = torch.stack([packed & 15, packed >> 4], -1).view(*scale.shape, -1)
        return ((nibbles.to(scale.dtype) - 8) * scale[..., None]).flatten(1)

    group = d.choice([32, 64, 128])
    m, n = d.matrix(HIDDEN, multiple=group)
    return d.inference(function, Input((m, n // 2), torch.uint8, below=256), d.gain(m, n // group))


@family
def add_transposed(d: Draw) -> Case:
    m, n = d.matrix(HIDDEN)
    return d.inference(lambda a, b: a + b.T, d.tensor(m, n), d.tensor(n, m))


@family
def split_heads(d: Draw) -> Case:
    def function(x: Any, bias: Any) -> Any:
        return [each.contiguous() for each in (x + bias).permute(2, 0, 3, 1, 4)]

    h, n = d.choice(HEADS), d.width(HEAD)
    x = d.tensor(*d.sequences(3 * h * n), 3, h, n, is_saved=False)
    return d.training(function, x, d.tensor(3, h, n))


@family
def channel_norm(d: Draw) -> Case:
    def function(x: Any, w: Any, b: Any) -> Any:
        return F.layer_norm(x.permute(0, 2, 3, 1), w.shape, w, b)

    x = d.tensor(*d.images())
    return d.training(function, x, d.gain(x.shape[1]), d.tensor(x.shape[1]))


# Reductions


@family
def column_sum(d: Draw) -> Case:
    x = d.tensor(*d.matrix(d.choice([NARROW, HIDDEN, INNER])))
    return d.inference(lambda x: x.sum(0), x)


@family
def clip_by_norm(d: Draw) -> Case:
    def function(x: Any) -> Any:
        return x * (100 / (x.float().norm() + 1e-6)).clamp(max=1).to(x.dtype)

    return d.inference(function, d.tensor(*d.matrix(HIDDEN)))


@family
def mean_pooling(d: Draw) -> Case:
    def function(x: Any, mask: Any) -> Any:
        weights = mask[..., None].to(x.dtype)
        return F.normalize((x * weights).sum(1) / weights.sum(1).clamp(min=1), dim=-1, eps=1e-4)

    n = d.width(HIDDEN)
    b, t = d.sequences(n)
    return d.training(function, d.tensor(b, t, n, is_saved=False), d.indices(b, t, below=2))


@family
def global_pooling(d: Draw) -> Case:
    x = d.tensor(*d.images(), is_channels_last=d.chance(0.5))
    return d.training(lambda x: F.silu(x).mean((2, 3)), x)


@family
def greedy_choice(d: Draw) -> Case:
    x = d.tensor(*d.matrix(VOCABULARY))
    return d.inference(lambda x: x.argmax(-1, keepdim=True), x, gives_positions=True)


# Matmuls


def _mlp(d: Draw, m: int) -> Case:
    inner, n = d.weight_shape(INNER, HIDDEN)
    weights = d.weight(inner, n), d.weight(inner, n), d.weight(n, inner)
    return d.inference(_gated_mlp, d.tensor(m, n), d.gain(n), *weights, flops=6 * m * n * inner)


@family
def one_row_mlp(d: Draw) -> Case:
    return _mlp(d, 1)


@family
def few_row_mlp(d: Draw) -> Case:
    return _mlp(d, d.varying(d.choice([2, 4, 5, 8, 13, 16, 24, 32])))


@family
def batched_decode_linear(d: Draw) -> Case:
    m = d.varying(d.choice([33, 40, 48, 57, 64, 96, 128, 200, 256, 512]))
    n, k = d.weight_shape(d.choice([HIDDEN, INNER]), HIDDEN)
    return d.inference(F.linear, d.tensor(m, k), d.weight(n, k), d.tensor(n), flops=2 * m * n * k)


def _wide_matmul(d: Draw, outputs: Sequence[int], inputs: Sequence[int]) -> tuple[int, int, int]:
    """M, N and K, of a matmul that takes no more than a few milliseconds."""
    n, k = d.weight_shape(outputs, inputs)
    most_flops = 2e10 if d.dtype == torch.float32 else 3e11
    return d.rows(max(n, k), most=max(int(most_flops / (2 * n * k)), 1)), n, k


@family
def linear_gelu(d: Draw) -> Case:
    m, n, k = _wide_matmul(d, INNER[:8], HIDDEN[:-2])
    inputs = d.tensor(m, k), d.weight(n, k), d.tensor(n)
    return d.training(lambda *x: _tanh_gelu(F.linear(*x)), *inputs, flops=2 * m * n * k)


@family
def linear_residual(d: Draw) -> Case:
    m, n, k = _wide_matmul(d, HIDDEN[:-2], d.choice([HIDDEN, INNER]))
    inputs = d.tensor(m, k), d.weight(n, k), d.tensor(n), d.tensor(m, n, is_saved=False)
    return d.training(lambda x, w, b, r: r + F.linear(x, w, b), *inputs, flops=2 * m * n * k)


@family
def gated_linear(d: Draw) -> Case:
    def function(x: Any, gate: Any, up: Any) -> Any:
        return F.silu(F.linear(x, gate)) * F.linear(x, up)

    m, n, k = _wide_matmul(d, INNER, HIDDEN)
    return d.training(function, d.tensor(m, k), *[d.weight(n, k)] * 2, flops=4 * m * n * k)


# Scans, sorts and scatters


@family
def scan(d: Draw) -> Case:
    shape = d.matrix(d.choice([TOKENS, HIDDEN, VOCABULARY]))
    return d.training(lambda x: (x.sigmoid() - 0.45).cumsum(-1), d.tensor(*shape))


@family
def decay_scan(d: Draw) -> Case:
    n = d.width(d.choice([NARROW, HIDDEN]))
    x = d.tensor(*d.sequences(n), n)
    return d.inference(lambda x: (F.softplus(x.float()) * -0.01).cumsum(1).exp(), x)


@family
def route_experts(d: Draw) -> Case:
    def function(x: Any) -> Any:
        weights, chosen = x.float().softmax(-1).topk(k)
        return (weights / weights.sum(-1, keepdim=True)).to(x.dtype), chosen

    m, n = d.matrix(EXPERTS)
    k = min(d.choice([2, 4, 6, 8]), n // 2)
    return d.inference(function, d.tensor(m, n), gives_positions=True)


@family
def top_k_sampling(d: Draw) -> Case:
    def function(x: Any) -> Any:
        best, chosen = (x.float() / 0.8).topk(k)
        return best.softmax(-1), chosen

    k, x = d.choice([5, 20, 40, 50]), d.tensor(d.varying(d.between(1, 256)), d.width(VOCABULARY))
    return d.inference(function, x, gives_positions=True)


@family
def short_sort(d: Draw) -> Case:
    x = d.tensor(*d.matrix(d.choice([NARROW, TOKENS[:-2]])))
    return d.inference(lambda x: tuple((x * 2).sort(descending=True)), x, gives_positions=True)


@family
def combine_experts(d: Draw) -> Case:
    def function(x: Any, weights: Any, tokens: Any, base: Any) -> Any:
        return base.index_add(0, tokens, x * weights[:, None])

    m, n = d.matrix(d.choice([NARROW, HIDDEN, HIDDEN]))
    rows = d.varying(max(m // d.choice([2, 4, 8]), 1))
    base = d.tensor(rows, n, is_saved=False)
    return d.training(function, d.tensor(m, n), d.gain(m), d.indices(m, below=rows), base)


@family
def smoothed_labels(d: Draw) -> Case:
    def function(x: Any, labels: Any) -> Any:
        return torch.full_like(x, 0.1 / x.shape[1]).scatter(1, labels, 0.9) * x

    m, n = d.matrix(d.choice([EXPERTS, (1000, 21843)]))
    return d.inference(function, d.tensor(m, n), d.indices(m, 1, below=n))


@family
def cache_write(d: Draw) -> Case:
    def function(k: Any, cos: Any, sin: Any, slots: Any, cache: Any) -> None:
        cache[slots] = _rotate(k, cos, sin)

    h, n = d.choice(HEADS[:4]), d.width(HEAD, multiple=2)
    m = d.rows(4 * h * n)
    angles, size = d.tensor(m, 1, n), max(4 * m, 1024)
    slots = d.indices(m, below=size, is_distinct=True)
    cache = d.tensor(size, h, n, is_updated=True, touched=m / size)
    return d.inference(function, d.tensor(m, h, n), angles, angles, slots, cache)


def _embedding(d: Draw, has_backward: bool) -> Case:
    size, n = d.weight_shape(VOCABULARY, d.choice([NARROW, HIDDEN]))
    m = d.rows(n)
    # So many of its rows are expected among m uniform draws.
    table = d.tensor(size, n, touched=1 - (1 - 1 / size) ** m, is_saved=False)
    inputs = d.indices(m, below=size), table
    return d.inference(lambda i, w: F.embedding(i, w) * 8, *inputs, has_backward=has_backward)


@family
def embedding(d: Draw) -> Case:
    return _embedding(d, has_backward=False)


@family
def embedding_gradient(d: Draw) -> Case:
    return _embedding(d, has_backward=True)


# Dropout and optimisers


@family
def dropout_add_norm(d: Draw) -> Case:
    def function(x: Any, residual: Any, w: Any, b: Any) -> Any:
        return F.layer_norm(F.dropout(x, 0.1) + residual, w.shape, w, b)

    m, n = d.matrix(HIDDEN)
    inputs = d.tensor(m, n), d.tensor(m, n, is_saved=False), d.gain(n), d.tensor(n)
    return d.training(function, *inputs, is_random=True)


@family
def activation_dropout(d: Draw) -> Case:
    first, widths = d.choice([(F.gelu, INNER), (lambda x: x.softmax(-1), TOKENS)])
    x = d.tensor(*d.matrix(widths))
    return d.training(lambda x: F.dropout(first(x), 0.1), x, is_random=True)


def _parameter_shapes(d: Draw) -> list[tuple[int, ...]]:
    """Those of one or two of a transformer's layers."""
    n = d.width(HIDDEN[:8])
    weights = [(4 * n, n), (n, 4 * n), (3 * n, n), (n, n)]
    return [*weights, (4 * n,), (n,), (n,)] * d.choice([1, 2])


@family
def adamw_step(d: Draw) -> Case:
    def function(*tensors: Any) -> None:
        weights, means, squares, gradients = (list(tensors[n::4]) for n in range(4))
        torch._foreach_mul_(weights, 0.999)
        torch._foreach_lerp_(means, gradients, 0.1)
        torch._foreach_mul_(squares, 0.99)
        torch._foreach_addcmul_(squares, gradients, gradients, 0.01)
        roots = torch._foreach_sqrt(squares)
        torch._foreach_add_(roots, 1e-4)
        torch._foreach_addcdiv_(weights, means, roots, -0.1)

    inputs = []
    for shape in _parameter_shapes(d):
        state = d.tensor(*shape, is_updated=True)
        inputs += [state, state, d.gain(*shape, is_updated=True), d.tensor(*shape)]
    return d.inference(function, *inputs)


@family
def momentum_step(d: Draw) -> Case:
    def function(*tensors: Any) -> None:
        for weight, velocity, gradient in zip(*(tensors[n::3] for n in range(3)), strict=True):
            velocity.mul_(0.9).add_(gradient.add(weight, alpha=0.01))
            weight.sub_(velocity, alpha=0.1)

    inputs = []
    for shape in _parameter_shapes(d):
        inputs += [*[d.tensor(*shape, is_updated=True)] * 2, d.tensor(*shape)]
    return d.inference(function, *inputs)
