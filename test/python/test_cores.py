"""Cores that wait for each other on the executor, and what `--check-sync` sees between them."""

import re

import numpy as np
import pytest
import tilewright as tw
from support import load_text, run

ALIASES = """
!vec = !pto.tile_buf<vec, 16x16xf32>
!half = !pto.tile_buf<vec, 8x16xf32>
!row = !pto.tile_buf<vec, 1x16xf32>
!mat = !pto.tile_buf<mat, 16x16xf32, blayout=col_major, slayout=row_major>
!left = !pto.tile_buf<left, 16x16xf32, slayout=row_major>
!right = !pto.tile_buf<right, 16x16xf32, slayout=col_major>
!acc = !pto.tile_buf<acc, 16x16xf32, blayout=col_major, slayout=row_major, fractal=1024>
!view = !pto.tensor_view<?x?xf32>
!part = !pto.partition_tensor_view<?x?xf32>
"""
PRELUDE = """
func.func @kernel(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %counter: !pto.ptr<i32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %one = arith.constant 1.0 : f32
  %xs = pto.make_tensor_view %x, shape = [%c64, %c16], strides = [%c16, %c1] : !view
  %ys = pto.make_tensor_view %y, shape = [%c64, %c16], strides = [%c16, %c1] : !view
  %x0 = pto.partition_view %xs, offsets = [%c0, %c0], sizes = [%c16, %c16] : !view -> !part
  %y0 = pto.partition_view %ys, offsets = [%c0, %c0], sizes = [%c16, %c16] : !view -> !part
  %v = pto.alloc_tile : !vec
  %w = pto.alloc_tile : !vec
  %h = pto.alloc_tile : !half
  %row = pto.alloc_tile : !row
  %m = pto.alloc_tile : !mat
  %l = pto.alloc_tile : !left
  %r = pto.alloc_tile : !right
  %sums = pto.alloc_tile : !acc
"""
DRAIN = "pto.barrier <PIPE_ALL>"
INVALIDATE = "pto.cmo.cacheinvalid all #pto.address_space<gm>"
FILL = f"pto.texpands ins(%one : f32) outs(%v : !vec)\n{DRAIN}"
STORE_X = "pto.tstore ins(%v : !vec) outs(%x0 : !part)"
LOAD_X = "pto.tload ins(%x0 : !part) outs(%w : !vec)"
#: Leaves the square of x in the accumulator.
SQUARE = f"""
  pto.tload ins(%x0 : !part) outs(%m : !mat)
  {DRAIN}
  pto.tmov ins(%m : !mat) outs(%l : !left)
  pto.tmov ins(%m : !mat) outs(%r : !right)
  {DRAIN}
  pto.tmatmul ins(%l, %r : !left, !right) outs(%sums : !acc)
  {DRAIN}"""
STORE_SUMS = "pto.tstore ins(%sums : !acc) outs(%y0 : !part)"


def in_module(arch, *functions):
    module = f'module attributes {{pto.target_arch = "{arch}"}} {{'
    return "\n".join([ALIASES, module, *functions, "}"])


def kernel(arch, *lines):
    return in_module(arch, "\n".join([PRELUDE, *lines, "return", "}"]))


def section(kind, *lines):
    return "\n".join([f"pto.section.{kind} {{", *lines, "}"])


def faults(text, *arguments, blocks=1):
    command = ["pto-run", "-", "--check-sync", f"--blocks={blocks}", *arguments]
    return run(*command, text=text, check=False).stderr


def launch(text, tmp_path, blocks=1):
    """Runs on an x whose elements count up, and returns x as it was, y and the counter."""
    x = (np.arange(1024, dtype=np.float32) % 23).reshape(64, 16)
    y, counter = np.zeros_like(x), np.zeros(16, np.int32)
    load_text(text, tmp_path)[blocks](x.copy(), y, counter)
    return x, y, counter[0]


def syncall(mode, cores, used=None):
    operands = "%counter : !pto.ptr<i32>" if mode == "soft" else ""
    if used:
        operands = f"%counter, {used} : !pto.ptr<i32>, i32"
    return (
        f"pto.syncall({operands}) mode = #pto.sync_all_mode<{mode}>, "
        f"core_type = #pto.sync_core_type<{cores}>"
    )


