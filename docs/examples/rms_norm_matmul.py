"""RMSNorm and the matmul that follows it, in one pass over x."""

import tilewright as tw
import tilewright.language as tl
import torch


@tw.kernel(configs=[{"bm": 128, "bn": 128}, {"bm": 128, "bn": 256}, {"bm": 64, "bn": 128}])
def rms_norm_matmul(
    x: tl.Tensor,
    gain: tl.Tensor,
    w: tl.Tensor,
    y: tl.Tensor,
    eps: float,
    *,
    bm: int,
    bn: int,
    bk: int = 64,
) -> None:
    row, col, width = tl.block(0) * bm, tl.block(1) * bn, x.shape[1]
    squares, sums = tl.zeros((bm, 1)), tl.zeros((bm, bn))
    for at in range(0, width, bk):
        part = x[row : row + bm, at : at + bk].astype(tl.float32)
        squares += (part * part).sum(axis=1, keepdims=True)
        scaled = (part * gain[at : at + bk]).astype(w.dtype)
        sums += scaled @ w[col : col + bn, at : at + bk].T
    # A row's norm is a factor of its sums, so it can wait until they are done.
    y[row : row + bm, col : col + bn] = sums * tl.rsqrt(squares / width + eps)


def project(x: torch.Tensor, gain: torch.Tensor, w: torch.Tensor, **sizes: int) -> torch.Tensor:
    m, n = x.shape[0], w.shape[0]
    y = x.new_empty(m, n)
    launch = rms_norm_matmul[lambda size: (tl.cdiv(m, size["bm"]), tl.cdiv(n, size["bn"]))]
    launch(x, gain, w, y, 1e-6, **sizes)
    return y


def main() -> None:
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    x, gain, w = (torch.randn(shape).half() for shape in ((150, 328), (328,), (200, 328)))
    want = torch.nn.functional.rms_norm(x.float(), (328,), gain.float(), 1e-6) @ w.float().T
    torch.testing.assert_close(project(x, gain, w).float(), want, rtol=2e-3, atol=3e-2)
    print("rms_norm_matmul matches PyTorch")


if __name__ == "__main__":
    main()
