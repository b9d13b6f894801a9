//===- AssignLayouts.cpp - Chooses each tile's layout ---------------------===//
//
// Tiles that meet in elementwise ops, or that a loop carries into each other,
// form a group with one layout. A matmul fixes the layout of its sums. The
// other groups, largest first, take one for coalesced access. Each choice
// spreads through transposes, broadcasts and reductions to the groups that have
// none yet. Where an op's operand still has the wrong layout, a `tile.relayout`
// goes between.
//
//===----------------------------------------------------------------------===//

#include "Ordering.h"
#include "Staging.h"
#include "tilewright/Dialect/Tile/Combiners.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Heuristics/Folding.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_ASSIGNLAYOUTS
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// Whether a tile goes from global memory to tensor cores, and nowhere else.
bool onlyFeedsMatmuls(Value tile) {
  return llvm::all_of(tile.getUses(), [](OpOperand &use) {
    if (auto transpose = dyn_cast<TransposeOp>(use.getOwner()))
      return onlyFeedsMatmuls(transpose);
    return isa<DotOp>(use.getOwner()) && use.getOperandNumber() < 2;
  });
}

/// The rows of the kernel's matmuls, if warp groups can make them all.
std::optional<int64_t> findWarpGroupRows(func::FuncOp function) {
  std::optional<int64_t> rows;
  WalkResult walk = function.walk([&](DotOp dot) {
    RankedTensorType lhs = dot.getLhs().getType();
    int64_t before = rows.value_or(lhs.getDimSize(0));
    rows = lhs.getDimSize(0);
    // 3xTF32 needs its operands in registers, to split them.
    bool isSplit = lhs.getElementType().isF32() && !Config::of(function).tf32;
    return WalkResult(success(
        before == rows && !isSplit &&
        findMma(lhs.getElementType(), hw::MmaInstruction::WarpGroup) &&
        suitsWarpGroups(before, dot.getType().getDimSize(1), lhs.getDimSize(1),
                        elementBits(lhs), !isTransposed(dot.getLhs()),
                        isTransposed(dot.getRhs()))));
  });
  int64_t threads = rows.value_or(0) / hw::kWarpGroupRows * hw::kWarpGroupSize;
  int64_t given = Config::of(function).threads;
  // Reductions across warps need a power of two. A scheduler knows if it has
  // any.
  bool isPossible = hw::featuresOf(getTarget(function).arch).hasWgmma &&
                    (given ? given == threads : llvm::isPowerOf2_64(threads));
  return isPossible && !walk.wasInterrupted() &&
                 !suitsWarpRows(function, kFewWarpCols)
             ? rows
             : std::nullopt;
}

/// The layout in which each thread has the same elements of a tile of `type`.
LayoutAttr resizedLayout(LayoutAttr layout, RankedTensorType from,
                         RankedTensorType type) {
  for (unsigned axis : {0, 1}) {
    if (from.getDimSize(axis) == type.getDimSize(axis))
      continue;
    std::optional<Spread> spread =
        resized(layout.along(axis), type.getDimSize(axis));
    // An extent of one is held by every thread.
    if (!spread || from.getDimSize(axis) == 1 || type.getDimSize(axis) == 1)
      return {};
    layout = layout.with(axis, *spread);
  }
  return layout;
}

/// The layout that `op` needs its operand to have, given its result's.
LayoutAttr operandLayout(Operation *op, LayoutAttr result) {
  if (isa<TransposeOp>(op))
    return result.transposed();
  for (unsigned axis : {0, 1})
    if (typeOf(op->getOperand(0)).getDimSize(axis) == 1)
      result = result.with(axis, {});
  return result;
}

void setLayout(Value tile, LayoutAttr layout) {
  tile.setType(typeOf(tile).cloneWithEncoding(layout));
}

/// Makes `use` see its tile in `layout`.
void require(OpOperand &use, LayoutAttr layout) {
  if (layoutOf(use.get()) == layout)
    return;
  OpBuilder builder(use.getOwner());
  use.set(RelayoutOp::create(builder, use.getOwner()->getLoc(),
                             typeOf(use.get()).cloneWithEncoding(layout),
                             use.get()));
}

/// Makes the op produce `layout`, while its users see what they saw before.
void produce(Value result, LayoutAttr layout) {
  if (layoutOf(result) == layout)
    return;
  OpBuilder builder(result.getContext());
  builder.setInsertionPointAfterValue(result);
  auto relayout =
      RelayoutOp::create(builder, result.getLoc(), result.getType(), result);
  result.replaceAllUsesExcept(relayout, relayout);
  setLayout(result, layout);
}

class LayoutAssigner {
public:
  explicit LayoutAssigner(func::FuncOp function) : function(function) {}

