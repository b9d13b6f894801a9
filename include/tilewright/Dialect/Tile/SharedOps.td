//===- SharedOps.td - Shared memory ---------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_SHAREDOPS_TD
#define TILEWRIGHT_DIALECT_TILE_SHAREDOPS_TD

include "tilewright/Dialect/Tile/TileDialect.td"

def AllocSharedOp
    : Tile_Op<"alloc_shared", [DeclareOpInterfaceMethods<BufferOpInterface>]> {
  let summary = "A buffer in shared memory";
  let description = [{
    `--pto-plan-memory` gives it an offset. A buffer for a swizzled view is
    `swizzled` too, and so starts at a multiple of 1024 bytes.

    ```mlir
    func.func @buffers() {
      %unplanned = tile.alloc_shared : !tile.shared<256>
      %planned = tile.alloc_shared at 1024 {swizzled} : !tile.shared<8192>
      return
    }
    ```
  }];
  let arguments = (ins OptionalAttr<Tile_Offset>:$offset, UnitAttr:$swizzled);
  let results = (outs Tile_Shared:$result);
  let assemblyFormat = "(`at` $offset^)? attr-dict `:` qualified(type($result))";
  let hasVerifier = 1;
}

def SlotOp : Tile_Op<"slot", [Pure, WindowOpInterface]> {
  let summary = "One of the equal parts of a buffer";
  let description = [{
    A software pipeline with S stages keeps iteration i's tile in slot i mod S.

    ```mlir
    func.func @stage(%index: index) {
      %stages = tile.alloc_shared : !tile.shared<768>
      %slot = tile.slot %stages[%index] : !tile.shared<768> to !tile.shared<256>
      return
    }
    ```
  }];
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
  let hasVerifier = 1;
}

// Makes an access of `kind` to some bytes of each of its shared operands.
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
  let hasVerifier = 1;
}

def WriteSharedOp : Tile_SharedOp<"write_shared", "Write",
    (ins Tile_Shared:$buffer, Tile_Tensor:$value, Variadic<Index>:$rect,
         Tile_ViewAttr:$view)> {
  let summary = "Writes a tile from registers to shared memory";
  let description = [{
    `rect` is nothing, or the row, column, rows and columns of the only part to
    write. Other threads see the elements after a `tile.barrier`.

    ```mlir
    #row = #tile.view<0 + [1, 1, 256, 0] by [64, 1, 4, 0] of 4>
    func.func @put(%buffer: !tile.shared<256>, %t: tensor<1x64xf32>) {
      tile.write_shared %buffer, %t {view = #row} : (!tile.shared<256>, tensor<1x64xf32>) -> ()
      return
    }
    ```
  }];
}

def MaxSharedOp : Tile_SharedOp<"max_shared", "Write",
    (ins Tile_Shared:$buffer, Tile_I32Tensor:$rows, Tile_I32Tensor:$cols,
         Tile_I32Tensor:$values, Tile_ViewAttr:$view), [Tile_HasLayoutPeers]> {
  let summary = "Raises elements in shared memory to `values`, atomically";
  let description = [{
    This is what `tile.scatter_max` becomes. Positions outside the view are dropped.

    ```mlir
    #row = #tile.view<0 + [1, 1, 256, 0] by [64, 1, 4, 0] of 4>
    !t = tensor<1x32xi32>
    func.func @raise(%buffer: !tile.shared<256>, %rows: !t, %cols: !t, %values: !t) {
      tile.max_shared %buffer, %rows, %cols, %values {view = #row}
          : (!tile.shared<256>, !t, !t, !t) -> ()
      return
    }
    ```
  }];
}

def ReadSharedOp : Tile_SharedOp<"read_shared", "Read",
    (ins Tile_Shared:$buffer, Variadic<AnyTypeOf<[Index, Tile_I32Tensor]>>:$origin,
         Tile_ViewAttr:$view)> {
  let summary = "Reads a tile from shared memory into registers";
  let description = [{
    `origin` is nothing; or a row and a column to add to each position, as in
    `tile.extract`; or two tiles that replace it, as in `tile.gather`. Positions
    are clamped to the view.

    ```mlir
    #row = #tile.view<0 + [1, 1, 256, 0] by [64, 1, 4, 0] of 4>
    func.func @get(%buffer: !tile.shared<256>, %row: index, %col: index) {
      %all = tile.read_shared %buffer {view = #row} : (!tile.shared<256>) -> tensor<1x64xf32>
      %some = tile.read_shared %buffer, %row, %col {view = #row}
          : (!tile.shared<256>, index, index) -> tensor<1x16xf32>
      return
    }
    ```
  }];
  let results = (outs Tile_Tensor:$result);
}

