//===- RingOps.td - The asynchronous ops of sm_90 -------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_RINGOPS_TD
#define TILEWRIGHT_DIALECT_TILE_RINGOPS_TD

include "tilewright/Dialect/Tile/TileDialect.td"

def RingOp : Tile_Op<"ring", [DeclareOpInterfaceMethods<BufferOpInterface>]> {
  let summary = "A circular queue of slots in shared memory";
  let description = [{
    One producer warp fills the slots in turn, and the consumer warps take and
    release them in the same order. Each slot has two mbarriers, which lie after
    the slots: one says that it is full, and one that it is empty. With three
    slots, the fourth fill waits for the first release, and so the producer runs
    at most three tiles ahead.

    With `multicast`, all blocks of a cluster fill the ring with the same windows.
    Each loads a share of the rows into every block's slot, which is therefore
    empty only once the consumers of all have released it.

    ```mlir
    func.func @three_stages() {
      %ring = tile.ring 3 of 8192
      return
    }
    ```
  }];
  let arguments = (ins I64Attr:$slots, I64Attr:$slot_bytes, OptionalAttr<Tile_Offset>:$offset,
                       UnitAttr:$multicast);
  let results = (outs Tile_Ring:$result);
  let assemblyFormat = "$slots `of` $slot_bytes (`at` $offset^)? attr-dict";
  let extraClassDeclaration = [{
    /// The two mbarriers of a slot.
    static constexpr int64_t kBarrierBytes = 16;
  }];
  let hasVerifier = 1;
}

def WarpSpecializeOp : Tile_Op<"warp_specialize",
    [NoTerminator, SingleBlock, RecursiveMemoryEffects]> {
  let summary = "Producer warps, one for each region, that run beside the rest";
  let description = [{
    The block gets one more warp group, so there are at most four regions. They
    compute scalars and fill rings, and hold no tiles. The other warps, which are
    the consumers, go on with what follows the op.

    ```mlir
    #row = #tile.view<0 + [1, 1, 256, 0] by [64, 1, 4, 0] of 4>
    func.func @one_row(%x: !tile.ptr<f32>, %cols: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %ring = tile.ring 1 of 256
      tile.warp_specialize {
        tile.fill %x[%c0] strides(%c0, %c1) valid(%c1, %cols) to %ring {view = #row}
            : !tile.ptr<f32>
      }
      %slot = tile.take %ring : !tile.shared<256>
      %t = tile.read_shared %slot {view = #row} : (!tile.shared<256>) -> tensor<1x64xf32>
      tile.release %ring
      return
    }
    ```
  }];
  let regions = (region VariadicRegion<SizedRegion<1>>:$warps);
  let assemblyFormat = "attr-dict-with-keyword $warps";
  let hasRegionVerifier = 1;
}

def FillOp : Tile_Op<"fill", [MemoryEffects<[MemWrite]>]> {
  let summary = "Waits for a ring's next slot to be empty, and starts to load a window into it";
  let description = [{
    Only a producer warp may run it. The window is that of `tile.load`, and the
    rest of the view is zero.

    - `tma`: aligned windows go through TMA, and others through `cp.async`.
      The view is swizzled, and the row stride is a constant, or one times a
      parameter, so that the host can make the tensor map.
    - `fenced`: `wgmma` reads the slot, so a `cp.async` needs a proxy fence.
    - `once`: the L2 cache need not keep the window.
    - `prefetch`: the op only brings the window into the L2 cache, and leaves the
      ring alone. That is right whoever writes the window next.

    ```mlir
    #panel = #tile.view<0 + [64, 1, 128, 0] by [64, 64, 8192, 2] of 2 swizzled true>
    func.func @stream(%w: !tile.ptr<bf16>, %k: index, %end: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %ring = tile.ring 4 of 8192
      tile.warp_specialize {
        scf.for %i = %c0 to %end step %c64 {
          tile.fill %w[%i] strides(%k, %c1) valid(%c64, %c64) to %ring {view = #panel, tma}
              : !tile.ptr<bf16>
        }
      }
      return
    }
    ```
  }];
  let arguments = !con(GlobalWindow<MemRead>.args,
                       (ins Tile_Ring:$ring, Tile_ViewAttr:$view,
                            UnitAttr:$tma, UnitAttr:$fenced, UnitAttr:$once,
                            UnitAttr:$prefetch));
  let assemblyFormat = GlobalWindow<MemRead>.format #
      "`to` $ring attr-dict `:` qualified(type($base))";
  let hasVerifier = 1;
}

