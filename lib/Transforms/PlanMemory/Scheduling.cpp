//===- Scheduling.cpp - A function, as the timeline model sees it ---------===//
//
// Walks one typical run of the function. Loop counters and carried handles are
// followed, so that buffers which take turns are seen to.
//
//===----------------------------------------------------------------------===//

#include "Scheduling.h"
#include "../Unlikely.h"
#include "Unrolling.h"
#include "tilewright/Analysis/ControlFlow.h"
#include "tilewright/Analysis/Indices.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Sync/PipeProgram.h"

namespace tilewright {
namespace {

static_assert(static_cast<int>(pto::Pipe::All) ==
                  static_cast<int>(hw::Pipe::All),
              "the dialect numbers pipes as the hardware table does");

/// These come after the spaces that have a model, and those that have none.
constexpr unsigned kFifoSpace = 2 * hw::kNumSpaces,
                   kFirstFlagSpace = kFifoSpace + 1;

bool isTile(Value value) { return isa<pto::TileBufType>(value.getType()); }

/// The bytes of a tile that a step may touch.
int64_t bytesTouched(const Step &step, Value tile) {
  for (const Touch &touch : step.touches)
    if (touch.access.operand->get() == tile && touch.certain) {
      int64_t bytes = 0;
      for (Interval part : touch.may.intervals())
        bytes += part.size();
      return bytes;
    }
  pto::TileSpec spec = pto::tileType(tile).getSpec();
  return spec.rows * spec.cols * pto::elementBytes(spec.elementType);
}

hw::VectorWork vectorWorkOf(Operation *op) {
  if (auto reduction = dyn_cast<pto::ReductionOpInterface>(op);
      reduction && reduction.getAxis() == 1)
    return hw::VectorWork::RowReduction;
  auto elementwise = dyn_cast<pto::ElementwiseOpInterface>(op);
  if (!elementwise)
    return hw::VectorWork::General;
  if (elementwise.getFunction() == ScalarFunction::Div)
    return hw::VectorWork::Divide;
  return llvm::all_of(elementwise.getInputs(), isTile)
             ? hw::VectorWork::General
             : hw::VectorWork::TileAndScalar;
}

int64_t cyclesOf(const Step &step, hw::Pipe pipe) {
  if (auto matmul = dyn_cast<pto::MatmulOpInterface>(step.op)) {
    pto::TileSpec lhs = pto::tileType(matmul.getLhs()).getSpec();
    return hw::matmulCycles(lhs.rows, lhs.cols,
                            pto::tileType(matmul.getRhs()).getSpec().cols,
                            pto::elementBytes(lhs.elementType));
  }
  SmallVector<Value> tiles = llvm::to_vector(step.op->getOperands());
  llvm::append_range(tiles, step.op->getResults());
  llvm::erase_if(tiles, std::not_fn(isTile));
  if (tiles.empty() || pipe == hw::Pipe::S || pipe == hw::Pipe::All)
    return hw::kScalarCycles;
  if (pipe == hw::Pipe::V || pipe == hw::Pipe::M) {
    int64_t bytes = 0;
    for (Value tile : tiles)
      bytes = std::max(bytes, bytesTouched(step, tile));
    return hw::vectorCycles(vectorWorkOf(step.op), bytes);
  }
  // A destination is the last tile. Only a load has one and no other tile.
  std::optional<hw::Space> to;
  if (tiles.size() > 1 || pipe == hw::Pipe::MTE2)
    to = pto::tileType(tiles.back()).getMemory();
  return hw::transferCycles(pipe, to, bytesTouched(step, tiles.back()));
}

class ScheduleBuilder {
public:
  ScheduleBuilder(const MemoryTrace &trace, ArrayRef<SpaceModel> models,
                  bool withFlags);

  timeline::Schedule build(Region &body) {
    measure(body);
    addRegion(body);
    return std::move(schedule);
  }

private:
  struct PipeOp {
    const Step *step;
    hw::Pipe pipe;
    int64_t cycles;
    /// One for each of the step's touches.
    SmallVector<timeline::Use, 3> uses;
  };
  struct Extent {
    /// The time of each op in it, once.
    int64_t cycles = 0;
    /// The levels of loops in it.
    unsigned height = 0;
  };

  Extent measure(Region &region);
  void addRegion(Region &region);
  void addOp(const PipeOp &op);
  void addFlag(pto::FlagOpInterface op);
  void addIf(scf::IfOp branch);
  void addLoop(Operation *loop);
  void bind(ValueRange names, ValueRange values);
  std::optional<Referent> resolve(Value handle) const;
  std::optional<int64_t> evaluate(Value value) const;
  int64_t assume(Value value, int64_t otherwise);

