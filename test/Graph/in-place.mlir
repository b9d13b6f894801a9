// RUN: pto-opt %s --split-input-file --pto-segment --pto-schedule | FileCheck %s

// The kernel gets one pointer, and the second call a view of the same memory.
// CHECK-LABEL: tile.program
// CHECK: %[[OLD:.+]] = tile.call "first"
// CHECK-NEXT: %[[NEW:.+]] = tile.alloc {{.+}} over %[[OLD]]
// CHECK-NEXT: tile.launch {{.+}} (%[[OLD]])
// CHECK-NEXT: tile.call "second"(%[[NEW]])
!t = tensor<512x512xf32>
func.func @between(%x: !t) -> !t {
  %a = graph.opaque "first"(%x) : (!t) -> !t
  %empty = tensor.empty() : !t
  %b = linalg.exp ins(%a : !t) outs(%empty : !t) -> !t
  %c = graph.opaque "second"(%b) : (!t) -> !t
  return %c : !t
}

// -----

// The first op's result may be the caller's own memory.
// CHECK-LABEL: tile.program
// CHECK-NOT: over %
!t = tensor<512x512xf32>
func.func @view(%x: !t) -> !t {
  %a = graph.opaque "first"(%x) {aliases} : (!t) -> !t
  %empty = tensor.empty() : !t
  %b = linalg.exp ins(%a : !t) outs(%empty : !t) -> !t
  %c = graph.opaque "second"(%b) : (!t) -> !t
  return %c : !t
}

// -----

// Only the donated argument is overwritten.
// CHECK-LABEL: tile.program
// CHECK: %[[KEPT:.+]] = tile.buffer 0
// CHECK: %[[DONATED:.+]] = tile.buffer 1
// CHECK: %[[NEW:.+]] = tile.alloc {{.+}} over %[[DONATED]]
// CHECK: tile.call "next"(%[[NEW]])
!t = tensor<512x512xf32>
func.func @donated(%x: !t, %y: !t {graph.donated}) -> !t {
  %empty = tensor.empty() : !t
  %a = linalg.mul ins(%x, %y : !t, !t) outs(%empty : !t) -> !t
  %b = graph.opaque "next"(%a) : (!t) -> !t
  return %b : !t
}

// -----

// A result that is returned takes only memory that may be.
// CHECK-LABEL: tile.program
// CHECK: %[[RETURNABLE:.+]] = tile.buffer 1
// CHECK: %[[NEW:.+]] = tile.alloc {{.+}} over %[[RETURNABLE]]
// CHECK: tile.output %[[NEW]]
!t = tensor<512x512xf32>
func.func @returned(%x: !t {graph.donated}, %y: !t {graph.donated, graph.returnable}) -> !t {
  %empty = tensor.empty() : !t
  %a = linalg.mul ins(%x, %y : !t, !t) outs(%empty : !t) -> !t
  return %a : !t
}
