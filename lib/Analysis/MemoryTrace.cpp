//===- MemoryTrace.cpp - Which bytes each op touches ----------------------===//

#include "tilewright/Analysis/MemoryTrace.h"
#include "TracePaths.h"
#include "tilewright/Analysis/Indices.h"
#include "tilewright/Support/Forwarding.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {
namespace {

/// Stands for "anywhere" in a storage.
constexpr int64_t kFar = int64_t(1) << 40;
/// A computed address with more values than this could be anywhere.
constexpr int64_t kMaxSlots = 16;
/// Loops are followed for so many trips, to see what they fill.
constexpr int64_t kMaxFillTrips = 4096;

bool isHandle(Value value) { return isa<LocalMemoryType>(value.getType()); }

/// Widens one axis of a region to what it may cover, and what it must.
struct AxisCover {
  int64_t first, mayCount, mustCount;

  AxisCover(OpFoldResult origin, OpFoldResult extent, int64_t limit,
            KnownIndex known) {
    std::optional<int64_t> start = origin ? known(origin) : 0;
    std::optional<int64_t> count = known(extent);
    if (count)
      count = std::clamp<int64_t>(*count, 0, limit);
    first = std::clamp<int64_t>(start.value_or(0), 0, limit);
    mayCount = start || count == 0 ? count.value_or(limit) : limit;
    mustCount = start || count == limit ? count.value_or(0) : 0;
  }
};

/// The elements that a region may cover, and those that it must.
struct Cover {
  Rect may, must;

  Cover(const Region2D &region, const Geometry &geometry, KnownIndex known) {
    AxisCover rows(region.row, region.rows, geometry.rows.extent, known);
    AxisCover cols(region.col, region.cols, geometry.cols.extent, known);
    may = {rows.first, cols.first, rows.mayCount, cols.mayCount};
    must = {rows.first, cols.first, rows.mustCount, cols.mustCount};
  }
};

/// The counter that stands for a loop's trips so far, or null.
Value tripCounterOf(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  return constantOf(loop.getLowerBound()) == 0 &&
                 constantOf(loop.getStep()) == 1
             ? loop.getInductionVar()
             : Value();
}

} // namespace

/// Finds a function's buffers, and the bytes of them that each op touches.
class TouchFinder {
public:
  TouchFinder(MemoryTrace &trace, Operation *function) : trace(trace) {
    function->walk<WalkOrder::PreOrder>(
        [&](BufferOpInterface op) { addBuffer(op); });
    propagateHandles();
    function->walk([&](Operation *op) {
      if (op->hasTrait<RebindsHandle>())
        for (const Referent &referent : trace.referentsOf(op->getOperand(0)))
          trace.allBuffers[referent.buffer].dynamic = true;
    });
  }

  std::optional<Step> describe(Operation *op);

private:
  void addBuffer(BufferOpInterface op);
  void locate(TraceBuffer &buffer) const;
  bool locateSlots(TraceBuffer &buffer) const;
  bool placeIn(Operation *owner, int64_t offset, TraceBuffer &buffer) const;
  void propagateHandles();
  void addTouches(Step &step, const Access &access) const;
  void addFills(Operation *op, const Touch &write);

  MemoryTrace &trace;
  DenseMap<Operation *, unsigned> indices;
};

void TouchFinder::addBuffer(BufferOpInterface op) {
  unsigned index = indices[op] = trace.allBuffers.size();
  TraceBuffer buffer{op, op.getAllocation(), index, hw::kNumSpaces + index};
  if (buffer.allocation.address)
    locate(buffer);
  else
    buffer.scoped = true;
  Slots slots = buffer.slots.value_or(Slots{{}, 0, 1, 0});
  if (auto type = dyn_cast<LocalMemoryType>(op->getResult(0).getType()))
    for (int64_t slot = 0; slot < slots.count; ++slot)
      trace.referents[op->getResult(0)].push_back(
          {index, {buffer.base + slot * slots.stride, type.getGeometry()}});
  trace.allBuffers.push_back(buffer);
}

/// Reads an address as a constant, or as another buffer's plus a constant.
void TouchFinder::locate(TraceBuffer &buffer) const {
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
  buffer.dynamic = !placeIn(op, offset, buffer) && !locateSlots(buffer);
}

