// RUN: pto-opt %s --pto-segment --split-input-file --verify-diagnostics | FileCheck %s

!t = tensor<8x1000xf32>

// CHECK-LABEL: @scans_of_two_axes
// CHECK-SAME: they scan, sort or reduce along different axes
// CHECK: linalg.exp {graph.segment = 0
// CHECK: graph.scan "add" {{.*}}graph.segment = 0
// CHECK: graph.scan "max" {{.*}}graph.segment = 0
// CHECK: graph.scan "mul" {{.*}}graph.segment = 1
func.func @scans_of_two_axes(%x: !t) -> !t {
  %a = linalg.exp ins(%x : !t) outs(%x : !t) -> !t
  %b = graph.scan "add" %a along 1 : !t
  %c = graph.scan "max" %b along 1 : !t
  %d = graph.scan "mul" %c along 0 : !t
  return %d : !t
}

// -----

func.func @combiner(%x: tensor<4xi32>) -> tensor<4xi32> {
  // expected-error @+1 {{has no combiner 'logaddexp' for 'i32'}}
  %y = graph.scan "logaddexp" %x along 0 : tensor<4xi32>
  return %y : tensor<4xi32>
}

// -----

func.func @axis(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{needs an axis of 'tensor<4xf32>', but has -1}}
  %y = graph.scan "add" %x along -1 : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @keys(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{sorts only i32 and i64, but is given 'f32'}}
  %y = graph.sort %x along 0 : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @more_than_there_are(%x: tensor<4xi32>) -> tensor<5xi32> {
  // expected-error @+1 {{can keep only a static number of the 4 elements}}
  %y = graph.sort %x along 0 : (tensor<4xi32>) -> tensor<5xi32>
  return %y : tensor<5xi32>
}

// -----

func.func @another_axis(%x: tensor<2x4xi32>) -> tensor<1x4xi32> {
  // expected-error @+1 {{may change only the extent of axis 1}}
  %y = graph.sort %x along 1 : (tensor<2x4xi32>) -> tensor<1x4xi32>
  return %y : tensor<1x4xi32>
}

// -----

func.func @no_bound(%x: tensor<?xi32>) -> tensor<?xi32> {
  // expected-error @+1 {{cannot be compiled: a sort's lines must be known to fit on chip}}
  %y = graph.sort %x along 0 : (tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// -----

func.func @starts(%x: tensor<9xf32>, %buckets: tensor<9xi32>, %starts: tensor<4xi32>)
    -> tensor<4xf32> {
  // expected-error @+1 {{has operands whose sizes differ}}
  %y = graph.bucket_sum %x, %buckets, %starts along 0
      : (tensor<9xf32>, tensor<9xi32>, tensor<4xi32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
