// RUN: pto-opt %s --pto-resolve-target=arch=sm_90 --tile-assign-layouts --mlir-print-local-scope | FileCheck %s

// The grid is for 2x1536 tiles. The other way up, it would give each thread 768 elements.
// CHECK: arith.mulf {{.*}} tensor<1536x2xf32, #tile.layout<regs(6,
func.func @computed_before_it_is_turned(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>)
    attributes {tile.config = #tile.config<scheduled, threads = 256, grid = [2, 128, 4]>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c1536 = arith.constant 1536 : index
  %a = tile.load %x[%c0] strides(%c2, %c1) valid(%c1536, %c2) : !tile.ptr<f32>, tensor<1536x2xf32>
  %b = arith.mulf %a, %a : tensor<1536x2xf32>
  %c = tile.transpose %b : (tensor<1536x2xf32>) -> tensor<2x1536xf32>
  tile.store %c, %y[%c0] strides(%c1536, %c1) valid(%c2, %c1536) : !tile.ptr<f32>, tensor<2x1536xf32>
  return
}
