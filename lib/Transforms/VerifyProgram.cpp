//===- VerifyProgram.cpp - The rules that span several ops ----------------===//

#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright {
#define GEN_PASS_DEF_VERIFYPROGRAM
#include "tilewright/Transforms/Passes.h.inc"

namespace {

class FunctionVerifier {
public:
  explicit FunctionVerifier(unsigned level) : level(level) {}

  LogicalResult verify(Operation *op) {
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](pto::ReserveBufferOp reserve) { return add(reserve); })
        .Case([&](BufferOpInterface buffer) { return checkLevel(buffer); })
        .Case([&](pto::FifoInitOpInterface init) { return add(init); })
        .Case([&](pto::FifoOpInterface use) { return checkUse(use); })
        .Default(success());
  }

private:
  LogicalResult add(pto::ReserveBufferOp reserve) {
    auto [first, isNew] = reserves.try_emplace(reserve.getName(), reserve);
    if (isNew)
      return success();
    InFlightDiagnostic error = reserve.emitOpError("repeats the name ")
                               << reserve.getNameAttr();
    error.attachNote(first->second->getLoc()) << "first used here";
    return error;
  }

  LogicalResult checkLevel(BufferOpInterface buffer) const {
    if (level == 3 && !buffer.getAllocation().address)
      return buffer.emitOpError("needs an addr at level3; at level2 the "
                                "planner would choose one");
    return success();
  }

  LogicalResult add(pto::FifoInitOpInterface init) {
    if (!fifos.try_emplace(init.getId(), init).second)
      return init.emitOpError("repeats the id ") << init.getId();
    return success();
  }

  LogicalResult checkUse(pto::FifoOpInterface use) const {
    pto::FifoInitOpInterface init = fifos.lookup(use.getId());
    if (!init)
      return use.emitOpError("uses FIFO ")
             << use.getId() << ", which this function has not initialised";
    if (!(init.getDirMask() & (use.isCubeToVector() ? 1 : 2)))
      return use.emitOpError("goes against the FIFO's dir_mask of ")
             << unsigned(init.getDirMask());
    return success();
  }

  unsigned level;
  llvm::StringMap<Operation *> reserves;
  DenseMap<int64_t, pto::FifoInitOpInterface> fifos;
};

struct VerifyProgramPass : impl::VerifyProgramBase<VerifyProgramPass> {
  using Base::Base;

  void runOnOperation() override {
    markAllAnalysesPreserved();
    for (Operation &op : *getOperation().getBody()) {
      auto function = dyn_cast<func::FuncOp>(op);
      if (!function || function.getBody().getBlocks().size() > 1) {
        op.emitError(function ? "expected a function with a single block"
                              : "expected only functions in a module");
        return signalPassFailure();
      }
      FunctionVerifier verifier(level);
      if (function
              .walk([&](Operation *inner) -> WalkResult {
                return verifier.verify(inner);
              })
              .wasInterrupted())
        signalPassFailure();
    }
  }
};

} // namespace
} // namespace tilewright
