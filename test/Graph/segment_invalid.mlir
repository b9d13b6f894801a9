// RUN: pto-opt %s --pto-segment --pto-schedule --split-input-file --verify-diagnostics

// expected-error @+1 {{a graph cannot hold a 'tensor<4xcomplex<f32>>'}}
func.func @complex(%x: tensor<4xcomplex<f32>>) {
  return
}

// -----

// expected-error @+1 {{a tensor may span at most 2^56 elements}}
func.func @huge(%x: tensor<4000000000x4000000000x4000000000xf32>) {
  return
}

// -----

// expected-error @+1 {{expected a layout of 1 sizes, 1 strides and an offset}}
func.func @layout(%x: tensor<4xf32> {graph.layout = affine_map<() -> (4, -1, 0)>}) {
  return
}

// -----

// expected-error @+1 {{the layout does not match 'tensor<4xf32>'}}
func.func @other_size(%x: tensor<4xf32> {graph.layout = affine_map<() -> (5, 1, 0)>}) {
  return
}

// -----

// expected-error @+1 {{a graph must have one block}}
func.func private @declared(tensor<4xf32>)

// -----

func.func @unknown(%x: tensor<4xf32>, %v: f32, %i: index) -> tensor<4xf32> {
  // expected-error @+1 {{is not supported in a graph}}
  %y = tensor.insert %v into %x[%i] : tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @no_fold(%x: tensor<4xf32>, %start: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{needs each result to be a sum, product, maximum or minimum}}
  %y = linalg.reduce { arith.subf } ins(%x : tensor<4xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %y : tensor<f32>
}

// -----

func.func @unsized(%x: tensor<4xf32>) -> tensor<?xf32> {
  // expected-error @+1 {{needs a layout, to give its result's sizes}}
  %y = graph.opaque "nonzero"(%x) : (tensor<4xf32>) -> tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @two_devices(%x: tensor<4xf32> {graph.place = "cuda:0"},
                       %y: tensor<4xf32> {graph.place = "cuda:1"}) -> tensor<4xf32> {
  // expected-error @+1 {{an operand is on another device, and must be copied first}}
  %z = linalg.add ins(%x, %y : tensor<4xf32>, tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %z : tensor<4xf32>
}

// -----

func.func @update_of_a_result(%x: tensor<4xf32>) {
  %y = graph.segment_set %x : tensor<4xf32>
  // expected-error @+1 {{can only write into an argument of the function}}
  graph.update %x into %y : tensor<4xf32>, tensor<4xf32>
  return
}

// -----

!t = tensor<100000000000000xf32>
func.func @too_many_blocks(%x: !t) -> !t {
  // expected-error @+1 {{but a grid has at most 2147483647}}
  %y = linalg.exp ins(%x : !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

!t = tensor<4x8xi32>
func.func @softmax_of_integers(%x: !t) -> !t {
  // expected-error @+1 {{must work on tensors of f16, bf16, f32 or f64}}
  %y = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

func.func @odd_scalar(%x: tensor<?xf32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%out : tensor<4xf32>) {
  ^bb0(%a: f32, %unused: f32):
    // expected-error @+1 {{makes a 'f8E4M3FNUZ', but a graph computes only with}}
    %narrow = arith.truncf %a : f32 to f8E4M3FNUZ
    %wide = arith.extf %narrow : f8E4M3FNUZ to f32
    linalg.yield %wide : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @directed_rounding(%x: tensor<?xf32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%out : tensor<4xf32>) {
  ^bb0(%a: f32, %unused: f32):
    // expected-error @+1 {{can only round to the nearest even}}
    %narrow = arith.truncf %a downward : f32 to f16
    %wide = arith.extf %narrow : f16 to f32
    linalg.yield %wide : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

func.func @division_by_zero(%x: tensor<?xf32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{divide only by positive constants}}
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 0)>, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%out : tensor<4xf32>) {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}

// -----

!t = tensor<100000000000000x?xf32>
!sums = tensor<100000000000000xf32>
func.func @too_many_rows_of_any_length(%x: !t, %start: !sums) -> !sums {
  // expected-error @+1 {{but a grid has at most 2147483647}}
  %y = linalg.reduce { arith.addf } ins(%x : !t) outs(%start : !sums) dimensions = [1]
  return %y : !sums
}

// -----

// expected-error @+1 {{a tensor may span at most 2^56 elements}}
func.func @stride_overflows(%x: tensor<?x4000000000x4000000000xf32>) {
  return
}

// -----

func.func @negative_size(%x: tensor<4xf32>) -> tensor<?xf32> {
  %size = arith.constant -5 : index
  // expected-error @+1 {{a size must not be negative, but is -5}}
  %y = tensor.empty(%size) : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @reshape_grows(%x: tensor<4xf32>) -> tensor<?x?xf32> {
  %three = arith.constant 3 : index
  %shape = tensor.from_elements %three, %three : tensor<2xindex>
  // expected-error @+1 {{must keep the number of elements, but changes it by 5}}
  %y = tensor.reshape %x(%shape) : (tensor<4xf32>, tensor<2xindex>) -> tensor<?x?xf32>
  return %y : tensor<?x?xf32>
}

// -----

// The eighth power has 9 terms of 8 atoms, and (9 * 9)^2 is more than 4096.
func.func @long_product(%n: index, %m: index) -> tensor<?xf32> {
  %p1 = arith.addi %n, %m : index
  %p2 = arith.muli %p1, %p1 : index
  %p4 = arith.muli %p2, %p2 : index
  %p8 = arith.muli %p4, %p4 : index
  // expected-error @+1 {{multiplies too many of the graph's sizes}}
  %p16 = arith.muli %p8, %p8 : index
  %y = tensor.empty(%p16) : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

!t = tensor<?x?x?x?x?x?x?x?x?x?x?x?x?xf32>
func.func @many_terms(%n: index, %m: index) -> !t {
  %s = arith.addi %n, %m : index
  // expected-error @+1 {{the product of a tensor's sizes may have at most 4096 terms}}
  %y = tensor.empty(%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) : !t
  return %y : !t
}

// -----

#deep = affine_map<(i) -> (((((((((((((((((((((((((i * 1000 * 3 + 1) mod 1001 * 3 + 1) mod 1003 * 3 + 1) mod 1005 * 3 + 1) mod 1007 * 3 + 1) mod 1009 * 3 + 1) mod 1011 * 3 + 1) mod 1013 * 3 + 1) mod 1015 * 3 + 1) mod 1017 * 3 + 1) mod 1019 * 3 + 1) mod 1021 * 3 + 1) mod 1023 * 3 + 1) mod 1025 * 3 + 1) mod 1027 * 3 + 1) mod 1029 * 3 + 1) mod 1031 * 3 + 1) mod 1033 * 3 + 1) mod 1035 * 3 + 1) mod 1037 * 3 + 1) mod 1039 * 3 + 1) mod 1041 * 3 + 1) mod 1043 * 3 + 1) mod 1045 * 3 + 1) mod 1047)>
func.func @nested_remainders(%x: tensor<?xf32>, %out: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{the kernel would be too large}}
  %y = linalg.generic {indexing_maps = [#deep, affine_map<(i) -> (i)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<?xf32>) outs(%out : tensor<4xf32>) {
  ^bb0(%a: f32, %unused: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return %y : tensor<4xf32>
}
