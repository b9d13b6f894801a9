//===- Inline.cpp - Removes calls and sections ----------------------------===//

#include "Inline.h"
#include "Limits.h"
#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

namespace tilewright::raising {
namespace {

/// Calls within calls can multiply without bound.
constexpr int64_t kMostCopiedOps = 1 << 20;
/// Of calls, and of the regions that they put together. Both are walked by
/// recursion.
constexpr size_t kMostLevels = 256;

/// The ops around `op`, within its function.
size_t levelOf(Operation *op) {
  size_t level = 0;
  for (; !isa<func::FuncOp>(op->getParentOp()); op = op->getParentOp())
    ++level;
  return level;
}

class Inliner {
public:
  LogicalResult inlineInto(func::FuncOp function) {
    SmallVector<func::CallOp> calls;
    function.walk([&](func::CallOp call) { calls.push_back(call); });
    open.insert(function);
    for (func::CallOp call : calls)
      if (failed(replace(call)))
        return failure();
    open.erase(function);
    return success();
  }

private:
  LogicalResult replace(func::CallOp call) {
    auto callee = cast<func::FuncOp>(call.resolveCallableInTable(&symbols));
    if (callee.isExternal())
      return unsupported(call, "its callee has no body");
    if (open.contains(callee))
      return unsupported(call, "it is recursive");
    if (open.size() > kMostLevels)
      return unsupported(call, "calls nest more than " + Twine(kMostLevels) +
                                   " deep");
    if (failed(inlineInto(callee)))
      return failure();
    size_t deepest = 0;
    callee.walk([&](Operation *op) {
      ++copied;
      if (op != callee && op->getNumRegions())
        deepest = std::max(deepest, levelOf(op) + 1);
    });
    if (levelOf(call) + deepest > kMostLevels)
      return unsupported(call, "inlining nests regions more than " +
                                   Twine(kMostLevels) + " deep");
    if (copied > kMostCopiedOps)
      return unsupported(call, "inlining makes more than " +
                                   Twine(kMostCopiedOps) + " ops");
    IRRewriter rewriter(call);
    IRMapping values;
    values.map(callee.getArguments(), call.getOperands());
    for (Operation &op : callee.front().without_terminator())
      rewriter.clone(op, values);
    rewriter.replaceOp(
        call, llvm::map_to_vector(callee.front().back().getOperands(),
                                  [&](Value v) { return values.lookup(v); }));
    return success();
  }

  SymbolTableCollection symbols;
  DenseSet<Operation *> open;
  int64_t copied = 0;
};

} // namespace

LogicalResult inlineBodies(ModuleOp module) {
  module.walk([](pto::SectionOpInterface section) {
    IRRewriter rewriter(section);
    rewriter.inlineBlockBefore(&section->getRegion(0).front(), section);
    rewriter.eraseOp(section);
  });
  Inliner inliner;
  for (auto function : module.getOps<func::FuncOp>())
    if (failed(inliner.inlineInto(function)))
      return failure();
  return success();
}

} // namespace tilewright::raising
