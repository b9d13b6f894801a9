//===- GlobalOps.td - Global memory ---------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_GLOBALOPS_TD
#define TILEWRIGHT_DIALECT_TILE_GLOBALOPS_TD

include "tilewright/Dialect/Tile/TileDialect.td"

class Tile_WindowOp<string mnemonic, string tile>
    : Tile_Op<mnemonic, [SameVariadicOperandSize, GlobalWindowOpInterface, Tile_HasAxes]> {
  let extraClassDeclaration = [{
    ::mlir::Value getTile() { return }] # tile # [{; }
    bool isClipped() { return getFirstRow() != nullptr; }
  }];
  let hasVerifier = 1;
}

def LoadOp : Tile_WindowOp<"load", "getResult()"> {
  let summary = "Reads a window of global memory";
  let description = [{
    Element (i, j) is `base[offset + i * row_stride + j * col_stride]`, for i
    below `rows` and j below `cols`. The rest of the tile is zero, and nothing
    else is read. Only such a load can become a `cp.async` or a TMA copy.

    A load with `from` is clipped, which suits rows that are not aligned. It also
    leaves out the rows before `first_row` and the columns before `first_col`,
    and what it leaves out is undefined. To keep its accesses wide it may read
    anything in `base[begin, end)`, which holds the window. `base` is then a
    multiple of 16 bytes, and each row's column 0, which need not exist, is at a
    multiple of `alignment` elements. With `once`, no cache need keep the data.

    ```mlir
    !ptr = !tile.ptr<f32>
    func.func @rows(%x: !ptr, %rows: index, %end: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      %a = tile.load %x[%c0] strides(%c64, %c1) valid(%rows, %c64) : !ptr, tensor<8x64xf32>
      // Without column 0, but still in aligned words of four elements.
      %b = tile.load %x[%c0] strides(%c64, %c1) valid(%rows, %c64) from(%c0, %c1)
          within(%c1, %end) {alignment = 4 : i32} : !ptr, tensor<8x64xf32>
      return
    }
    ```
  }];
  let arguments = !con(GlobalWindow<MemRead>.args,
      (ins Optional<Index>:$first_row, Optional<Index>:$first_col,
           Optional<Index>:$begin, Optional<Index>:$end,
           DefaultValuedAttr<I32Attr, "1">:$alignment, UnitAttr:$once));
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = GlobalWindow<MemRead>.format # [{
    (`from` `(` $first_row^ `,` $first_col `)` `within` `(` $begin `,` $end `)`)?
    attr-dict `:` qualified(type($base)) `,` type($result)
  }];
  let builders = [OpBuilder<!con((ins "::mlir::Type":$type), GlobalWindow<MemRead>.values), [{
    build($_builder, $_state, type, base, offset, rowStride, colStride, rows, cols,
          {}, {}, {}, {}, 1, false);
  }]>];
}

def StoreOp : Tile_WindowOp<"store", "getValue()"> {
  let summary = "Writes a window of global memory";
  let description = [{
    The window is that of `tile.load`, and so are `from` and `alignment`. Nothing
    outside it is written. With `accumulate`, which a clipped store cannot have,
    each element is added to memory atomically.

    ```mlir
    func.func @rows(%y: !tile.ptr<f32>, %t: tensor<8x64xf32>, %rows: index) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c64 = arith.constant 64 : index
      tile.store %t, %y[%c0] strides(%c64, %c1) valid(%rows, %c64)
          : !tile.ptr<f32>, tensor<8x64xf32>
      return
    }
    ```
  }];
  let arguments = !con(GlobalWindow<MemWrite>.args,
      (ins Tile_Tensor:$value, Optional<Index>:$first_row, Optional<Index>:$first_col,
           DefaultValuedAttr<I32Attr, "1">:$alignment, UnitAttr:$accumulate));
  let assemblyFormat = "$value `,`" # GlobalWindow<MemWrite>.format # [{
    (`from` `(` $first_row^ `,` $first_col `)`)?
    attr-dict `:` qualified(type($base)) `,` type($value)
  }];
  let builders = [OpBuilder<!con(GlobalWindow<MemWrite>.values,
      (ins "::mlir::Value":$value, CArg<"bool", "false">:$accumulate)), [{
    build($_builder, $_state, base, offset, rowStride, colStride, rows, cols, value,
          {}, {}, 1, accumulate);
  }]>];
}