  void run() {
    function.walk([&](Operation *op) { tie(op); });
    makeGroups();
    Config config = Config::of(function);
    const std::optional<ThreadGrid> &grid = config.grid;
    if (grid || config.threads)
      threads = grid ? grid->threads() : config.threads;
    config.threads = threads;
    config.wgmma = usesWarpGroups;
    config.attachTo(function);
    if (grid)
      followGrid(*grid);
    else
      chooseLayouts();
    for (Value tile : tiles)
      setLayout(tile, groupOf(tile).layout);
    SmallVector<Operation *> ops;
    function.walk([&](Operation *op) { ops.push_back(op); });
    for (Operation *op : ops)
      reconcile(op);
  }

private:
  /// Tiles that must have one layout.
  struct Group {
    RankedTensorType type;
    LayoutAttr layout;
    /// If the tiles are in a matmul's registers, its instruction.
    const hw::MmaInstruction *mma = nullptr;
    /// One of them is its result, and not only its left operand.
    bool isSums = false;
    /// The narrowest of the elements that are loaded or stored, if any are.
    std::optional<int64_t> accessedBits;
    /// Ops that derive another group's layout from this one's.
    SmallVector<Operation *> links;
  };

  void tie(ValueRange values) {
    std::optional<unsigned> first;
    for (Value value : llvm::make_filter_range(values, isTile)) {
      auto [entry, isNew] = indices.try_emplace(value, tiles.size());
      if (isNew)
        tiles.push_back(value);
      classes.grow(tiles.size());
      classes.join(first.value_or(entry->second), entry->second);
      first = entry->second;
    }
  }
  void tie(Operation *op);
  void makeGroups();
  void followGrid(const ThreadGrid &grid);
  void chooseLayouts();
  void assign(Group &group, LayoutAttr layout);
  void reconcile(Operation *op);
  void splitAcrossWarps(ReduceOp reduce);
  LayoutAttr accessLayout(Value tile) const;

  Group &groupOf(Value tile) { return groups[classes[indices.at(tile)]]; }
  LayoutAttr attribute(const Spreads &spreads) const {
    return LayoutAttr::get(function->getContext(), spreads.first,
                           spreads.second);
  }

  func::FuncOp function;
  int64_t threads = 0;
  bool usesWarpGroups = false;
  /// Each warp has 16 whole rows of the matmuls, as it does in a warp group.
  bool hasWarpRows = false;
  SmallVector<Value> tiles;
  DenseMap<Value, unsigned> indices;
  llvm::IntEqClasses classes;
  std::vector<Group> groups;
};

void LayoutAssigner::tie(Operation *op) {
  for (Value result : op->getResults())
    tie(result);
  forEachFlow(op, [&](Value from, Value to) { tie({from, to}); });
  if (auto described = dyn_cast<LayoutPeersOpInterface>(op))
    for (ArrayRef<Value> peers : described.getLayoutPeers())
      tie(peers);
  else if (isElementwise(op))
    for (Value operand : op->getOperands())
      tie({operand, op->getResult(0)});
}

/// A kernel that is bound by its waits gets small blocks, so that many share a
/// multiprocessor. Such are thin matmuls, and reductions in a loop.
int64_t threadsThatHideWaits(func::FuncOp function, int64_t elements) {
  constexpr int64_t kThinRows = 16, kElementsEach = 32;
  int64_t rows = 0;
  bool reduces = false;
  function.walk([&](Operation *op) {
    if (auto dot = dyn_cast<DotOp>(op))
      rows = std::max(rows, dot.getType().getDimSize(0));
    reduces |= isa<ReduceOp>(op) && op->getParentOfType<scf::ForOp>();
  });
  if (rows ? rows > kThinRows : !reduces)
    return std::numeric_limits<int64_t>::max();
  if (rows)
    return hw::kWarpGroupSize;
  return std::max<int64_t>(
      hw::kWarpSize,
      static_cast<int64_t>(llvm::PowerOf2Ceil(elements / kElementsEach)));
}