def pass_round(barrier):
    """Each of four blocks puts its part of x in y, and then copies the next block's to x."""
    return f"""
      %id = pto.get_block_idx
      %block = arith.index_cast %id : i64 to index
      %own = arith.muli %block, %c16 : index
      %after = arith.addi %own, %c16 : index
      %next = arith.remsi %after, %c64 : index
      %source = pto.partition_view %xs, offsets = [%own, %c0], sizes = [%c16, %c16] : !view -> !part
      %given = pto.partition_view %ys, offsets = [%own, %c0], sizes = [%c16, %c16] : !view -> !part
      %taken = pto.partition_view %ys, offsets = [%next, %c0], sizes = [%c16, %c16] : !view -> !part
      pto.tload ins(%source : !part) outs(%v : !vec)
      {DRAIN}
      pto.tstore ins(%v : !vec) outs(%given : !part)
      {barrier}
      pto.tload ins(%taken : !part) outs(%w : !vec)
      {DRAIN}
      {barrier}
      pto.tstore ins(%w : !vec) outs(%given : !part)"""


@pytest.mark.parametrize("arch", ["a3", "a5"])
@pytest.mark.parametrize(
    ("barrier", "counted"),
    [
        (syncall("hard", "aiv_only"), 0),
        (syncall("soft", "aiv_only"), 8),
        (f"pto.set_cross_block <PIPE_MTE3>, 3\npto.wait_cross_block <PIPE_S>, 3\n{DRAIN}", 0),
    ],
    ids=["hard", "soft", "signals"],
)
def test_a_barrier_across_blocks(arch, barrier, counted, tmp_path):
    text = kernel(arch, pass_round(barrier))
    x, y, counter = launch(text, tmp_path, 4)
    np.testing.assert_array_equal(y, np.roll(x, -16, 0))
    assert counter == counted
    assert faults(text, blocks=4) == ""


def test_a_barrier_of_the_other_kind_orders_nothing():
    text = kernel("a3", pass_round(syncall("hard", "aic_only")))
    assert re.search(r"race: .* of vector core 0 in block 1 .* in block 0", faults(text, blocks=4))


@pytest.mark.parametrize("mode", ["hard", "soft"])
@pytest.mark.parametrize("cores", ["aiv_only", "aic_only", "mix"])
def test_only_a_barrier_of_both_kinds_orders_them(mode, cores, tmp_path):
    first, second = section("vector", FILL, STORE_X), section("cube", SQUARE, STORE_SUMS)
    text = kernel("a3", first, syncall(mode, cores), second)
    if cores == "mix":
        assert faults(text) == ""
        assert (launch(text, tmp_path)[1][:16] == 16).all()
    else:
        assert "race: " in faults(text)


@pytest.mark.parametrize("mode", ["hard", "soft"])
def test_a_block_that_stays_away_from_a_barrier(mode, tmp_path):
    def some(barrier):
        return kernel(
            "a3",
            "%id = pto.get_block_idx",
            "%two = arith.constant 2 : i32",
            "%block = arith.trunci %id : i64 to i32",
            "%joins = arith.cmpi slt, %block, %two : i32",
            f'scf.if %joins {{\n{barrier} loc("k.py":7:1)\n}}',
        )

    with pytest.raises(tw.Error, match=r"k\.py:7:1: error: deadlock: 'pto.syncall' waits for ever"):
        launch(some(syncall(mode, "aiv_only")), tmp_path, 3)
    assert launch(some(syncall("soft", "aiv_only", "%two")), tmp_path, 3)[2] == 2


def test_too_many_blocks_cannot_wait_for_each_other(tmp_path):
    with pytest.raises(tw.Error, match="all 1000 must run at once"):
        launch(kernel("a3", syncall("hard", "aiv_only")), tmp_path, 1000)


def to_cube(arch, send, receive):
    """The vector cores fill x, and the cube core, whose code comes first, squares it."""
    cube = section("cube", receive, SQUARE, STORE_SUMS)
    return kernel(arch, cube, section("vector", FILL, STORE_X, send))


SET, WAIT = "pto.sync.set <PIPE_MTE3>, 1", "pto.sync.wait <PIPE_MTE2>, 1"
SET_DIRECT, WAIT_DIRECT = (
    "pto.set_intra_block <PIPE_MTE3>, 1",
    "pto.wait_intra_block <PIPE_MTE2>, 1",
)
WAIT_BOTH = f"{WAIT_DIRECT}\n{WAIT_DIRECT}7"


@pytest.mark.parametrize(
    ("arch", "send", "receive"),
    [
        ("a3", SET, WAIT),
        ("a5", SET, WAIT),
        ("a3", SET_DIRECT, WAIT_DIRECT),
        ("a5", SET_DIRECT, WAIT_BOTH),
    ],
)
def test_signals_order_the_cores_of_a_block(arch, send, receive, tmp_path):
    text = to_cube(arch, send, receive)
    assert (launch(text, tmp_path)[1][:16] == 16).all()
    assert faults(text) == ""