def LoadEachOp : Tile_Op<"load_each", [Tile_HasLayoutPeers]> {
  let summary = "`base[offsets[i, j]]` where `enabled[i, j]`, and zero elsewhere";
  let description = [{
    This is Triton's masked load through a tile of pointers. It reads element by
    element, so use `tile.load` wherever the addresses are strided.

    ```mlir
    func.func @lookup(%table: !tile.ptr<f32>, %at: tensor<1x64xi64>, %on: tensor<1x64xi1>) {
      %t = tile.load_each %table, %at, %on
          : (!tile.ptr<f32>, tensor<1x64xi64>, tensor<1x64xi1>) -> tensor<1x64xf32>
      return
    }
    ```
  }];
  let arguments = (ins Arg<Tile_Ptr, "", [MemRead]>:$base, Tile_IntegerTensor:$offsets,
                       Tile_BoolTensor:$enabled);
  let results = (outs Tile_Tensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let hasVerifier = 1;
}

def StoreEachOp : Tile_Op<"store_each", [Tile_HasLayoutPeers]> {
  let summary = "Writes each enabled element at its own offset";
  let description = [{
    Of several writes to one address, any may be the last. With a `combiner`,
    each element is instead combined with memory atomically.

    ```mlir
    func.func @put(%y: !tile.ptr<f32>, %at: tensor<1x64xi64>, %on: tensor<1x64xi1>,
                   %t: tensor<1x64xf32>) {
      tile.store_each %y, %at, %on, %t
          : !tile.ptr<f32>, tensor<1x64xi64>, tensor<1x64xi1>, tensor<1x64xf32>
      return
    }
    ```
  }];
  let arguments = (ins Arg<Tile_Ptr, "", [MemWrite]>:$base, Tile_IntegerTensor:$offsets,
                       Tile_BoolTensor:$enabled, Tile_Tensor:$value,
                       OptionalAttr<Tile_Combiner>:$combiner);
  let assemblyFormat = "operands attr-dict `:` type(operands)";
  let hasVerifier = 1;
}

def LoadScalarOp : Tile_Op<"load_scalar"> {
  let summary = "`base[offset]`, in every thread";
  let description = [{
    Unlike an element of a tile, it can be read again by a producer warp. So a
    load whose address comes from a table of pages can still run ahead.

    ```mlir
    func.func @length(%lengths: !tile.ptr<i32>) -> i32 {
      %block = tile.block_id
      %length = tile.load_scalar %lengths[%block] : !tile.ptr<i32>, i32
      return %length : i32
    }
    ```
  }];
  let arguments = (ins Arg<Tile_Ptr, "", [MemRead]>:$base, Index:$offset);
  let results = (outs Tile_Number:$result);
  let assemblyFormat = [{
    $base `[` $offset `]` attr-dict `:` qualified(type($base)) `,` type($result)
  }];
  let hasVerifier = 1;
}

def ArriveOp : Tile_Op<"arrive", [BlockBarrier]> {
  let summary = "Counts this block in `base[offset]`, and says if it is the last of `count`";
  let description = [{
    Split-K finishes with it. The last block sees all that the others stored
    before they arrived, and leaves the counter, an `i32`, at zero again.

    ```mlir
    func.func @finish(%counters: !tile.ptr<i32>, %group: index) -> i1 {
      %is_last = tile.arrive %counters[%group] of 4 : !tile.ptr<i32>
      return %is_last : i1
    }
    ```
  }];
  let arguments = (ins Arg<Tile_Ptr, "", [MemRead, MemWrite]>:$base, Index:$offset,
                       ConfinedAttr<I32Attr, [IntPositive]>:$count);
  let results = (outs I1:$result);
  let assemblyFormat = [{
    $base `[` $offset `]` `of` $count attr-dict `:` qualified(type($base))
  }];
  let hasVerifier = 1;
}

def AssertOp : Tile_Op<"assert", [MemoryEffects<[MemWrite]>]> {
  let summary = "Ends the launch with an error, unless every element is true";
  let description = [{
    On a GPU it is a device-side assertion.

    ```mlir
    func.func @check(%is_inside: tensor<1x64xi1>) {
      tile.assert %is_inside, "index out of range" : tensor<1x64xi1>
      return
    }
    ```
  }];
  let arguments = (ins Tile_BoolTensor:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

#endif // TILEWRIGHT_DIALECT_TILE_GLOBALOPS_TD
