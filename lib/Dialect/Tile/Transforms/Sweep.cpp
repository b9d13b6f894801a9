//===- Sweep.cpp - Loops that walk along a dimension ----------------------===//

#include "tilewright/Dialect/Tile/Transforms/Sweep.h"
#include "tilewright/Dialect/Tile/Transforms/Dimensions.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::tile {
namespace {

using namespace arith;

std::optional<Combiner> combinerOf(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::optional<Combiner>>(op)
      .Case<AddFOp, AddIOp, DotOp>([](auto) { return Combiner::Add; })
      .Case<MaximumFOp, MaxSIOp>([](auto) { return Combiner::Max; })
      .Case<MinimumFOp, MinSIOp>([](auto) { return Combiner::Min; })
      .Default(std::nullopt);
}

/// The ops that take a carried tile to what the loop yields for it.
struct Fold {
  Accumulator accumulator;
  SmallVector<Operation *, 2> steps = {};
};

std::optional<Fold> findFold(scf::ForOp loop, BlockArgument carried,
                             bool mayBeRunningMaximum) {
  Value last = loop.getTiedLoopYieldedValue(carried)->get();
  std::optional<Combiner> combiner =
      last.getDefiningOp() ? combinerOf(last.getDefiningOp()) : std::nullopt;
  if (!combiner || !isTile(carried))
    return std::nullopt;
  Fold fold = {{*combiner}};
  if (mayBeRunningMaximum && combiner == Combiner::Max && !last.hasOneUse() &&
      llvm::is_contained(last.getDefiningOp()->getOperands(), carried)) {
    fold.accumulator.isRunningMaximum = true;
    fold.steps.push_back(last.getDefiningOp());
    return fold;
  }
  for (Value value = carried; value.hasOneUse();) {
    if (value == last)
      return fold;
    OpOperand &use = *value.use_begin();
    Operation *op = use.getOwner();
    if (auto rate = op->getAttrOfType<FloatAttr>(kDecayAttrName))
      fold.accumulator.decayRate = rate.getValueAsDouble();
    else if (combinerOf(op) != combiner ||
             (isa<DotOp>(op) && use.getOperandNumber() != 2))
      break;
    else
      fold.steps.push_back(op);
    value = op->getResult(0);
  }
  return std::nullopt;
}

std::optional<SmallVector<Fold>> findFolds(scf::ForOp loop) {
  bool decays = llvm::any_of(*loop.getBody(), [](Operation &op) {
    return op.hasAttr(kDecayAttrName);
  });
  SmallVector<Fold> folds;
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    std::optional<Fold> fold = findFold(loop, carried, decays);
    if (!fold)
      return std::nullopt;
    folds.push_back(*fold);
  }
  if (llvm::count_if(folds, [](const Fold &fold) {
        return fold.accumulator.isRunningMaximum;
      }) != decays)
    return std::nullopt;
  return folds;
}

/// `x`, if `count` is `x` divided by `divisor` and rounded up.
std::optional<Polynomial> dividendOf(Value count, int64_t divisor) {
  Operation *op = count.getDefiningOp();
  if (!isa_and_nonnull<CeilDivSIOp, DivSIOp>(op) ||
      constantOf(op->getOperand(1)) != divisor)
    return std::nullopt;
  return Polynomial::of(op->getOperand(0)) -
         (isa<DivSIOp>(op) ? divisor - 1 : 0);
}

} // namespace

std::optional<SmallVector<Accumulator>> findAccumulators(scf::ForOp loop) {
  std::optional<SmallVector<Fold>> folds = findFolds(loop);
  if (!folds)
    return std::nullopt;
  return llvm::map_to_vector(*folds,
                             [](const Fold &fold) { return fold.accumulator; });
}

std::optional<unsigned> Sweep::axisOf(Value tile) const {
  const auto *found = axes.find(tile);
  return found == axes.end() ? std::nullopt : std::optional(found->second);
}

bool Sweep::hasProduct() const { return !loop.getOps<DotOp>().empty(); }

std::optional<Polynomial> Sweep::startOf(const Polynomial &form,
                                         const Polynomial &slope) const {
  auto parts = form.along(loop.getInductionVar());
  if (!parts || !parts->first.isOutside(loop) || !slope.isOutside(loop) ||
      parts->second * Polynomial::of(loop.getStep()) != slope)
    return std::nullopt;
  return parts->first + parts->second * Polynomial::of(loop.getLowerBound());
}

