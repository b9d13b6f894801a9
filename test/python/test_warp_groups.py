"""Matmuls that `wgmma` makes on sm_90."""

import numpy as np
import pytest
import tilewright as tw
from launch_kernels import product
from programs import Tensors, plan_of, prepare, recorded, sources
from support import EXAMPLES, nvcc_complaints, relative_error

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


def record_attention(t, heads, queries, keys):
    random = np.random.default_rng(0)
    shapes = [(heads, tokens, 128) for tokens in (queries, keys, keys)]
    q, k, v = (random.integers(-2, 3, shape).astype(np.float32) for shape in shapes)
    given = [t.given(each, "bf16") for each in (q, k, v)]
    blocks, kernel = heads * queries // 128, tw.load(EXAMPLES / "flash_attention.pto")
    ring, o = t.blank((1,)), t.blank(q.shape, "bf16")
    return recorded(lambda _: kernel[blocks](*given, o, ring, queries, keys)), q, k, v


@pytest.mark.nvcc
@pytest.mark.parametrize(("heads", "is_persistent"), [(1, False), (3, True)])
def test_ptxas_keeps_attention_asynchronous(heads, is_persistent, tmp_path):
    """It silently halves the speed of code whose sums it cannot follow."""
    (source,) = sources(plan_of(record_attention(Tensors(), heads, 128 * 100, 200)[0]))
    assert ("tw::u32 blocks0" in source) == is_persistent
    assert nvcc_complaints(source, tmp_path) == []


@pytest.mark.gpu
@pytest.mark.parametrize("keys", [72, 128, 600])
def test_persistent_attention(keys):
    t = Tensors("cuda")
    program, q, k, v = record_attention(t, 3, 128 * 100, keys)
    prepare(program, "cuda")[1]()
    weights = np.exp(q @ k.swapaxes(1, 2) / np.sqrt(128))
    assert relative_error(t.arrays()[-1], weights / weights.sum(-1, keepdims=True) @ v) < 4e-3
