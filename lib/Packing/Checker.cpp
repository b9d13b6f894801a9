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

  // Each layer holds disjoint buffers by their end, so one neighbour decides.
  // The first is for the movable ones. Fixed ones may need several.
  std::vector<std::map<int64_t, size_t>> layers(1);
  std::vector<size_t> layerOf(offsets.size());
  for (const Event &event : events) {
    int64_t low = offsets[event.buffer], high = low + event.size;
    size_t &home = layerOf[event.buffer];
    if (!event.starts) {
      layers[home].erase(high);
      continue;
    }
    bool fixed = problem.buffers[event.buffer].fixed.has_value();
    home = fixed ? layers.size() : 0;
    for (size_t layer = 0; layer < layers.size(); ++layer) {
      auto above = layers[layer].upper_bound(low);
      bool hits = above != layers[layer].end() && offsets[above->second] < high;
      if (hits && (!fixed || layer == 0))
        return Violation{Violation::Overlap, event.buffer, above->second};
      if (!hits && fixed && layer > 0)
        home = layer;
    }
    layers.resize(std::max(layers.size(), home + 1));
    layers[home][high] = event.buffer;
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
