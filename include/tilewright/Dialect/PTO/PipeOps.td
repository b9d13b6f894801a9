//===- PipeOps.td - FIFOs between cube and vector -------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PIPEOPS_TD
#define TILEWRIGHT_DIALECT_PTO_PIPEOPS_TD

include "tilewright/Dialect/PTO/OpBase.td"

class FifoInit<string mnemonic, string side>
    : PTO_Op<mnemonic, [AttrSizedOperandSegments, FifoInitOpInterface]> {
  let summary = "Declares the " # !tolower(side) # " end of a FIFO";
  let description = [{
    `dir_mask` is 1 for cube to vector, 2 for the reverse, and 3 for both. The
    consumer's `reserve_buffer` holds the slots.
  }];
  let arguments = (ins Optional<PTO_Ptr>:$gm_slot_buffer,
                       Optional<I32>:$c2v_consumer_buf,
                       Optional<I32>:$v2c_consumer_buf,
                       DefaultValuedAttr<I32Attr, "0">:$id, I8Attr:$dir_mask,
                       I32Attr:$slot_size, OptionalAttr<I32Attr>:$slot_num,
                       OptionalAttr<I32Attr>:$local_slot_num,
                       OptionalAttr<BoolAttr>:$nosplit);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDefinition = [{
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

class FifoOp<string mnemonic, string action, string side, string pipe,
             dag operands, list<Trait> traits = []>
    : PTO_AccessOp<mnemonic, pipe,
        !con(operands, (ins DefaultValuedAttr<I32Attr, "0">:$id, I8Attr:$split)),
        !listconcat(traits, [FifoOpInterface])> {
  let description = [{
    `split` is 0 for the whole tile, 1 for its upper and lower halves, one for
    each vector core, and 2 for its left and right halves.
  }];
  let checks = "return verifyFifoOp(*this);";
  code more = "";
  let declarations = more # [{
    FifoAction getAction() { return FifoAction::}] # action # [{; }
    KernelKind getSide() { return KernelKind::}] # side # [{; }
  }];
}

class Push<string mnemonic, string side, string pipe>
    : FifoOp<mnemonic, "Push", side, pipe, (ins Reads<OwnValid>:$tile)> {
  let summary = "Sends a tile, waiting while the FIFO is full";
  let assemblyFormat = [{
    `(` $tile `:` qualified(type($tile)) `)` custom<FifoKeys>($id, $split) attr-dict
  }];
}
def TPushToAivOp : Push<"tpush_to_aiv", "Cube", "Pipe::FIX">;
def TPushToAicOp : Push<"tpush_to_aic", "Vector", "Pipe::MTE3">;

class Pop<string mnemonic, string side>
    : FifoOp<mnemonic, "Pop", side, "popPipe(*this)",
             (ins Optional<Index>:$valid_row, Optional<Index>:$valid_col),
             [AttrSizedOperandSegments, HandleOpInterface]> {
  let summary = "Receives a tile, which lasts until its slot is freed";
  let results = (outs PTO_TileBuf:$tile);
  let assemblyFormat = [{
    (`(` $valid_row^ `,` $valid_col `)`)? custom<FifoKeys>($id, $split) attr-dict
    `->` qualified(type($tile))
  }];
  let more = [{
    ::mlir::Value getValidRowOperand() { return getValidRow(); }
    ::mlir::Value getValidColOperand() { return getValidCol(); }
  }];
}
def TPopFromAicOp : Pop<"tpop_from_aic", "Vector">;
def TPopFromAivOp : Pop<"tpop_from_aiv", "Cube">;

class Free<string mnemonic, string side>
    : FifoOp<mnemonic, "Free", side, "Pipe::S", (ins)> {
  let summary = "Releases the oldest popped slot";
  let assemblyFormat = "custom<FifoKeys>($id, $split) attr-dict";
}
def TFreeFromAicOp : Free<"tfree_from_aic", "Vector">;
def TFreeFromAivOp : Free<"tfree_from_aiv", "Cube">;

#endif // TILEWRIGHT_DIALECT_PTO_PIPEOPS_TD
