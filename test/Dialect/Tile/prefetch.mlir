// RUN: pto-opt %s --tile-prefetch | FileCheck %s

// The window that the loop writes is not loaded early.
// CHECK-LABEL: @ahead
// CHECK: %[[FIRST:.*]] = tile.load %x[
// CHECK: scf.for {{.*}} iter_args(%[[TILE:.*]] = %[[FIRST]])
// CHECK:   %[[NEXT:.*]] = tile.load %x[
// CHECK:   %[[OLD:.*]] = tile.load %y[
// CHECK:   arith.addf %[[TILE]], %[[OLD]]
// CHECK:   scf.yield %[[NEXT]]
func.func @ahead(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>, %n: index)
    attributes {tile.config = #tile.config<prefetch>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  scf.for %i = %c0 to %n step %c32 {
    %a = tile.load %x[%i] strides(%c0, %c1) valid(%c1, %c32) from(%c0, %c0) within(%c0, %n) : !tile.ptr<f32>, tensor<1x32xf32>
    %b = tile.load %y[%c0] strides(%c0, %c1) valid(%c1, %c32) from(%c0, %c0) within(%c0, %c32) : !tile.ptr<f32>, tensor<1x32xf32>
    %sum = arith.addf %a, %b : tensor<1x32xf32>
    tile.store %sum, %y[%c0] strides(%c0, %c1) valid(%c1, %c32) from(%c0, %c0) : !tile.ptr<f32>, tensor<1x32xf32>
  }
  return
}
