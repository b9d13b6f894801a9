//===- MemoryInterfaces.td - How ops describe their memory ----------------===//

#ifndef TILEWRIGHT_INTERFACES_MEMORYINTERFACES_TD
#define TILEWRIGHT_INTERFACES_MEMORYINTERFACES_TD

include "mlir/IR/OpBase.td"

let cppNamespace = "::tilewright" in {
def RunsRegionOnce : NativeOpTrait<"RunsRegionOnce">;
def RebindsHandle : NativeOpTrait<"RebindsHandle">;
}

def LocalMemoryType : TypeInterface<"LocalMemoryType"> {
  let cppNamespace = "::tilewright";
  let description = "A handle to a rank-2 array in on-chip memory.";
  let methods = [
    InterfaceMethod<"Where the elements lie, from the handle's first byte.",
                    "::tilewright::Geometry", "getGeometry">
  ];
}

def BufferOpInterface : OpInterface<"BufferOpInterface"> {
  let cppNamespace = "::tilewright";
  let description = "An op whose one result stands for bytes that need a place.";
  let methods = [
    InterfaceMethod<"", "::tilewright::Allocation", "getAllocation">,
    InterfaceMethod<[{
      Records the place. `constant` gives an i64 value that dominates the op.
    }], "void", "setPlace",
    (ins "int64_t":$offset,
         "::llvm::function_ref<::mlir::Value(int64_t)>":$constant)>
  ];
}

def WindowOpInterface : OpInterface<"WindowOpInterface"> {
  let cppNamespace = "::tilewright";
  let description = "An op whose result is another handle to operand 0's bytes.";
  let methods = [
    InterfaceMethod<"What the result may be, given the operand's exact window.",
                    "::llvm::SmallVector<::tilewright::Window, 1>", "getWindows",
                    (ins "const ::tilewright::Window &":$source,
                         "::tilewright::KnownIndex":$known)>
  ];
}

def AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::tilewright";
  let description = "An op that says which on-chip bytes it reads and writes.";
  let methods = [
    InterfaceMethod<"", "void", "getAccesses",
      (ins "::llvm::SmallVectorImpl<::tilewright::Access> &":$accesses)>,
    InterfaceMethod<"Whether the op overwrites the target's hidden scratch.",
                    "bool", "usesHiddenScratch", (ins), "", "return false;">
  ];
}

#endif // TILEWRIGHT_INTERFACES_MEMORYINTERFACES_TD
