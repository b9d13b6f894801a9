// RUN: pto-opt %s --tile-plan-workspace | FileCheck %s

!ptr = !tile.ptr<f32>
!piece = tensor<8x64xf32>
#huge = affine_map<() -> (33554432, 1, 0)>

func.func @abs(%x: !ptr, %y: !ptr) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %block = tile.block_id
  %at = arith.muli %block, %c64 : index
  %a = tile.load %x[%at] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
  %b = math.absf %a : !piece
  tile.store %b, %y[%at] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
  return
}

func.func @split(%x: !ptr, %y: !ptr, %partial: !ptr {tile.role = #tile.role<scratch = 100>},
                 %arrived: !tile.ptr<i32> {tile.role = #tile.role<scratch = 4, counter>}) attributes {tile.config = #tile.config<parts = 3>} {
  %c0 = arith.constant 0 : index
  %a = tile.load_scalar %partial[%c0] : !ptr, f32
  %last = tile.arrive %arrived[%c0] of 3 : !tile.ptr<i32>
  return
}

// In a chain, the third temporary takes the place of the first.
// CHECK-LABEL: tile.program
// CHECK-SAME: counters = 0 : i64, workspace = 16384
// CHECK: tile.buffer 1 in 1{{\[}}[[PLACE:[0-9]+]], 8192]
// CHECK: tile.buffer 3 in 3{{\[}}[[PLACE]], 8192]
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %u = tile.buffer 2 in 2[0, 8192] temporary : !ptr
  %v = tile.buffer 3 in 3[0, 8192] temporary : !ptr
  %b = tile.buffer 4 in 4[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) {after = array<i64>} : !ptr, !ptr
  tile.launch @abs[2](%t, %u) {after = array<i64: 0>} : !ptr, !ptr
  tile.launch @abs[2](%u, %v) {after = array<i64: 1>} : !ptr, !ptr
  tile.launch @abs[2](%v, %b) {after = array<i64: 2>} : !ptr, !ptr
}

// One chain is listed after the other, but they may run together.
// CHECK-LABEL: tile.program
// CHECK-SAME: workspace = 16384
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %u = tile.buffer 2 in 2[0, 8192] temporary : !ptr
  %b = tile.buffer 3 in 3[0, 8192] : !ptr
  %c = tile.buffer 4 in 4[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) {after = array<i64>} : !ptr, !ptr
  tile.launch @abs[2](%t, %b) {after = array<i64: 0>} : !ptr, !ptr
  tile.launch @abs[2](%a, %u) {after = array<i64>} : !ptr, !ptr
  tile.launch @abs[2](%u, %c) {after = array<i64: 2>} : !ptr, !ptr
}

// Here the second waits for the first.
// CHECK-LABEL: tile.program
// CHECK-SAME: workspace = 8192
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %u = tile.buffer 2 in 2[0, 8192] temporary : !ptr
  %b = tile.buffer 3 in 3[0, 8192] : !ptr
  %c = tile.buffer 4 in 4[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) {after = array<i64>} : !ptr, !ptr
  tile.launch @abs[2](%t, %b) {after = array<i64: 0>} : !ptr, !ptr
  tile.launch @abs[2](%b, %u) {after = array<i64: 1>} : !ptr, !ptr
  tile.launch @abs[2](%u, %c) {after = array<i64: 2>} : !ptr, !ptr
}

// Views keep their distance.
// CHECK-LABEL: tile.program
// CHECK-SAME: workspace = 8208
// CHECK: tile.buffer 1 in 1[0, 8192]
// CHECK: tile.buffer 2 in 1[16, 8192]
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %view = tile.buffer 2 in 1[16, 8192] temporary : !ptr
  %b = tile.buffer 3 in 3[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) {after = array<i64>} : !ptr, !ptr
  tile.launch @abs[2](%view, %b) {after = array<i64: 0>} : !ptr, !ptr
}

// Six blocks need 600 bytes of scratch. Their counters lie apart.
// CHECK-LABEL: tile.program
// CHECK-SAME: counters = 24 : i64, workspace = 600
// CHECK: %[[PARTIAL:.+]] = tile.buffer {{.*}}[0, 600] temporary :
// CHECK: %[[ARRIVED:.+]] = tile.buffer {{.*}}[0, 24] temporary counter
// CHECK: tile.launch @split[6] (%{{.+}}, %{{.+}}, %[[PARTIAL]], %[[ARRIVED]])
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %b = tile.buffer 1 in 1[0, 8192] : !ptr
  tile.launch @split[2](%a, %b) {after = array<i64>} : !ptr, !ptr
}

// The call makes 128 MB, which is more than the workspace. So the temporaries before it
// have a workspace apart, and so have those after it. Only %kept lives through it.
// CHECK-LABEL: tile.program
// CHECK-SAME: workspace = 33562624
// CHECK: tile.buffer 1 in 1[0, 33554432] temporary {workspace = 1 : i64}
// CHECK: tile.buffer 2 in 2[0, 8192] temporary :
// CHECK: tile.buffer 3 in 3[0, 16777216] temporary {workspace = 2 : i64}
tile.program attributes {ordered} {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %before = tile.buffer 1 in 1[0, 33554432] temporary : !ptr
  %kept = tile.buffer 2 in 2[0, 8192] temporary : !ptr
  %after = tile.buffer 3 in 3[0, 16777216] temporary : !ptr
  tile.launch @abs[2](%a, %before) : !ptr, !ptr
  tile.launch @abs[2](%before, %kept) : !ptr, !ptr
  %made = tile.call "large"(%a) [#huge] : (!ptr) -> !ptr
  tile.launch @abs[2](%kept, %after) : !ptr, !ptr
  tile.launch @abs[2](%after, %made) : !ptr, !ptr
}

// Here most of it lives through the call, and it stays whole.
// CHECK-LABEL: tile.program
// CHECK-NOT: temporary {
tile.program attributes {ordered} {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %before = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %kept = tile.buffer 2 in 2[0, 33554432] temporary : !ptr
  tile.launch @abs[2](%a, %before) : !ptr, !ptr
  tile.launch @abs[2](%before, %kept) : !ptr, !ptr
  %made = tile.call "large"(%a) [#huge] : (!ptr) -> !ptr
  tile.launch @abs[2](%kept, %made) : !ptr, !ptr
}
