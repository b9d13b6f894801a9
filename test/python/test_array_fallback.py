"""Whatever is not compiled runs in NumPy, and acts on our arrays as it would on its own."""

import collections
import copy
import gc
import hashlib
import importlib
import json
import pickle
import random
import subprocess
import sys
import weakref

import numpy as np
import pytest
import tilewright as tw
import tilewright.numpy as tnp
from arrays import DTYPES, assert_same, check, describe, make, name_of
from tilewright._placement import Machine


def test_every_public_name_is_there():
    assert all(hasattr(tnp, name) for name in [*np.__all__, *tnp.__all__])
    names = [name for name in dir(np.ndarray) if name[0] != "_" and hasattr(np.ones((1, 1)), name)]
    assert all(hasattr(tnp.ones((1, 1)), name) for name in names)
    assert (tnp.float64, tnp.dtype, tnp.linalg.LinAlgError) == (
        np.float64,
        np.dtype,
        np.linalg.LinAlgError,
    )
    assert isinstance(tnp.add, np.ufunc) and isinstance(tnp.deg2rad, tnp.ufunc)
    with pytest.raises(AttributeError, match="no_such"):
        tnp.linalg.no_such  # noqa: B018


@pytest.mark.parametrize("name", ["linalg", "random", "lib.stride_tricks", "polynomial.chebyshev"])
def test_submodules_can_be_imported(name):
    module, found = importlib.import_module(f"tilewright.numpy.{name}"), tnp
    for part in name.split("."):
        found = getattr(found, part)
    assert module is found and dir(module) == dir(importlib.import_module(f"numpy.{name}"))
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(f"tilewright.numpy.{name}.no_such")


def test_functions_submodules_objects_and_ufunc_methods(route):
    def function(xp, x):
        y = x * 2 + 1
        random = xp.random.default_rng(1)
        return [
            *(xp.fromfunction(lambda i, j: i * j / 3, (4, 5)), xp.linalg.inv(y), xp.cov(y.T)),
            *(*xp.linalg.qr(y), *xp.nonzero(y > 1), *xp.histogram(y, 5), *xp.mgrid[0:2, 0:3]),
            *(random.normal(size=3), random.permutation(y), xp.random.RandomState(2).rand(3)),
            *(xp.r_[y[0], 1], xp.fft.rfft(y[1]), xp.einsum("ij,kj", y, x), xp.dot(y, x[0])),
            *(xp.add.outer(y[0], x[1]), xp.maximum.reduce(y), xp.add.reduceat(y, [0, 2])),
            *(*xp.modf(y), xp.vectorize(lambda v: v * v)(y), xp.poly1d([1, 2])(y), y.trace()),
            *(
                xp.sum(y, where=y > 0),
                xp.round(y, 2),
                y.reshape(-1, order="F"),
                xp.float64(y[0, 0]),
            ),
            *(xp.full((2, 4), y[0]), xp.linspace(y[0], y[1], 3), xp.ndarray(0, xp.int8)),
        ]

    check(function, make((4, 4), tnp.float64))


def test_types_that_no_kernel_takes(route):
    def function(xp, x):
        z = xp.exp(x * 1j)
        z[::2] *= 2
        z.imag[1] = 7
        words = xp.array(["b", "a"])
        words.sort()
        records = xp.zeros(3, [("n", "i4"), ("v", "f8")])
        before = records["v"] + 1
        records["v"] += x[:3]
        records[1]["n"] = 4
        days = xp.arange("2020-01", "2020-02", dtype="datetime64[D]")
        things = xp.empty(2, object)
        things[:] = 1, "a"
        return [z, z.real * 2, abs(z) + x, z.sum(), words, records, before, days + 1, things * 2]

    check(function, make(6, tnp.float64))


