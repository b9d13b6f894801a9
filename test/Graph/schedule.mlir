// RUN: pto-opt %s --split-input-file --pto-segment --pto-schedule --cse --canonicalize | FileCheck %s

// Contiguous axes are one, however odd each is.
// CHECK-LABEL: func private @flat_pointwise
// CHECK: tile.load {{.*}} {alignment = 8 : i32} : !tile.ptr<bf16>, tensor<1x
// CHECK: tile.launch @flat_pointwise
!t = tensor<33333x257xbf16>
func.func @flat(%x: !t) -> !t {
  %y = linalg.add ins(%x, %x : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

// The matrix stays aligned, and the vector is shifted to meet it.
// CHECK-LABEL: func private @peeled_pointwise
// CHECK: tile.load {{.*}} {alignment = 8 : i32} : !tile.ptr<bf16>
// CHECK: tile.load {{[^{]*}} : !tile.ptr<bf16>, tensor<1x
// CHECK: tile.store {{.*}} {alignment = 8 : i32}
// CHECK: peels = 1 : i64, persistent = 0 : i64, phases = 8
!t = tensor<3333x4087xbf16>
func.func @peeled(%x: !t, %b: tensor<4087xbf16>) -> !t {
  %wide = linalg.broadcast ins(%b : tensor<4087xbf16>) outs(%x : !t) dimensions = [0]
  %y = linalg.add ins(%x, %wide : !t, !t) outs(%x : !t) -> !t
  return %y : !t
}

// -----

// Both sides of a transpose are contiguous.
// CHECK-LABEL: func private @turned_pointwise
// CHECK: tile.load {{.*}} {alignment = 4 : i32} : !tile.ptr<f32>
// CHECK: tile.transpose
// CHECK: tile.store {{.*}} {alignment = 4 : i32}
func.func @turned(%x: tensor<2048x4096xf32>) -> tensor<4096x2048xf32> {
  %empty = tensor.empty() : tensor<4096x2048xf32>
  %y = linalg.transpose ins(%x : tensor<2048x4096xf32>) outs(%empty : tensor<4096x2048xf32>) permutation = [1, 0]
  return %y : tensor<4096x2048xf32>
}

// -----

// A reshape of a slice splits a loop, and divides nothing.
// CHECK-LABEL: func private @regrouped_pointwise
// CHECK-NOT: tile.load_each
// CHECK: return
func.func @regrouped(%x: tensor<8x100xf32>) -> tensor<512xf32> {
  %part = tensor.extract_slice %x[0, 4] [8, 64] [1, 1] : tensor<8x100xf32> to tensor<8x64xf32>
  %y = tensor.collapse_shape %part [[0, 1]] : tensor<8x64xf32> into tensor<512xf32>
  return %y : tensor<512xf32>
}

// -----

// Blocks share a long sum, and a second kernel folds their parts.
// CHECK-LABEL: label = "long_sum"
// CHECK: tile.launch @long_sum_inner_reduction[
// CHECK: tile.launch @long_sum_inner_reduction_0[
func.func @long_sum(%x: tensor<3000000000xf32>, %start: tensor<f32>) -> tensor<f32> {
  %y = linalg.reduce { arith.addf } ins(%x : tensor<3000000000xf32>) outs(%start : tensor<f32>) dimensions = [0]
  return %y : tensor<f32>
}

// -----

// CHECK-LABEL: label = "empty"
// CHECK-NOT: tile.launch
// CHECK: tile.output
func.func @empty(%x: tensor<0x4xf32>) -> tensor<0x4xf32> {
  %y = linalg.exp ins(%x : tensor<0x4xf32>) outs(%x : tensor<0x4xf32>) -> tensor<0x4xf32>
  return %y : tensor<0x4xf32>
}

// -----

// CHECK-LABEL: label = "alike"
// CHECK-COUNT-2: tile.launch @alike_pointwise[
!v = tensor<64xf32>
func.func @alike(%x: !v, %y: !v) -> (!v, !v) {
  %a = linalg.exp ins(%x : !v) outs(%x : !v) -> !v
  %b = linalg.exp ins(%y : !v) outs(%x : !v) -> !v
  return %a, %b : !v, !v
}

// -----

// Sizes that an op equates are one symbol, and the host checks that.
// CHECK-LABEL: label = "dynamic"
// CHECK-COUNT-2: tile.scalar {{.}} size
// CHECK: tile.require
!v = tensor<?xf32>
func.func @dynamic(%x: !v, %y: !v) -> !v {
  %z = linalg.add ins(%x, %y : !v, !v) outs(%x : !v) -> !v
  return %z : !v
}

// -----

// A body's assertion is checked, though no result depends on it. A rounding
// stays, whatever is fused after it.
// CHECK-LABEL: func private @checked_pointwise
// CHECK: tile.convert {{.*}} tensor<{{.*}}xbf16>
// CHECK: arith.extf
// CHECK: tile.assert {{.*}}, "it is negative"
#same = affine_map<(i) -> (i)>
func.func @checked(%x: tensor<100xf32>) -> tensor<100xf32> {
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
      ins(%x : tensor<100xf32>) outs(%x : tensor<100xf32>) {
  ^body(%a: f32, %out: f32):
    %zero = arith.constant 0.0 : f32
    %holds = arith.cmpf oge, %a, %zero : f32
    cf.assert %holds, "it is negative"
    %narrow = arith.truncf %a fastmath<contract> : f32 to bf16
    %wide = arith.extf %narrow : bf16 to f32
    linalg.yield %wide : f32
  } -> tensor<100xf32>
  return %y : tensor<100xf32>
}

// -----

// Only the product inside a sum's own body may become an FMA.
// CHECK-LABEL: func private @"fused_matrix-vector"
// CHECK-DAG: arith.mulf {{[^<]*}} : tensor
// CHECK-DAG: arith.mulf {{.*}} fastmath<contract>
func.func @fused(%a: tensor<64x256xf32>, %x: tensor<256xf32>, %y: tensor<64xf32>) -> tensor<64xf32> {
  %square = linalg.mul ins(%x, %x : tensor<256xf32>, tensor<256xf32>) outs(%x : tensor<256xf32>) -> tensor<256xf32>
  %z = linalg.matvec ins(%a, %square : tensor<64x256xf32>, tensor<256xf32>) outs(%y : tensor<64xf32>) -> tensor<64xf32>
  return %z : tensor<64xf32>
}

// -----

// The halves of a concatenation are unrolled, so each is one plain store.
// CHECK-LABEL: func private @swapped_pointwise
// CHECK-NOT: arith.select {{.*}} tensor
// CHECK-COUNT-2: tile.store
// CHECK-NEXT: return
!half = tensor<4096x64xf16>
func.func @swapped(%a: !half, %b: !half) -> tensor<4096x128xf16> {
  %y = tensor.concat dim(1) %b, %a : (!half, !half) -> tensor<4096x128xf16>
  return %y : tensor<4096x128xf16>
}

// -----

// Interleaved pairs are stored as one integer.
// CHECK-LABEL: func private @paired_pointwise
// CHECK: tile.store {{.*}} !tile.ptr<i32>
// CHECK-NEXT: return
!one = tensor<1000000x1xf16>
func.func @paired(%a: !one, %b: !one) -> tensor<1000000x2xf16> {
  %y = tensor.concat dim(1) %a, %b : (!one, !one) -> tensor<1000000x2xf16>
  return %y : tensor<1000000x2xf16>
}

// -----

// A cluster holds a long row, and so no loop reads it again.
// CHECK-LABEL: func private @vocabulary_normalisation
// CHECK-SAME: spans_cluster
// CHECK-NOT: scf.for
// CHECK: return
!t = tensor<1024x131072xf32>
func.func @vocabulary(%x: !t) -> !t {
  %y = linalg.softmax dimension(1) ins(%x : !t) outs(%x : !t) -> !t
  return %y : !t
}