  const MemoryTrace &trace;
  bool withFlags;
  timeline::Schedule schedule;
  DenseMap<Operation *, PipeOp> pipeOps;
  DenseMap<Region *, Extent> extents;
  /// The iteration that each loop is in, and how often each branch was reached.
  DenseMap<Operation *, int64_t> counts;
  /// What the handles that control flow passes on stand for just now.
  DenseMap<Value, std::optional<Referent>> bound;
  /// The loops' counters just now, and what their unknown starts and steps are
  /// taken to be: such a loop counts from zero, by ones.
  DenseMap<Value, int64_t> scalars;
  /// Which of all the pops so far each pop op did last.
  DenseMap<Operation *, int64_t> pops;
  int64_t allPops = 0;
};

ScheduleBuilder::ScheduleBuilder(const MemoryTrace &trace,
                                 ArrayRef<SpaceModel> models, bool withFlags)
    : trace(trace), withFlags(withFlags) {
  // A space that holds only run-time addresses has no model.
  std::array<unsigned, hw::kNumSpaces> spaces = {};
  for (unsigned space = 0; space < hw::kNumSpaces; ++space)
    spaces[space] = models.size() + space;
  std::vector<std::optional<unsigned>> numbers(trace.buffers().size());
  for (auto [space, model] : llvm::enumerate(models)) {
    spaces[static_cast<unsigned>(model.space)] = space;
    for (auto [number, owner] : llvm::enumerate(model.owners))
      numbers[owner] = number;
  }

  for (const Step &step : trace.steps()) {
    auto onPipe = dyn_cast_or_null<pto::PipeOpInterface>(step.op);
    auto barrier = dyn_cast_or_null<pto::BarrierOpInterface>(step.op);
    if (!onPipe && !barrier)
      continue;
    auto pipe =
        static_cast<hw::Pipe>(onPipe ? onPipe.getPipe() : barrier.getPipe());
    PipeOp &op = pipeOps[step.op] = {
        &step, pipe, barrier ? 0 : cyclesOf(step, pipe), {}};
    for (const Touch &touch : step.touches) {
      const TraceBuffer &buffer = trace.bufferOf(touch);
      int64_t base =
          numbers[buffer.owner] ? trace.buffers()[buffer.owner].base : 0;
      Interval hull = touch.may.hull();
      unsigned bytes = schedule.intern(
          {spaces[static_cast<unsigned>(buffer.allocation.space)],
           numbers[buffer.owner], hull.begin - base, hull.end - base});
      op.uses.push_back({bytes, !touch.reads()});
    }
  }
}

ScheduleBuilder::Extent ScheduleBuilder::measure(Region &region) {
  Extent total;
  for (Operation &op : region.getOps()) {
    if (auto found = pipeOps.find(&op); found != pipeOps.end())
      total.cycles += found->second.cycles;
    for (Region &inner : op.getRegions()) {
      Extent extent = measure(inner);
      total.cycles += extent.cycles;
      if (extent.cycles > 0)
        total.height =
            std::max(total.height, extent.height + !isa<scf::IfOp>(op));
    }
  }
  return extents[&region] = total;
}

void ScheduleBuilder::addRegion(Region &region) {
  auto addPlain = [&](Operation *op) {
    if (auto found = pipeOps.find(op); found != pipeOps.end())
      addOp(found->second);
    else if (auto flag = dyn_cast<pto::FlagOpInterface>(op); flag && withFlags)
      addFlag(flag);
  };
  visitInOrder(
      region, [&](scf::IfOp branch) { addIf(branch); },
      [&](Operation *loop) { addLoop(loop); }, addPlain);
}

/// A flag is a byte of a space of its own, which a set writes and a wait reads.
void ScheduleBuilder::addFlag(pto::FlagOpInterface op) {
  OpFoldResult event = op.getEvent();
  std::optional<int64_t> id =
      isa<Value>(event) ? evaluate(cast<Value>(event)) : constantOf(event);
  if (!id)
    return;
  auto from = static_cast<unsigned>(op.getSrcPipe()),
       to = static_cast<unsigned>(op.getDstPipe());
  unsigned space = kFirstFlagSpace + from * hw::kNumPipes + to;
  int64_t byte = *id & (hw::kEventIds - 1);
  timeline::Use use = {schedule.intern({space, std::nullopt, byte, byte + 1}),
                       op.sets()};
  schedule.addSync(static_cast<hw::Pipe>(op.sets() ? from : to), {&use, 1});
}

void ScheduleBuilder::addOp(const PipeOp &op) {
  if (isa<pto::BarrierOpInterface>(op.step->op))
    return schedule.addSync(op.pipe, {});
  SmallVector<timeline::Use, 4> uses;
  for (auto [touch, use] : llvm::zip(op.step->touches, op.uses)) {
    std::optional<Referent> now =
        touch.certain ? std::nullopt : resolve(touch.access.operand->get());
    int64_t offset = touch.referent.window.offset;
    if (!now ||
        (now->buffer == touch.referent.buffer && offset >= now->window.offset &&
         offset < now->window.offset + now->window.geometry.footprint()))
      uses.push_back(use);
  }
  // A popped tile has no planned bytes. Each pop fills new ones.
  Operation *running = op.step->op;
  auto popped = [&](Operation *pop, bool writes) {
    int64_t turn = (pops[pop] = writes ? ++allPops : pops[pop]);
    uses.push_back(
        {schedule.intern({kFifoSpace, std::nullopt, turn, turn + 1}), writes});
  };
  if (isa<pto::FifoOpInterface>(running) && running->getNumResults() == 1)
    popped(running, true);
  for (Value operand : running->getOperands())
    if (pops.contains(operand.getDefiningOp()))
      popped(operand.getDefiningOp(), false);
  schedule.addOp(op.pipe, op.cycles, uses, op.step - trace.steps().data());
}

/// An arm that does nothing is taken to be the exception. Otherwise the arms
/// take turns, the longer first.
void ScheduleBuilder::addIf(scf::IfOp branch) {
  // In a typical run, pointer parameters do not overlap.
  if (branch->hasAttr(sync::kIfOverlapAttrName))
    return;
  int64_t thenCycles = extents.lookup(&branch.getThenRegion()).cycles;
  int64_t elseCycles = extents.lookup(&branch.getElseRegion()).cycles;
  unsigned arm = elseCycles > thenCycles;
  if (branch->hasAttr(kUnlikelyAttrName))
    arm = 1;
  else if (std::optional<FirstIterationTest> test =
               matchFirstIterationTest(branch))
    arm = test->firstArm ^ (counts.lookup(test->loop) > 0);
  else if (thenCycles > 0 && elseCycles > 0)
    arm ^= counts[branch]++ % 2;
  Region &taken = branch->getRegion(arm);
  addRegion(taken);
  if (!taken.empty())
    bind(branch.getResults(), taken.front().getTerminator()->getOperands());
}

void ScheduleBuilder::addLoop(Operation *loop) {
  auto counted = dyn_cast<scf::ForOp>(loop);
  double trips = timeline::kAssumedTrips;
  // Unsigned, so that the counter wraps.
  uint64_t first = 0, step = 0;
  if (counted) {
    std::optional<int64_t> known = constantTripCount(counted);
    trips = known ? static_cast<double>(*known) : trips / copiesIn(counted);
    first = assume(counted.getLowerBound(), 0);
    step = assume(counted.getStep(), 1);
    bind(counted.getRegionIterArgs(), counted.getInitArgs());
  }
  unsigned height = 0;
  for (Region &region : loop->getRegions())
    height = std::max(height, extents.lookup(&region).height);
  bool idle = llvm::all_of(loop->getRegions(), [&](Region &region) {
    return extents.lookup(&region).cycles == 0;
  });
  schedule.addLoop(idle ? 0 : trips, height, [&](int64_t iteration) {
    counts[loop] = iteration;
    if (counted)
      scalars[counted.getInductionVar()] =
          static_cast<int64_t>(first + iteration * step);
    for (Region &region : loop->getRegions())
      addRegion(region);
    if (counted)
      bind(counted.getRegionIterArgs(), counted.getYieldedValues());
  });
  if (counted)
    bind(counted.getResults(), counted.getRegionIterArgs());
}

/// All at once, since the values may be the names in another order.
void ScheduleBuilder::bind(ValueRange names, ValueRange values) {
  SmallVector<std::optional<Referent>, 2> referents;
  for (Value value : values)
    referents.push_back(resolve(value));
  for (auto [name, referent] : llvm::zip(names, referents))
    bound[name] = referent;
}

/// What a handle is, or is a part of, just now, if that is known.
std::optional<Referent> ScheduleBuilder::resolve(Value handle) const {
  ArrayRef<Referent> referents = trace.referentsOf(handle);
  if (referents.size() < 2)
    return referents.empty() ? std::nullopt : std::optional(referents[0]);
  // A slot's number that comes from an assumed start may be out of range.
  auto get = handle.getDefiningOp<pto::MultiTileGetOp>();
  auto known = [&](OpFoldResult index) {
    std::optional<int64_t> value = evaluate(cast<Value>(index));
    if (value && get)
      *value = static_cast<int64_t>(static_cast<uint64_t>(*value) %
                                    get.getSource().getType().getCount());
    return value;
  };
  if (std::optional<Referent> exact = trace.resolve(handle, known))
    return exact;
  if (auto view = handle.getDefiningOp<WindowOpInterface>(); view && !get)
    return resolve(view->getOperand(0));
  return bound.lookup(handle);
}

/// The value of an expression in loop counters.
std::optional<int64_t> ScheduleBuilder::evaluate(Value value) const {
  return evaluateIndex(value, [&](Value name) -> std::optional<int64_t> {
    auto found = scalars.find(name);
    return found == scalars.end() ? std::nullopt : std::optional(found->second);
  });
}

/// A value that is not known is `otherwise` from now on.
int64_t ScheduleBuilder::assume(Value value, int64_t otherwise) {
  if (std::optional<int64_t> known = evaluate(value))
    return *known;
  return scalars[value] = otherwise;
}

} // namespace

timeline::Schedule buildSchedule(Region &body, const MemoryTrace &trace,
                                 ArrayRef<SpaceModel> models, bool withFlags) {
  return ScheduleBuilder(trace, models, withFlags).build(body);
}

} // namespace tilewright