WRITERS = {
    "copyto": lambda xp, x: xp.copyto(x, 7, where=x > 0),
    "put": lambda xp, x: x.put([0, 2], [5, 6]),
    "diagonal": lambda xp, x: xp.fill_diagonal(x, 9),
    "sort": lambda xp, x: x.sort(axis=0),
    "fill": lambda xp, x: x.fill(3),
    "shuffle": lambda xp, x: xp.random.default_rng(0).shuffle(x),
    "at": lambda xp, x: xp.add.at(x, [0, 0, -1], 2),
    "other at": lambda xp, x: xp.multiply.at(x, ([0, 0], [1, 1]), 3),
    "out": lambda xp, x: xp.cumsum(x, axis=1, out=x),
    "positional out": lambda xp, x: xp.multiply(x, x, x),
    "broadcast out": lambda xp, x: xp.add(x[0], 1, out=x),
    "flat": lambda xp, x: x.flat.__setitem__(slice(None, None, 3), 8),
    "set flat": lambda xp, x: setattr(x, "flat", [1, 2]),
    "list": lambda xp, x: x.__setitem__([2, 0, 2], x[:3] + 1),
    "mask": lambda xp, x: x.__setitem__(x > 0, -1),
    "split": lambda xp, x: xp.array_split(x, 2)[1].__imul__(2),
    "rotated": lambda xp, x: xp.rot90(x).__setitem__(0, 4),
    "einsum": lambda xp, x: xp.einsum("ii->i", x[:3, :3]).__iadd__(5),
    "bits": lambda xp, x: x.view(xp.uint32).__setitem__(1, 6),
    "iterator": lambda xp, x: [v.__imul__(3) for v in xp.nditer(x, op_flags=["readwrite"])],
}
STATES = {
    "stored": lambda a: tnp.asarray(a),
    "pending": lambda a: tnp.asarray(a) * 1,
    "borrowed": lambda a: tnp.from_dlpack(a),
    "private": tnp.to_local,
    "transposed": lambda a: tnp.asarray(np.asfortranarray(a)),
}


@pytest.mark.parametrize("state", STATES)
def test_a_write_reaches_every_view_and_no_older_expression(route, state):
    for name, write in WRITERS.items():
        given = make((5, 6), tnp.int32)
        results = []
        for xp, x in ((np, given.copy()), (tnp, STATES[state](given))):
            before, rows = x + 1, x[::2]
            write(xp, x[1:, 1:])
            results.append([x, rows, before, x - 1])
        for want, got in zip(*results, strict=True):
            assert_same(got, want, name)
        assert np.array_equal(given, make((5, 6), tnp.int32))


VIEWS = [
    lambda xp, x: xp.diagonal(x),
    lambda xp, x: xp.lib.stride_tricks.sliding_window_view(x, 3, axis=1),
    lambda xp, x: xp.atleast_3d(x),
    lambda xp, x: xp.fliplr(x)[1::2],
    lambda xp, x: x.reshape(-1)[3:15].reshape(3, 4),
    lambda xp, x: x.reshape(10, 3)[::4, 1:],
    lambda xp, x: x.view(xp.int16)[:, ::-3],
    lambda xp, x: xp.real(x).T,
]


@pytest.mark.parametrize("view", VIEWS)
def test_any_view_of_numpys_follows_its_array(route, view):
    def function(xp, x):
        seen = view(xp, x)
        before = seen * 2
        x += 3
        during = seen + 1
        x[1] = 0
        return [seen, before, during, seen[1:].T.sum(0), xp.flip(seen).ravel() * 2]

    check(function, make((5, 6), tnp.int32))


def test_a_read_only_view_stays_so(route):
    x = tnp.ones((3, 3))
    diagonal = tnp.diagonal(x)
    x += 1
    with pytest.raises(ValueError, match="read-only"):
        diagonal[0] = 5


def test_an_object_that_keeps_an_array_shares_its_memory(route):
    def function(xp, x):
        flat, masked, results = x.flat, xp.ma.masked_array(x), []
        for n in range(3):
            results.append(x * 2)
            flat[n] = 7
            x[1] += 1
            x *= 2
            masked[0, -1] = flat[5]
        return [*results, x]

    check(function, make((3, 4), tnp.int64))


def test_reading_leaves_an_array_where_it_is(monkeypatch):
    driver, a = describe(monkeypatch, Machine(2, gpus=1)), make(100)
    with tw.settings(max_eager_volume=0, min_gpu_chunk=0):
        x, borrowed = tnp.asarray(a) * 2, tnp.from_dlpack(a)
        for _ in range(3):
            assert np.isclose(tnp.linalg.norm(x), 2 * tnp.linalg.norm(borrowed))
            tnp.evaluate(x + 1)
        a[0] = 9
    assert (x.device, borrowed[0], driver.calls.count("cuMemcpyHtoD")) == ("cuda:0", 9, 1)


def test_setting_the_shape(route):
    def function(xp, x):
        x = x + 1
        column, alias = x[:, 1], x
        x.shape = (2, -1)
        x[1] = 0
        column += 5
        column.shape = (2, 2)
        return [alias, column, x * 2]

    check(function, make((4, 3)))


