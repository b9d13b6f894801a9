// RUN: pto-opt %s --split-input-file --verify-diagnostics

func.func @splat(%a: f32) {
  // expected-error@+1 {{has types that do not go together: 'f32' and 'tensor<2x4xf16>'}}
  %r = tile.splat %a : (f32) -> tensor<2x4xf16>
  return
}

// -----

func.func @iota() {
  // expected-error@+1 {{expects axis 0 or 1, but has 2}}
  %r = tile.iota 2 : tensor<2x4xi32>
  return
}

// -----

func.func @item(%a: tensor<1x1xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.item %a : (tensor<1x1xf32>) -> i32
  return
}

// -----

func.func @broadcast(%a: tensor<2x4xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.broadcast %a : (tensor<2x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @transpose(%a: tensor<2x4xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.transpose %a : (tensor<2x4xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @extract(%a: tensor<2x4xf32>, %n: index) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.extract %a, %n, %n : (tensor<2x4xf32>, index, index) -> tensor<2x2xi32>
  return
}

// -----

func.func @reduce_axis(%a: tensor<2x4xf32>) {
  // expected-error@+1 {{expects axis 0 or 1, but has 2}}
  %r = tile.reduce add %a along 2 : tensor<2x4xf32> to tensor<2x1xf32>
  return
}

// -----

func.func @reduce_rows(%a: tensor<2x4xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.reduce add %a along 1 : tensor<2x4xf32> to tensor<1x1xf32>
  return
}

// -----

func.func @item(%a: tensor<1x2xf32>) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.item %a : (tensor<1x2xf32>) -> f32
  return
}

// -----

func.func @undef() {
  // expected-error@+1 {{must be tile}}
  %r = tile.undef : tensor<0x4xf32>
  return
}

// -----

func.func @undef() {
  // expected-error@+1 {{must be tile}}
  %r = tile.undef : tensor<2x4xi7>
  return
}

// -----

func.func @iota() {
  // expected-error@+1 {{must be tile of integers}}
  %r = tile.iota 0 : tensor<2x4xf32>
  return
}

// -----

!f = tensor<2x4xf32>
!i = tensor<2x4xi32>
func.func @gather(%a: !f, %i: !i) {
  // expected-error@+1 {{expects one shape and layout}}
  %r = tile.gather %a, %i, %i : (!f, !i, !i) -> tensor<2x2xf32>
  return
}

// -----

!f = tensor<2x4xf32>
!i = tensor<2x4xi32>
func.func @gather(%a: !f, %i: !i) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.gather %a, %i, %i : (!f, !i, !i) -> !i
  return
}

// -----

!i = tensor<2x4xi32>
func.func @scatter_max(%i: !i) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.scatter_max %i, %i, %i, %i : (!i, !i, !i, !i) -> tensor<2x2xi32>
  return
}

// -----

!f = tensor<2x4xf32>
#view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>
#wide = #tile.view<0 + [2, 1, 64, 0] by [16, 1, 4, 0] of 4>
func.func @overlay(%a: !f, %n: index) {
  // expected-error@+1 {{has a view of 2x16 elements of 4 bytes, for 'tensor<2x4xf32>'}}
  %r = tile.overlay %a, %a, %n, %n, %n, %n {below_view = #view, above_view = #wide} : (!f, !f, index, index, index, index) -> !f
  return
}

// -----

!f = tensor<2x4xf32>
func.func @convert(%a: !f) {
  // expected-error@+1 {{may change only the element type}}
  %r = tile.convert up %a : !f to tensor<4x2xf16>
  return
}

// -----

!f = tensor<2x4xf32>
!i = tensor<2x4xi32>
func.func @relayout(%a: !f) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.relayout %a : (!f) -> !i
  return
}

// -----

!f = tensor<2x4xf32>
func.func @dot(%a: !f) {
  // expected-error@+1 {{expects MxK, KxN and MxN}}
  %r = tile.dot %a, %a, %a : (!f, !f, !f) -> !f
  return
}

// -----

