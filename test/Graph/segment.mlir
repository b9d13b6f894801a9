// RUN: pto-opt %s --pto-segment | FileCheck %s

!v = tensor<1024xf32>
!m = tensor<64x64xf32>

// CHECK-LABEL: @siblings_share_a_read
// CHECK-SAME: segment_set forces a cut
// CHECK: linalg.exp {graph.segment = 0
// CHECK: linalg.abs {graph.segment = 0
// CHECK: graph.segment_set %x {graph.segment = 1
func.func @siblings_share_a_read(%x: !v) -> (!v, !v, !v) {
  %a = linalg.exp ins(%x : !v) outs(%x : !v) -> !v
  %b = linalg.abs ins(%x : !v) outs(%x : !v) -> !v
  %c = graph.segment_set %x : !v
  return %a, %b, %c : !v, !v, !v
}

// CHECK-LABEL: @a_boundary_joins_its_producer
// CHECK: linalg.exp {graph.segment = 0
// CHECK: graph.segment_set {{.*}}graph.segment = 0
// CHECK: linalg.abs {graph.segment = 1
func.func @a_boundary_joins_its_producer(%x: !v) -> !v {
  %a = linalg.exp ins(%x : !v) outs(%x : !v) -> !v
  %b = graph.segment_set %a : !v
  %c = linalg.abs ins(%b : !v) outs(%x : !v) -> !v
  return %c : !v
}

// CHECK-LABEL: @strangers_stay_apart
// CHECK: linalg.exp {graph.segment = 0
// CHECK: linalg.exp {graph.segment = 1
func.func @strangers_stay_apart(%x: !v, %y: !v) -> (!v, !v) {
  %a = linalg.exp ins(%x : !v) outs(%x : !v) -> !v
  %b = linalg.exp ins(%y : !v) outs(%x : !v) -> !v
  return %a, %b : !v, !v
}

// CHECK-LABEL: @k14_no_cycle
// CHECK-SAME: another segment must run between them
// CHECK: linalg.exp {graph.segment = 0
// CHECK: graph.opaque {{.*}}graph.segment = 1
// CHECK: linalg.add {graph.segment = 2
func.func @k14_no_cycle(%x: !v) -> !v {
  %a = linalg.exp ins(%x : !v) outs(%x : !v) -> !v
  %m = graph.opaque "m"(%a) : (!v) -> !v
  %b = linalg.add ins(%x, %m : !v, !v) outs(%x : !v) -> !v
  return %b : !v
}

// The a's share x, and the b's share y. Only one pair can merge.
// CHECK-LABEL: @k14_legal_alone_and_cyclic_together
// CHECK: linalg.exp {graph.segment = [[A:[0-9]]]
// CHECK: linalg.abs {graph.segment = 0
// CHECK: linalg.add {graph.segment = [[A]]
// CHECK: linalg.mul {graph.segment = 4
func.func @k14_legal_alone_and_cyclic_together(%x: !v, %y: !v) -> (!v, !v) {
  %a1 = linalg.exp ins(%x : !v) outs(%x : !v) -> !v
  %b1 = linalg.abs ins(%y : !v) outs(%x : !v) -> !v
  %p = graph.opaque "p"(%a1) : (!v) -> !v
  %q = graph.opaque "q"(%b1) : (!v) -> !v
  %a2 = linalg.add ins(%x, %q : !v, !v) outs(%x : !v) -> !v
  %b2 = linalg.mul ins(%y, %p : !v, !v) outs(%x : !v) -> !v
  return %a2, %b2 : !v, !v
}

// CHECK-LABEL: @k13_in_place
// CHECK: linalg.exp {graph.segment = 0
// CHECK: graph.update {{.*}}graph.segment = 0
func.func @k13_in_place(%x: !m) {
  %a = linalg.exp ins(%x : !m) outs(%x : !m) -> !m
  graph.update %a into %x : !m, !m
  return
}

// CHECK-LABEL: @k13_not_over_its_own_transpose
// CHECK-SAME: it would overwrite elements that others still read
// CHECK: graph.update {{.*}}graph.segment = 1
func.func @k13_not_over_its_own_transpose(%x: !m) {
  %t = linalg.transpose ins(%x : !m) outs(%x : !m) permutation = [1, 0]
  graph.update %t into %x : !m, !m
  return
}

// CHECK-LABEL: @k13_not_over_a_factor
// CHECK: linalg.matmul {graph.segment = 0
// CHECK: linalg.exp {graph.segment = 0
// CHECK: graph.update {{.*}}graph.segment = 1
func.func @k13_not_over_a_factor(%x: !m, %w: !m, %b: !m) {
  %p = linalg.matmul ins(%x, %w : !m, !m) outs(%b : !m) -> !m
  %y = linalg.exp ins(%p : !m) outs(%x : !m) -> !m
  graph.update %y into %x : !m, !m
  return
}

// CHECK-LABEL: @k13_over_a_residual
// CHECK: graph.update {{.*}}graph.segment = 0
func.func @k13_over_a_residual(%x: !m, %w: !m, %residual: !m) {
  %p = linalg.matmul ins(%x, %w : !m, !m) outs(%residual : !m) -> !m
  graph.update %p into %residual : !m, !m
  return
}

// CHECK-LABEL: @no_epilogue_on_a_partial_sum
// CHECK-SAME: each rank holds only a partial sum
// CHECK: linalg.add {graph.segment = 1
func.func @no_epilogue_on_a_partial_sum(%x: !m, %w: !m, %b: !m) -> !m {
  %zero = arith.constant dense<0.0> : !m
  %p = linalg.matmul {graph.partial} ins(%x, %w : !m, !m) outs(%zero : !m) -> !m
  %y = linalg.add ins(%p, %b : !m, !m) outs(%x : !m) -> !m
  return %y : !m
}

// CHECK-LABEL: @no_prologue
// CHECK-SAME: each block would compute a matmul's operand again
// CHECK: linalg.matmul {graph.segment = 1
func.func @no_prologue(%x: !m, %w: !m, %b: !m) -> !m {
  %e = linalg.exp ins(%x : !m) outs(%x : !m) -> !m
  %p = linalg.matmul ins(%e, %w : !m, !m) outs(%b : !m) -> !m
  return %p : !m
}

// CHECK-LABEL: @a_sum_is_read_where_it_is_made
// CHECK-SAME: do not line up in one nest
// CHECK: linalg.add {graph.segment = 1
func.func @a_sum_is_read_where_it_is_made(%x: !m, %start: tensor<64xf32>) -> !m {
  %s = linalg.reduce { arith.addf } ins(%x : !m) outs(%start : tensor<64xf32>) dimensions = [1]
  %down = linalg.broadcast ins(%s : tensor<64xf32>) outs(%x : !m) dimensions = [0]
  %across = linalg.broadcast ins(%s : tensor<64xf32>) outs(%x : !m) dimensions = [1]
  %y = linalg.add ins(%down, %across : !m, !m) outs(%x : !m) -> !m
  return %y : !m
}