void LayoutAssigner::makeGroups() {
  classes.compress();
  groups.resize(classes.getNumClasses());
  std::optional<int64_t> warpGroupRows = findWarpGroupRows(function);
  usesWarpGroups = warpGroupRows.has_value();
  hasWarpRows = usesWarpGroups || suitsWarpRows(function);
  int64_t largest = 1;
  for (Value tile : tiles) {
    Group &group = groupOf(tile);
    group.type = typeOf(tile);
    Operation *op = tile.getDefiningOp();
    if (!onlyFeedsMatmuls(tile))
      largest = std::max(largest, group.type.getNumElements());
    if (auto dot = dyn_cast_or_null<DotOp>(op))
      group.mma = findMma(dot);
    // A left operand that is computed stays in its registers.
    if (hasWarpRows)
      for (Operation *user : tile.getUsers())
        if (auto dot = dyn_cast<DotOp>(user);
            dot && dot.getLhs() == tile && staysInRegisters(dot))
          group.mma = findMma(dot);
    group.isSums |= isa_and_nonnull<DotOp>(op);
    if (isa_and_nonnull<GlobalWindowOpInterface>(op) ||
        llvm::any_of(tile.getUsers(), llvm::IsaPred<GlobalWindowOpInterface>))
      group.accessedBits = std::min(
          group.accessedBits.value_or(hw::kVectorBits), elementBits(tile));
    if (isa_and_nonnull<TransposeOp, BroadcastOp>(op) || isResize(op))
      group.links.push_back(op);
    if (isa_and_nonnull<TransposeOp, ReduceOp>(op) || isResize(op))
      groupOf(op->getOperand(0)).links.push_back(op);
  }
  threads =
      warpGroupRows
          ? *warpGroupRows / hw::kWarpGroupRows * hw::kWarpGroupSize
          : chooseThreads(largest,
                          llvm::any_of(groups, [](Group &g) { return g.mma; }));
  if (hasManyBlocks(function))
    threads = std::min(threads, threadsThatHideWaits(function, largest));
}

void LayoutAssigner::assign(Group &first, LayoutAttr layout) {
  SmallVector<std::pair<Group *, LayoutAttr>> work = {{&first, layout}};
  for (size_t i = 0; i < work.size(); ++i) {
    auto [group, chosen] = work[i];
    if (group->layout && i > 0)
      continue;
    group->layout = chosen;
    for (Operation *link : group->links) {
      Group *operand = &groupOf(link->getOperand(0));
      Group *result = &groupOf(link->getResult(0));
      Group *other = group == result ? operand : result;
      if (auto reduce = dyn_cast<ReduceOp>(link))
        work.emplace_back(result, chosen.with(reduce.getAxis(), {}));
      else if (!isResize(link))
        work.emplace_back(other, operandLayout(link, chosen));
      else if (LayoutAttr same =
                   resizedLayout(chosen, group->type, other->type))
        work.emplace_back(other, same);
    }
  }
}

/// A tile that only passes between global memory and a transpose may lie the
/// other way up, and so takes a layout for wide accesses instead. So does any
/// other beside a transpose, if the grid would leave it to a few threads.
void LayoutAssigner::followGrid(const ThreadGrid &grid) {
  bool isScanned = scansRows(function);
  DenseSet<Group *> transposed, computed;
  for (Value tile : tiles) {
    Operation *maker = tile.getDefiningOp();
    if (isa_and_nonnull<TransposeOp>(maker))
      transposed.insert_range(
          std::array{&groupOf(tile), &groupOf(maker->getOperand(0))});
    if ((maker && !isa<LoadOp, TransposeOp, scf::ForOp>(maker)) ||
        !llvm::all_of(
            tile.getUsers(),
            llvm::IsaPred<StoreOp, TransposeOp, scf::ForOp, scf::YieldOp>))
      computed.insert(&groupOf(tile));
  }
  for (Group &group : groups) {
    int64_t rows = group.type.getDimSize(0), cols = group.type.getDimSize(1);
    Spreads spreads = grid.layout(rows, cols);
    group.layout = attribute(isScanned ? withAdjacentRows(spreads) : spreads);
    if (!transposed.contains(&group))
      continue;
    int64_t bits =
        std::max(group.accessedBits.value_or(0), hw::kVectorBits / grid.run);
    Spreads wide = blockedLayout(rows, cols, bits, threads);
    auto held = [](const Spreads &each) {
      return each.first.count * each.second.count;
    };
    if (!computed.contains(&group) || held(spreads) > 2 * held(wide))
      group.layout = attribute(wide);
  }
}

void LayoutAssigner::chooseLayouts() {
  for (Group &group : groups) {
    int64_t rows = group.type.getDimSize(0), cols = group.type.getDimSize(1);
    if (group.mma)
      group.layout = attribute(
          !hasWarpRows ? accumulatorLayout(*group.mma, rows, cols, threads)
          : usesWarpGroups || group.isSums ? warpGroupLayout(rows, cols)
                                           : warpOperandLayout(rows, cols));
  }
  auto order = llvm::to_vector(llvm::make_pointer_range(groups));
  auto rank = [](const Group *group) {
    return std::tuple(group->mma != nullptr, group->type.getNumElements(),
                      group->accessedBits.has_value());
  };
  llvm::stable_sort(order,
                    [&](Group *a, Group *b) { return rank(a) > rank(b); });
  // Misaligned rows are read element by element. If a thread had neighbouring
  // ones, each of a warp's reads would touch several lines.
  bool isNarrow = Guarantees::of(function).unaligned &&
                  llvm::none_of(groups, [](Group &g) { return g.mma; });
  for (Group *group : order) {
    int64_t bits =
        isNarrow ? hw::kVectorBits : group->accessedBits.value_or(32);
    if (group->mma)
      assign(*group, group->layout);
    else if (!group->layout)
      assign(*group, attribute(blockedLayout(group->type.getDimSize(0),
                                             group->type.getDimSize(1), bits,
                                             threads)));
  }
}

