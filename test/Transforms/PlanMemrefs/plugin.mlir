// A program that upstream's passes bufferize runs the same with its allocations packed.
// REQUIRES: plugin
// RUN: mlir-opt %s -one-shot-bufferize=bufferize-function-boundaries -buffer-deallocation-pipeline -o %t.before
// RUN: mlir-opt %t.before --load-pass-plugin=%plugin -o %t.after \
// RUN:   --pass-pipeline='builtin.module(pto-plan-memrefs{spaces=default})'
// RUN: FileCheck %s --check-prefix=BEFORE < %t.before
// RUN: FileCheck %s --check-prefix=AFTER < %t.after
// DEFINE: %{lower} = mlir-opt -convert-linalg-to-loops -expand-strided-metadata -lower-affine \
// DEFINE:   -convert-vector-to-scf -convert-scf-to-cf -convert-vector-to-llvm -convert-to-llvm -reconcile-unrealized-casts
// DEFINE: %{run} = mlir-runner -entry-point-result=void -shared-libs=%llvm_lib/libmlir_c_runner_utils.so
// RUN: %{lower} %t.before | %{run} > %t.want
// RUN: %{lower} %t.after | %{run} | diff - %t.want
// RUN: FileCheck %s < %t.want

// BEFORE-COUNT-6: memref.alloc() {{.*}} memref<16x16xi32>
// AFTER: memref.alloc() {{.*}} memref<3072xi8>
// AFTER-NOT: memref.alloc
// CHECK: ( {{-?[1-9][0-9]*}},

!matrix = tensor<16x16xi32>
#same = affine_map<(i, j) -> (i, j)>

func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %zero = arith.constant 0 : i32
  %e0 = tensor.empty() : !matrix
  %x = linalg.generic {indexing_maps = [#same], iterator_types = ["parallel", "parallel"]} outs(%e0 : !matrix) {
  ^bb0(%unused: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %scaled = arith.muli %i, %c3 : index
    %difference = arith.subi %scaled, %j : index
    %value = arith.index_cast %difference : index to i32
    linalg.yield %value : i32
  } -> !matrix
  %e1 = bufferization.alloc_tensor() : !matrix
  %z1 = linalg.fill ins(%zero : i32) outs(%e1 : !matrix) -> !matrix
  %square = linalg.matmul ins(%x, %x : !matrix, !matrix) outs(%z1 : !matrix) -> !matrix
  %e2 = bufferization.alloc_tensor() : !matrix
  %turned = linalg.transpose ins(%square : !matrix) outs(%e2 : !matrix) permutation = [1, 0]
  %total = scf.for %trip = %c0 to %c3 step %c1 iter_args(%sum = %turned) -> !matrix {
    %e3 = bufferization.alloc_tensor() : !matrix
    %flipped = linalg.transpose ins(%sum : !matrix) outs(%e3 : !matrix) permutation = [1, 0]
    %next = linalg.matmul ins(%flipped, %x : !matrix, !matrix) outs(%sum : !matrix) -> !matrix
    scf.yield %next : !matrix
  }
  %e4 = bufferization.alloc_tensor() : !matrix
  %plus = linalg.add ins(%total, %x : !matrix, !matrix) outs(%e4 : !matrix) -> !matrix
  %e5 = bufferization.alloc_tensor() : !matrix
  %result = linalg.sub ins(%plus, %x : !matrix, !matrix) outs(%e5 : !matrix) -> !matrix
  %row = vector.transfer_read %result[%c3, %c0], %zero : !matrix, vector<16xi32>
  vector.print %row : vector<16xi32>
  return
}
