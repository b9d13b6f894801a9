"""A matmul with an epilogue: c = gelu(a @ b + bias), of any size."""

import tilewright as tw
import tilewright.language as tl
import torch

#: Blocks go down bands of so many tiles, so that those that run together share their operands.
BAND = 8


def gelu(x: tl.Tile) -> tl.Tile:
    return x * tl.sigmoid(x * (x * x * 0.0713548 + 1.5957691))


@tw.kernel(configs=[{"bm": 128, "bn": 128}, {"bm": 128, "bn": 256}, {"bm": 64, "bn": 128}])
def matmul(
    a: tl.Tensor,
    b: tl.Tensor,
    bias: tl.Tensor | None,
    c: tl.Tensor,
    *,
    bm: int,
    bn: int,
    bk: int = 64,
) -> None:
    (m, k), n = a.shape, b.shape[1]
    assert b.shape[0] == k, "a needs as many columns as b has rows"
    size = BAND * tl.cdiv(n, bn)
    top, within = tl.block() // size * BAND, tl.block() % size
    height = min(tl.cdiv(m, bm) - top, BAND)
    row, col = (top + within % height) * bm, within // height * bn

    sums = tl.zeros((bm, bn))
    for at in range(0, k, bk):
        sums += a[row : row + bm, at : at + bk] @ b[at : at + bk, col : col + bn]
    if bias is not None:
        sums = gelu(sums + bias[col : col + bn])
    c[row : row + bm, col : col + bn] = sums


def linear(
    a: torch.Tensor, b: torch.Tensor, bias: torch.Tensor | None, **sizes: int
) -> torch.Tensor:
    m, n = a.shape[0], b.shape[1]
    c = a.new_empty(m, n)
    matmul[lambda size: tl.cdiv(m, size["bm"]) * tl.cdiv(n, size["bn"])](a, b, bias, c, **sizes)
    return c


def main() -> None:
    torch.set_default_device("cuda" if torch.cuda.is_available() else "cpu")
    a, b, bias = (torch.randn(shape).bfloat16() / 2 for shape in ((300, 200), (200, 264), (264,)))
    want = torch.nn.functional.gelu(a.float() @ b.float() + bias, approximate="tanh")
    torch.testing.assert_close(linear(a, b, bias), want.bfloat16())
    print("matmul matches PyTorch")


if __name__ == "__main__":
    main()
