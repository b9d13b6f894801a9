"""Cross-entropy over a large vocabulary, with a second kernel for its gradient."""

import math
from typing import Any

import tilewright as tw
import tilewright.language as tl
import torch

STEP = 4096


@tw.kernel(configs=[{"step": 8192}, {"step": 2048}, {"step": 512}])
def cross_entropy(
    logits: tl.Tensor, labels: tl.Tensor, losses: tl.Tensor, totals: tl.Tensor, *, step: int
) -> None:
    row, top, total = tl.block(), tl.full(1, -math.inf), tl.zeros(1)
    for at in range(0, logits.shape[1], step):
        part = logits[row, at : at + step].astype(tl.float32)
        new_top = tl.maximum(top, part.max())
        top, total = new_top, total * tl.exp(top - new_top) + tl.exp(part - new_top).sum()
    log_total = top + tl.log(total)
    totals[row], losses[row] = log_total, log_total - logits[row, labels[row]]


@tw.kernel
def gradient(
    logits: tl.Tensor, labels: tl.Tensor, totals: tl.Tensor, given: tl.Tensor, out: tl.Tensor
) -> None:
    at, row = tl.block(0) * STEP, tl.block(1)
    chances = tl.exp(logits[row, at : at + STEP].astype(tl.float32) - totals[row])
    is_label = tl.arange(at, at + STEP) == labels[row]
    out[row, at : at + STEP] = tl.where(is_label, chances - 1, chances) * given[row]


class CrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        losses, totals = (logits.new_empty(len(logits), dtype=torch.float32) for _ in range(2))
        cross_entropy[len(logits)](logits, labels, losses, totals)
        ctx.save_for_backward(logits, labels, totals)
        return losses

    @staticmethod
    def backward(ctx: Any, given: torch.Tensor) -> tuple[torch.Tensor, None]:
        logits, labels, totals = ctx.saved_tensors
        out = torch.empty_like(logits)
        gradient[tl.cdiv(logits.shape[1], STEP), len(logits)](logits, labels, totals, given, out)
        return out, None


def main() -> None:
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    logits, labels = torch.randn(7, 20011, requires_grad=True), torch.randint(20011, (7,))
    loss = torch.compile(
        lambda x: CrossEntropy.apply(x * 2, labels).mean(), backend="tilewright", fullgraph=True
    )
    got, want = loss(logits), torch.nn.functional.cross_entropy(logits * 2, labels)
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(torch.autograd.grad(got, logits), torch.autograd.grad(want, logits))
    print("cross_entropy matches PyTorch, and so does its gradient")


if __name__ == "__main__":
    main()
