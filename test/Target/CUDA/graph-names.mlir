// RUN: ptoas %s --pto-arch=sm_90 -o - | FileCheck %s --implicit-check-not='#error'

// Keywords, the launcher's own names and stray text all become plain identifiers.

// CHECK: static TW_FN void int______error_y_block0(
// CHECK: static cudaError_t int______error_y_launch(
// CHECK: extern "C" cudaError_t int______error_launch(float * class_0, float * stream_1, float result0_2, float device___3, float v_4, float * result0, cudaStream_t stream)
// CHECK: error = int______error_y_launch(int(1), class_0, stream_1, result0, stream)
!t = tensor<4xf32>
func.func @"int*/\22\5C\0A#error"(%class: !t, %stream: !t, %result0: f32, %__device__: f32, %0: f32) -> !t {
  %y = linalg.add ins(%class, %stream : !t, !t) outs(%class : !t) -> !t loc("*/\22\0A#error")
  return %y : !t
}

// CHECK: extern "C" cudaError_t _3d_launch(float * threadidx_0, float * result0,
func.func @"3d"(%threadIdx: !t) -> !t {
  return %threadIdx : !t
}
