// RUN: pto-opt %s --tile-order-launches | FileCheck %s

!ptr = !tile.ptr<f32>
!piece = tensor<8x64xf32>

// Two blocks take the first 512 bytes of eight rows of 1024.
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

// A read waits for a write, and a write for both. Two reads do not wait.
// CHECK-LABEL: tile.program
// CHECK: tile.launch {{.*}}after = array<i64>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64: 0>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64: 1, 0>
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %b = tile.buffer 1 in 1[0, 8192] : !ptr
  %c = tile.buffer 2 in 2[0, 8192] : !ptr
  %d = tile.buffer 3 in 3[0, 8192] : !ptr
  %e = tile.buffer 4 in 4[0, 8192] : !ptr
  tile.launch @abs[2](%a, %b) : !ptr, !ptr
  tile.launch @abs[2](%a, %c) : !ptr, !ptr
  tile.launch @abs[2](%b, %d) : !ptr, !ptr
  tile.launch @abs[2](%e, %a) : !ptr, !ptr
}

// The last launch needs the first, but the second has waited for that.
// CHECK-LABEL: tile.program
// CHECK: tile.launch {{.*}}after = array<i64>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64: 0>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64: 1>
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %b = tile.buffer 1 in 1[0, 8192] : !ptr
  %c = tile.buffer 2 in 2[0, 8192] : !ptr
  tile.launch @abs[2](%a, %b) : !ptr, !ptr
  tile.launch @abs[2](%b, %c) : !ptr, !ptr
  tile.launch @abs[2](%c, %b) : !ptr, !ptr
}

// The left and the right of a matrix are apart. Its middle meets both.
// CHECK-LABEL: tile.program
// CHECK: tile.launch {{.*}}after = array<i64>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64: 1, 0>
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %left = tile.buffer 1 in 1[0, 7680] : !ptr
  %right = tile.buffer 2 in 1[512, 7680] : !ptr
  %middle = tile.buffer 3 in 1[256, 7680] : !ptr
  tile.launch @abs[2](%a, %left) : !ptr, !ptr
  tile.launch @abs[2](%a, %right) : !ptr, !ptr
  tile.launch @abs[2](%a, %middle) : !ptr, !ptr
}

// These columns run on into the next row.
// CHECK-LABEL: tile.program
// CHECK: tile.launch {{.*}}after = array<i64>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64: 0>
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %left = tile.buffer 1 in 1[0, 7680] : !ptr
  %late = tile.buffer 2 in 1[516, 7680] : !ptr
  tile.launch @abs[2](%a, %left) : !ptr, !ptr
  tile.launch @abs[2](%a, %late) : !ptr, !ptr
}

// Only the rows that the kernel reaches count, and not all of its buffer.
// CHECK-LABEL: tile.program
// CHECK: tile.launch {{.*}}after = array<i64>
// CHECK-NEXT: tile.launch {{.*}}after = array<i64>
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %top = tile.buffer 1 in 1[0, 16384] : !ptr
  %bottom = tile.buffer 2 in 1[8192, 8192] : !ptr
  tile.launch @abs[2](%a, %top) : !ptr, !ptr
  tile.launch @abs[2](%a, %bottom) : !ptr, !ptr
}
