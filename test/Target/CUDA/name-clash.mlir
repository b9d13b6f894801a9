// RUN: not ptoas %s --pto-arch=sm_90 -o - 2>&1 | FileCheck %s

func.func @a.b(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}

// CHECK: :[[@LINE+1]]:1: error: has the same name in C++ as another kernel
func.func @a_b(%x: tensor<4xf32>) -> tensor<4xf32> {
  return %x : tensor<4xf32>
}
