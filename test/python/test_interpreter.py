"""The tile interpreter, on what Raise does not make."""

import numpy as np
import pytest
import tilewright as tw
from support import interpret

F, INT, BOOL = (f"tensor<2x4x{element}>" for element in ("f32", "i32", "i1"))
REALS, INTEGERS = "!tile.ptr<f32>", "!tile.ptr<i32>"


def run(body, blocks=1, n=0):
    """Runs `body`, in which %a and %b are the tiles at %x and %k, and returns those arrays."""
    x = np.arange(8, dtype=np.float32)
    k = np.array([3, 0, 3, 9, -1, 1, 1, 2], np.int32)
    constants = " ".join(f"%c{value} = arith.constant {value} : index" for value in range(5))
    text = f"""func.func @f(%x: {REALS}, %k: {INTEGERS}, %n: index) {{ {constants}
      %a = tile.load %x[%c0] strides(%c4, %c1) valid(%c2, %c4) : {REALS}, {F}
      %b = tile.load %k[%c0] strides(%c4, %c1) valid(%c2, %c4) : {INTEGERS}, {INT}
      {body}
      return
    }}"""
    interpret(text, "f", blocks, x, k, n)
    return x, k


def store(tile, base="%x", valid="%c2, %c4"):
    types = f"{REALS}, {F}" if base == "%x" else f"{INTEGERS}, {INT}"
    return f"\ntile.store {tile}, {base}[%c0] strides(%c4, %c1) valid({valid}) : {types}"


def test_what_is_undefined_is_nan():
    assert np.isnan(run(f"%r = tile.undef : {F}" + store("%r"))[0]).all()
    x, _ = run(f"%r = tile.extract %a, %c1, %c1 : ({F}, index, index) -> {F}" + store("%r"))
    np.testing.assert_array_equal(x, [5, 6, 7] + [np.nan] * 5)


@pytest.mark.parametrize(("extent", "written"), [(-3, 0), (1, 4), (2**62, 8)])
def test_valid_extents_are_clamped(extent, written):
    x, _ = run(f"%r = math.exp2 %a : {F}" + store("%r", valid="%n, %c4"), n=extent)
    assert x.tolist() == [2**i if i < written else i for i in range(8)]


def test_scatter_max_drops_what_is_outside():
    body = f"""%zero = arith.constant dense<0> : {INT}
      %j = tile.iota 1 : {INT}
      %r = tile.scatter_max %zero, %zero, %b, %j : ({INT}, {INT}, {INT}, {INT}) -> {INT}"""
    assert run(body + store("%r", "%k"))[1].tolist() == [1, 2, 3, 2, 0, 0, 0, 0]


ENABLED = f"""%eight = arith.constant dense<8> : {INT}
  %on = arith.cmpi ult, %b, %eight : {INT}
"""


def test_load_each():
    body = f"%r = tile.load_each %x, %b, %on : ({REALS}, {INT}, {BOOL}) -> {F}"
    assert run(ENABLED + body + store("%r"))[0].tolist() == [3, 0, 3, 0, 0, 1, 1, 2]


@pytest.mark.parametrize(("combiner", "want"), [(0, [1, 12, 9, 5]), (2, [1, 6, 7, 3])])
def test_store_each_combines(combiner, want):
    body = f"tile.store_each %x, %b, %on, %a {{combiner = {combiner} : i32}}"
    x, _ = run(f"{ENABLED}{body} : {REALS}, {INT}, {BOOL}, {F}")
    assert x.tolist() == [*want, 4, 5, 6, 7]


@pytest.mark.parametrize(("blocks", "lasts", "counter"), [(2, 0, 2), (3, 1, 0), (7, 2, 1)])
def test_the_last_block_to_arrive_is_told(blocks, lasts, counter):
    body = f"""%last = tile.arrive %k[%c1] of 3 : {INTEGERS}
      scf.if %last {{ %r = arith.addf %a, %a : {F} {store("%r")} }}"""
    x, k = run(body, blocks)
    assert (x[1], k[1]) == (2**lasts, counter)


def test_a_while_loop_swaps_what_it_carries():
    body = f"""%negated = arith.negf %a : {F}
      %r:3 = scf.while (%i = %c0, %p = %a, %q = %negated)
          : (index, {F}, {F}) -> (index, {F}, {F}) {{
        %more = arith.cmpi slt, %i, %n : index
        scf.condition(%more) %i, %p, %q : index, {F}, {F}
      }} do {{
      ^body(%i: index, %p: {F}, %q: {F}):
        %next = arith.addi %i, %c1 : index
        scf.yield %next, %q, %p : index, {F}, {F}
      }}"""
    assert [run(body + store("%r#1"), n=n)[0][1] for n in range(4)] == [1, -1, 1, -1]


@pytest.mark.parametrize(
    ("op", "message"),
    [
        (
            f"%r = tile.load %x[%c1] strides(%c4, %c1) valid(%c2, %c4) : {REALS}, {F}",
            "element 8 of argument 0, which has 8",
        ),
        (f"%r = tile.load_scalar %k[%n] : {INTEGERS}, i32", "element -1 of argument 1"),
        (f"%r = tile.arrive %k[%n] of 2 : {INTEGERS}", "element -1 of argument 1"),
        (
            f"%on = arith.cmpi eq, %b, %b : {INT} "
            f"tile.store_each %x, %b, %on, %a : {REALS}, {INT}, {BOOL}, {F}",
            "element 9",
        ),
        ("scf.for %i = %c0 to %c4 step %n {}", "has a step of -1"),
        (f"%r = tile.transpose %a : ({F}) -> {F}", "types that do not go together"),
        ("%r = tile.undef : tensor<65536x65536xf32>", "has a type that cannot run"),
        (f"%r = math.ctpop %b : {INT}", "'math.ctpop' op cannot run"),
    ],
)
def test_a_fault_is_a_located_error(op, message):
    with pytest.raises(tw.Error, match=rf"<tile>:4:\d+: error: .*{message}"):
        run(op, n=-1)


def test_the_function_and_its_arguments_are_checked():
    with pytest.raises(tw.Error, match="there is no function 'g'"):
        interpret("func.func @f() { return }", "g", 1)
    with pytest.raises(tw.Error, match="takes 0 arguments, but 1 were given"):
        interpret("func.func @f() { return }", "f", 1, 5)