bool TouchFinder::placeIn(Operation *owner, int64_t offset,
                          TraceBuffer &buffer) const {
  auto found = indices.find(owner);
  if (found == indices.end() ||
      trace.allBuffers[found->second].allocation.space !=
          buffer.allocation.space)
    return false;
  buffer.owner = found->second;
  buffer.storage = trace.allBuffers[buffer.owner].storage;
  buffer.base = trace.allBuffers[buffer.owner].base + offset;
  return true;
}

/// Reads an address as either of those, plus a multiple of a small index.
bool TouchFinder::locateSlots(TraceBuffer &buffer) const {
  Indices arithmetic(Indices::ByIteration);
  Polynomial address = arithmetic.read(cast<Value>(buffer.allocation.address));
  int64_t start = address.constantTerm();
  Operation *owner = nullptr;
  SmallVector<Polynomial::Term, 1> varying;
  for (const Polynomial::Term &term : address.terms()) {
    if (term.atoms.empty())
      continue;
    Operation *source = term.atoms[0].value.getDefiningOp();
    if (!owner && term.coefficient == 1 && indices.contains(source))
      owner = source;
    else
      varying.push_back(term);
  }
  if (varying.size() != 1 || buffer.op->hasTrait<RebindsHandle>())
    return false;
  Unknown unknown = varying[0].atoms[0];
  int64_t stride = varying[0].coefficient;
  Value index =
      unknown.countsIterations ? tripCounterOf(unknown.scope()) : unknown.value;
  IndexRange range = arithmetic.range(unknown);
  Allocation &allocation = buffer.allocation;
  if (!index || stride < allocation.size || stride % allocation.alignment ||
      start % allocation.alignment)
    return false;
  // No address is negative.
  range.low = std::max(range.low, llvm::divideCeilSigned(-start, stride));
  int64_t count = range.high - range.low + 1;
  if (count < 1 || count > kMaxSlots)
    return false;
  int64_t offset = start + range.low * stride;
  int64_t size = (count - 1) * stride + allocation.size;
  if (offset + size > getTarget(buffer.op).memory(allocation.space).capacity)
    return false;
  if (!owner)
    buffer.base = offset;
  else if (!placeIn(owner, offset, buffer))
    return false;
  buffer.slots = {index, range.low, count, stride};
  allocation.size = size;
  return true;
}

