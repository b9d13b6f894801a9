// RUN: pto-opt %s --tile-kernel-pipeline=multiprocessors=5 | FileCheck %s

!ptr = !tile.ptr<bf16>
!operand = tensor<128x64xbf16>
!sums = tensor<128x128xf32>
!result = tensor<128x128xbf16>

// Five multiprocessors hold two clusters. Only the right operand is the same in both blocks of one.
// A slot is released once the next matmul has been started.
// CHECK-LABEL: func.func @many_tiles(
// CHECK-SAME: persistent = 4
// CHECK: %[[STORES:.+]] = tile.store_ring 2 for 8
// CHECK: %[[A:.+]] = tile.ring 6 of 16384 at {{[0-9]+$}}
// CHECK: %[[B:.+]] = tile.ring 6 of 16384 at {{[0-9]+}} {multicast}
// CHECK: tile.warp_specialize
// CHECK-COUNT-2: tile.fill
// CHECK: %[[FIRST:.+]] = tile.block_id
// CHECK: %[[COUNT:.+]] = tile.num_blocks
// CHECK: scf.for %{{.*}} = %[[FIRST]] to %[[COUNT]] step %c4
// CHECK: %[[TOTAL:.+]] = scf.for %[[K:[a-z0-9]+]] =
// CHECK: tile.mma {{.*}}async
// CHECK-NEXT: tile.mma_wait {pending = 1
// CHECK-NEXT: %[[IS_LATER:.+]] = arith.cmpi sgt, %[[K]], %c0
// CHECK-NEXT: tile.release %[[A]] if %[[IS_LATER]]
// CHECK-NEXT: tile.release %[[B]] if %[[IS_LATER]]
// CHECK: tile.mma_wait %[[TOTAL]] {{.*}}pending = 0
// CHECK-COUNT-2: tile.release
// CHECK-NOT: tile.barrier
// CHECK: tile.store_async {{.*}} through %[[STORES]]
func.func @many_tiles(%x: !ptr, %w: !ptr, %y: !ptr) attributes {
    tile.guarantees = #tile.guarantees<blocks = 8>, tile.config = #tile.config<cluster = 2>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %height = arith.constant 524288 : index
  %block = tile.block_id
  %pair = arith.divui %block, %c2 : index
  %own = arith.muli %block, %height : index
  %common = arith.muli %pair, %height : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> !sums
  %total = scf.for %k = %c0 to %c4096 step %c64 iter_args(%sum = %start) -> !sums {
    %left = arith.addi %own, %k : index
    %right = arith.addi %common, %k : index
    %a = tile.load %x[%left] strides(%c4096, %c1) valid(%c128, %c64) : !ptr, !operand
    %b = tile.load %w[%right] strides(%c4096, %c1) valid(%c128, %c64) : !ptr, !operand
    %t = tile.transpose %b : (!operand) -> tensor<64x128xbf16>
    %next = tile.dot %a, %t, %sum : (!operand, tensor<64x128xbf16>, !sums) -> !sums
    scf.yield %next : !sums
  }
  %result = arith.truncf %total : !sums to !result
  tile.store %result, %y[%own] strides(%c4096, %c1) valid(%c128, %c128) : !ptr, !result
  return
}

// Later blocks take longer, so the hardware deals them out. What is read again is stored at once.
// CHECK-LABEL: func.func @uneven_tiles(
// CHECK-NOT: {{persistent|multicast|store_async}}
// CHECK: return
func.func @uneven_tiles(%x: !ptr, %w: !ptr, %y: !ptr) attributes {
    tile.guarantees = #tile.guarantees<blocks = 8>, tile.config = #tile.config<cluster = 2>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %height = arith.constant 524288 : index
  %block = tile.block_id
  %pair = arith.divui %block, %c2 : index
  %own = arith.muli %block, %height : index
  %common = arith.muli %pair, %height : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> !sums
  %total = scf.for %k = %c0 to %own step %c64 iter_args(%sum = %start) -> !sums {
    %left = arith.addi %own, %k : index
    %right = arith.addi %common, %k : index
    %a = tile.load %x[%left] strides(%c4096, %c1) valid(%c128, %c64) : !ptr, !operand
    %b = tile.load %w[%right] strides(%c4096, %c1) valid(%c128, %c64) : !ptr, !operand
    %t = tile.transpose %b : (!operand) -> tensor<64x128xbf16>
    %next = tile.dot %a, %t, %sum : (!operand, tensor<64x128xbf16>, !sums) -> !sums
    scf.yield %next : !sums
  }
  %result = arith.truncf %total : !sums to !result
  tile.store %result, %y[%own] strides(%c4096, %c1) valid(%c128, %c128) : !ptr, !result
  %again = tile.load %y[%own] strides(%c4096, %c1) valid(%c128, %c128) : !ptr, !result
  tile.store %again, %y[%common] strides(%c4096, %c1) valid(%c128, %c128) : !ptr, !result
  return
}
