"""The builder and the runtime on NumPy arrays, without PyTorch."""

import operator
import pickle

import numpy as np
import pytest
from tilewright import _dtypes
from tilewright._core import Polynomial
from tilewright._linalg import ufuncs, views
from tilewright._linalg.elements import DTYPES, F32
from tilewright._linalg.function import Function, Tensor
from tilewright._linalg.loops import Loops
from tilewright._linalg.reductions import Rows, matmul
from tilewright._linalg.scalars import cast, element
from tilewright._linalg.sizes import contiguous_strides, is_dense
from tilewright._runtime.dispatch import Dispatcher
from tilewright._runtime.host import Host

m, n = Polynomial.symbol(0), Polynomial.symbol(1)


class NumpyHost(Host):
    def allocator(self, dtype, place):
        def allocate(sizes, strides):
            memory = np.empty(sizes, _dtypes.resolve(dtype.name))
            return np.lib.stride_tricks.as_strided(
                memory, sizes, np.multiply(strides, dtype.itemsize)
            )

        return allocate

    def address(self, tensor):
        return tensor.ctypes.data

    def threads(self):
        return 1


def argument(function, shape, dtype):
    return function.argument(Tensor(function, shape, dtype, "cpu", contiguous_strides(shape)))


def finished(function, *results):
    function.finish([views.stored(each, contiguous_strides(each.shape)) for each in results])
    return Dispatcher(function, NumpyHost()).run


def test_sizes_compare_as_polynomials():
    assert (m + 1) * (n - 2) == m * n - 2 * m + n - 2
    assert (m + 3) - m == 3
    assert len({(m - 1) * (m + n), (n + m) * (m - 1), m * n}) == 2
    assert pickle.loads(pickle.dumps(m * n - 7)) == m * n - 7


@pytest.mark.parametrize(
    ("shape", "strides", "expected"),
    [
        ((m, 3, n), (1, m * n, m), True),
        ((4, 1, 2), (2, 99, 1), True),
        ((0, 2), (7, 7), True),
        ((m, n), (n + 1, 1), False),
        ((2, 2), (1, 1), False),
        ((3,), (0,), False),
    ],
)
def test_density(shape, strides, expected):
    assert is_dense(shape, strides) == expected


@pytest.mark.parametrize("name", ["float16", "bfloat16", "float32", "float64"])
def test_constants_are_rounded_as_numpy_has_them(name):
    dtype, theirs = DTYPES[name], _dtypes.resolve(name)
    values = np.array([0.1, -1 / 3, 1 + 2**-8, 1 + 3 * 2**-8, 1e-40, 3.4e38, -np.inf, np.nan])
    with np.errstate(over="ignore"):
        rounded = values.astype(theirs)
    np.testing.assert_array_equal([dtype.nearest(each) for each in values], rounded.astype(float))


@pytest.mark.parametrize(("start", "is_shared"), [(0, False), (1, True), (15, True), (16, False)])
def test_only_what_shares_bytes_with_a_written_tensor_is_copied(start, is_shared):
    class Copying(NumpyHost):
        def copy(self, tensor):
            copies.append(tensor)
            return tensor.copy()

    function, copies = Function(), []
    x, y = (argument(function, (8,), F32) for _ in range(2))
    function.update(x, Loops.beside(x).compute(element(y) * 2 + 1))
    function.finish([])
    memory = np.arange(24, dtype=np.float32)
    want = memory[start : start + 8] * 2 + 1
    Dispatcher(function, Copying()).run([memory[8:16], memory[start : start + 8]])
    assert (memory[8:16].tolist(), bool(copies)) == (want.tolist(), is_shared)


@pytest.mark.parametrize("name", ["uint8", "uint16", "uint32", "uint64", "int16", "int64"])
def test_integers_keep_their_signs(name):
    pairs = [
        (operator.lt, np.less),
        (ufuncs.maximum, np.maximum),
        (ufuncs.floor_divide, np.floor_divide),
        (ufuncs.remainder, np.remainder),
        (ufuncs.right_shift, np.right_shift),
        (lambda a, b: cast(a, DTYPES["float64"]), lambda a, b: a.astype(float)),
    ]
    limits, function = np.iinfo(name), Function()
    a = np.array([limits.max, limits.min, limits.max // 2 + 1, 7, limits.min + 9], name)
    b = np.array([3, 2, 1, limits.max, 70], name)
    x, y = (argument(function, a.shape, DTYPES[name]) for _ in range(2))
    results = [Loops.beside(x).compute(ours(element(x), element(y))) for ours, _ in pairs]
    largest = Loops.beside(x).reduce("maximum", element(x), [-1])
    *got, peak = finished(function, *results, largest)([a, b])
    for result, (_, theirs) in zip(got, pairs, strict=True):
        np.testing.assert_array_equal(result, theirs(a, b), strict=True)
    assert peak == limits.max


def test_one_function_serves_every_size_down_to_zero():
    function = Function()
    rows, columns = function.size_argument(), function.size_argument()
    x, v = argument(function, (rows, columns), F32), argument(function, (columns,), F32)
    along = Rows(x, [1])
    centred = along.whole.compute(element(x) - along.mean(element(x)))
    run = finished(function, centred, matmul(x, v), views.concat([x, centred], 0))
    random = np.random.default_rng(0)
    for shape in [(5, 7), (1, 1), (0, 3), (3, 0), (64, 64), (2, 65)]:
        a, b = (random.standard_normal(each, np.float32) for each in (shape, shape[1:]))
        less_mean = a - a.sum(1, keepdims=True) / max(shape[1], 1)
        wanted = (less_mean, a @ b, np.concatenate([a, less_mean]))
        for got, want in zip(run([*shape, a, b]), wanted, strict=True):
            np.testing.assert_allclose(got, want, atol=1e-4, strict=True)
