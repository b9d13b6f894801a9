// RUN: pto-opt %s --split-input-file --tile-specialize='overlap=true choices=2' | FileCheck %s
// RUN: pto-opt %s --split-input-file --tile-specialize=strides=false \
// RUN:   | FileCheck %s --check-prefix=PLAIN --implicit-check-not=tile.role --implicit-check-not=pdl

!ptr = !tile.ptr<f32>
!piece = tensor<8x64xf32>

// The stride becomes a constant, and the length does not. Nothing writes %x.
// CHECK-NOT: @unused
// CHECK: func.func @{{.+}}(%x: !tile.ptr<f32> {tile.role = #tile.role<constant>}, %y: !tile.ptr<f32>, %stride: index, %cols: index)
// CHECK-SAME: {tile.config = #tile.config<choice = 2>, tile.guarantees = #tile.guarantees<blocks = 2, pdl>}
// CHECK: %[[STRIDE:.+]] = arith.constant 256 : index
// CHECK: tile.load {{.*}} strides(%[[STRIDE]], %c1) valid(%c8, %cols)
// PLAIN: tile.load {{.*}} strides(%stride, %c1) valid(%c8, %cols)
func.func @abs(%x: !ptr, %y: !ptr, %stride: index, %cols: index) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %block = tile.block_id
  %at = arith.muli %block, %c64 : index
  %a = tile.load %x[%at] strides(%stride, %c1) valid(%c8, %cols) : !ptr, !piece
  %b = math.absf %a : !piece
  tile.store %b, %y[%at] strides(%stride, %c1) valid(%c8, %c64) : !ptr, !piece
  return
}

func.func @unused() {
  return
}

tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %b = tile.buffer 1 in 1[0, 8192] : !ptr
  %stride = tile.scalar 2 is 256 : index
  %cols = tile.scalar 3 is 50 : index
  tile.launch @abs[2](%a, %b, %stride, %cols) : !ptr, !ptr, index, index
}

// -----

!ptr = !tile.ptr<f32>
!piece = tensor<8x64xf32>

// The first two launches agree. The third overlaps itself, and the fourth is misaligned.
// PLAIN: func.func @[[BOTH:.+]](%x{{.*}} #tile.guarantees<blocks = 2>
// PLAIN: func.func @[[ALIASED:.+]](%x{{.*}} #tile.guarantees<blocks = 2, aliased>
// PLAIN: func.func @[[UNALIGNED:.+]](%x{{.*}} #tile.guarantees<blocks = 2, unaligned>
// PLAIN-COUNT-2: tile.launch @[[BOTH]][2]
// PLAIN-NEXT: tile.launch @[[ALIASED]][2]
// PLAIN-NEXT: tile.launch @[[UNALIGNED]][2]
func.func @copy(%x: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  scf.for %i = %c0 to %c256 step %c64 {
    %a = tile.load %x[%i] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
    tile.store %a, %y[%i] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
  }
  return
}

tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %next = tile.buffer 1 in 0[8192, 8192] : !ptr
  %across = tile.buffer 2 in 0[4096, 8192] : !ptr
  %odd = tile.buffer 3 in 1[4, 8192] : !ptr
  tile.launch @copy[2](%a, %next) : !ptr, !ptr
  tile.launch @copy[2](%next, %a) : !ptr, !ptr
  tile.launch @copy[2](%a, %across) : !ptr, !ptr
  tile.launch @copy[2](%odd, %a) : !ptr, !ptr
}
