//===- MemoryTrace.cpp - Which bytes each op touches ----------------------===//

#include "tilewright/Analysis/MemoryTrace.h"
#include "tilewright/Analysis/ControlFlow.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/CallInterfaces.h"

namespace tilewright {
namespace {

/// Stands for "anywhere" in a storage.
constexpr int64_t kFar = int64_t(1) << 40;

bool isHandle(Value value) { return isa<LocalMemoryType>(value.getType()); }

/// Widens one axis of a region to what it may cover, and what it must.
struct AxisCover {
  int64_t first, mayCount, mustCount;

  AxisCover(OpFoldResult origin, OpFoldResult extent, int64_t limit) {
    std::optional<int64_t> start = origin ? constantOf(origin) : 0;
    std::optional<int64_t> count = constantOf(extent);
    if (count)
      count = std::clamp<int64_t>(*count, 0, limit);
    first = std::clamp<int64_t>(start.value_or(0), 0, limit);
    mayCount = start || count == 0 ? count.value_or(limit) : limit;
    mustCount = start || count == limit ? count.value_or(0) : 0;
  }
};

} // namespace

class TraceBuilder {
public:
  explicit TraceBuilder(MemoryTrace &trace) : trace(trace) {}

  void build(Operation *function) {
    function->walk<WalkOrder::PreOrder>(
        [&](BufferOpInterface op) { addBuffer(op); });
    propagateHandles();
    function->walk([&](Operation *op) {
      if (op->hasTrait<RebindsHandle>())
        for (const Referent &referent : trace.referentsOf(op->getOperand(0)))
          trace.allBuffers[referent.buffer].dynamic = true;
    });
    openBlock({});
    for (Region &region : function->getRegions())
      addRegion(region);
    trace.allBlocks.back().end = trace.allSteps.size();
  }

private:
  void addBuffer(BufferOpInterface op);
  void locate(TraceBuffer &buffer) const;
  void propagateHandles();
  void addRegion(Region &region);
  void addIf(scf::IfOp branch);
  void addLoop(Operation *loop);
  void addStep(Operation *op);
  void addTouches(Step &step, const Access &access) const;

  unsigned current() const { return trace.allBlocks.size() - 1; }
  unsigned nextStep() const { return trace.allSteps.size(); }
  unsigned openBlock(ArrayRef<TraceEdge> predecessors) {
    if (!trace.allBlocks.empty())
      trace.allBlocks.back().end = nextStep();
    trace.allBlocks.push_back(
        {nextStep(), 0, llvm::to_vector<2>(predecessors)});
    trace.allSteps.emplace_back();
    return current();
  }

