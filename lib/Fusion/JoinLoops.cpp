//===- JoinLoops.cpp - Makes one loop of two ------------------------------===//

#include "FuseKernels.h"
#include "tilewright/Dialect/Tile/Transforms/Sweep.h"

#include "mlir/IR/PatternMatch.h"

namespace tilewright::fusion {
namespace {

using namespace tile;

/// The ops between the loops that need the first's results, if they can wait
/// until after the second, and the first can pass the others.
FailureOr<SmallVector<Operation *>> findDependents(scf::ForOp first,
                                                   scf::ForOp second) {
  llvm::SetVector<Operation *> late;
  late.insert(first);
  auto usesLate = [&](Operation *op) {
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return late.contains(operand.getDefiningOp());
    });
  };
  auto conflicts = [&](Operation *op, size_t skipped) {
    return llvm::any_of(
        late.getArrayRef().drop_front(skipped), [&](Operation *other) {
          return PointerUses(other).conflictsWith(PointerUses(op));
        });
  };
  for (Operation *op = first->getNextNode(); op != second;
       op = op->getNextNode()) {
    if (op->walk([&](Operation *inner) {
            return WalkResult(failure(usesLate(inner)));
          }).wasInterrupted())
      late.insert(op);
    else if (conflicts(op, 0))
      return failure();
  }
  if (usesLate(second) || conflicts(second, 1))
    return failure();
  return llvm::to_vector(late.getArrayRef().drop_front());
}

LogicalResult matchSteps(scf::ForOp first, scf::ForOp second) {
  std::optional<Sweep> a = Sweep::find(first), b = Sweep::find(second);
  if (!a || !b)
    return failure();
  int64_t extent = std::min(a->extent(), b->extent());
  if (!a->allows(extent) || !b->allows(extent))
    return failure();
  a->resize(extent);
  b->resize(extent);
  return success(Polynomial::of(first.getUpperBound()) ==
                 Polynomial::of(second.getUpperBound()));
}

} // namespace

FailureOr<scf::ForOp> joinLoops(scf::ForOp first, scf::ForOp second) {
  FailureOr<SmallVector<Operation *>> dependents =
      findDependents(first, second);
  if (failed(dependents) || failed(matchSteps(first, second)))
    return failure();

  IRRewriter rewriter(second);
  auto joined =
      scf::ForOp::create(rewriter, first.getLoc(), first.getLowerBound(),
                         first.getUpperBound(), first.getStep(),
                         llvm::to_vector(llvm::concat<Value>(
                             first.getInitArgs(), second.getInitArgs())),
                         [](OpBuilder &, Location, Value, ValueRange) {});
  for (Operation *op : *dependents)
    op->moveBefore(second);
  SmallVector<Value> yielded;
  for (scf::ForOp loop : {first, second}) {
    size_t start = yielded.size(), count = loop.getNumResults();
    SmallVector<Value> arguments = {joined.getInductionVar()};
    llvm::append_range(arguments,
                       joined.getRegionIterArgs().slice(start, count));
    Operation *yield = loop.getBody()->getTerminator();
    rewriter.mergeBlocks(loop.getBody(), joined.getBody(), arguments);
    llvm::append_range(yielded, yield->getOperands());
    yield->erase();
    rewriter.replaceOp(loop, joined.getResults().slice(start, count));
  }
  rewriter.setInsertionPointToEnd(joined.getBody());
  scf::YieldOp::create(rewriter, joined.getLoc(), yielded);
  return joined;
}

} // namespace tilewright::fusion
