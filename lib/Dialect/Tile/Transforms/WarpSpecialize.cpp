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
// The rings share the block's memory with the slots through which it stores, so
// those are planned here too.
//
//===----------------------------------------------------------------------===//

#include "WarpSpecialize.h"
#include "Persist.h"
#include "Prediction.h"
#include "Staging.h"
#include "Tma.h"
#include "tilewright/Dialect/Tile/RingOps.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Heuristics/Registers.h"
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
/// What the driver keeps of a multiprocessor's memory for each block.
constexpr int64_t kSystemBytes = 1024;

/// The operands that decide whether, and how often, an op's regions run.
ValueRange controlOf(Operation *op) {
  return op->getOperands().take_front(isa<scf::ForOp>(op) ? 3 : 1);
}

bool isInLoop(Operation *op) { return op->getParentOfType<scf::ForOp>(); }

/// A guess: a block's own operand of a thin matmul is the long one, such as a
/// matrix of weights, and no other block reads it.
bool isReadOnce(CopyAsyncOp copy) {
  constexpr int64_t kThinRows = 32;
  return isInLoop(copy) &&
         dependsOn(copy.getOffset(), llvm::IsaPred<BlockIdOp>) &&
         llvm::all_of(copy.getBuffer().getUsers(), [&](Operation *user) {
           // Weights that are widened first are read, and go into no `mma`.
           auto mma = dyn_cast<MmaOp>(user);
           return !mma || (mma.getRhs() == copy.getBuffer() &&
                           mma.getType().getDimSize(0) <= kThinRows);
         });
}

/// What a kernel's producers load, and how its shared memory is divided.
class Plan {
public:
  Plan(func::FuncOp function, int64_t capacity, int64_t multiprocessors);

  struct Copy {
    CopyAsyncOp op;
    int64_t slots = 1;
    bool isMulticast = false, isReadOnce = false;
  };
  /// None if the kernel is better left as it is.
  SmallVector<Copy> copies;
  SmallVector<StoreOp> stores;
  int64_t storeSlots = 0;
  /// As in `Config`.
  int64_t persistent = 0;

private:
  void findCopies();
  void shareMultiprocessor(ArrayRef<CopyAsyncOp> ops, int64_t capacity);
  /// Those that get deep rings. The rest are made once for each tile.
  bool isStreamed(CopyAsyncOp copy) const {
    return isInLoop(copy) || (persistent && !hasLoops);
  }
  int64_t slotsIn(int64_t bytes) const {
    return std::min((bytes - fixedBytes) / streamedBytes,
                    config.slots > 0 ? config.slots : kMostSlots);
  }
  int64_t divideForWarps(int64_t capacity, int64_t multiprocessors) const;
  int64_t divideForWarpGroups(int64_t capacity);

  func::FuncOp function;
  Config config;
  /// Zero if they are not known.
  int64_t blocks;
  bool hasLoops = false;
  /// One slot of each streamed copy, one of each other, and all but the former.
  int64_t streamedBytes = 0, onceBytes = 0, fixedBytes = 0;
  int64_t onceSlots = 1;
};

Plan::Plan(func::FuncOp function, int64_t capacity, int64_t multiprocessors)
    : function(function), config(Config::of(function)),
      blocks(Guarantees::of(function).blocks * config.parts) {
  findCopies();
  auto ops = llvm::map_to_vector(copies, std::mem_fn(&Copy::op));
  hasLoops = llvm::any_of(ops, isInLoop);
  if (config.wgmma && config.threads == hw::kWarpGroupSize && hasLoops &&
      hasManyBlocks(function))
    shareMultiprocessor(ops, capacity);
  int64_t residents = std::max<int64_t>(config.residents, 1);
  int64_t resident =
      multiprocessors * residents / config.cluster * config.cluster;
  if (config.wgmma && blocks > resident && suitsPersistence(function))
    persistent = resident;
  int64_t slots = 0;
  if (llvm::any_of(ops, [&](CopyAsyncOp copy) {
        return isStreamed(copy) && suitsTMA(copy);
      })) {
    for (CopyAsyncOp copy : ops)
      (isStreamed(copy) ? streamedBytes : onceBytes) +=
          copy.getBuffer().getType().getBytes();
    fixedBytes = SharedUsage(function).peakIn(nullptr, ops) + onceBytes +
                 std::ssize(ops) * hw::kSwizzleAlignment;
    int64_t share = (capacity + kSystemBytes) / residents - kSystemBytes;
    slots = config.wgmma    ? divideForWarpGroups(share)
            : residents > 1 ? slotsIn(share)
                            : divideForWarps(capacity, multiprocessors);
  }
  if (slots < 2)
    copies.clear();
  for (Copy &copy : copies) {
    auto most = static_cast<double>(isStreamed(copy.op) ? slots : onceSlots);
    copy.slots = static_cast<int64_t>(
        persistent ? most
                   : std::clamp(std::ceil(expectedRuns(copy.op)), 1.0, most));
  }
}

