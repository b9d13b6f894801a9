//===- PTOInterfaces.td - The op families ---------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_PTOINTERFACES_TD
#define TILEWRIGHT_DIALECT_PTO_PTOINTERFACES_TD

include "mlir/IR/OpBase.td"

class PTO_Interface<string name> : OpInterface<name> {
  let cppNamespace = "::tilewright::pto";
}

def PipeOpInterface : PTO_Interface<"PipeOpInterface"> {
  let description = [{
    An op that runs on the core's pipes. A library routine may use several, one
    after another: then nothing of it starts before its first pipe's part, and
    all of it is done when its last pipe's part is.
  }];
  let methods = [
    InterfaceMethod<"The first pipe.", "::tilewright::pto::Pipe", "getPipe">,
    InterfaceMethod<"", "::tilewright::pto::Pipe", "getLastPipe", (ins), "",
                    "return $_op.getPipe();">,
    InterfaceMethod<"The flags that the routine sets and waits for itself.",
                    "::llvm::SmallVector<::tilewright::pto::Flag, 2>",
                    "getLibraryFlags", (ins), "", "return {};">
  ];
}

def TargetOpInterface : PTO_Interface<"TargetOpInterface"> {
  let description = [{
    An op that a target's library offers in some forms only. An op's own verifier
    holds the rules that are the same everywhere, since it runs before the target
    is known. `pto-verify-target` checks these.
  }];
  let methods = [
    InterfaceMethod<"", "::llvm::LogicalResult", "verifyForTarget">,
    InterfaceMethod<[{
      What the routine demands of values that may be known only at run time. One
      that is known to fail is an error, and the C++ tests those that may.
    }], "void", "getGuards",
    (ins "::llvm::SmallVectorImpl<::tilewright::pto::Guard> &":$guards), "",
    "return;">,
    InterfaceMethod<[{
      Rewrites a form that the library lacks into ones that it has. The op is
      changed, or erased, through the rewriter. `pto-legalize` calls this.
    }], "void", "legalize", (ins "::mlir::RewriterBase &":$rewriter), "", "return;">,
    InterfaceMethod<[{
      Whether the routine is right if its destination starts where this source
      does, though the planner would not choose that.
    }], "bool", "toleratesOverlap", (ins "::mlir::Value":$source), "",
    "return false;">
  ];
}

def SectionOpInterface : PTO_Interface<"SectionOpInterface"> {
  let description = "A region that only one kind of core runs.";
  let methods = [InterfaceMethod<"", "::tilewright::pto::KernelKind", "getKind">];
}

def FlagOpInterface : PTO_Interface<"FlagOpInterface"> {
  let description = "Sets a flag between two pipes, or waits for one.";
  let methods = [
    InterfaceMethod<"", "bool", "sets">,
    InterfaceMethod<"", "::tilewright::pto::Pipe", "getSrcPipe">,
    InterfaceMethod<"", "::tilewright::pto::Pipe", "getDstPipe">,
    InterfaceMethod<"", "::mlir::OpFoldResult", "getEvent">
  ];
}

def BarrierOpInterface : PTO_Interface<"BarrierOpInterface"> {
  let description = "Drains one pipe, or all of them.";
  let methods = [InterfaceMethod<"", "::tilewright::pto::Pipe", "getPipe">];
}

def HandleOpInterface : PTO_Interface<"HandleOpInterface"> {
  let description = "An op whose result is a tile with a valid shape of its own.";
  let methods = [
    InterfaceMethod<"The operand that gives the valid rows, or null.",
                    "::mlir::Value", "getValidRowOperand", (ins), "",
                    "return {};">,
    InterfaceMethod<"The operand that gives the valid columns, or null.",
                    "::mlir::Value", "getValidColOperand", (ins), "",
                    "return {};">,
    InterfaceMethod<"The handle whose valid shape is copied instead, or null.",
                    "::mlir::Value", "getValidSource", (ins), "", "return {};">
  ];
}

def ElementwiseOpInterface : PTO_Interface<"ElementwiseOpInterface"> {
  let description = [{
    Each valid element of the destination is one scalar function of the inputs.
    An input is a scalar, or a tile read at the same position. The last input
    may instead be a vector, repeated along rows or columns.
  }];
  let methods = [
    InterfaceMethod<"", "::tilewright::pto::ScalarFunction", "getFunction">,
    InterfaceMethod<"", "::tilewright::pto::Broadcast", "getBroadcast">,
    InterfaceMethod<"", "::mlir::OperandRange", "getInputs">,
    InterfaceMethod<"", "::mlir::Value", "getDst">
  ];
  let extraClassDeclaration = [{
    /// How many columns of a `PerRow` vector are repeated along each row: one,
    /// or 32 bytes' worth if it is the row-major operand of an arithmetic op.
    int64_t getRepeatedColumns();
  }];
}

