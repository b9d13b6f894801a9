//===- PlanCheck.cpp - The independent check of a plan --------------------===//

#include "tilewright/Analysis/PlanCheck.h"

#include "llvm/ADT/SetVector.h"

#include <map>

namespace tilewright {
namespace {

/// What a storage has written, and how much of that others have overwritten.
struct Contents {
  hw::Space space = hw::Space::Vec;
  ByteSet written, lost;
  bool operator==(const Contents &) const = default;
};
using State = std::map<unsigned, Contents>;

void merge(State &into, const State &from) {
  for (const auto &[storage, contents] : from) {
    Contents &own = into[storage];
    own = {contents.space, own.written | contents.written,
           own.lost | contents.lost};
  }
}

class Checker {
public:
  Checker(const MemoryTrace &trace, ArrayRef<int64_t> addresses,
          const hw::Target &target)
      : trace(trace), addresses(addresses), target(target) {}

  LogicalResult checkPlaces() const;
  LogicalResult checkPaths();

private:
  int64_t shift(const TraceBuffer &buffer) const {
    return buffer.isGiven() ? 0 : addresses[buffer.owner];
  }
  ByteSet bytesOf(const Touch &touch) const {
    return touch.may.shifted(shift(trace.bufferOf(touch)));
  }
  ByteSet bytesOf(const TraceBuffer &buffer) const {
    return ByteSet(buffer.extent().begin, buffer.extent().end)
        .shifted(shift(buffer));
  }
  ByteSet hiddenScratch() const {
    return ByteSet(0, target.hiddenScratchSize)
        .shifted(target.hiddenScratchOffset);
  }
  static InFlightDiagnostic fault(Operation *op) {
    return op->emitError("internal error: the memory plan is wrong: ");
  }

  void findLastReads();
  State cross(const TraceEdge &edge, State state) const;
  LogicalResult checkOperands(const Step &step) const;
  void run(unsigned index, State &state, const Touch *only) const;
  bool readsLost(const Touch &touch, const State &state) const;
  llvm::SetVector<const Touch *> findLostReads(const Touch *only) const;

