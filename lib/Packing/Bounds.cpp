//===- Bounds.cpp - Lower bounds on the peak ------------------------------===//

#include "Sections.h"
#include "tilewright/Packing/Solver.h"

#include <map>

namespace tilewright::packing {
namespace {

/// A span's start, with its size, or its end, with its size negated.
struct Event {
  int64_t time, change;
  const Buffer *buffer;
};

std::vector<Event> eventsOf(const Problem &problem) {
  std::vector<Event> events;
  for (const Buffer &buffer : problem.buffers)
    for (const Span &span : buffer.spans)
      if (span.begin < span.end && span.size > 0) {
        events.push_back({span.begin, span.size, &buffer});
        events.push_back({span.end, -span.size, &buffer});
      }
  std::ranges::sort(events, {}, [](const Event &event) {
    return std::pair(event.time, event.change);
  });
  return events;
}

/// The bytes under the live fixed buffers, which count once where they overlap.
/// A segment tree over the addresses at which they start and end.
class FixedBytes {
public:
  explicit FixedBytes(const std::vector<Event> &events) {
    for (const Event &event : events)
      if (std::optional<int64_t> low = event.buffer->fixed)
        edges.push_back(*low + std::max<int64_t>(event.change, 0));
    std::ranges::sort(edges);
    edges.erase(std::ranges::unique(edges).begin(), edges.end());
    nodes.resize(2 * edges.size());
  }

  void apply(int64_t low, int64_t change) {
    update(0, 0, edges.size() - 1, low, low + std::abs(change),
           change > 0 ? 1 : -1);
  }
  int64_t total() const { return nodes.empty() ? 0 : nodes.front().bytes; }

private:
  struct Node {
    int64_t bytes = 0;
    int covers = 0;
  };

  void update(size_t node, size_t first, size_t last, int64_t low, int64_t high,
              int change) {
    if (high <= edges[first] || edges[last] <= low)
      return;
    size_t middle = (first + last) / 2;
    size_t left = node + 1, right = node + 2 * (middle - first);
    if (low <= edges[first] && edges[last] <= high) {
      nodes[node].covers += change;
    } else {
      update(left, first, middle, low, high, change);
      update(right, middle, last, low, high, change);
    }
    if (nodes[node].covers > 0)
      nodes[node].bytes = edges[last] - edges[first];
    else
      nodes[node].bytes =
          last - first > 1 ? nodes[left].bytes + nodes[right].bytes : 0;
  }

  std::vector<int64_t> edges;
  std::vector<Node> nodes;
};

Pressure highestPressure(const std::vector<Event> &events) {
  FixedBytes fixed(events);
  int64_t movable = 0;
  Pressure highest;
  for (const Event &event : events) {
    if (std::optional<int64_t> low = event.buffer->fixed)
      fixed.apply(*low, event.change);
    else
      movable += event.change;
    if (movable + fixed.total() > highest.bytes)
      highest = {movable + fixed.total(), event.time};
  }
  return highest;
}

/// The pressure of the movable buffers in whole grains. Only the top one can do
/// without its padding.
int64_t roundedPressure(const std::vector<Event> &events, int64_t grain) {
  std::map<int64_t, int64_t> paddings{{0, 1}};
  int64_t sum = 0, highest = 0;
  for (const Event &event : events) {
    if (event.buffer->fixed)
      continue;
    int64_t size = std::abs(event.change), sign = event.change > 0 ? 1 : -1;
    int64_t weight = roundToGrain(size, event.buffer->alignment, grain);
    sum += sign * weight;
    if (int64_t padding = weight - size; padding > 0) {
      paddings[padding] += sign;
      if (paddings[padding] == 0)
        paddings.erase(padding);
    }
    highest = std::max(highest, sum - paddings.rbegin()->first);
  }
  return highest;
}

} // namespace

Pressure highestPressure(const Problem &problem) {
  return highestPressure(eventsOf(problem));
}

int64_t lowerBound(const Problem &problem) {
  std::vector<Event> events = eventsOf(problem);
  int64_t bound = highestPressure(events).bytes;
  for (const Buffer &buffer : problem.buffers)
    bound = std::max(bound, buffer.fixed.value_or(0) + buffer.size());
  for (int64_t grain : grainsOf(problem.buffers))
    bound = std::max(bound, roundedPressure(events, grain));
  return bound;
}

} // namespace tilewright::packing
