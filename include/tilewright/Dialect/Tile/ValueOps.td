//===- ValueOps.td - Ops on tiles as values -------------------------------===//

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
def BlockIdOp : Tile_GridOp<"block_id">;
def NumBlocksOp : Tile_GridOp<"num_blocks">;

def UndefOp : Tile_PureOp<"undef", (ins)> {
  let summary = "A tile whose elements may be anything";
  let assemblyFormat = "attr-dict `:` type($result)";
}

def SplatOp : Tile_PureOp<"splat", (ins AnyType:$scalar)> {
  let summary = "One scalar, in every element";
  let hasVerifier = 1;
}

def IotaOp : Tile_PureOp<"iota", (ins I32Attr:$axis)> {
  let summary = "Each element's index along one axis";
  let assemblyFormat = "$axis attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def ItemOp : Tile_PureOp<"item", (ins Tile_Tensor:$source)> {
  let summary = "The one element of a 1x1 tile";
  let results = (outs AnyType:$result);
  let hasVerifier = 1;
}

def BroadcastOp : Tile_PureOp<"broadcast", (ins Tile_Tensor:$source)> {
  let summary = "Repeats the axes of extent 1";
  let hasFolder = 1;
  let hasVerifier = 1;
}

def TransposeOp : Tile_PureOp<"transpose", (ins Tile_Tensor:$source)> {
  let builders = [OpBuilder<(ins "::mlir::Value":$source)>];
  let hasFolder = 1;
  let hasVerifier = 1;
}

def MaskOp : Tile_PureOp<"mask",
    (ins Tile_Tensor:$source, Index:$rows, Index:$cols, Tile_Tensor:$other),
    [AllTypesMatch<["source", "other", "result"]>]> {
  let summary = "`source` in the top-left `rows` by `cols`, and `other` elsewhere";
  let assemblyFormat = [{
    $source `valid` `(` $rows `,` $cols `)` `else` $other attr-dict `:` type($result)
  }];
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def ExtractOp : Tile_PureOp<"extract",
    (ins Tile_Tensor:$source, Index:$row, Index:$col, UnitAttr:$may_be_negative)> {
  let summary = "`result[i, j] = source[row + i, col + j]`";
  let description = "What lies outside the source is undefined.";
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
  let hasVerifier = 1;
}

def GatherOp : Tile_PureOp<"gather",
    (ins Tile_Tensor:$source, Tile_Tensor:$rows, Tile_Tensor:$cols)> {
  let summary = "`result[i, j] = source[rows[i, j], cols[i, j]]`";
  let description = "What lies outside the source is undefined.";
}

def ScatterMaxOp : Tile_PureOp<"scatter_max",
    (ins Tile_Tensor:$into, Tile_Tensor:$rows, Tile_Tensor:$cols, Tile_Tensor:$values)> {
  let summary = "`into`, with element (rows[i, j], cols[i, j]) raised to `values[i, j]`";
  let description = "All are of i32. Positions outside `into` are dropped.";
}

def OverlayOp : Tile_PureOp<"overlay",
    (ins Tile_Tensor:$below, Tile_Tensor:$above, Index:$row, Index:$col,
         Index:$rows, Index:$cols, Tile_ViewAttr:$below_view,
         Tile_ViewAttr:$above_view)> {
  let summary = "`below`, after a rectangle of `above` is written over its bytes";
  let description = "This is every reshape or bitcast that moves elements.";
}

def ConvertOp : Tile_PureOp<"convert",
    (ins AnyType:$source, Tile_RoundingMode:$rounding, UnitAttr:$saturate,
         UnitAttr:$from_unsigned, UnitAttr:$to_unsigned)> {
  let summary = "Converts a scalar, or each element, to another type";
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $rounding $source attr-dict `:` type($source) `to` type($result)
  }];
}

