//===- PipeOps.td - FIFOs between cube and vector -------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PIPEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_PIPEOPS_TD

include "tilewright/Dialect/PTO/FifoBase.td"

class FifoInit<string mnemonic, string side> : PTO_Op<mnemonic, InitTraits> {
  let summary = "Declares the " # !tolower(side) # " end of a FIFO";
  let description = [{
    `dir_mask` is 1 for cube to vector, 2 for the reverse, and 3 for both. The
    consumer's `reserve_buffer` holds the slots. With `gm_slot_tensor` alone,
    the entries are views of global memory, which the kernel stores and loads
    itself.

    ```text
    {[[id = $id,]] dir_mask = $dir_mask, slot_size = $slot_size[[, $others]]} ($name = %operand : T[[, $others]])
    ```
  }];
  let arguments = (ins Optional<AnyTypeOf<[PTO_Ptr, AnyMemRef]>>:$gm_slot_buffer,
                       Optional<PTO_TensorView>:$gm_slot_tensor,
                       Optional<I32>:$c2v_consumer_buf,
                       Optional<I32>:$v2c_consumer_buf,
                       DefaultValuedAttr<I32Attr, "0">:$id, I8Attr:$dir_mask,
                       I32Attr:$slot_size, OptionalAttr<I32Attr>:$slot_num,
                       OptionalAttr<I32Attr>:$local_slot_num,
                       OptionalAttr<BoolAttr>:$nosplit,
                       OptionalAttr<PTO_PushEpilogueAttr>:$acc_push_epilogue);
  let extraClassDeclaration = [{
    ::mlir::Value getGlobalSlots() {
      return getGmSlotTensor() ? ::mlir::Value(getGmSlotTensor()) : getGmSlotBuffer();
    }
  }];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDefinition = InitForTarget # [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return parseFifoInit(parser, state);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) {
      printFifoInit(printer, *this);
    }
    ::llvm::LogicalResult $cppClass::verify() {
      return verifyFifoInit(*this, KernelKind::}] # side # [{);
    }
  }];
}
def AicInitializePipeOp : FifoInit<"aic_initialize_pipe", "Cube">;
def AivInitializePipeOp : FifoInit<"aiv_initialize_pipe", "Vector">;

class FifoOp<string mnemonic, string action, string side, dag operands,
             list<Trait> traits = []>
    : FifoOpBase<mnemonic, action,
                 !con(operands, (ins DefaultValuedAttr<I32Attr, "0">:$id)), traits> {
  code more = "";
  let members = more # [{
    KernelKind getSide() { return KernelKind::}] # side # [{; }
    FifoInitOpInterface findInit();
  }];
  let definitions = [{
    FifoInitOpInterface $cppClass::findInit() { return findFifo(*this, getId()); }
  }];
}

defvar TileEntry = "::mlir::Value getEntry() { return getTile(); }";

class Alloc<string mnemonic, string side> : FifoOp<mnemonic, "Alloc", side, (ins)> {
  let summary = "The next slot in global memory, once it is free";
  let results = (outs PTO_TensorView:$entry);
  let assemblyFormat = [{
    custom<FifoKeys>($id, $split) attr-dict `->` qualified(type($entry))
  }];
}
def TAllocToAivOp : Alloc<"talloc_to_aiv", "Cube">;
def TAllocToAicOp : Alloc<"talloc_to_aic", "Vector">;

class Push<string mnemonic, string side>
    : FifoOp<mnemonic, "Push", side,
             (ins SentEntry:$tile, Optional<I64>:$sub_block)> {
  let summary = "Sends a tile or a filled slot, waiting while the FIFO is full";
  let assemblyFormat = [{
    `(` $tile `:` type($tile) `)` custom<FifoKeys>($id, $split)
    (`aiv_subblockid` `(` $sub_block^ `)`)? attr-dict
  }];
  let more = TileEntry;
  let moreAccesses = "readQuantVector(*this, a);";
}
def TPushToAivOp : Push<"tpush_to_aiv", "Cube">;
def TPushToAicOp : Push<"tpush_to_aic", "Vector">;

class Pop<string mnemonic, string side>
    : FifoOp<mnemonic, "Pop", side,
             (ins Optional<Index>:$valid_row, Optional<Index>:$valid_col,
                  Optional<I64>:$sub_block),
             [AttrSizedOperandSegments, HandleOpInterface]> {
  let summary = "Receives a tile or a view, which lasts until its slot is freed";
  let results = (outs PTO_Entry:$tile);
  let assemblyFormat = [{
    (`(` $valid_row^ `,` $valid_col `)`)? custom<FifoKeys>($id, $split)
    (`aiv_subblockid` `(` $sub_block^ `)`)? attr-dict `->` type($tile)
  }];
  let more = TileEntry # [{
    ::mlir::Value getValidRowOperand() { return getValidRow(); }
    ::mlir::Value getValidColOperand() { return getValidCol(); }
  }];
}
def TPopFromAicOp : Pop<"tpop_from_aic", "Vector">;
def TPopFromAivOp : Pop<"tpop_from_aiv", "Cube">;

class Free<string mnemonic, string side>
    : FifoOp<mnemonic, "Free", side, (ins FreedEntry:$entry)> {
  let summary = "Releases the oldest popped slot";
  let assemblyFormat = [{
    (`(` $entry^ `:` qualified(type($entry)) `)`)? custom<FifoKeys>($id, $split)
    attr-dict
  }];
}
def TFreeFromAicOp : Free<"tfree_from_aic", "Vector">;
def TFreeFromAivOp : Free<"tfree_from_aiv", "Cube">;

class SetQuant<string mnemonic, string text, dag operand>
    : PTO_AccessOp<mnemonic, "Pipe::S",
                   !con(operand, (ins DefaultValuedAttr<I32Attr, "0">:$id))> {
  let summary = text # " by which a FIFO's later pushes are scaled";
  let assemblyFormat = [{
    `(` $scale `:` qualified(type($scale)) `)` custom<FifoId>($id) attr-dict
  }];
  let checks = "return verifySetQuant(*this, getScale());";
}
def SetQuantScalarOp : SetQuant<"set_quant_scalar", "The factor", (ins F32:$scale)>;
// It only takes the tile's address. The pushes read the tile.
def SetQuantVectorOp : SetQuant<"set_quant_vector", "The factors, one a column,",
                                (ins PTO_TileBuf:$scale)> {
  let targetChecks = [{
    return Rules(*this).elements(getScale(), "the factors", kI64, kReals | kBF16);
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_PIPEOPS_TD