def test_a_write_by_a_list_keeps_the_memory():
    x = tnp.ones(1 << 20) * 2
    x[[0]] = 1
    memory = x._host
    x[[5, 9]] = 3
    x[np.array([7])] += 1
    assert x._host is memory and memory[:10].tolist() == [1, 2, 2, 2, 2, 3, 2, 3, 2, 3]


def test_a_stencil_writes_where_the_array_lies(monkeypatch):
    describe(monkeypatch, Machine(2))

    def step(u, v):
        v[1:-1, 1:-1] = (u[2:, 1:-1] + u[:-2, 1:-1]) / 2
        u[1:, :] -= 0.5 * (v[1:, :] - v[:-1, :])
        u[:, 1:] = u[:, 1:] + u[:, :-1] * 0.25

    want = [make((300, 200), seed=n) for n in range(2)]
    got = list(map(tnp.asarray, want))
    memories = [x._host for x in got]
    for _ in range(3):
        step(*got), step(*want)
    assert all(x._host is memory for x, memory in zip(got, memories, strict=True))
    for pair in zip(got, want, strict=True):
        assert_same(*pair)


def test_freed_blocks_are_used_again_but_never_while_a_view_lives(monkeypatch):
    describe(monkeypatch, Machine(2))
    rows = [np.asarray(tnp.full((1024, 1024), n))[n] for n in range(7)]
    assert [set(row) for row in rows] == [{n} for n in range(7)]
    address = rows[0].ctypes.data
    del rows[0]
    assert np.asarray(tnp.ones((1024, 1024))).ctypes.data == address


@pytest.mark.parametrize("name", ["sqrt", "sinc", "flatnonzero"])
def test_results_of_numpys_use_freed_blocks(name):
    x = tnp.arange(1.0, 20_000)
    results = [getattr(tnp, name)(x * n) for n in range(1, 20)]
    for n, result in enumerate(results, 1):
        assert_same(result, getattr(np, name)(np.asarray(x) * n))
    address = np.asarray(results.pop(0)).ctypes.data
    # The C library would give it to this.
    other = np.ones_like(x._host)
    assert other.ctypes.data != address == np.asarray(x + 1).ctypes.data


def test_our_allocator_is_in_force_only_while_we_call_numpy():
    x = tnp.ones(20_000)
    assert tnp.cumsum(x)[-1] == 20_000
    with pytest.raises(np.exceptions.AxisError):
        tnp.cumsum(x, 3)
    assert np._core.multiarray.get_handler_name() == "default_allocator"


def test_an_array_that_no_memory_holds_is_an_error(monkeypatch):
    describe(monkeypatch, Machine(2))
    with pytest.raises(MemoryError):
        tnp.evaluate(tnp.ones((1 << 24, 1 << 24)))


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_scans_and_sorts(route, dtype):
    def function(xp, x):
        results = [xp.maximum.accumulate(x, 1), xp.sort(x), xp.sort(x, 0), xp.sort(x, None)]
        results += [xp.argsort(x, axis, "stable") for axis in (0, 1)]
        if dtype.itemsize != 2:
            results += [xp.cumsum(x), x[:3].cumprod(0), xp.cumulative_sum(x, axis=-1)]
        return results

    check(function, make((7, 20), dtype), scale=10)


@pytest.mark.parametrize("dtype", [tnp.int32, tnp.float32, tnp.float64], ids=name_of)
def test_a_long_vector_is_sorted(compiled_route, dtype):
    a = make(9000, dtype)
    a[[5, 77]] = np.nan if a.dtype.kind == "f" else 0
    check(lambda xp, x: [xp.sort(x), xp.argsort(x.reshape(90, 100).T.ravel(), stable=True)], a)


@pytest.mark.parametrize("count", [5, 3000])
def test_scatters(compiled_route, count):
    def function(xp, x, at, rows):
        sums, last, line = x * 1, x * 1, x[:, 0] * 1
        xp.add.at(sums, at, rows)
        xp.add.at(line, at.reshape(-1, 1), 1)
        last[at] = rows
        x.T[:, at] = 2
        return [sums, last, line, x, (x + 1)[at]]

    at = np.random.default_rng(0).integers(-400, 400, count)
    check(function, make((400, 3), tnp.int64), at, make((count, 3), tnp.int64))
    with pytest.raises(IndexError, match="out of bounds"):
        tnp.add.at(tnp.ones(9) * 2, [9], 1)


