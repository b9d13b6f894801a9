// RUN: pto-opt %s --pto-resolve-target=arch=sm_90 --tile-fit-steps | FileCheck %s

!in = !tile.ptr<bf16>
!out = !tile.ptr<f32>

// Tiles in registers grow, or shrink, to 8192 elements.
// CHECK-LABEL: func.func @grows(
// CHECK: scf.for %[[I:.+]] = %c0 to %n step %c1024 {
// CHECK: %[[LEFT:.+]] = arith.subi %n, %[[I]]
// CHECK: tile.load %x[%[[I]]] {{.*}} valid(%c8, %[[LEFT]]) {{.*}} tensor<8x1024xf32>
// CHECK: tile.store {{.*}} valid(%c8, %[[LEFT]]) {{.*}} tensor<8x1024xf32>
func.func @grows(%x: !out, %y: !out, %n: index) {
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

// CHECK-LABEL: func.func @shrinks(
// CHECK: scf.for {{.*}} = %c0 to %c8192 step %c1024 {
// CHECK: tile.load {{.*}} valid(%c8, %c1024) {{.*}} tensor<8x1024xf32>
func.func @shrinks(%x: !out, %y: !out, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c4096 = arith.constant 4096 : index
  %c8192 = arith.constant 8192 : index
  %c65536 = arith.constant 65536 : index
  scf.for %i = %c0 to %c8192 step %c4096 {
    %a = tile.load %x[%i] strides(%c65536, %c1) valid(%c8, %c4096) : !out, tensor<8x4096xf32>
    %b = math.absf %a : tensor<8x4096xf32>
    tile.store %b, %y[%i] strides(%c65536, %c1) valid(%c8, %c4096) : !out, tensor<8x4096xf32>
  }
  return
}

// 768 is three times 256.
// CHECK-LABEL: func.func @whole_steps_must_divide(
// CHECK: scf.for {{.*}} = %c0 to %c768 step %c256 {
func.func @whole_steps_must_divide(%x: !out, %y: !out, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c768 = arith.constant 768 : index
  %c65536 = arith.constant 65536 : index
  scf.for %i = %c0 to %c768 step %c64 {
    %a = tile.load %x[%i] strides(%c65536, %c1) valid(%c8, %c64) : !out, tensor<8x64xf32>
    %b = math.absf %a : tensor<8x64xf32>
    tile.store %b, %y[%i] strides(%c65536, %c1) valid(%c8, %c64) : !out, tensor<8x64xf32>
  }
  return
}

// A longer step might pass the end.
// CHECK-LABEL: func.func @whole_steps_of_any_count(
// CHECK: scf.for {{.*}} step %c64 {
func.func @whole_steps_of_any_count(%x: !out, %y: !out, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c65536 = arith.constant 65536 : index
  scf.for %i = %c0 to %n step %c64 {
    %a = tile.load %x[%i] strides(%c65536, %c1) valid(%c8, %c64) : !out, tensor<8x64xf32>
    %b = math.absf %a : tensor<8x64xf32>
    tile.store %b, %y[%i] strides(%c65536, %c1) valid(%c8, %c64) : !out, tensor<8x64xf32>
  }
  return
}

// CHECK-LABEL: func.func @a_sum_for_each_step(
// CHECK: scf.for {{.*}} step %c64 {
func.func @a_sum_for_each_step(%x: !out, %y: !out, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c65536 = arith.constant 65536 : index
  scf.for %i = %c0 to %n step %c64 {
    %left = arith.subi %n, %i : index
    %a = tile.load %x[%i] strides(%c65536, %c1) valid(%c8, %left) : !out, tensor<8x64xf32>
    %sums = tile.reduce add %a along 1 : tensor<8x64xf32> to tensor<8x1xf32>
    %b = tile.broadcast %sums : (tensor<8x1xf32>) -> tensor<8x64xf32>
    tile.store %b, %y[%i] strides(%c65536, %c1) valid(%c8, %left) : !out, tensor<8x64xf32>
  }
  return
}

// CHECK-LABEL: func.func @in_place(
// CHECK: scf.for {{.*}} step %c64 {
func.func @in_place(%x: !out, %y: !out, %n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c65536 = arith.constant 65536 : index
  scf.for %i = %c0 to %n step %c64 {
    %left = arith.subi %n, %i : index
    %a = tile.load %x[%i] strides(%c65536, %c1) valid(%c8, %left) : !out, tensor<8x64xf32>
    %b = math.absf %a : tensor<8x64xf32>
    tile.store %b, %x[%i] strides(%c65536, %c1) valid(%c8, %left) : !out, tensor<8x64xf32>
  }
  return
}

// A step of 512 loads 272 KiB, and one of 128 loads 68 KiB, which fits three times.
// CHECK-LABEL: func.func @factors_shrink(
// CHECK: scf.for {{.*}} = %c0 to %c4096 step %c128
// CHECK: tile.dot {{.*}} (tensor<16x128xbf16>, tensor<128x256xbf16>, tensor<16x256xf32>)
func.func @factors_shrink(%x: !in, %w: !in, %y: !out) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c256 = arith.constant 256 : index
  %c512 = arith.constant 512 : index
  %c4096 = arith.constant 4096 : index
  %zero = arith.constant 0.0 : f32
  %start = tile.splat %zero : (f32) -> tensor<16x256xf32>
  %total = scf.for %k = %c0 to %c4096 step %c512 iter_args(%sum = %start) -> tensor<16x256xf32> {
    %at = arith.muli %k, %c256 : index
    %a = tile.load %x[%k] strides(%c4096, %c1) valid(%c16, %c512) : !in, tensor<16x512xbf16>
    %b = tile.load %w[%at] strides(%c256, %c1) valid(%c512, %c256) : !in, tensor<512x256xbf16>
    %next = tile.dot %a, %b, %sum : (tensor<16x512xbf16>, tensor<512x256xbf16>, tensor<16x256xf32>) -> tensor<16x256xf32>
    scf.yield %next : tensor<16x256xf32>
  }
  tile.store %total, %y[%c0] strides(%c256, %c1) valid(%c16, %c256) : !out, tensor<16x256xf32>
  return
}
