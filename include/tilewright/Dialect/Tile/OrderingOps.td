//===- OrderingOps.td - Sorts, and the steps of sorts and scans -----------===//

#ifndef TILEWRIGHT_DIALECT_TILE_ORDERINGOPS_TD
#define TILEWRIGHT_DIALECT_TILE_ORDERINGOPS_TD

include "tilewright/Dialect/Tile/TileDialect.td"

class Tile_OrderingOp<string mnemonic, dag args> : Tile_Op<mnemonic, [Pure]> {
  let arguments = args;
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def SortOp : Tile_OrderingOp<"sort", (ins Tile_Tensor:$source)> {
  let summary = "The least integers of each row, in ascending order";
  let description = [{
    The elements are `i32` or `i64`, and are compared as signed. A result that is
    narrower than the source has only the least of them, as in a top-k. To sort
    other things, or to learn their positions, pack those into the integers.

    On a GPU the source's width is a power of two, and `--tile-assign-layouts`
    turns the op into a bitonic network of `tile.compare_exchange`.

    ```mlir
    func.func @least_eight(%keys: tensor<4x256xi64>) -> tensor<4x8xi64> {
      %t = tile.sort %keys : (tensor<4x256xi64>) -> tensor<4x8xi64>
      return %t : tensor<4x8xi64>
    }
    ```
  }];
}

def CompareExchangeOp : Tile_OrderingOp<"compare_exchange",
    (ins Tile_Tensor:$source, I32Attr:$distance, I32Attr:$reversed)> {
  let summary = "One step of a sorting network, within warps";
  let description = [{
    It puts columns `j` and `j ^ distance` in ascending order, or in descending
    order where `j & reversed` is not zero. `distance` is a power of two, and the
    layout must give both columns to one warp.

    ```mlir
    !t = tensor<1x64xi32, #tile.layout<regs(1, 1, 1) by regs(2, 2, 64) lanes(0, 5, 2)>>
    func.func @step(%keys: !t) -> !t {
      %t = tile.compare_exchange %keys {distance = 4 : i32, reversed = 8 : i32} : (!t) -> !t
      return %t : !t
    }
    ```
  }];
  let extraClassDeclaration = [{
    /// The bit in which the two columns' registers differ, and that in which
    /// their threads do. One is zero, and both are if the warps differ.
    static std::pair<int64_t, int64_t> bitsFor(const Spread &spread, int64_t distance);
  }];
}

def SpanEndsOp : Tile_OrderingOp<"span_ends", (ins Tile_Tensor:$source, I32Attr:$axis)> {
  let summary = "The last element of each warp's spans";
  let description = [{
    A span is a stretch of neighbouring positions that one warp holds: a run in
    each of its lanes. If a layout spreads an axis over several warps, then
    `tile.scan` starts again in each span. So `--tile-assign-layouts` makes a whole
    scan of four steps:

    1. `tile.scan` folds each thread's runs, and then across lanes with shuffles.
    2. `tile.span_ends` takes each span's total, which stays in its warp.
    3. `tile.relayout` gives every warp all the totals, and `tile.scan` folds them.
    4. `tile.span_starts` gives each element the fold of the earlier spans, to be
       combined with its own.

    ```mlir
    // Two warps, whose spans are 128 columns long.
    !t = tensor<1x256xf32,
        #tile.layout<regs(1, 1, 1) by regs(4, 4, 256) lanes(0, 5, 4) warps(5, 1, 128)>>
    !ends = tensor<1x2xf32, #tile.layout<regs(1, 1, 1) by regs(1, 1, 2) warps(5, 1, 1)>>
    func.func @totals(%a: !t) -> !ends {
      %t = tile.span_ends %a {axis = 1 : i32} : (!t) -> !ends
      return %t : !ends
    }
    ```
  }];
  let extraClassDeclaration = [{
    /// How the result lies along the axis, if the source lies as `spread`.
    static Spread spreadFor(const Spread &spread);
  }];
}

def SpanStartsOp : Tile_OrderingOp<"span_starts",
    (ins Tile_Tensor:$source, Tile_Number:$first, I32Attr:$axis)> {
  let summary = "Gives each of a warp's spans the value of the span before it";
  let description = [{
    The source has one element for each of the result's spans, and every warp holds
    them all. Span n is filled with element n - 1, and span 0 with `first`.

    ```mlir
    !t = tensor<1x256xf32,
        #tile.layout<regs(1, 1, 1) by regs(4, 4, 256) lanes(0, 5, 4) warps(5, 1, 128)>>
    !ends = tensor<1x2xf32, #tile.layout<regs(1, 1, 1) by regs(1, 1, 32) lanes(0, 5, 1)>>
    func.func @carries(%a: !ends, %zero: f32) -> !t {
      %t = tile.span_starts %a, %zero {axis = 1 : i32} : (!ends, f32) -> !t
      return %t : !t
    }
    ```
  }];
  let extraClassDeclaration = [{
    /// How the source lies along the axis, if the result lies as `spread`.
    static Spread spreadFor(const Spread &spread);
  }];
}

#endif // TILEWRIGHT_DIALECT_TILE_ORDERINGOPS_TD
