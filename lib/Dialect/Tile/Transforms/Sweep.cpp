//===- Sweep.cpp - Loops that walk along a dimension ----------------------===//

#include "tilewright/Dialect/Tile/Transforms/Sweep.h"
#include "tilewright/Dialect/Tile/Combiners.h"
#include "tilewright/Dialect/Tile/Transforms/Dimensions.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/IR/Matchers.h"

namespace tilewright::tile {
namespace {

using namespace arith;

/// The combiner with which `op` folds something into `use`, if it does.
std::optional<Combiner> combinerAt(OpOperand &use) {
  auto dot = dyn_cast<DotOp>(use.getOwner());
  if (dot && &use == &dot.getAddendMutable())
    return Combiner::Add;
  return combinerOf(use.getOwner());
}

/// The way from a carried tile to what the loop yields for it: perhaps a
/// `tile.accumulate`, and then `steps` that all apply the accumulator's
/// combiner.
struct Fold {
  Accumulator accumulator;
  SmallVector<Operation *, 2> steps;
};

std::optional<Fold> findFold(scf::ForOp loop, BlockArgument carried) {
  if (!isTile(carried) || !carried.hasOneUse())
    return std::nullopt;
  Fold fold;
  Accumulator &accumulator = fold.accumulator;
  Value value = carried, last = loop.getTiedLoopYieldedValue(carried)->get();
  OpOperand &first = *carried.use_begin();
  if (auto op = dyn_cast<AccumulateOp>(first.getOwner())) {
    unsigned state = first.getOperandNumber();
    if (state >= op.getNumResults() ||
        !llvm::all_of(op.getStates(), [&](Value each) {
          return llvm::is_contained(loop.getRegionIterArgs(), each);
        }))
      return std::nullopt;
    accumulator = {.op = op, .identity = op.getIdentity(state)};
    value = op.getResult(state);
    // The rest of the body may read it, as it does a running maximum.
    if (value == last)
      return fold;
  } else {
    std::optional<Combiner> combiner = combinerAt(first);
    Type element = typeOf(carried).getElementType();
    if (!combiner || !canCombine(*combiner, element))
      return std::nullopt;
    accumulator = {{}, *combiner, identityOf(*combiner, element)};
  }
  for (; value.hasOneUse(); value = fold.steps.back()->getResult(0)) {
    if (value == last)
      return fold;
    if (combinerAt(*value.use_begin()) != accumulator.combiner)
      break;
    fold.steps.push_back(*value.user_begin());
  }
  return std::nullopt;
}

std::optional<SmallVector<Fold>> findFolds(scf::ForOp loop) {
  SmallVector<Fold> folds;
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    std::optional<Fold> fold = findFold(loop, carried);
    if (!fold)
      return std::nullopt;
    folds.push_back(*fold);
  }
  return folds;
}

/// The matmul or the reduction whose result a step folds in, or null.
Operation *sourceOfStep(Operation *step, Combiner combiner) {
  if (isa<DotOp>(step))
    return step;
  for (Value operand : llvm::reverse(step->getOperands()))
    if (auto reduce = operand.getDefiningOp<ReduceOp>();
        reduce && reduce->hasOneUse() && reduce.getCombiner() == combiner)
      return reduce;
  return nullptr;
}

/// Adds the reductions that make the parts of `op` to `sources`. It fails
/// unless they combine elements as `op` combines iterations.
LogicalResult findSourcesOfParts(AccumulateOp op,
                                 DenseSet<Operation *> &sources) {
  for (auto [state, part] : llvm::enumerate(op.getParts())) {
    if (isSplatOf(part, op.getIdentity(state)))
      continue;
    auto reduce = part.getDefiningOp<ReduceOp>();
    if (!reduce || !part.hasOneUse())
      return failure();
    std::optional<Combiner> combiner = reduce.getCombiner();
    if (combiner ? combiner != op.getCombinerOf(state)
                 : !llvm::equal(reduce.getResults(), op.getParts()) ||
                       !combineAlike(reduce, op))
      return failure();
    sources.insert(reduce);
  }
  return success();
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

bool Sweep::hasMatmul() const { return !loop.getOps<DotOp>().empty(); }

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
    if (!WindowAccess::of(&op) ||
        (!access.isStore() &&
         loop.isDefinedOutsideOfLoop(access.offset().get())))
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

bool Sweep::reducesSweep(Operation *op) const {
  return llvm::any_of(axesOf(op).reduced, [&](TileAxis reduced) {
    return axisOf(reduced.tile) == reduced.axis;
  });
}

/// Accounts for every scalar that changes, and every op on the swept tiles.
bool Sweep::findOperands() {
  std::optional<SmallVector<Fold>> folds = findFolds(loop);
  if (!folds)
    return false;
  // An op may reduce the swept dimension only if its result is folded on into
  // an accumulator. Then it does not matter where one piece ends.
  DenseSet<Operation *> folded;
  for (const auto &[accumulator, steps] : *folds) {
    if (accumulator.op && failed(findSourcesOfParts(accumulator.op, folded)))
      return false;
    for (Operation *each : steps)
      folded.insert(sourceOfStep(each, accumulator.combiner));
  }
  if (folded.contains(nullptr))
    return false;

  for (Operation &op : loop.getBody()->without_terminator()) {
    std::optional<WindowAccess> access = WindowAccess::of(&op);
    if (!access && !isMemoryEffectFree(&op))
      return false;
    if (!access && llvm::none_of(op.getResults(), isTile))
      continue;
    if (reducesSweep(&op) != folded.contains(&op))
      return false;
    Value tile = access ? access->tile() : op.getResult(0);
    std::optional<unsigned> axis = axisOf(tile);
    if (auto iota = dyn_cast<IotaOp>(op); iota && axis == iota.getAxis())
      return false;
    if (axis && access) {
      Polynomial stride = Polynomial::of(access->stride(*axis));
      std::optional<Polynomial> start =
          startOf(Polynomial::of(access->offset().get()), stride * step);
      if (!start || (access->isStore() && access->wrapsAlong(*axis)))
        return false;
      forms[&access->offset()] = {*start, stride};
    }
    OpOperand *valid = axis && (access || isa<MaskOp>(op))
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
  auto isPaddedWith = [&](Value tile, TypedAttr identity) {
    bool wantsZero = matchPattern(identity, m_Zero()) ||
                     matchPattern(identity, m_PosZeroFloat());
    while (wantsZero &&
           isa_and_nonnull<TransposeOp, ConvertOp>(tile.getDefiningOp()))
      tile = tile.getDefiningOp()->getOperand(0);
    if (auto load = tile.getDefiningOp<PaddedLoadOp>())
      return wantsZero && endsThere(load, tile);
    auto mask = tile.getDefiningOp<MaskOp>();
    return mask && endsThere(mask, tile) &&
           (wantsZero ? isZero(mask.getOther())
                      : isSplatOf(mask.getOther(), identity));
  };
  for (Operation &op : *loop.getBody()) {
    if (!reducesSweep(&op))
      continue;
    // A matmul needs zeros in both operands, since zero times NaN is not zero.
    auto reduce = dyn_cast<ReduceOp>(op);
    for (auto [position, tile] :
         llvm::enumerate(op.getOperands().drop_back(isa<DotOp>(op))))
      if (!isPaddedWith(tile, reduce ? reduce.getIdentity(position)
                                     : Builder(&op).getZeroAttr(
                                           typeOf(tile).getElementType())))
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
                   [](Operation &op) { return isControlFlow(&op); }) ||
      llvm::any_of(pointers.read,
                   [&](Value base) { return writesGlobal(loop, base); }) ||
      llvm::range_size(loop.getOps<StoreOp>()) != pointers.written.size() ||
      !sweep.findAxes() || !sweep.findOperands())
    return std::nullopt;
  sweep.findLength();
  return sweep;
}

bool Sweep::allows(int64_t extent) const {
  for (DotOp dot : loop.getOps<DotOp>()) {
    const hw::MmaInstruction *mma = findMma(dot);
    if (mma && (axisOf(dot.getLhs()) || axisOf(dot.getRhs())) &&
        (extent % mma->m || extent % mma->k))
      return extent == step;
  }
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
