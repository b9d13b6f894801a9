// RUN: ptoas %s --pto-arch=sm_90 -o - | FileCheck %s

// The sum of two `i1`s wraps, and as a signed number true is -1.

!t = tensor<64xi1>
#same = affine_map<(i) -> (i)>
#each = {indexing_maps = [#same, #same], iterator_types = ["parallel"]}

// CHECK-LABEL: void sum_z_block0(
// CHECK: = bool({{[a-z_0-9]+}}(i, j) != {{[a-z_0-9]+}}(i, j));
func.func @sum(%x: !t, %y: !t) -> !t {
  %z = linalg.generic #each ins(%x : !t) outs(%y : !t) {
  ^bb0(%a: i1, %b: i1):
    %c = arith.addi %a, %b : i1
    linalg.yield %c : i1
  } -> !t
  return %z : !t
}

// CHECK-LABEL: void larger_z_block0(
// CHECK: = bool({{[a-z_0-9]+}}(i, j) & {{[a-z_0-9]+}}(i, j));
func.func @larger(%x: !t, %y: !t) -> !t {
  %z = linalg.generic #each ins(%x : !t) outs(%y : !t) {
  ^bb0(%a: i1, %b: i1):
    %c = arith.maxsi %a, %b : i1
    linalg.yield %c : i1
  } -> !t
  return %z : !t
}

// CHECK-LABEL: void smaller_z_block0(
// CHECK: = bool({{[a-z_0-9]+}}(i, j) | {{[a-z_0-9]+}}(i, j));
func.func @smaller(%x: !t, %y: !t) -> !t {
  %z = linalg.generic #each ins(%x : !t) outs(%y : !t) {
  ^bb0(%a: i1, %b: i1):
    %c = arith.minsi %a, %b : i1
    linalg.yield %c : i1
  } -> !t
  return %z : !t
}

// CHECK-LABEL: void less_z_block0(
// CHECK: = bool({{[a-z_0-9]+}}(i, j) > {{[a-z_0-9]+}}(i, j));
func.func @less(%x: !t, %y: !t) -> !t {
  %z = linalg.generic #each ins(%x : !t) outs(%y : !t) {
  ^bb0(%a: i1, %b: i1):
    %c = arith.cmpi slt, %a, %b : i1
    linalg.yield %c : i1
  } -> !t
  return %z : !t
}
