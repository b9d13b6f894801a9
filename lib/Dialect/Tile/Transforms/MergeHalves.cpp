//===- MergeHalves.cpp - Does once what two vector cores did by halves ----===//
//
// On Ascend a cube core has two vector cores, so kernels written for it work on
// the two halves of a tile apart. A GPU block is better off with the whole.
//
// Starting from each pair of stores, and each tile that is joined from two, the
// pass walks both computations back in step. If they are the same all the way
// to the two halves of one tile, the first is widened and the second dropped.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/Tile/Combiners.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_MERGEHALVES
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Whether `op` extracts from `start` along `axis`, and from 0 along the other.
bool startsAt(ExtractOp op, unsigned axis, int64_t start) {
  return op && constantOf(op->getOperand(1 + axis)) == start &&
         constantOf(op->getOperand(2 - axis)) == 0 &&
         op.getType().getDimSize(1 - axis) ==
             op.getSource().getType().getDimSize(1 - axis);
}

/// Whether a store may move up to an earlier one through the same pointer. If
/// pointers may overlap, it can pass no other access.
bool canMoveUp(Operation *store, Operation *earlier) {
  if (!Guarantees::of(store->getParentOfType<func::FuncOp>()).aliased)
    return true;
  return std::all_of(std::next(earlier->getIterator()), store->getIterator(),
                     [](Operation &op) { return isMemoryEffectFree(&op); });
}

class HalfMerger {
public:
  explicit HalfMerger(func::FuncOp function)
      : function(function), pointers(function) {}

  bool find(unsigned axis);
  void apply();

private:
  struct Twin {
    Value second;
    unsigned axis;
  };

  void findJoin(MaskOp mask, unsigned axis);
  void findStores(unsigned axis);
  bool match(Value a, Twin twin);
  bool matchCarried(Value a, Value b, unsigned axis);
  bool matchOps(Operation *a, Operation *b, unsigned axis);
  bool matchValid(Operation *a, Operation *b, Value tile, unsigned axis);
  bool matchWindows(WindowAccess a, WindowAccess b, unsigned axis);
  bool isClosed() const;

  func::FuncOp function;
  PointerUses pointers;
  SmallVector<std::pair<Value, Twin>> work;
  llvm::MapVector<Value, Twin> twins;
  /// Values that others will stand for.
  SmallVector<std::pair<Value, Value>> halves, joins;
  SmallVector<Operation *> secondStores;
  SmallVector<std::pair<OpOperand *, Polynomial>> validExtents;
  DenseSet<Operation *> ends;
};

void HalfMerger::findJoin(MaskOp mask, unsigned axis) {
  auto first = mask.getSource().getDefiningOp<ExtractOp>();
  auto second = mask.getOther().getDefiningOp<ExtractOp>();
  RankedTensorType type = mask.getType();
  int64_t half = type.getDimSize(axis) / 2;
  if (startsAt(first, axis, 0) && startsAt(second, axis, -half) &&
      first.getSource().getType().getDimSize(axis) * 2 ==
          type.getDimSize(axis) &&
      constantOf(validOperand(mask, axis).get()) == half &&
      constantOf(validOperand(mask, 1 - axis).get()) >=
          type.getDimSize(1 - axis) &&
      first->hasOneUse() && second->hasOneUse()) {
    work.push_back({first.getSource(), {second.getSource(), axis}});
    joins.emplace_back(mask, first.getSource());
    ends.insert(first);
    ends.insert(second);
  }
}

void HalfMerger::findStores(unsigned axis) {
  for (Value base : pointers.written) {
    auto users = llvm::to_vector(base.getUsers());
    if (users.size() != 2 || !llvm::all_of(users, llvm::IsaPred<StoreOp>) ||
        !llvm::all_of(users, WindowAccess::of) ||
        users[0]->getBlock() != users[1]->getBlock())
      continue;
    if (users[1]->isBeforeInBlock(users[0]))
      std::swap(users[0], users[1]);
    WindowAccess a{users[0]}, b{users[1]};
    if (a.op->getAttrs() == b.op->getAttrs() && canMoveUp(b.op, a.op) &&
        matchWindows(a, b, axis)) {
      work.push_back({a.tile(), {b.tile(), axis}});
      secondStores.push_back(b.op);
      ends.insert_range(users);
    }
  }
}

