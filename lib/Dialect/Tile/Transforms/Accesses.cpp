//===- Accesses.cpp - Loads and stores of windows -------------------------===//

#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Heuristics/Split.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace tilewright::tile {
namespace {

/// What `valid` is made from, if it only casts that, or bounds it as a tile of
/// `extent` does anyway.
Value withoutBound(Value valid, int64_t extent) {
  Operation *op = valid.getDefiningOp();
  if (isa_and_nonnull<arith::IndexCastOp>(op) && valid.getType().isIndex())
    return op->getOperand(0);
  if (isa_and_nonnull<arith::MinSIOp, arith::MaxSIOp>(op))
    for (unsigned side : {0, 1})
      if (std::optional<int64_t> bound = constantOf(op->getOperand(side));
          bound && (isa<arith::MinSIOp>(op) ? *bound >= extent : *bound <= 0))
        return op->getOperand(1 - side);
  return {};
}

/// The positions that a window covers, if each iteration of the loop around it
/// moves it on by its extent along `axis`. What is not constant is taken to
/// stay in its view, and does not count.
int64_t reachAlong(WindowAccess access, unsigned axis) {
  int64_t extent = access.extent(axis);
  auto loop = dyn_cast<scf::ForOp>(access.op->getParentOp());
  // A window that moves at all goes past its own extent.
  int64_t least = extent + 1;
  if (!loop)
    return least;
  std::optional<int64_t> passed = constantTripCount(loop);
  if (passed)
    passed = llvm::checkedMul(*passed, extent).value_or(INT64_MAX);
  Polynomial valid = unclamped(access.valid(axis).get(), extent);
  auto parts = valid.along(loop.getInductionVar());
  if (!parts || parts->second * Polynomial::of(loop.getStep()) != -extent)
    return valid == extent ? std::max(least, passed.value_or(0)) : least;
  // The valid extent counts down to an end.
  Polynomial end =
      parts->first + parts->second * Polynomial::of(loop.getLowerBound());
  return std::min(end.constant().value_or(0), passed.value_or(INT64_MAX));
}

} // namespace

std::optional<WindowAccess> WindowAccess::of(Operation *op) {
  auto access = dyn_cast_or_null<GlobalWindowOpInterface>(op);
  if (!access || access.isClipped())
    return std::nullopt;
  return WindowAccess{op};
}

std::optional<Polynomial> WindowAccess::advance() const {
  auto loop = cast<scf::ForOp>(op->getParentOp());
  auto parts = Polynomial::of(offset().get()).along(loop.getInductionVar());
  if (!parts || !parts->first.isOutside(loop))
    return std::nullopt;
  return parts->second * Polynomial::of(loop.getStep());
}

bool WindowAccess::wrapsAlong(unsigned axis) const {
  std::optional<int64_t> along = constantOf(stride(axis));
  std::optional<int64_t> across = constantOf(stride(1 - axis));
  return extent(1 - axis) > 1 && along > 0 && across >= along &&
         llvm::divideCeilSigned(*across, *along) < reachAlong(*this, axis);
}

OpOperand &validOperand(Operation *op, unsigned axis) {
  return isa<MaskOp>(op) ? op->getOpOperand(1 + axis)
                         : WindowAccess{op}.valid(axis);
}

Polynomial unclamped(Value valid, int64_t extent) {
  while (!constantOf(valid)) {
    Value inner = withoutBound(valid, extent);
    if (!inner)
      return Polynomial::of(valid);
    valid = inner;
  }
  return std::clamp<int64_t>(*constantOf(valid), 0, extent);
}

bool isAtMost(Value value, const Polynomial &bound) {
  auto least = value.getDefiningOp<arith::MinSIOp>();
  return Polynomial::of(value) == bound ||
         (least &&
          (isAtMost(least.getLhs(), bound) || isAtMost(least.getRhs(), bound)));
}

bool hasManyBlocks(Operation *kernel) {
  return !Config::of(kernel).scheduled &&
         llvm::divideNearest(Guarantees::of(kernel).blocks,
                             hw::kMultiprocessors) >= kBlocksEach;
}

bool dependsOn(Value value, function_ref<bool(Operation *)> test) {
  constexpr int kLongestChain = 10;
  // Breadth first, so that each op is met once, by its shortest chain.
  llvm::SetVector<Operation *> met;
  auto meet = [&](Value each) {
    if (Operation *op = each.getDefiningOp())
      met.insert(op);
  };
  meet(value);
  size_t next = 0;
  for (int length = 0; length < kLongestChain; ++length)
    for (size_t end = met.size(); next < end; ++next) {
      if (test(met[next]))
        return true;
      for (Value operand : met[next]->getOperands())
        meet(operand);
    }
  return false;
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

bool readsNothingThatItWrites(func::FuncOp function) {
  return !Guarantees::of(function).aliased &&
         llvm::none_of(PointerUses(function).read, [&](Value base) {
           return writesGlobal(function, base);
         });
}

double expectedRuns(Operation *op) {
  constexpr int64_t kAssumedTrips = 16;
  // Costs that are made from this must stay finite, to be compared.
  constexpr double kMostRuns = 1e30;
  double runs = 1;
  for (auto loop = op->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>()) {
    int64_t trips = constantTripCount(loop).value_or(kAssumedTrips);
    runs = std::min(runs * static_cast<double>(trips), kMostRuns);
  }
  return runs;
}

} // namespace tilewright::tile
