"""When arrays are computed, what writes do, and how memory passes to and from other libraries."""

import copy
import ctypes
import gc
import math
import numbers
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest
import tilewright as tw
import tilewright.numpy as tnp
from arrays import DTYPES, assert_same, check, describe, make, name_of
from tilewright import _capsules
from tilewright._placement import Machine
from tilewright._runtime import dispatch
from tilewright.numpy import _evaluation, _recipes


def random_view(choose, shape):
    """A function of a namespace and an array."""

    def random_index(extent):
        if extent and choose.random() < 0.2:
            return choose.randrange(-extent, extent)
        ends = [choose.choice([None, None, choose.randint(-extent - 1, extent + 1)]) for _ in "ab"]
        return slice(*ends, choose.choice([1, 1, 1, -1, 2, -3]))

    kind = choose.random()
    if kind < 0.2:
        order = choose.sample(range(len(shape)), len(shape))
        return lambda xp, x: xp.permute_dims(x, order)
    if kind < 0.4:
        size = np.prod(shape, dtype=int)
        first = choose.choice([n for n in range(1, 13) if size % n == 0])
        return lambda xp, x: x.reshape(first, size // first)
    key = [random_index(extent) for extent in shape]
    start = choose.randint(0, len(key))
    key[start : start + choose.randint(0, 1)] = [...]
    if choose.random() < 0.3:
        key.insert(choose.randint(0, len(key)), None)
    return lambda xp, x: x[tuple(key)]


def random_program(seed, xp, x):
    """Views of views, expressions and writes, in any order."""
    choose, arrays = random.Random(seed), [x]
    for _ in range(12):
        x, kind = choose.choice(arrays), choose.random()
        if kind < 0.5:
            arrays.append(random_view(choose, x.shape)(xp, x))
        elif kind < 0.65:
            arrays.append(xp.asarray(x * 2 + 1).copy())
        elif kind < 0.75:
            x[...] = choose.randint(0, 9)
        elif kind < 0.85:
            x += 3
        else:
            x[...] = xp.flip(x) - 1 if choose.random() < 0.5 else xp.flip(x)
    return arrays


@pytest.mark.parametrize("seed", range(40))
def test_random_views_and_writes(route, seed):
    check(lambda xp, x: random_program(seed, xp, x), make((4, 12, 10), tnp.int32))


@pytest.mark.parametrize("seed", range(4))
def test_random_views_and_writes_of_a_ranks_own_array(route, seed):
    def function(xp, x):
        return random_program(seed, xp, x if xp is np else tnp.to_local(x))

    check(function, make((4, 12, 10), tnp.int32))


def test_assignment_casts_and_broadcasts(route):
    def function(xp, x, y):
        x[1], x[:, 2], x[2:, ::2] = 2.9, [1, 2, 3, 4], y[None, None, :3]
        x[0, 0], x[0, 1] = x[0, 1], x[0, 0]
        x[1:] += x[:-1]
        x[x > 8] = -1
        return x

    check(function, make((4, 5), tnp.int16), make(5) * 9)


@pytest.mark.parametrize("copy", [None, False])
def test_a_write_never_reaches_a_wrapped_or_exported_array(route, copy):
    a = np.zeros(20)
    x = tnp.asarray(a, copy=copy)
    x[0] = 1
    exported = np.asarray(x)
    x[1] = 2
    x += 1
    assert (a.sum(), exported.sum(), float(x.sum())) == (0, 1, 23)
    assert not exported.flags.writeable and np.array(x).flags.writeable


@pytest.mark.parametrize(
    "wrap",
    [lambda a: a, tnp.asarray, tnp.from_dlpack, lambda a: tnp.asarray(a, copy=False)[::-1]],
    ids=["operand", "asarray", "from_dlpack", "view"],
)
def test_a_buffer_that_is_refilled(route, wrap):
    total, buffer = tnp.zeros(20), np.empty(20)
    for n in (1, 2, 3):
        buffer[:] = n
        total = total + wrap(buffer)
    buffer[:] = 100
    assert total.tolist() == [6] * 20


def test_a_shared_array_is_read_when_an_operation_is_written(route):
    a = np.zeros((1, 20))
    x, results = tnp.asarray(a, copy=False), []
    wide, own = tnp.broadcast_to(x, (5, 20)), tnp.asarray(a)
    for n in range(3):
        a[:] = n
        written = tnp.zeros((2, 20))
        written[:1] = x
        results += [x + 1, wide * 2, x.copy(), x[0, 3], x @ x.T, tnp.to_local(x), written]
        tnp.evaluate(x * 2)
    a[:] = 9
    for n, group in enumerate(zip(*[iter(results)] * 7, strict=True)):
        assert [float(each.max()) for each in group] == [n + 1, 2 * n, n, n, 20 * n * n, n, n]
    assert (float(x.min()), float(own.max())) == (9, 0)


def test_a_write_to_lent_memory_reaches_the_array_and_no_expression(route, request):
    def fill(capsule, value):
        address = _capsules.contents(capsule)[0].data
        if request.node.get_closest_marker("gpu"):
            pytest.importorskip("torch").from_dlpack(x).fill_(value)
        else:
            ctypes.memmove(address, np.full(20, value, float).ctypes.data, 160)

    x = tnp.ones(20) * 1
    snapshot, before = np.asarray(x), x + 1
    capsule = x.__dlpack__()
    fill(capsule, 5)
    during = x + 1
    fill(capsule, 7)
    assert [float(each[0]) for each in (snapshot, before, during, x)] == [1, 2, 6, 7]
    assert x._value.is_shared
    del capsule
    assert not x._value.is_shared


def test_an_exported_copy_says_so(route):
    x = tnp.ones(20)
    for lent, flags in [(x, 0), (x[::-1], _capsules.IS_COPIED)]:
        capsule = lent.__dlpack__(max_version=(1, 0))
        assert _capsules.contents(capsule)[1].flags == flags


def test_elements_and_full_reductions_never_change(route):
    def function(xp, x):
        total, history = 0.0, []
        for _ in range(3):
            total += x.sum()
            history.append(total)
        first = kept = x[0]
        first *= 2
        for made in (x @ x, x.max() + 1, xp.sqrt(x.max()), x.mean().astype(xp.float32)):
            history.append(made)
            made -= 1
        view = xp.asarray(kept)
        view += 5
        kept.reshape(1)[0] = 9
        for array in (xp.zeros(()), xp.asarray(2.0), x[..., 1], xp.where(kept > 0, kept, first)):
            history.append(array)
            array += 1
        row = x.reshape(2, 3)[x.argmin() % 2]
        row += 1
        return [*history, first, kept, view, x]

    check(function, make(6, tnp.float64))


def test_scalars_are_numbers(route):
    x = tnp.asarray([1.25, 2.5])
    total, count = x.sum(), (x > 0).sum()
    assert isinstance(total, numbers.Real) and isinstance(count, numbers.Integral)
    assert np.isscalar(total) and not np.isscalar(tnp.asarray(total))
    assert ({2: "two"}[count], [0] * count, round(total), round(total, 1)) == (
        "two",
        [0, 0],
        4,
        3.8,
    )
    assert (math.trunc(total), divmod(count, 2), total.is_integer()) == (3, (1, 0), False)
    assert repr(pickle.loads(pickle.dumps(total))) == "np.float64(3.75)"
    with pytest.raises(TypeError):
        total[...] = 0
    with pytest.raises(TypeError):
        np.add(total, 1, out=total)


def test_exact_cases_are_exact(compiled_route):
    cubes, count = np.arange(-300.0, 300) ** 3, 1 << 25
    assert tnp.cbrt(cubes).tolist() == list(range(-300, 300))
    assert tnp.astype(np.full(9, 1 + 2**-11 + 2**-30), tnp.float16)[0] == 1 + 2**-10
    assert float(tnp.cos(tnp.zeros(9)).min()) == 1
    assert float(tnp.broadcast_to(tnp.ones(4, tnp.float32), (count // 4, 4)).mean()) == 1


def test_a_negative_power_of_integers_is_refused(route):
    x = tnp.arange(5)
    for base, exponent in [(x, -1), (x, x - 1), (2, x - 1), (x, (x - 1).min())]:
        with pytest.raises(ValueError, match="negative integer powers"):
            base**exponent


def test_small_writes_keep_the_memory(monkeypatch):
    describe(monkeypatch, Machine(2))
    with tw.settings(max_eager_volume=0):
        x = tnp.ones((9, 30))
        x[0] = 2
        memory = x._host
        for row in range(1, 9):
            x[row] = x[row - 1] * 2
    assert x._host is memory and memory[8, 0] == 512


def test_any_layout_can_be_wrapped(route):
    a = make((12, 20))
    unaligned = np.frombuffer(b"x" + a.tobytes(), np.float32, offset=1)
    layouts = [a.T, a[::-1, 1::3], np.broadcast_to(a[0], (9, 20)), unaligned, a.astype(">f4")]
    for each in layouts:
        for x in (tnp.asarray(each), tnp.asarray(each, copy=not each.dtype.isnative)):
            assert_same(x.reshape(-1, 3) + 1, each.reshape(-1, 3) + 1)


def test_one_graph_serves_other_sizes_offsets_and_numbers(compiled_route, monkeypatch):
    lowered, compiles = [], []
    lower, compile_ = _recipes.lower, dispatch.compile_program
    monkeypatch.setattr(_recipes, "lower", lambda *given: lowered.append(1) or lower(*given))
    monkeypatch.setattr(
        dispatch, "compile_program", lambda *x, **y: compiles.append(1) or compile_(*x, **y)
    )
    with tw.settings(min_cpu_chunk=1 << 30):
        for n in range(80, 115, 5):
            check(
                lambda xp, x, n=n: xp.cos(x[n // 4 :, ::-1] * (n / 7) - n).sum(0),
                make((n + 9, 140 + n)),
                scale=9,
            )
    assert len(lowered) == 1 >= len(compiles)


def test_arrays_that_are_evaluated_together_share_a_kernel(compiled_route):
    def function(x):
        shared = tnp.exp(x)
        return shared + 1, {"other": shared * 2}

    (segment,) = tw.explain(function, tnp.asarray(make(100))).segments
    assert segment.ops == ["exp", "add", "multiply"]
    with tw.settings(fusion=False):
        assert len(tw.explain(function, tnp.asarray(make(100))).segments) == 3


def test_long_chains_stay_light(compiled_route):
    x, heaviest = tnp.zeros(10), 0
    for _ in range(3000):
        x = x + 1
        heaviest = max(heaviest, x._value.weight)
    y = tnp.arange(4000)
    for _ in range(3000):
        y = y[1:].T
    assert (x.tolist(), int(y[0])) == ([3000] * 10, 3000)
    assert heaviest <= _evaluation._HEAVY


def test_a_loop_that_looks_at_each_step_does_not_start_again(compiled_route):
    def function(x):
        for _ in range(30):
            x = x * 0.5 + 1
            float(x.max())

    assert max(len(each.ops) for each in tw.explain(function, tnp.zeros(10)).segments) <= 5


def test_a_stencil_in_place(compiled_route):
    def function(xp, u):
        for _ in range(25):
            u[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4
        return u

    check(function, make((30, 40)))


def test_numpys_own_functions_take_arrays(route):
    a, out = make((3, 4)), np.zeros((3, 4))
    x = tnp.asarray(a)
    assert x.__array_namespace__() is tnp
    for function in (np.sin, np.sum, np.mean, np.std, np.argmax, np.deg2rad, np.add.accumulate):
        assert_same(function(x), function(a), function)
    assert_same(np.divmod(x, 2)[1], a % 2)
    out += x
    assert np.multiply(a, 2, out=x, where=a > 0) is x
    assert_same(x, np.where(out > 0, 2 * a, a))


def test_conversions_to_python(route):
    x = tnp.arange(3) + 1
    assert (repr(x), str(x), f"{x.mean():.1f}") == ("array([1, 2, 3])", "[1 2 3]", "2.0")
    assert ([each.item() for each in x], "abcd"[x[1]], 2 in x, len(x)) == ([1, 2, 3], "c", True, 3)
    for duplicate in (copy.copy(x), pickle.loads(pickle.dumps(x[:]))):
        duplicate[0] = 9
        assert (duplicate.tolist(), x.tolist()) == ([9, 2, 3], [1, 2, 3])


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_dlpack_both_ways(route, dtype):
    a = make((6, 10), dtype)
    x = tnp.asarray(a).copy()

    def strided(x):
        return x[1:, ::2].T

    assert x.device == route.replace("numpy", "cpu")
    for view in (strided, lambda x: x[::-1], lambda x: x[:0], lambda x: x[1, 1, ...]):
        assert_same(tnp.from_dlpack(view(x)).copy(), view(a))
    with pytest.raises(BufferError):
        x[::-1].__dlpack__(copy=False)


def test_dlpack_shares_memory_with_numpy_and_pytorch():
    torch = pytest.importorskip("torch")
    a, t = make(9), torch.randn(4, 5).bfloat16()
    assert np.shares_memory(np.from_dlpack(tnp.from_dlpack(a)), a)
    back = torch.from_dlpack(tnp.from_dlpack(t).T)
    assert back.data_ptr() == t.data_ptr() and torch.equal(back, t.T)


def test_an_input_is_uploaded_once_and_all_memory_is_given_back(monkeypatch):
    driver, a = describe(monkeypatch, Machine(2, gpus=1)), make(100)
    with tw.settings(max_eager_volume=0, min_gpu_chunk=0):
        x = tnp.asarray(a)
        results = [x * np.float32(n) + x[::-1] for n in range(3)]
        for n, result in enumerate(results):
            assert_same(result, a * n + a[::-1])
    assert driver.calls.count("cuMemcpyHtoD") == 1
    assert np.from_dlpack(result, device="cpu")[0] == 2 * a[0] + a[-1]
    result.__dlpack__(stream=77)
    assert driver.calls[-3:] == ["cuEventRecord", "cuStreamWaitEvent", "cuEventDestroy"]
    del x, results, result
    gc.collect()
    assert not driver.blocks


def test_pytorch_is_not_needed():
    program = (
        "import sys, tilewright as tw, tilewright.numpy as tnp\n"
        "print(tw.explain(lambda x: (x * x).sum() + 1, tnp.ones(1 << 22)))\n"
        "assert 'torch' not in sys.modules"
    )
    shown = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert shown.returncode == 0, shown.stderr
    assert "multiply, sum" in shown.stdout and "add, at once in numpy" in shown.stdout


@pytest.mark.gpu
def test_exchanges_with_pytorch_keep_the_order_of_streams():
    import torch

    with torch.cuda.stream(torch.cuda.Stream()):
        for n in range(5):
            t = torch.zeros(1 << 26, device="cuda")
            for _ in range(20):
                t += 1
            x = tnp.from_dlpack(t)
            del t
            for _ in range(20):
                tnp.evaluate(x := x + n)
            total = torch.from_dlpack(x).double().mean()
            del x
            tnp.evaluate(tnp.zeros(1 << 26, tnp.float32))
            assert total.item() == 20 + 20 * n


@pytest.mark.gpu
def test_exchanges_with_cupy():
    cupy = pytest.importorskip("cupy")
    c = cupy.arange(1 << 23, dtype="float32").reshape(-1, 64)[:, ::2]
    x = tnp.from_dlpack(c)
    assert x.device == "cuda:0" and cupy.from_dlpack(x).data.ptr == c.data.ptr
    assert (cupy.from_dlpack(x * 2) == c * 2).all()
