// RUN: pto-opt %s --split-input-file --tile-fuse-launches | FileCheck %s

!ptr = !tile.ptr<f32>
!piece = tensor<8x64xf32>
!column = tensor<8x1xf32>

func.func @produce(%x: !ptr, %s: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  scf.for %i = %c0 to %c256 step %c128 {
    %a = tile.load %x[%i] strides(%c256, %c1) valid(%c8, %c128) : !ptr, tensor<8x128xf32>
    %b = arith.negf %a : tensor<8x128xf32>
    tile.store %b, %s[%i] strides(%c256, %c1) valid(%c8, %c128) : !ptr, tensor<8x128xf32>
  }
  return
}

func.func @total(%s: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant 0.0 : f32
  %zeros = tile.splat %zero : (f32) -> !column
  %top = scf.for %i = %c0 to %c256 step %c64 iter_args(%held = %zeros) -> !column {
    %a = tile.load %s[%i] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
    %part = tile.reduce max %a along 1 : !piece to !column
    %next = arith.maximumf %held, %part : !column
    scf.yield %next : !column
  }
  %total = scf.for %i = %c0 to %c256 step %c64 iter_args(%held = %zeros) -> !column {
    %a = tile.load %s[%i] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
    %tops = tile.broadcast %top : (!column) -> !piece
    %shifted = arith.subf %a, %tops : !piece
    %terms = math.exp %shifted : !piece
    %part = tile.reduce add %terms along 1 : !piece to !column
    %next = arith.addf %held, %part : !column
    scf.yield %next : !column
  }
  tile.store %total, %y[%c0] strides(%c1, %c1) valid(%c8, %c1) : !ptr, !column
  return
}

// Three loops become one, with the shorter step. The sum is rescaled as the maximum grows.
// CHECK-LABEL: func.func @fused(
// CHECK: %[[RESULTS:.+]]:2 = scf.for {{.*}} to %c256 step %c64 iter_args(%[[TOP:.+]] = %{{.+}}, %[[SUM:.+]] = %{{.+}})
// CHECK-NEXT: tile.load {{.*}} tensor<8x64xf32>
// CHECK-NOT: tile.{{load|store}}
// CHECK: %[[PART:.+]] = tile.reduce max
// CHECK: %[[NEW:.+]]:2 = tile.accumulate %[[TOP]], %[[SUM]] with %[[PART]], %{{.+}} identities [0xFF800000 : f32, 0.000000e+00 : f32]
// CHECK: arith.constant 1.44269
// CHECK-COUNT-2: math.exp2
// CHECK: tile.yield
// CHECK: arith.addf %[[NEW]]#1
// CHECK-NEXT: scf.yield %[[NEW]]#0
// CHECK-NOT: scf.for
// CHECK: tile.store %[[RESULTS]]#1
// CHECK: tile.launch @fused
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %b = tile.buffer 2 in 2[0, 8192] : !ptr
  tile.launch @produce[1](%a, %t) : !ptr, !ptr
  tile.launch @total[1](%t, %b) : !ptr, !ptr
}

// -----

!ptr = !tile.ptr<f32>
!piece = tensor<8x64xf32>
!column = tensor<8x1xf32>

func.func @produce(%x: !ptr, %s: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c128 = arith.constant 128 : index
  %c256 = arith.constant 256 : index
  scf.for %i = %c0 to %c256 step %c128 {
    %a = tile.load %x[%i] strides(%c256, %c1) valid(%c8, %c128) : !ptr, tensor<8x128xf32>
    %b = arith.negf %a : tensor<8x128xf32>
    tile.store %b, %s[%i] strides(%c256, %c1) valid(%c8, %c128) : !ptr, tensor<8x128xf32>
  }
  return
}

func.func @total(%s: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c256 = arith.constant 256 : index
  %zero = arith.constant 0.0 : f32
  %zeros = tile.splat %zero : (f32) -> !column
  %top = scf.for %i = %c0 to %c256 step %c64 iter_args(%held = %zeros) -> !column {
    %a = tile.load %s[%i] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
    %part = tile.reduce max %a along 1 : !piece to !column
    %next = arith.maximumf %held, %part : !column
    scf.yield %next : !column
  }
  %total = scf.for %i = %c0 to %c256 step %c64 iter_args(%held = %zeros) -> !column {
    %a = tile.load %s[%i] strides(%c256, %c1) valid(%c8, %c64) : !ptr, !piece
    %tops = tile.broadcast %top : (!column) -> !piece
    %shifted = arith.subf %a, %tops : !piece
    %terms = math.absf %shifted : !piece
    %part = tile.reduce add %terms along 1 : !piece to !column
    %next = arith.addf %held, %part : !column
    scf.yield %next : !column
  }
  tile.store %total, %y[%c0] strides(%c1, %c1) valid(%c8, %c1) : !ptr, !column
  return
}

// A sum of distances from the maximum cannot be corrected by a factor.
// CHECK: tile.launch @produce
// CHECK-NEXT: tile.launch @total
tile.program {
  %a = tile.buffer 0 in 0[0, 8192] : !ptr
  %t = tile.buffer 1 in 1[0, 8192] temporary : !ptr
  %b = tile.buffer 2 in 2[0, 8192] : !ptr
  tile.launch @produce[1](%a, %t) : !ptr, !ptr
  tile.launch @total[1](%t, %b) : !ptr, !ptr
}