@pytest.mark.parametrize(
    ("arch", "send", "receive", "fault"),
    [
        # A signal speaks for its own pipe only.
        ("a3", SET.replace("MTE3", "V"), WAIT, "race: .* of the cube core reads"),
        # On a3 the whole core waits, and on a5 one pipe.
        ("a3", SET, WAIT.replace("MTE2", "M"), "^$"),
        ("a5", SET, WAIT.replace("MTE2", "M"), "race: .* of the cube core reads"),
        # On a5 each vector core has its own direct signals, apart from those of FFTS.
        ("a5", SET_DIRECT, WAIT_DIRECT, "race: .* of vector core 1"),
        ("a5", SET_DIRECT, WAIT, "deadlock: 'pto.sync.wait' waits for ever"),
        ("a3", SET, f"{WAIT}\n{WAIT}", "deadlock: 'pto.sync.wait' waits for ever"),
        # This mode signals the vector cores themselves.
        ("a3", SET + " {ffts_mode = 1 : i32}", WAIT, "deadlock"),
        ("a3", f"{SET} {{ffts_mode = 1 : i32}}\n{WAIT}\n{SET}", WAIT, "^$"),
        ("a3", "\n".join([SET] * 16), WAIT, "may find 15 signals"),
    ],
)
def test_signals_that_fall_short(arch, send, receive, fault):
    assert re.search(fault, faults(to_cube(arch, send, receive)))


@pytest.mark.parametrize(
    ("arch", "pipe", "hangs"), [("a3", "FIX", True), ("a5", "FIX", False), ("a5", "MTE2", True)]
)
def test_a_signal_overtakes_a_wait_on_another_pipe(arch, pipe, hangs):
    cube = section("cube", WAIT, f"pto.sync.set <PIPE_{pipe}>, 2")
    vector = section("vector", "pto.sync.wait <PIPE_MTE3>, 2", SET)
    assert ("deadlock" in faults(kernel(arch, cube, vector))) == hangs


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_two_functions_that_signal_each_other_are_one_kernel(arch, tmp_path):
    def function(kind, *lines):
        text = PRELUDE.replace("@kernel", f"@pair_{kind}")
        attributes = f") attributes {{pto.kernel_kind = #pto.kernel_kind<{kind}>}} {{"
        kept = [line for line in text.splitlines() if "alloc" not in line or is_for(kind, line)]
        return "\n".join([*kept, *lines, "return", "}"]).replace(") {", attributes, 1)

    def is_for(kind, allocation):
        return allocation.endswith(("!vec", "!half", "!row")) == (kind == "vector")

    text = in_module(
        arch, function("vector", FILL, STORE_X, SET), function("cube", WAIT, SQUARE, STORE_SUMS)
    )
    assert (launch(text, tmp_path)[1][:16] == 16).all()
    assert faults(text) == ""


def test_an_accumulator_is_split_between_the_vector_cores(tmp_path):
    def halves(wait):
        split = "{accToVecMode = #pto.acc_to_vec_mode<dual_mode_split_m>}"
        cube = section(
            "cube",
            SQUARE,
            f"pto.tmov ins(%sums : !acc) outs(%h : !half) {split}",
            "pto.set_intra_block <PIPE_FIX>, 0",
            "pto.set_intra_block <PIPE_FIX>, 16",
        )
        vector = section(
            "vector",
            "%id = pto.get_subblock_idx",
            "%core = arith.index_cast %id : i64 to index",
            "%top = arith.muli %core, %c8 : index",
            "%own = pto.partition_view %ys, offsets = [%top, %c0], sizes = [%c8, %c16]"
            " : !view -> !part",
            f"pto.wait_intra_block <PIPE_{wait}>, 0",
            "pto.tstore ins(%h : !half) outs(%own : !part)",
        )
        return kernel("a5", cube, vector)

    x, y, _ = launch(halves("MTE3"), tmp_path)
    np.testing.assert_array_equal(y[:16], x[:16] @ x[:16])
    assert faults(halves("MTE3")) == ""
    assert re.search("race: .* reads byte .* of vec .* PIPE_FIX of the cube", faults(halves("V")))


