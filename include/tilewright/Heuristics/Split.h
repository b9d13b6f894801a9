//===- Split.h - How work is divided among blocks and iterations ----------===//
//
// A launch with too few blocks leaves multiprocessors idle. Its blocks can be
// divided into parts, in two ways: by cutting their tiles, or by split-K, in
// which each part takes some of a loop's iterations and the partial results are
// combined afterwards. This is the model of how many parts are worth making,
// for tile programs and for graphs alike.
//
// The choices are pure functions, so they can be tested without IR or a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_SPLIT_H
#define TILEWRIGHT_HEURISTICS_SPLIT_H

#include <cstdint>
#include <functional>
#include <vector>

namespace tilewright::tile {

/// The blocks that a multiprocessor should have, if nothing is known of their
/// size. Several hide each other's latency, and even out work of uneven length.
inline constexpr int64_t kBlocksEach = 4;

/// One way to divide a block's work: by cutting its tiles, or its loop.
struct SplitOption {
  /// The most parts that keep accesses wide and threads busy.
  int64_t mostParts = 1;
  /// Of what a block moves, the bytes that are divided among the parts, and
  /// those that each part moves again.
  double dividedBytes = 0, repeatedBytes = 0;
  /// The partial results that each part stores, for another block to combine.
  double partialBytes = 0;
  /// A part with less to move would not repay a fixed cost, such as a launch.
  double leastBytes = 0;
  /// The number of parts need not be a power of two.
  bool takesAnyCount = false;
};

/// How many blocks make the chip busy.
struct Chip {
  int64_t multiprocessors = 1, blocksEach = kBlocksEach;
};

/// The parts into which to divide each of a launch's `blocks`: as many as fill
/// the chip, unless their overhead would outweigh their share of the work. With
/// 132 multiprocessors of 4 blocks each, 16 blocks get 32 parts. If each part
/// must repeat as many bytes as are divided, they get only 4.
int64_t chooseParts(const SplitOption &option, double blocks, Chip chip);

/// A kernel that streams a matmul's operands through a ring, and so has a
/// multiprocessor to itself. It may be both cut and split along K.
struct Streaming {
  std::vector<SplitOption> cuts;
  SplitOption loop;
  double flops = 0;
  /// The loop's length comes from data, so blocks may be far from equal.
  bool isUneven = false;
};

struct Split {
  /// A position in `Streaming::cuts`.
  size_t cut = 0;
  int64_t cutParts = 1, loopParts = 1;

  bool operator==(const Split &) const = default;
};

/// The few splits that are worth timing, with the fastest by the model first.
std::vector<Split> rankSplits(const Streaming &kernel, int64_t blocks,
                              int64_t multiprocessors);

/// One iteration of a loop that walks along a long dimension, such as K.
struct StepOption {
  /// The positions that it takes.
  int64_t extent = 1;
  bool feedsMatmuls = false;
  /// A shorter step would make accesses narrow.
  int64_t leastExtent = 1;
  int64_t loadedBytes = 0;
  /// The largest of the tiles that are in registers and grow with the step.
  int64_t heldElements = 0;
};

/// A step whose matmul operands fit several times in `sharedBytes`, and whose
/// other tiles use a block's registers well.
int64_t chooseStep(const StepOption &option, int64_t sharedBytes,
                   const std::function<bool(int64_t)> &isAllowed);

} // namespace tilewright::tile

#endif // TILEWRIGHT_HEURISTICS_SPLIT_H
