"""The algorithms of the examples in Python, written in Triton and autotuned."""

import itertools
from typing import Any

import torch
import triton
import triton.language as tl


def configs(**choices: Any) -> Any:
    all_values = (
        dict(zip(choices, each, strict=True)) for each in itertools.product(*choices.values())
    )
    return [
        triton.Config(each, num_warps=each.pop("warps"), num_stages=each.pop("stages", 3))
        for each in all_values
    ]


MATMUL_CONFIGS = [
    *configs(bm=[128], bn=[128, 256], bk=[64], warps=[8], stages=[3, 4]),
    *configs(bm=[64, 128], bn=[128], bk=[64], warps=[4], stages=[4]),
]


@triton.autotune(configs(warps=[2, 4, 8, 16]), key=["cols"])
@triton.jit
def _softmax(x: tl.tensor, y: tl.tensor, cols: tl.tensor, width: tl.constexpr) -> None:
    at = tl.arange(0, width)
    offsets = tl.program_id(0).to(tl.int64) * cols + at
    scores = tl.load(x + offsets, at < cols, -float("inf")).to(tl.float32)
    powers = tl.exp(scores - tl.max(scores, 0))
    tl.store(y + offsets, powers / tl.sum(powers, 0), at < cols)


def softmax(x: Any) -> Any:
    y = torch.empty_like(x)
    _softmax[(len(x),)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]))
    return y


@triton.autotune(MATMUL_CONFIGS, key=["m", "n", "k"])
@triton.jit
def _matmul(
    a: tl.tensor,
    b: tl.tensor,
    bias: tl.tensor,
    c: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    bm: tl.constexpr,
    bn: tl.constexpr,
    bk: tl.constexpr,
) -> None:
    size = 8 * tl.cdiv(n, bn)
    top, within = tl.program_id(0) // size * 8, tl.program_id(0) % size
    height = min(tl.cdiv(m, bm) - top, 8)
    rows = (top + within % height) * bm + tl.arange(0, bm)[:, None]
    cols = within // height * bn + tl.arange(0, bn)[None, :]
    steps = tl.arange(0, bk)
    left, right = a + rows % m * k + steps[None, :], b + steps[:, None] * n + cols % n
    sums = tl.zeros((bm, bn), tl.float32)
    for at in range(0, k, bk):
        part = tl.load(left, steps[None, :] < k - at, 0)
        sums = tl.dot(part, tl.load(right, steps[:, None] < k - at, 0), sums)
        left, right = left + bk, right + bk * n
    x = sums + tl.load(bias + cols, cols < n)
    gelu = x * tl.sigmoid(x * (x * x * 0.0713548 + 1.5957691))
    tl.store(c + rows * n + cols, gelu, (rows < m) & (cols < n))


def linear(a: Any, b: Any, bias: Any) -> Any:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    _matmul[lambda s: (triton.cdiv(m, s["bm"]) * triton.cdiv(n, s["bn"]),)](a, b, bias, c, m, n, k)
    return c


