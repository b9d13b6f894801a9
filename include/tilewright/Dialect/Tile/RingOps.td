//===- RingOps.td - Warps that load for the others ------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_RINGOPS_TD
#define TILEWRIGHT_DIALECT_TILE_RINGOPS_TD

include "tilewright/Dialect/Tile/TileDialect.td"

def RingOp : Tile_Op<"ring", [DeclareOpInterfaceMethods<BufferOpInterface>]> {
  let summary = "A queue of slots in shared memory, with its barriers after them";
  let arguments = (ins I64Attr:$slots, I64Attr:$slot_bytes, OptionalAttr<I64Attr>:$offset);
  let results = (outs Tile_Ring:$result);
  let assemblyFormat = "$slots `of` $slot_bytes (`at` $offset^)? attr-dict";
  let extraClassDeclaration = [{
    /// Each slot has a barrier for being full, and one for being empty.
    static constexpr int64_t kBarrierBytes = 16;
  }];
}

def WarpSpecializeOp : Tile_Op<"warp_specialize",
    [NoTerminator, SingleBlock, RecursiveMemoryEffects]> {
  let summary = "Extra warps, one for each region, that run beside the rest";
  let regions = (region VariadicRegion<SizedRegion<1>>:$warps);
  let assemblyFormat = "attr-dict-with-keyword $warps";
}

def FillOp : Tile_Op<"fill", [MemoryEffects<[MemWrite]>]> {
  let summary = "Waits for an empty slot, and starts to load a window into it";
  let description = [{
    The rest of the tile is zero. If `bulk` is set, whole and aligned windows go
    through TMA; the row stride is then a constant, or that
    times a parameter. If `fenced` is set, a warp group's product reads the slot.
    If `once` is set, the cache need not keep the window. With `prefetch`, the
    op only brings it into the cache, which is right whoever writes it next.
  }];
  let arguments = !con(GlobalWindow<MemRead>.args,
                       (ins Tile_Ring:$ring, Tile_ViewAttr:$view,
                            UnitAttr:$tma, UnitAttr:$fenced, UnitAttr:$once,
                            UnitAttr:$prefetch));
  let assemblyFormat = GlobalWindow<MemRead>.format #
      "`to` $ring attr-dict `:` qualified(type($base))";
}

def TakeOp : Tile_Op<"take"> {
  let summary = "Waits until the oldest slot is full";
  let arguments = (ins Tile_Ring:$ring);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = "$ring attr-dict `:` qualified(type($result))";
}

def ReleaseOp : Tile_Op<"release"> {
  let summary = "Gives the oldest slot back";
  let arguments = (ins Tile_Ring:$ring);
  let assemblyFormat = "$ring attr-dict";
}

def PingPongOp : Tile_Op<"ping_pong"> {
  let summary = "Waits for this warp group's turn, or passes it to the other group";
  let description = "If `group` is given, only that one of the two does so.";
  let arguments = (ins UnitAttr:$pass, OptionalAttr<I32Attr>:$group);
  let assemblyFormat = "attr-dict";
}

def PdlWaitOp : Tile_Op<"pdl_wait"> {
  let summary = "Waits for the launches that this one may have started beside";
  let assemblyFormat = "attr-dict";
}

def PdlTriggerOp : Tile_Op<"pdl_trigger"> {
  let summary = "Lets the next launch run up to its `tile.pdl_wait`";
  let assemblyFormat = "attr-dict";
}

#endif // TILEWRIGHT_DIALECT_TILE_RINGOPS_TD