// One warp group leaves the tensor cores idle whenever it does anything else.
// So two blocks share a multiprocessor, if each has room for two slots, or
// three if they compute an operand, as attention's softmax does.
void Plan::shareMultiprocessor(ArrayRef<CopyAsyncOp> ops, int64_t capacity) {
  int64_t bytes = SharedUsage(function).peakIn(nullptr, ops) + kSystemBytes;
  for (CopyAsyncOp copy : ops)
    bytes += (1 + isInLoop(copy)) * copy.getBuffer().getType().getBytes() +
             hw::kSwizzleAlignment;
  int64_t sums = 0, computed = 0;
  function.walk([&](MmaOp mma) {
    sums += mma.getType().getNumElements();
    if (isTile(mma.getLhs()))
      computed += typeOf(mma.getLhs()).getNumElements();
  });
  int64_t registers = (sums + computed / 2) / config.threads + kSpareRegisters;
  bool takesThree =
      computed && registers <= shareRegisters(config.threads, 3).consumer;
  int64_t residents =
      std::min<int64_t>((capacity + kSystemBytes) / bytes, takesThree ? 3 : 2);
  if (residents > 1) {
    config.residents = residents;
    config.attachTo(function);
  }
}

void Plan::findCopies() {
  Prediction prediction(function);
  auto knows = [&](Value value) { return prediction.knows(value); };
  function.walk([&](CopyAsyncOp copy) {
    for (Operation *op = copy->getParentOp(); op != function;
         op = op->getParentOp())
      if (!isa<scf::ForOp, scf::IfOp>(op) ||
          !llvm::all_of(controlOf(op), knows))
        return;
    if (!writesGlobal(function, copy.getBase()) &&
        llvm::all_of(copy->getOperands().take_front(WindowAccess::kOperands),
                     knows))
      copies.push_back({copy, 1, suitsMulticast(copy), isReadOnce(copy)});
  });
}

int64_t Plan::divideForWarps(int64_t capacity, int64_t multiprocessors) const {
  // Blocks crowd onto the multiprocessors that come free first. So two share
  // one only if that lets all run at once, or if there are so many that it
  // evens out. Then each hides the other's start and end.
  int64_t slots = slotsIn(capacity / 2 - kNeighbourBytes / 2);
  bool allFit = multiprocessors < blocks && blocks <= 2 * multiprocessors;
  bool areMany =
      !blocks || llvm::divideNearest(blocks, multiprocessors) >= kBlocksEach;
  if (!config.scheduled && ((allFit && slots >= 2) || (areMany && slots >= 3)))
    return slots;
  return std::max(slotsIn(capacity - kNeighbourBytes),
                  std::min<int64_t>(slotsIn(capacity), 2));
}

int64_t Plan::divideForWarpGroups(int64_t capacity) {
  // The streamed copies come first, up to a depth that hides memory's latency.
  // A loop that also keeps an operand, as attention's does, has long steps.
  int64_t needed = std::min<int64_t>(slotsIn(capacity), onceBytes ? 2 : 4);
  auto tryToAdd = [&](int64_t bytes) {
    bool fits = slotsIn(capacity - bytes) >= needed;
    fixedBytes += fits ? bytes : 0;
    return fits;
  };
  // The next tile's can then load while this one's are in use.
  if (persistent && tryToAdd(onceBytes))
    onceSlots = 2;
  stores = findFinalStores(function);
  int64_t panels = 0;
  for (StoreOp store : stores)
    panels += llvm::divideCeilSigned(
        bytesOf(store.getValue(), store.getValue().getType().getDimSize(1)),
        hw::kLineBytes);
  constexpr int64_t kMostStoreSlots = 4;
  while (storeSlots < std::min(panels, kMostStoreSlots) &&
         tryToAdd(config.threads / hw::kWarpSize * StoreRingOp::kSlotBytes))
    ++storeSlots;
  return slotsIn(capacity);
}

class ProducerBuilder {
public:
  explicit ProducerBuilder(func::FuncOp function)
      : function(function), prediction(function),
        builder(OpBuilder::atBlockBegin(&function.front())) {}

  void run(ArrayRef<Plan::Copy> copies) {
    for (Plan::Copy copy : copies) {
      rings[copy.op] = RingOp::create(builder, copy.op.getLoc(), copy.slots,
                                      copy.op.getBuffer().getType().getBytes(),
                                      nullptr, copy.isMulticast);
      if (copy.isReadOnce)
        readOnce.insert(copy.op);
    }

    size_t warps = std::min(copies.size(), kProducerWarps);
    auto producers =
        WarpSpecializeOp::create(builder, function.getLoc(), warps);
    for (auto [warp, region] : llvm::enumerate(producers.getWarps())) {
      DenseSet<Operation *> wanted;
      for (size_t i = warp; i < copies.size(); i += warps)
        for (Operation *op = copies[i].op; op != function;
             op = op->getParentOp())
          wanted.insert(op);
      builder.setInsertionPointToStart(&region.emplaceBlock());
      repeat(function.front(), wanted, {});
    }
    for (const Plan::Copy &copy : copies)
      consume(copy.op);
    IRRewriter rewriter(builder);
    (void)runRegionDCE(rewriter, function->getRegions());
  }

private:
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
                       Config::of(function).wgmma, readOnce.contains(copy),
                       false);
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
    ReleaseOp::create(builder, copy.getLoc(), ring, nullptr);
    replaceCopy(copy, slot);
  }

  func::FuncOp function;
  Prediction prediction;
  OpBuilder builder;
  DenseMap<Operation *, Value> rings;
  DenseSet<Operation *> readOnce;
};

} // namespace

void specializeWarps(func::FuncOp function, int64_t capacity,
                     int64_t multiprocessors) {
  if (Guarantees::of(function).unaligned)
    return;
  Plan plan(function, capacity, multiprocessors);
  if (plan.copies.empty())
    return;
  if (plan.persistent)
    makePersistent(function, plan.persistent);
  ProducerBuilder(function).run(plan.copies);
  if (plan.storeSlots)
    storeThroughTMA(plan.stores, plan.storeSlots);
}

} // namespace tilewright::tile
