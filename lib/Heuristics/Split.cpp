//===- Split.cpp - How work is divided among blocks and iterations --------===//

#include "tilewright/Heuristics/Split.h"
#include "tilewright/Hardware/GPU.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace tilewright::tile {
namespace {

constexpr size_t kMostChoices = 4;

/// How long a streaming kernel takes, with this split. The constants are fitted
/// to timings of streaming reads.
double microseconds(const Streaming &kernel, Split split, double blocks,
                    double multiprocessors) {
  constexpr hw::GPURates kRates = hw::kGPURates;
  // What a byte costs when it is in the cache, and how much of the memory's
  // rate the last wave loses, by the square of the share that stands idle.
  constexpr double kCachedCost = 0.03, kIdleCost = 0.55;
  // The longest of uneven blocks, against their mean.
  constexpr double kUnevenness = 2;
  const SplitOption &cut = kernel.cuts[split.cut];
  auto across = static_cast<double>(split.cutParts);
  auto along = static_cast<double>(split.loopParts);
  double grid = blocks * across * along;
  double waves = std::ceil(grid / multiprocessors);
  double last = grid - (waves - 1) * multiprocessors;
  double idle = 1 - last / multiprocessors;

  double once = blocks * (cut.dividedBytes + cut.repeatedBytes);
  double again = blocks * ((across - 1) * cut.repeatedBytes +
                           (along - 1) * kernel.loop.repeatedBytes);
  double each = std::max((once + again) / kRates.multiprocessorBytes,
                         blocks * kernel.flops / kRates.multiprocessorFlops) /
                grid;
  double time = waves * (each + kRates.latency);
  if (kernel.isUneven)
    time = std::max(time, kUnevenness * each);
  // Matmuls that do much with each byte find most of their bytes in the cache.
  if (blocks * kernel.flops < 64 * once)
    time = std::max(time, once / kRates.chipBytes *
                                  (1 + kIdleCost * idle * idle * last / grid) +
                              waves * kRates.latency / 2);
  time += kCachedCost * again / kRates.chipBytes;
  // The parts store, count themselves, and are loaded.
  if (split.loopParts > 1 && kernel.loop.partialBytes > 0)
    time += 3 * kRates.latency + along * kernel.loop.partialBytes *
                                     (blocks / kRates.chipBytes +
                                      1 / across / kRates.multiprocessorBytes);
  return time;
}

} // namespace

int64_t chooseParts(const SplitOption &option, double blocks, Chip chip) {
  // A part's overhead, as a multiple of its share of the work, that is accepted
  // while some multiprocessors are idle, and once none is.
  constexpr double kIdleOverhead = 4, kBusyOverhead = 0.5;
  double oneEach =
      static_cast<double>(chip.multiprocessors) / std::max(blocks, 1.0);
  double most = std::min(static_cast<double>(option.mostParts),
                         oneEach * static_cast<double>(chip.blocksEach));
  if (option.leastBytes > 0)
    most = std::min(most, option.dividedBytes / option.leastBytes);
  if (double overhead = option.repeatedBytes + option.partialBytes;
      overhead > 0) {
    double even = option.dividedBytes / overhead;
    most = std::min(
        most, std::clamp(oneEach, kBusyOverhead * even, kIdleOverhead * even));
  }
  auto parts = static_cast<uint64_t>(std::max(most, 1.0));
  return static_cast<int64_t>(option.takesAnyCount ? parts
                                                   : std::bit_floor(parts));
}

std::vector<Split> rankSplits(const Streaming &kernel, int64_t blocks,
                              int64_t multiprocessors) {
  std::vector<std::pair<double, Split>> all;
  int64_t most = std::max<int64_t>(kBlocksEach * multiprocessors / blocks, 1);
  for (size_t cut = 0; cut < kernel.cuts.size(); ++cut)
    for (int64_t across = cut ? 2 : 1;
         across <= std::min(most, kernel.cuts[cut].mostParts); across *= 2)
      for (int64_t along = 1;
           along <= std::min(most / across, kernel.loop.mostParts); ++along) {
        Split split = {cut, across, along};
        all.emplace_back(microseconds(kernel, split,
                                      static_cast<double>(blocks),
                                      static_cast<double>(multiprocessors)),
                         split);
      }
  std::ranges::stable_sort(all, {}, &std::pair<double, Split>::first);
  std::vector<Split> ranked;
  for (auto [time, split] : all)
    if (ranked.size() < kMostChoices && time < 1.25 * all[0].first)
      ranked.push_back(split);
  return ranked;
}

int64_t chooseStep(const StepOption &option, int64_t sharedBytes,
                   const std::function<bool(int64_t)> &isAllowed) {
  constexpr int64_t kLeastStages = 3, kLeastStageBytes = 16384;
  int64_t mostHeld = option.feedsMatmuls ? 16384 : 8192;
  auto fits = [&](int64_t extent, int64_t bytes) {
    return option.heldElements * extent <= mostHeld * option.extent &&
           (!option.feedsMatmuls ||
            option.loadedBytes * extent <= bytes * option.extent);
  };
  int64_t extent = option.extent;
  while (!fits(extent, sharedBytes / kLeastStages) && extent % 2 == 0 &&
         extent / 2 >= option.leastExtent && isAllowed(extent / 2))
    extent /= 2;
  while (2 * extent <= mostHeld && fits(2 * extent, kLeastStageBytes) &&
         isAllowed(2 * extent))
    extent *= 2;
  return extent;
}

} // namespace tilewright::tile
