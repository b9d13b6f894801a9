// RUN: pto-opt %s --tile-find-constants | FileCheck %s

!ptr = !tile.ptr<f32>
!row = tensor<1x64xf32>

func.func @layer(%w: !ptr, %y: !ptr) attributes {tile.guarantees = #tile.guarantees<pdl>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %a = tile.load %w[%c0] strides(%c64, %c1) valid(%c1, %c64) from(%c0, %c0) within(%c0, %c64)
      {once} : !ptr, !row
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c1, %c64) : !ptr, !row
  return
}

// The first launch is the fence. The last reads what the graph writes.
// CHECK: func.func @[[FENCE:layer_[0-9]+]](%w: !tile.ptr<f32>, %y
// CHECK-NEXT: tile.pdl_wait
// CHECK: func.func @[[EARLY:layer_[0-9]+]](%w: !tile.ptr<f32> {tile.role = #tile.role<constant>}, %y: !tile.ptr<f32>)
// CHECK: tile.launch @[[FENCE]]{{\[}}
// CHECK: tile.launch @[[EARLY]]{{\[}}
// CHECK: tile.launch @layer[1]
tile.program attributes {ordered} {
  %w = tile.buffer 0 in 0[0, 256] : !ptr
  %y = tile.buffer 1 in 1[0, 256] : !ptr
  %z = tile.buffer 2 in 2[0, 256] : !ptr
  tile.launch @layer[1](%w, %y) : !ptr, !ptr
  tile.launch @layer[1](%w, %z) : !ptr, !ptr
  tile.launch @layer[1](%z, %y) : !ptr, !ptr
}
