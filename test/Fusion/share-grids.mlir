// RUN: pto-opt %s --tile-fuse-launches | FileCheck %s

!ptr = !tile.ptr<f32>

func.func @copy(%x: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = tile.load %x[%c0] strides(%c1, %c1) valid(%c1, %c1) : !ptr, tensor<1x1xf32>
  tile.store %a, %y[%c0] strides(%c1, %c1) valid(%c1, %c1) : !ptr, tensor<1x1xf32>
  return
}

func.func @other(%x: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = tile.load %x[%c0] strides(%c1, %c1) valid(%c1, %c1) : !ptr, tensor<1x1xf32>
  tile.store %a, %y[%c0] strides(%c1, %c1) valid(%c1, %c1) : !ptr, tensor<1x1xf32>
  return
}

// Equal kernels share a grid, however large. The second `@copy` of each pair
// reads what the first wrote.
// CHECK-LABEL: tile.program
// CHECK:      %[[A:.*]] = tile.buffer 0
// CHECK-NEXT: %[[B:.*]] = tile.buffer 1
// CHECK-NEXT: %[[T:.*]] = tile.buffer 0 in 2
// CHECK-NEXT: %[[U:.*]] = tile.buffer 0 in 3
// CHECK-NEXT: tile.grid {
// CHECK-NEXT:   @copy[9000] (%[[A]], %[[T]])
// CHECK-NEXT:   @copy[9000] (%[[B]], %[[U]])
// CHECK-NEXT: }
// CHECK-NEXT: tile.grid {
// CHECK-NEXT:   @copy[9000] (%[[T]], %[[A]])
// CHECK-NEXT:   @copy[9000] (%[[U]], %[[B]])
// CHECK-NEXT: }
tile.program attributes {ordered} {
  %a = tile.buffer 0 in 0[0, 256] : !ptr
  %b = tile.buffer 1 in 1[0, 256] : !ptr
  %t = tile.buffer 0 in 2[0, 256] temporary : !ptr
  tile.launch @copy[9000](%a, %t) : !ptr, !ptr
  tile.launch @copy[9000](%t, %a) : !ptr, !ptr
  %u = tile.buffer 0 in 3[0, 256] temporary : !ptr
  tile.launch @copy[9000](%b, %u) : !ptr, !ptr
  tile.launch @copy[9000](%u, %b) : !ptr, !ptr
}

// Kernels of different ops do only if both are small.
// CHECK-LABEL: tile.program
// CHECK:      tile.grid {
// CHECK-NEXT:   @copy[8]
// CHECK-NEXT:   @copy[7]
// CHECK-NEXT:   @other[6]
// CHECK-NEXT: }
// CHECK-NEXT: tile.launch @other[9000]
tile.program attributes {ordered} {
  %a = tile.buffer 0 in 0[0, 256] : !ptr
  %b = tile.buffer 1 in 1[0, 256] : !ptr
  %c = tile.buffer 2 in 2[0, 256] : !ptr
  %d = tile.buffer 3 in 3[0, 256] : !ptr
  %e = tile.buffer 4 in 4[0, 256] : !ptr
  tile.launch @copy[8](%a, %b) : !ptr, !ptr
  tile.launch @other[9000](%a, %c) : !ptr, !ptr
  tile.launch @other[6](%a, %d) : !ptr, !ptr
  tile.launch @copy[7](%a, %e) : !ptr, !ptr
}

// These stay apart: a write after a read, a launch that fills a large
// temporary, one after a call, and a write to what that call's result may view.
// CHECK-LABEL: tile.program
// CHECK-NOT: tile.grid
tile.program attributes {ordered} {
  %a = tile.buffer 0 in 0[0, 256] : !ptr
  %b = tile.buffer 1 in 1[0, 256] : !ptr
  %c = tile.buffer 2 in 2[0, 256] : !ptr
  %large = tile.buffer 0 in 3[0, 8388608] temporary : !ptr
  %t = tile.buffer 0 in 4[0, 256] temporary : !ptr
  tile.launch @copy[1](%a, %b) : !ptr, !ptr
  tile.launch @copy[1](%c, %a) : !ptr, !ptr
  tile.launch @copy[1](%c, %large) : !ptr, !ptr
  %view = tile.call "view"(%a) [affine_map<() -> (64, 1, 0)>]
      : (!ptr) -> !ptr
  tile.launch @copy[1](%view, %t) : !ptr, !ptr
  tile.launch @copy[1](%c, %a) : !ptr, !ptr
}

// Large launches of the same ops share a grid, unless one has larger tiles.
// CHECK-LABEL: tile.program
// CHECK:      tile.grid {
// CHECK-NEXT:   @copy[9000]
// CHECK-NEXT:   @other[70000] {{.*}}ptr<f32>
// CHECK-NEXT: }
// CHECK-NEXT: tile.launch @wide[80000]
func.func @wide(%x: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %a = tile.load %x[%c0] strides(%c1, %c1) valid(%c1, %c1) : !ptr, tensor<1x8xf32>
  tile.store %a, %y[%c0] strides(%c1, %c1) valid(%c1, %c1) : !ptr, tensor<1x8xf32>
  return
}
tile.program attributes {ordered} {
  %a = tile.buffer 0 in 0[0, 256] : !ptr
  %b = tile.buffer 1 in 1[0, 256] : !ptr
  %c = tile.buffer 2 in 2[0, 256] : !ptr
  %d = tile.buffer 3 in 3[0, 256] : !ptr
  tile.launch @copy[9000](%a, %b) {label = "clone"} : !ptr, !ptr
  tile.launch @wide[80000](%a, %c) {label = "clone"} : !ptr, !ptr
  tile.launch @other[70000](%a, %d) {label = "clone"} : !ptr, !ptr
}
