"""Functions that take, return and own tiles."""

import numpy as np
import pytest
from support import launch, load_text, run

TYPES = """
!tile = !pto.tile_buf<vec, 8x64xf32, valid=?x?>
!column = !pto.tile_buf<vec, 8x1xf32, blayout=col_major>
!window = !pto.partition_tensor_view<8x64xf32>
"""
CONSTANTS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
"""

FILLED = f"""
func.func VISIBILITY @filled(%value: f32) -> !tile {{ {CONSTANTS}
  %new = pto.alloc_tile valid_row = %c8 valid_col = %c64 : !tile
  pto.texpands ins(%value : f32) outs(%new : !tile)
  return %new : !tile
}}"""

#: Each has its helpers, a body that defines `%result` from ones in `%a`, and the value stored.
CASES = {
    "each call returns a tile of its own": (
        FILLED,
        """%result = func.call @filled(%two) : (f32) -> !tile
           %other = func.call @filled(%one) : (f32) -> !tile""",
        2,
    ),
    "a callee's valid shape is its own": (
        """func.func VISIBILITY @shrink(%t: !tile, %n: index) -> !tile {
             pto.set_validshape %t, %n, %n : !tile
             return %t : !tile
           }""",
        """%small = func.call @shrink(%a, %c1) : (!tile, index) -> !tile
           pto.texpands ins(%one : f32) outs(%small : !tile)
           %result = pto.bitcast %a : !tile -> !tile""",
        1,
    ),
    "a returned parameter is a copy": (
        "func.func VISIBILITY @same(%t: !tile) -> !tile { return %t : !tile }",
        """%result = func.call @same(%a) : (!tile) -> !tile
           pto.set_validshape %a, %c1, %c1 : !tile""",
        1,
    ),
    "a callee needs scratch": (
        """func.func VISIBILITY @spread_sums(%t: !tile) {
             %sums = pto.alloc_tile : !column
             pto.trowsum ins(%t : !tile) outs(%sums : !column)
             pto.trowexpandmul ins(%t, %sums : !tile, !column) outs(%t : !tile)
             return
           }""",
        """func.call @spread_sums(%a) : (!tile) -> ()
           %result = pto.bitcast %a : !tile -> !tile""",
        64,
    ),
    "a loop carries what a callee made": (
        FILLED,
        """%result = scf.for %i = %c0 to %c8 step %c1 iter_args(%old = %a) -> !tile {
             %new = func.call @filled(%two) : (f32) -> !tile
             pto.tadd ins(%new, %old : !tile, !tile) outs(%new : !tile)
             scf.yield %new : !tile
           }""",
        17,
    ),
}


def kernel_of(case, visibility):
    helpers, body, _ = CASES[case]
    return f"""{TYPES} {helpers.replace("VISIBILITY", visibility)}
      func.func @kernel(%y: !pto.ptr<f32>) {{ {CONSTANTS}
        %one = arith.constant 1.0 : f32
        %two = arith.constant 2.0 : f32
        %a = pto.alloc_tile valid_row = %c8 valid_col = %c64 : !tile
        pto.texpands ins(%one : f32) outs(%a : !tile)
        {body}
        %ys = pto.make_tensor_view %y, shape = [%c8, %c64], strides = [%c64, %c1]
            : !pto.tensor_view<?x?xf32>
        %to = pto.partition_view %ys, offsets = [%c0, %c0], sizes = [%c8, %c64]
            : !pto.tensor_view<?x?xf32> -> !window
        pto.tstore ins(%result : !tile) outs(%to : !window)
        return
      }}"""


@pytest.mark.parametrize("visibility", ["private", "public"])
@pytest.mark.parametrize("case", CASES)
def test_value(case, visibility, device, tmp_path):
    y = np.zeros((8, 64), np.float32)
    launch(load_text(kernel_of(case, visibility), tmp_path), 1, device, y)
    assert (y == CASES[case][2]).all()


@pytest.mark.parametrize("visibility", ["private", "public"])
@pytest.mark.parametrize("case", CASES)
def test_becomes_synchronised_code(case, visibility):
    text = kernel_of(case, visibility)
    assert "AICORE void kernel(" in run("ptoas", text=text).stdout
    assert run("pto-run", "-", "--enable-insert-sync", "--check-sync", text=text).stdout