def TakeOp : Tile_Op<"take"> {
  let summary = "Waits until a ring's next slot is full, and gives that slot";
  let description = [{
    Every consumer thread runs it. The slot may be read until its `tile.release`,
    and later slots may be taken before that.

    ```mlir
    func.func @next() {
      %ring = tile.ring 3 of 8192
      %slot = tile.take %ring : !tile.shared<8192>
      return
    }
    ```
  }];
  let arguments = (ins Tile_Ring:$ring);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def ReleaseOp : Tile_Op<"release"> {
  let summary = "Gives a ring's oldest slot back to the producer";
  let description = [{
    The slot is empty once every consumer warp has released it. The op does
    nothing if it has a condition that is false.

    ```mlir
    func.func @done(%ring: !tile.ring, %is_taken: i1) {
      tile.release %ring
      tile.release %ring if %is_taken
      return
    }
    ```
  }];
  let arguments = (ins Tile_Ring:$ring, Optional<I1>:$enabled);
  let assemblyFormat = "$ring (`if` $enabled^)? attr-dict";
}

def StoreRingOp : Tile_Op<"store_ring", [DeclareOpInterfaceMethods<BufferOpInterface>]> {
  let summary = "Slots in shared memory, through which warps store tiles";
  let description = [{
    Each of the consumer warps has slots of its own, so none waits for another. A
    slot holds a panel: the warp's 16 rows of a `wgmma`'s sums, by 128 bytes.

    ```mlir
    func.func @two_panels_each() {
      %ring = tile.store_ring 2 for 8
      return
    }
    ```
  }];
  let arguments = (ins I64Attr:$slots, I64Attr:$warps, OptionalAttr<Tile_Offset>:$offset);
  let results = (outs Tile_Ring:$result);
  let assemblyFormat = "$slots `for` $warps (`at` $offset^)? attr-dict";
  let extraClassDeclaration = [{
    static constexpr int64_t kRows = 16, kSlotBytes = kRows * hw::kLineBytes;
  }];
  let hasVerifier = 1;
}

def StoreAsyncOp : Tile_Op<"store_async"> {
  let summary = "Starts to write a window of global memory through TMA";
  let description = [{
    The window is that of `tile.store`, with a row stride as for `tile.fill`, and
    the tile has the layout of a `wgmma`'s sums. Each warp puts its panels in its
    slots in turn, and waits only for the last use of a slot. The write may last
    until the kernel ends, so nothing may touch the window after it. A window
    that is not aligned is written from the slots by the warp itself.

    ```mlir
    #sums = #tile.layout<regs(2, 1, 8) lanes(2, 3, 1) warps(5, 2, 16)
                         by regs(16, 2, 8) lanes(0, 2, 2)>
    func.func @put(%y: !tile.ptr<bf16>, %t: tensor<64x64xbf16, #sums>, %rows: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %ring = tile.store_ring 1 for 4
      tile.store_async %t, %y[%c0] strides(%c64, %c1) valid(%rows, %c64) through %ring
          : !tile.ptr<bf16>, tensor<64x64xbf16, #sums>
      return
    }
    ```
  }];
  let arguments = !con(GlobalWindow<MemWrite>.args, (ins Tile_Tensor:$value, Tile_Ring:$ring));
  let assemblyFormat = "$value `,`" # GlobalWindow<MemWrite>.format #
      "`through` $ring attr-dict `:` qualified(type($base)) `,` type($value)";
  let hasVerifier = 1;
}

def MmaWaitOp : Tile_Op<"mma_wait"> {
  let summary = "Waits for all but the newest `pending` of this warp's asynchronous matmuls";
  let description = [{
    This is `wgmma.wait_group`. `sums` are the results that may be read after it.

    ```mlir
    func.func @finish(%sums: tensor<64x64xf32>) {
      tile.mma_wait %sums : tensor<64x64xf32> {pending = 0 : i32}
      return
    }
    ```
  }];
  let arguments = (ins Variadic<Tile_Tensor>:$sums,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$pending);
  let assemblyFormat = "($sums^ `:` type($sums))? attr-dict";
}

def PingPongOp : Tile_Op<"ping_pong"> {
  let summary = "Waits for this warp group's turn, or with `pass` gives it to the other";
  let description = [{
    Two consumer warp groups take turns at the tensor cores, through a pair of
    named barriers, as in FlashAttention-3. If `group` is given, only that one of
    the two runs the op.

    ```mlir
    func.func @group_0_starts() {
      tile.ping_pong {group = 1 : i32, pass}
      tile.ping_pong
      tile.ping_pong {group = 0 : i32, pass}
      return
    }
    ```
  }];
  let arguments = (ins UnitAttr:$pass,
      OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<1>]>>:$group);
  let assemblyFormat = "attr-dict";
}

def PdlWaitOp : Tile_Op<"pdl_wait"> {
  let summary = "Waits until the launch before this one has ended";
  let description = [{
    With programmatic dependent launch (PDL), a kernel may start early. Until this
    op, which is `griddepcontrol.wait`, it may only read what no launch writes.

    ```mlir
    func.func @kernel() attributes {tile.guarantees = #tile.guarantees<pdl>} {
      tile.pdl_wait
      return
    }
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def PdlTriggerOp : Tile_Op<"pdl_trigger"> {
  let summary = "Lets the next launch start, and run up to its `tile.pdl_wait`";
  let description = [{
    This is `griddepcontrol.launch_dependents`.

    ```mlir
    func.func @kernel() attributes {tile.guarantees = #tile.guarantees<pdl>} {
      tile.pdl_trigger
      tile.pdl_wait
      return
    }
    ```
  }];
  let assemblyFormat = "attr-dict";
}

#endif // TILEWRIGHT_DIALECT_TILE_RINGOPS_TD
