// RUN: pto-opt %s --pto-segment --split-input-file --verify-diagnostics | FileCheck %s

!scores = tensor<8x1000xf32>
!result = tensor<8x64xf32>

// CHECK-LABEL: @prologue_and_epilogue
// CHECK: linalg.tanh {graph.segment = 0
// CHECK: graph.attend {{.*}}graph.segment = 0
// CHECK: linalg.exp {graph.segment = 0
func.func @prologue_and_epilogue(%x: !scores, %v: tensor<1000x64xf16>) -> !result {
  %capped = linalg.tanh ins(%x : !scores) outs(%x : !scores) -> !scores
  %o = graph.attend %capped, %v : (!scores, tensor<1000x64xf16>) -> !result
  %y = linalg.exp ins(%o : !result) outs(%o : !result) -> !result
  return %y : !result
}

// -----

func.func @ranks(%x: tensor<2x8x9xf32>, %v: tensor<9x4xf16>) -> tensor<2x8x4xf32> {
  // expected-error @+1 {{needs matrices that all have the same batch axes}}
  %y = graph.attend %x, %v : (tensor<2x8x9xf32>, tensor<9x4xf16>) -> tensor<2x8x4xf32>
  return %y : tensor<2x8x4xf32>
}

// -----

func.func @spans(%x: tensor<8x9xf32>, %v: tensor<9x4xf16>, %s: tensor<8x2xi32>) -> tensor<8x4xf32> {
  // expected-error @+1 {{needs spans of 4 positions}}
  %y = graph.attend %x, %v masked(%x, %s)
      : (tensor<8x9xf32>, tensor<9x4xf16>, tensor<8x9xf32>, tensor<8x2xi32>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}

// -----

func.func @keys(%x: tensor<8x9xf32>, %v: tensor<7x4xf16>) -> tensor<8x4xf32> {
  // expected-error @+1 {{has operands whose sizes differ}}
  %y = graph.attend %x, %v : (tensor<8x9xf32>, tensor<7x4xf16>) -> tensor<8x4xf32>
  return %y : tensor<8x4xf32>
}
