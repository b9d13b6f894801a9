//===- BufferOps.td - Tiles, reserves and their views ---------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_BUFFEROPS_TD
#define TILEWRIGHT_DIALECT_PTO_BUFFEROPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

defvar ValidOperands = [{
  ::mlir::Value getValidRowOperand() { return getValidRow(); }
  ::mlir::Value getValidColOperand() { return getValidCol(); }
}];

class PTO_BufferOp<string mnemonic, list<Trait> traits = []>
    : PTO_Op<mnemonic, !listconcat(traits,
        [DeclareOpInterfaceMethods<BufferOpInterface>])> {
  let hasVerifier = 1;
}

def AllocTileOp
    : PTO_BufferOp<"alloc_tile", [AttrSizedOperandSegments, HandleOpInterface,
                                  DeclareOpInterfaceMethods<TargetOpInterface>]> {
  let summary = "Makes a handle to a tile";
  let description = [{
    Without `addr`, the planner chooses the place, and the contents are
    undefined each time the op runs. With `addr`, the handle is a typed view of
    those bytes, and keeps what other handles wrote there.
  }];
  let arguments = (ins Optional<I64>:$addr, Optional<Index>:$valid_row,
                       Optional<Index>:$valid_col);
  let results = (outs PTO_TileBuf:$result);
  let assemblyFormat = [{
    (`addr` `=` $addr^)? (`valid_row` `=` $valid_row^)?
    (`valid_col` `=` $valid_col^)? attr-dict `:` qualified(type($result))
  }];
  let extraClassDeclaration = ValidOperands;
}

def AllocMultiTileOp : PTO_BufferOp<"alloc_multi_tile",
    [DeclareOpInterfaceMethods<TargetOpInterface>]> {
  let summary = "Makes a handle to several equal tiles";
  let description = [{
    The valid operands are those of each slot. Without them, all of it is valid.

    ```text
    [[addr = %addr]] [[valid_row = %rows]] [[valid_col = %cols]] {...} : T
    ```
  }];
  // One list, as version 1 of the bytecode has no sizes of segments for this op.
  let arguments = (ins Variadic<AnyTypeOf<[I64, Index]>>:$given);
  let results = (outs PTO_MultiTileBuf:$result);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// Each is null if it is omitted.
    ::mlir::Value getAddr();
    ::mlir::Value getValidRow();
    ::mlir::Value getValidCol();
    ::mlir::MutableOperandRange getAddrMutable() {
      return {*this, 0, getAddr() ? 1U : 0U};
    }
  }];
}

def AllocBytesOp : PTO_BufferOp<"alloc_bytes"> {
  let summary = "The address of bytes that the planner is to place";
  let description = [{
    LiftAddresses makes one for each group of handles that pass data through
    their addresses. PlanMemory replaces it with a constant.
  }];
  let arguments = (ins I64Attr:$size, PTO_AddressSpaceAttr:$location);
  let results = (outs I64:$result);
  let assemblyFormat = "attr-dict";
}

def ReserveBufferOp : PTO_BufferOp<"reserve_buffer"> {
  let summary = "Sets bytes aside for the whole function, as for a FIFO";
  let description = [{
    `base` is given if and only if `auto` is false.

    ```text
    {name = $name, size = $size, location = $location, auto = $automatic[[, base = $base]]} -> i32
    ```
  }];
  let arguments = (ins StrAttr:$name, I64Attr:$size,
                       PTO_AddressSpaceAttr:$location, OptionalAttr<I64Attr>:$base,
                       BoolAttr:$automatic);
  let results = (outs I32:$result);
  let hasCustomAssemblyFormat = 1;
}

def ImportReservedBufferOp : PTO_Op<"import_reserved_buffer"> {
  let summary = "The address of a buffer that the peer function reserved";
  let description = [{
    ```text
    {name = $name, peer_func = $peer_func} -> i32
    ```
  }];
  let arguments = (ins StrAttr:$name, FlatSymbolRefAttr:$peer_func);
  let results = (outs I32:$result);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The reserve that this names, or null.
    ReserveBufferOp findReserve();
  }];
}

class PTO_WindowOp<string mnemonic, list<Trait> traits = []>
    : PTO_Op<mnemonic, !listconcat(traits,
        [HandleOpInterface, DeclareOpInterfaceMethods<WindowOpInterface>])> {
  let results = (outs PTO_TileBuf:$result);
  let hasVerifier = 1;
}

