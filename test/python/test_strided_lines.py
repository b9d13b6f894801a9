"""A row or a column whose elements lie apart, which the hardware cannot move as one line."""

import numpy as np
import pytest
from support import launch, load_text, run

TYPES = {"f32": np.float32, "f16": np.float16, "i8": np.int8}


def kernel_of(element, is_row, arch):
    def pair(along, across):
        return (across, along) if is_row else (along, across)

    def window(pointer, step):
        shape, strides = ", ".join(pair("%c32", "%c1")), ", ".join(pair(step, "%c1"))
        return f"""
          %{pointer}s = pto.make_tensor_view %{pointer}, shape = [{shape}], strides = [{strides}]
              : !view
          %{pointer}w = pto.partition_view %{pointer}s, offsets = [%c0, %c0], sizes = [{shape}]
              : !view -> !window"""

    extents = "x".join(pair("32", "1"))
    rows, cols = pair("%n", "%c1")
    layout = "row_major" if is_row else "col_major"
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 2, 3, 32))
    return f"""
      !view = !pto.tensor_view<?x?x{element}>
      !window = !pto.partition_tensor_view<{extents}x{element}>
      !line = !pto.tile_buf<vec, {extents}x{element}, valid=?x?, blayout={layout}>
      module attributes {{pto.target_arch = "{arch}"}} {{
        func.func @kernel(%x: !pto.ptr<{element}>, %y: !pto.ptr<{element}>, %count: index) {{
          {constants} {window("x", "%c3")} {window("y", "%c2")}
          %n = arith.minsi %count, %c32 : index
          %line = pto.alloc_tile valid_row = {rows} valid_col = {cols} : !line
          pto.tload ins(%xw : !window) outs(%line : !line)
          pto.tstore ins(%line : !line) outs(%yw : !window)
          return
        }}
      }}"""


@pytest.mark.parametrize("arch", ["a3", "a5"])
@pytest.mark.parametrize("is_row", [True, False])
@pytest.mark.parametrize("element", TYPES)
def test_keeps_both_strides(element, is_row, arch, tmp_path):
    text = kernel_of(element, is_row, arch)
    kernel = load_text(text, tmp_path)
    x = np.arange(1, 97, dtype=TYPES[element])
    for count in (0, 1, 19, 32):
        y, want = np.zeros((2, 64), x.dtype)
        want[: 2 * count : 2] = x[: 3 * count : 3]
        launch(kernel, 1, "cpu", x, y, count)
        np.testing.assert_array_equal(y, want)
    code = run("ptoas", text=text).stdout
    assert code.count("SetValue") == 2
    assert code.count("Layout::DN" if is_row else "Layout::ND") == 2
    run("pto-run", "-", "--enable-insert-sync", "--check-sync", text=text)
