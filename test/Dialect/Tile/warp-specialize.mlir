// RUN: pto-opt %s --pto-resolve-target=arch=sm_90 --tile-assign-layouts --tile-bufferize --tile-pipeline \
// RUN:   | FileCheck %s
// RUN: pto-opt %s --pto-resolve-target=arch=sm_80 --tile-assign-layouts --tile-bufferize --tile-pipeline \
// RUN:   | FileCheck %s --check-prefix=SM80 --implicit-check-not=tile.warp_specialize

// SM80: tile.copy_async

!in = !tile.ptr<bf16>
!out = !tile.ptr<f32>

// A slot holds one step of its operand, and is released after the matmul.
// CHECK-LABEL: func.func @a_warp_for_each_factor(
// CHECK: %[[A:.+]] = tile.ring {{[0-9]+}} of 4096
// CHECK: %[[B:.+]] = tile.ring {{[0-9]+}} of 16384
// CHECK: tile.warp_specialize
// CHECK-NOT: tile.pdl_wait
// CHECK: scf.for %[[K:.+]] = %c0{{.*}} to %c4096{{.*}} step %c128
// CHECK: tile.fill %x[%[[K]]] {{.*}} to %[[A]] {{.*}}tma
// CHECK: }, {
// CHECK: scf.for
// CHECK: tile.fill %w[{{.*}} to %[[B]] {{.*}}tma
// CHECK: scf.for {{.*}} iter_args
// CHECK-DAG: tile.take %[[A]]
// CHECK-DAG: tile.take %[[B]]
// CHECK: tile.mma
// CHECK-DAG: tile.release %[[A]]
// CHECK-DAG: tile.release %[[B]]
// CHECK: scf.yield
func.func @a_warp_for_each_factor(%x: !in, %w: !in, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> tensor<16x64xf32>
  %total = scf.for %k = %c0 to %c4096 step %c128 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %at = arith.muli %k, %c64 : index
    %a = tile.load %x[%k] strides(%c4096, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
    %b = tile.load %w[%at] strides(%c64, %c1) valid(%c128, %c64) : !in, tensor<128x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x128xbf16>, tensor<128x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}

// CHECK-LABEL: func.func @no_more_slots_than_steps(
// CHECK-COUNT-2: tile.ring 2 of
func.func @no_more_slots_than_steps(%x: !in, %w: !in, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> tensor<16x64xf32>
  %total = scf.for %k = %c0 to %c256 step %c128 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %at = arith.muli %k, %c64 : index
    %a = tile.load %x[%k] strides(%c256, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
    %b = tile.load %w[%at] strides(%c64, %c1) valid(%c128, %c64) : !in, tensor<128x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x128xbf16>, tensor<128x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}

// Rows of 67 elements are misaligned.
// CHECK-LABEL: func.func @rows_that_the_engine_cannot_take(
// CHECK: tile.fill %x{{.*}}tma
// CHECK: tile.fill %w
// CHECK-NOT: tma
func.func @rows_that_the_engine_cannot_take(%x: !in, %w: !in, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c67 = arith.constant 67 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> tensor<16x64xf32>
  %total = scf.for %k = %c0 to %c4096 step %c128 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %at = arith.muli %k, %c67 : index
    %a = tile.load %x[%k] strides(%c4096, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
    %b = tile.load %w[%at] strides(%c67, %c1) valid(%c128, %c64) : !in, tensor<128x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x128xbf16>, tensor<128x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}

// CHECK-LABEL: func.func @unaligned(
// CHECK-NOT: tile.warp_specialize
// CHECK: tile.copy_async
func.func @unaligned(%x: !in, %w: !in, %y: !out) attributes {tile.guarantees = #tile.guarantees<unaligned>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> tensor<16x64xf32>
  %total = scf.for %k = %c0 to %c4096 step %c128 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %at = arith.muli %k, %c64 : index
    %a = tile.load %x[%k] strides(%c4096, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
    %b = tile.load %w[%at] strides(%c64, %c1) valid(%c128, %c64) : !in, tensor<128x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x128xbf16>, tensor<128x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}

// A producer could pass the store.
// CHECK-LABEL: func.func @written_factor(
// CHECK-NOT: tile.fill %x
// CHECK: tile.fill %w
// CHECK-NOT: tile.fill %x
// CHECK: tile.copy_async {{.*}}%x
func.func @written_factor(%x: !in, %w: !in, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> tensor<16x64xf32>
  %any = tile.undef : tensor<1x128xbf16>
  tile.store %any, %x[%c0] strides(%c128, %c1) valid(%c1, %c128) : !in, tensor<1x128xbf16>
  %total = scf.for %k = %c0 to %c4096 step %c128 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %at = arith.muli %k, %c64 : index
    %a = tile.load %x[%k] strides(%c4096, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
    %b = tile.load %w[%at] strides(%c64, %c1) valid(%c128, %c64) : !in, tensor<128x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x128xbf16>, tensor<128x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}

// Only the warp that loads constants runs ahead of the earlier launch.
// CHECK-LABEL: func.func @overlaps(
// CHECK-NEXT: tile.pdl_trigger
// CHECK: tile.warp_specialize
// CHECK: tile.pdl_wait
// CHECK: tile.fill %x
// CHECK-NOT: tile.pdl_wait
// CHECK: tile.fill %w{{.*}}
// CHECK-NEXT: }
// CHECK-NEXT: }
// CHECK-NEXT: tile.pdl_wait
func.func @overlaps(%x: !in, %w: !in {tile.role = #tile.role<constant>}, %y: !out) attributes {tile.guarantees = #tile.guarantees<pdl>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c4096 = arith.constant 4096 : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> tensor<16x64xf32>
  %total = scf.for %k = %c0 to %c4096 step %c128 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %at = arith.muli %k, %c64 : index
    %a = tile.load %x[%k] strides(%c4096, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
    %b = tile.load %w[%at] strides(%c64, %c1) valid(%c128, %c64) : !in, tensor<128x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x128xbf16>, tensor<128x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}

// CHECK-LABEL: func.func @overlaps_without_producers(
// CHECK-NEXT: tile.pdl_trigger
// CHECK-NEXT: tile.pdl_wait
func.func @overlaps_without_producers(%x: !out, %y: !out, %n: index) attributes {tile.guarantees = #tile.guarantees<pdl>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c65536 = arith.constant 65536 : index
  scf.for %i = %c0 to %n step %c64 {
    %left = arith.subi %n, %i : index
    %a = tile.load %x[%i] strides(%c65536, %c1) valid(%c8, %left) : !out, tensor<8x64xf32>
    %b = math.absf %a : tensor<8x64xf32>
    tile.store %b, %y[%i] strides(%c65536, %c1) valid(%c8, %left) : !out, tensor<8x64xf32>
  }
  return
}

// A block's own operand is read once. Another launch writes it, so its start is only prefetched.
// CHECK-LABEL: func.func @prefetches(
// CHECK: }, {
// CHECK: scf.for
// CHECK: tile.fill %w{{.*}} {once, prefetch, tma,
// CHECK: tile.pdl_wait
// CHECK: tile.fill %w{{.*}} {once, tma, view
func.func @prefetches(%x: !in, %w: !in, %y: !out) attributes {tile.guarantees = #tile.guarantees<pdl>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c4096 = arith.constant 4096 : index
  %block = tile.block_id
  %col = arith.muli %block, %c64 : index
  %start = tile.undef : tensor<16x64xf32>
  %total = scf.for %k = %c0 to %c4096 step %c64 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %row = arith.muli %k, %c4096 : index
    %at = arith.addi %row, %col : index
    %a = tile.load %x[%k] strides(%c4096, %c1) valid(%c16, %c64) : !in, tensor<16x64xbf16>
    %b = tile.load %w[%at] strides(%c4096, %c1) valid(%c64, %c64) : !in, tensor<64x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x64xbf16>, tensor<64x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%col] strides(%c4096, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}
