//===- SharedOps.td - Ops on shared memory --------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_SHAREDOPS_TD
#define TILEWRIGHT_DIALECT_TILE_SHAREDOPS_TD

include "tilewright/Dialect/Tile/TileDialect.td"

def AllocSharedOp
    : Tile_Op<"alloc_shared", [DeclareOpInterfaceMethods<BufferOpInterface>]> {
  let summary = "Bytes for PlanMemory to place";
  let arguments = (ins OptionalAttr<I64Attr>:$offset, UnitAttr:$swizzled);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = "(`at` $offset^)? attr-dict `:` qualified(type($result))";
}

def SlotOp : Tile_Op<"slot", [Pure, WindowOpInterface]> {
  let summary = "One of the equal parts of a ring";
  let arguments = (ins Tile_Shared:$ring, Index:$index);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = [{
    $ring `[` $index `]` attr-dict
    `:` qualified(type($ring)) `to` qualified(type($result))
  }];
  let extraClassDeclaration = [{
    ::llvm::SmallVector<Window, 1> getWindows(const Window &source, KnownIndex) {
      return {{source.offset, source.geometry, false}};
    }
  }];
}

// Does `kind` to some bytes of each of its shared operands.
class Tile_SharedOp<string mnemonic, string kind, dag args, list<Trait> traits = []>
    : Tile_Op<mnemonic, !listconcat([AccessOpInterface], traits)> {
  let arguments = args;
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
  let extraClassDeclaration = [{
    void getAccesses(::llvm::SmallVectorImpl<Access> &accesses) {
      for (::mlir::OpOperand &operand : (*this)->getOpOperands())
        if (::llvm::isa<SharedType>(operand.get().getType()))
          accesses.push_back({&operand, Access::}] # kind # [{, {}});
    }
  }];
}

def WriteSharedOp : Tile_SharedOp<"write_shared", "Write",
    (ins Tile_Shared:$buffer, Tile_Tensor:$value, Variadic<Index>:$rect,
         Tile_ViewAttr:$view)> {
  let summary = "Writes a tile, or the part (row, col, rows, cols) of it";
}

def MaxSharedOp : Tile_SharedOp<"max_shared", "Write",
    (ins Tile_Shared:$buffer, Tile_Tensor:$rows, Tile_Tensor:$cols,
         Tile_Tensor:$values, Tile_ViewAttr:$view)> {
  let summary = "Does the work of `tile.scatter_max` in a buffer";
}

def ReadSharedOp : Tile_SharedOp<"read_shared", "Read",
    (ins Tile_Shared:$buffer, Variadic<AnyType>:$origin, Tile_ViewAttr:$view)> {
  let summary = "Reads a tile";
  let description = [{
    `origin` is nothing, two scalars to add to each position, or two tiles that
    replace it. Positions are clamped to the view.
  }];
  let results = (outs Tile_Tensor:$result);
}

def CopyAsyncOp : Tile_SharedOp<"copy_async", "StartWrite",
    !con(GlobalWindow<MemRead>.args,
         (ins Arg<Tile_Shared, "", [MemWrite]>:$buffer, I1:$enabled,
              Tile_ViewAttr:$view))> {
  let summary = "Starts a load into shared memory, with zeros past the window";
  let assemblyFormat = GlobalWindow<MemRead>.format # [{
    `to` $buffer `if` $enabled attr-dict
    `:` qualified(type($base)) `,` qualified(type($buffer))
  }];
}

def CommitOp : Tile_Op<"commit"> {
  let summary = "Closes a group of copies";
  let assemblyFormat = "attr-dict";
}

def WaitOp : Tile_SharedOp<"wait", "FinishWrite",
    (ins Variadic<Tile_Shared>:$buffers, I32Attr:$pending)> {
  let summary = "Waits for all but the newest `pending` of this thread's groups";
}

def MmaOp : Tile_SharedOp<"mma", "Read",
    (ins AnyTypeOf<[Tile_Shared, Tile_Tensor]>:$lhs, Tile_Shared:$rhs,
         Tile_Tensor:$addend, OptionalAttr<Tile_ViewAttr>:$lhs_view,
         Tile_ViewAttr:$rhs_view, TypeAttr:$factor_type),
    [AllTypesMatch<["addend", "result"]>]> {
  let summary = "`addend + lhs * rhs`, on tensor cores";
  let description = "A warp group can take its left factor from registers.";
  let results = (outs Tile_Tensor:$result);
}

def BarrierOp : Tile_Op<"barrier"> {
  let summary = "Waits for all threads of the block but its producers";
  let assemblyFormat = "attr-dict";
}

#endif // TILEWRIGHT_DIALECT_TILE_SHAREDOPS_TD
