//===- InlineCalls.cpp - Inlines the functions that work on tiles ---------===//

#include "Inliner.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/Scratch.h"
#include "tilewright/Transforms/Passes.h"

namespace tilewright {
#define GEN_PASS_DEF_INLINECALLS
#include "tilewright/Transforms/Passes.h.inc"

namespace {

using func::FuncOp;

bool takesTiles(FuncOp function) {
  return llvm::any_of(function.getArgumentTypes(),
                      llvm::IsaPred<pto::TileBufType>);
}

/// Whether the planner has to find bytes for the op.
bool needsBytes(Operation *op) {
  if (auto buffer = dyn_cast<BufferOpInterface>(op))
    return !buffer.getAllocation().address;
  auto scratch = dyn_cast<pto::ScratchOpInterface>(op);
  return scratch && !scratch.getTmp() && scratch.getNeededScratch();
}

/// The other core knows the ends of a FIFO by the names of their functions, and
/// a function of one kind does nothing on a core of the other.
bool isBoundToItsFunction(func::CallOp call, FuncOp callee) {
  std::optional<pto::KernelKind> kind = pto::getKernelKind(callee);
  std::optional<pto::KernelKind> here = pto::getKernelKind(call);
  return (kind && kind != here) || pto::contains(callee, [&](Operation *op) {
           return isa<pto::ReserveBufferOp, pto::ImportReservedBufferOp,
                      pto::FifoInitOpInterface>(op) ||
                  (here && isa<pto::SectionOpInterface>(op));
         });
}

struct InlineCallsPass : impl::InlineCallsBase<InlineCallsPass> {
  void runOnOperation() override {
    llvm::SetVector<FuncOp> inlined;
    auto isChosen = [&](func::CallOp call, FuncOp callee) {
      if (!(takesTiles(callee) ||
            pto::contains(callee, llvm::IsaPred<BufferOpInterface>)) ||
          isBoundToItsFunction(call, callee))
        return false;
      inlined.insert(callee);
      return true;
    };
    auto refuse = [](Operation *call, const Twine &why) -> LogicalResult {
      return call->emitOpError("must be inlined to plan its tiles, but ")
             << why;
    };
    if (failed(inlineCalls(getOperation(), isChosen, refuse)))
      return signalPassFailure();
    if (inlined.empty())
      return markAllAnalysesPreserved();

    DenseSet<StringRef> called;
    getOperation().walk(
        [&](func::CallOp call) { called.insert(call.getCallee()); });
    for (FuncOp callee : inlined) {
      if (called.contains(callee.getName()))
        continue;
      // Alone, it could not know which bytes its caller's tiles leave free.
      if (callee.isPrivate() ||
          (takesTiles(callee) && pto::contains(callee, needsBytes)))
        callee.erase();
      else
        callee->setDiscardableAttr(pto::kInlinedAttrName,
                                   UnitAttr::get(&getContext()));
    }
  }
};

} // namespace
} // namespace tilewright
