// RUN: pto-opt %s --pto-plan-memrefs=spaces=default | FileCheck %s

func.func private @use(memref<8xf32>)

// CHECK-LABEL: @left_alone
// CHECK-NOT: memref.view
func.func @left_alone(%n: index, %box: memref<memref<8xf32>>, %tag: memref<1xi32>,
                      %far: memref<8xf32, 1>) -> memref<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %returned = memref.alloc() : memref<8xf32>
  %cast = memref.cast %returned : memref<8xf32> to memref<?xf32>
  %passed = memref.alloc() : memref<8xf32>
  func.call @use(%passed) : (memref<8xf32>) -> ()
  %stored = memref.alloc() : memref<8xf32>
  memref.store %stored, %box[] : memref<memref<8xf32>>
  %addressed = memref.alloc() : memref<8xf32>
  %address = memref.extract_aligned_pointer_as_index %addressed : memref<8xf32> -> index
  %sent = memref.alloc() : memref<8xf32>
  memref.dma_start %sent[%c0], %far[%c0], %n, %tag[%c0] : memref<8xf32>, memref<8xf32, 1>, memref<1xi32>
  %dynamic = memref.alloc(%n) : memref<?xf32>
  %last = scf.for %i = %c0 to %n step %c1 iter_args(%old = %passed) -> memref<8xf32> {
    %new = memref.alloc() : memref<8xf32>
    memref.copy %old, %new : memref<8xf32> to memref<8xf32>
    scf.yield %new : memref<8xf32>
  }
  return %cast : memref<?xf32>
}

// A view, a select and a branch each keep their buffer alive.
// CHECK-LABEL: @aliases
// CHECK: %[[ARENA:.*]] = memref.alloc() {alignment = 64 : i64} : memref<256xi8>
// CHECK-NOT: memref.alloc
// CHECK-NOT: memref.dealloc
// CHECK: memref.dealloc %[[ARENA]]
// CHECK-NEXT: return
func.func @aliases(%in: memref<16xf32>, %which: i1, %out: memref<4xf32>) {
  %a = memref.alloc() {alignment = 64} : memref<16xf32>
  %b = memref.alloc() : memref<16xf32>
  %c = memref.alloc() : memref<16xf32>
  memref.copy %in, %a : memref<16xf32> to memref<16xf32>
  memref.copy %in, %b : memref<16xf32> to memref<16xf32>
  memref.copy %in, %c : memref<16xf32> to memref<16xf32>
  %chosen = arith.select %which, %a, %b : memref<16xf32>
  %taken = scf.if %which -> memref<16xf32> {
    scf.yield %chosen : memref<16xf32>
  } else {
    scf.yield %c : memref<16xf32>
  }
  %part = memref.subview %taken[0] [4] [1] : memref<16xf32> to memref<4xf32, strided<[1]>>
  %d = memref.alloc() : memref<16xf32>
  memref.copy %in, %d : memref<16xf32> to memref<16xf32>
  memref.dealloc %d : memref<16xf32>
  memref.copy %part, %out : memref<4xf32, strided<[1]>> to memref<4xf32>
  return
}

// CHECK-LABEL: @each_thread_has_an_arena
// CHECK: scf.forall
// CHECK-NEXT: memref<32xi8>
func.func @each_thread_has_an_arena(%in: memref<8xf32>) {
  scf.forall (%i) in (4) {
    %a = memref.alloc() : memref<8xf32>
    memref.copy %in, %a : memref<8xf32> to memref<8xf32>
    %b = memref.alloc() : memref<8xf32>
    memref.copy %in, %b : memref<8xf32> to memref<8xf32>
  }
  return
}
