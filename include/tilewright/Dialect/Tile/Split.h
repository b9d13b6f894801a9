//===- Split.h - How work is divided among blocks and iterations ----------===//
//
// The choices are pure functions, so they can be tested without IR or a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_SPLIT_H
#define TILEWRIGHT_DIALECT_TILE_SPLIT_H

#include <cstdint>
#include <functional>
#include <vector>

namespace tilewright::tile {

/// No launch with this many blocks for each multiprocessor is split. Several
/// hide each other's latency, and even out work of uneven length.
inline constexpr int64_t kBlocksEach = 4;

/// One way to divide a block's work: by cutting its tiles, or its loop.
struct SplitOption {
  /// The most parts that keep accesses wide and threads busy.
  int64_t mostParts = 1;
  /// Of what a block moves, the bytes that are divided among the parts, and
  /// those that each part moves again.
  double dividedBytes = 0, repeatedBytes = 0;
  /// What each part of a loop hands to the one that sums them.
  double partialBytes = 0;
};

/// For a kernel without products in a loop: the parts for each of a launch's
/// `blocks`, as a power of two.
int64_t chooseParts(const SplitOption &option, int64_t blocks,
                    int64_t multiprocessors);

/// A kernel that streams factors through a ring, and so has a multiprocessor to
/// itself.
struct Streaming {
  std::vector<SplitOption> cuts;
  SplitOption loop;
  double flops = 0;
  /// The loop's length comes from data, so blocks may be far from equal.
  bool isUneven = false;
};

struct Split {
  /// Which of the cuts.
  size_t cut = 0;
  int64_t cutParts = 1, loopParts = 1;

  bool operator==(const Split &) const = default;
};

/// The few splits that are worth trying, with the fastest by the model first.
std::vector<Split> rankSplits(const Streaming &kernel, int64_t blocks,
                              int64_t multiprocessors);

/// One iteration of a sweep.
struct StepOption {
  int64_t extent = 1;
  bool feedsProducts = false;
  /// A shorter step would make accesses narrow.
  int64_t leastExtent = 1;
  int64_t loadedBytes = 0;
  /// The largest of the tiles that are in registers and grow with the step.
  int64_t heldElements = 0;
};

/// A step whose factors fit several times in `sharedBytes`, and whose other
/// tiles use a block's registers well.
int64_t chooseStep(const StepOption &option, int64_t sharedBytes,
                   const std::function<bool(int64_t)> &isAllowed);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_SPLIT_H
