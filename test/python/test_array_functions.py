"""Each function of `tilewright.numpy` gives NumPy's types and values, on every route."""

import itertools
import math
import operator

import numpy as np
import pytest
import tilewright.numpy as tnp
from arrays import DTYPES, FLOATS, INTEGERS, assert_same, check, make, name_of
from tilewright.numpy._elementwise import UFUNCS

pytestmark = pytest.mark.usefixtures("route")

NAMES = [name for name, ufunc in UFUNCS.items() if isinstance(ufunc, np.ufunc)]


def edges(dtype):
    dtype = np.dtype(dtype)
    if dtype in FLOATS:
        return np.array(
            [0, -0.0, 1, -1, 0.5, -2.5, 1.5, 3, -7, 0.1, np.inf, -np.inf, np.nan], dtype
        )
    if dtype == tnp.bool:
        return np.array([False, True])
    limits = np.iinfo(dtype)
    return np.array(
        [limits.min, limits.max, *np.array([0, 1, -1, 2, 3, -7, 64]).astype(dtype)], dtype
    )


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_every_ufunc_at_the_edges_of_every_type(dtype):
    a, b = (np.array(each) for each in np.meshgrid(edges(dtype), edges(dtype)))
    x, y, results = tnp.asarray(a), tnp.asarray(b), {}
    for ufunc, name in {getattr(np, name): name for name in NAMES}.items():
        ours, theirs = [x, y][: ufunc.nin], [a, b][: ufunc.nin]
        if ufunc is np.power and dtype.kind == "i":
            ours[1], theirs[1] = y & 7, b & 7
        if ufunc is np.reciprocal and dtype not in FLOATS:
            ours, theirs = [x | x.dtype.type(1)], [a | dtype.type(1)]
        try:
            want = ufunc(*theirs)
        except TypeError:
            with pytest.raises(TypeError):
                getattr(tnp, name)(*ours)
            continue
        results[name] = getattr(tnp, name)(*ours), want
    tnp.evaluate(*(got for got, _ in results.values()))
    for name, (got, want) in results.items():
        assert_same(got, want, name)


@pytest.mark.parametrize("dtype", [tnp.int8, tnp.int64, *FLOATS], ids=name_of)
def test_erf(dtype):
    a = make(50, dtype)
    want = np.array([math.erf(each) for each in a.astype(float)]).astype(np.tanh(a).dtype)
    assert_same(tnp.erf(a), want)


@pytest.mark.parametrize(
    "dtype", [tnp.bool, tnp.int8, tnp.uint64, tnp.float16, tnp.bfloat16], ids=name_of
)
def test_promotion_and_casts(dtype):
    others = [make(9, each, 1) for each in DTYPES]
    check(lambda xp, x, *ys: [z for y in ys for z in (x + y, x < y)], make(9, dtype), *others)
    check(lambda xp, *ys: [xp.astype(abs(y), dtype) for y in ys], *others)


@pytest.mark.parametrize(
    "dtype", [tnp.bool, tnp.uint8, tnp.int32, tnp.bfloat16, tnp.float32], ids=name_of
)
def test_pythons_numbers_are_weak_and_numpys_are_not(dtype):
    def function(xp, x):
        numbers = [True, 3, 0.1, np.int16(3), np.float64(0.1), np.array(2, np.float32)]
        results = [z for n in numbers for z in (x * n, n + x, n >= x)]
        return [*results, xp.pow(x, 2), x**3, 2 ** abs(x), abs(x) ** 0.5, xp.where(x > 0, x, 1.5)]

    check(function, make(9, dtype))


def test_integers_beyond_the_type():
    x = tnp.asarray(make(9, tnp.uint8))
    with pytest.raises(OverflowError):
        x + 256
    with pytest.raises(ValueError, match="negative integer powers"):
        tnp.arange(3) ** -1
    check(lambda xp, x: [x < 256, x == -1, x > -1, xp.clip(x, -5, 300)], make(9, tnp.uint8))
    check(lambda xp, x: [x + (2**64 - 1), x < 2**63 + 1], edges(tnp.uint64))
    check(lambda xp, a, b: [a[:, None] < b, b == a[:, None]], edges(tnp.uint64), edges(tnp.int64))