  MemoryTrace &trace;
  DenseMap<Operation *, unsigned> indices;
};

void TraceBuilder::addBuffer(BufferOpInterface op) {
  unsigned index = indices[op] = trace.allBuffers.size();
  TraceBuffer buffer{op, op.getAllocation(), index, hw::kNumSpaces + index};
  if (buffer.allocation.address)
    locate(buffer);
  else
    buffer.scoped = true;
  if (auto type = dyn_cast<LocalMemoryType>(op->getResult(0).getType()))
    trace.referents[op->getResult(0)] = {
        {index, {buffer.base, type.getGeometry()}}};
  trace.allBuffers.push_back(buffer);
}

/// Reads an address as a constant, or as another buffer's plus a constant.
void TraceBuilder::locate(TraceBuffer &buffer) const {
  buffer.storage = static_cast<unsigned>(buffer.allocation.space);
  if (std::optional<int64_t> address = constantOf(buffer.allocation.address)) {
    buffer.base = *address;
    return;
  }
  int64_t offset = 0;
  Operation *op = cast<Value>(buffer.allocation.address).getDefiningOp();
  while (isa_and_nonnull<arith::AddIOp, arith::ExtSIOp, arith::ExtUIOp,
                         arith::IndexCastOp>(op)) {
    std::optional<int64_t> term =
        isa<arith::AddIOp>(op) ? constantOf(op->getOperand(1)) : 0;
    if (!term || *term < 0 || *term > kFar)
      break;
    offset += *term;
    op = op->getOperand(0).getDefiningOp();
  }
  auto found = indices.find(op);
  if (found == indices.end() ||
      trace.allBuffers[found->second].allocation.space !=
          buffer.allocation.space) {
    buffer.dynamic = true;
    return;
  }
  const TraceBuffer &owner = trace.allBuffers[found->second];
  buffer.owner = found->second;
  buffer.storage = owner.storage;
  buffer.base = owner.base + offset;
}

void TraceBuilder::propagateHandles() {
  SmallVector<std::pair<Value, Referent>> work;
  for (const TraceBuffer &buffer : trace.allBuffers)
    for (const Referent &referent : trace.referentsOf(buffer.op->getResult(0)))
      work.emplace_back(buffer.op->getResult(0), referent);

  auto add = [&](Value value, Referent referent) {
    auto &known = trace.referents[value];
    // A loop that takes a view of its own view could go on without end.
    auto sameBuffer = [&](const Referent &r) {
      return r.buffer == referent.buffer;
    };
    if (llvm::count_if(known, sameBuffer) >= 32) {
      const TraceBuffer &buffer = trace.allBuffers[referent.buffer];
      int64_t size = buffer.allocation.size;
      referent.window = {buffer.base, Geometry::rowMajor(1, size, 1, size),
                         false};
    }
    if (llvm::none_of(known, [&](const Referent &r) {
          return sameBuffer(r) && r.window.offset == referent.window.offset &&
                 r.window.exact == referent.window.exact &&
                 r.window.geometry.sameAs(referent.window.geometry);
        })) {
      known.push_back(referent);
      work.emplace_back(value, referent);
    }
  };
  while (!work.empty()) {
    auto [value, referent] = work.pop_back_val();
    for (OpOperand &use : value.getUses()) {
      if (auto view = dyn_cast<WindowOpInterface>(use.getOwner())) {
        if (!referent.window.exact)
          add(view->getResult(0), referent);
        else
          for (const Window &window : view.getWindows(referent.window))
            add(view->getResult(0), {referent.buffer, window});
        continue;
      }
      for (Value next : forwardedTo(use)) {
        // A handle that outlives its iteration keeps the contents alive.
        TraceBuffer &buffer = trace.allBuffers[referent.buffer];
        if (isa<BlockArgument>(next) &&
            next.getParentBlock()->getParentOp()->isAncestor(buffer.op))
          buffer.scoped = false;
        add(next, referent);
      }
    }
  }
}

void TraceBuilder::addRegion(Region &region) {
  visitInOrder(
      region, [&](scf::IfOp branch) { addIf(branch); },
      [&](Operation *loop) { addLoop(loop); },
      [&](Operation *op) { addStep(op); });
}

void TraceBuilder::addIf(scf::IfOp branch) {
  std::optional<FirstIterationTest> test = matchFirstIterationTest(branch);
  unsigned before = current(), begin = nextStep();
  SmallVector<TraceEdge, 2> ends;
  for (Region &arm : branch->getRegions()) {
    openBlock({{before}});
    if (test && arm.getRegionNumber() != test->firstArm)
      trace.allBlocks.back().notFirstIn = test->loop;
    addRegion(arm);
    ends.push_back({current()});
  }
  if (test)
    trace.tests.push_back({test->loop, begin, nextStep()});
  openBlock(ends);
}

/// The regions of an op that is not known may run in any order, or not at all.
void TraceBuilder::addLoop(Operation *loop) {
  std::optional<int64_t> trips;
  if (auto counted = dyn_cast<scf::ForOp>(loop))
    trips = constantTripCount(counted);
  bool isWhile = isa<scf::WhileOp>(loop);
  SmallVector<TraceEdge, 2> exits;
  if (!isWhile && trips.value_or(0) == 0)
    exits.push_back({current()});

  size_t index = trace.allLoops.size();
  trace.allLoops.push_back({loop, nextStep(), 0});
  unsigned header = openBlock({{current(), loop}});
  for (Region &region : loop->getRegions()) {
    if (isWhile && region.getRegionNumber() == 1)
      openBlock({{current()}});
    else if (!isWhile && loop->getNumRegions() > 1)
      openBlock({{header}});
    addRegion(region);
    if (!isWhile || region.getRegionNumber() == 0)
      exits.push_back({current()});
    if (isWhile ? region.getRegionNumber() == 1 : trips != 1)
      trace.allBlocks[header].predecessors.push_back({current(), loop, true});
  }
  trace.allLoops[index].end = nextStep();
  openBlock(exits);
}

void TraceBuilder::addStep(Operation *op) {
  Step step;
  SmallVector<Access, 4> accesses;
  if (auto described = dyn_cast<AccessOpInterface>(op)) {
    described.getAccesses(accesses);
    step.usesHiddenScratch = described.usesHiddenScratch();
  } else if (isa<BufferOpInterface>(op)) {
    step.defines = indices.lookup(op);
  } else if (!isa<WindowOpInterface>(op)) {
    // An op that does not say what it does may do anything to its handles.
    for (OpOperand &operand : op->getOpOperands())
      if (isHandle(operand.get()) && forwardedTo(operand).empty())
        accesses.append(
            {{&operand, Access::Read, {}}, {&operand, Access::Write, {}}});
  }
  if (auto effectful = dyn_cast<MemoryEffectOpInterface>(op)) {
    SmallVector<MemoryEffects::EffectInstance, 2> effects;
    effectful.getEffects(effects);
    for (const MemoryEffects::EffectInstance &effect : effects)
      if (effect.getValue() && !isHandle(effect.getValue()))
        step.globals.push_back(
            {effect.getValue(), isa<MemoryEffects::Write>(effect.getEffect())});
  }
  if (accesses.empty() && isMemoryEffectFree(op) && !step.defines)
    return;
  if (isa<WindowOpInterface>(op))
    return;
  step.op = op;
  for (bool reads : {true, false})
    for (const Access &access : accesses)
      if ((access.kind == Access::Read) == reads)
        addTouches(step, access);
  trace.allSteps.push_back(std::move(step));
}

void TraceBuilder::addTouches(Step &step, const Access &access) const {
  ArrayRef<Referent> referents = trace.referentsOf(access.operand->get());
  for (const Referent &referent : referents) {
    const Window &window = referent.window;
    const Geometry &geometry = window.geometry;
    bool dynamic = trace.allBuffers[referent.buffer].dynamic;
    Touch touch{access,     referent,
                nextStep(), {},
                {},         window.exact && !dynamic && referents.size() == 1};
    AxisCover rows(access.region.row, access.region.rows, geometry.rows.extent);
    AxisCover cols(access.region.col, access.region.cols, geometry.cols.extent);
    Rect may = {rows.first, cols.first, rows.mayCount, cols.mayCount};
    Rect must = {rows.first, cols.first, rows.mustCount, cols.mustCount};
    touch.may = dynamic
                    ? ByteSet(0, kFar)
                    : geometry.bytesOf(window.exact ? may : geometry.whole())
                          .shifted(window.offset);
    if (touch.certain && access.kind != Access::StartWrite &&
        access.kind != Access::FinishWrite)
      touch.must = geometry.bytesOf(must).shifted(window.offset);
    step.touches.push_back(std::move(touch));
  }
}

MemoryTrace::MemoryTrace(Operation *function) {
  TraceBuilder(*this).build(function);
}

ArrayRef<Referent> MemoryTrace::referentsOf(Value handle) const {
  auto found = referents.find(handle);
  return found == referents.end() ? ArrayRef<Referent>() : found->second;
}

unsigned MemoryTrace::blockOf(unsigned step) const {
  return std::ranges::upper_bound(allBlocks, step, {}, &TraceBlock::end) -
         allBlocks.begin();
}

} // namespace tilewright