void TouchFinder::propagateHandles() {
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
          for (const Window &window :
               view.getWindows(referent.window, constantOf))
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

std::optional<Step> TouchFinder::describe(Operation *op) {
  if (op->getNumRegions() > 0 || isa<WindowOpInterface>(op))
    return std::nullopt;
  Step step;
  SmallVector<Access, 4> accesses;
  if (auto described = dyn_cast<AccessOpInterface>(op)) {
    described.getAccesses(accesses);
    step.usesHiddenScratch = described.usesHiddenScratch();
  } else if (isa<BufferOpInterface>(op)) {
    step.defines = indices.lookup(op);
  } else {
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
    return std::nullopt;
  for (bool reads : {true, false})
    for (const Access &access : accesses)
      if ((access.kind == Access::Read) == reads)
        addTouches(step, access);
  OpOperand *last = nullptr;
  for (const Touch &touch : step.touches)
    if (touch.access.kind == Access::Write && touch.must != touch.may &&
        std::exchange(last, touch.access.operand) != touch.access.operand)
      addFills(op, touch);
  return step;
}

void TouchFinder::addTouches(Step &step, const Access &access) const {
  ArrayRef<Referent> referents = trace.referentsOf(access.operand->get());
  for (const Referent &referent : referents) {
    const Window &window = referent.window;
    const Geometry &geometry = window.geometry;
    bool dynamic = trace.allBuffers[referent.buffer].dynamic;
    bool certain = window.exact && !dynamic && referents.size() == 1;
    Touch touch{access, referent, 0, {}, {}, certain};
    Cover cover(access.region, geometry, constantOf);
    touch.may =
        dynamic ? ByteSet(0, kFar)
                : geometry.bytesOf(window.exact ? cover.may : geometry.whole())
                      .shifted(window.offset);
    if (certain && access.kind != Access::StartWrite &&
        access.kind != Access::FinishWrite)
      touch.must = geometry.bytesOf(cover.must).shifted(window.offset);
    step.touches.push_back(std::move(touch));
  }
}

/// Follows a write through the trips of each nest of loops that is sure to
/// run it.
void TouchFinder::addFills(Operation *op, const Touch &write) {
  struct Counter {
    int64_t first, step, trips, period;
  };
  llvm::SmallDenseMap<Value, Counter> counters;
  int64_t total = 1, trip = 0;
  auto counterOf = [&](Value value) -> std::optional<int64_t> {
    auto found = counters.find(value);
    if (found == counters.end())
      return std::nullopt;
    const Counter &counter = found->second;
    return counter.first + trip / counter.period % counter.trips * counter.step;
  };
  auto known = [&](OpFoldResult index) {
    auto value = dyn_cast_if_present<Value>(index);
    return value ? evaluateIndex(value, counterOf) : constantOf(index);
  };

  const TraceBuffer &buffer = trace.bufferOf(write);
  while (auto loop = dyn_cast<scf::ForOp>(op = op->getParentOp())) {
    std::optional<int64_t> first = constantOf(loop.getLowerBound());
    int64_t trips = constantTripCount(loop).value_or(0);
    if (!first || trips == 0 || trips > kMaxFillTrips / total ||
        buffer.dynamic || (buffer.scoped && loop->isAncestor(buffer.op)))
      return;
    counters[loop.getInductionVar()] = {
        *first, constantOf(loop.getStep()).value_or(1), trips, total};
    total *= trips;
    SmallVector<Interval> parts;
    for (trip = 0; trip < total; ++trip) {
      std::optional<Referent> now =
          trace.resolve(write.access.operand->get(), known);
      if (!now)
        break;
      const Geometry &geometry = now->window.geometry;
      ByteSet bytes =
          geometry.bytesOf(Cover(write.access.region, geometry, known).must)
              .shifted(now->window.offset);
      llvm::append_range(parts, bytes.intervals());
    }
    ByteSet &filled = trace.fills[{loop, buffer.storage}];
    filled = filled | ByteSet::fromIntervals(std::move(parts));
  }
}

MemoryTrace::MemoryTrace(Operation *function) {
  TouchFinder finder(*this, function);
  auto describe = [&](Operation *op) { return finder.describe(op); };
  PathBuilder(*this, describe).build(function->getRegions());
}

MemoryTrace::MemoryTrace(
    Region &body, std::vector<TraceBuffer> buffers,
    function_ref<std::optional<Step>(Operation *)> describe)
    : allBuffers(std::move(buffers)) {
  PathBuilder(*this, describe).build(body);
}

ArrayRef<Referent> MemoryTrace::referentsOf(Value handle) const {
  auto found = referents.find(handle);
  return found == referents.end() ? ArrayRef<Referent>() : found->second;
}

std::optional<Referent> MemoryTrace::resolve(Value handle,
                                             KnownIndex known) const {
  ArrayRef<Referent> all = referentsOf(handle);
  if (all.empty())
    return std::nullopt;
  if (all.size() == 1 && all[0].window.exact)
    return all[0];
  if (auto view = handle.getDefiningOp<WindowOpInterface>()) {
    std::optional<Referent> source = resolve(view->getOperand(0), known);
    if (!source)
      return std::nullopt;
    SmallVector<Window, 1> windows = view.getWindows(source->window, known);
    if (windows.size() != 1 || !windows[0].exact)
      return std::nullopt;
    return Referent{source->buffer, windows[0]};
  }
  const TraceBuffer &buffer = allBuffers[all[0].buffer];
  if (!buffer.slots || buffer.op != handle.getDefiningOp())
    return std::nullopt;
  std::optional<int64_t> index = known(buffer.slots->index);
  if (!index || *index < buffer.slots->first ||
      *index >= buffer.slots->first + buffer.slots->count)
    return std::nullopt;
  return all[*index - buffer.slots->first];
}

} // namespace tilewright
