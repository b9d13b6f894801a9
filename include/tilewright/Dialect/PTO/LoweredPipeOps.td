//===- LoweredPipeOps.td - FIFOs as values --------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_LOWEREDPIPEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_LOWEREDPIPEOPS_TD

include "tilewright/Dialect/PTO/FifoBase.td"

class LoweredInit<string mnemonic, string text, dag global, bit hasGlobal>
    : PTO_Op<mnemonic, InitTraits> {
  let summary = text;
  let description = [{
    `local_addr` is the consumer's buffer. If the FIFO goes both ways, it is the
    vector core's, and `peer_local_addr` is the cube core's. The operands are
    `gm_addr` if the op has it, and then those two.

    ```text
    {dir_mask = $dir_mask, slot_size = $slot_size[[, $others]]}([[%operand : T]][[, %operand : T]][[, %operand : T]]) -> !pto.pipe
    ```
  }];
  let arguments = !con(global, (ins
      Optional<I32>:$local_addr, Optional<I32>:$peer_local_addr, I8Attr:$dir_mask,
      I32Attr:$slot_size, OptionalAttr<I32Attr>:$slot_num,
      OptionalAttr<I32Attr>:$local_slot_num, OptionalAttr<I32Attr>:$flag_base,
      OptionalAttr<BoolAttr>:$nosplit,
      OptionalAttr<PTO_PushEpilogueAttr>:$acc_push_epilogue));
  let results = (outs PTO_Fifo:$fifo);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The id that upstream lowered it from, if it says. Otherwise it is the same
    /// for the first of each function, and so on, and differs from every id in use
    /// among the FIFOs that are not values.
    uint32_t getId();
    ::mlir::Value getGlobalSlots() {
      return }] # !if(hasGlobal, "getGmAddr()", "{}") # [{;
    }
    ::mlir::Value getC2vConsumerBuf() {
      return getDirMask() == 2 ? nullptr : getLocalAddr();
    }
    ::mlir::Value getV2cConsumerBuf() {
      return getDirMask() == 2 ? getLocalAddr() : getPeerLocalAddr();
    }
  }];
  let extraClassDefinition = InitForTarget # [{
    uint32_t $cppClass::getId() { return numberOf(*this); }
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return parseInit(parser, state, }] # !if(hasGlobal, "3", "2") # [{);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) { printInit(printer, *this); }
    ::llvm::LogicalResult $cppClass::verify() { return verifyInit(*this); }
  }];
}
def InitializeL2G2LPipeOp : LoweredInit<"initialize_l2g2l_pipe",
    "A FIFO whose slots are in global memory",
    (ins AnyTypeOf<[PTO_Ptr, PTO_TensorView, AnyMemRef]>:$gm_addr), true>;
def InitializeL2LPipeOp : LoweredInit<"initialize_l2l_pipe",
    "A FIFO whose slots are in the consumer's memory", (ins), false>;

class LoweredOp<string mnemonic, string action, string text, dag entry,
                dag after = (ins)>
    : FifoOpBase<mnemonic, action, !con(entry, (ins PTO_Fifo:$fifo), after), []> {
  let summary = text;
  string trailer = !if(!empty(after), "", "(`aiv_subblockid` `(` $sub_block^ `)`)? ");
  let assemblyFormat = [{
    `(` $entry `,` $fifo `:` qualified(type($entry)) `,` qualified(type($fifo)) `)`
    custom<Split>($split)
  }] # trailer # "attr-dict";
  let members = [{
    KernelKind getSide();
    FifoInitOpInterface findInit() {
      return getFifo().getDefiningOp<FifoInitOpInterface>();
    }
    uint32_t getId() { return findInit() ? findInit().getId() : 0; }
  }];
  let definitions = "KernelKind $cppClass::getSide() { return sideOf(*this); }";
}

defvar SubBlock = (ins Optional<I64>:$sub_block);
def ReceivedEntry : Arg<PTO_Entry, "", [MemWrite]>, Effect<!strconcat("write($_, ", Whole, ")")>;

def TAllocOp : LoweredOp<"talloc", "Alloc",
    "Points a view at the next slot, once that is free",
    (ins Arg<PTO_TensorView, "", [MemWrite]>:$entry)>;
def TPushOp : LoweredOp<"tpush", "Push", "Sends a tile or a filled slot",
                        (ins SentEntry:$entry), SubBlock> {
  let moreAccesses = "readQuantVector(*this, a);";
}
def TPopOp : LoweredOp<"tpop", "Pop", "Points a handle at the next full slot",
                       (ins ReceivedEntry:$entry), SubBlock>;
def TFreeOp : LoweredOp<"tfree", "Free", "Releases the oldest popped slot",
                        (ins FreedEntry:$entry)> {
  let assemblyFormat = [{
    `(` custom<Freed>($entry, $fifo, type($entry)) `)` custom<Split>($split) attr-dict
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_LOWEREDPIPEOPS_TD
