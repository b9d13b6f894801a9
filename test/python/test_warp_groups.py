"""Matmuls that `wgmma` makes on sm_90."""

import numpy as np
import pytest
from launch_kernels import product
from programs import Tensors, plan_of, prepare, recorded, sources

#: Enough that no tile is cut to fill the chip.
BLOCKS = 270


def record(t, rows, cols, transposed, dtype, k):
    """Small integers make every sum exact. A K of 64 needs no loop."""
    random = np.random.default_rng(0)
    a, b = (random.integers(-4, 5, shape, np.int8) for shape in ((BLOCKS * rows, k), (k, cols)))
    a, b = a.astype(np.float32), b.astype(np.float32)
    x, y = (
        t.given(np.ascontiguousarray(values.T if name in transposed else values), dtype)
        for name, values in (("a", a), ("b", b))
    )
    kernel = product(rows, cols, dtype, transposed=transposed, in_loop=k > 64)
    c = t.blank((BLOCKS * rows, cols))
    return recorded(lambda _: kernel[BLOCKS](x, y, c, x.shape[1], y.shape[1], k)), a, b


def uses_warp_groups(plan):
    (source,) = sources(plan)
    return "wgmma.mma_async" in source


@pytest.mark.parametrize("transposed", ["", "ab"])
@pytest.mark.parametrize(("rows", "is_used"), [(32, False), (64, True), (192, False), (256, True)])
def test_only_whole_warp_groups_are_used(rows, is_used, transposed):
    program, _, _ = record(Tensors(), rows, 64, transposed, "f16", 72)
    assert uses_warp_groups(plan_of(program)) == is_used


@pytest.mark.gpu
@pytest.mark.parametrize(("rows", "cols"), [(64, 64), (128, 256), (256, 128)])
@pytest.mark.parametrize(
    ("transposed", "dtype"), [("", "f16"), ("a", "bf16"), ("b", "bf16"), ("ab", "f16")]
)
@pytest.mark.parametrize("k", [64, 200])
def test_matmuls_are_exact(rows, cols, transposed, dtype, k):
    t = Tensors("cuda")
    program, a, b = record(t, rows, cols, transposed, dtype, k)
    prepare(program, "cuda")[1]()
    np.testing.assert_array_equal(t.arrays()[-1], a @ b)
    assert uses_warp_groups(plan_of(program))
