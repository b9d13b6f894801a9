//===- WarpSpecialize.cpp - Gives loads to producer warps -----------------===//
//
// Each copy of a matmul operand gets a ring. A producer warp repeats the loops
// and branches around its copies, and fills slots as they come free. The
// consumer warps take and release them, and so need no barrier between them:
//
//   before            producer warp      consumer warps
//   for k:            for k:             for k:
//     copy_async        fill ring          slot = take ring
//     wait                                 mma slot
//     mma buffer                           release ring
//
// A warp fills in the order in which the slots are taken, and each is released
// before its copy comes round again. So no warp waits for ever.
//
//===----------------------------------------------------------------------===//

#include "WarpSpecialize.h"
#include "Prediction.h"
#include "Staging.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Heuristics/Split.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace tilewright::tile {
namespace {

constexpr size_t kProducerWarps = hw::kWarpGroupSize / hw::kWarpSize;
constexpr int64_t kMostSlots = 16;
/// What a block leaves free, so that a small launch after it can start.
constexpr int64_t kNeighbourBytes = 8192;

/// The operands that decide whether, and how often, an op's regions run.
ValueRange controlOf(Operation *op) {
  return op->getOperands().take_front(isa<scf::ForOp>(op) ? 3 : 1);
}

bool isConstant(Value pointer) { return Role::of(pointer).constant; }

bool isInLoop(Operation *op) { return op->getParentOfType<scf::ForOp>(); }

/// Whether the host can describe the copy's windows to TMA.
bool suitsTMA(CopyAsyncOp copy) {
  Geometry geometry = copy.getView().getGeometry();
  int64_t rows = geometry.rows.extent;
  Polynomial stride = Polynomial::of(copy.getRowStride());
  if (!copy.getView().getSwizzled() || constantOf(copy.getColStride()) != 1 ||
      (rows > hw::kBoxRows && rows % hw::kBoxRows) ||
      constantOf(copy.getRows()).value_or(rows) < rows ||
      stride.terms().size() != 1)
    return false;
  const Polynomial::Term &term = stride.terms()[0];
  if (term.atoms.empty())
    return term.coefficient >= geometry.cols.extent &&
           stride.isMultipleOf(hw::kVectorBytes / geometry.elementBytes);
  auto parameter = dyn_cast<BlockArgument>(term.atoms[0].value);
  return term.atoms.size() == 1 && parameter &&
         isa<func::FuncOp>(parameter.getOwner()->getParentOp());
}

/// A guess: a block's own operand of a thin matmul is the long one, such as a
/// matrix of weights, and no other block reads it.
bool isReadOnce(CopyAsyncOp copy) {
  constexpr int64_t kThinRows = 32;
  return isInLoop(copy) &&
         dependsOn(copy.getOffset(), llvm::IsaPred<BlockIdOp>) &&
         llvm::all_of(copy.getBuffer().getUsers(), [&](Operation *user) {
           auto mma = dyn_cast<MmaOp>(user);
           return !mma || (mma.getRhs() == copy.getBuffer() &&
                           mma.getType().getDimSize(0) <= kThinRows);
         });
}

/// Brings the first windows of a producer's loop into the cache.
void prefetchStart(scf::ForOp loop, OpBuilder &builder) {
  auto isWanted = [](FillOp fill) { return fill.getTma() && fill.getOnce(); };
  if (llvm::none_of(loop.getOps<FillOp>(), isWanted) ||
      llvm::any_of(*loop.getBody(), [](Operation &op) {
        return op.getNumRegions() ||
               (isa<LoadScalarOp>(op) && !isConstant(op.getOperand(0)));
      }))
    return;
  IndexBuilder index{builder, loop.getLoc()};
  Value end = index.min(loop.getUpperBound(),
                        index.add(loop.getLowerBound(), loop.getStep()));
  auto first = cast<scf::ForOp>(builder.clone(*loop));
  first.setUpperBound(end);
  for (FillOp fill : llvm::make_early_inc_range(first.getOps<FillOp>()))
    isWanted(fill) ? fill.setPrefetch(true) : fill.erase();
}

class ProducerBuilder {
public:
  explicit ProducerBuilder(func::FuncOp function)
      : function(function), prediction(function),
        builder(OpBuilder::atBlockBegin(&function.front())) {}

  void run(int64_t capacity, int64_t multiprocessors) {
    function.walk([&](CopyAsyncOp copy) {
      if (canRunAhead(copy))
        copies.push_back(copy);
    });
    if (llvm::none_of(copies, [](CopyAsyncOp copy) {
          return isInLoop(copy) && suitsTMA(copy);
        }))
      return;
    int64_t slots = chooseSlots(capacity, multiprocessors);
    if (slots < 2)
      return;
    for (CopyAsyncOp copy : copies)
      rings[copy] =
          RingOp::create(builder, copy.getLoc(),
                         std::clamp<double>(std::ceil(expectedRuns(copy)), 1,
                                            static_cast<double>(slots)),
                         copy.getBuffer().getType().getBytes(), nullptr);

    size_t warps = std::min(copies.size(), kProducerWarps);
    auto producers =
        WarpSpecializeOp::create(builder, function.getLoc(), warps);
    for (auto [warp, region] : llvm::enumerate(producers.getWarps())) {
      DenseSet<Operation *> wanted;
      for (size_t i = warp; i < copies.size(); i += warps)
        for (Operation *op = copies[i]; op != function; op = op->getParentOp())
          wanted.insert(op);
      builder.setInsertionPointToStart(&region.emplaceBlock());
      repeat(function.front(), wanted, {});
    }
    for (CopyAsyncOp copy : copies)
      consume(copy);
    IRRewriter rewriter(builder);
    (void)runRegionDCE(rewriter, function->getRegions());
  }

private:
  bool canRunAhead(CopyAsyncOp copy) {
    auto knows = [&](Value value) { return prediction.knows(value); };
    for (Operation *op = copy->getParentOp(); op != function;
         op = op->getParentOp())
      if (!isa<scf::ForOp, scf::IfOp>(op) ||
          !llvm::all_of(controlOf(op), knows))
        return false;
    return !writesGlobal(function, copy.getBase()) &&
           llvm::all_of(copy->getOperands().take_front(WindowAccess::kOperands),
                        knows);
  }

