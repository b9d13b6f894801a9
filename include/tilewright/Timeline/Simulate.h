//===- Simulate.h - How long a schedule takes under a plan ----------------===//
//
// Each pipe runs its ops in order. An op also waits for every earlier op that
// touches the same bytes, if either writes them, and for the scalar pipe, which
// issues it. That is the least waiting that any synchronisation must cause.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TIMELINE_SIMULATE_H
#define TILEWRIGHT_TIMELINE_SIMULATE_H

#include "tilewright/Timeline/Schedule.h"

namespace tilewright::timeline {

/// For each space, the address of each of its buffers.
using Placement = std::vector<std::vector<int64_t>>;

/// Two buffers that hold the function up because they share bytes.
struct Stall {
  unsigned space;
  /// The lower number is first.
  unsigned first, second;
  /// How long a pipe stands idle for it, over the whole run.
  double cycles;
};

struct Timing {
  int64_t cycles = 0;
  /// Those on the critical path, the longest first.
  std::vector<Stall> stalls;
  /// The work that the simulation took, in the packing solver's steps.
  int64_t steps = 0;
};

Timing simulate(const Schedule &schedule, const Placement &placement);

/// Why a pipe stands idle.
enum class Cause : uint8_t {
  /// The op needs what another has yet to write.
  Data,
  /// It would overwrite bytes that another has yet to read.
  Reuse,
  /// The scalar pipe, which issues it, is held up.
  Issue,
  /// A flag or a barrier holds it for longer than any of those.
  Flag
};
inline constexpr unsigned kNumCauses = 4;

struct Wait {
  Cause cause;
  int64_t cycles;
  /// For data and reuse, the event that it waits for, and the `Use::bytes`
  /// through which the two meet.
  unsigned blocker = 0, bytes = 0, blockerBytes = 0;
};

/// One op of a schedule, as it ran.
struct Run {
  unsigned event;
  int64_t start;
  /// They fill the time from the end of the pipe's last op, in order.
  std::vector<Wait> waits = {};
  /// The end of the function waits for it.
  bool isCritical = false;
};

/// Times leave out the iterations that are not simulated.
std::vector<Run> record(const Schedule &schedule, const Placement &placement);

} // namespace tilewright::timeline

#endif // TILEWRIGHT_TIMELINE_SIMULATE_H
