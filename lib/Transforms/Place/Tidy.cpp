//===- Tidy.cpp - Dead tiles, idle copies and held slots ------------------===//
//
// The writers give each value a new tile, and copy it wherever control flow or
// padding needs it. Most of those copies can go, once their source is made in
// their destination. All other reuse is the planner's.
//
//===----------------------------------------------------------------------===//

#include "CoreWriter.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/PipeOps.h"
#include "tilewright/Dialect/PTO/SelectOps.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace tilewright::placing {
namespace {

bool isView(Operation *op) {
  return isa<pto::SubViewOp, pto::TReshapeOp, pto::BitcastOp>(op);
}

/// The uses of a handle and of its views, other than by those views.
void collectUses(Value handle, SmallVectorImpl<OpOperand *> &uses) {
  for (OpOperand &use : handle.getUses())
    if (isView(use.getOwner()))
      collectUses(use.getOwner()->getResult(0), uses);
    else
      uses.push_back(&use);
}

SmallVector<OpOperand *> usesOf(Value handle) {
  SmallVector<OpOperand *> uses;
  collectUses(handle, uses);
  return uses;
}

/// The ops of `block` that touch a tile, or hold one that does, in order.
SmallVector<Operation *> touchesIn(Block *block, Value handle) {
  SmallVector<Operation *> ops;
  for (OpOperand *use : usesOf(handle))
    if (Operation *op = block->findAncestorOpInBlock(*use->getOwner()))
      ops.push_back(op);
  llvm::sort(ops,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ops;
}

/// Every op that the writers make has its destination last.
bool isDestination(OpOperand *use) {
  Operation *op = use->getOwner();
  return !isa<pto::FifoOpInterface>(op) && op->getNumResults() == 0 &&
         use->getOperandNumber() + 1 == op->getNumOperands();
}

bool removeUnread(func::FuncOp function) {
  SmallVector<Operation *> writes;
  function.walk([&](pto::AllocTileOp tile) {
    SmallVector<OpOperand *> uses = usesOf(tile);
    if (llvm::all_of(uses, [](OpOperand *use) {
          return isDestination(use) || isa<pto::TFillPadOp>(use->getOwner());
        }))
      for (OpOperand *use : llvm::make_filter_range(uses, isDestination))
        writes.push_back(use->getOwner());
  });
  for (Operation *op : writes)
    op->erase();
  bool changed = !writes.empty();
  function.walk<WalkOrder::PostOrder, ReverseIterator>([&](Operation *op) {
    if (op->use_empty() &&
        (isView(op) || isa<pto::AllocTileOp>(op) ||
         isa<pto::LoadScalarOp>(op) || wouldOpBeTriviallyDead(op))) {
      op->erase();
      changed = true;
    }
  });
  return changed;
}

/// Whether a copy in one arm of a branch is of a tile that dies there, so that
/// all arms could leave their result in that tile.
bool passesThrough(pto::TMovOp copy) {
  auto branch = dyn_cast<scf::IfOp>(copy->getParentOp());
  Value from = copy.getSrc(), to = copy.getDst();
  if (!branch || from.getParentBlock() != branch->getBlock() ||
      to.getParentBlock() != branch->getBlock() ||
      touchesIn(branch->getBlock(), from).back() != branch ||
      touchesIn(branch->getBlock(), to).front() != branch)
    return false;
  return llvm::all_of(branch->getRegions(), [&](Region &arm) {
    if (arm.empty())
      return true;
    SmallVector<Operation *> reads = touchesIn(&arm.front(), from),
                             writes = touchesIn(&arm.front(), to);
    return reads.empty() || writes.empty() || writes.front() == copy ||
           reads.back()->isBeforeInBlock(writes.front()) ||
           (reads.back() == writes.front() &&
            isa<pto::ElementwiseOpInterface, pto::TSelOp, pto::TSelSOp>(
                reads.back()));
  });
}

/// Whether the source of a copy could have been made in its destination.
bool isMadeForCopy(pto::TMovOp copy) {
  Block *block = copy->getBlock();
  if (copy.getSrc().getParentBlock() != block)
    return false;
  SmallVector<Operation *> own = touchesIn(block, copy.getSrc());
  Operation *first = own.front();
  return own.back() == copy &&
         llvm::none_of(touchesIn(block, copy.getDst()), [&](Operation *op) {
           if (op == first && op != copy)
             return !isa<pto::ElementwiseOpInterface>(op);
           return first->isBeforeInBlock(op) && op->isBeforeInBlock(copy);
         });
}

void coalesce(func::FuncOp function) {
  SmallVector<pto::TMovOp> copies;
  function.walk([&](pto::TMovOp copy) { copies.push_back(copy); });
  // The copies that empty staging tiles go first, which leaves each branch's.
  for (bool isLast : {false, true})
    for (pto::TMovOp &copy : copies) {
      auto from =
          copy ? copy.getSrc().getDefiningOp<pto::AllocTileOp>() : nullptr;
      auto to =
          copy ? copy.getDst().getDefiningOp<pto::AllocTileOp>() : nullptr;
      if (!from || !to || from.getType() != to.getType() ||
          !(from == to || isMadeForCopy(copy) ||
            (isLast && passesThrough(copy))))
        continue;
      std::exchange(copy, nullptr).erase();
      if (from == to)
        continue;
      // The earlier stays, since it is seen wherever the later is.
      if (!DominanceInfo(function).properlyDominates(from.getOperation(), to))
        std::swap(from, to);
      to.replaceAllUsesWith(from.getResult());
      to.erase();
    }
}

void holdBriefly(pto::FifoOpInterface pop) {
  Value slot = pop.getEntry();
  SmallVector<Operation *> users = touchesIn(pop->getBlock(), slot);
  Operation *first = users.empty() ? pop->getNextNode() : users.front();
  for (Operation *view : slot.getUsers())
    if (view->getBlock() == first->getBlock() && view->isBeforeInBlock(first))
      first = view;
  pop->moveBefore(first);
  OpBuilder builder(pop.getContext());
  builder.setInsertionPointAfter(users.empty() ? pop : users.back());
  auto create = [&]<typename Op>(Op) {
    Op::create(builder, pop.getLoc(), Value(), pop.getId(), pop.getSplit());
  };
  pop.isCubeToVector() ? create(pto::TFreeFromAicOp())
                       : create(pto::TFreeFromAivOp());
}

} // namespace

void tidy(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  while (removeUnread(function))
    ;
  coalesce(function);
  SmallVector<pto::FifoOpInterface> pops;
  function.walk([&](pto::FifoOpInterface op) {
    if (op.getAction() == pto::FifoAction::Pop)
      pops.push_back(op);
  });
  llvm::for_each(pops, holdBriefly);
  // Each scalar of a loop that only the other core needs goes here.
  RewritePatternSet patterns(function.getContext());
  scf::ForOp::getCanonicalizationPatterns(patterns, function.getContext());
  (void)applyPatternsGreedily(function, std::move(patterns));
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
}

} // namespace tilewright::placing
