//===- Division.cpp - Which core does what --------------------------------===//

#include "Division.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

namespace tilewright::placing {

using namespace tile;

namespace {

bool isStore(Operation *op) { return isa<StoreOp, StoreEachOp>(op); }

/// The matmul in the same block that adds to `sums`, if nothing else uses them.
DotOp nextOf(Value sums) {
  auto dot = sums.hasOneUse() ? dyn_cast<DotOp>(*sums.user_begin()) : nullptr;
  return dot && dot.getAddend() == sums &&
                 dot->getBlock() == sums.getParentBlock()
             ? dot
             : nullptr;
}

} // namespace

LogicalResult refuse(Operation *op, const Twine &why) {
  return emitError(op->getLoc(), "cannot be placed on Ascend: ") << why;
}

bool isRunningSum(BlockArgument argument) {
  auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
  if (!loop || !nextOf(argument) ||
      !isZero(loop.getTiedLoopInit(argument)->get()))
    return false;
  Value sums = argument;
  while (DotOp dot = nextOf(sums))
    sums = dot;
  return sums.hasOneUse() &&
         &*sums.use_begin() == loop.getTiedLoopYieldedValue(argument);
}

bool isInAcc(Value value) {
  if (auto loop = value.getDefiningOp<scf::ForOp>())
    value = loop.getTiedLoopRegionIterArg(
        loop.getTiedLoopInit(cast<OpResult>(value)));
  auto argument = dyn_cast<BlockArgument>(value);
  return argument ? isRunningSum(argument) : isa<DotOp>(value.getDefiningOp());
}

bool isPositive(Value count) {
  Operation *op = count.getDefiningOp();
  if (isa_and_nonnull<arith::MinSIOp>(op))
    return llvm::all_of(op->getOperands(), isPositive);
  if (isa_and_nonnull<arith::MaxSIOp>(op))
    return llvm::any_of(op->getOperands(), isPositive);
  if (!isa_and_nonnull<arith::SubIOp>(op))
    return constantOf(count) > 0;
  scf::ForOp loop = loopCountedBy(op->getOperand(1));
  return loop &&
         isAtMost(loop.getUpperBound(), Polynomial::of(op->getOperand(0)));
}

MaskOp maskAlong(Value tile, unsigned axis, pto::Pad pad) {
  auto mask = tile.getDefiningOp<MaskOp>();
  return mask && padOf(mask) == pad &&
                 constantOf(axis ? mask.getRows() : mask.getCols()) >=
                     typeOf(tile).getDimSize(1 - axis)
             ? mask
             : nullptr;
}

Factors factorsOf(DotOp dot) {
  Factors cut = {{dot.getLhs(), dot.getRhs()}, {}};
  for (auto [side, tile] : llvm::enumerate(cut.tiles))
    while (MaskOp mask = maskAlong(tile, 1 - side, pto::Pad::Zero)) {
      cut.depths.push_back(side ? mask.getRows() : mask.getCols());
      tile = mask.getSource();
    }
  return cut;
}

Division::Division(func::FuncOp function)
    : function(function), dimensions(function) {
  auto add = [&](Value value, bool toVector) {
    crossings.insert(
        {value, {static_cast<int32_t>(crossings.size()), toVector}});
  };
  function.walk([&](DotOp dot) {
    hasMatmuls = true;
    for (Value operand : factorsOf(dot).tiles)
      if (!loadOf(operand))
        add(operand, false);
  });
  auto findSums = [&] {
    for (Value value : dimensions.tiles())
      if (isInAcc(value) && !llvm::all_of(value.getUses(), [&](OpOperand &use) {
            return staysOnCube(use);
          }))
        add(value, true);
  };
  findSums();
  // Only a FIFO pairs two functions. So if the vector cores have work of their
  // own, they take the stores of the sums too.
  bool hasOtherStores = pto::contains(function, [&](Operation *op) {
    return isStore(op) && !(isa<StoreOp>(op) && sumsOf(cast<StoreOp>(op)));
  });
  if (crossings.empty() && hasOtherStores) {
    cubeStores = false;
    findSums();
  }
  if (!crossings.empty())
    if (unsigned rows = dimensions.of(crossings.front().first, 0);
        canHalve(rows))
      halved = rows;
}

bool Division::isUpdated(Value pointer) const {
  return llvm::any_of(pointer.getUsers(), isStore) &&
         !llvm::all_of(pointer.getUsers(), isStore);
}

LoadOp Division::loadOf(Value operand) const {
  if (auto transpose = operand.getDefiningOp<TransposeOp>())
    operand = transpose.getSource();
  auto load = operand.getDefiningOp<LoadOp>();
  return load && !isUpdated(load.getBase()) ? load : nullptr;
}

Value Division::sumsOf(StoreOp store) const {
  Value sums = store.getValue();
  if (auto convert = sums.getDefiningOp<ConvertOp>();
      convert && convert->hasOneUse() &&
      convert.getRounding() == RoundingMode::NearestEven &&
      typeOf(convert.getSource()).getElementType().isF32() &&
      isa<Float16Type, BFloat16Type>(typeOf(sums).getElementType()))
    sums = convert.getSource();
  return cubeStores && isInAcc(sums) && store.getBase().hasOneUse() &&
                 constantOf(store.getColStride()) == 1
             ? sums
             : nullptr;
}

bool Division::staysOnCube(OpOperand &use) const {
  Operation *user = use.getOwner();
  if (auto dot = dyn_cast<DotOp>(user))
    return &use == &dot.getAddendMutable();
  if (auto loop = dyn_cast<scf::ForOp>(user->getParentOp());
      loop && isa<scf::YieldOp>(user))
    return isRunningSum(loop.getRegionIterArg(use.getOperandNumber()));
  if (isa<ConvertOp>(user) && user->hasOneUse())
    user = *user->user_begin();
  auto store = dyn_cast<StoreOp>(user);
  return store && sumsOf(store);
}

bool Division::canHalve(unsigned dimension) const {
  // Each half is whole boxes.
  constexpr int64_t kUnit = 32;
  auto has = [&](Value tile, unsigned axis) {
    return dimensions.of(tile, axis) == dimension;
  };
  // A core may load only what it has stored itself.
  auto isOwn = [&](Value pointer) {
    auto first = dyn_cast<GlobalWindowOpInterface>(*pointer.user_begin());
    return llvm::all_of(pointer.getUsers(), [&](Operation *user) {
      auto other = dyn_cast<GlobalWindowOpInterface>(user);
      return first && other && has(other.getTile(), 0) &&
             user->getOperands().take_front(4) ==
                 first->getOperands().take_front(4);
    });
  };
  return dimensions.isParallel(dimension) &&
         typeOf(crossings.front().first).getDimSize(0) % kUnit == 0 &&
         llvm::all_of(crossings.keys(),
                      [&](Value tile) { return has(tile, 0); }) &&
         llvm::none_of(
             dimensions.tiles(),
             [&](Value tile) { return has(tile, 0) && has(tile, 1); }) &&
         llvm::all_of(function->getRegion(0).getArguments(), [&](Value each) {
           return !isa<PtrType>(each.getType()) || each.hasOneUse() ||
                  llvm::none_of(each.getUsers(), isStore) || isOwn(each);
         });
}

std::optional<unsigned> Division::halvedAxisOf(Value tile) const {
  for (unsigned axis : {0, 1})
    if (dimensions.of(tile, axis) == halved &&
        typeOf(tile).getDimSize(axis) > 1)
      return axis;
  return std::nullopt;
}

} // namespace tilewright::placing