  int64_t chooseSlots(int64_t capacity, int64_t multiprocessors) {
    int64_t fixed = SharedUsage(function).peakIn(nullptr, copies), each = 0;
    for (CopyAsyncOp copy : copies) {
      (isInLoop(copy) ? each : fixed) += copy.getBuffer().getType().getBytes();
      fixed += hw::kSwizzleAlignment;
    }
    auto slotsIn = [&](int64_t bytes) {
      return std::min((bytes - fixed) / each, kMostSlots);
    };
    // Blocks crowd onto the multiprocessors that come free first. So two share
    // one only if that lets all run at once, or if there are so many that it
    // evens out. Then each hides the other's start and end.
    int64_t known = Guarantees::of(function).blocks;
    int64_t blocks = (known ? known : INT32_MAX) * Config::of(function).parts;
    int64_t slots = slotsIn(capacity / 2 - kNeighbourBytes / 2);
    bool allFit = multiprocessors < blocks && blocks <= 2 * multiprocessors;
    bool areMany = blocks > kBlocksEach * multiprocessors;
    if (((allFit && slots >= 2) || (areMany && slots >= 3)) &&
        !Config::of(function).wgmma)
      return slots;
    return std::max(slotsIn(capacity - kNeighbourBytes),
                    std::min<int64_t>(slotsIn(capacity), 2));
  }

  /// Builds the `wanted` ops of a block again, with fills for the copies.
  void repeat(Block &block, const DenseSet<Operation *> &wanted,
              IRMapping mapping) {
    auto again = [&](ValueRange values) {
      return llvm::map_to_vector(values, [&](Value value) {
        return prediction.build(builder, value, mapping);
      });
    };
    for (Operation &op : block) {
      // Scalars stay outside the loops that they were outside. Most are dead.
      if (op.getNumResults() == 1 && prediction.knows(op.getResult(0)))
        again(op.getResults());
      if (!wanted.contains(&op))
        continue;
      if (auto copy = dyn_cast<CopyAsyncOp>(op)) {
        SmallVector<Value> w =
            again(copy->getOperands().take_front(WindowAccess::kOperands));
        FillOp::create(builder, op.getLoc(), w[0], w[1], w[2], w[3], w[4], w[5],
                       rings[copy], copy.getView(), suitsTMA(copy),
                       Config::of(function).wgmma, isReadOnce(copy), false);
        continue;
      }
      SmallVector<Value> control = again(controlOf(&op));
      Operation *twin =
          isa<scf::ForOp>(op)
              ? scf::ForOp::create(builder, op.getLoc(), control[0], control[1],
                                   control[2])
              : scf::IfOp::create(builder, op.getLoc(), control[0], true)
                    .getOperation();
      OpBuilder::InsertionGuard guard(builder);
      for (auto [from, to] : llvm::zip(op.getRegions(), twin->getRegions()))
        if (!from.empty()) {
          mapping.map(from.getArguments(), to.getArguments());
          builder.setInsertionPointToStart(&to.front());
          repeat(from.front(), wanted, mapping);
        }
    }
  }

  void consume(CopyAsyncOp copy) {
    Value buffer = copy.getBuffer(), ring = rings[copy];
    Operation *last = copy;
    for (Operation *user : buffer.getUsers()) {
      if (isa<WaitOp>(user))
        builder.setInsertionPoint(user);
      user = copy->getBlock()->findAncestorOpInBlock(*user);
      if (last->isBeforeInBlock(user))
        last = user;
    }
    Value slot = TakeOp::create(builder, copy.getLoc(), buffer.getType(), ring);
    builder.setInsertionPointAfter(last);
    ReleaseOp::create(builder, copy.getLoc(), ring);
    replaceCopy(copy, slot);
  }

  func::FuncOp function;
  Prediction prediction;
  OpBuilder builder;
  SmallVector<CopyAsyncOp> copies;
  DenseMap<Operation *, Value> rings;
};

} // namespace

void specializeWarps(func::FuncOp function, int64_t capacity,
                     int64_t multiprocessors) {
  if (!Guarantees::of(function).unaligned)
    ProducerBuilder(function).run(capacity, multiprocessors);
}

void addPdl(func::FuncOp function) {
  auto builder = OpBuilder::atBlockBegin(&function.front());
  PdlTriggerOp::create(builder, function.getLoc());
  for (WarpSpecializeOp producers : function.getOps<WarpSpecializeOp>()) {
    for (Region &warp : producers.getWarps())
      for (Operation &op : warp.front())
        if (!llvm::all_of(PointerUses(&op).read, isConstant)) {
          builder.setInsertionPoint(&op);
          if (auto loop = dyn_cast<scf::ForOp>(op))
            prefetchStart(loop, builder);
          PdlWaitOp::create(builder, op.getLoc());
          break;
        }
    builder.setInsertionPointAfter(producers);
  }
  PdlWaitOp::create(builder, function.getLoc());
}

} // namespace tilewright::tile
