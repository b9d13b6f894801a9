//===- FlattenModules.cpp - Brings all functions into one module ----------===//

#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {
#define GEN_PASS_DEF_FLATTENMODULES
#include "tilewright/Transforms/Passes.h.inc"

namespace {

/// Moves the contents of `inner` to just before it, with what they inherit.
LogicalResult dissolve(ModuleOp inner, ModuleOp outer) {
  if (auto name = inner->getAttrOfType<StringAttr>(kTargetAttrName)) {
    if (!outer->hasAttr(kTargetAttrName))
      outer->setDiscardableAttr(kTargetAttrName, name);
    if (hw::parseArch(name.getValue()).value_or(hw::Arch::A3) !=
        getTarget(outer).arch)
      return inner.emitError(
                 "expected one target throughout, but this module is for ")
             << name << " and the outermost for "
             << StringRef(getTarget(outer).name);
  }
  Attribute kind = inner->getDiscardableAttr(pto::kKernelKindAttrName);
  for (Operation &op : llvm::make_early_inc_range(*inner.getBody())) {
    if (kind && !op.hasAttr(pto::kKernelKindAttrName))
      op.setDiscardableAttr(pto::kKernelKindAttrName, kind);
    op.moveBefore(inner);
  }
  inner.erase();
  return success();
}

/// One module may have declared what another defines.
LogicalResult mergeDeclarations(ModuleOp module) {
  llvm::StringMap<func::FuncOp> known;
  for (func::FuncOp function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>())) {
    auto [entry, isNew] = known.try_emplace(function.getName(), function);
    if (isNew)
      continue;
    func::FuncOp &other = entry->second;
    if (other.getFunctionType() != function.getFunctionType() ||
        (!other.isExternal() && !function.isExternal())) {
      InFlightDiagnostic error =
          function.emitError("another module has a different function named ")
          << function.getNameAttr();
      error.attachNote(other.getLoc()) << "it is here";
      return error;
    }
    if (other.isExternal())
      std::swap(other, function);
    if (function->isBeforeInBlock(other))
      other->moveBefore(function);
    function.erase();
  }
  return success();
}

bool dissolve(scf::ExecuteRegionOp op) {
  if (!op.getRegion().hasOneBlock())
    return false;
  IRRewriter rewriter(op);
  Operation *yield = op.getRegion().front().getTerminator();
  rewriter.inlineBlockBefore(yield->getBlock(), op);
  rewriter.replaceOp(op, yield->getOperands());
  rewriter.eraseOp(yield);
  return true;
}

struct FlattenModulesPass : impl::FlattenModulesBase<FlattenModulesPass> {
  void runOnOperation() override {
    ModuleOp outer = getOperation();
    bool changed = false;
    outer.walk([&](scf::ExecuteRegionOp op) { changed |= dissolve(op); });
    if (outer.getOps<ModuleOp>().empty())
      return changed ? void() : markAllAnalysesPreserved();
    WalkResult result = outer.walk([&](ModuleOp inner) -> WalkResult {
      return inner == outer ? mergeDeclarations(outer) : dissolve(inner, outer);
    });
    if (result.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
