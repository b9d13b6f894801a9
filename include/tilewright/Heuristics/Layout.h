//===- Layout.h - How tiles are spread over threads -----------------------===//
//
// A layout says which thread holds each element of a tile, and in which
// register, as Triton's encodings do. It treats the two axes apart. Take 8x64
// floats and 128 threads, for which `blockedLayout` gives:
//
//   columns: a run of 4 (16 bytes); thread bits 0-3 step by 4 columns
//   rows:    thread bit 4 steps by 1 row, and bits 5-6 (the warp) by 2
//
// Thread 37 is 0b01'0'0101, so it holds row 2, columns 20 to 23. A warp reads
// two whole rows in one instruction, and sums a row with shuffles alone.
//
// The choices are pure functions of a tile's shape, so they can be tested
// without IR or a GPU.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HEURISTICS_LAYOUT_H
#define TILEWRIGHT_HEURISTICS_LAYOUT_H

#include "tilewright/Hardware/GPU.h"

#include <cstdint>
#include <optional>
#include <utility>

namespace tilewright::tile {

/// Some adjacent bits of a thread's index, and how far each step of them moves.
struct ThreadField {
  int64_t shift = 0, bits = 0, stride = 0;

  int64_t size() const { return int64_t(1) << bits; }
  int64_t offset(int64_t thread) const {
    return (thread >> shift) % size() * stride;
  }
  bool operator==(const ThreadField &) const = default;
};

/// One axis of a layout. Each thread holds `count` positions along it, in runs
/// of `run` neighbours that are `step` apart. Positions past the extent hold
/// nothing. Threads whose index differs only in bits that neither axis uses
/// hold copies. The default gives every thread position 0.
struct Spread {
  int64_t count = 1, run = 1, step = 1;
  ThreadField lanes, warps;

  int64_t position(int64_t thread, int64_t reg) const {
    return lanes.offset(thread) + warps.offset(thread) + reg / run * step +
           reg % run;
  }
  /// How many neighbouring positions a warp covers with one access.
  int64_t contiguous() const {
    return lanes.stride == run ? run * lanes.size() : run;
  }
  bool operator==(const Spread &) const = default;
};

/// The rows, and then the columns.
using Spreads = std::pair<Spread, Spread>;

/// Whether four neighbouring lanes can trade pairs, to hold runs of eight.
bool tradesPairs(const Spread &rows, const Spread &cols);

/// A layout for wide, coalesced access along rows. Warps take different rows
/// first, so that a row's reduction needs shuffles alone.
Spreads blockedLayout(int64_t rows, int64_t cols, int64_t elementBits,
                      int64_t threads);

/// A block's threads as a rectangle, in which each has runs of neighbouring
/// columns. All three are powers of two.
struct ThreadGrid {
  int64_t down = 1, across = 1, run = 1;

  int64_t threads() const { return down * across; }
  /// An extent is one, or a multiple of the threads along it.
  Spreads layout(int64_t rows, int64_t cols) const;
  bool operator==(const ThreadGrid &) const = default;
};

/// The layout of a tensor-core accumulator, with the warps arranged so as to
/// read the least shared memory.
Spreads accumulatorLayout(const hw::MmaInstruction &mma, int64_t rows,
                          int64_t cols, int64_t threads);

/// The layout of `wgmma`'s accumulator, and of a left operand in registers.
/// Each warp has 16 whole rows.
Spreads warpGroupLayout(int64_t rows, int64_t cols);
/// The layout of a left operand that `mma.sync` takes from registers, whose
/// sums lie as those of `wgmma` do. Each thread has long runs along K, so that
/// it reads narrow elements in whole words. `cols` is a multiple of `kWarpK`.
Spreads warpOperandLayout(int64_t rows, int64_t cols);
inline constexpr int64_t kWarpK = 64;
/// The most columns of such a matmul, and those up to which it beats `wgmma`,
/// whose threads must read their elements in pairs.
inline constexpr int64_t kMostWarpCols = 64, kFewWarpCols = 16;
/// Whether `wgmma` can do a matmul of this shape, with operands of this width.
/// An operand is K-major if its neighbours in memory differ in K.
bool suitsWarpGroups(int64_t m, int64_t n, int64_t k, int64_t operandBits,
                     bool isLeftKMajor, bool isRightKMajor);

/// The same spread over another extent, if it can be had by adding or dropping
/// registers.
std::optional<Spread> resized(Spread spread, int64_t extent);

/// The threads in a block whose largest tile in registers is this large.
int64_t chooseThreads(int64_t elements, bool usesTensorCores);

} // namespace tilewright::tile

#endif // TILEWRIGHT_HEURISTICS_LAYOUT_H