def test_scans_sorts_and_scatters_are_kernels_on_a_gpu_and_numpys_on_the_cpu(monkeypatch):
    def function(x, at):
        y = x * 2
        tnp.add.at(y, at, 1.0)
        return tnp.cumsum(x), tnp.sort(x), y

    def explain(gpus):
        describe(monkeypatch, Machine(2, gpus))
        with tw.settings(max_eager_volume=10, min_gpu_chunk=0):
            return tw.explain(function, tnp.asarray(make(99)), tnp.arange(20))

    report = explain(gpus=1)
    assert not report.fallbacks
    assert {"scatter", "cumsum", "sort"} <= {op for each in report.segments for op in each.ops}
    assert [each.op for each in explain(gpus=0).fallbacks] == ["add.at", "cumsum", "sort"]


def test_a_report_lists_what_ran_in_numpy():
    def function(x):
        y = tnp.linalg.norm(x * 2) + tnp.random.default_rng(0).random(3)
        return x * 1j, tnp.sum(x, where=x > 0), x.nonzero(), y

    report = tw.explain(function, tnp.ones(1 << 17))
    assert [(each.op, each.where) for each in report.fallbacks] == [
        (name, "numpy")
        for name in (
            *("linalg.norm", "random.default_rng", "Generator.random"),
            *("ndarray.__mul__", "sum", "ndarray.nonzero"),
        )
    ]
    assert "an operand is a complex" in str(report) and "where=" in str(report)


def test_errors_that_a_program_asks_for_are_raised(route):
    x = tnp.zeros(9) * 1
    with tnp.errstate(divide="raise"), pytest.raises(FloatingPointError):
        1 / x


def test_the_sign_of_a_nan_reaches_a_kernel(route):
    assert tnp.signbit(tnp.full(3, -np.nan)).all() and not tnp.signbit(tnp.full(3, np.nan)).any()


def test_more_axes_than_a_kernel_takes(route):
    check(lambda xp, x: [x + 1, x.reshape(-1) * 2, xp.ones(x.shape).sum()], make((1,) * 30 + (4,)))


def test_numpys_own_functions_give_our_arrays(route):
    x = tnp.arange(6.0) * 2
    for result in (np.sort(x), np.linalg.svd(x[None]).S, np.vstack(collections.deque([x, x]))):
        assert isinstance(result, tnp.Array)


def test_other_kinds_of_array_keep_their_rules(route):
    x, masked = tnp.arange(3.0) * 1, np.ma.masked_array([1, 2, 4], [0, 1, 0])
    assert tnp.sum(masked) == 5 and (x + masked).mask.tolist() == [False, True, False]

    class Rival:
        __array_ufunc__ = None

        def __rmul__(self, other):
            return "theirs"

    class Tagged(tnp.ndarray):
        def __new__(cls, length):
            return tnp.ndarray.__new__(cls, length)

    assert x * Rival() == "theirs"
    assert type(Tagged(2)) is type(x.view(Tagged) + 1) is Tagged


def test_what_programs_ask_of_types(route):
    x = tnp.arange(4.0) * 2
    for scalar in (x[1], x.sum(), tnp.linalg.norm(x)):
        assert isinstance(scalar, float) and isinstance(scalar, tnp.floating)
        assert tnp.isscalar(scalar) and not isinstance(scalar, tnp.ndarray)
    assert type(x) is tnp.ndarray and isinstance(np.ones(1), tnp.ndarray | None)
    random = tnp.random.default_rng(0)
    assert isinstance(random, tnp.random.Generator) and isinstance(random, np.random.Generator)
    twins = [copy.deepcopy(random), pickle.loads(pickle.dumps(random)), random]
    assert len({each.random() for each in twins}) == 1
    assert pickle.loads(pickle.dumps(tnp.sin)) is tnp.sin
    assert hashlib.md5(x).digest() == hashlib.md5(np.arange(4.0) * 2).digest()


def test_scalars_at_hand_are_numpys_own():
    x = tnp.arange(4.0)
    assert json.dumps([x[1], x.mean()]) == "[1.0, 1.5]"


def test_files(route, tmp_path):
    x = tnp.arange(6.0).reshape(2, 3) * 2
    tnp.savez(tmp_path / "a.npz", x=x)
    tnp.savetxt(tmp_path / "a.txt", x)
    with tnp.load(tmp_path / "a.npz") as stored:
        for loaded in (stored["x"], tnp.loadtxt(tmp_path / "a.txt")):
            assert isinstance(loaded, tnp.Array) and loaded.tolist() == x.tolist()


def test_memory_that_is_someone_elses_stays_numpys():
    buffer = bytearray(4)
    tnp.frombuffer(buffer, tnp.uint8)[1] = 5
    assert buffer[1] == 5


