// RUN: pto-opt %s --pto-resolve-target=arch=sm_90 --tile-split-work='blocks=1 multiprocessors=132' --cse \
// RUN:   | FileCheck %s

!in = !tile.ptr<bf16>
!out = !tile.ptr<f32>
!one = tensor<1x1xf32>

// Each of four parts takes one iteration.
// CHECK-LABEL: func.func @independent(
// CHECK-SAME: %y: !tile.ptr<f32>) attributes {tile.config = #tile.config<parts = 4>
// CHECK: %[[PART:.+]] = arith.remui
// CHECK: %[[FIRST:.+]] = arith.muli %[[PART]], %c8192
// CHECK: scf.for %{{.+}} = %[[FIRST]] to %c32768{{.*}} step %c32768
// CHECK-NOT: tile.arrive
func.func @independent(%x: !out, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8192 = arith.constant 8192 : index
  %c32768 = arith.constant 32768 : index
  scf.for %i = %c0 to %c32768 step %c8192 {
    %a = tile.load %x[%i] strides(%c8192, %c1) valid(%c1, %c8192) : !out, tensor<1x8192xf32>
    %top = tile.reduce max %a along 1 : tensor<1x8192xf32> to !one
    %b = tile.broadcast %top : (!one) -> tensor<1x8192xf32>
    %d = arith.subf %a, %b : tensor<1x8192xf32>
    tile.store %d, %y[%i] strides(%c8192, %c1) valid(%c1, %c8192) : !out, tensor<1x8192xf32>
  }
  return
}

// CHECK-LABEL: func.func @the_last_store_wins(
// CHECK-NOT: parts
func.func @the_last_store_wins(%x: !out, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8192 = arith.constant 8192 : index
  %c32768 = arith.constant 32768 : index
  scf.for %i = %c0 to %c32768 step %c8192 {
    %a = tile.load %x[%i] strides(%c8192, %c1) valid(%c1, %c8192) : !out, tensor<1x8192xf32>
    %top = tile.reduce max %a along 1 : tensor<1x8192xf32> to !one
    %b = tile.broadcast %top : (!one) -> tensor<1x8192xf32>
    %d = arith.subf %a, %b : tensor<1x8192xf32>
    tile.store %d, %y[%c0] strides(%c8192, %c1) valid(%c1, %c8192) : !out, tensor<1x8192xf32>
  }
  return
}

// Each of two parts takes two iterations. The last to arrive combines them.
// CHECK-LABEL: func.func @maximum(
// CHECK-SAME: %[[PARTIAL:[^ ]+]]: !tile.ptr<f32> {tile.role = #tile.role<scratch = 4>}
// CHECK-SAME: %[[ARRIVED:[^ ]+]]: !tile.ptr<i32> {tile.role = #tile.role<scratch = 4, counter>}
// CHECK-SAME: parts = 2
// CHECK: %[[OWN:.+]] = scf.for {{.*}} step %c16384 iter_args(%{{.+}} = %start)
// CHECK: tile.store %[[OWN]], %[[PARTIAL]]
// CHECK: %[[LAST:.+]] = tile.arrive %[[ARRIVED]][%{{.+}}] of 2
// CHECK-NEXT: scf.if %[[LAST]]
// CHECK: %[[A:.+]] = tile.load %[[PARTIAL]]
// CHECK: %[[B:.+]] = tile.load %[[PARTIAL]]
// CHECK: %[[ALL:.+]] = arith.maximumf %[[A]], %[[B]]
// CHECK: tile.store %[[ALL]], %y
func.func @maximum(%x: !out, %y: !out, %start: !one) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8192 = arith.constant 8192 : index
  %c32768 = arith.constant 32768 : index
  %total = scf.for %i = %c0 to %c32768 step %c8192 iter_args(%held = %start) -> !one {
    %a = tile.load %x[%i] strides(%c8192, %c1) valid(%c1, %c8192) : !out, tensor<1x8192xf32>
    %part = tile.reduce max %a along 1 : tensor<1x8192xf32> to !one
    %next = arith.maximumf %held, %part : !one
    scf.yield %next : !one
  }
  tile.store %total, %y[%c0] strides(%c1, %c1) valid(%c1, %c1) : !out, !one
  return
}

