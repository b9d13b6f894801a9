//===- Pipeline.cpp - Runs loads ahead of compute -------------------------===//
//
// This is software pipelining with `cp.async`. On sm_90, warp specialisation
// first takes the copies that it can. With S stages, a loop becomes:
//
//   start the copies of iterations 0 to S - 2, each as a group
//   for each iteration i:
//     wait until at most S - 2 groups are pending, so that i's has landed
//     start the copies of iteration i + S - 1, into the slot that i - 1 used
//     the body, reading slot i mod S
//
// As on Ascend, a load may pass a store through another pointer.
//
//===----------------------------------------------------------------------===//

#include "Pdl.h"
#include "Persist.h"
#include "Prediction.h"
#include "Staging.h"
#include "WarpSpecialize.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Transforms/RegionUtils.h"

#include <deque>

namespace tilewright::tile {
#define GEN_PASS_DEF_PIPELINE
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

constexpr int64_t kMaxStages = 4;
/// Smaller loads are not worth a trip through shared memory.
constexpr int64_t kMinLoadBytes = 1024;

class LoopPipeliner {
public:
  explicit LoopPipeliner(scf::ForOp loop)
      : loop(loop), prediction(loop), builder(loop),
        index{builder, loop.getLoc()} {}

  bool hasCandidates() {
    findCandidates();
    return !copies.empty() || !loads.empty();
  }

  void plan(const SharedUsage &usage, int64_t capacity) {
    int64_t free = capacity - usage.peakIn(loop, copies);
    stages = chooseStages(free);
    if (stages < 2 && !copies.empty()) {
      loads.clear();
      stages = chooseStages(free);
    }
  }

  void apply() {
    if (stages < 2)
      return;
    for (LoadOp load : loads) {
      Staged staged = startCopy(load);
      copies.push_back(cast<CopyAsyncOp>(load->getPrevNode()));
      IRRewriter(load).replaceOpWithNewOp<ReadSharedOp>(
          load, load.getType(), staged.buffer, ValueRange(), staged.view);
    }
    rewrite();
  }

private:
  void findCandidates() {
    for (Operation &op : *loop.getBody()) {
      if (!isa<PaddedLoadOp, CopyAsyncOp>(op) ||
          writesGlobal(loop, op.getOperand(0)) ||
          !llvm::all_of(op.getOperands().take_front(WindowAccess::kOperands),
                        [&](Value v) { return prediction.knows(v); }))
        continue;
      auto load = dyn_cast<LoadOp>(op);
      if (!load)
        copies.push_back(cast<CopyAsyncOp>(op));
      else if (constantOf(load.getColStride()) == 1 &&
               bytesOf(load, load.getType().getDimSize(1)) % hw::kVectorBytes ==
                   0 &&
               slotBytesOf(load) >= kMinLoadBytes)
        loads.push_back(load);
    }
    // A copy of misaligned rows waits for each element in turn.
    Operation *kernel = loop->getParentOfType<func::FuncOp>();
    if (Guarantees::of(kernel).unaligned && !Config::of(kernel).scheduled &&
        copies.empty())
      loads.clear();
  }

  /// No less than `allocateFor` takes.
  static int64_t slotBytesOf(LoadOp load) {
    RankedTensorType type = load.getType();
    return llvm::alignTo(bytesOf(load) + type.getDimSize(0) * hw::kVectorBytes,
                         hw::tileAlignment(hw::Space::Shared));
  }

  int64_t chooseStages(int64_t free) {
    int64_t bytes = 0;
    for (CopyAsyncOp copy : copies)
      bytes += copy.getBuffer().getType().getBytes();
    for (LoadOp load : loads)
      bytes += slotBytesOf(load);
    // A loop without tensor cores leaves room for a second block.
    int64_t affordable = std::max((copies.empty() ? free / 2 : free) / bytes,
                                  std::min<int64_t>(free / bytes, 2));
    return std::min(
        {affordable, kMaxStages, constantTripCount(loop).value_or(kMaxStages)});
  }

  Value slotOf(size_t copy, Value iteration) {
    return SlotOp::create(
        builder, index.loc, copies[copy].getBuffer().getType(), rings[copy],
        index.fold<arith::RemUIOp>(iteration, index.constant(stages)));
  }

