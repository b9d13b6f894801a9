"""Indices that look like a loop's own to a careless analysis, but have another range or step."""

import numpy as np
import pytest
from support import run

pytestmark = pytest.mark.parametrize("arch", ["a3", "a5", "sm_80", "sm_90"])
ROWS = 512
START = """
!row = !pto.tile_buf<vec, 1x256xf32>
!rows = !pto.tile_buf<vec, 4x256xf32>
!ring = !pto.multi_tile_buf<!row, count=3>
!view = !pto.tensor_view<?x?xf32>
!one = !pto.partition_tensor_view<1x256xf32>
!four = !pto.partition_tensor_view<4x256xf32>
func.func @walk(%x: !pto.ptr<f32>, %y: !pto.ptr<f32>, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %c4 = arith.constant 4 : index
  %c256 = arith.constant 256 : index
  %c512 = arith.constant 512 : index
  %xs = pto.make_tensor_view %x, shape = [%c512, %c256], strides = [%c256, %c1] : !view
  %ys = pto.make_tensor_view %y, shape = [%c512, %c256], strides = [%c256, %c1] : !view
"""


def window(name, view, row, kind="!one"):
    sizes = "%c1, %c256" if kind == "!one" else "%c4, %c256"
    return (
        f"{name} = pto.partition_view {view}, offsets = [{row}, %c0], sizes = [{sizes}]"
        f" : !view -> {kind}"
    )


def double(source, target):
    return f"""
    {window("%in", "%xs", source)}
    {window("%out", "%xs", target)}
    %a = pto.alloc_tile : !row
    %b = pto.alloc_tile : !row
    pto.tload ins(%in : !one) outs(%a : !row)
    pto.tadd ins(%a, %a : !row, !row) outs(%b : !row)
    pto.tstore ins(%b : !row) outs(%out : !one)"""


def numbered():
    return np.arange(ROWS * 256, dtype=np.float32).reshape(ROWS, 256)


@pytest.fixture
def results(arch, tmp_path):
    """Runs a body under the race checker, and gives what becomes of `%x` or `%y`."""

    def after(body, name, n=0):
        (path := tmp_path / "walk.pto").write_text(f"{START}{body}\nreturn\n}}")
        np.save(given := tmp_path / "given.npy", numbered())
        flags = [f"--pto-arch={arch}", "--enable-insert-sync", "--check-sync"]
        flags += ["--plan-goal=size"] * arch.startswith("a")
        run("pto-run", path, *flags, f"--save={tmp_path}", "--", given, given, n)
        return np.load(tmp_path / f"{name}.npy").reshape(ROWS, 256)

    return after


@pytest.mark.parametrize(
    ("kind", "start", "step", "values"),
    [
        ("i64", 1, 1, [1, 2, 3, 4]),
        ("i64", 6, -1, [6, 5, 4, 3]),
        ("i32", 6, 0, [6, 6, 6, 6]),
        ("i8", 0, 128, [0, -128, 0, -128]),
        ("i1", 0, 1, [0, -1, 0, -1]),
    ],
)
@pytest.mark.parametrize("distance", [-1, 0, 1])
def test_a_carried_index(kind, start, step, values, distance, results):
    body = f"""
    %start = arith.constant {start} : {kind}
    %step = arith.constant {step} : {kind}
    %distance = arith.constant {distance} : index
    scf.for %i = %c0 to %c4 step %c1 iter_args(%at = %start) -> {kind} {{
      %wide = arith.index_cast %at : {kind} to index
      %source = arith.addi %wide, %c256 : index
      %target = arith.addi %source, %distance : index
      {double("%source", "%target")}
      %next = arith.addi %at, %step : {kind}
      scf.yield %next : {kind}
    }}"""
    want = numbered()
    for at in values:
        want[256 + at + distance] = 2 * want[256 + at]
    np.testing.assert_array_equal(results(body, "x"), want)


@pytest.mark.parametrize("bits", [8, 32])
@pytest.mark.parametrize("cast", ["index_cast", "index_castui"])
def test_a_cast_there_and_back_cuts_bits_off(cast, bits, results):
    body = f"""
    %short = arith.{cast} %n : index to i{bits}
    %row = arith.{cast} %short : i{bits} to index
    {double("%c1", "%row")}"""
    want = numbered()
    want[3] = 2 * want[1]
    np.testing.assert_array_equal(results(body, "x", 2**bits + 3), want)


#: Each makes `%row` of `%i`, which goes from 0 to 3.
SOME_ROWS = {
    (0, 1): """%odd = arith.index_cast %i : index to i1
               %row = arith.index_castui %odd : i1 to index""",
    (2, 3): """%two = arith.constant 2 : index
               %less = arith.subi %i, %two : index
               %least = arith.minui %less, %c1 : index
               %row = arith.addi %least, %two : index""",
}


@pytest.mark.parametrize("rows", SOME_ROWS, ids=str)
def test_a_loop_that_fills_some_rows_keeps_the_others(rows, results):
    body = f"""
    %kept = pto.alloc_tile : !rows
    %other = pto.alloc_tile : !rows
    {window("%first", "%xs", "%c0", "!four")}
    {window("%second", "%xs", "%c4", "!four")}
    {window("%result", "%ys", "%c0", "!four")}
    {window("%aside", "%ys", "%c4", "!four")}
    {window("%new", "%xs", "%c256")}
    pto.tload ins(%first : !four) outs(%kept : !rows)
    pto.tload ins(%second : !four) outs(%other : !rows)
    pto.tstore ins(%other : !rows) outs(%aside : !four)
    scf.for %i = %c0 to %c4 step %c1 {{
      {SOME_ROWS[rows]}
      %part = pto.subview %kept[%row, %c0] sizes [1, 256] : !rows -> !row
      pto.tload ins(%new : !one) outs(%part : !row)
    }}
    pto.tstore ins(%kept : !rows) outs(%result : !four)"""
    want = numbered()
    want[[*rows]] = want[256]
    np.testing.assert_array_equal(results(body, "y"), want)


def test_a_negative_counter_chooses_slots_without_its_sign(results):
    body = f"""
    %ring = pto.alloc_multi_tile : !ring
    %first = arith.constant -2 : index
    scf.for %i = %first to %c4 step %c1 {{
      %slot = arith.remui %i, %c3 : index
      %source = arith.addi %i, %c256 : index
      %target = arith.addi %i, %c4 : index
      {window("%in", "%xs", "%source")}
      {window("%out", "%ys", "%target")}
      %a = pto.multi_tile_get %ring[%slot] : !ring -> !row
      pto.tload ins(%in : !one) outs(%a : !row)
      pto.tstore ins(%a : !row) outs(%out : !one)
    }}"""
    want = numbered()
    want[2:8] = want[254:260]
    np.testing.assert_array_equal(results(body, "y"), want)
