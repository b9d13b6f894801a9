"""The softmax of each row, on NumPy arrays. Given CUDA tensors, it runs on their GPU."""

import numpy as np
import tilewright as tw
import tilewright.language as tl


@tw.kernel(configs=[{"rows": 4}, {"rows": 1}, {"rows": 8}])
def softmax(x: tl.Tensor, y: tl.Tensor, *, rows: int) -> None:
    first = tl.block() * rows
    scores = x[first : first + rows, :].astype(tl.float32)
    powers = tl.exp(scores - scores.max(axis=1, keepdims=True))
    y[first : first + rows, :] = powers / powers.sum(axis=1, keepdims=True)


def main() -> None:
    x = np.random.default_rng(0).standard_normal((37, 781), np.float32)
    y = np.empty_like(x)
    softmax[lambda size: tl.cdiv(len(x), size["rows"])](x, y)
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True), rtol=1e-4)
    print("softmax matches NumPy")


if __name__ == "__main__":
    main()
