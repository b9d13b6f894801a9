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
  let description = "Computes `dst = addend + lhs * rhs`.";
  let methods = [
    InterfaceMethod<"Null if there is none.", "::mlir::Value", "getAddend",
                    (ins), "", "return {};">,
    InterfaceMethod<"", "::mlir::Value", "getLhs">,
    InterfaceMethod<"", "::mlir::Value", "getRhs">,
    InterfaceMethod<"", "::mlir::Value", "getDst">
  ];
}

def FifoOpInterface : PTO_Interface<"FifoOpInterface"> {
  let description = "An op on a FIFO between the cube and vector functions.";
  let methods = [
    InterfaceMethod<"", "::tilewright::pto::FifoAction", "getAction">,
    InterfaceMethod<"The side that runs it.", "::tilewright::pto::KernelKind",
                    "getSide">,
    InterfaceMethod<"", "uint32_t", "getId">,
    InterfaceMethod<"", "uint8_t", "getSplit">
  ];
  let extraClassDeclaration = [{
    bool isCubeToVector() {
      return (getSide() == KernelKind::Cube) == (getAction() == FifoAction::Push);
    }
  }];
}

def FifoInitOpInterface : PTO_Interface<"FifoInitOpInterface"> {
  let description = "Declares one end of a FIFO.";
  let methods = [
    InterfaceMethod<"", "uint32_t", "getId">,
    InterfaceMethod<"", "uint8_t", "getDirMask">,
    InterfaceMethod<"", "uint32_t", "getSlotSize">,
    InterfaceMethod<"", "std::optional<uint32_t>", "getSlotNum">,
    InterfaceMethod<"", "std::optional<uint32_t>", "getLocalSlotNum">,
    InterfaceMethod<"", "::mlir::Value", "getC2vConsumerBuf">,
    InterfaceMethod<"", "::mlir::Value", "getV2cConsumerBuf">
  ];
  let extraClassDeclaration = [{
    /// How many tiles can be in flight.
    int64_t getDepth() { return getSlotNum().value_or(getDirMask() == 3 ? 4 : 8); }
  }];
}

#endif // TILEWRIGHT_DIALECT_PTO_PTOINTERFACES_TD
