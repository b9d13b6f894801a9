// RUN: pto-opt %s --pto-resolve-target=arch=sm_90 -o %t.given
// RUN: pto-opt %t.given --tile-simplify --tile-merge-halves --tile-fit-steps \
// RUN:   --tile-split-work='blocks=1 multiprocessors=132' | diff - %t.given
// RUN: sed 's/<scheduled>/<>/' %t.given | pto-opt --tile-fit-steps \
// RUN:   --tile-split-work='blocks=1 multiprocessors=132' | FileCheck %s

// A scheduler's kernel keeps its tiles and steps. Without the mark, both would change.
// CHECK: parts =
// CHECK-NOT: tensor<8x64xf32>
func.func @copy(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>)
    attributes {tile.config = #tile.config<scheduled>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c8192 = arith.constant 8192 : index
  scf.for %i = %c0 to %c8192 step %c64 {
    %a = tile.load %x[%i] strides(%c8192, %c1) valid(%c8, %c64) : !tile.ptr<f32>, tensor<8x64xf32>
    tile.store %a, %y[%i] strides(%c8192, %c1) valid(%c8, %c64) : !tile.ptr<f32>, tensor<8x64xf32>
  }
  return
}