@triton.autotune(MATMUL_CONFIGS, key=["m", "n", "k"])
@triton.jit
def _rms_norm_matmul(
    x: tl.tensor,
    gain: tl.tensor,
    w: tl.tensor,
    y: tl.tensor,
    m: tl.tensor,
    n: tl.tensor,
    k: tl.tensor,
    bm: tl.constexpr,
    bn: tl.constexpr,
    bk: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * bm + tl.arange(0, bm)[:, None]
    cols = tl.program_id(1) * bn + tl.arange(0, bn)[None, :]
    steps = tl.arange(0, bk)
    left, right = x + rows % m * k + steps[None, :], w + cols % n * k + steps[:, None]
    squares, sums = tl.zeros((bm,), tl.float32), tl.zeros((bm, bn), tl.float32)
    for at in range(0, k, bk):
        part = tl.load(left + at, steps[None, :] < k - at, 0).to(tl.float32)
        squares += tl.sum(part * part, 1)
        scaled = (part * tl.load(gain + at + steps, steps < k - at, 0)).to(w.dtype.element_ty)
        sums = tl.dot(scaled, tl.load(right + at, steps[:, None] < k - at, 0), sums)
    result = sums * tl.rsqrt(squares / k + 1e-6)[:, None]
    tl.store(y + rows * n + cols, result, (rows < m) & (cols < n))


def project(x: Any, gain: Any, w: Any) -> Any:
    (m, k), n = x.shape, len(w)
    y = x.new_empty(m, n)
    launch = _rms_norm_matmul[lambda s: (triton.cdiv(m, s["bm"]), triton.cdiv(n, s["bn"]))]
    launch(x, gain, w, y, m, n, k)
    return y


@triton.jit
def _step(
    scores: tl.tensor,
    values: tl.tensor,
    top: tl.tensor,
    total: tl.tensor,
    sums: tl.tensor,
    scale: tl.tensor,
) -> tuple[tl.tensor, ...]:
    new_top = tl.maximum(top, tl.max(scores, 1) * scale)
    decay, weights = tl.exp2(top - new_top), tl.exp2(scores * scale - new_top[:, None])
    sums = tl.dot(weights.to(values.dtype), values, sums * decay[:, None])
    return new_top, total * decay + tl.sum(weights, 1), sums


@triton.autotune(
    configs(bm=[128], bn=[64, 128], warps=[8], stages=[2, 3])
    + configs(bm=[64, 128], bn=[64], warps=[4], stages=[3]),
    key=["length", "size"],
)
@triton.jit
def _flash(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    o: tl.tensor,
    length: tl.tensor,
    group: tl.tensor,
    size: tl.constexpr,
    bm: tl.constexpr,
    bn: tl.constexpr,
) -> None:
    first, head = (tl.num_programs(0) - 1 - tl.program_id(0)) * bm, tl.program_id(1).to(tl.int64)
    rows, tokens, lanes = first + tl.arange(0, bm), tl.arange(0, bn), tl.arange(0, size)[None, :]
    own = (head * length + rows[:, None]) * size + lanes
    shared = (head // group * length + tokens[:, None]) * size + lanes
    queries, scale = tl.load(q + own, rows[:, None] < length, 0), size**-0.5 * 1.442695
    top, total = tl.full((bm,), -float("inf"), tl.float32), tl.zeros((bm,), tl.float32)
    sums = tl.zeros((bm, size), tl.float32)
    # The keys before the diagonal need no mask.
    for at in range(0, first, bn):
        scores = tl.dot(queries, tl.load(k + shared + at * size).T)
        top, total, sums = _step(scores, tl.load(v + shared + at * size), top, total, sums, scale)
    for at in range(first, min(first + bm, length), bn):
        exists = (at + tokens < length)[:, None]
        scores = tl.dot(queries, tl.load(k + shared + at * size, exists, 0).T)
        scores = tl.where(rows[:, None] >= at + tokens[None, :], scores, -float("inf"))
        values = tl.load(v + shared + at * size, exists, 0)
        top, total, sums = _step(scores, values, top, total, sums, scale)
    tl.store(o + own, sums / total[:, None], rows[:, None] < length)


def attend(q: Any, k: Any, v: Any) -> Any:
    batch, heads, length, size = q.shape
    o = torch.empty_like(q)
    launch = _flash[lambda s: (triton.cdiv(length, s["bm"]), batch * heads)]
    launch(q, k, v, o, length, heads // k.shape[1], size)
    return o


@triton.autotune(configs(warps=[2, 4, 8], stages=[2, 4]), key=["pages", "page"])
@triton.jit
def _paged(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    table: tl.tensor,
    lengths: tl.tensor,
    o: tl.tensor,
    pages: tl.tensor,
    group: tl.tensor,
    page: tl.constexpr,
    size: tl.constexpr,
) -> None:
    head, batch, heads = tl.program_id(0), tl.program_id(1), tl.num_programs(0)
    rows, tokens, lanes = tl.arange(0, 16)[:, None], tl.arange(0, page), tl.arange(0, size)[None, :]
    own = ((batch * heads + head) * group + rows) * size + lanes
    queries, length = tl.load(q + own, rows < group, 0), tl.load(lengths + batch)
    top, total = tl.full((16,), -float("inf"), tl.float32), tl.zeros((16,), tl.float32)
    sums = tl.zeros((16, size), tl.float32)
    for number in range(tl.cdiv(length, page)):
        slot = tl.load(table + batch * pages + number).to(tl.int64)
        where = ((slot * heads + head) * page + tokens[:, None]) * size + lanes
        is_used = tokens < length - number * page
        scores = tl.dot(queries, tl.load(k + where, is_used[:, None], 0).T)
        scores = tl.where(is_used[None, :], scores, -float("inf"))
        values = tl.load(v + where, is_used[:, None], 0)
        top, total, sums = _step(scores, values, top, total, sums, size**-0.5 * 1.442695)
    tl.store(o + own, sums / total[:, None], rows < group)


def decode(q: Any, k: Any, v: Any, table: Any, lengths: Any) -> Any:
    o = torch.empty_like(q)
    _paged[q.shape[1], len(q)](q, k, v, table, lengths, o, table.shape[1], q.shape[2], *k.shape[2:])
    return o


@triton.autotune(configs(step=[2048, 4096, 8192], warps=[4, 8, 16]), key=["cols"])
@triton.jit
def _cross_entropy(
    logits: tl.tensor,
    labels: tl.tensor,
    losses: tl.tensor,
    totals: tl.tensor,
    cols: tl.tensor,
    step: tl.constexpr,
) -> None:
    row = logits + tl.program_id(0).to(tl.int64) * cols
    top, total = -float("inf"), 0.0
    for at in range(0, cols, step):
        where = at + tl.arange(0, step)
        part = tl.load(row + where, where < cols, -float("inf")).to(tl.float32)
        new_top = tl.maximum(top, tl.max(part, 0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(part - new_top), 0)
        top = new_top
    log_total = top + tl.log(total)
    tl.store(totals + tl.program_id(0), log_total)
    chosen = tl.load(row + tl.load(labels + tl.program_id(0)))
    tl.store(losses + tl.program_id(0), log_total - chosen)


def cross_entropy(logits: Any, labels: Any) -> Any:
    losses, totals = (logits.new_empty(len(logits), dtype=torch.float32) for _ in range(2))
    _cross_entropy[(len(logits),)](logits, labels, losses, totals, logits.shape[1])
    return losses
