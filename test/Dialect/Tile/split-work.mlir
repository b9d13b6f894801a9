// RUN: pto-opt %s --tile-split-work='blocks=32 multiprocessors=132' --cse | FileCheck %s
// RUN: pto-opt %s --tile-split-work='blocks=400 multiprocessors=132' | FileCheck %s --check-prefix=FULL

// A launch that fills the chip is left alone.
// FULL-NOT: parts

!in = !tile.ptr<bf16>
!out = !tile.ptr<f32>

// The columns of the right operand are cut down to 128 bytes. The left is whole.
// CHECK-LABEL: func.func @matmul(
// CHECK-SAME: parts = 4
// CHECK: %[[ID:.+]] = tile.block_id
// CHECK: %[[PART:.+]] = arith.remui %[[ID]], %c4
// CHECK: %[[BLOCK:.+]] = arith.divui %[[ID]], %c4
// CHECK: %[[FIRST:.+]] = arith.muli %[[BLOCK]], %c256
// CHECK: tile.load {{.*}} tensor<16x128xbf16>
// CHECK: %[[START:.+]] = arith.muli %[[PART]], %c64
// CHECK: %[[LEFT:.+]] = arith.subi %n, %[[START]]
// CHECK: %[[OFFSET:.+]] = arith.addi %[[FIRST]], %[[START]]
// CHECK: tile.load %w[%[[OFFSET]]] {{.*}} valid(%c128, %[[LEFT]]) {{.*}} tensor<128x64xbf16>
// CHECK: tile.store {{.*}} %y[%[[OFFSET]]] {{.*}} tensor<16x64xf32>
func.func @matmul(%x: !in, %w: !in, %y: !out, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %block = tile.block_id
  %first = arith.muli %block, %c256 : index
  %a = tile.load %x[%c0] strides(%c128, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
  %b = tile.load %w[%first] strides(%n, %c1) valid(%c128, %n) : !in, tensor<128x256xbf16>
  %zero = tile.undef : tensor<16x256xf32>
  %c = tile.dot %a, %b, %zero : (tensor<16x128xbf16>, tensor<128x256xbf16>, tensor<16x256xf32>) -> tensor<16x256xf32>
  tile.store %c, %y[%first] strides(%n, %c1) valid(%c16, %c256) : !out, tensor<16x256xf32>
  return
}

// A row's sum ties its columns together, so the rows are cut, in eight. The
// loop's iterations are then dealt out in two.
// CHECK-LABEL: func.func @rows(
// CHECK-SAME: parts = 16
// CHECK: tile.reduce {{.*}} tensor<1x1024xf32> to tensor<1x1xf32>
func.func @rows(%x: !out, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c1024 = arith.constant 1024 : index
  %c4096 = arith.constant 4096 : index
  scf.for %col = %c0 to %c4096 step %c1024 {
    %a = tile.load %x[%col] strides(%c4096, %c1) valid(%c8, %c1024) : !out, tensor<8x1024xf32>
    %sums = tile.reduce add %a along 1 : tensor<8x1024xf32> to tensor<8x1xf32>
    %b = tile.broadcast %sums : (tensor<8x1xf32>) -> tensor<8x1024xf32>
    tile.store %b, %y[%col] strides(%c4096, %c1) valid(%c8, %c1024) : !out, tensor<8x1024xf32>
  }
  return
}

// The second store covers the first from one row and one column on. Two parts
// would race for those elements, whichever way the tile were cut.
// CHECK-LABEL: func.func @overlapping_stores(
// CHECK-NOT: parts
func.func @overlapping_stores(%x: !out, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c1024 = arith.constant 1024 : index
  %c2048 = arith.constant 2048 : index
  %c2049 = arith.constant 2049 : index
  %a = tile.load %x[%c0] strides(%c2048, %c1) valid(%c8, %c1024) : !out, tensor<8x1024xf32>
  tile.store %a, %y[%c0] strides(%c2048, %c1) valid(%c8, %c1024) : !out, tensor<8x1024xf32>
  tile.store %a, %y[%c2049] strides(%c2048, %c1) valid(%c8, %c1024) : !out, tensor<8x1024xf32>
  return
}

// CHECK-LABEL: func.func @reads_what_it_writes(
// CHECK-NOT: parts
func.func @reads_what_it_writes(%x: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c1024 = arith.constant 1024 : index
  %a = tile.load %x[%c1] strides(%c1024, %c1) valid(%c8, %c1024) : !out, tensor<8x1024xf32>
  tile.store %a, %x[%c0] strides(%c1024, %c1) valid(%c8, %c1024) : !out, tensor<8x1024xf32>
  return
}

// Adding a tile to its own transpose makes rows and columns one dimension.
// CHECK-LABEL: func.func @symmetric(
// CHECK-NOT: parts
func.func @symmetric(%x: !out, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  %a = tile.load %x[%c0] strides(%c128, %c1) valid(%c128, %c128) : !out, tensor<128x128xf32>
  %t = tile.transpose %a : (tensor<128x128xf32>) -> tensor<128x128xf32>
  %b = arith.addf %a, %t : tensor<128x128xf32>
  tile.store %b, %y[%c0] strides(%c128, %c1) valid(%c128, %c128) : !out, tensor<128x128xf32>
  return
}
