//===- Hazards.cpp - Conflicts between threads ----------------------------===//

#include "tilewright/Analysis/Hazards.h"

#include "llvm/ADT/SetVector.h"

namespace tilewright {
namespace {

/// The accesses since the last barrier.
struct Pending {
  ByteSet reads, writes;
  /// Something has read global memory that any pointer may reach.
  bool readsGlobal = false;
  DenseSet<Value> writtenPointers, readScratch;

  bool conflictsWith(const Step &step, Sharing sharing) const {
    for (const Touch &touch : step.touches)
      // The end of a copy was ordered when the copy started.
      if (touch.access.kind != Access::FinishWrite &&
          (writes.overlaps(touch.may) ||
           (!touch.reads() && reads.overlaps(touch.may))))
        return true;
    return sharing != Sharing::None &&
           llvm::any_of(step.globals, [&](const GlobalTouch &touch) {
             return writtenPointers.contains(touch.operand) ||
                    (sharing == Sharing::Any && !writtenPointers.empty()) ||
                    (touch.writes &&
                     (readsGlobal || readScratch.contains(touch.operand)));
           });
  }

  void add(const Step &step, function_ref<bool(Value)> isScratch) {
    for (const Touch &touch : step.touches) {
      // Nothing reads a copy's bytes before its end, which stands for it.
      if (touch.access.kind != Access::StartWrite) {
        ByteSet &set = touch.reads() ? reads : writes;
        set = set | touch.may;
      }
      readsGlobal |= touch.access.kind == Access::FinishWrite;
    }
    // A read with no result is a copy into shared memory, which goes on past
    // any barrier. A `cp.async` counts at its wait, above. A producer warp's
    // copy needs no barrier, since each thread waits for all of it at the
    // mbarrier.
    for (const GlobalTouch &touch : step.globals)
      if (touch.writes)
        writtenPointers.insert(touch.operand);
      else if (isScratch(touch.operand))
        readScratch.insert(touch.operand);
      else
        readsGlobal |= step.op->getNumResults() > 0;
  }

  void merge(const Pending &other) {
    reads = reads | other.reads;
    writes = writes | other.writes;
    readsGlobal |= other.readsGlobal;
    readScratch.insert_range(other.readScratch);
    writtenPointers.insert_range(other.writtenPointers);
  }

  bool operator==(const Pending &) const = default;
};

} // namespace

SmallVector<Operation *>
findBarrierPoints(const MemoryTrace &trace, Sharing sharing,
                  function_ref<bool(Operation *)> isBarrier,
                  function_ref<bool(Value)> isScratch) {
  llvm::SetVector<Operation *> points;
  std::vector<Pending> exits(trace.blocks().size());
  for (bool changed = true; std::exchange(changed, false);)
    for (auto [index, block] : llvm::enumerate(trace.blocks())) {
      Pending pending;
      for (const TraceEdge &edge : block.predecessors)
        pending.merge(exits[edge.from]);
      for (const Step &step :
           trace.steps().slice(block.begin + 1, block.end - block.begin - 1)) {
        if (pending.conflictsWith(step, sharing))
          points.insert(step.op);
        if (isBarrier(step.op) || points.contains(step.op))
          pending = {};
        pending.add(step, isScratch);
      }
      // Only growing guarantees that this ends.
      pending.merge(exits[index]);
      changed |= pending != exits[index];
      exits[index] = std::move(pending);
    }
  return points.takeVector();
}

} // namespace tilewright
