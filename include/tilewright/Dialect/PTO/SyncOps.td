//===- SyncOps.td - Fences, caches and ordering between cores -------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SYNCOPS_TD
#define TILEWRIGHT_DIALECT_PTO_SYNCOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class PTO_SyncOp<string mnemonic, list<Trait> traits = []>
    : PTO_Op<mnemonic, !listconcat(traits, [OnlyOrders])>;

def FenceOp : PTO_SyncOp<"fence.barrier_all", [BarrierOpInterface]> {
  let summary = "Drains the pipes, and makes their writes visible";
  let arguments = (ins PTO_FenceScopeAttr:$scope);
  let assemblyFormat = "$scope attr-dict";
  let extraClassDeclaration = "Pipe getPipe() { return Pipe::All; }";
}

def CacheInvalidOp : PTO_SyncOp<"cmo.cacheinvalid"> {
  let summary = "Invalidates one line of the data cache, or all of it";
  let arguments = (ins
      Optional<AnyTypeOf<[PTO_Ptr, PTO_TensorView, PTO_PartitionView]>>:$address,
      OptionalAttr<PTO_AddressSpaceAttr>:$space);
  let assemblyFormat = [{
    (`all` qualified($space)^) : ($address `single_cache_line` `:` type($address))?
    attr-dict
  }];
  let hasVerifier = 1;
}

def TSyncOp : PTO_SyncOp<"tsync", [AccessOpInterface]> {
  let summary = "Waits for the events of its operands";
  let arguments = (ins Variadic<AnyTypeOf<[PTO_TileBuf, PTO_AnyView]>>:$events);
  let assemblyFormat = "`ins` `(` $events `:` type($events) `)` attr-dict";
  let extraClassDeclaration = [{
    void getAccesses(::llvm::SmallVectorImpl<Access> &) {}
  }];
}

// `id` is an attribute, or else `dynamic_id` gives it.
class NumberedOp<string mnemonic, string text, dag before, int limit,
                 list<Trait> traits, dag after = (ins)>
    : PTO_Op<mnemonic, traits> {
  let summary = text;
  let description = [{
    The id is a number or a value.
  }];
  let arguments = !con((ins Optional<AnySignlessIntegerOrIndex>:$dynamic_id), before,
                       (ins OptionalAttr<I32Attr>:$id), after);
  let hasVerifier = 1;
  code declarations = "";
  let extraClassDeclaration = declarations # [{
    ::mlir::OpFoldResult getNumber() {
      return getDynamicId() ? ::mlir::OpFoldResult(getDynamicId()) : getIdAttr();
    }
  }];
  code definitions = "";
  let extraClassDefinition = definitions # [{
    ::llvm::LogicalResult $cppClass::verify() {
      return verifyNumbered(*this, getPipe(), getNumber(), }] # limit # [{);
    }
  }];
}

class CrossCoreOp<string mnemonic, string text, int limit, dag after = (ins)>
    : NumberedOp<mnemonic, text, (ins PTO_PipeAttr:$pipe), limit,
                 [PipeOpInterface,
                  DeclareOpInterfaceMethods<TargetOpInterface, ["getGuards"]>], after> {
  let definitions = [{
    ::llvm::LogicalResult $cppClass::verifyForTarget() {
      return verifySignalForTarget(*this, getPipe());
    }
    void $cppClass::getGuards(::llvm::SmallVectorImpl<Guard> &guards) {
      guardSignal(*this, getNumber(), guards);
    }
  }];
  let assemblyFormat = [{
    $pipe `,` custom<Number>($id, $dynamic_id, type($dynamic_id)) attr-dict
  }];
}

defvar FftsMode = (ins OptionalAttr<I32Attr>:$ffts_mode);
def SyncSetOp : CrossCoreOp<"sync.set",
    "Signals other cores once a pipe has finished its earlier work", 32, FftsMode>;
def SyncWaitOp : CrossCoreOp<"sync.wait",
    "Stalls a pipe until another core signals", 32, FftsMode>;
def SetCrossBlockOp : CrossCoreOp<"set_cross_block", "Signals other blocks", 16>;
def WaitCrossBlockOp : CrossCoreOp<"wait_cross_block", "Waits for other blocks", 16>;
def SetIntraBlockOp
    : CrossCoreOp<"set_intra_block", "Signals this block's other cores", 32>;
def WaitIntraBlockOp
    : CrossCoreOp<"wait_intra_block", "Waits for this block's other cores", 32>;

class BufferLockOp<string mnemonic, string text>
    : NumberedOp<mnemonic, text,
                 (ins AnyAttrOf<[PTO_AnyWorkAttr, PTO_PipeAttr]>:$op_type), 32,
                 [OnlyOrders], (ins OptionalAttr<APIntAttr>:$mode)> {
  let description = [{
    The id is a number or a value. The pipe is named, or given by its work.

    ```text
    [$op_type, $id[[, $mode]]] {...}
    "PIPE_NAME", $id[[, $mode]] {...}
    ```
  }];
  let assemblyFormat = [{
    `` custom<Lock>($op_type, $id, $dynamic_id, type($dynamic_id), $mode)
    `` custom<LockAttributes>(attr-dict)
  }];
  let declarations = "Pipe getPipe() { return pipeOfWork(getOpType()); }";
}
foreach dynamic = ["", "Dyn"] in {
defvar suffix = !if(!empty(dynamic), "", "_dyn");
def GetBuf # dynamic # Op
    : BufferLockOp<"get_buf" # suffix, "Stalls a pipe until it holds a buffer id">;
def RlsBuf # dynamic # Op : BufferLockOp<"rls_buf" # suffix,
    "Releases a buffer id once a pipe has finished its earlier work">;
}

def SetFftsOp : PTO_SyncOp<"set_ffts"> {
  let summary = "Says where the control block for cross-core signals is";
  let arguments = (ins AnyTypeOf<[PTO_Ptr, AnyMemRef]>:$address);
  let assemblyFormat = "$address attr-dict `:` custom<Address>(type($address))";
}

def SyncAllOp : PTO_Op<"syncall",
    [AttrSizedOperandSegments, BarrierOpInterface, MemoryEffects<[MemWrite]>]> {
  let summary = "Drains the pipes, and waits for all cores of the given kinds";
  let description = "The soft mode counts in 64 zeroed bytes of global memory.";
  let arguments = (ins
      Arg<Optional<AnyTypeOf<[PTO_Ptr, PTO_AnyView]>>, "", [MemWrite]>:$workspace,
      Optional<I32>:$used_cores, PTO_SyncAllModeAttr:$mode,
      PTO_SyncCoresAttr:$core_type);
  let assemblyFormat = [{
    `(` ($workspace^)? (`,` $used_cores^)? (`:` type($workspace)^)?
    (`,` type($used_cores)^)? `)` `mode` `=` qualified($mode) `,`
    `core_type` `=` qualified($core_type) attr-dict
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    Pipe getPipe() { return Pipe::All; }
    /// Whether the library itself counts on both vector cores of each block.
    bool countsBothVectorCores() {
      return getMode() == SyncAllMode::Hard
                 ? getCoreType() != SyncCores::Cube
                 : getCoreType() == SyncCores::Both && !getUsedCores();
    }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_SYNCOPS_TD
