// RUN: pto-opt %s --pto-resolve-target=arch=sm_90 --tile-split-work='blocks=1 multiprocessors=132' \
// RUN:   | FileCheck %s --implicit-check-not=parts

// Each store is one row below the last, and covers seven of its rows. That step is also the tile's
// width, but the iterations can be neither dealt out nor regrouped.
// CHECK: scf.for {{.*}} step %c64
// CHECK: tile.store {{.*}} tensor<8x64xf32>
func.func @sliding(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c65536 = arith.constant 65536 : index
  scf.for %at = %c0 to %c65536 step %c64 {
    %a = tile.load %x[%at] strides(%c65536, %c1) valid(%c8, %c64) : !tile.ptr<f32>, tensor<8x64xf32>
    tile.store %a, %y[%at] strides(%c64, %c1) valid(%c8, %c64) : !tile.ptr<f32>, tensor<8x64xf32>
  }
  return
}

// The valid width counts down, but to an end far beyond the stride.
// CHECK-LABEL: func.func @counting_down(
// CHECK: scf.for {{.*}} step %c64
// CHECK: tile.store {{.*}} tensor<8x64xf32>
func.func @counting_down(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c65536 = arith.constant 65536 : index
  %stride = arith.constant 64 : index
  scf.for %at = %c0 to %c65536 step %c64 {
    %left = arith.subi %c65536, %at : index
    %a = tile.load %x[%at] strides(%c65536, %c1) valid(%c8, %left) : !tile.ptr<f32>, tensor<8x64xf32>
    tile.store %a, %y[%at] strides(%stride, %c1) valid(%c8, %left) : !tile.ptr<f32>, tensor<8x64xf32>
  }
  return
}

// Rows are two tiles apart, so each store covers rows of the last but one.
// CHECK-LABEL: func.func @every_other(
// CHECK: scf.for {{.*}} step %c64
// CHECK: tile.store {{.*}} tensor<8x64xf32>
func.func @every_other(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c65536 = arith.constant 65536 : index
  %stride = arith.constant 128 : index
  scf.for %at = %c0 to %c65536 step %c64 {
    %a = tile.load %x[%at] strides(%c65536, %c1) valid(%c8, %c64) : !tile.ptr<f32>, tensor<8x64xf32>
    tile.store %a, %y[%at] strides(%stride, %c1) valid(%c8, %c64) : !tile.ptr<f32>, tensor<8x64xf32>
  }
  return
}
