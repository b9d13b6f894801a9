//===- MemoryTrace.h - Which bytes each op touches ------------------------===//
//
// A trace is a function reduced to what matters for memory: its buffers, the
// ops that touch them in text order, and the paths between those ops. Every
// other analysis works from it.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_MEMORYTRACE_H
#define TILEWRIGHT_ANALYSIS_MEMORYTRACE_H

#include "tilewright/Interfaces/MemoryInterfaces.h"

#include <memory>
#include <vector>

namespace tilewright {

/// An address that is one of a few, at equal distances.
struct Slots {
  /// It is `first` for the lowest, and one more for each of the others.
  Value index;
  int64_t first, count, stride;
};

/// The result of an op that allocates.
struct TraceBuffer {
  Operation *op;
  Allocation allocation;
  /// The buffer whose place decides this one's. That is itself, unless its
  /// address is another buffer's plus a constant.
  unsigned owner = 0;
  /// Buffers with one storage are the same bytes where they overlap. Each
  /// automatic owner has a storage; given addresses share one per space.
  unsigned storage = 0;
  /// Where it starts in its storage.
  int64_t base = 0;
  /// The address is given, but not known before the kernel runs.
  bool dynamic = false;
  /// The contents become undefined each time that `op` runs.
  bool scoped = false;
  /// The address is computed. The buffer then spans all that it may be.
  std::optional<Slots> slots = {};

  bool isGiven() const { return storage < hw::kNumSpaces; }
  Interval extent() const { return {base, base + allocation.size}; }
};

/// One buffer that a handle may stand for.
struct Referent {
  unsigned buffer;
  /// In the buffer's storage.
  Window window;
};

/// An access, resolved to bytes of one buffer's storage.
struct Touch {
  Access access;
  Referent referent;
  unsigned step;
  /// The bytes that it may touch, and those that it is sure to.
  ByteSet may, must;
  /// The handle can be nothing but `referent.window`.
  bool certain;

  bool reads() const { return access.kind == Access::Read; }
};

/// A read or write of global memory.
struct GlobalTouch {
  /// The pointer or view that the op was given.
  Value operand;
  bool writes;
};

struct Step {
  /// Null for the step that opens each block.
  Operation *op = nullptr;
  /// Reads come first.
  SmallVector<Touch, 0> touches;
  SmallVector<GlobalTouch, 0> globals;
  /// The buffer that this op defines.
  std::optional<unsigned> defines;
  bool usesHiddenScratch = false;
};

/// One arm of a branch.
struct TraceArm {
  Value condition;
  /// What the condition is when the arm runs.
  bool holds;
  /// The arm around it.
  const TraceArm *outer;

  /// Whether the two cannot both run, while their conditions stay the same.
  bool excludes(const TraceArm &other) const;
};

struct TraceEdge {
  unsigned from;
  /// The loop that the edge enters or repeats.
  Operation *loop = nullptr;
  bool repeats = false;
  /// The arm that it leaves.
  const TraceArm *arm = nullptr;
};

/// The steps [begin, end), which run one after another.
struct TraceBlock {
  unsigned begin = 0, end = 0;
  SmallVector<TraceEdge, 2> predecessors;
  /// A loop in whose first iteration this block never runs.
  Operation *notFirstIn = nullptr;
  /// The innermost arm that holds it.
  const TraceArm *arm = nullptr;
};

/// The steps [begin, end) of a loop, or of a test for its first iteration.
struct TraceRange {
  Operation *loop;
  unsigned begin, end;
};

class MemoryTrace {
public:
  /// Asks the interfaces of our dialects.
  explicit MemoryTrace(Operation *function);
  /// For other dialects. `describe` gives an op's touches, or nothing if it is
  /// no step. An op with regions is entered unless it is a step.
  MemoryTrace(Region &body, std::vector<TraceBuffer> buffers,
              function_ref<std::optional<Step>(Operation *)> describe);

  ArrayRef<TraceBuffer> buffers() const { return allBuffers; }
  ArrayRef<Step> steps() const { return allSteps; }
  ArrayRef<TraceBlock> blocks() const { return allBlocks; }
  /// A loop comes before those inside it.
  ArrayRef<TraceRange> loops() const { return allLoops; }
  ArrayRef<TraceRange> firstIterationTests() const { return tests; }
  unsigned numStorages() const { return hw::kNumSpaces + allBuffers.size(); }

  const TraceBuffer &bufferOf(const Touch &touch) const {
    return allBuffers[touch.referent.buffer];
  }
  /// Empty for memory that the function does not own.
  ArrayRef<Referent> referentsOf(Value handle) const;
  /// Null if the op is no step.
  const Step *stepOf(Operation *op) const {
    auto found = stepNumbers.find(op);
    return found == stepNumbers.end() ? nullptr : &allSteps[found->second];
  }
  /// The index of the block that holds a step.
  unsigned blockOf(unsigned step) const;
  /// The innermost few arms around a step, whose conditions the analyses heed.
  SmallVector<const TraceArm *, 4> armsAround(unsigned step) const;
  /// The steps of a loop or a branch, with that at which its paths join.
  Interval stepsOf(Operation *compound) const {
    return compounds.lookup(compound);
  }
  /// The bytes of a storage that a loop is sure to write, a part in each trip.
  ByteSet filledBy(Operation *loop, unsigned storage) const {
    return fills.lookup({loop, storage});
  }
  /// What a handle is when its indices are as `known` says, if that settles it.
  std::optional<Referent> resolve(Value handle, KnownIndex known) const;

private:
  friend class PathBuilder;
  friend class TouchFinder;

  std::vector<TraceBuffer> allBuffers;
  std::vector<Step> allSteps;
  std::vector<TraceBlock> allBlocks;
  std::vector<TraceRange> allLoops, tests;
  std::vector<std::unique_ptr<TraceArm>> arms;
  DenseMap<Value, SmallVector<Referent, 1>> referents;
  DenseMap<Operation *, unsigned> stepNumbers;
  DenseMap<Operation *, Interval> compounds;
  DenseMap<std::pair<Operation *, unsigned>, ByteSet> fills;
};

/// Whether `value` may be another in each trip of `loop`.
inline bool changesIn(Value value, Operation *loop) {
  return loop->isAncestor(value.getParentBlock()->getParentOp());
}

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_MEMORYTRACE_H
