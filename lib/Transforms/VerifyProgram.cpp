//===- VerifyProgram.cpp - The rules that span several ops ----------------===//

#include "Structured.h"
#include "VerifyFifos.h"
#include "tilewright/Dialect/PTO/AggregateOps.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright {
#define GEN_PASS_DEF_VERIFYPROGRAM
#include "tilewright/Transforms/Passes.h.inc"

namespace {

using func::FuncOp;

/// A call through which `function` comes to call itself, or null.
func::CallOp findRecursion(FuncOp function, SymbolTable &symbols) {
  llvm::SetVector<Operation *> reached;
  reached.insert(function);
  func::CallOp found;
  for (size_t i = 0; i < reached.size() && !found; ++i)
    reached[i]->walk([&](func::CallOp call) {
      Operation *callee = symbols.lookup(call.getCallee());
      if (callee == function)
        found = call;
      else if (callee)
        reached.insert(callee);
    });
  return found;
}

LogicalResult verifySignature(FuncOp function, SymbolTable &symbols) {
  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes()))
    if (isa<pto::StructType, pto::MultiTileBufType>(type))
      return function.emitOpError("cannot take or return ")
             << type << ", which must stay in the function that declares it";
  if (!pto::isEntry(function))
    return success();
  if (function.getNumResults())
    return function.emitOpError(
               "is an entry, so it must return nothing, but it returns ")
           << function.getResultTypes();
  if (func::CallOp call = findRecursion(function, symbols))
    return call.emitOpError("makes the entry ")
           << function.getNameAttr() << " recursive";
  return success();
}

class BodyVerifier {
public:
  BodyVerifier(FuncOp function, unsigned level)
      : function(function), level(level) {}

  LogicalResult verify(Operation *op) {
    if (failed(checkPlace(op)) || failed(checkStructs(op)))
      return failure();
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](pto::ReserveBufferOp reserve) { return add(reserve); })
        .Case([&](BufferOpInterface buffer) { return checkLevel(buffer); })
        .Case([&](pto::SubViewOp view) { return checkSource(view); })
        .Case([](scf::ForOp loop) { return checkStep(loop); })
        .Default(success());
  }

private:
  static LogicalResult checkStep(scf::ForOp loop) {
    if (std::optional<APInt> step = loop.getConstantStep();
        step &&
        (step->isZero() || (step->isNegative() && !loop.getUnsignedCmp())))
      return loop.emitOpError("expects a positive step, but has ")
             << step->getSExtValue();
    return success();
  }

  LogicalResult checkPlace(Operation *op) {
    if (op->getName().getDialectNamespace() == "memref")
      return op->emitOpError("is not supported; use tiles and views");
    if (function->hasAttr("pto.tileop.helper") &&
        isa<pto::FlagOpInterface, pto::BarrierOpInterface>(op))
      return op->emitOpError(
          "cannot be in a pto.tileop.helper, whose caller orders the pipes");
    return success();
  }

  /// A struct is the address of storage on the stack, so it must not get out.
  static LogicalResult checkStructs(Operation *op) {
    auto isStruct = llvm::IsaPred<pto::StructType>;
    if (!isa<pto::DeclareStructOp>(op) &&
        llvm::any_of(op->getResultTypes(), isStruct))
      return op->emitOpError(
          "cannot give a struct; only 'pto.declare_struct' can");
    if (op->hasTrait<OpTrait::IsTerminator>() &&
        llvm::any_of(op->getOperandTypes(), isStruct))
      return op->emitOpError(
          "cannot pass a struct out of its scope; declare it further out");
    return success();
  }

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
    if ((level == 1 || level == 2) && buffer->hasTrait<RebindsHandle>())
      return buffer.emitOpError("needs level3, but the level is ") << level;
    return success();
  }

  LogicalResult checkSource(pto::SubViewOp view) {
    if (pto::isEntry(function) &&
        llvm::is_contained(function.getArguments(), view.getSource()))
      return view.emitOpError(
          "expects a tile with an address, but has a parameter of an "
          "entry, to which a launch cannot give one");
    return success();
  }

  FuncOp function;
  unsigned level;
  llvm::StringMap<Operation *> reserves;
};

LogicalResult verifyAllOpen(ModuleOp module) {
  auto isPlaced = [](Operation *op) -> WalkResult {
    for (Value result : op->getResults())
      if (pto::isTile(result) && !pto::tileType(result).getSpec().isOpen)
        return op->emitOpError("names a memory, but other tiles are open; give "
                               "every tile one, or none");
    return success();
  };
  return failure(pto::hasOpenTiles(module) &&
                 module.walk(isPlaced).wasInterrupted());
}

struct VerifyProgramPass : impl::VerifyProgramBase<VerifyProgramPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkStructured(getOperation())))
      return signalPassFailure();
    markAllAnalysesPreserved();
    SymbolTable symbols(getOperation());
    for (Operation &op : *getOperation().getBody()) {
      auto function = dyn_cast<FuncOp>(op);
      if (!function) {
        op.emitError("expected only functions in a module");
        return signalPassFailure();
      }
      BodyVerifier body(function, level);
      auto visit = [&](Operation *inner) -> WalkResult {
        return body.verify(inner);
      };
      if (failed(verifySignature(function, symbols)) ||
          function.walk(visit).wasInterrupted())
        signalPassFailure();
    }
    if (failed(verifyFifos(getOperation())) ||
        failed(verifyAllOpen(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
