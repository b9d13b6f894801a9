//===- Microscaling.cpp - What microscaled products need of other ops -----===//

#include "Microscaling.h"
#include "OpSupport.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

#include "mlir/IR/Dominance.h"

namespace tilewright::pto {
namespace {

/// Whether `a` comes before `b` in the text. Neither holds the other.
bool comesBefore(Operation *a, Operation *b) {
  for (; a; a = a->getParentOp()) {
    if (Operation *beside = a->getBlock()->findAncestorOpInBlock(*b))
      return a != beside && a->isBeforeInBlock(beside);
    if (Operation *parent = a->getParentOp(); parent->isAncestor(b))
      return a->getParentRegion()->getRegionNumber() == 0;
  }
  return false;
}

/// The factor that `use` pairs a tile of scales with, or null.
Value factorOf(OpOperand &use) {
  if (auto binding = dyn_cast<TGetScaleAddrOp>(use.getOwner()))
    return binding.getSrc();
  auto product = dyn_cast<MatmulOpInterface>(use.getOwner());
  if (!product)
    return {};
  return product.getLhsScale() == use.get() ? product.getLhs()
                                            : product.getRhs();
}

/// Of the uses of `scales` and of its views, the first after `op` that names a
/// factor.
OpOperand *findNextPairing(Value scales, Operation *op) {
  OpOperand *first = nullptr;
  for (SmallVector<Value> handles = {scales}; !handles.empty();)
    for (OpOperand &use : handles.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (isa<WindowOpInterface>(user))
        handles.push_back(user->getResult(0));
      else if (factorOf(use) && comesBefore(op, user) &&
               (!first || comesBefore(user, first->getOwner())))
        first = &use;
    }
  return first;
}

/// Moves the ops that make `value` above `op`, where that changes nothing.
bool hoistAbove(Value value, Operation *op, DominanceInfo &dominance,
                int depth = 8) {
  if (dominance.properlyDominates(value, op))
    return true;
  Operation *maker = value.getDefiningOp();
  if (!maker || depth == 0 || !op->getBlock()->findAncestorOpInBlock(*maker) ||
      !(isa<AllocTileOp, WindowOpInterface>(maker) || isPure(maker)) ||
      maker->getNumRegions() != 0 ||
      !llvm::all_of(maker->getOperands(), [&](Value operand) {
        return hoistAbove(operand, op, dominance, depth - 1);
      }))
    return false;
  maker->moveBefore(op);
  return true;
}

} // namespace

OpOperand *findBoundFactor(Operation *fill) {
  Value scales = fill->getOperands().back();
  TGetScaleAddrOp last;
  for (Operation *user : scales.getUsers())
    if (auto binding = dyn_cast<TGetScaleAddrOp>(user);
        binding && binding.getDst() == scales && comesBefore(user, fill) &&
        (!last || comesBefore(last, user)))
      last = binding;
  return last ? &last.getSrcMutable() : nullptr;
}

void bindScales(RewriterBase &rewriter, Operation *fill) {
  Value scales = fill->getOperands().back();
  OpOperand *pairing = findNextPairing(scales, fill);
  if (!pairing)
    return;
  Storage storage = getStorage(factorOf(*pairing));
  Value factor = storage.offset.is(0) ? storage.root : factorOf(*pairing);
  OpOperand *bound = findBoundFactor(fill);
  bool isBound =
      bound && (bound->get() == factor || bound->get() == factorOf(*pairing));
  DominanceInfo dominance;
  // If the factor cannot be named here, the emitter refuses the fill.
  if (!isBound && !hoistAbove(factor, fill, dominance))
    return;
  if (!isBound)
    TGetScaleAddrOp::create(rewriter, fill->getLoc(), factor, scales);
  if (isa<TGetScaleAddrOp>(pairing->getOwner()))
    rewriter.eraseOp(pairing->getOwner());
}

void zeroDepthTails(RewriterBase &rewriter, MatmulOpInterface product) {
  if ((Term::validCols(product.getLhs(), product) % kScaledDepth).is(0))
    return;
  for (Value factor : {product.getLhs(), product.getRhs()})
    for (Operation *fill : llvm::to_vector(factor.getUsers())) {
      if (!isa<TMovOp, TExtractOp>(fill) ||
          isa_and_nonnull<TFillPadOp>(fill->getPrevNode()))
        continue;
      Value staged = fill->getOperand(0);
      TileSpec spec = wholly(tileType(staged).getSpec());
      if (spec.boxLayout == BoxLayout::None)
        continue;
      spec.pad = static_cast<int64_t>(Pad::Zero);
      rewriter.setInsertionPoint(fill);
      Value padded =
          BitcastOp::create(rewriter, fill->getLoc(),
                            rewriter.getType<TileBufType>(spec), staged);
      TFillPadOp::create(rewriter, fill->getLoc(), staged, padded);
    }
}

} // namespace tilewright::pto
