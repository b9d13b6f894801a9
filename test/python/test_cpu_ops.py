"""Each op of the CPU target against NumPy or Python. The unit tests bound the errors in ulp."""

import itertools
import math
import operator

import ml_dtypes
import numpy as np
import pytest
from cpu_kernels import DTYPES, compute, tile_type

BITS = {"i1": 1, "i8": 8, "i16": 16, "i32": 32, "i64": 64, "index": 64}
REALS = ["f16", "bf16", "f32", "f64"]
# Whole groups of lanes, and a tail.
COUNT = 330

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def make(element, arity):
    """Rows of operands, which begin with every pair of special values."""
    rng, dtype = np.random.default_rng(0), DTYPES[element]
    if element in REALS:
        info = ml_dtypes.finfo(dtype)
        special = [0, 0.5, 1, 2.5, float(info.smallest_subnormal), float(info.max), np.inf]
        special += [-float(x) for x in special] + [np.nan]
        rows = rng.normal(size=(3, COUNT)) * 10.0 ** rng.integers(-2, 3, (3, COUNT))
    else:
        most = 2 ** (BITS[element] - 1)
        special = [0, -1, -most, most - 1] + [1, 2, 3, 7, -2, -7] * (most > 1)
        rows = rng.integers(-most, most, (3, COUNT)) >> rng.integers(0, BITS[element], (3, COUNT))
    rows[:2, : len(special) ** 2] = np.transpose(list(itertools.product(special, special)))
    return list(rows[:arity].astype(dtype))


def apply(op, rows, element, result=None, types="{0}", results="%r"):
    """Applies `op` to whole tiles, and then to one scalar at a time."""
    result, names = result or element, "abc"[: len(rows)]
    inputs = [(row[None], element) for row in rows]
    tiles = [tile_type((1, COUNT), each) for each in (element, result)]
    body = f"{results} = {op} {', '.join(f'%{x}' for x in names)} : {types.format(*tiles)}"
    yield compute(body, inputs, result, (1, COUNT))[0]

    one = tile_type((1, 1), element)
    items = " ".join(
        f"""%{x}1 = tile.extract %{x}, %zero, %i : ({tiles[0]}, index, index) -> {one}
          %{x}0 = tile.item %{x}1 : ({one}) -> {element}"""
        for x in names
    )
    body = f"""%none = tile.undef : {tiles[1]}
      %r = scf.for %k = %zero to %r_cols step %one iter_args(%rest = %none) -> {tiles[1]} {{
        %end = arith.subi %r_cols, %k : index
        %i = arith.subi %end, %one : index
        {items}
        {results.replace("%r", "%s")} = {op} {", ".join(f"%{x}0" for x in names)}
          : {types.format(element, result)}
        %splat = tile.splat %s : ({result}) -> {tiles[1]}
        %next = tile.mask %splat valid(%one, %end) else %rest : {tiles[1]}
        scf.yield %next : {tiles[1]}
      }}"""
    yield compute(body, inputs, result, (1, COUNT))[0]


def numbers(row, element, *, signed):
    bits = BITS[element]
    unsigned = [int(x) % 2**bits for x in row]
    return [x - 2**bits * (signed and x >> (bits - 1)) for x in unsigned]


def toward_zero(a, b):
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def integer_power(a, b):
    return pow(a, b, 2**64) if b >= 0 else a ** (b % 2) * (abs(a) == 1)