/// The tile's own layout, unless that would use global memory wastefully.
LayoutAttr LayoutAssigner::accessLayout(Value tile) const {
  RankedTensorType type = typeOf(tile);
  int64_t rows = type.getDimSize(0), cols = type.getDimSize(1);
  LayoutAttr own = layoutOf(tile);
  int64_t contiguous = own.getCols().contiguous();
  // The lanes of a matmul's row trade elements as they load and store.
  if (elementBits(tile) == 16 && tradesPairs(own.getRows(), own.getCols()))
    contiguous *= 4;
  if (rows == 1 || contiguous >= cols ||
      bytesOf(tile, contiguous) >= hw::kSectorBytes)
    return own;
  return attribute(blockedLayout(rows, cols, elementBits(tile), threads));
}

/// Each warp folds its part, and then every thread folds the warps' results.
void LayoutAssigner::splitAcrossWarps(ReduceOp reduce) {
  unsigned axis = reduce.getAxis();
  Value first = reduce.getSources()[0];
  LayoutAttr source = layoutOf(first);
  ThreadField warps = source.along(axis).warps;
  if (!warps.bits)
    return;
  SmallVector<int64_t, 2> shape(typeOf(reduce.getResult(0)).getShape());
  shape[axis] = warps.size();
  warps.stride = 1;
  OpBuilder builder(reduce);
  // Reductions whose sources are all made first then share a barrier.
  if (reduce.getNumOperands() == 1 &&
      first.getParentBlock() == reduce->getBlock())
    builder.setInsertionPointAfterValue(first);
  ThreadField lanes = source.along(axis).lanes;
  int64_t each = partialsForEachLane(warps.size(), lanes.size());
  lanes =
      each < warps.size()
          ? ThreadField{lanes.shift, llvm::Log2_64(warps.size() / each), each}
          : ThreadField();
  Spread folded = lanes.bits ? Spread{each, each, warps.size(), lanes, {}}
                             : Spread{each, 1, 1, {}, {}};
  Operation *partial = builder.clone(*reduce);
  for (auto [use, result] :
       llvm::zip(reduce->getOpOperands(), partial->getResults())) {
    result.setType(
        RankedTensorType::get(shape, typeOf(result).getElementType(),
                              source.with(axis, {1, 1, 1, {}, warps})));
    use.set(result);
    require(use, source.with(axis, folded));
  }
}

void LayoutAssigner::reconcile(Operation *op) {
  if (isa<TransposeOp, BroadcastOp>(op)) {
    require(op->getOpOperand(0), operandLayout(op, layoutOf(op->getResult(0))));
  } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
    // A partial reduction keeps one element in each thread, where it is.
    if (typeOf(op->getResult(0)).getDimSize(reduce.getAxis()) > 1)
      return;
    for (Value result : op->getResults())
      produce(result, layoutOf(op->getOperand(0)).with(reduce.getAxis(), {}));
    splitAcrossWarps(reduce);
  } else if (isa<ItemOp>(op)) {
    require(op->getOpOperand(0), attribute({}));
  } else if (auto store = dyn_cast<StoreOp>(op); store && !store.isClipped()) {
    require(store.getValueMutable(), accessLayout(store.getValue()));
  } else if (auto load = dyn_cast<PaddedLoadOp>(op);
             load && !onlyFeedsMatmuls(load)) {
    produce(load, accessLayout(load));
  }
}

WalkResult checkTensorCores(DotOp dot) {
  if (findMma(dot))
    return WalkResult::advance();
  return dot.emitOpError("has no tensor-core instruction for ")
         << dot.getLhs().getType().getElementType();
}

struct AssignLayoutsPass : impl::AssignLayoutsBase<AssignLayoutsPass> {
  void runOnOperation() override {
    if (llvm::any_of(getOperation().getArguments(), isTile) ||
        getOperation().getNumResults()) {
      getOperation().emitError("a kernel takes no tiles and returns nothing");
      return signalPassFailure();
    }
    if (getOperation().walk(checkTensorCores).wasInterrupted())
      return signalPassFailure();
    // Reductions and scans have code of their own in the prelude.
    if (expandCombiningOps(getOperation(),
                           [](Operation *op) { return isa<AccumulateOp>(op); }))
      simplify(getOperation());
    copyFreeTiles(getOperation());
    LayoutAssigner(getOperation()).run();
    if (failed(splitScansAndSorts(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace tilewright::tile