def ReductionOpInterface : PTO_Interface<"ReductionOpInterface"> {
  let description = "Folds one axis of the source's valid region.";
  let methods = [
    InterfaceMethod<"", "::tilewright::pto::ScalarFunction", "getFunction">,
    InterfaceMethod<"The axis that disappears.", "unsigned", "getAxis">,
    InterfaceMethod<"", "::mlir::Value", "getSrc">,
    InterfaceMethod<"", "::mlir::Value", "getDst">
  ];
}

def MatmulOpInterface : PTO_Interface<"MatmulOpInterface"> {
  let description = "Computes `dst = addend + bias + lhs * rhs`.";
  let methods = [
    InterfaceMethod<"A row that is added to every row, or null.", "::mlir::Value",
                    "getBias", (ins), "", "return {};">,
    InterfaceMethod<"A factor for each 32 elements along K, or null.",
                    "::mlir::Value", "getLhsScale", (ins), "", "return {};">,
    InterfaceMethod<"", "::mlir::Value", "getRhsScale", (ins), "", "return {};">,
    InterfaceMethod<"Null if there is none.", "::mlir::Value", "getAddend",
                    (ins), "", "return {};">,
    InterfaceMethod<"How f32 factors are first rounded to tf32, if they are.",
                    "std::optional<::tilewright::pto::Tf32Mode>", "getTf32Rounding",
                    (ins), "return $_op.getTf32Mode();">,
    InterfaceMethod<"", "::mlir::Value", "getLhs">,
    InterfaceMethod<"", "::mlir::Value", "getRhs">,
    InterfaceMethod<"", "::mlir::Value", "getDst">
  ];
}

def FifoInitOpInterface : PTO_Interface<"FifoInitOpInterface"> {
  let description = "Declares one end of a FIFO.";
  let methods = [
    InterfaceMethod<"", "uint32_t", "getId">,
    InterfaceMethod<"", "uint8_t", "getDirMask">,
    InterfaceMethod<"", "uint32_t", "getSlotSize">,
    InterfaceMethod<"", "std::optional<uint32_t>", "getSlotNum">,
    InterfaceMethod<"", "std::optional<uint32_t>", "getLocalSlotNum">,
    InterfaceMethod<"", "std::optional<bool>", "getNosplit">,
    InterfaceMethod<"Null if there is none.", "::tilewright::pto::PushEpilogueAttr",
                    "getEpilogue", (ins), "return $_op.getAccPushEpilogueAttr();">,
    InterfaceMethod<"The slots in global memory, or null.", "::mlir::Value",
                    "getGlobalSlots">,
    InterfaceMethod<"", "::mlir::Value", "getC2vConsumerBuf">,
    InterfaceMethod<"", "::mlir::Value", "getV2cConsumerBuf">
  ];
  let extraClassDeclaration = [{
    /// How many tiles can be in flight.
    int64_t getDepth() { return getSlotNum().value_or(getDirMask() == 3 ? 4 : 8); }
  }];
}

def FifoOpInterface : PTO_Interface<"FifoOpInterface"> {
  let description = "An op on a FIFO between the cube and vector functions.";
  let methods = [
    InterfaceMethod<"", "::tilewright::pto::FifoAction", "getAction">,
    InterfaceMethod<"The side that runs it.", "::tilewright::pto::KernelKind",
                    "getSide">,
    InterfaceMethod<"", "uint32_t", "getId">,
    InterfaceMethod<"", "uint8_t", "getSplit">,
    InterfaceMethod<[{
      The tile or tensor view that the op sends, fills or frees, or null. It is
      the op's result, or else its first operand.
    }], "::mlir::Value", "getEntry">,
    InterfaceMethod<"Says which vector core this is, or is null.",
                    "::mlir::Value", "getSubBlock", (ins), "", "return {};">,
    InterfaceMethod<"The FIFO's declaration in this function, or null.",
                    "::tilewright::pto::FifoInitOpInterface", "findInit">
  ];
  let extraClassDeclaration = [{
    bool isProducer() {
      return getAction() == FifoAction::Push || getAction() == FifoAction::Alloc;
    }
    bool isCubeToVector() { return (getSide() == KernelKind::Cube) == isProducer(); }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_PTOINTERFACES_TD