func.func @dot(%a: tensor<4x4xf32>) {
  // expected-error@+1 {{expects K to be a multiple of 8, but has 4}}
  %r = tile.dot %a, %a, %a : (tensor<4x4xf32>, tensor<4x4xf32>, tensor<4x4xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @dot(%a: tensor<8x8xf32>, %c: tensor<8x8xi32>) {
  // expected-error@+1 {{expects operands of one type, and sums of the same kind}}
  %r = tile.dot %a, %a, %c : (tensor<8x8xf32>, tensor<8x8xf32>, tensor<8x8xi32>) -> tensor<8x8xi32>
  return
}

// -----

!f = tensor<2x4xf32>
func.func @reduce(%a: !f) {
  // expected-error@+1 {{has types that do not go together}}
  %r = tile.reduce add %a along 1 : !f to tensor<2x3xf32>
  return
}

// -----

!f = tensor<2x4xf32>
func.func @reduce(%a: !f) {
  // expected-error@+1 {{'maxunsigned' is no combiner for}}
  %r = tile.reduce maxunsigned %a along 1 : !f to tensor<2x1xf32>
  return
}

// -----

!f = tensor<2x4xf32>
func.func @scan(%a: !f) {
  // expected-error@+1 {{expects identities of the types 'f32'}}
  %r = tile.scan %a along 1 identities [0 : i32] : !f {
  ^bb0(%x: f32, %y: f32):
    tile.yield %x : f32
  }
  return
}

// -----

!f = tensor<2x4xf32>
func.func @scan(%a: !f) {
  // expected-error@+1 {{expects a region that takes two states and yields one}}
  %r = tile.scan %a along 1 identities [0.0 : f32] : !f {
  ^bb0(%x: f32):
    tile.yield %x : f32
  }
  return
}

// -----

!f = tensor<2x4xf32>
func.func @barrier(%a: !f) {
  %r = tile.accumulate %a with %a identities [0.0 : f32] : !f {
  ^bb0(%x: f32, %y: f32):
    // expected-error@+1 {{cannot be in the region of 'tile.accumulate'}}
    tile.barrier
    tile.yield %x : f32
  }
  return
}

// -----

!f = tensor<2x4xf32>
func.func @scan(%a: !f, %b: tensor<2x2xf32>) {
  // expected-error@+1 {{expects one shape and layout}}
  %r:2 = tile.scan %a, %b along 1 identities [0.0 : f32, 0.0 : f32] : !f, tensor<2x2xf32> {
  ^bb0(%w: f32, %x: f32, %y: f32, %z: f32):
    tile.yield %w, %x : f32, f32
  }
  return
}

// -----

!f = tensor<2x4xf32>
!half = !tile.ptr<f16>
func.func @load(%p: !half, %n: index) {
  // expected-error@+1 {{moves elements of 32 bits, but its pointer is to 'f16'}}
  %r = tile.load %p[%n] strides(%n, %n) valid(%n, %n) : !half, !f
  return
}

// -----

!f = tensor<2x4xf32>
!p = !tile.ptr<f32>
func.func @load(%p: !p, %n: index) {
  // expected-error@+1 {{may have an alignment only with 'from'}}
  %r = tile.load %p[%n] strides(%n, %n) valid(%n, %n) {alignment = 4 : i32} : !p, !f
  return
}

// -----

!f = tensor<2x4xf32>
!p = !tile.ptr<f32>
func.func @store(%p: !p, %n: index, %a: !f) {
  // expected-error@+1 {{expects a power of two as its alignment, but has 3}}
  tile.store %a, %p[%n] strides(%n, %n) valid(%n, %n) from(%n, %n) {alignment = 3 : i32} : !p, !f
  return
}

// -----

!f = tensor<2x4xf32>
!p = !tile.ptr<f32>
func.func @store(%p: !p, %n: index, %a: !f) {
  // expected-error@+1 {{cannot have both 'accumulate' and 'from'}}
  tile.store %a, %p[%n] strides(%n, %n) valid(%n, %n) from(%n, %n) {accumulate} : !p, !f
  return
}

// -----

!f = tensor<2x4xf32>
!i = tensor<2x4xi32>
!p = !tile.ptr<f32>
func.func @load_each(%p: !p, %i: !i) {
  // expected-error@+1 {{must be tile of i1}}
  %r = tile.load_each %p, %i, %i : (!p, !i, !i) -> !f
  return
}

// -----

!f = tensor<2x4xf32>
!i = tensor<2x4xi32>
!p = !tile.ptr<f32>
func.func @store_each(%p: !p, %i: !i, %on: tensor<2x4xi1>, %a: !f) {
  // expected-error@+1 {{cannot apply 'maxunsigned'}}
  tile.store_each %p, %i, %on, %a {combiner = 4 : i32} : !p, !i, tensor<2x4xi1>, !f
  return
}

// -----

!half = !tile.ptr<f16>
func.func @load_scalar(%p: !half, %n: index) {
  // expected-error@+1 {{moves elements of 32 bits}}
  %r = tile.load_scalar %p[%n] : !half, f32
  return
}

// -----

!p = !tile.ptr<f32>
func.func @arrive(%p: !p, %n: index) {
  // expected-error@+1 {{expects a pointer to i32}}
  %r = tile.arrive %p[%n] of 2 : !p
  return
}

// -----

!i = tensor<2x4xi32>
func.func @assert(%i: !i) {
  // expected-error@+1 {{must be tile of i1}}
  tile.assert %i, "" : !i
  return
}

// -----

!s = !tile.shared<64>
func.func @alloc_shared() {
  // expected-error@+1 {{must start at a multiple of 1024}}
  %r = tile.alloc_shared at 128 {swizzled} : !s
  return
}

// -----

!s = !tile.shared<64>
func.func @slot(%s: !s, %n: index) {
  // expected-error@+1 {{expects a whole number of slots}}
  %r = tile.slot %s[%n] : !s to !tile.shared<48>
  return
}

// -----

!f = tensor<2x4xf32>
!s = !tile.shared<64>
#view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>
func.func @write_shared(%s: !s, %a: !f, %n: index) {
  // expected-error@+1 {{expects a rectangle of four indices, or none}}
  tile.write_shared %s, %a, %n {view = #view} : (!s, !f, index) -> ()
  return
}

// -----

!i = tensor<2x4xi32>
!s = !tile.shared<64>
#wide = #tile.view<0 + [2, 1, 64, 0] by [16, 1, 4, 0] of 4>
func.func @max_shared(%s: !s, %i: !i) {
  // expected-error@+1 {{has a view that ends at byte 128, but only 64 bytes}}
  tile.max_shared %s, %i, %i, %i {view = #wide} : (!s, !i, !i, !i) -> ()
  return
}

// -----

!f = tensor<2x4xf32>
!i = tensor<2x4xi32>
!s = !tile.shared<64>
#view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>
func.func @read_shared(%s: !s, %i: !i, %n: index) {
  // expected-error@+1 {{expects as its origin nothing, two indices, or two of}}
  %r = tile.read_shared %s, %i, %n {view = #view} : (!s, !i, index) -> !f
  return
}

// -----

!s = !tile.shared<64>
#view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>
func.func @read_shared(%s: !s) {
  // expected-error@+1 {{has a view of 2x4 elements of 4 bytes}}
  %r = tile.read_shared %s {view = #view} : (!s) -> tensor<2x4xf16>
  return
}

// -----

!half = !tile.ptr<f16>
!s = !tile.shared<64>
#view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>
func.func @copy_async(%p: !half, %s: !s, %n: index, %on: i1) {
  // expected-error@+1 {{moves elements of 32 bits}}
  tile.copy_async %p[%n] strides(%n, %n) valid(%n, %n) to %s if %on {view = #view} : !half, !s
  return
}

// -----

!f = tensor<2x4xf32>
!s = !tile.shared<64>
#view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>
func.func @mma(%s: !s, %a: !f) {
  // expected-error@+1 {{has no tensor-core instruction that sums 'i8' in 'f32'}}
  %r = tile.mma %s, %s, %a {lhs_view = #view, rhs_view = #view, operand_type = i8} : (!s, !s, !f) -> !f
  return
}

// -----

!f = tensor<2x4xf32>
#view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>
#wide = #tile.view<0 + [2, 1, 64, 0] by [16, 1, 4, 0] of 4>
func.func @mma(%s: !tile.shared<128>, %a: !f) {
  // expected-error@+1 {{expects an operand of 16x4 elements of 'f32'}}
  %r = tile.mma %s, %s, %a {lhs_view = #wide, rhs_view = #view, operand_type = f32} : (!tile.shared<128>, !tile.shared<128>, !f) -> !f
  return
}

// -----

func.func @ring() {
  // expected-error@+1 {{expects 1 to 16 slots}}
  %r = tile.ring 17 of 64
  return
}

// -----

!s = !tile.shared<64>
func.func @take() {
  %ring = tile.ring 2 of 128
  // expected-error@+1 {{but its ring's slots have 128 bytes}}
  %r = tile.take %ring : !s
  return
}

// -----

!p = !tile.ptr<f32>
#view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>
func.func @fill(%p: !p, %ring: !tile.ring, %n: index) {
  // expected-error@+1 {{must be inside a 'tile.warp_specialize'}}
  tile.fill %p[%n] strides(%n, %n) valid(%n, %n) to %ring {view = #view} : !p
  return
}

// -----

!f = tensor<2x4xf32>
func.func @undef() {
  tile.warp_specialize {
    // expected-error@+1 {{uses a tile, but a producer warp holds none}}
    %r = tile.undef : !f
  }
  return
}

// -----

func.func @ping_pong() {
  // expected-error@+1 {{failed to satisfy constraint}}
  tile.ping_pong {group = 2 : i32}
  return
}