def ReduceOp : Tile_PureOp<"reduce",
    (ins Tile_Tensor:$source, Tile_Combiner:$combiner, I32Attr:$axis)> {
  let summary = "Folds one axis to extent 1";
  let description = [{
    If the axis keeps several elements, each is the fold of some of the source's,
    and the target chooses which. Once there are layouts, it folds within warps
    only.
  }];
  let assemblyFormat = [{
    $combiner $source `along` $axis attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
}

def DotOp : Tile_PureOp<"dot",
    (ins Tile_Tensor:$lhs, Tile_Tensor:$rhs, Tile_Tensor:$addend),
    [AllTypesMatch<["addend", "result"]>]> {
  let summary = "`addend + lhs * rhs`";
  let hasVerifier = 1;
}

def RelayoutOp : Tile_PureOp<"relayout", (ins Tile_Tensor:$source)> {
  let summary = "The same elements, in other threads";
}

def LoadOp : Tile_Op<"load"> {
  let summary = "Reads a window of global memory. The rest of the tile is zero.";
  let arguments = GlobalWindow<MemRead>.args;
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = GlobalWindow<MemRead>.format #
      "attr-dict `:` qualified(type($base)) `,` type($result)";
}

def StoreOp : Tile_Op<"store"> {
  let summary = "Writes, or atomically adds, to a window of global memory";
  let arguments = !con(GlobalWindow<MemWrite>.args,
                       (ins Tile_Tensor:$value, UnitAttr:$accumulate));
  let assemblyFormat = "$value `,`" # GlobalWindow<MemWrite>.format #
      "attr-dict `:` qualified(type($base)) `,` type($value)";
}

// A window without its first `first_row` rows and `first_col` columns. Each
// row's column 0, which need not exist, is at a multiple of `alignment` elements.
class GlobalBox<SideEffect effect> {
  dag args = !con(GlobalWindow<effect>.args,
                  (ins Index:$first_row, Index:$first_col,
                       DefaultValuedAttr<I32Attr, "1">:$alignment));
  string format = GlobalWindow<effect>.format # "`from` `(` $first_row `,` $first_col `)`";
}

def LoadBoxOp : Tile_Op<"load_box"> {
  let summary = "Reads a box of global memory. The rest of the tile is undefined.";
  let description = [{
    To keep its accesses wide, it may read anything in `base[begin, end)`, which
    holds the box. `base` is a multiple of 16 bytes. With `once`, no cache need
    keep what it reads.
  }];
  let arguments = !con(GlobalBox<MemRead>.args, (ins Index:$begin, Index:$end, UnitAttr:$once));
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = GlobalBox<MemRead>.format # [{
    `within` `(` $begin `,` $end `)` attr-dict `:` qualified(type($base)) `,` type($result)
  }];
}

def StoreBoxOp : Tile_Op<"store_box"> {
  let summary = "Writes a box of global memory";
  let arguments = !con(GlobalBox<MemWrite>.args, (ins Tile_Tensor:$value));
  let assemblyFormat = "$value `,`" # GlobalBox<MemWrite>.format #
      "attr-dict `:` qualified(type($base)) `,` type($value)";
}

def AssertOp : Tile_Op<"assert", [MemoryEffects<[MemWrite]>]> {
  let summary = "Ends the launch with an error, unless every element is true";
  let arguments = (ins Tile_Tensor:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def LoadEachOp : Tile_Op<"load_each"> {
  let summary = "`base[offsets[i, j]]` where `enabled[i, j]`, and zero elsewhere";
  let arguments = (ins Arg<Tile_Ptr, "", [MemRead]>:$base, Tile_Tensor:$offsets,
                       Tile_Tensor:$enabled);
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def StoreEachOp : Tile_Op<"store_each"> {
  let summary = "Writes, or atomically combines, each enabled element at its offset";
  let description = "Of several writes to one address, any may be the last.";
  let arguments = (ins Arg<Tile_Ptr, "", [MemWrite]>:$base, Tile_Tensor:$offsets,
                       Tile_Tensor:$enabled, Tile_Tensor:$value,
                       OptionalAttr<Tile_Combiner>:$combiner);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
}

def ArriveOp : Tile_Op<"arrive"> {
  let summary = "Counts this block in `base[offset]`, and says if it is the last of `count`";
  let description = [{
    The last block sees all that the others stored before they arrived, and
    leaves the counter at zero again.
  }];
  let arguments = (ins Arg<Tile_Ptr, "", [MemRead, MemWrite]>:$base, Index:$offset,
                       I32Attr:$count);
  let results = (outs I1:$result);
  let assemblyFormat = [{
    $base `[` $offset `]` `of` $count attr-dict `:` qualified(type($base))
  }];
}

def LoadScalarOp : Tile_Op<"load_scalar"> {
  let arguments = (ins Arg<Tile_Ptr, "", [MemRead]>:$base, Index:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $base `[` $offset `]` attr-dict `:` qualified(type($base)) `,` type($result)
  }];
}

#endif // TILEWRIGHT_DIALECT_TILE_VALUEOPS_TD
