"""FlashAttention's forward pass, causal or not. A group of heads may share keys and values."""

import math

import tilewright as tw
import tilewright.language as tl
import torch


@tw.kernel(configs=[{"bm": 128, "bn": 128}, {"bm": 64, "bn": 128}, {"bm": 64, "bn": 64}])
def flash_attention(
    q: tl.Tensor, k: tl.Tensor, v: tl.Tensor, o: tl.Tensor, *, causal: bool, bm: int, bn: int
) -> None:
    # The last queries have the most keys, so they start first.
    first, head, batch = (tl.blocks(0) - 1 - tl.block(0)) * bm, tl.block(1), tl.block(2)
    shared = head // (q.shape[1] // k.shape[1])
    size = q.shape[3]
    scale = size**-0.5
    queries = q[batch, head, first : first + bm]

    # For each query: the highest score so far, the sum of its weights, and its output.
    top, total, sums = tl.full((bm, 1), -math.inf), tl.zeros((bm, 1)), tl.zeros((bm, size))
    for at in range(0, min(first + bm, k.shape[2]) if causal else k.shape[2], bn):
        scores = queries @ k[batch, shared, at : at + bn].T
        if causal and at + bn > first:
            is_seen = tl.arange(first, first + bm)[:, None] >= tl.arange(at, at + bn)
            scores = tl.where(is_seen, scores, -math.inf)
        new_top = tl.maximum(top, scores.max(axis=1, keepdims=True))
        decay, weights = tl.exp((top - new_top) * scale), tl.exp((scores - new_top) * scale)
        top, total = new_top, total * decay + weights.sum(axis=1, keepdims=True)
        sums = sums * decay + weights.astype(v.dtype) @ v[batch, shared, at : at + bn]
    o[batch, head, first : first + bm] = sums / total


def attend(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, *, causal: bool, **sizes: int
) -> torch.Tensor:
    batch, heads, length, _ = q.shape
    o = torch.empty_like(q)
    launch = flash_attention[lambda size: (tl.cdiv(length, size["bm"]), heads, batch)]
    launch(q, k, v, o, causal=causal, **sizes)
    return o


def main() -> None:
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    q, k, v = (torch.randn(2, heads, 300, 128).bfloat16() for heads in (4, 2, 2))
    want = torch.nn.functional.scaled_dot_product_attention(
        q.float(), k.float(), v.float(), is_causal=True, enable_gqa=True
    )
    torch.testing.assert_close(attend(q, k, v, causal=True).float(), want, rtol=1e-2, atol=1e-2)
    print("flash_attention matches PyTorch")


if __name__ == "__main__":
    main()
