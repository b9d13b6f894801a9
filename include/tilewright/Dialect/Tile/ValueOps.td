//===- ValueOps.td - Tiles as values --------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_VALUEOPS_TD
#define TILEWRIGHT_DIALECT_TILE_VALUEOPS_TD

include "tilewright/Dialect/Tile/TileDialect.td"

class Tile_PureOp<string mnemonic, dag args, list<Trait> traits = []>
    : Tile_Op<mnemonic, !listconcat([Pure], traits)> {
  let arguments = args;
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

class Tile_GridOp<string mnemonic> : Tile_Op<mnemonic, [Pure]> {
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def BlockIdOp : Tile_GridOp<"block_id"> {
  let summary = "This block's position in its launch";
  let description = [{
    It counts from zero, like Triton's `program_id`. Grids have one dimension.

    ```mlir
    func.func @first_row(%rows_each: index) -> index {
      %block = tile.block_id
      %row = arith.muli %block, %rows_each : index
      return %row : index
    }
    ```
  }];
}

def NumBlocksOp : Tile_GridOp<"num_blocks"> {
  let summary = "The number of blocks in this launch";
  let description = [{
    If several launches share a grid, each sees only its own blocks.

    ```mlir
    func.func @stride() -> index {
      %blocks = tile.num_blocks
      return %blocks : index
    }
    ```
  }];
}

def UndefOp : Tile_PureOp<"undef", (ins), [FreeTile, UniformTile]> {
  let summary = "A tile whose elements may be anything";
  let description = [{
    The CPU target's checked mode sets all its bits, which is NaN or -1, so that
    a result which depends on it is seen to be wrong.

    ```mlir
    func.func @anything() -> tensor<8x64xf32> {
      %t = tile.undef : tensor<8x64xf32>
      return %t : tensor<8x64xf32>
    }
    ```
  }];
  let assemblyFormat = "attr-dict `:` type($result)";
}

def SplatOp : Tile_PureOp<"splat", (ins Tile_Number:$scalar), [FreeTile, UniformTile]> {
  let summary = "One scalar, in every element";
  let description = [{
    The scalar has the type of the tile's elements.

    ```mlir
    func.func @everywhere(%scale: f32) -> tensor<8x64xf32> {
      %t = tile.splat %scale : (f32) -> tensor<8x64xf32>
      return %t : tensor<8x64xf32>
    }
    ```
  }];
  let hasVerifier = 1;
}

def IotaOp : Tile_PureOp<"iota", (ins I32Attr:$axis), [FreeTile]> {
  let summary = "Each element's index along one axis";
  let description = [{
    Along axis 0 that is the element's row, and along axis 1 its column.

    ```mlir
    func.func @columns() -> tensor<2x3xi32> {
      // [[0, 1, 2], [0, 1, 2]]
      %t = tile.iota 1 : tensor<2x3xi32>
      return %t : tensor<2x3xi32>
    }
    ```
  }];
  let results = (outs Tile_IntegerTensor:$result);
  let assemblyFormat = "$axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def ItemOp : Tile_PureOp<"item", (ins Tile_Tensor:$source)> {
  let summary = "The one element of a 1x1 tile";
  let description = [{
    This is how data comes to decide an address or a branch.

    ```mlir
    func.func @only(%t: tensor<1x1xi32>) -> i32 {
      %x = tile.item %t : (tensor<1x1xi32>) -> i32
      return %x : i32
    }
    ```
  }];
  let results = (outs Tile_Number:$result);
  let hasVerifier = 1;
}

def BroadcastOp : Tile_PureOp<"broadcast", (ins Tile_Tensor:$source), [Tile_HasAxes]> {
  let summary = "Repeats a tile along its axes of extent 1";
  let description = [{
    Elementwise ops never broadcast by themselves.

    ```mlir
    func.func @spread(%column: tensor<8x1xf32>) -> tensor<8x64xf32> {
      %t = tile.broadcast %column : (tensor<8x1xf32>) -> tensor<8x64xf32>
      return %t : tensor<8x64xf32>
    }
    ```
  }];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def TransposeOp : Tile_PureOp<"transpose", (ins Tile_Tensor:$source), [Tile_HasAxes]> {
  let summary = "`result[i, j] = source[j, i]`";
  let description = [{
    On a GPU no element changes its thread: the result has the transposed layout.

    ```mlir
    func.func @turn(%a: tensor<8x64xf32>) -> tensor<64x8xf32> {
      %t = tile.transpose %a : (tensor<8x64xf32>) -> tensor<64x8xf32>
      return %t : tensor<64x8xf32>
    }
    ```
  }];
  let builders = [OpBuilder<(ins "::mlir::Value":$source)>];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def MaskOp : Tile_PureOp<"mask",
    (ins Tile_Tensor:$source, Index:$rows, Index:$cols, Tile_Tensor:$other),
    [AllTypesMatch<["source", "other", "result"]>, ElementwiseTile]> {
  let summary = "`source` in the top-left `rows` by `cols`, and `other` elsewhere";
  let description = [{
    `rows` and `cols` are clamped to the tile's shape. Unlike a select on a
    comparison, the op shows passes where a tile's valid part ends.

    ```mlir
    func.func @tail(%a: tensor<8x64xf32>, %zeros: tensor<8x64xf32>, %left: index)
        -> tensor<8x64xf32> {
      %c8 = arith.constant 8 : index
      %t = tile.mask %a valid(%c8, %left) else %zeros : tensor<8x64xf32>
      return %t : tensor<8x64xf32>
    }
    ```
  }];
  let assemblyFormat = [{
    $source `valid` `(` $rows `,` $cols `)` `else` $other attr-dict `:` type($result)
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def ExtractOp : Tile_PureOp<"extract",
    (ins Tile_Tensor:$source, Index:$row, Index:$col, UnitAttr:$may_be_negative),
    [Tile_HasAxes]> {
  let summary = "`result[i, j] = source[row + i, col + j]`";
  let description = [{
    What lies outside the source is undefined, so the op can pad as well as
    crop. Without `may_be_negative`, `row` and `col` are at least zero.

    ```mlir
    func.func @right_half(%a: tensor<8x64xf32>) -> tensor<8x32xf32> {
      %c0 = arith.constant 0 : index
      %c32 = arith.constant 32 : index
      %t = tile.extract %a, %c0, %c32 : (tensor<8x64xf32>, index, index) -> tensor<8x32xf32>
      return %t : tensor<8x32xf32>
    }
    ```
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def GatherOp : Tile_PureOp<"gather",
    (ins Tile_Tensor:$source, Tile_I32Tensor:$rows, Tile_I32Tensor:$cols),
    [Tile_HasLayoutPeers]> {
  let summary = "`result[i, j] = source[rows[i, j], cols[i, j]]`";
  let description = [{
    What lies outside the source is undefined. On a GPU the source goes through
    shared memory.

    ```mlir
    func.func @pick(%a: tensor<8x64xf32>, %rows: tensor<4x4xi32>, %cols: tensor<4x4xi32>)
        -> tensor<4x4xf32> {
      %t = tile.gather %a, %rows, %cols
          : (tensor<8x64xf32>, tensor<4x4xi32>, tensor<4x4xi32>) -> tensor<4x4xf32>
      return %t : tensor<4x4xf32>
    }
    ```
  }];
  let hasVerifier = 1;
}

def ScatterMaxOp : Tile_PureOp<"scatter_max",
    (ins Tile_I32Tensor:$into, Tile_I32Tensor:$rows, Tile_I32Tensor:$cols,
         Tile_I32Tensor:$values), [Tile_HasLayoutPeers]> {
  let summary = "`into`, with element (rows[i, j], cols[i, j]) raised to `values[i, j]`";
  let description = [{
    Positions outside `into` are dropped. A maximum does not depend on the order
    of the writes. So a scatter in which the last writer wins is this op on the
    writers' numbers, followed by a `tile.gather`.

    ```mlir
    !t = tensor<1x64xi32>
    func.func @last_writers(%none: !t, %rows: !t, %cols: !t) -> !t {
      %writers = tile.iota 1 : !t
      %t = tile.scatter_max %none, %rows, %cols, %writers : (!t, !t, !t, !t) -> !t
      return %t : !t
    }
    ```
  }];
  let hasVerifier = 1;
}

def OverlayOp : Tile_PureOp<"overlay",
    (ins Tile_Tensor:$below, Tile_Tensor:$above, Index:$row, Index:$col,
         Index:$rows, Index:$cols, Tile_ViewAttr:$below_view,
         Tile_ViewAttr:$above_view)> {
  let summary = "`below`, after a rectangle of `above` is written over its bytes";
  let description = [{
    The two views lay the tiles over one run of bytes. `below` is written there,
    then `rows` by `cols` of `above` from (`row`, `col`) on, and the result is
    read as `below` was written. This is every reshape or bitcast that moves
    elements.

    ```mlir
    func.func @reshape(%a: tensor<1x8xf32>) -> tensor<2x4xf32> {
      %c0 = arith.constant 0 : index
      %c8 = arith.constant 8 : index
      %none = tile.undef : tensor<2x4xf32>
      %t = tile.overlay %none, %a, %c0, %c0, %c8, %c8 {
          below_view = #tile.view<0 + [2, 1, 16, 0] by [4, 1, 4, 0] of 4>,
          above_view = #tile.view<0 + [1, 1, 32, 0] by [8, 1, 4, 0] of 4>}
          : (tensor<2x4xf32>, tensor<1x8xf32>, index, index, index, index) -> tensor<2x4xf32>
      return %t : tensor<2x4xf32>
    }
    ```
  }];
  let hasVerifier = 1;
}

def ConvertOp : Tile_PureOp<"convert",
    (ins Tile_NumberOrTensor:$source, Tile_RoundingMode:$rounding, UnitAttr:$saturate,
         UnitAttr:$from_unsigned, UnitAttr:$to_unsigned), [ElementwiseTile]> {
  let summary = "Converts a scalar, or each element, to another type";
  let description = [{
    Unlike the casts of `arith`, it takes any rounding mode. With `saturate`, an
    integer that does not fit becomes the nearest that does.

    ```mlir
    func.func @quantise(%a: tensor<8x64xf32>) -> tensor<8x64xi8> {
      %t = tile.convert nearesteven %a {saturate} : tensor<8x64xf32> to tensor<8x64xi8>
      return %t : tensor<8x64xi8>
    }
    ```
  }];
  let results = (outs Tile_NumberOrTensor:$result);
  let assemblyFormat = [{
    $rounding $source attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
}

def DotOp : Tile_PureOp<"dot",
    (ins Tile_Tensor:$lhs, Tile_Tensor:$rhs, Tile_Tensor:$addend),
    [AllTypesMatch<["addend", "result"]>, Tile_HasAxes, Tile_HasLayoutPeers]> {
  let summary = "A matmul: `addend + lhs * rhs`";
  let description = [{
    `lhs` is M by K, and `rhs` is K by N, of the same element type. If tensor
    cores take that type, K is a multiple of their instruction's. Other types
    run only on the CPU.

    ```mlir
    func.func @step(%a: tensor<64x32xbf16>, %b: tensor<32x128xbf16>, %c: tensor<64x128xf32>)
        -> tensor<64x128xf32> {
      %d = tile.dot %a, %b, %c
          : (tensor<64x32xbf16>, tensor<32x128xbf16>, tensor<64x128xf32>) -> tensor<64x128xf32>
      return %d : tensor<64x128xf32>
    }
    ```
  }];
  let hasVerifier = 1;
}

def RelayoutOp : Tile_PureOp<"relayout", (ins Tile_Tensor:$source)> {
  let summary = "The same elements, in other threads";
  let description = [{
    This is Triton's `convert_layout`. `--tile-assign-layouts` makes it, and
    `--tile-bufferize` turns it into a trip through shared memory.

    ```mlir
    // Lane l holds column l, and then every thread holds all 32.
    !spread = tensor<1x32xf32, #tile.layout<regs(1, 1, 1) by regs(1, 1, 32) lanes(0, 5, 1)>>
    !whole = tensor<1x32xf32, #tile.layout<regs(1, 1, 1) by regs(32, 1, 1)>>
    func.func @collect(%a: !spread) -> !whole {
      %t = tile.relayout %a : (!spread) -> !whole
      return %t : !whole
    }
    ```
  }];
  let hasVerifier = 1;
}

#endif // TILEWRIGHT_DIALECT_TILE_VALUEOPS_TD
