// RUN: pto-opt %s --tile-merge-halves | FileCheck %s
// RUN: pto-opt %examples/flash_attention.pto --pto-raise --tile-simplify --tile-merge-halves \
// RUN:   | FileCheck %s --check-prefix=FLASH --implicit-check-not=tensor\<64x --implicit-check-not=tile.extract

// Each of the three carried tiles is one, and so are the weights that were joined.
// FLASH: scf.for {{.*}} -> (tensor<128x1xf32>, tensor<128x1xf32>, tensor<128x128xf32>)

!ptr = !tile.ptr<f32>
!whole = tensor<16x64xf32>
!half = tensor<8x64xf32>

// The second half stores five rows, so the whole stores thirteen.
// CHECK-LABEL: func.func @rows(
// CHECK: %[[ALL:.+]] = math.absf %whole : tensor<16x64xf32>
// CHECK-NEXT: tile.store %[[ALL]], %y[%c0] strides(%c64, %c1) valid(%c13, %c64)
// CHECK-NEXT: return
func.func @rows(%whole: !whole, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %top = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> !half
  %bottom = tile.extract %whole, %c8, %c0 : (!whole, index, index) -> !half
  %a = math.absf %top : !half
  %b = math.absf %bottom : !half
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %y[%c512] strides(%c64, %c1) valid(%c5, %c64) : !ptr, !half
  return
}

// CHECK-LABEL: func.func @sums_of_rows(
// CHECK: tile.reduce add %whole along 1 : tensor<16x64xf32> to tensor<16x1xf32>
// CHECK-NOT: tile.reduce
func.func @sums_of_rows(%whole: !whole, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %top = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> !half
  %bottom = tile.extract %whole, %c8, %c0 : (!whole, index, index) -> !half
  %a_sums = tile.reduce add %top along 1 : !half to tensor<8x1xf32>
  %a = tile.broadcast %a_sums : (tensor<8x1xf32>) -> !half
  %b_sums = tile.reduce add %bottom along 1 : !half to tensor<8x1xf32>
  %b = tile.broadcast %b_sums : (tensor<8x1xf32>) -> !half
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %y[%c512] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  return
}

// Each half has its own sums.
// CHECK-LABEL: func.func @sums_of_columns(
// CHECK-COUNT-2: tile.store {{.*}} tensor<8x64xf32>
func.func @sums_of_columns(%whole: !whole, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %top = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> !half
  %bottom = tile.extract %whole, %c8, %c0 : (!whole, index, index) -> !half
  %a_sums = tile.reduce add %top along 0 : !half to tensor<1x64xf32>
  %a = tile.broadcast %a_sums : (tensor<1x64xf32>) -> !half
  %b_sums = tile.reduce add %bottom along 0 : !half to tensor<1x64xf32>
  %b = tile.broadcast %b_sums : (tensor<1x64xf32>) -> !half
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %y[%c512] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  return
}

// CHECK-LABEL: func.func @different_ops(
// CHECK-COUNT-2: tile.store {{.*}} tensor<8x64xf32>
func.func @different_ops(%whole: !whole, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %top = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> !half
  %bottom = tile.extract %whole, %c8, %c0 : (!whole, index, index) -> !half
  %a = math.absf %top : !half
  %b = arith.negf %bottom : !half
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %y[%c512] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  return
}

// CHECK-LABEL: func.func @a_gap_between_the_stores(
// CHECK-COUNT-2: tile.store {{.*}} tensor<8x64xf32>
func.func @a_gap_between_the_stores(%whole: !whole, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c576 = arith.constant 576 : index
  %top = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> !half
  %bottom = tile.extract %whole, %c8, %c0 : (!whole, index, index) -> !half
  %a = math.absf %top : !half
  %b = math.absf %bottom : !half
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %y[%c576] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  return
}

// CHECK-LABEL: func.func @a_half_is_seen_elsewhere(
// CHECK-COUNT-2: tile.store {{.*}} tensor<8x64xf32>
func.func @a_half_is_seen_elsewhere(%whole: !whole, %y: !ptr, %z: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %top = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> !half
  %bottom = tile.extract %whole, %c8, %c0 : (!whole, index, index) -> !half
  %a = math.absf %top : !half
  %b = math.absf %bottom : !half
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %y[%c512] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %z[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  return
}

// The load between the stores may read what the second overwrites.
// CHECK-LABEL: func.func @aliased(
// CHECK-COUNT-3: tile.store {{.*}} tensor<8x64xf32>
func.func @aliased(%whole: !whole, %x: !ptr, %y: !ptr) attributes {tile.guarantees = #tile.guarantees<aliased>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %top = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> !half
  %bottom = tile.extract %whole, %c8, %c0 : (!whole, index, index) -> !half
  %a = math.absf %top : !half
  %b = math.absf %bottom : !half
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  %seen = tile.load %x[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %y[%c512] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %seen, %x[%c512] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  return
}

// CHECK-LABEL: func.func @aliased_but_adjacent(
// CHECK: tile.store {{.*}} tensor<16x64xf32>
// CHECK-NEXT: return
func.func @aliased_but_adjacent(%whole: !whole, %y: !ptr) attributes {tile.guarantees = #tile.guarantees<aliased>} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %top = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> !half
  %bottom = tile.extract %whole, %c8, %c0 : (!whole, index, index) -> !half
  %a = math.absf %top : !half
  %b = math.absf %bottom : !half
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  tile.store %b, %y[%c512] strides(%c64, %c1) valid(%c8, %c64) : !ptr, !half
  return
}

// CHECK-LABEL: func.func @columns_with_a_load(
// CHECK: %[[X:.+]] = tile.load %x[%c0] strides(%c64, %c1) valid(%c16, %c64) {{.*}} tensor<16x64xf32>
// CHECK-NEXT: %[[SUM:.+]] = arith.addf %whole, %[[X]]
// CHECK-NEXT: tile.store %[[SUM]], %y[%c0] strides(%c64, %c1) valid(%c16, %c64)
// CHECK-NEXT: return
func.func @columns_with_a_load(%whole: !whole, %x: !ptr, %y: !ptr) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c16 = arith.constant 16 : index
  %c32 = arith.constant 32 : index
  %c64 = arith.constant 64 : index
  %left = tile.extract %whole, %c0, %c0 : (!whole, index, index) -> tensor<16x32xf32>
  %right = tile.extract %whole, %c0, %c32 : (!whole, index, index) -> tensor<16x32xf32>
  %p = tile.load %x[%c0] strides(%c64, %c1) valid(%c16, %c32) : !ptr, tensor<16x32xf32>
  %q = tile.load %x[%c32] strides(%c64, %c1) valid(%c16, %c32) : !ptr, tensor<16x32xf32>
  %a = arith.addf %left, %p : tensor<16x32xf32>
  %b = arith.addf %right, %q : tensor<16x32xf32>
  tile.store %a, %y[%c0] strides(%c64, %c1) valid(%c16, %c32) : !ptr, tensor<16x32xf32>
  tile.store %b, %y[%c32] strides(%c64, %c1) valid(%c16, %c32) : !ptr, tensor<16x32xf32>
  return
}
