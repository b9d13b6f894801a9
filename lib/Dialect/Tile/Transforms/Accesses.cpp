//===- Accesses.cpp - Loads and stores of windows -------------------------===//

#include "tilewright/Dialect/Tile/Accesses.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {

Value WindowAccess::tile() const {
  auto store = dyn_cast<StoreOp>(op);
  return store ? Value(store.getValue()) : op->getResult(0);
}

std::optional<Polynomial> WindowAccess::advance() const {
  auto loop = cast<scf::ForOp>(op->getParentOp());
  auto parts = Polynomial::of(offset().get()).along(loop.getInductionVar());
  if (!parts || !parts->first.isOutside(loop))
    return std::nullopt;
  return parts->second * Polynomial::of(loop.getStep());
}

bool WindowAccess::wrapsAlong(unsigned axis) const {
  // A valid extent that counts down to an end shows which way the window moves.
  if (auto loop = dyn_cast<scf::ForOp>(op->getParentOp()))
    if (auto parts = unclamped(valid(axis).get(), extent(axis))
                         .along(loop.getInductionVar());
        parts &&
        parts->second * Polynomial::of(loop.getStep()) == -extent(axis))
      return false;
  std::optional<int64_t> along = constantOf(stride(axis));
  std::optional<int64_t> across = constantOf(stride(1 - axis));
  return extent(1 - axis) > 1 && along > 0 && across >= along &&
         (*across - 1) / *along < extent(axis);
}

OpOperand &validOperand(Operation *op, unsigned axis) {
  return isa<MaskOp>(op) ? op->getOpOperand(1 + axis)
                         : WindowAccess{op}.valid(axis);
}

Polynomial unclamped(Value valid, int64_t extent) {
  if (std::optional<int64_t> constant = constantOf(valid))
    return std::clamp<int64_t>(*constant, 0, extent);
  Operation *op = valid.getDefiningOp();
  if (isa_and_nonnull<arith::IndexCastOp>(op) && valid.getType().isIndex())
    return unclamped(op->getOperand(0), extent);
  if (isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp>(op))
    for (unsigned side : {0, 1})
      if (std::optional<int64_t> bound = constantOf(op->getOperand(side));
          bound && (isa<arith::MinSIOp>(op) ? *bound >= extent : *bound <= 0))
        return unclamped(op->getOperand(1 - side), extent);
  return Polynomial::of(valid);
}

bool dependsOn(Value value, function_ref<bool(Operation *)> test, int depth) {
  Operation *op = value.getDefiningOp();
  return op && depth > 0 &&
         (test(op) || llvm::any_of(op->getOperands(), [&](Value operand) {
            return dependsOn(operand, test, depth - 1);
          }));
}

PointerUses::PointerUses(Operation *op) {
  op->walk([&](MemoryEffectOpInterface inner) {
    SmallVector<MemoryEffects::EffectInstance, 2> effects;
    inner.getEffects(effects);
    for (const MemoryEffects::EffectInstance &effect : effects)
      if (Value base = effect.getValue(); base && isa<PtrType>(base.getType()))
        (isa<MemoryEffects::Write>(effect.getEffect()) ? written : read)
            .insert(base);
  });
}

bool PointerUses::conflictsWith(const PointerUses &other) const {
  auto writes = [](const PointerUses &a, const PointerUses &b) {
    return llvm::any_of(a.written, [&](Value base) {
      return b.read.contains(base) || b.written.contains(base);
    });
  };
  return writes(*this, other) || writes(other, *this);
}

} // namespace tilewright::tile
