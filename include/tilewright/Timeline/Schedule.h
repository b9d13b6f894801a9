//===- Schedule.h - The ops that a function issues, in order --------------===//
//
// A schedule is one typical run of a function, with a few iterations standing
// for each loop. It names bytes by buffer, so one schedule serves to judge any
// number of plans. Nothing here knows about IR.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TIMELINE_SCHEDULE_H
#define TILEWRIGHT_TIMELINE_SCHEDULE_H

#include "tilewright/Hardware/Rates.h"

#include <functional>
#include <map>
#include <span>
#include <vector>

namespace tilewright::timeline {

/// The trip count of a loop whose bounds are not known.
inline constexpr int64_t kAssumedTrips = 16;
/// Times and repeat counts stop growing here.
inline constexpr double kForever = 1e18;

/// The bytes [begin, end) of a buffer or, with none, of the space itself.
struct Bytes {
  unsigned space = 0;
  std::optional<unsigned> buffer;
  int64_t begin = 0, end = 0;

  auto operator<=>(const Bytes &) const = default;
};

struct Use {
  /// From `Schedule::intern`.
  unsigned bytes;
  bool writes;
};

struct Event {
  enum Kind : uint8_t {
    Op,
    /// A set, a wait or a barrier.
    Sync,
    /// The two ends of the iterations that show a loop's steady state.
    BeginSample,
    EndSample
  };
  Kind kind;
  hw::Pipe pipe = hw::Pipe::S;
  /// An op's part of `Schedule::uses`.
  unsigned firstUse = 0, numUses = 0;
  int64_t cycles = 0;
  /// How many runs an op stands for, or how many more times a sample happens.
  double repeats = 0;
  /// The number by which the schedule's maker knows the op.
  unsigned source = 0;

  /// The number of its pipe. What takes all pipes counts as the scalar one's.
  unsigned lane() const {
    return static_cast<unsigned>(pipe == hw::Pipe::All ? hw::Pipe::S : pipe);
  }
};

class Schedule {
public:
  unsigned intern(const Bytes &bytes);
  void addOp(hw::Pipe pipe, int64_t cycles, std::span<const Use> uses,
             unsigned source = 0);
  void addSync(hw::Pipe pipe, std::span<const Use> uses);
  /// Calls `addBody` with the number of each iteration that is to be simulated.
  /// `height` is how many levels of loops lie inside this one. Outer loops get
  /// fewer iterations, so that no op appears more than 48 times.
  void addLoop(double trips, unsigned height,
               const std::function<void(int64_t)> &addBody);

  /// How long each pipe works in the whole run. No plan takes less.
  std::array<int64_t, hw::kNumPipes> busyCycles() const;
  std::span<const Event> events() const { return allEvents; }
  std::span<const Bytes> bytes() const { return allBytes; }
  std::span<const Use> uses(const Event &op) const {
    return std::span(allUses).subspan(op.firstUse, op.numUses);
  }

private:
  std::vector<Event> allEvents;
  std::vector<Use> allUses;
  std::vector<Bytes> allBytes;
  std::map<Bytes, unsigned> indices;
  double repeats = 1;
};

} // namespace tilewright::timeline

#endif // TILEWRIGHT_TIMELINE_SCHEDULE_H
