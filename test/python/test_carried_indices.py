"""An index that a loop carries has nothing of the loop's own: not its range, nor its steps."""

import numpy as np
import pytest
from support import run

KERNEL = """
!row = !pto.tile_buf<vec, 1x512xf32>
!view = !pto.tensor_view<?x?xf32>
!window = !pto.partition_tensor_view<1x512xf32>
func.func @walk(%x: !pto.ptr<f32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c512 = arith.constant 512 : index
  %start = arith.constant {start} : index
  %step = arith.constant {step} : index
  %one = arith.constant 1.0 : f32
  %all = pto.make_tensor_view %x, shape = [%c8, %c512], strides = [%c512, %c1] : !view
  %end = scf.for %i = %c0 to %c4 step %c1 iter_args(%at = %start) -> index {{
    %last = arith.subi %at, %step : index
    %in = pto.partition_view %all, offsets = [%last, %c0], sizes = [%c1, %c512] : !view -> !window
    %to = pto.partition_view %all, offsets = [%at, %c0], sizes = [%c1, %c512] : !view -> !window
    %a = pto.alloc_tile : !row
    %b = pto.alloc_tile : !row
    pto.tload ins(%in : !window) outs(%a : !row)
    pto.tadds ins(%a, %one : !row, f32) outs(%b : !row)
    pto.tstore ins(%b : !row) outs(%to : !window)
    %next = arith.addi %at, %step : index
    scf.yield %next : index
  }}
  return
}}
"""


@pytest.mark.parametrize("arch", ["a3", "a5", "sm_80", "sm_90"])
@pytest.mark.parametrize(("start", "step"), [(1, 1), (6, -1), (5, -1), (6, 0)])
def test_each_iteration_sees_what_the_last_one_stored(start, step, arch, tmp_path):
    want = np.arange(8 * 512, dtype=np.float32).reshape(8, 512)
    np.save(tmp_path / "given.npy", want)
    for at in (start + n * step for n in range(4)):
        want[at] = want[at - step] + 1
    (path := tmp_path / "walk.pto").write_text(KERNEL.format(start=start, step=step))
    flags = [f"--pto-arch={arch}", "--enable-insert-sync", "--check-sync", f"--save={tmp_path}"]
    run("pto-run", path, *flags, "--", tmp_path / "given.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "x.npy").reshape(want.shape), want)
