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

} // namespace tilewright::timeline

#endif // TILEWRIGHT_TIMELINE_SIMULATE_H
