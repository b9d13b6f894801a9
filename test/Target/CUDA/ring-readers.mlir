// RUN: ptoas %s --pto-arch=sm_90 | FileCheck %s
// RUN: ptoas %s --pto-arch=sm_80 | FileCheck %s --check-prefix=SM80

// A ring's last argument says that threads read its slots themselves. Its producer then
// needs a proxy fence before TMA overwrites one.

#left = affine_map<(m, n, k) -> (m, k)>
#right = affine_map<(m, n, k) -> (n, k)>
#sums = affine_map<(m, n, k) -> (m, n)>

// CHECK-LABEL: static TW_FN void {{.*}}wide{{.*}}_block0(
// CHECK-COUNT-2: tw::Ring<{{[0-9, ]+}}, false>
// CHECK: tw::wgmma<
func.func @wide(%x: tensor<4096x1024xbf16>, %w: tensor<4096x1024xbf16>) -> tensor<4096x4096xf32> {
  %zero = arith.constant dense<0.0> : tensor<4096x4096xf32>
  %y = linalg.contract indexing_maps = [#left, #right, #sums]
      ins(%x, %w : tensor<4096x1024xbf16>, tensor<4096x1024xbf16>)
      outs(%zero : tensor<4096x4096xf32>) -> tensor<4096x4096xf32>
  return %y : tensor<4096x4096xf32>
}

// With few tokens, each thread reads 16 bytes of weights at once, and `mma.sync` takes them
// from its registers.
// CHECK-LABEL: static TW_FN void {{.*}}few{{.*}}_block0(
// CHECK-COUNT-2: tw::Ring<{{[0-9, ]+}}, true>
// CHECK: tw::readShared<View{{[0-9]+}}, 16>
// CHECK: tw::mma<tw::bf16, 16, false, View{{[0-9]+}}>
// SM80-LABEL: static TW_FN void {{.*}}few{{.*}}_block0(
// SM80: tw::readShared<View{{[0-9]+}}, 16>
// SM80: tw::mma<tw::bf16, 16, false, View{{[0-9]+}}>
func.func @few(%x: tensor<8x1024xbf16>, %codes: tensor<16384x1024xi8>) -> tensor<8x16384xf32> {
  %empty = tensor.empty() : tensor<16384x1024xbf16>
  %w = linalg.copy ins(%codes : tensor<16384x1024xi8>)
      outs(%empty : tensor<16384x1024xbf16>) -> tensor<16384x1024xbf16>
  %zero = arith.constant dense<0.0> : tensor<8x16384xf32>
  %y = linalg.contract indexing_maps = [#left, #right, #sums]
      ins(%x, %w : tensor<8x1024xbf16>, tensor<16384x1024xbf16>)
      outs(%zero : tensor<8x16384xf32>) -> tensor<8x16384xf32>
  return %y : tensor<8x16384xf32>
}

// With more, `wgmma` reads the tokens, and only the weights pass through the threads.
// CHECK-LABEL: static TW_FN void {{.*}}more{{.*}}_block0(
// CHECK-DAG: tw::Ring<{{[0-9, ]+}}, false>
// CHECK-DAG: tw::Ring<{{[0-9, ]+}}, true>
// CHECK: tw::wgmma<
func.func @more(%x: tensor<32x1024xbf16>, %codes: tensor<16384x1024xi8>) -> tensor<32x16384xf32> {
  %empty = tensor.empty() : tensor<16384x1024xbf16>
  %w = linalg.copy ins(%codes : tensor<16384x1024xi8>)
      outs(%empty : tensor<16384x1024xbf16>) -> tensor<16384x1024xbf16>
  %zero = arith.constant dense<0.0> : tensor<32x16384xf32>
  %y = linalg.contract indexing_maps = [#left, #right, #sums]
      ins(%x, %w : tensor<32x1024xbf16>, tensor<16384x1024xbf16>)
      outs(%zero : tensor<32x16384xf32>) -> tensor<32x16384xf32>
  return %y : tensor<32x16384xf32>
}