// CHECK-LABEL: func.func @order_matters(
// CHECK-NOT: parts
func.func @order_matters(%x: !out, %y: !out, %start: !one) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8192 = arith.constant 8192 : index
  %c32768 = arith.constant 32768 : index
  %total = scf.for %i = %c0 to %c32768 step %c8192 iter_args(%held = %start) -> !one {
    %a = tile.load %x[%i] strides(%c8192, %c1) valid(%c1, %c8192) : !out, tensor<1x8192xf32>
    %part = tile.reduce max %a along 1 : tensor<1x8192xf32> to !one
    %next = arith.subf %held, %part : !one
    scf.yield %next : !one
  }
  tile.store %total, %y[%c0] strides(%c1, %c1) valid(%c1, %c1) : !out, !one
  return
}

// Every part would repeat it.
// CHECK-LABEL: func.func @a_store_before_the_loop(
// CHECK-NOT: parts
func.func @a_store_before_the_loop(%x: !out, %y: !out, %start: !one) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8192 = arith.constant 8192 : index
  %c32768 = arith.constant 32768 : index
  tile.store %start, %y[%c1] strides(%c1, %c1) valid(%c1, %c1) : !out, !one
  %total = scf.for %i = %c0 to %c32768 step %c8192 iter_args(%held = %start) -> !one {
    %a = tile.load %x[%i] strides(%c8192, %c1) valid(%c1, %c8192) : !out, tensor<1x8192xf32>
    %part = tile.reduce max %a along 1 : tensor<1x8192xf32> to !one
    %next = arith.maximumf %held, %part : !one
    scf.yield %next : !one
  }
  tile.store %total, %y[%c0] strides(%c1, %c1) valid(%c1, %c1) : !out, !one
  return
}

// Only the first part starts from the addend.
// CHECK-LABEL: func.func @addend(
// CHECK-SAME: {tile.role = #tile.role<scratch = 4096>}
// CHECK: %[[PART:.+]] = arith.remui
// CHECK: %[[GIVEN:.+]] = tile.load %z
// CHECK: %[[IS_FIRST:.+]] = arith.cmpi slt, %[[PART]], %c1
// CHECK: %[[START:.+]] = arith.select %[[IS_FIRST]], %[[GIVEN]]
// CHECK: scf.for {{.*}} iter_args(%{{.+}} = %[[START]])
// CHECK: tile.arrive
// CHECK: arith.addf
func.func @addend(%x: !in, %w: !in, %y: !out, %z: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c16384 = arith.constant 16384 : index
  %start = tile.load %z[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  %total = scf.for %k = %c0 to %c16384 step %c128 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %at = arith.muli %k, %c64 : index
    %a = tile.load %x[%k] strides(%c16384, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
    %b = tile.load %w[%at] strides(%c64, %c1) valid(%c128, %c64) : !in, tensor<128x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x128xbf16>, tensor<128x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}

// CHECK-LABEL: func.func @aliased(
// CHECK-NOT: parts
func.func @aliased(%x: !in, %w: !in, %y: !out) attributes {tile.guarantees = #tile.guarantees<aliased>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c64 = arith.constant 64 : index
  %c128 = arith.constant 128 : index
  %c16384 = arith.constant 16384 : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> tensor<16x64xf32>
  %total = scf.for %k = %c0 to %c16384 step %c128 iter_args(%sum = %start) -> tensor<16x64xf32> {
    %at = arith.muli %k, %c64 : index
    %a = tile.load %x[%k] strides(%c16384, %c1) valid(%c16, %c128) : !in, tensor<16x128xbf16>
    %b = tile.load %w[%at] strides(%c64, %c1) valid(%c128, %c64) : !in, tensor<128x64xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x128xbf16>, tensor<128x64xbf16>, tensor<16x64xf32>) -> tensor<16x64xf32>
    scf.yield %next : tensor<16x64xf32>
  }
  tile.store %total, %y[%c0] strides(%c64, %c1) valid(%c16, %c64) : !out, tensor<16x64xf32>
  return
}
