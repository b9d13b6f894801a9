//===- Inliner.cpp - Replaces calls with their callees --------------------===//

#include "Inliner.h"
#include "tilewright/Dialect/PTO/BufferOps.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

namespace tilewright {
namespace {

/// Calls within calls can multiply without bound.
constexpr int64_t kMostCopiedOps = 1 << 20;
/// Of the regions that calls put together, which are walked by recursion.
constexpr size_t kMostRegionLevels = 256;

/// The ops around `op`, within its function.
size_t levelOf(Operation *op) {
  size_t level = 0;
  for (; !isa<func::FuncOp>(op->getParentOp()); op = op->getParentOp())
    ++level;
  return level;
}

/// Another handle to the same bytes, with a valid shape of its own.
Value copyHandle(OpBuilder &builder, Location loc, Value handle) {
  return pto::BitcastOp::create(builder, loc, handle.getType(), handle);
}

bool isReshaped(Value parameter) {
  return pto::isTile(parameter) &&
         llvm::any_of(parameter.getUsers(),
                      llvm::IsaPred<pto::SetValidShapeOp>);
}

class Inliner {
public:
  Inliner(InlineChoice isChosen, InlineRefusal refuse)
      : isChosen(isChosen), refuse(refuse) {}

  /// Visits `root` and all that it calls, each callee before its callers.
  LogicalResult inlineInto(func::FuncOp root) {
    open(root);
    while (!stack.empty()) {
      auto &[function, calls] = stack.back();
      if (calls.empty()) {
        isFinished[function] = true;
        stack.pop_back();
        continue;
      }
      auto callee =
          cast<func::FuncOp>(calls.back().resolveCallableInTable(&symbols));
      if (open(callee))
        continue;
      func::CallOp call = calls.pop_back_val();
      if (isFinished[callee] && callee.getBody().hasOneBlock() &&
          isChosen(call, callee) && failed(replace(call, callee)))
        return failure();
    }
    return success();
  }

private:
  /// Returns whether the function is met for the first time.
  bool open(func::FuncOp function) {
    if (!isFinished.try_emplace(function, false).second)
      return false;
    SmallVector<func::CallOp> calls;
    function.walk([&](func::CallOp call) { calls.push_back(call); });
    stack.emplace_back(function, llvm::to_vector(llvm::reverse(calls)));
    return true;
  }

  LogicalResult checkGrowth(func::CallOp call, func::FuncOp callee) {
    size_t deepest = 0;
    callee.walk([&](Operation *op) {
      ++copied;
      if (op != callee && op->getNumRegions())
        deepest = std::max(deepest, levelOf(op) + 1);
    });
    if (levelOf(call) + deepest > kMostRegionLevels)
      return refuse(call, "inlining nests regions more than " +
                              Twine(kMostRegionLevels) + " deep");
    if (copied > kMostCopiedOps)
      return refuse(call, "inlining makes more than " + Twine(kMostCopiedOps) +
                              " ops");
    return success();
  }

  /// A call passes and returns handles by value, so what one side does to a
  /// valid shape must not reach the other.
  LogicalResult replace(func::CallOp call, func::FuncOp callee) {
    if (failed(checkGrowth(call, callee)))
      return failure();
    IRRewriter rewriter(call);
    IRMapping values;
    for (auto [parameter, given] :
         llvm::zip(callee.getArguments(), call.getOperands()))
      values.map(parameter,
                 isReshaped(parameter)
                     ? copyHandle(rewriter, parameter.getLoc(), given)
                     : given);
    for (Operation &op : callee.front().without_terminator())
      rewriter.clone(op, values);

    SmallVector<Value> results;
    for (Value returned : callee.front().back().getOperands()) {
      Value result = values.lookup(returned);
      bool isShared =
          isa<BlockArgument>(returned) || llvm::is_contained(results, result);
      results.push_back(isShared && pto::isTile(result)
                            ? copyHandle(rewriter, call.getLoc(), result)
                            : result);
    }
    rewriter.replaceOp(call, results);
    return success();
  }

  InlineChoice isChosen;
  InlineRefusal refuse;
  SymbolTableCollection symbols;
  DenseMap<Operation *, bool> isFinished;
  /// The open functions, each with the calls that are left, the next one last.
  SmallVector<std::pair<func::FuncOp, SmallVector<func::CallOp>>> stack;
  int64_t copied = 0;
};

} // namespace

LogicalResult inlineCalls(ModuleOp module, InlineChoice isChosen,
                          InlineRefusal refuse) {
  Inliner inliner(isChosen, refuse);
  for (auto function : module.getOps<func::FuncOp>())
    if (failed(inliner.inlineInto(function)))
      return failure();
  return success();
}

} // namespace tilewright