def SubViewOp : PTO_WindowOp<"subview", [AttrSizedOperandSegments]> {
  let summary = "A window of a tile, with the tile's strides";
  let arguments = (ins PTO_TileBuf:$source, Index:$row, Index:$col,
                       DenseI64ArrayAttr:$sizes, Optional<Index>:$valid_row,
                       Optional<Index>:$valid_col);
  let assemblyFormat = [{
    $source `[` $row `,` $col `]` `sizes` $sizes
    (`valid` ` ` `[` $valid_row^ `,` $valid_col `]`)? attr-dict
    `:` qualified(type($source)) `->` qualified(type($result))
  }];
  let extraClassDeclaration = ValidOperands;
}

class PTO_ReinterpretOp<string mnemonic> : PTO_WindowOp<mnemonic> {
  let arguments = (ins PTO_TileBuf:$source);
  let assemblyFormat = [{
    $source attr-dict `:` qualified(type($source)) `->` qualified(type($result))
  }];
}

def TReshapeOp : PTO_ReinterpretOp<"treshape"> {
  let summary = "The same bytes, with another shape or layout";
}

def BitcastOp : PTO_ReinterpretOp<"bitcast"> {
  let summary = "The same bytes, with another element type";
  let extraClassDeclaration = [{
    ::mlir::Value getValidSource() { return getSource(); }
  }];
}

def MultiTileGetOp : PTO_WindowOp<"multi_tile_get"> {
  let summary = "One slot of a multi-buffer";
  let arguments = (ins PTO_MultiTileBuf:$source, Index:$slot);
  let assemblyFormat = [{
    $source `[` $slot `]` attr-dict
    `:` qualified(type($source)) `->` qualified(type($result))
  }];
  let extraClassDeclaration = [{
    ::mlir::Value getValidRowOperand();
    ::mlir::Value getValidColOperand();
  }];
}

def SetValidShapeOp : PTO_Op<"set_validshape", [AccessOpInterface]> {
  let summary = "Changes one handle's valid shape from here on";
  let arguments = (ins PTO_TileBuf:$tile, Index:$rows, Index:$cols);
  let assemblyFormat = [{
    $tile `,` $rows `,` $cols attr-dict `:` qualified(type($tile))
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    void getAccesses(::llvm::SmallVectorImpl<Access> &) {}
  }];
}

class ValidExtentOp<string mnemonic, string text>
    : PTO_Op<mnemonic, [AccessOpInterface]> {
  let summary = text;
  let arguments = (ins PTO_TileBuf:$tile);
  let results = (outs Index:$result);
  let assemblyFormat = "$tile attr-dict `:` qualified(type($tile)) `->` type($result)";
  let extraClassDeclaration = [{
    void getAccesses(::llvm::SmallVectorImpl<Access> &) {}
  }];
}
def TileValidRowsOp : ValidExtentOp<"tile_valid_rows", "A handle's valid rows">;
def TileValidColsOp : ValidExtentOp<"tile_valid_cols", "A handle's valid columns">;
def GetValidShapeOp : ValidExtentOp<"get_validshape", "A handle's valid shape"> {
  let results = (outs Index:$rows, Index:$cols);
  let assemblyFormat = "$tile attr-dict `:` qualified(type($tile))";
}

def DeclareTileOp : PTO_Op<"declare_tile", [HandleOpInterface]> {
  let summary = "A handle with no bytes, until `tpop` or `tassign` gives it some";
  let results = (outs PTO_TileBuf:$result);
  let assemblyFormat = "attr-dict `->` qualified(type($result))";
}

def TAssignOp : PTO_BufferOp<"tassign",
    [HandleOpInterface, RebindsHandle, AllTypesMatch<["tile", "result"]>]> {
  let summary = "Moves a handle to another address";
  let description = [{
    The result stands for the bytes at `addr`. The operand must not be relied on
    afterwards: it may stand for its old bytes or for the new ones.
  }];
  let arguments = (ins PTO_TileBuf:$tile, I64:$addr);
  let results = (outs PTO_TileBuf:$result);
  let assemblyFormat = [{
    $tile `,` $addr attr-dict `:` custom<AnyType>(type($tile))
    `->` custom<AnyType>(type($result))
  }];
  let extraClassDeclaration = [{
    ::mlir::Value getValidSource() { return getTile(); }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_BUFFEROPS_TD
