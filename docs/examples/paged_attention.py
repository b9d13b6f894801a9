"""One step of decoding, over a cache whose pages lie anywhere.

q and o are batch x KV heads x group x size, the caches are pages x KV heads x tokens x size, and a
row of `table` lists a sequence's pages.
"""

import math

import tilewright as tw
import tilewright.language as tl
import torch


@tw.kernel
def paged_attention(
    q: tl.Tensor, k: tl.Tensor, v: tl.Tensor, table: tl.Tensor, lengths: tl.Tensor, o: tl.Tensor
) -> None:
    head, batch = tl.block(0), tl.block(1)
    page, size = k.shape[2:]
    scale = size**-0.5
    # Tensor cores take 16 rows, and the group's heads cut this slice short.
    assert q.shape[2] <= 16, "a group has at most 16 heads"
    queries, length = q[batch, head, :16], lengths[batch]

    top, total, sums = tl.full((16, 1), -math.inf), tl.zeros((16, 1)), tl.zeros((16, size))
    for number in range(tl.cdiv(length, page)):
        # A page may hold anything past the sequence's end.
        slot, used = table[batch, number], length - number * page
        scores = queries @ k[slot, head][:used].T
        new_top = tl.maximum(top, scores.max(axis=1, keepdims=True))
        decay, weights = tl.exp((top - new_top) * scale), tl.exp((scores - new_top) * scale)
        top, total = new_top, total * decay + weights.sum(axis=1, keepdims=True)
        sums = sums * decay + weights.astype(v.dtype) @ v[slot, head]
    o[batch, head, :16] = sums / total


def decode(
    q: torch.Tensor, k: torch.Tensor, v: torch.Tensor, table: torch.Tensor, lengths: torch.Tensor
) -> torch.Tensor:
    o = torch.empty_like(q)
    paged_attention[q.shape[1], q.shape[0]](q, k, v, table, lengths, o)
    return o


def main() -> None:
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    q, (k, v) = torch.randn(3, 2, 4, 128).half(), torch.randn(2, 12, 2, 64, 128).half()
    table, lengths = torch.randperm(12).view(3, 4).int(), torch.tensor([200, 1, 128]).int()
    got = decode(q, k, v, table, lengths)
    for n, length in enumerate(lengths.tolist()):
        keys, values = (x[table[n]].transpose(0, 1).flatten(1, 2)[:, :length] for x in (k, v))
        want = torch.nn.functional.scaled_dot_product_attention(
            q[n].float(), keys.float(), values.float()
        )
        torch.testing.assert_close(got[n].float(), want, rtol=2e-3, atol=2e-3)
    print("paged_attention matches PyTorch")


if __name__ == "__main__":
    main()
