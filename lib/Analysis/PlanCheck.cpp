//===- PlanCheck.cpp - The independent check of a plan --------------------===//

#include "tilewright/Analysis/PlanCheck.h"

#include "mlir/Interfaces/CallInterfaces.h"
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
  static InFlightDiagnostic fault(Operation *op) {
    return op->emitError("internal error: the memory plan is wrong: ");
  }

  void findLastReads();
  State stateOnEntry(const TraceBlock &block, ArrayRef<State> exits) const;
  LogicalResult checkOperands(const Step &step) const;
  LogicalResult run(unsigned index, State &state) const;

  const MemoryTrace &trace;
  ArrayRef<int64_t> addresses;
  const hw::Target &target;
  /// By storage, a step after which nothing reads it.
  std::vector<unsigned> lastRead;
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
  const TraceRange *loop = trace.loops().begin();
  for (auto [index, step] : llvm::enumerate(trace.steps())) {
    while (loop != trace.loops().end() && loop->end <= index)
      ++loop;
    bool inLoop = loop != trace.loops().end() && loop->begin <= index;
    for (const Touch &touch : step.touches)
      if (touch.reads())
        lastRead[trace.bufferOf(touch).storage] = inLoop ? loop->end : index;
  }
}

State Checker::stateOnEntry(const TraceBlock &block,
                            ArrayRef<State> exits) const {
  State merged;
  for (const TraceEdge &edge : block.predecessors) {
    State state = exits[edge.from];
    // What a loop treats differently in its first iteration, it sets up there.
    if (edge.loop && !edge.repeats)
      for (const TraceRange &test : trace.firstIterationTests())
        for (unsigned i = test.begin; test.loop == edge.loop && i < test.end;
             ++i)
          for (const Touch &touch : trace.steps()[i].touches)
            if (auto found = state.find(trace.bufferOf(touch).storage);
                found != state.end()) {
              found->second.lost = found->second.lost - bytesOf(touch);
              found->second.written = found->second.written - bytesOf(touch);
            }
    for (auto &[storage, contents] : state) {
      Contents &into = merged[storage];
      into = {contents.space, into.written | contents.written,
              into.lost | contents.lost};
    }
  }
  return merged;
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

LogicalResult Checker::run(unsigned index, State &state) const {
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
    overwrite(hw::Space::Vec,
              ByteSet(0, target.hiddenScratchSize)
                  .shifted(target.hiddenScratchOffset),
              static_cast<unsigned>(hw::Space::Vec));
  for (const Touch &touch : step.touches) {
    const TraceBuffer &buffer = trace.bufferOf(touch);
    ByteSet bytes = bytesOf(touch);
    Contents &own = state[buffer.storage];
    if (touch.reads() && own.lost.overlaps(bytes))
      return fault(step.op)
             << "operand #" << touch.access.operand->getOperandNumber()
             << " may have been overwritten";
    if (touch.reads())
      continue;
    own = {buffer.allocation.space, own.written | bytes, own.lost - bytes};
    overwrite(buffer.allocation.space, bytes, buffer.storage);
  }
  std::erase_if(state, [&](const auto &entry) {
    return lastRead[entry.first] <= index || entry.second.written.empty();
  });
  return success();
}

LogicalResult Checker::checkPaths() {
  for (const Step &step : trace.steps())
    if (step.op && failed(checkOperands(step)))
      return failure();
  findLastReads();
  std::vector<State> exits(trace.blocks().size());
  for (bool changed = true; std::exchange(changed, false);)
    for (auto [index, block] : llvm::enumerate(trace.blocks())) {
      State state = stateOnEntry(block, exits);
      for (unsigned step = block.begin; step < block.end; ++step)
        if (failed(run(step, state)))
          return failure();
      changed |= state != exits[index];
      exits[index] = std::move(state);
    }
  return success();
}

/// The functions that `function` calls, or that call it, however indirectly.
SmallVector<Operation *> callRelatives(Operation *function, bool callees) {
  SmallVector<std::pair<Operation *, Operation *>> edges;
  function->getParentOp()->walk([&](CallOpInterface call) {
    Operation *caller = call->getParentOfType<CallableOpInterface>();
    Operation *callee = call.resolveCallable();
    edges.push_back(callees ? std::pair(caller, callee)
                            : std::pair(callee, caller));
  });
  llvm::SetVector<Operation *, SmallVector<Operation *>> found;
  for (size_t i = 0; i <= found.size(); ++i)
    for (auto [from, to] : edges)
      if (to && from == (i ? found[i - 1] : function))
        found.insert(to);
  return found.takeVector();
}

/// Each function is planned alone, so two that run together must not both need
/// a space in which one of them is automatic.
LogicalResult checkCalls(const MemoryTrace &trace) {
  if (trace.buffers().empty())
    return success();
  Operation *function =
      trace.buffers()[0].op->getParentOfType<CallableOpInterface>();
  auto clashes = [&](BufferOpInterface other) -> WalkResult {
    for (const TraceBuffer &buffer : trace.buffers())
      if (!buffer.isGiven() &&
          buffer.allocation.space == other.getAllocation().space) {
        InFlightDiagnostic error =
            emitError(buffer.op->getLoc(),
                      "cannot plan across calls: this function and one that it "
                      "runs with both have buffers in ")
            << StringRef(hw::spaceName(buffer.allocation.space))
            << "; inline the call";
        error.attachNote(other.getLoc())
            << "the other function's buffer is here";
        return error;
      }
    return WalkResult::advance();
  };
  for (bool callees : {true, false})
    for (Operation *relative : callRelatives(function, callees))
      if (relative->walk(clashes).wasInterrupted())
        return failure();
  return success();
}

} // namespace

LogicalResult checkPlan(const MemoryTrace &trace, ArrayRef<int64_t> addresses,
                        const hw::Target &target) {
  Checker checker(trace, addresses, target);
  return failure(failed(checkCalls(trace)) || failed(checker.checkPlaces()) ||
                 failed(checker.checkPaths()));
}

} // namespace tilewright
