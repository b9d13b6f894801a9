// RUN: pto-opt %s --tile-fuse-launches | FileCheck %s

!ptr = !tile.ptr<f32>
!piece = tensor<8x64xf32>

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

func.func @neg(%x: !ptr, %y: !ptr) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %block = tile.block_id
  %at = arith.muli %block, %c64 : index
  %a = tile.load %x[%at] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
  %b = arith.negf %a : !piece
  tile.store %b, %y[%at] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
  return
}

// Each block reads the other's piece.
func.func @swap(%x: !ptr, %y: !ptr) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %block = tile.block_id
  %at = arith.muli %block, %c64 : index
  %other = arith.subi %c64, %at : index
  %a = tile.load %x[%other] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
  %b = arith.negf %a : !piece
  tile.store %b, %y[%at] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
  return
}

// A temporary link stays in registers.
// CHECK-LABEL: func.func @fused(
// CHECK: %[[X:.+]] = tile.load
// CHECK-NEXT: %[[ABS:.+]] = math.absf %[[X]]
// CHECK-NEXT: %[[NEG:.+]] = arith.negf %[[ABS]]
// CHECK-NEXT: tile.store %[[NEG]]
// CHECK-NEXT: return
// CHECK-LABEL: tile.program
// CHECK: tile.launch @fused[2] {{.*}}label = "abs+neg"{{.*$}}
// CHECK-NEXT: }
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %b = tile.buffer 2 in 2[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) : !ptr, !ptr
  tile.launch @neg[2](%t, %b) : !ptr, !ptr
}

// The caller's link is stored, but not loaded.
// CHECK-LABEL: func.func @fused
// CHECK: %[[NEG:.+]] = arith.negf
// CHECK-NEXT: tile.store %[[NEG]]
// CHECK-NEXT: math.absf %[[NEG]]
// CHECK-LABEL: tile.program
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %link = tile.buffer 1 in 1[0, 8192] : !ptr
  %b = tile.buffer 2 in 2[0, 8192] : !ptr
  tile.launch @neg[2](%a, %link) : !ptr, !ptr
  tile.launch @abs[2](%link, %b) : !ptr, !ptr
}

// So is a temporary with another reader, which then follows the fused launch.
// CHECK-LABEL: func.func @fused
// CHECK-COUNT-2: tile.store
// CHECK-LABEL: tile.program
// CHECK: tile.launch @fused
// CHECK-NEXT: tile.launch @swap
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %b = tile.buffer 2 in 2[0, 8192] : !ptr
  %c = tile.buffer 3 in 3[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) : !ptr, !ptr
  tile.launch @swap[2](%t, %b) : !ptr, !ptr
  tile.launch @neg[2](%t, %c) : !ptr, !ptr
}

// A block would need what another stored.
// CHECK-LABEL: tile.program
// CHECK: tile.launch @abs
// CHECK-NEXT: tile.launch @swap
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %b = tile.buffer 2 in 2[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) : !ptr, !ptr
  tile.launch @swap[2](%t, %b) : !ptr, !ptr
}

// The consumer reads another view of the link.
// CHECK-LABEL: tile.program
// CHECK: tile.launch @abs
// CHECK-NEXT: tile.launch @neg
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %view = tile.buffer 2 in 1[256, 8192] temporary : !ptr
  %b = tile.buffer 3 in 3[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) : !ptr, !ptr
  tile.launch @neg[2](%view, %b) : !ptr, !ptr
}

// The consumer overwrites the producer's input.
// CHECK-LABEL: tile.program
// CHECK: tile.launch @swap
// CHECK-NEXT: tile.launch @abs
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  tile.launch @swap[2](%a, %t) : !ptr, !ptr
  tile.launch @abs[2](%t, %a) : !ptr, !ptr
}

// The second launch must come between the other two.
// CHECK-LABEL: tile.program
// CHECK: tile.launch @abs
// CHECK-NEXT: tile.launch @swap
// CHECK-NEXT: tile.launch @neg
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %b = tile.buffer 2 in 2[0, 8192] : !ptr
  tile.launch @abs[2](%a, %t) : !ptr, !ptr
  tile.launch @swap[2](%t, %b) : !ptr, !ptr
  tile.launch @neg[2](%t, %b) : !ptr, !ptr
}

// Launches that share an input make one grid, and others do not join it.
// CHECK-LABEL: tile.program
// CHECK: tile.launch @neg
// CHECK-NEXT: tile.grid {
// CHECK-NEXT: tile.launch @abs
// CHECK-NEXT: tile.launch @swap
// CHECK-NEXT: }
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %b = tile.buffer 1 in 1[0, 8192] : !ptr
  %c = tile.buffer 2 in 2[0, 8192] : !ptr
  %d = tile.buffer 3 in 3[0, 8192] : !ptr
  %e = tile.buffer 4 in 4[0, 8192] : !ptr
  tile.launch @abs[2](%a, %b) : !ptr, !ptr
  tile.launch @neg[2](%d, %e) : !ptr, !ptr
  tile.launch @swap[2](%a, %c) : !ptr, !ptr
}
