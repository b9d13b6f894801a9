"""Scalars on the stack, calls, sections and FIFOs as values, on every device."""

import numpy as np
import pytest
from small_kernels import assert_close
from support import launch, load_text, run


def constants(*values):
    return "\n".join(f"%c{value} = arith.constant {value} : index" for value in values)


STACK = f"""
!s = !pto.struct<!pto.struct<i32, i32>, i32>
!a = !pto.local_array<3x2xi32>
!e = !pto.eventid_array<2>
func.func private @twice(%x: i32) -> i32 {{
  %y = arith.addi %x, %x : i32
  return %y : i32
}}
func.func private @put(%out: !pto.ptr<i32>, %at: index, %x: i32) {{
  %y = func.call @twice(%x) : (i32) -> i32
  pto.store_scalar %y, %out[%at] : !pto.ptr<i32>, i32
  return
}}
func.func @stack(%out: !pto.ptr<i32>, %n: index) {{
  {constants(0, 1, 2, 3)}
  %one = arith.constant 1 : i32
  %s = pto.declare_struct -> !s
  %a = pto.declare_local_array -> !a
  %e = pto.declare_eventid_array -> !e
  pto.struct_set %s[0, 1], %one : !s, i32
  pto.struct_set %s[1], %one : !s, i32
  pto.eventid_array_set %e[%c1], %n : !e
  scf.for %i = %c0 to %c3 step %c1 {{
    pto.section.vector {{
      %old = pto.struct_get %s[0, 1] : !s -> i32
      %new = func.call @twice(%old) : (i32) -> i32
      pto.struct_set %s[0, 1], %new : !s, i32
      pto.local_array_set %a[%i, %c0], %old : !a, i32
      pto.local_array_set %a[%i, %c1], %new : !a, i32
    }}
  }}
  %row = pto.eventid_array_get %e[%c1] : !e
  %x = pto.local_array_get %a[%row, %c1] : !a -> i32
  %y = pto.struct_get %s[0, 1] : !s -> i32
  %z = pto.struct_get %s[1] : !s -> i32
  func.call @put(%out, %c0, %x) : (!pto.ptr<i32>, index, i32) -> ()
  func.call @put(%out, %c1, %y) : (!pto.ptr<i32>, index, i32) -> ()
  func.call @put(%out, %c2, %z) : (!pto.ptr<i32>, index, i32) -> ()
  return
}}"""


def test_arrays_structs_sections_and_calls(device, tmp_path):
    kernel, out = load_text(STACK, tmp_path), np.zeros(3, np.int32)
    for row in range(3):
        launch(kernel, 1, device, out, row)
        assert out.tolist() == [4 << row, 16, 2]


QUERIES = f"""
!tile = !pto.tile_buf<vec, 8x64xi32, valid=?x?>
!view = !pto.tensor_view<?x?xi32>
func.func @queries(%out: !pto.ptr<i32>, %n: index) {{
  {constants(0, 1, 2, 3, 4, 5, 7, 9)}
  %tile = pto.alloc_tile valid_row = %c5 valid_col = %c7 : !tile
  %r0 = pto.tile_valid_rows %tile : !tile -> index
  %r1 = pto.tile_valid_cols %tile : !tile -> index
  pto.set_validshape %tile, %n, %c9 : !tile
  %r2, %r3 = pto.get_validshape %tile : !tile
  %view = pto.make_tensor_view %out, shape = [%c2, %c3], strides = [%c4, %c1] : !view
  %r4 = pto.get_tensor_view_dim %view, %n : !view -> index
  %r5 = pto.get_tensor_view_stride %view, %c0 : !view -> index
  STORES
  return
}}""".replace(
    "STORES",
    "\n".join(
        f"%i{i} = arith.index_cast %r{i} : index to i32 "
        f"pto.store_scalar %i{i}, %out[%c{i}] : !pto.ptr<i32>, i32"
        for i in range(6)
    ),
)


def test_questions_about_handles_and_views(device, tmp_path):
    out = np.zeros(8, np.int32)
    launch(load_text(QUERIES, tmp_path), 1, device, out, 1)
    assert out[:6].tolist() == [5, 7, 1, 9, 3, 4]


def window(name, rows, row, dtype="f16"):
    view = f"!pto.tensor_view<?x?x{dtype}>"
    return f"""
      %{name}_view = pto.make_tensor_view %{name}, shape = [%c32, %c32], strides = [%c32, %c1]
          : {view}
      %{name}_part = pto.partition_view %{name}_view, offsets = [{row}, %c0],
          sizes = [%c{rows}, %c32] : {view} -> !pto.partition_tensor_view<?x?x{dtype}>"""


PARAMETERS = "%x: !pto.ptr<f16>, %y: !pto.ptr<f16>, %trips: index"
EPILOGUE = "#pto.acc_push_epilogue<layout = nz2nd, quant = f32_f16, relu = normal_relu>"
FIFOS = f"""
  %down = pto.initialize_l2l_pipe {{dir_mask = 1, slot_size = 4096, slot_num = 2,
      nosplit = true, acc_push_epilogue = {EPILOGUE}}}(%to_vector : i32) -> !pto.pipe
  %up = pto.initialize_l2l_pipe {{dir_mask = 2, slot_size = 4096, slot_num = 2}}(%to_cube : i32)
      -> !pto.pipe"""