ORDERS = {name: getattr(operator, name) for name in ("lt", "le", "gt", "ge")}
# By op: whether its operands are signed, and its function.
INTEGER_OPS = {
    "arith.addi": (True, operator.add),
    "arith.subi": (True, operator.sub),
    "arith.muli": (True, operator.mul),
    "arith.andi": (True, operator.and_),
    "arith.ori": (True, operator.or_),
    "arith.xori": (True, operator.xor),
    "arith.maxsi": (True, max),
    "arith.minsi": (True, min),
    "arith.maxui": (False, max),
    "arith.minui": (False, min),
    "arith.divsi": (True, toward_zero),
    "arith.remsi": (True, lambda a, b: a - toward_zero(a, b) * b),
    "arith.divui": (False, operator.floordiv),
    "arith.remui": (False, operator.mod),
    "arith.floordivsi": (True, operator.floordiv),
    "arith.ceildivsi": (True, lambda a, b: -(-a // b)),
    "arith.ceildivui": (False, lambda a, b: -(-a // b)),
    "arith.shli": (False, operator.lshift),
    "arith.shrsi": (True, operator.rshift),
    "arith.shrui": (False, operator.rshift),
    "math.ipowi": (True, integer_power),
    "math.absi": (True, abs),
    "arith.cmpi eq,": (True, operator.eq),
    "arith.cmpi ne,": (True, operator.ne),
    **{f"arith.cmpi {s}{name},": (s == "s", f) for s in "su" for name, f in ORDERS.items()},
}


@pytest.mark.parametrize("element", BITS)
def test_integer_ops(element):
    for op, (signed, function) in INTEGER_OPS.items():
        rows = make(element, 1 if "abs" in op else 2)
        operands = list(zip(*(numbers(row, element, signed=signed) for row in rows), strict=True))
        defined = [
            n
            for n, (*_, last) in enumerate(operands)
            if (0 <= last < BITS[element] if ".sh" in op else last or not is_division(op))
        ]
        result = "i1" if "cmpi" in op else element
        want = numbers([function(*operands[n]) for n in defined], result, signed=False)
        for got in apply(op, rows, element, result):
            assert numbers(got[defined], result, signed=False) == want, op


def is_division(op):
    return "div" in op or "rem" in op


@pytest.mark.parametrize("element", ["i8", "i32", "i64"])
def test_extended_ops(element):
    rows = make(element, 2)
    for op, function, result, types in [
        ("mulsi", operator.mul, element, "{0}"),
        ("mului", operator.mul, element, "{0}"),
        ("addui", operator.add, "i1", "{0}, {1}"),
    ]:
        a, b = (numbers(row, element, signed="si" in op) for row in rows)
        want = numbers([x >> BITS[element] for x in map(function, a, b)], result, signed=False)
        for got in apply(f"arith.{op}_extended", rows, element, result, types, "%low, %r"):
            assert numbers(got, result, signed=False) == want, op


def assert_same_reals(got, want, message, ulp=0):
    want, info = want.astype(got.dtype).astype(np.float64), ml_dtypes.finfo(got.dtype)
    got, numeric = got.astype(np.float64), ~np.isnan(want)
    tolerances = ulp * float(info.eps), ulp * float(info.smallest_subnormal)
    np.testing.assert_allclose(got, want, *tolerances, err_msg=message)
    assert (np.signbit(got) == np.signbit(want))[numeric].all(), message


def maximum(a, b):
    return np.where(a == b, np.where(np.signbit(a), b, a), np.maximum(a, b))


EXACT = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.maximumf": np.frompyfunc(maximum, 2, 1),
    "arith.minimumf": np.frompyfunc(lambda a, b: -maximum(-a, -b), 2, 1),
    "math.absf": np.abs,
    "math.roundeven": np.rint,
    "math.round": np.frompyfunc(lambda a: np.trunc(a + np.copysign(0.5, a)), 1, 1),
    **{f"math.{f}": getattr(np, f) for f in ("sqrt", "floor", "ceil", "trunc", "copysign")},
}
CLOSE = {
    "math.powf": np.power,
    "math.rsqrt": np.frompyfunc(lambda a: 1 / np.sqrt(a), 1, 1),
    **{f"math.{f}": np.frompyfunc(getattr(math, f), 1, 1) for f in ("erf", "erfc")},
    **{f"math.{f}": getattr(np, f) for f in ("exp", "exp2", "expm1", "cbrt", "atan2")},
    **{f"math.log{base}": getattr(np, f"log{base}") for base in ("", "2", "10", "1p")},
    **{
        f"math.{a}{f}{h}": getattr(np, f"{a}{f}{h}")
        for a, f, h in itertools.product(("", "a"), ("sin", "cos", "tan"), ("", "h"))
    },
}


@pytest.mark.parametrize("element", REALS)
def test_real_ops(element):
    for op, function in (EXACT | CLOSE).items():
        rows = make(element, function.nin)
        want = function(*(row.astype(np.float64) for row in rows)).astype(np.float64)
        for got in apply(op, rows, element):
            assert_same_reals(got, want, op, ulp=5 * (op in CLOSE))


@pytest.mark.parametrize("element", REALS)
def test_comparisons_and_the_extremes_that_skip_nan(element):
    a, b = rows = make(element, 2)
    unordered = np.isnan(a) | np.isnan(b)
    wanted = {"false": False, "true": True, "ord": ~unordered, "uno": unordered}
    for name, function in (ORDERS | {"eq": operator.eq, "ne": operator.ne}).items():
        wanted[f"o{name}"] = function(a, b) & ~unordered
        wanted[f"u{name}"] = function(a, b) | unordered
    for predicate, want in wanted.items():
        for got in apply(f"arith.cmpf {predicate},", rows, element, "i1"):
            assert (got == want).all(), predicate
    a, b = a.astype(np.float64), b.astype(np.float64)
    for op, function in (("arith.maxnumf", np.fmax), ("arith.minnumf", np.fmin)):
        for got in apply(op, rows, element):
            np.testing.assert_array_equal(got.astype(np.float64), function(a, b))


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_fma_rounds_once(element):
    step = np.finfo(DTYPES[element]).eps
    rows = [np.full(COUNT, x, DTYPES[element]) for x in (1 + step, 1 - step, -1)]
    for got in apply("math.fma", rows, element):
        assert (got == -step * step).all()


@pytest.mark.parametrize("element", ["f32", "f64"])
def test_chained_operators_round_each_step(element):
    a, b, c = rows = make(element, 3)
    operators = {op: EXACT[f"arith.{op}f"] for op in ("add", "sub", "mul", "div")}
    tile = tile_type((1, COUNT), element)
    for (inner, f), (outer, g) in itertools.product(operators.items(), repeat=2):
        for operands, want in (("%t, %c", g(f(a, b), c)), ("%c, %t", g(c, f(a, b)))):
            body = f"%t = arith.{inner}f %a, %b : {tile} %r = arith.{outer}f {operands} : {tile}"
            got = compute(body, [(row[None], element) for row in rows], element, (1, COUNT))
            assert_same_reals(got[0], want, body)


def cast(op, row, source, result):
    return apply(f"arith.{op}", [row], source, result, "{0} to {1}")


@pytest.mark.parametrize("source", [each for each in BITS if each != "index"])
def test_casts_of_integers(source):
    [row] = make(source, 1)
    for result, signed in itertools.product(DTYPES.keys() - {source}, (True, False)):
        want, s = numbers(row, source, signed=signed), "s" if signed else "u"
        if result in REALS:
            for got in cast(f"{s}itofp", row, source, result):
                assert_same_reals(got, np.array(want, np.float64), result, ulp=result == "bf16")
            continue
        op = f"ext{s}i" if BITS[result] > BITS[source] else "trunci"
        op = "index_cast" + "ui" * (not signed) if result == "index" else op
        for got in cast(op, row, source, result):
            assert numbers(got, result, signed=False) == numbers(want, result, signed=False), op


@pytest.mark.parametrize("source", REALS)
def test_casts_of_reals(source):
    [row] = make(source, 1)
    wide = row.astype(np.float64)
    for result in REALS:
        if growth := np.dtype(DTYPES[result]).itemsize - row.itemsize:
            for got in cast("extf" if growth > 0 else "truncf", row, source, result):
                assert_same_reals(got, wide, result)
    for bits, s in itertools.product((8, 16, 32, 64), "su"):
        lowest = -(2 ** (bits - 1)) * (s == "s")
        fits = (wide >= lowest) & (wide < lowest + 2**bits)
        for got in cast(f"fpto{s}i", row, source, f"i{bits}"):
            assert numbers(got[fits], f"i{bits}", signed=s == "s") == [*map(int, wide[fits])]
    for got in cast("bitcast", row, source, f"i{8 * row.itemsize}"):
        assert got.tobytes() == row.tobytes()


@pytest.mark.parametrize(("result", "step"), [("f16", 2**-10), ("bf16", 2**-7)])
def test_a_double_is_narrowed_with_one_rounding(result, step):
    row = np.resize(1 + step / 2 + np.array([-(2**-40), 0, 2**-40]), COUNT)
    for got in cast("truncf", row, "f64", result):
        assert got[:3].astype(np.float64).tolist() == [1, 1, 1 + step]


@pytest.mark.parametrize("element", ["i8", "i64", "bf16", "f32", "f64"])
@pytest.mark.parametrize(("shape", "kept"), [((1, 1024), 16), ((7, 45), 1), ((33, 66), 3)])
def test_reductions(element, shape, kept):
    values = np.random.default_rng(0).integers(-1, 2, shape)
    functions = {"add": np.add, "mul": np.multiply, "max": np.maximum, "min": np.minimum}
    for axis, (name, function) in itertools.product((0, 1), functions.items()):
        to = [math.gcd(n, kept) if index == axis else n for index, n in enumerate(shape)]
        types = f"{tile_type(shape, element)} to {tile_type(to, element)}"
        body = f"%r = tile.reduce {name} %a along {axis} : {types}"
        got = compute(body, [(values.astype(DTYPES[element]), element)], element, to)
        assert (function.reduce(got.astype(int), axis) == function.reduce(values, axis)).all()


@pytest.mark.parametrize(
    ("operands", "sums"), [("bf16", "f32"), ("f16", "f16"), ("f64", "f64"), ("i8", "i32")]
)
def test_a_matmul_with_a_transposed_operand(operands, sums):
    rng = np.random.default_rng(0)
    a, b, c = (rng.integers(-4, 5, shape) for shape in ((21, 32), (44, 32), (21, 44)))
    inputs = [(x.astype(DTYPES[k]), k) for x, k in ((a, operands), (b, operands), (c, sums))]
    lhs, given, addend = (tile_type(x.shape, element) for x, element in inputs)
    rhs = tile_type(b.T.shape, operands)
    body = f"""%t = tile.transpose %b : ({given}) -> {rhs}
      %r = tile.dot %a, %t, %c : ({lhs}, {rhs}, {addend}) -> {addend}"""
    assert (compute(body, inputs, sums, c.shape) == a @ b.T + c).all()
