// RUN: pto-opt %s -split-input-file --pto-plan-memrefs | FileCheck %s

!shared = memref<64xf32, #gpu.address_space<workgroup>>

// CHECK-LABEL: @in_turn
// CHECK: %[[ARENA:.*]] = memref.alloc() {alignment = 16 : i64} : memref<256xi8, #gpu.address_space<workgroup>>
// CHECK: memref.view %[[ARENA]]
// CHECK: memref.view %[[ARENA]]
// CHECK: memref.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: memref.store
// CHECK-NOT: gpu.barrier
// CHECK: memref.alloc() : memref<64xf32>
func.func @in_turn(%x: f32) -> memref<64xf32> {
  %t = gpu.thread_id x
  %a = memref.alloc() : !shared
  %b = memref.alloc() : !shared
  memref.store %x, %a[%t] : !shared
  %y = memref.load %a[%t] : !shared
  memref.store %y, %b[%t] : !shared
  %z = memref.load %b[%t] : !shared
  %other = memref.alloc() : memref<64xf32>
  memref.store %z, %other[%t] : memref<64xf32>
  return %other : memref<64xf32>
}

// -----

!shared = memref<64xf32, #gpu.address_space<workgroup>>

// Threads take both arms at once, and no barrier can go inside.
// CHECK-LABEL: @divergent
// CHECK: memref<512xi8,
// CHECK-NOT: gpu.barrier
func.func @divergent(%x: f32, %n: index) {
  %t = gpu.thread_id x
  %low = arith.cmpi slt, %t, %n : index
  %a = memref.alloc() : !shared
  %b = memref.alloc() : !shared
  scf.if %low {
    memref.store %x, %a[%t] : !shared
  } else {
    memref.store %x, %b[%t] : !shared
  }
  return
}

// -----

!shared = memref<64xf32, #gpu.address_space<workgroup>>

// The author's barrier serves one way round the loop.
// CHECK-LABEL: @round_a_loop
// CHECK: memref<256xi8,
// CHECK: scf.for
// CHECK-COUNT-2: gpu.barrier
// CHECK-NOT: gpu.barrier
func.func @round_a_loop(%x: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %t = gpu.thread_id x
  scf.for %i = %c0 to %c8 step %c1 {
    %a = memref.alloc() : !shared
    memref.store %x, %a[%t] : !shared
    %y = memref.load %a[%t] : !shared
    gpu.barrier
    %b = memref.alloc() : !shared
    memref.store %y, %b[%t] : !shared
    %z = memref.load %b[%t] : !shared
  }
  return
}