bool HalfMerger::matchValid(Operation *a, Operation *b, Value tile,
                            unsigned axis) {
  int64_t half = typeOf(tile).getDimSize(axis);
  auto valid = [&](Operation *op, unsigned along) {
    return unclamped(validOperand(op, along).get(),
                     typeOf(tile).getDimSize(along));
  };
  Polynomial first = valid(a, axis), second = valid(b, axis);
  if (valid(a, 1 - axis) != valid(b, 1 - axis) ||
      !(first - second == half || (first == half && second.constant())))
    return false;
  validExtents.emplace_back(&validOperand(a, axis),
                            first == half ? first + second : first);
  return true;
}

bool HalfMerger::matchWindows(WindowAccess a, WindowAccess b, unsigned axis) {
  return a.base() == b.base() && areEquivalent(a.stride(0), b.stride(0)) &&
         areEquivalent(a.stride(1), b.stride(1)) &&
         Polynomial::of(b.offset().get()) - Polynomial::of(a.offset().get()) ==
             Polynomial::of(a.stride(axis)) * a.extent(axis) &&
         matchValid(a.op, b.op, a.tile(), axis);
}

/// For the arguments and results of loops, and the results of branches.
bool HalfMerger::matchCarried(Value a, Value b, unsigned axis) {
  auto ownerOf = [](Value value) {
    Operation *op = value.getDefiningOp();
    return op ? op : value.getParentBlock()->getParentOp();
  };
  auto positionOf = [](Value value) {
    auto result = dyn_cast<OpResult>(value);
    return result ? result.getResultNumber()
                  : cast<BlockArgument>(value).getArgNumber() - 1;
  };
  Operation *op = ownerOf(a);
  if (!isa<scf::ForOp, scf::IfOp>(op) || op != ownerOf(b) ||
      isa<OpResult>(a) != isa<OpResult>(b))
    return false;
  auto add = [&](ValueRange values) {
    work.push_back({values[positionOf(a)], {values[positionOf(b)], axis}});
  };
  add(op->getResults());
  for (Region &region : op->getRegions())
    add(region.front().getTerminator()->getOperands());
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    add(loop.getInitArgs());
    add(loop.getRegionIterArgs());
  }
  return true;
}

bool HalfMerger::matchOps(Operation *a, Operation *b, unsigned axis) {
  Value result = a->getResult(0);
  int64_t half = typeOf(result).getDimSize(axis);
  if (!b || a->getName() != b->getName() || a->getAttrs() != b->getAttrs() ||
      a->getNumResults() != 1)
    return false;
  if (auto first = dyn_cast<ExtractOp>(a)) {
    halves.emplace_back(first, first.getSource());
    return startsAt(first, axis, 0) &&
           startsAt(cast<ExtractOp>(b), axis, half) &&
           first.getSource() == b->getOperand(0) &&
           first.getSource().getType().getDimSize(axis) == 2 * half;
  }
  if (WindowAccess::of(a) && WindowAccess::of(b))
    return !writesGlobal(function, a->getOperand(0)) &&
           matchWindows({a}, {b}, axis);
  if (isa<MaskOp>(a) && !matchValid(a, b, result, axis))
    return false;
  AxisMap axes = axesOf(a);
  auto iota = dyn_cast<IotaOp>(a);
  auto combining = dyn_cast<CombiningOpInterface>(a);
  if (!isMemoryEffectFree(a) || !axes.mixed.empty() || isa<DotOp>(a) ||
      llvm::any_of(axes.reduced,
                   [&](TileAxis each) { return each.axis == axis; }) ||
      (iota && iota.getAxis() == axis) ||
      (combining && !combineAlike(combining, cast<CombiningOpInterface>(b))))
    return false;
  // An operand is a half if it is tied to the result's axis, and else shared.
  for (auto [x, y] : llvm::zip(a->getOperands(), b->getOperands())) {
    auto *tie = llvm::find_if(axes.tied, [&](const auto &each) {
      return each.first.tile == x && each.second == TileAxis{result, axis};
    });
    if (tie != axes.tied.end())
      work.push_back({x, {y, tie->first.axis}});
    else if (!isa<MaskOp>(a) && !areEquivalent(x, y))
      return false;
  }
  return true;
}

