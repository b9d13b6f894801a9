// RUN: pto-opt %s --pto-segment=arch=cpu --pto-schedule=arch=cpu | FileCheck %s

// Its 2^64 iterations read 2^35 + 2^34 bytes, and write 2^34.
// CHECK: bytes = 68719476736 :
!long = tensor<8589934592xf32>
!t = tensor<4294967296xf32>
func.func @window(%x: !long, %w: !t) -> !t {
  %zero = arith.constant dense<0.0> : !t
  %y = linalg.conv_1d ins(%x, %w : !long, !t) outs(%zero : !t) -> !t
  return %y : !t
}