  /// Starts the copies of the iteration that is `distance` after the one with
  /// index value `from` and number `number`.
  void prefetch(Value from, Value number, int64_t distance) {
    Value ahead = index.add(toIndex(from), index.mul(toIndex(loop.getStep()),
                                                     index.constant(distance)));
    Value enabled = index.less(ahead, toIndex(loop.getUpperBound()));
    if (!from.getType().isIndex())
      ahead = index.fold<arith::IndexCastOp>(from.getType(), ahead);
    // Past the end, addresses are worked out for an iteration that exists.
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), index.select(enabled, ahead, from));
    Value iteration = index.add(number, index.constant(distance));
    for (auto [i, copy] : llvm::enumerate(copies)) {
      for (Value operand :
           copy->getOperands().take_front(WindowAccess::kOperands))
        prediction.build(builder, operand, mapping);
      mapping.map(copy.getBuffer(), slotOf(i, iteration));
      cast<CopyAsyncOp>(builder.clone(*copy, mapping))
          .getEnabledMutable()
          .set(enabled);
    }
    CommitOp::create(builder, index.loc);
  }

  Value toIndex(Value value) {
    return value.getType().isIndex()
               ? value
               : index.fold<arith::IndexCastOp>(builder.getIndexType(), value);
  }

  void rewrite() {
    for (CopyAsyncOp copy : copies) {
      SharedType slot = copy.getBuffer().getType();
      rings.push_back(AllocSharedOp::create(
          builder, copy.getLoc(),
          SharedType::get(slot.getContext(), stages * slot.getBytes()), nullptr,
          copy.getView().getSwizzled()));
    }
    auto runs = scf::IfOp::create(
        builder, index.loc,
        index.less(loop.getLowerBound(), loop.getUpperBound()));
    builder.setInsertionPointToStart(runs.thenBlock());
    for (int64_t distance = 0; distance + 1 < stages; ++distance)
      prefetch(loop.getLowerBound(), index.constant(0), distance);

    builder.setInsertionPointToStart(loop.getBody());
    Value number =
        index.fold<arith::DivUIOp>(index.sub(toIndex(loop.getInductionVar()),
                                             toIndex(loop.getLowerBound())),
                                   toIndex(loop.getStep()));
    WaitOp::create(builder, index.loc, rings, stages - 2);
    prefetch(loop.getInductionVar(), number, stages - 1);
    auto slots = llvm::map_to_vector(
        llvm::seq(copies.size()), [&](size_t i) { return slotOf(i, number); });
    for (auto [copy, slot] : llvm::zip(copies, slots))
      replaceCopy(copy, slot);
  }

  scf::ForOp loop;
  Prediction prediction;
  OpBuilder builder;
  IndexBuilder index;
  int64_t stages = 0;
  SmallVector<CopyAsyncOp> copies;
  SmallVector<LoadOp> loads;
  SmallVector<Value> rings;
};

/// The loops that hold no other, then those that hold only such, and so on.
std::vector<SmallVector<scf::ForOp>> loopsByHeight(Operation *root) {
  std::vector<SmallVector<scf::ForOp>> levels;
  DenseMap<Operation *, size_t> heights;
  root->walk([&](scf::ForOp loop) {
    size_t height = heights.lookup(loop);
    levels.resize(std::max(levels.size(), height + 1));
    levels[height].push_back(loop);
    size_t &outer = heights[loop->getParentOfType<scf::ForOp>()];
    outer = std::max(outer, height + 1);
  });
  return levels;
}

struct PipelinePass : impl::PipelineBase<PipelinePass> {
  using Base::Base;

  void runOnOperation() override {
    int64_t bytes =
        capacity ? capacity
                 : getTarget(getOperation()).memory(hw::Space::Shared).capacity;
    if (hw::featuresOf(getTarget(getOperation()).arch).hasTMA)
      specializeWarps(getOperation(), bytes, multiprocessors);
    if (Guarantees::of(getOperation()).pdl)
      addPdl(getOperation());
    // Inner loops come first, and so get the memory first. Those of one level
    // have their rings at different times.
    for (ArrayRef<scf::ForOp> level : loopsByHeight(getOperation())) {
      std::deque<LoopPipeliner> pipeliners;
      for (scf::ForOp loop : level)
        if (!loopsOverBlocks(loop) &&
            !pipeliners.emplace_back(loop).hasCandidates())
          pipeliners.pop_back();
      if (pipeliners.empty())
        continue;
      SharedUsage usage(getOperation());
      for (LoopPipeliner &pipeliner : pipeliners)
        pipeliner.plan(usage, bytes);
      llvm::for_each(pipeliners, std::mem_fn(&LoopPipeliner::apply));
    }
    IRRewriter rewriter(&getContext());
    (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }
};

} // namespace
} // namespace tilewright::tile