def CopyAsyncOp : Tile_SharedOp<"copy_async", "StartWrite",
    !con(GlobalWindow<MemRead>.args,
         (ins Arg<Tile_Shared, "", [MemWrite]>:$buffer, I1:$enabled,
              Tile_ViewAttr:$view))> {
  let summary = "Starts a `cp.async` of a window into shared memory";
  let description = [{
    The window is that of `tile.load`, and the rest of the view is filled with
    zeros. Each thread copies a share. The data may be read after a `tile.commit`,
    a `tile.wait` and a `tile.barrier`.

    ```mlir
    #row = #tile.view<0 + [1, 1, 256, 0] by [64, 1, 4, 0] of 4>
    func.func @start(%x: !tile.ptr<f32>, %buffer: !tile.shared<256>, %cols: index, %on: i1) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      tile.copy_async %x[%c0] strides(%c0, %c1) valid(%c1, %cols) to %buffer if %on
          {view = #row} : !tile.ptr<f32>, !tile.shared<256>
      return
    }
    ```
  }];
  let assemblyFormat = GlobalWindow<MemRead>.format # [{
    `to` $buffer `if` $enabled attr-dict
    `:` qualified(type($base)) `,` qualified(type($buffer))
  }];
}

def CommitOp : Tile_Op<"commit"> {
  let summary = "Closes a group of asynchronous copies";
  let description = [{
    This is `cp.async.commit_group`. The group has the copies that this thread
    started since its last, and may be empty.

    ```mlir
    func.func @close() {
      tile.commit
      return
    }
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def WaitOp : Tile_SharedOp<"wait", "FinishWrite",
    (ins Variadic<Tile_Shared>:$buffers, ConfinedAttr<I32Attr, [IntNonNegative]>:$pending)> {
  let summary = "Waits for all but the newest `pending` of this thread's groups of copies";
  let description = [{
    This is `cp.async.wait_group`. `buffers` are those that the copies write,
    which tells `--tile-insert-barriers` what has changed.

    ```mlir
    func.func @finish(%buffer: !tile.shared<256>) {
      tile.wait %buffer {pending = 0 : i32} : (!tile.shared<256>) -> ()
      return
    }
    ```
  }];
  let hasVerifier = 0;
}

def MmaOp : Tile_SharedOp<"mma", "Read",
    (ins AnyTypeOf<[Tile_Shared, Tile_Tensor]>:$lhs, Tile_Shared:$rhs,
         Tile_Tensor:$addend, OptionalAttr<Tile_ViewAttr>:$lhs_view,
         Tile_ViewAttr:$rhs_view, TypeAttr:$operand_type, UnitAttr:$async),
    [AllTypesMatch<["addend", "result"]>]> {
  let summary = "`addend + lhs * rhs`, on tensor cores";
  let description = [{
    This is what `tile.dot` becomes: `wgmma` if the kernel's `tile.config` says
    so, and otherwise `ldmatrix` and `mma.sync`. `lhs` may be a tile in registers,
    and then has no view. Each warp has 16 whole rows of it.

    With `async`, a `wgmma` is only started. It goes on reading its operands until
    a `tile.mma_wait`, and until then its result may only be the addend of another.

    ```mlir
    #view = #tile.view<0 + [16, 1, 48, 0] by [16, 1, 2, 0] of 2>
    !buffer = !tile.shared<768>
    !sums = tensor<16x16xf32>
    func.func @step(%a: !buffer, %b: !buffer, %c: !sums) -> !sums {
      %d = tile.mma %a, %b, %c {lhs_view = #view, rhs_view = #view, operand_type = bf16}
          : (!buffer, !buffer, !sums) -> !sums
      return %d : !sums
    }
    ```
  }];
  let results = (outs Tile_Tensor:$result);
}

def BarrierOp : Tile_Op<"barrier", [BlockBarrier]> {
  let summary = "Waits for all threads of the block but its producer warps";
  let description = [{
    Like `__syncthreads`, it orders their accesses to shared and global memory.

    ```mlir
    func.func @meet() {
      tile.barrier
      return
    }
    ```
  }];
  let assemblyFormat = "attr-dict";
}

#endif // TILEWRIGHT_DIALECT_TILE_SHAREDOPS_TD