bool Sweep::findAxes() {
  Dimensions dimensions(loop);
  llvm::BitVector chosen(dimensions.size());
  for (Operation &op : *loop.getBody()) {
    WindowAccess access{&op};
    if (!isa<LoadOp, StoreOp>(op) ||
        (isa<LoadOp>(op) && loop.isDefinedOutsideOfLoop(access.offset().get())))
      continue;
    auto advances = [&](unsigned axis) {
      return access.extent(axis) > 1 &&
             startOf(Polynomial::of(access.offset().get()),
                     Polynomial::of(access.stride(axis)) * access.extent(axis));
    };
    unsigned axis = advances(0) ? 0 : 1;
    if (!advances(axis) || loop.isDefinedOutsideOfLoop(access.tile()))
      return false;
    step = access.extent(axis);
    chosen.set(dimensions.of(access.tile(), axis));
    swept.push_back(access);
  }
  for (Value tile : dimensions.tiles())
    for (unsigned axis : {0, 1})
      if (unsigned dimension = dimensions.of(tile, axis);
          chosen.test(dimension))
        if (!tile.getDefiningOp() ||
            tile.getDefiningOp()->getParentOp() != loop ||
            dimensions.isMixed(dimension) ||
            typeOf(tile).getDimSize(axis) != step ||
            !axes.try_emplace(tile, axis).second)
          return false;
  return !swept.empty();
}

/// Accounts for every scalar that changes, and every op on the swept tiles.
bool Sweep::findOperands() {
  std::optional<SmallVector<Fold>> folds = findFolds(loop);
  if (!folds)
    return false;
  DenseSet<Operation *> folded;
  for (const Fold &fold : *folds)
    for (Operation *op : fold.steps) {
      Operation *part = op;
      for (Value operand : op->getOperands())
        if (auto reduce = operand.getDefiningOp<ReduceOp>();
            reduce && !isa<DotOp>(op) && reduce->hasOneUse() &&
            reduce.getCombiner() == fold.accumulator.combiner)
          part = reduce;
      if (!isa<DotOp, ReduceOp>(part))
        return false;
      folded.insert(part);
    }

  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!isa<LoadOp, StoreOp>(op) && !isMemoryEffectFree(&op))
      return false;
    if (!isa<StoreOp>(op) && llvm::none_of(op.getResults(), isTile))
      continue;
    bool reduces = isa<DotOp, ReduceOp>(op) &&
                   axisOf(op.getOperand(0)) == integerAttr(&op, "axis", 1);
    if (reduces != folded.contains(&op))
      return false;
    Value tile = isa<StoreOp>(op) ? WindowAccess{&op}.tile() : op.getResult(0);
    std::optional<unsigned> axis = axisOf(tile);
    if (auto iota = dyn_cast<IotaOp>(op); iota && axis == iota.getAxis())
      return false;
    if (axis && isa<LoadOp, StoreOp>(op)) {
      WindowAccess access{&op};
      Polynomial stride = Polynomial::of(access.stride(*axis));
      std::optional<Polynomial> start =
          startOf(Polynomial::of(access.offset().get()), stride * step);
      if (!start || (isa<StoreOp>(op) && access.wrapsAlong(*axis)))
        return false;
      forms[&access.offset()] = {*start, stride};
    }
    OpOperand *valid = axis && isa<LoadOp, StoreOp, MaskOp>(op)
                           ? &validOperand(&op, *axis)
                           : nullptr;
    if (valid) {
      Polynomial extent = unclamped(valid->get(), step);
      if (std::optional<Polynomial> end = startOf(extent, -step))
        forms[valid] = {*end, -1};
      else if (extent == step)
        whole.push_back(valid);
      else
        return false;
    }
    for (OpOperand &operand : op.getOpOperands())
      if (&operand != valid && !forms.contains(&operand) &&
          !isTile(operand.get()) && !loop.isDefinedOutsideOfLoop(operand.get()))
        return false;
  }
  return true;
}

