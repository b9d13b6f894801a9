//===- Branches.cpp - Functions of several blocks -------------------------===//
//
// A `goto` may not jump past a declaration. So each block gets a scope, which
// holds its statements and then the blocks that it immediately dominates. A
// jump then only ever leaves scopes, and every value is declared where it is
// used.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Dominance.h"

namespace tilewright::ascend {

void Lowering::lowerBranches() {
  struct Target {
    std::string label;
    SmallVector<Variable> arguments;
  };
  DenseMap<Block *, Target> targets;
  auto jump = [&](Block *to, ValueRange operands) {
    assign(targets[to].arguments, operands);
    line("goto " + targets[to].label + ";");
  };
  auto leave = [&](Operation *op) {
    current = op;
    if (auto always = dyn_cast<cf::BranchOp>(op)) {
      jump(always.getDest(), always.getDestOperands());
    } else if (auto either = dyn_cast<cf::CondBranchOp>(op)) {
      when(expr(either.getCondition()),
           [&] { jump(either.getTrueDest(), either.getTrueOperands()); });
      jump(either.getFalseDest(), either.getFalseOperands());
    } else if (isa<func::ReturnOp>(op)) {
      lowerReturn(op);
    } else {
      fail() << "cannot be written as C++ for Ascend";
    }
  };

  DominanceInfo dominance(source);
  // Null closes a scope.
  SmallVector<DominanceInfoNode *> pending = {
      dominance.getRootNode(&source.getBody())};
  while (!pending.empty() && !hasFailed) {
    DominanceInfoNode *node = pending.pop_back_val();
    if (!node) {
      line("}");
      continue;
    }
    Block *block = node->getBlock();
    line(block->isEntryBlock() ? "{" : targets[block].label + ": {");
    lowerBlock(*block);
    pending.push_back(nullptr);
    size_t firstChild = pending.size();
    for (DominanceInfoNode *child : node->children()) {
      Block *next = child->getBlock();
      targets[next] = {freshName("block"),
                       declareVariables(next->getArguments(), {}, false)};
      pending.push_back(child);
    }
    std::reverse(pending.begin() + firstChild, pending.end());
    if (!hasFailed)
      leave(block->getTerminator());
  }
}

} // namespace tilewright::ascend
