//===- Scratch.td - Scratch that the input may omit -----------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_SCRATCH_TD
#define TILEWRIGHT_DIALECT_PTO_SCRATCH_TD

include "mlir/IR/OpBase.td"

def ScratchOpInterface : OpInterface<"ScratchOpInterface"> {
  let cppNamespace = "::tilewright::pto";
  let description = "An op whose library routine may not work without a `tmp`.";
  let methods = [
    InterfaceMethod<[{
      A tile that is large enough, or null if this form of the op needs none on
      this target.
    }], "::tilewright::pto::TileBufType", "getNeededScratch">,
    InterfaceMethod<"A `tmp` with which it leaves the hidden scratch alone.",
                    "::tilewright::pto::TileBufType", "getScratchInsteadOfHidden",
                    (ins), "", "return $_op.getNeededScratch();">,
    InterfaceMethod<"Null if it is omitted.", "::mlir::Value", "getTmp", (ins),
                    "return $_op.getTmp();">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getTmpMutable", (ins),
                    "return $_op.getTmpMutable();">
  ];
}

#endif // TILEWRIGHT_DIALECT_PTO_SCRATCH_TD
