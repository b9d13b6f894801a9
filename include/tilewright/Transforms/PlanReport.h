//===- PlanReport.h - What the planner decided ----------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANREPORT_H
#define TILEWRIGHT_TRANSFORMS_PLANREPORT_H

#include "tilewright/Support/ByteSet.h"
#include "tilewright/Timeline/Simulate.h"

#include "llvm/Support/raw_ostream.h"

#include <string>
#include <vector>

namespace tilewright {

struct BufferReport {
  std::string name, type, location;
  bool isReserve = false, isFixed = false;
  int64_t offset = 0, size = 0;
  /// The ranges of ticks in which it is live.
  std::vector<Interval> live;
};

struct SpaceReport {
  std::string name;
  int64_t capacity = 0, reserved = 0, peak = 0, lowerBound = 0;
  std::vector<BufferReport> buffers;
};

/// A position in a function's spaces, and one in that space's buffers.
struct BufferId {
  size_t space, buffer;

  auto operator<=>(const BufferId &) const = default;
};

/// How the planned function differs from the one that was written.
struct Rearrangement {
  struct Loop {
    std::string location;
    int copies;
  };
  std::vector<Loop> unrolled;
  bool hoistsLoads = false, reordersToFit = false;
};

/// A run of the function in the timeline model, with a few trips of each loop.
struct TimelineReport {
  struct Op {
    std::string name, location;
    unsigned pipe;
    std::vector<BufferId> buffers;
  };
  struct Stall {
    timeline::Cause cause;
    int64_t cycles;
    /// For data and reuse: the op that is waited for, and the buffers through
    /// which the two meet.
    std::optional<size_t> blocker = {};
    std::optional<BufferId> buffer = {}, blockerBuffer = {};
  };
  struct Run {
    size_t op;
    int64_t start, cycles;
    /// How many runs it stands for.
    double repeats;
    bool isCritical;
    /// They end where it starts.
    std::vector<Stall> stalls;

    int64_t stallsBegin() const {
      int64_t time = start;
      for (const Stall &stall : stalls)
        time -= stall.cycles;
      return time;
    }
  };
  /// Copies of an op in an unrolled loop are one.
  std::vector<Op> ops;
  std::vector<Run> runs;
  /// Over all trips.
  std::array<int64_t, hw::kNumPipes> busyCycles = {};
  int64_t cycles = 0;
};

struct FunctionReport {
  std::string name;
  /// The file that the user wrote it in.
  std::string source;
  int64_t ticks = 0;
  std::vector<SpaceReport> spaces;
  /// The timeline model's estimate, not a measurement. Absent on a GPU, and if
  /// the plan failed.
  std::optional<int64_t> modelledCycles = std::nullopt;
  /// The same, with the flags and barriers, where they were inserted.
  std::optional<int64_t> synchronisedCycles = std::nullopt;
  /// No plan takes less.
  std::optional<int64_t> busiestPipeCycles = std::nullopt;
  Rearrangement rearrangement = {};
  TimelineReport timeline = {};
  /// For each op that allocates a handle, in text order, where its bytes are.
  std::vector<std::optional<BufferId>> handles = {};

  const BufferReport &buffer(BufferId id) const {
    return spaces[id.space].buffers[id.buffer];
  }
};

struct PlanReport {
  std::vector<FunctionReport> functions;
};

void writeJSON(const PlanReport &report, llvm::raw_ostream &stream);

/// Writes the timelines in the Trace Event format, which Perfetto opens. A
/// cycle is shown as a nanosecond.
void writeTrace(const PlanReport &report, llvm::raw_ostream &stream);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANREPORT_H