bool HalfMerger::match(Value a, Twin twin) {
  auto [b, axis] = twin;
  auto [entry, isNew] = twins.try_emplace(a, twin);
  if (!isNew)
    return entry->second.second == b && entry->second.axis == axis;
  Operation *op = a.getDefiningOp();
  return a.getType() == b.getType() &&
         (op && !isControlFlow(op) ? matchOps(op, b.getDefiningOp(), axis)
                                   : matchCarried(a, b, axis));
}

/// Whether nothing but the merged computation sees a half.
bool HalfMerger::isClosed() const {
  DenseSet<Value> all;
  for (auto [first, twin] : twins)
    if (!all.insert(first).second ||
        (twin.second != first && !all.insert(twin.second).second))
      return false;
  return llvm::all_of(all, [&](Value value) {
    return llvm::all_of(value.getUses(), [&](OpOperand &use) {
      Operation *user = use.getOwner();
      unsigned position = use.getOperandNumber();
      if (isa<scf::YieldOp>(user))
        return all.contains(user->getParentOp()->getResult(position));
      if (auto loop = dyn_cast<scf::ForOp>(user))
        return all.contains(loop.getTiedLoopResult(&use));
      // A half that is split or broadcast again is not widened with its user.
      return ends.contains(user) ||
             (user->getNumResults() == 1 && all.contains(user->getResult(0)) &&
              !isa<ExtractOp>(user));
    });
  });
}

bool HalfMerger::find(unsigned axis) {
  function.walk([&](MaskOp mask) { findJoin(mask, axis); });
  findStores(axis);
  while (!work.empty())
    if (auto [first, twin] = work.pop_back_val(); !match(first, twin))
      return false;
  return !halves.empty() && isClosed();
}

void HalfMerger::apply() {
  for (auto &[operand, extent] : validExtents) {
    OpBuilder builder(operand->getOwner());
    operand->set(extent.build(builder, operand->getOwner()->getLoc()));
  }
  for (Operation *store : secondStores)
    store->erase();
  for (auto [first, twin] : twins) {
    Value half = first;
    int64_t whole = 2 * typeOf(half).getDimSize(twin.axis);
    // The second computation goes on as undefined tiles, until it is removed.
    OpBuilder builder(half.getContext());
    builder.setInsertionPointAfterValue(twin.second);
    if (twin.second != half)
      twin.second.replaceAllUsesWith(
          UndefOp::create(builder, half.getLoc(), half.getType()));
    setExtent(half, twin.axis, whole);
  }
  for (auto [old, whole] : llvm::concat<std::pair<Value, Value>>(joins, halves))
    old.replaceAllUsesWith(whole);
  for (auto [first, twin] : twins)
    if (Operation *op = twin.second.getDefiningOp();
        op && twin.second != first && !isControlFlow(op))
      op->erase();
}

struct MergeHalvesPass : impl::MergeHalvesBase<MergeHalvesPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (Config::of(function).scheduled)
      return;
    copyFreeTiles(function);
    for (unsigned axis : {0, 1})
      if (HalfMerger merger(function); merger.find(axis)) {
        merger.apply();
        break;
      }
    simplify(function);
  }
};

} // namespace
} // namespace tilewright::tile
