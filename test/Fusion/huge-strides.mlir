// RUN: pto-opt %s --tile-fuse-launches | FileCheck %s

!ptr = !tile.ptr<f32>
!piece = tensor<8x64xf32>

// The second store covers most of the first, though eight strides come to 2^64.
func.func @twice(%x: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %huge = arith.constant 0x2000000000000000 : index
  %a = tile.load %x[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !piece
  tile.store %a, %y[%c0] strides(%huge, %c1) valid(%c1, %c64) : !ptr, !piece
  tile.store %a, %y[%c1] strides(%huge, %c1) valid(%c1, %c64) : !ptr, !piece
  return
}

func.func @copy(%x: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %huge = arith.constant 0x2000000000000000 : index
  %a = tile.load %x[%c0] strides(%huge, %c1) valid(%c1, %c64) : !ptr, !piece
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c1, %c64) : !ptr, !piece
  return
}

// CHECK-LABEL: tile.program
// CHECK: tile.launch @twice
// CHECK-NEXT: tile.launch @copy
tile.program {
  %a = tile.buffer 0 in 0[0, 2048] : !ptr
  %t = tile.buffer 1 in 1[0, 2048] temporary : !ptr
  %b = tile.buffer 2 in 2[0, 2048] : !ptr
  tile.launch @twice[1](%a, %t) : !ptr, !ptr
  tile.launch @copy[1](%t, %b) : !ptr, !ptr
}