def test_nothing_is_leaked():
    def work(x):
        for _ in range(50):
            x[1:3] += x[:2] * 2.0 + x[[0, 1]].sum() + x[1:] @ x[:-1]
            tnp.nonzero(x), tnp.split(x, 2), x.flat[0], np.float64(2) * x, x * 1j
            with pytest.raises(IndexError):
                x[9]
        own = tnp.frompyfunc(function := (lambda v: v), 1, 1)
        own(x)
        return weakref.ref(function)

    x = tnp.zeros(4)
    work(x), gc.collect()
    watched = x, x._host, np.dtype(float), tnp.ndarray
    before = list(map(sys.getrefcount, watched))
    function = work(x)
    gc.collect()
    assert list(map(sys.getrefcount, watched)) == before and function() is None


def random_operands(choose, dtype):
    """Views that broadcast together, in all sorts of layouts."""
    shape = [choose.choice([1, 2, 5, 9, 20]) for _ in range(choose.randint(1, 3))]
    for seed in range(2):
        own = [n if choose.random() < 0.8 else 1 for n in shape[choose.randint(0, 1) :]] or [1]
        steps = [choose.choice([1, 1, 2, -1]) for _ in own]
        whole = make([n * abs(step) for n, step in zip(own, steps, strict=True)], seed=seed)
        whole = (whole * (1 + 2j) if np.dtype(dtype).kind == "c" else whole).astype(dtype)
        yield whole.copy(choose.choice("CCF")), tuple(slice(None, None, step) for step in steps)


@pytest.mark.parametrize("dtype", "fd")
@pytest.mark.parametrize("width", [16, 37, 64])
def test_operators_on_many_rows_give_numpys_bits_and_errors(dtype, width):
    def outcomes(xp):
        x = xp.asarray(make((3, 21, width + 2)).astype(dtype))[..., 1:-1]
        column, row = x[:, :, :1], x[:1, :1]
        yield from (x + x[::-1], column * row, row / x, 2 - x, x.sum(1), x.copy().__imul__(column))
        x[2, 20, -1] = 0
        with pytest.raises(FloatingPointError, match="divide by zero"):
            row / x

    with np.errstate(all="raise"):
        for n, (got, want) in enumerate(zip(outcomes(tnp), outcomes(np), strict=True)):
            assert (got.strides, got.tobytes()) == (want.strides, want.tobytes()), n


@pytest.mark.parametrize("seed", range(4))
def test_the_short_cuts_for_small_arrays_act_as_numpy_does(seed):
    def outcomes(xp, operands, axis):
        x, y = (xp.array(whole)[key] for whole, key in operands)
        calls = [
            *(lambda: x + y, lambda: 2 / x, lambda: x.dtype.type(3) * x, lambda: xp.sqrt(x)),
            *(lambda: x < y, lambda: x @ y.T, lambda: xp.dot(x[..., 0].ravel(), y[..., 0].ravel())),
            *(lambda: x.sum(axis), lambda: xp.max(x, axis=axis), lambda: x[None, ..., 1:]),
            *(lambda: x[-1], lambda: x[np.int8(1), ::2], lambda: x[xp.arange(2, dtype="u1")]),
            *(lambda: x.__isub__(y).copy(), lambda: x[1:].__imul__(x[:-1]).copy()),
            lambda: x.__setitem__(slice(1, None), x[:-1]) or x,
        ]
        for call in calls:
            try:
                with np.errstate(invalid="raise"):
                    outcome = np.array(call())
            except (ValueError, IndexError, FloatingPointError) as error:
                outcome = type(error)
            yield outcome

    choose = random.Random(seed)
    for _ in range(150):
        operands = list(random_operands(choose, choose.choice("fdFe")))
        axis = choose.choice([None, 0, -1, (0, 1), (0, -1)])
        pairs = zip(*(outcomes(xp, operands, axis) for xp in (tnp, np)), strict=True)
        for n, (got, want) in enumerate(pairs):
            if isinstance(want, type):
                assert issubclass(got, ValueError if want is np.exceptions.AxisError else want), n
            else:
                assert_same(tnp.asarray(got), want, n, scale=20)


def test_importing_leaves_bfloat16_for_later():
    program = "import sys, tilewright.numpy as np; np.ones(1 << 20).sum().item()\n"
    program += "assert 'ml_dtypes' not in sys.modules; assert np.ones(2, np.bfloat16).itemsize == 2"
    subprocess.run([sys.executable, "-c", program], check=True)