/// Whether positions from `end` on are not read, written or summed.
bool Sweep::isNeutralPast(const Polynomial &end) const {
  auto endsThere = [&](Operation *op, Value tile) {
    const auto *form = forms.find(&validOperand(op, axes.lookup(tile)));
    return form != forms.end() && form->second.first == end;
  };
  auto isPaddedWith = [&](Value tile, Combiner combiner) {
    while (isa_and_nonnull<TransposeOp, ConvertOp>(tile.getDefiningOp()) &&
           combiner == Combiner::Add)
      tile = tile.getDefiningOp()->getOperand(0);
    if (auto load = tile.getDefiningOp<LoadOp>())
      return combiner == Combiner::Add && endsThere(load, tile);
    auto mask = tile.getDefiningOp<MaskOp>();
    auto splat = mask ? mask.getOther().getDefiningOp<SplatOp>() : nullptr;
    TypedAttr padding;
    return splat && endsThere(mask, tile) &&
           matchPattern(splat.getScalar(), m_Constant(&padding)) &&
           padding == identityOf(combiner, padding.getType());
  };
  for (Operation &op : *loop.getBody()) {
    auto reduce = dyn_cast<ReduceOp>(op);
    if (reduce && axisOf(reduce.getSource()) == reduce.getAxis() &&
        !isPaddedWith(reduce.getSource(), reduce.getCombiner()))
      return false;
    auto dot = dyn_cast<DotOp>(op);
    if (dot && axisOf(dot.getLhs()) == 1U &&
        !(isPaddedWith(dot.getLhs(), Combiner::Add) &&
          isPaddedWith(dot.getRhs(), Combiner::Add)))
      return false;
  }
  return llvm::all_of(swept, [&](WindowAccess access) {
    return endsThere(access.op, access.tile());
  });
}

void Sweep::findLength() {
  Polynomial span = Polynomial::of(loop.getUpperBound()) -
                    Polynomial::of(loop.getLowerBound());
  int64_t stride = constantOf(loop.getStep()).value_or(0);
  std::optional<Polynomial> end;
  if (stride == step)
    end = span;
  else if (stride == 1 && constantOf(loop.getLowerBound()) == 0)
    end = dividendOf(loop.getUpperBound(), step);
  isMasked = end && isNeutralPast(*end);
  if (isMasked)
    length = end;
  else if (std::optional<int64_t> trips = constantTripCount(loop))
    length = Polynomial(*trips) * step;
  else if (stride > 0 && step % stride == 0 && span.isMultipleOf(stride))
    length = span * (step / stride);
}

std::optional<Sweep> Sweep::find(scf::ForOp loop) {
  Sweep sweep(loop);
  PointerUses pointers(loop);
  if (!loop.getInductionVar().getType().isIndex() ||
      llvm::any_of(*loop.getBody(),
                   [](Operation &op) { return op.getNumRegions() > 0; }) ||
      llvm::any_of(pointers.read,
                   [&](Value base) { return writesGlobal(loop, base); }) ||
      llvm::range_size(loop.getOps<StoreOp>()) != pointers.written.size() ||
      !sweep.findAxes() || !sweep.findOperands())
    return std::nullopt;
  sweep.findLength();
  return sweep;
}

bool Sweep::allows(int64_t extent) const {
  for (DotOp dot : loop.getOps<DotOp>())
    if ((axisOf(dot.getLhs()) || axisOf(dot.getRhs())) &&
        (extent % kMmaRows ||
         extent * elementBytes(dot.getLhs()) % kMmaDepthBytes))
      return extent == step;
  return isMasked || step % extent == 0 ||
         (length && length->isMultipleOf(extent));
}

void Sweep::resize(int64_t extent) {
  OpBuilder builder(loop);
  IndexBuilder index{builder, loop.getLoc()};
  Value end =
      length
          ? length->build(builder, index.loc)
          : index.mul(index.fold<CeilDivSIOp>(
                          index.sub(loop.getUpperBound(), loop.getLowerBound()),
                          loop.getStep()),
                      index.constant(step));
  loop.setLowerBound(index.constant(0));
  loop.setUpperBound(end);
  loop.setStep(index.constant(extent));
  for (OpOperand *valid : whole)
    valid->set(loop.getStep());
  Polynomial position = Polynomial::of(loop.getInductionVar());
  for (auto &[operand, form] : forms) {
    builder.setInsertionPoint(operand->getOwner());
    operand->set(
        (form.first + form.second * position).build(builder, index.loc));
  }
  for (auto [tile, axis] : axes)
    setExtent(tile, axis, extent);
}

} // namespace tilewright::tile