def test_a_function_of_both_kinds_without_signals(tmp_path):
    flag = "[<PIPE_MTE3>, <PIPE_MTE2>, <EVENT_ID0>]"
    order = f"pto.set_flag{flag}\npto.wait_flag{flag}\n{DRAIN}"
    text = kernel("a3", FILL, STORE_X, order, SQUARE, STORE_SUMS)
    assert (launch(text, tmp_path)[1][:16] == 16).all()
    assert (
        "race: 'pto.tload' on PIPE_MTE2 of the cube core reads byte 0 of argument 0 without "
        "waiting for an earlier write on PIPE_MTE3 of vector core 0"
    ) in faults(text)
    assert faults(kernel("a3", LOAD_X, SQUARE, STORE_SUMS)) == ""


def test_atomic_additions_of_two_cores_do_not_race():
    atomic = " {atomicType = #pto<atomic_type atomic_add>}"
    stores = [STORE_X.replace("%x0", "%y0"), STORE_SUMS]
    assert faults(kernel("a3", FILL, SQUARE, *(store + atomic for store in stores))) == ""
    assert "race" in faults(kernel("a3", FILL, SQUARE, stores[0], stores[1] + atomic))


STORE_SCALAR = "pto.store_scalar %one, %x[%c0] : !pto.ptr<f32>, f32"
LOAD_SCALAR = "%first = pto.load_scalar %x[%c0] : !pto.ptr<f32> -> f32"
LINE = "pto.cmo.cacheinvalid {} single_cache_line : !pto.ptr<f32>"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (STORE_SCALAR, LOAD_X),
        (STORE_SCALAR, STORE_X),
        (STORE_X, LOAD_SCALAR),
        (STORE_X, STORE_SCALAR),
    ],
)
@pytest.mark.parametrize(
    ("between", "is_stale"),
    [("", True), (INVALIDATE, False), (LINE.format("%x"), False), (LINE.format("%y"), True)],
)
def test_scalar_accesses_go_through_a_cache(first, second, between, is_stale):
    found = faults(kernel("a3", FILL, INVALIDATE, first, DRAIN, between, DRAIN, second))
    assert "stale cache: " in found if is_stale else found == ""


@pytest.mark.parametrize("between", ["", INVALIDATE])
def test_a_line_is_stale_once_another_core_has_written_it(between):
    vector = section("vector", WAIT, FILL, STORE_X, SET)
    again = LOAD_SCALAR.replace("%first", "%second")
    cube = section("cube", LOAD_SCALAR, SET, WAIT, between, again)
    found = faults(kernel("a3", vector, cube))
    assert found == "" if between else "stale cache: " in found


@pytest.mark.parametrize("value", [1.0, 2.0])
def test_cores_may_store_the_same_scalar(value):
    other = f"%own = arith.constant {value} : f32\n{STORE_SCALAR.replace('%one', '%own')}"
    found = faults(kernel("a3", section("vector", STORE_SCALAR), section("cube", other)))
    assert found == "" if value == 1 else "race: " in found


@pytest.mark.parametrize("invalidates", [False, True])
def test_another_core_sees_a_scalar_only_once_it_is_written_back(invalidates):
    vector = section("vector", STORE_SCALAR, INVALIDATE * invalidates, SET)
    found = faults(kernel("a3", vector, section("cube", WAIT, SQUARE)))
    assert found == "" if invalidates else "stale cache: " in found


@pytest.mark.parametrize(
    ("between", "races"), [("", True), ("<PIPE_V>", True), ("<PIPE_ALL>", False)]
)
def test_a5_does_not_order_a_broadcast(between, races):
    def overwritten(reader):
        barrier = f"pto.barrier {between}" if between else ""
        return kernel("a5", reader, barrier, "pto.texpands ins(%one : f32) outs(%row : !row)")

    found = faults(overwritten("pto.tcolexpandmul ins(%v, %row : !vec, !row) outs(%v : !vec)"))
    assert "race: 'pto.texpands' on PIPE_V writes" in found if races else found == ""
    assert faults(overwritten("pto.tabs ins(%row : !row) outs(%row : !row)")) == ""


@pytest.mark.parametrize(
    ("y", "races"), [("_", False), ("alias:0+256", False), ("alias:0+255", True)]
)
def test_arguments_that_overlap(y, races):
    text = kernel("a3", FILL, STORE_X, LOAD_X.replace("%x0", "%y0"))
    found = faults(text, "_", y)
    assert "reads byte 0 of argument 1 without waiting" in found if races else found == ""


@pytest.mark.parametrize("y", ["alias:1", "alias:", "alias:0+", "alias:0+-1"])
def test_an_alias_names_an_earlier_pointer(y):
    assert "argument 'y' must be alias:POSITION" in faults(kernel("a3"), "_", y)
