//===- Checker.cpp - Checks a placement -----------------------------------===//

#include "tilewright/Packing/Checker.h"

#include <map>
#include <tuple>

namespace tilewright::packing {
namespace {

struct Event {
  int64_t time;
  bool starts;
  size_t buffer;
  int64_t size;
};

/// Sweeps over time with the live buffers ordered by address.
std::optional<Violation> findOverlap(const Problem &problem,
                                     const Offsets &offsets) {
  std::vector<Event> events;
  for (size_t i = 0; i < offsets.size(); ++i)
    for (const Span &span : problem.buffers[i].spans)
      if (span.size > 0 && span.begin < span.end) {
        events.push_back({span.begin, true, i, span.size});
        events.push_back({span.end, false, i, span.size});
      }
  std::ranges::sort(events, {}, [](const Event &event) {
    return std::tuple(event.time, event.starts, event.buffer);
  });

  // Movable buffers are disjoint, so one neighbour decides. Fixed ones are not.
  std::map<int64_t, size_t> movableByEnd;
  std::map<size_t, int64_t> fixedEnds;
  for (const Event &event : events) {
    int64_t low = offsets[event.buffer], high = low + event.size;
    bool fixed = problem.buffers[event.buffer].fixed.has_value();
    if (!event.starts) {
      fixed ? fixedEnds.erase(event.buffer) : movableByEnd.erase(high);
      continue;
    }
    auto above = movableByEnd.upper_bound(low);
    if (above != movableByEnd.end() && offsets[above->second] < high)
      return Violation{Violation::Overlap, event.buffer, above->second};
    if (fixed) {
      fixedEnds[event.buffer] = high;
      continue;
    }
    for (auto [other, end] : fixedEnds)
      if (offsets[other] < high && low < end)
        return Violation{Violation::Overlap, event.buffer, other};
    movableByEnd[high] = event.buffer;
  }
  return std::nullopt;
}

} // namespace

std::optional<Violation> check(const Problem &problem, const Offsets &offsets) {
  for (size_t i = 0; i < problem.buffers.size(); ++i) {
    const Buffer &buffer = problem.buffers[i];
    if (i >= offsets.size() || offsets[i] < 0 ||
        offsets[i] > problem.capacity - buffer.size())
      return Violation{Violation::OutOfRange, i};
    if (buffer.fixed && *buffer.fixed != offsets[i])
      return Violation{Violation::Moved, i};
    if (!buffer.fixed && offsets[i] % buffer.alignment != 0)
      return Violation{Violation::Misaligned, i};
  }
  return findOverlap(problem, offsets);
}

} // namespace tilewright::packing
