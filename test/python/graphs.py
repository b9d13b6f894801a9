"""For tests of the PyTorch back end. Importing it skips the importer if there is no PyTorch."""

import math

import pytest
from programs import STAND_IN
from tilewright import _frameworks
from tilewright._runtime import dispatch, report

torch = pytest.importorskip("torch")

from tilewright._torch.backend import backend  # noqa: E402
from tilewright._torch.host import TorchHost  # noqa: E402
from torch.utils._pytree import tree_leaves, tree_map_only  # noqa: E402

_frameworks.offer_backend()

FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
TOLERANCES = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 3e-2}


def enter_place(device, monkeypatch):
    """PyTorch's name for the device. All memory that kernels are given starts as NaN."""
    allocator = TorchHost.allocator

    def poisoning_allocator(host, dtype, place):
        allocate = allocator(host, dtype, place)
        # A workspace is made of bytes.
        poison = math.nan if dtype.is_float else 255 if dtype.name == "uint8" else 99
        return lambda *layout: allocate(*layout).fill_(poison)

    monkeypatch.setattr(TorchHost, "allocator", poisoning_allocator)
    if device == "tile":
        monkeypatch.setattr(dispatch, "target_of", lambda _: STAND_IN)
    torch._dynamo.reset_code_caches()
    torch.manual_seed(0)
    return "cuda:0" if device == "cuda" else "cpu"


def make(shape, dtype=torch.float32, place="cpu"):
    if dtype.is_floating_point:
        return torch.randn(shape, device=place).to(dtype)
    low, high = {torch.bool: (0, 2), torch.uint8: (0, 10)}.get(dtype, (-9, 10))
    return torch.randint(low, high, shape, device=place).to(dtype)


def surrounded(x, offset=1, padding=0):
    """A copy that starts `offset` elements past an aligned address, amid NaN or large integers.

    `padding` more of those follow each row.
    """
    shape = (*x.shape[:-1], x.shape[-1] + padding) if x.ndim else ()
    start, count = 256 + offset, math.prod(shape)
    memory = x.new_full((start + count + 256,), math.nan if x.is_floating_point() else 99)
    view = memory[start : start + count].view(shape)
    return (view[..., : x.shape[-1]] if x.ndim else view).copy_(x)


class _Flattened(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return tree_leaves(self.function(*args))


def run(function, *args):
    """The results in a list, and a report. For speed, this leaves Dynamo out."""
    with report.collect() as collected:
        return list(backend(_Flattened(function), args)(*args)), collected


def assert_close(got, want, *, scale=1):
    """Within the tolerance of each result's type."""
    got, want = tree_leaves(got), tree_leaves(want)
    assert len(got) == len(want)
    for n, (a, b) in enumerate(zip(got, want, strict=True)):
        tolerance = TOLERANCES.get(getattr(a, "dtype", None), 0) * scale
        torch.testing.assert_close(
            a, b, rtol=tolerance, atol=tolerance, equal_nan=True, msg=lambda m, n=n: f"{n}: {m}"
        )


def assert_same_bits(got, want, note=""):
    """Any NaN will do for another."""
    for n, (a, b) in enumerate(zip(tree_leaves(got), tree_leaves(want), strict=True)):
        assert (a.dtype, a.shape) == (b.dtype, b.shape), (note, n)
        same = ((a == b) & (a.signbit() == b.signbit())) | (a.isnan() & b.isnan())
        assert same.all(), (note, n, a[~same][:4].tolist(), b[~same][:4].tolist())


def significant_strides(x):
    return [s for n, s in zip(x.shape, x.stride(), strict=True) if n != 1] if x.numel() else []


def exactly(function, *args):
    """The results of eager PyTorch in float64, rounded to the types that it gives otherwise."""
    wide = tree_map_only(torch.Tensor, lambda x: x.double() if x.is_floating_point() else x, args)
    pairs = zip(tree_leaves(function(*wide)), tree_leaves(function(*args)), strict=True)
    return [exact.to(usual.dtype) for exact, usual in pairs]


def check(function, *args, fallbacks=(), reference=None, scale=1):
    """Compares with eager PyTorch, and returns the report."""
    want = reference(function, *args) if reference else function(*args)
    got, collected = run(function, *args)
    assert [each.op for each in collected.fallbacks] == list(fallbacks)
    assert_close(got, want, scale=scale)
    return collected
