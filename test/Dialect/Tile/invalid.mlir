// RUN: pto-opt %s --split-input-file --verify-diagnostics

func.func @splat(%a: f32) {
  // expected-error@+1 {{has types that do not go together: 'f32' and 'tensor<2x4xf16>'}}
  %r = tile.splat %a : (f32) -> tensor<2x4xf16>
  return
}

// -----

func.func @iota() {
  // expected-error@+1 {{expects axis 0 or 1, but has 2}}
  %r = tile.iota 2 : tensor<2x4xi32>
  return
}

// -----

func.func @item(%a: tensor<1x1xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.item %a : (tensor<1x1xf32>) -> i32
  return
}

// -----

func.func @broadcast(%a: tensor<2x4xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.broadcast %a : (tensor<2x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @transpose(%a: tensor<2x4xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.transpose %a : (tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @extract(%a: tensor<2x4xf32>, %n: index) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.extract %a, %n, %n : (tensor<2x4xf32>, index, index) -> tensor<2x2xi32>
  return
}

// -----

func.func @reduce_axis(%a: tensor<2x4xf32>) {
  // expected-error@+1 {{expects axis 0 or 1, but has 2}}
  %r = tile.reduce add %a along 2 : tensor<2x4xf32> to tensor<2x1xf32>
  return
}

// -----

func.func @reduce_rows(%a: tensor<2x4xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.reduce add %a along 1 : tensor<2x4xf32> to tensor<1x1xf32>
  return
}
