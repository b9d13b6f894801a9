//===- Footprint.cpp - How far a launch reaches into its buffers ----------===//

#include "Environment.h"
#include "Matrix.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tilewright/Dialect/PTO/DebugOps.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/SelectOps.h"
#include "tilewright/Executor/Rehearsal.h"

namespace tilewright::exec {
namespace {

/// Larger launches are sampled: this many blocks from each end.
constexpr int64_t kBlocksFromEachEnd = 256;
/// Loops nested deeper than this are followed for their last iteration only.
constexpr int kMaxDoubledLoops = 8;

/// Calls `visit` with each global access of `op`: its operand, and if it
/// writes. A tile that goes through a FIFO stands for the FIFO's slots.
void forEachAccess(Operation *op, function_ref<void(Value, bool)> visit) {
  SmallVector<MemoryEffects::EffectInstance, 2> effects;
  if (auto effectful = dyn_cast<MemoryEffectOpInterface>(op))
    effectful.getEffects(effects);
  for (const MemoryEffects::EffectInstance &effect : effects)
    if (Value operand = effect.getValue();
        operand && (!isa<pto::TileBufType>(operand.getType()) ||
                    isa<pto::FifoOpInterface>(op)))
      visit(operand, isa<MemoryEffects::Write>(effect.getEffect()));
}

/// The positions of the parameters that an accessed operand may come from.
SmallVector<size_t, 1> sourcesOf(Value value, func::FuncOp function) {
  SmallVector<size_t, 1> positions;
  if (isa<pto::TileBufType>(value.getType())) {
    function.walk([&](pto::FifoInitOpInterface init) {
      if (Value slots = init.getGlobalSlots())
        llvm::append_range(positions, sourcesOf(slots, function));
    });
    return positions;
  }
  while (isa_and_nonnull<pto::MakeTensorViewOp, pto::PartitionViewOp,
                         pto::AddPtrOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  bool isParameter = llvm::is_contained(function.getArguments(), value);
  size_t position = 0;
  for (BlockArgument argument : function.getArguments()) {
    if (isa<pto::PtrType>(argument.getType()) &&
        (!isParameter || argument == value))
      positions.push_back(position);
    position += !pto::getIdentity(argument);
  }
  return positions;
}

class DryRun {
public:
  DryRun(const pto::KernelCore &core, const Launch &launch, int64_t block,
         std::vector<Footprint> &footprints)
      : function(core.function), env(core, launch, block),
        footprints(footprints) {}

  /// `sure` says that the region does run, with the values that are known.
  void run(Region &region, bool sure, int depth) {
    for (Operation &op : region.getOps()) {
      if (auto loop = dyn_cast<scf::ForOp>(op)) {
        runLoop(loop, sure, depth);
      } else if (auto branch = dyn_cast<scf::IfOp>(op);
                 branch && env.isKnown(branch.getCondition())) {
        Region &arm = op.getRegion(env.integer(branch.getCondition()) ? 0 : 1);
        run(arm, sure, depth);
        if (!arm.empty())
          env.assign(op.getResults(), arm.front().back().getOperands());
      } else if (auto call = dyn_cast<func::CallOp>(op)) {
        runCall(call, sure, depth);
      } else {
        runOther(&op, sure, depth);
      }
    }
  }

private:
  bool areKnown(ValueRange values) {
    return llvm::all_of(values, [&](Value v) { return env.isKnown(v); });
  }

  void runLoop(scf::ForOp loop, bool sure, int depth) {
    Value index = loop.getInductionVar();
    env[index] = {};
    if (!areKnown(
            loop->getOperands().take_front(loop.getNumControlOperands())) ||
        env.integer(loop.getStep()) <= 0)
      return run(loop.getRegion(), false, depth);
    int64_t first = env.integer(loop.getLowerBound());
    int64_t end = env.integer(loop.getUpperBound());
    if (first >= end)
      return;
    uint64_t distance = static_cast<uint64_t>(end) - 1 - first;
    auto last = static_cast<int64_t>(first + distance -
                                     distance % env.integer(loop.getStep()));
    if (last != first && depth < kMaxDoubledLoops) {
      env[index] = Number{first};
      run(loop.getRegion(), sure, depth + 1);
    }
    env[index] = Number{last};
    run(loop.getRegion(), sure, depth + 1);
  }

  void runCall(func::CallOp call, bool sure, int depth) {
    auto callee = cast<func::FuncOp>(call.resolveCallable());
    for (Value result : call.getResults())
      env[result] = {};
    if (callee.isExternal() || !callees.insert(callee).second)
      return;
    env.assign(callee.getArguments(), call.getOperands());
    bool isStraight = callee.getBody().hasOneBlock();
    run(callee.getBody(), sure && isStraight, depth);
    if (isStraight)
      env.assign(call.getResults(), callee.front().back().getOperands());
    callees.erase(callee);
  }

  void runOther(Operation *op, bool sure, int depth) {
    for (Region &region : op->getRegions())
      run(region, false, depth);
    if (!areKnown(op->getOperands()) ||
        env.evaluate(op) != Environment::Status::Done) {
      for (Value result : op->getResults())
        env[result] = {};
    } else if (isa<pto::MakeTensorViewOp>(op)) {
      const GlobalRef &view = env.get<GlobalRef>(op->getResult(0));
      Footprint &footprint = footprints[view.argument];
      footprint.viewed = std::max(footprint.viewed, view.span().end);
      footprint.views.insert({view.offset,
                              {view.shape.begin(), view.shape.end()},
                              {view.strides.begin(), view.strides.end()}});
    }
    forEachAccess(op, [&](Value operand, bool) { access(op, operand, sure); });
  }

  /// The elements that the op touches, if they are known.
  std::optional<Interval> touched(Operation *op, Value operand) {
    if (!env.isKnown(operand))
      return std::nullopt;
    GlobalRef ref = env.get<GlobalRef>(operand);
    if (isa<pto::LoadScalarOp, pto::StoreScalarOp>(op)) {
      if (!env.isKnown(op->getOperand(1)))
        return std::nullopt;
      ref.shape = ref.strides = {1, 1};
      int64_t offset = ref.rowOffset(env.integer(op->getOperand(1)), false);
      footprints[ref.argument].views.insert({offset, {}, {}});
      return Interval{offset, offset + 1};
    }
    if (!isa<pto::TLoadOp, pto::TStoreOp>(op))
      return ref.span();
    Value tile =
        isa<pto::TLoadOp>(op) ? op->getOperands().back() : op->getOperand(0);
    Region2D valid = pto::getValidShape(tile, op);
    auto extent = [&](OpFoldResult part,
                      int64_t limit) -> std::optional<int64_t> {
      auto value = dyn_cast_if_present<Value>(part);
      if (value && env.isKnown(value))
        return std::min(env.integer(value), limit);
      return constantOf(part);
    };
    pto::TileBufType type = pto::tileType(tile);
    std::optional<int64_t> rows = extent(valid.rows, type.getRows());
    std::optional<int64_t> cols = extent(valid.cols, type.getCols());
    if (!rows || !cols)
      return std::nullopt;
    Rect rect = ref.moved(type, *rows, *cols);
    if (std::optional<pto::ViewLayout> boxes = findBoxes(op, ref);
        boxes && rect.rows > 0 && rect.cols > 0) {
      int64_t perBlock = elementsPerBlock(elementOf(operand));
      Interval span = {
          ref.boxedOffset(0, 0, *boxes, perBlock),
          ref.boxedOffset(rect.rows - 1, rect.cols - 1, *boxes, perBlock) + 1};
      // The last boxes are whole, even where the view ends inside them.
      int64_t &viewed = footprints[ref.argument].viewed;
      viewed = std::max(viewed, span.end);
      return span;
    }
    return ref.span(rect.rows, rect.cols, type.getCols() == 1);
  }

  void access(Operation *op, Value operand, bool sure) {
    std::optional<Interval> elements = touched(op, operand);
    auto window = operand.getDefiningOp<pto::PartitionViewOp>();
    std::optional<Interval> view;
    if (window && env.isKnown(window.getSource()))
      view = env.get<GlobalRef>(window.getSource()).span();
    for (size_t position : sourcesOf(operand, function)) {
      Footprint &footprint = footprints[position];
      if (elements && env.get<GlobalRef>(operand).argument != position)
        continue;
      if (elements && sure)
        footprint.underruns |= elements->begin < 0;
      else if (view &&
               env.get<GlobalRef>(window.getSource()).argument == position)
        elements =
            Interval{0, std::min(view->end, elements.value_or(*view).end)};
      else
        footprint.unbounded = true, elements = std::nullopt;
      if (elements)
        footprint.reach = std::max(footprint.reach, elements->end);
    }
  }

  func::FuncOp function;
  Environment env;
  /// The functions that are being called.
  DenseSet<Operation *> callees;
  std::vector<Footprint> &footprints;
};

} // namespace

std::vector<Footprint> measureFootprints(const pto::Kernel &kernel,
                                         const Launch &launch) {
  std::vector<Footprint> footprints(kernel.parameters.size());
  for (int64_t block = 0; block < launch.blocks; ++block) {
    if (block == kBlocksFromEachEnd)
      block = std::max(block, launch.blocks - kBlocksFromEachEnd);
    for (pto::KernelCore core : kernel.cores)
      DryRun(core, launch, block, footprints)
          .run(core.function.getBody(), true, 0);
  }
  return footprints;
}

std::vector<Usage> findUsage(const pto::Kernel &kernel) {
  std::vector<Usage> usage(kernel.parameters.size());
  for (pto::KernelCore core : kernel.cores)
    core.function.walk([&](Operation *op) {
      auto note = [&](Value operand, bool writes) {
        for (size_t position : sourcesOf(operand, core.function))
          (writes ? usage[position].writes : usage[position].reads) = true;
      };
      forEachAccess(op, note);
      if (auto call = dyn_cast<func::CallOp>(op))
        for (Value operand : call.getOperands())
          if (!operand.getType().isIntOrIndexOrFloat())
            call.resolveCallable()->walk([&](Operation *inner) {
              if (isa<func::CallOp>(inner))
                note(operand, true);
              forEachAccess(inner,
                            [&](Value, bool writes) { note(operand, writes); });
            });
    });
  return usage;
}

bool canRehearse(const pto::Kernel &kernel) {
  using namespace pto;
  std::vector<Usage> usage = findUsage(kernel);
  auto isSafe = [&](Operation *op, func::FuncOp function) {
    if (auto load = dyn_cast<LoadScalarOp>(op))
      return llvm::none_of(sourcesOf(load.getPtr(), function),
                           [&](size_t each) { return usage[each].writes; });
    if (isa<func::CallOp, PrintOp, TPrintOp>(op))
      return false;
    return !isa<AccessOpInterface>(op) ||
           isa<ElementwiseOpInterface, FifoOpInterface, MatmulOpInterface,
               ReductionOpInterface, TCIOp, TCmpOp, TCmpSOp, TConcatOp, TCvtOp,
               TExtractOp, TFillPadOp, TInsertOp, TLoadOp, TMovOp, TSelOp,
               TSelSOp, TSetValOp, TStoreOp, TTransOp, TTriOp>(op);
  };
  return llvm::none_of(kernel.cores, [&](KernelCore core) {
    return core.function
        .walk([&](Operation *op) {
          return WalkResult(success(isSafe(op, core.function)));
        })
        .wasInterrupted();
  });
}

} // namespace tilewright::exec