  const MemoryTrace &trace;
  ArrayRef<int64_t> addresses;
  const hw::Target &target;
  /// By storage, a step after which nothing reads it.
  std::vector<unsigned> lastRead;
  DenseMap<Operation *, SmallVector<TraceRange, 1>> testsByLoop;
};

LogicalResult Checker::checkPlaces() const {
  SmallVector<const TraceBuffer *> reserves;
  for (const TraceBuffer &buffer : trace.buffers())
    if (buffer.allocation.kind == Allocation::Reserve)
      reserves.push_back(&buffer);
  for (const TraceBuffer &buffer : trace.buffers()) {
    Interval place = bytesOf(buffer).hull();
    if (!buffer.isGiven() &&
        (place.begin < 0 || place.begin % buffer.allocation.alignment))
      return fault(buffer.op) << place.begin << " is not a valid address";
  }
  for (const Step &step : trace.steps())
    for (const Touch &touch : step.touches) {
      const TraceBuffer &buffer = trace.bufferOf(touch);
      hw::Space space = buffer.allocation.space;
      if (!buffer.dynamic &&
          bytesOf(buffer).hull().end > target.memory(space).capacity)
        return fault(buffer.op) << "this ends beyond the capacity";
      for (const TraceBuffer *reserve : reserves)
        if (reserve->allocation.space == space &&
            reserve->storage != buffer.storage &&
            bytesOf(*reserve).overlaps(bytesOf(touch)))
          return fault(step.op) << "this touches a reserve";
    }
  for (const TraceBuffer *a : reserves)
    for (const TraceBuffer *b : reserves)
      if (a->storage != b->storage &&
          a->allocation.space == b->allocation.space &&
          bytesOf(*a).overlaps(bytesOf(*b)))
        return fault(a->op) << "this overlaps another reserve";
  return success();
}

void Checker::findLastReads() {
  lastRead.assign(trace.numStorages(), 0);
  // By storage, the step that last made its contents undefined.
  std::vector<unsigned> born(trace.numStorages());
  const TraceRange *next = trace.loops().begin();
  SmallVector<TraceRange> around;
  for (auto [index, step] : llvm::enumerate(trace.steps())) {
    while (!around.empty() && around.back().end <= index)
      around.pop_back();
    for (; next != trace.loops().end() && next->begin <= index; ++next)
      around.push_back(*next);
    if (step.defines && trace.buffers()[*step.defines].scoped)
      born[trace.buffers()[*step.defines].storage] = index;
    for (const Touch &touch : step.touches) {
      if (!touch.reads())
        continue;
      // Each loop that began since then may come round to this read again.
      unsigned storage = trace.bufferOf(touch).storage;
      const TraceRange *loop = std::ranges::upper_bound(around, born[storage],
                                                        {}, &TraceRange::begin);
      lastRead[storage] = loop == around.end() ? index : loop->end;
    }
  }
}

/// What a loop treats differently in its first iteration, it sets up there.
State Checker::cross(const TraceEdge &edge, State state) const {
  if (!edge.loop || edge.repeats)
    return state;
  for (const TraceRange &test : testsByLoop.lookup(edge.loop))
    for (unsigned i = test.begin; i < test.end; ++i)
      for (const Touch &touch : trace.steps()[i].touches)
        if (auto found = state.find(trace.bufferOf(touch).storage);
            found != state.end()) {
          found->second.lost = found->second.lost - bytesOf(touch);
          found->second.written = found->second.written - bytesOf(touch);
        }
  return state;
}

/// Operands of one op may overlap only exactly, and only where it allows that.
LogicalResult Checker::checkOperands(const Step &step) const {
  auto allowed = dyn_cast_or_null<DenseI32ArrayAttr>(
      step.op->getDiscardableAttr(kInPlaceAttrName));
  for (const Touch &write : step.touches)
    for (const Touch &other : step.touches) {
      const TraceBuffer &a = trace.bufferOf(write), &b = trace.bufferOf(other);
      if (write.reads() || a.storage == b.storage ||
          write.access.operand == other.access.operand ||
          a.allocation.space != b.allocation.space ||
          !bytesOf(write).overlaps(bytesOf(other)))
        continue;
      const Window &x = write.referent.window, &y = other.referent.window;
      bool safe = (other.access.inPlace && x.geometry.sameAs(y.geometry)) ||
                  (allowed && llvm::is_contained(
                                  allowed.asArrayRef(),
                                  other.access.operand->getOperandNumber()));
      if (!safe || x.offset + shift(a) != y.offset + shift(b))
        return fault(step.op)
               << "operand #" << other.access.operand->getOperandNumber()
               << " overlaps one that is written";
    }
  return success();
}

/// With `only`, no storage but that which it reads is followed.
void Checker::run(unsigned index, State &state, const Touch *only) const {
  const Step &step = trace.steps()[index];
  if (step.defines && trace.buffers()[*step.defines].scoped)
    state.erase(trace.buffers()[*step.defines].storage);
  auto overwrite = [&](hw::Space space, const ByteSet &bytes, unsigned by) {
    for (auto &[storage, contents] : state)
      if (storage != by && contents.space == space &&
          contents.written.overlaps(bytes))
        contents.lost = contents.lost | (contents.written & bytes);
  };
  if (step.usesHiddenScratch)
    overwrite(hw::Space::Vec, hiddenScratch(),
              static_cast<unsigned>(hw::Space::Vec));
  for (const Touch &touch : step.touches) {
    if (touch.reads())
      continue;
    const TraceBuffer &buffer = trace.bufferOf(touch);
    ByteSet bytes = bytesOf(touch);
    Contents &own = state[buffer.storage];
    own = {buffer.allocation.space, own.written | bytes, own.lost - bytes};
    overwrite(buffer.allocation.space, bytes, buffer.storage);
  }
  std::erase_if(state, [&](const auto &entry) {
    return lastRead[entry.first] <= index || entry.second.written.empty() ||
           (only && entry.first != trace.bufferOf(*only).storage);
  });
}

bool Checker::readsLost(const Touch &touch, const State &state) const {
  unsigned storage = trace.bufferOf(touch).storage;
  auto own = state.find(storage);
  if (!touch.reads() || own == state.end())
    return false;
  ByteSet lost = own->second.lost;
  if (trace.steps()[touch.step].usesHiddenScratch &&
      own->second.space == hw::Space::Vec && !trace.bufferOf(touch).isGiven())
    lost = lost | (own->second.written & hiddenScratch());
  return lost.overlaps(bytesOf(touch));
}

/// The reads of lost bytes, on any path. With `only`, just that read is looked
/// at, and just on the paths that agree with the conditions around it.
llvm::SetVector<const Touch *> Checker::findLostReads(const Touch *only) const {
  SmallVector<const TraceArm *, 4> arms;
  if (only)
    arms = trace.armsAround(only->step);
  // Paths are told apart by which of the arms they have ruled out for now.
  using States = std::map<unsigned, State>;
  auto ruledOutAfter = [&](const TraceEdge &edge, unsigned ruledOut) {
    for (auto [bit, arm] : llvm::enumerate(arms))
      if (edge.arm && edge.arm->excludes(*arm))
        ruledOut |= 1U << bit;
      else if (edge.loop && changesIn(arm->condition, edge.loop))
        ruledOut &= ~(1U << bit);
    return ruledOut;
  };

  llvm::SetVector<const Touch *> found;
  std::vector<States> exits(trace.blocks().size());
  for (bool changed = true; std::exchange(changed, false);)
    for (auto [index, block] : llvm::enumerate(trace.blocks())) {
      States states;
      if (index == 0)
        states[0];
      for (const TraceEdge &edge : block.predecessors)
        for (const auto &[ruledOut, state] : exits[edge.from])
          merge(states[ruledOutAfter(edge, ruledOut)], cross(edge, state));
      for (auto &[ruledOut, state] : states)
        for (unsigned step = block.begin; step < block.end; ++step) {
          for (const Touch &touch : trace.steps()[step].touches)
            if (!ruledOut && (!only || only == &touch) &&
                readsLost(touch, state))
              found.insert(&touch);
          run(step, state, only);
        }
      changed |= states != exits[index];
      exits[index] = std::move(states);
    }
  return found;
}

LogicalResult Checker::checkPaths() {
  for (const Step &step : trace.steps())
    if (step.op && failed(checkOperands(step)))
      return failure();
  findLastReads();
  for (const TraceRange &test : trace.firstIterationTests())
    testsByLoop[test.loop].push_back(test);
  for (const Touch *read : findLostReads(nullptr))
    if (!findLostReads(read).empty())
      return fault(trace.steps()[read->step].op)
             << "operand #" << read->access.operand->getOperandNumber()
             << " may have been overwritten";
  return success();
}

} // namespace

LogicalResult checkPlan(const MemoryTrace &trace, ArrayRef<int64_t> addresses,
                        const hw::Target &target) {
  Checker checker(trace, addresses, target);
  return failure(failed(checker.checkPlaces()) || failed(checker.checkPaths()));
}

} // namespace tilewright
