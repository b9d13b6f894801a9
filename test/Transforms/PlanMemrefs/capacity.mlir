// RUN: pto-opt %s --pto-plan-memrefs='spaces=3 capacity=3=576 reserve=3=64 report=%t.json' | FileCheck %s
// RUN: FileCheck %s --check-prefix=REPORT < %t.json
// RUN: not pto-opt %s --pto-plan-memrefs='spaces=3 capacity=3=560 reserve=3=64' 2>&1 | FileCheck %s --check-prefix=OVER
// RUN: not pto-opt %s --pto-plan-memrefs='capacity=3=1' 2>&1 | FileCheck %s --check-prefix=SIZE
// RUN: not pto-opt %s --pto-plan-memrefs='spaces=vec' 2>&1 | FileCheck %s --check-prefix=SPACE

// CHECK: memref<512xi8, 3>
// REPORT: "reserved": 64
// REPORT-NEXT: "peak": 576
// SIZE: error: bad size '3=1'
// SPACE: error: unknown memory space 'vec'
func.func @copies(%in: memref<64xf32>) {
  %a = memref.alloc() : memref<64xf32, 3>
  %b = memref.alloc() : memref<64xf32, 3>
  memref.copy %in, %a : memref<64xf32> to memref<64xf32, 3>
  // OVER: capacity.mlir:[[@LINE+1]]:3: error: memory space 3 overflow: the tiles live here need 512 bytes, but only 496 bytes are available (560 less 64 reserved)
  memref.copy %a, %b : memref<64xf32, 3> to memref<64xf32, 3>
  return
}
