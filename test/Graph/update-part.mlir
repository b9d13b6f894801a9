// RUN: pto-opt %s --split-input-file --verify-diagnostics --pto-graph-pipeline | FileCheck %s

// One row is read and written, and the op that follows reads the cache itself.
// CHECK-LABEL: tile.program
// CHECK-SAME: bytes = 512 :
// CHECK: %[[CACHE:.+]] = tile.buffer 0
// CHECK-NOT: temporary
// CHECK: tile.launch {{.*}}[1] (%{{.+}}, %[[CACHE]])
// CHECK: tile.launch {{.*}} (%[[CACHE]],
!cache = tensor<2048x64xf32>
!row = tensor<1x64xf32>
func.func @append(%cache: !cache, %token: !row) -> !cache {
  %row = tensor.extract_slice %cache[7, 0] [1, 64] [1, 1] : !cache to !row
  %new = graph.update %token into %cache at %row : !row : !row, !cache -> !cache
  %empty = tensor.empty() : !cache
  %y = linalg.exp ins(%new : !cache) outs(%empty : !cache) -> !cache
  return %y : !cache
}

// -----

!cache = tensor<2048x64xf32>
!row = tensor<1x64xf32>
func.func @elsewhere(%cache: !cache, %other: !cache, %token: !row) {
  %row = tensor.extract_slice %other[7, 0] [1, 64] [1, 1] : !cache to !row
  // expected-error @+1 {{part}}
  graph.update %token into %cache at %row : !row : !row, !cache
  return
}
