// RUN: pto-opt %s --pto-resolve-target=arch=sm_90 --tile-assign-layouts --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

// Eight warps have four spans each, and only those 32 totals change threads.
// CHECK-LABEL: @scan
// CHECK: tile.scan add {{.*}} tensor<1x4096xf32
// CHECK-NEXT: tile.span_ends {{.*}} -> tensor<1x32xf32
// CHECK-NEXT: tile.relayout
// CHECK-NEXT: tile.scan add {{.*}} tensor<1x32xf32
// CHECK-NOT: tile.relayout
// CHECK: tile.span_starts
// CHECK-NEXT: arith.addf
// CHECK-NEXT: tile.store
func.func @scan(%x: !tile.ptr<f32>, %n: index) {
  %t = tile.load %x[%n] strides(%n, %n) valid(%n, %n) : !tile.ptr<f32>, tensor<1x4096xf32>
  %u = tile.scan add %t along 1 : tensor<1x4096xf32>
  tile.store %u, %x[%n] strides(%n, %n) valid(%n, %n) : !tile.ptr<f32>, tensor<1x4096xf32>
  return
}

// -----

func.func @odd_width(%n: i32) {
  %t = tile.splat %n : (i32) -> tensor<1x48xi32>
  // expected-error @+1 {{needs a width that is a power of two on a GPU, not 48}}
  %u = tile.sort %t : (tensor<1x48xi32>) -> tensor<1x48xi32>
  return
}

// -----

func.func @wider(%t: tensor<2x4xi32>) {
  // expected-error @+1 {{has types that do not go together}}
  %u = tile.sort %t : (tensor<2x4xi32>) -> tensor<2x8xi32>
  return
}

// -----

!t = tensor<1x64xi32,
    #tile.layout<regs(1, 1, 1) by regs(1, 1, 64) lanes(0, 5, 1) warps(5, 1, 32)>>
func.func @two_warps(%t: !t) {
  // expected-error @+1 {{needs a layout in which one warp holds columns that are 32 apart}}
  %u = tile.compare_exchange %t {distance = 32 : i32, reversed = 0 : i32} : (!t) -> !t
  return
}

// -----

func.func @no_layout(%t: tensor<1x64xf32>) {
  // expected-error @+1 {{needs a layout in which warps hold spans in turn}}
  %u = tile.span_ends %t {axis = 1 : i32} : (tensor<1x64xf32>) -> tensor<1x2xf32>
  return
}