PAIR = f"""
!mat = !pto.tile_buf<mat, 32x32xf16, blayout=col_major, slayout=row_major>
!left = !pto.tile_buf<left, 32x32xf16, slayout=row_major>
!right = !pto.tile_buf<right, 32x32xf16, slayout=col_major>
!acc = !pto.tile_buf<acc, 32x32xf32, blayout=col_major, slayout=row_major, fractal=1024>
!whole = !pto.tile_buf<vec, 32x32xf16>
!half = !pto.tile_buf<vec, 16x32xf16>
!part = !pto.partition_tensor_view<?x?xf16>
func.func @pair_cube({PARAMETERS}) attributes {{pto.kernel_kind = #pto.kernel_kind<cube>}} {{
  {constants(0, 1, 32)}
  %to_vector = pto.import_reserved_buffer {{name = "down", peer_func = @pair_vector}} -> i32
  %to_cube = pto.reserve_buffer {{name = "up", size = 8192,
      location = #pto.address_space<mat>, auto = true}} -> i32
  {FIFOS}
  %given = pto.declare_tile -> !mat
  %left = pto.alloc_tile : !left
  %right = pto.alloc_tile : !right
  %acc = pto.alloc_tile : !acc
  scf.for %i = %c0 to %trips step %c1 {{
    pto.tpop(%given, %up : !mat, !pto.pipe) {{split = 1}}
    pto.tmov ins(%given : !mat) outs(%left : !left)
    pto.tmov ins(%given : !mat) outs(%right : !right)
    pto.tfree(%up : !pto.pipe) {{split = 1}}
    pto.tmatmul ins(%left, %right : !left, !right) outs(%acc : !acc)
    pto.tpush(%acc, %down : !acc, !pto.pipe) {{split = 0}}
  }}
  return
}}
func.func @pair_vector({PARAMETERS}) attributes {{pto.kernel_kind = #pto.kernel_kind<vector>}} {{
  {constants(0, 1, 16, 32)}
  %to_vector = pto.reserve_buffer {{name = "down", size = 8192,
      location = #pto.address_space<vec>, auto = true}} -> i32
  %to_cube = pto.import_reserved_buffer {{name = "up", peer_func = @pair_cube}} -> i32
  {FIFOS}
  %own = pto.get_subblock_idx
  %index = arith.index_cast %own : i64 to index
  %row = arith.muli %index, %c16 : index
  {window("x", 16, "%row")}
  {window("y", 16, "%row")}
  %total = pto.alloc_tile : !half
  %square = pto.declare_tile -> !whole
  pto.tload ins(%x_part : !part) outs(%total : !half)
  scf.for %i = %c0 to %trips step %c1 {{
    pto.tpush(%total, %up : !half, !pto.pipe) {{split = 1}} aiv_subblockid(%own)
    pto.tpop(%square, %down : !whole, !pto.pipe) {{split = 0}}
    %half = pto.subview %square[%row, %c0] sizes [16, 32] : !whole -> !half
    pto.tsub ins(%total, %half : !half, !half) outs(%total : !half)
    pto.tfree(%down : !pto.pipe) {{split = 0}}
  }}
  pto.tstore ins(%total : !half) outs(%y_part : !part)
  return
}}"""


@pytest.mark.parametrize("trips", [0, 1, 3])
def test_fifos_as_values_go_both_ways_and_clamp(trips, device, tmp_path):
    x = np.random.default_rng(0).uniform(-0.1, 0.1, (32, 32)).astype(np.float16)
    got, want = np.zeros_like(x), x.astype(float)
    launch(load_text(PAIR, tmp_path), 1, device, x, got, trips)
    for _ in range(trips):
        want -= np.maximum(want @ want, 0)
    assert_close(got, want, "f16")


@pytest.mark.nvcc
def test_nvcc_compiles_them(tmp_path):
    source, binary = tmp_path / "control.cu", tmp_path / "control.cubin"
    run("ptoas", "--pto-arch=sm_90", "-o", source, text=STACK + QUERIES + PAIR)
    run("nvcc", "-arch=sm_90a", "-Werror=all-warnings", "-cubin", source, "-o", binary)
    assert all(f"{name}_kernel".encode() in binary.read_bytes() for name in ("stack", "pair"))


ASSIGNED = """
!t = !pto.tile_buf<vec, 8x64xf32>
func.func @assigned(%out: !pto.ptr<f32>, %x: f32) {
  %c0 = arith.constant 0 : index
  %address = arith.constant 512 : i64
  %filled = pto.alloc_tile addr = %address : !t
  pto.texpands ins(%x : f32) outs(%filled : !t)
  %declared = pto.declare_tile -> !t
  %same = pto.tassign %declared, %address : !t -> !t
  %y = pto.tgetval ins(%same, %c0 : !t, index) outs : f32
  pto.store_scalar %y, %out[%c0] : !pto.ptr<f32>, f32
  return
}
"""


def test_a_kernel_that_needs_level3_loads_without_being_told(tmp_path):
    out = np.zeros(1, np.float32)
    load_text(ASSIGNED, tmp_path)[1](out, 2.5)
    assert out[0] == 2.5
    assert run("pto-run", tmp_path / "kernel.pto").stdout
