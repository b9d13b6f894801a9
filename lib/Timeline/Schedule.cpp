//===- Schedule.cpp - The ops that a function issues, in order ------------===//

#include "tilewright/Timeline/Schedule.h"

#include <algorithm>
#include <cmath>

namespace tilewright::timeline {

unsigned Schedule::intern(const Bytes &bytes) {
  auto [entry, isNew] = indices.try_emplace(bytes, allBytes.size());
  if (isNew)
    allBytes.push_back(bytes);
  return entry->second;
}

void Schedule::addOp(hw::Pipe pipe, int64_t cycles, std::span<const Use> uses,
                     unsigned source) {
  allEvents.push_back({Event::Op, pipe, static_cast<unsigned>(allUses.size()),
                       static_cast<unsigned>(uses.size()), cycles, repeats,
                       source});
  allUses.insert(allUses.end(), uses.begin(), uses.end());
}

void Schedule::addSync(hw::Pipe pipe, std::span<const Use> uses) {
  addOp(pipe, 0, uses);
  allEvents.back().kind = Event::Sync;
}

std::array<int64_t, hw::kNumPipes> Schedule::busyCycles() const {
  std::array<double, hw::kNumPipes> sums = {};
  for (const Event &event : allEvents)
    if (event.kind == Event::Op)
      sums[event.lane()] += static_cast<double>(event.cycles) * event.repeats;
  std::array<int64_t, hw::kNumPipes> busy = {};
  std::ranges::transform(sums, busy.begin(), [](double sum) {
    return std::llround(std::min(sum, kForever));
  });
  return busy;
}

void Schedule::addLoop(double trips, unsigned height,
                       const std::function<void(int64_t)> &addBody) {
  constexpr std::array<double, 4> kIterations = {6, 4, 2, 1};
  auto simulated =
      static_cast<int64_t>(std::min(trips, kIterations[std::min(height, 3U)]));
  // Two iterations, where there is room, since buffers often take turns.
  int64_t sample = simulated > 2 ? 2 : 1;
  if (static_cast<double>(simulated) == trips)
    sample = 0;
  for (int64_t i = 0; i < simulated - sample; ++i)
    addBody(i);
  if (sample == 0)
    return;

  double outside = repeats;
  double more =
      (trips - static_cast<double>(simulated)) / static_cast<double>(sample);
  repeats = std::min(outside * (1 + more), kForever);
  allEvents.push_back({Event::BeginSample});
  for (int64_t i = simulated - sample; i < simulated; ++i)
    addBody(i);
  allEvents.push_back({.kind = Event::EndSample, .repeats = more});
  repeats = outside;
}

} // namespace tilewright::timeline
