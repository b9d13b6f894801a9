"""For tests of `tilewright.numpy`: described machines, a GPU's stand-in, and comparisons."""

import contextlib
import ctypes
import enum
import types
import warnings

import numpy as np
import pytest
import tilewright as tw
import tilewright.numpy as tnp
from programs import STAND_IN
from tilewright._placement import Machine
from tilewright._runtime import dispatch
from tilewright.numpy import _evaluation, _machine

FLOATS = list(map(np.dtype, [tnp.float16, tnp.bfloat16, tnp.float32, tnp.float64]))
INTEGERS = [np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [np.dtype(bool), *INTEGERS, *FLOATS]
TOLERANCES = dict(zip(FLOATS, (2e-3, 2e-2, 2e-5, 1e-12), strict=True))


class Driver:
    """The driver's calls for memory, on the host's. Fresh memory holds NaN, and so does freed."""

    def __init__(self):
        self.blocks, self.calls = {}, []

    def __getattr__(self, name):
        if not name.startswith("cu") or name == "cuuint64_t":
            return getattr(pytest.importorskip("cuda.bindings.driver"), name)

        def call(*arguments):
            self.calls.append(name)
            return enum.IntEnum("Status", {"OK": 0}).OK, getattr(self, f"_{name}")(*arguments)

        return call if f"_{name}" in vars(Driver) else lambda *_: self.calls.append(name) or (0, 1)

    def _cuMemAllocFromPoolAsync(self, size, pool, stream):
        block = np.full(size, 255, np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def _cuMemFreeAsync(self, address, stream):
        self.blocks.pop(address, np.empty(0)).fill(255)

    def _cuMemcpyHtoD(self, target, source, size):
        assert self.blocks[target].size == size
        ctypes.memmove(target, source, size)

    def _cuMemcpyDtoH(self, target, source, size):
        ctypes.memmove(target, source, size)


def describe(monkeypatch, machine):
    """Its GPUs are stood in for: an H100's schedules run on the CPU, with every access checked."""
    monkeypatch.setattr(_machine, "alone", lambda: machine)
    _evaluation._compile_once.cache_clear()
    if not machine.gpus:
        return None
    pytest.importorskip("cuda.bindings")
    from tilewright.numpy import _pool

    driver, real = Driver(), dispatch.target_of
    device = types.SimpleNamespace(ordinal=0, current=contextlib.nullcontext)
    monkeypatch.setattr(_pool, "driver", driver)
    pool = _pool.Pool(device, 0)
    driver.calls.clear()
    monkeypatch.setattr(_pool, "pool_of", lambda *_: pool)
    monkeypatch.setattr(dispatch, "target_of", lambda p: real(p) if p == "cpu" else STAND_IN)
    return driver


def take_route(route, monkeypatch):
    """Yields the name of the place, while every operation takes the route."""
    if route != "cuda":
        describe(monkeypatch, Machine(2, gpus=int(route == "stand-in")))
    eager = 1 << 40 if route == "numpy" else 0
    with tw.settings(max_eager_volume=eager, min_gpu_chunk=0), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        yield {"stand-in": "cuda:0", "cuda": "cuda:0"}.get(route, route)
    _evaluation._compile_once.cache_clear()


def name_of(dtype):
    return np.dtype(dtype).name


def make(shape, dtype=tnp.float32, seed=0):
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype in FLOATS:
        return np.asarray(random.standard_normal(shape)).astype(dtype)
    return np.asarray(
        random.integers(-9 * (dtype.kind == "i"), 2 if dtype == tnp.bool else 10, shape)
    ).astype(dtype)


def assert_same(got, want, note="", scale=1):
    """The type and shape, and the values within the type's tolerance."""
    assert isinstance(got, tnp.Array | np.generic), note
    want = np.asarray(want)
    assert (got.shape, got.dtype) == (want.shape, want.dtype), note
    elements = np.asarray(got)
    assert (elements.shape, elements.dtype) == (want.shape, want.dtype), note
    real = want.real.dtype if want.dtype.kind == "c" else want.dtype
    if real in FLOATS:
        tolerance = TOLERANCES[real] * scale
        wide = (each.astype(float if real == want.dtype else complex) for each in (elements, want))
        np.testing.assert_allclose(*wide, rtol=tolerance, atol=tolerance, err_msg=str(note))
    else:
        np.testing.assert_array_equal(elements, want, err_msg=str(note))


def check(function, *arrays, scale=1):
    """`function` takes a namespace and arrays, and gives an array or a list of them."""
    want, got = function(np, *map(np.array, arrays)), function(tnp, *map(tnp.asarray, arrays))
    if not isinstance(want, list):
        want, got = [want], [got]
    tnp.evaluate(*got)
    for n, pair in enumerate(zip(got, want, strict=True)):
        assert_same(*pair, note=f"result {n}", scale=scale)