def test_operators():
    names = [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
    ]

    def function(xp, x, y):
        results = [-x, +x, ~x, abs(x)]
        for name in [*names, "eq", "ne", "lt", "le", "gt", "ge"]:
            apply = getattr(operator, name)
            results += [apply(x, y), apply(3, y), apply(np.arange(4), y)]
        for name in set(names) - {"truediv"}:
            z = x.copy()
            assert getattr(operator, f"i{name.rstrip('_')}")(z, y) is z
            results.append(z)
        return results

    check(function, make((3, 4), tnp.int64), np.array([1, 2, 3, 4]))


@pytest.mark.parametrize(
    "dtype", [tnp.bool, tnp.int8, tnp.uint32, tnp.float32, tnp.float64], ids=name_of
)
@pytest.mark.parametrize(
    ("axis", "keepdims"), [(None, False), (1, False), (-1, True), ((0, 2), False)]
)
def test_reductions(dtype, axis, keepdims):
    names = ["sum", "prod", "max", "min", "any", "all", "mean", "var", "std"]
    names += ["argmax", "argmin"] * (not isinstance(axis, tuple))
    check(
        lambda xp, x: [getattr(xp, name)(x, axis=axis, keepdims=keepdims) for name in names],
        make((3, 11, 5), dtype),
    )


def test_reductions_at_their_edges():
    a = make((4, 20))
    a[1, [3, 7]], a[2, [5, 9]] = np.nan, 9
    check(lambda xp, x: [x.max(1), x.argmax(1), x.argmin(1), x.sum(()), x.var(0, ddof=1)], a)
    check(lambda xp, x: [x.sum(0), x.prod(0), x.all(0), x.max(1), x.mean(0)], make((0, 3)))
    check(lambda xp, x: [x.sum(), x.argmax(), x.std()], make(()))
    check(lambda xp, x: [x.sum(dtype=np.int8), x.mean(dtype=np.float32)], make(99, tnp.uint8))
    for function in (tnp.max, tnp.argmin):
        with pytest.raises(ValueError, match=r"no elements|zero-size|empty"):
            function(tnp.zeros((0, 3)), axis=0)


@pytest.mark.parametrize("dtype", [tnp.float16, tnp.bfloat16], ids=name_of)
def test_short_floats_are_summed_in_float32(dtype):
    a = abs(make((3000, 2), dtype))
    for name in ("sum", "mean", "std", "max"):
        want = getattr(a.astype(np.float32), name)(0).astype(dtype)
        assert_same(getattr(tnp, name)(a, axis=0), want, name)


@pytest.mark.parametrize("dtype", [tnp.bool, tnp.int16, *FLOATS], ids=name_of)
def test_matmuls(dtype):
    shapes = [(20, 33), (33, 17), (33,), (2, 1, 5, 33), (3, 33, 4)]
    check(
        lambda xp, a, b, v, p, q: [a @ b, a @ v, v @ b, v @ v, p @ q, b.T @ a.T, a[:, :0] @ b[:0]],
        *(make(shape, dtype, n) for n, shape in enumerate(shapes)),
    )


def test_large_and_mixed_matmuls():
    a, b = make((200, 300)), make((300, 100), seed=1)
    check(lambda xp, a, b: [xp.tanh(a @ b), (b.T * 2) @ a.T], a, b, scale=10)
    check(
        lambda xp, a, b: [a @ b, xp.outer(a[0], b), xp.vecdot(a, b)], a[:5, :9], make(9, tnp.int32)
    )
    with pytest.raises(ValueError, match=r"200.*300"):
        tnp.matmul(a, a)


def test_creation():
    check(
        lambda xp: [
            *(xp.zeros((2, 3)), xp.ones(11, dtype=xp.int8), xp.zeros(()), xp.zeros((0, 2))),
            *(xp.full(3, True), xp.full((2, 9), 7), xp.full(4, 2.7, dtype=xp.uint8)),
            *(xp.arange(20), xp.arange(9, -9, -4), xp.arange(0.5, 3, 0.1), xp.arange(3, 1)),
            *(xp.arange(1, 30, 2, dtype=xp.float32), xp.arange(9, 0, -1, dtype=xp.uint8)),
            *(xp.linspace(-1, 2, 17), xp.linspace(0, 9, 1), xp.linspace(-5, 5, 7, dtype=xp.int32)),
            *(xp.linspace(0, 1, 10, endpoint=False), xp.eye(3), xp.eye(4, 9, k=2, dtype=xp.bool)),
            *(xp.asarray([[1, 2], [3, 4]]), xp.array([0.5, True]), xp.asarray(3, dtype=xp.uint8)),
            *xp.meshgrid(xp.arange(2), xp.arange(3), xp.arange(4)),
        ]
    )
    check(
        lambda xp, x: [xp.ones_like(x), xp.full_like(x, 3), xp.tril(x, k=1), xp.triu(x)],
        make((2, 4, 5), tnp.int16),
    )


