//===- Bounds.cpp - Lower bounds on the peak ------------------------------===//

#include "RangeSet.h"
#include "tilewright/Packing/Solver.h"

#include <set>
#include <tuple>

namespace tilewright::packing {

Pressure highestPressure(const Problem &problem) {
  struct Event {
    int64_t time, change;
    std::optional<int64_t> fixed;
  };
  std::vector<Event> events;
  for (const Buffer &buffer : problem.buffers)
    for (const Span &span : buffer.spans)
      if (span.begin < span.end && span.size > 0) {
        events.push_back({span.begin, span.size, buffer.fixed});
        events.push_back({span.end, -span.size, buffer.fixed});
      }
  std::ranges::sort(events, {}, [](const Event &event) {
    return std::pair(event.time, event.change);
  });

  // Fixed buffers that overlap are the same bytes, and count once.
  std::multiset<std::pair<int64_t, int64_t>> fixedRanges;
  int64_t movable = 0, fixedSum = 0;
  Pressure highest;
  for (const Event &event : events) {
    (event.fixed ? fixedSum : movable) += event.change;
    if (event.fixed && event.change > 0)
      fixedRanges.emplace(*event.fixed, event.change);
    else if (event.fixed)
      fixedRanges.erase(fixedRanges.find({*event.fixed, -event.change}));
    if (event.change < 0 || movable + fixedSum <= highest.bytes)
      continue;
    RangeSet taken;
    for (auto [offset, size] : fixedRanges)
      taken.add(offset, offset + size);
    if (int64_t bytes = movable + taken.bytesAbove(0); bytes > highest.bytes)
      highest = {bytes, event.time};
  }
  return highest;
}

int64_t lowerBound(const Problem &problem) {
  int64_t bound = highestPressure(problem).bytes;
  for (const Buffer &buffer : problem.buffers)
    bound = std::max(bound, buffer.fixed.value_or(0) + buffer.size());
  return bound;
}

} // namespace tilewright::packing
