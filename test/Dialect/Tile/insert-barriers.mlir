// RUN: pto-opt %s --tile-insert-barriers | FileCheck %s

#view = #tile.view<0 + [1, 1, 256, 4] by [64, 1, 4, 4] of 4>
!row = tensor<1x64xf32>
!bytes = !tile.shared<256>

// A buffer that shares bytes with one that has been read waits for its readers.
// CHECK-LABEL: @k5_merged_shared_memory
// CHECK: tile.write_shared
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.read_shared
// CHECK-NEXT: tile.write_shared
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.write_shared
func.func @k5_merged_shared_memory() {
  %v = tile.undef : !row
  %a = tile.alloc_shared at 0 : !bytes
  %disjoint = tile.alloc_shared at 512 : !bytes
  %overlapping = tile.alloc_shared at 128 : !bytes
  tile.write_shared %a, %v {view = #view} : (!bytes, !row) -> ()
  %r = tile.read_shared %a {view = #view} : (!bytes) -> !row
  tile.write_shared %disjoint, %r {view = #view} : (!bytes, !row) -> ()
  tile.write_shared %overlapping, %r {view = #view} : (!bytes, !row) -> ()
  return
}

// CHECK-LABEL: @k5_across_a_back_edge
// CHECK: scf.for
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.write_shared
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.read_shared
func.func @k5_across_a_back_edge(%from: index, %to: index, %step: index) {
  %v = tile.undef : !row
  %a = tile.alloc_shared at 0 : !bytes
  scf.for %i = %from to %to step %step {
    tile.write_shared %a, %v {view = #view} : (!bytes, !row) -> ()
    %r = tile.read_shared %a {view = #view} : (!bytes) -> !row
  }
  return
}

// Only the threads that hold 48 of the columns write, and then each reads its neighbour's. No
// branch depends on the thread, so all reach the barrier, also if the loop never runs.
// CHECK-LABEL: @k7_some_threads_write
// CHECK: tile.write_shared
// CHECK-NEXT: scf.for
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.read_shared
// CHECK-NEXT: {{^ *[}]$}}
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.read_shared
func.func @k7_some_threads_write(%trips: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c48 = arith.constant 48 : index
  %v = tile.undef : !row
  %a = tile.alloc_shared at 0 : !bytes
  tile.write_shared %a, %v, %c0, %c0, %c1, %c48 {view = #view}
      : (!bytes, !row, index, index, index, index) -> ()
  scf.for %i = %c0 to %trips step %c1 {
    %r = tile.read_shared %a, %c0, %c1 {view = #view} : (!bytes, index, index) -> !row
  }
  %last = tile.read_shared %a, %c0, %c1 {view = #view} : (!bytes, index, index) -> !row
  return
}

// A copy reads global memory until its wait, whatever barriers come between.
// CHECK-LABEL: @store_after_copy
// CHECK: tile.commit
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.wait
// CHECK-NEXT: tile.barrier
// CHECK-NEXT: tile.store
func.func @store_after_copy(%x: !tile.ptr<f32>, %y: !tile.ptr<f32>, %t: !row, %n: index, %on: i1) {
  %a = tile.alloc_shared at 0 : !bytes
  tile.copy_async %x[%n] strides(%n, %n) valid(%n, %n) to %a if %on {view = #view}
      : !tile.ptr<f32>, !bytes
  tile.commit
  tile.barrier
  tile.wait %a {pending = 0 : i32} : (!bytes) -> ()
  tile.store %t, %y[%n] strides(%n, %n) valid(%n, %n) : !tile.ptr<f32>, !row
  return
}