def test_manipulation():
    def function(xp, x, y):
        return [
            *(x.reshape(-1), x.reshape(12, -1, 5), x.T.reshape(10, 36), x[:, ::2].ravel()),
            *(xp.permute_dims(x, (1, 2, 0)), x.transpose(2, 0, 1), x.mT, xp.moveaxis(x, 0, -1)),
            *(
                xp.broadcast_to(x[:, :1], (2, 3, 9, 10)),
                *xp.broadcast_arrays(x[0, 0], y[:, :1, :1]),
            ),
            *(xp.expand_dims(x, axis=-2), xp.squeeze(x[:1, :, :1]), xp.flip(x), xp.flip(x, axis=1)),
            *(xp.concat([x, y, x[:0]]), xp.concatenate([x, y[..., :3]], axis=-1)),
            *(xp.concat([x, y], axis=None), xp.stack([x, y], axis=2), *xp.unstack(x)),
            *(xp.roll(x, 7), xp.roll(x, (1, -3), axis=(0, 2)), xp.clip(x, -1, y), xp.round(x * 3)),
            *(xp.take(x, xp.asarray([9, -1, 0]), axis=1), xp.take(x, abs(y[0]))),
            *(x[[0, 2], 1], x[x > 1]),
        ]

    a, b = make((3, 12, 10)), make((3, 12, 10), tnp.int8)
    check(function, a, b)
    # On what is not stored, and with a reader after each, they are all compiled.
    check(lambda xp, x, y: [z * 2 for z in function(xp, x + 1, -y)], a, b)


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda x: x + x.T, ValueError),
        (lambda x: x[2], IndexError),
        (lambda x: x[0, 0, 0], IndexError),
        (lambda x: x[..., ...], IndexError),
        (lambda x: x[0.5], IndexError),
        (lambda x: x.reshape(4, -1), ValueError),
        (lambda x: x.sum(2), np.exceptions.AxisError),
        (lambda x: x.squeeze(0), ValueError),
        (lambda x: x.transpose(0, 0), ValueError),
        (lambda x: x + "a", TypeError),
        (lambda x: bool(x), ValueError),
        (lambda x: tnp.broadcast_to(x, (3, 3)), ValueError),
        (lambda x: tnp.concat([x, x.T]), ValueError),
        (lambda x: tnp.take(x, [6]), IndexError),
        (lambda x: tnp.zeros(-1), ValueError),
        (lambda x: tnp.zeros(1, device="tpu"), ValueError),
        (lambda x: operator.iadd(x.astype(int), 0.5), TypeError),
        (lambda x: operator.iadd(x[0], x), ValueError),
        (lambda x: operator.setitem(x, 0, x), ValueError),
        (lambda x: operator.setitem(tnp.broadcast_to(x, (2, 2, 3)), ..., 1), ValueError),
    ],
)
def test_mistakes_raise_at_once(mistake, error):
    with pytest.raises(error):
        mistake(tnp.ones((2, 3)))


def test_functions_of_types():
    for a, b in itertools.product([*INTEGERS, tnp.float32], repeat=2):
        assert tnp.result_type(tnp.zeros(0, a), b, 1) == np.result_type(a, b)
        assert tnp.can_cast(tnp.zeros(0, a), b) == np.can_cast(a, b)
    assert (tnp.finfo(tnp.zeros(0, tnp.bfloat16)).eps, tnp.iinfo(tnp.int8).min) == (2**-7, -128)
    assert [d for d in DTYPES if tnp.isdtype(d, ("real floating", tnp.bool))] == [tnp.bool, *FLOATS]


@pytest.mark.parametrize("axis", [0, -1])
def test_vecdot_finds_its_axis_before_broadcasting(route, axis):
    check(lambda xp, a, b: xp.vecdot(a, b, axis=axis), make(3), make((3, 3), seed=1))


def test_a_roll_along_no_axes_is_a_copy(route):
    x = tnp.zeros(3)
    tnp.roll(x, (), ())[0] = 1
    assert x.tolist() == [0, 0, 0]


def test_a_vector_has_triangles(route):
    check(lambda xp, x: [xp.tril(x), xp.triu(x, 1)], make(4))
