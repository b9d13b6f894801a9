//===- Dice.h - Random extents and alignments, for the tilers' tests ------===//

#ifndef TILEWRIGHT_TEST_UNIT_HEURISTICS_DICE_H
#define TILEWRIGHT_TEST_UNIT_HEURISTICS_DICE_H

#include "tilewright/Heuristics/Tiling.h"

#include <random>

namespace tilewright::graph {

const Machine kH100 = {hw::Arch::SM90}, kCPU = {};
constexpr int64_t kHuge = (int64_t(1) << 31) + 11;
constexpr std::array<int64_t, 20> kExtents = {
    0,   1,    2,    3,    7,    16,    31,      33,         64,    257,
    384, 1024, 3001, 4096, 8191, 65537, 1000003, kHuge - 12, kHuge, 4 * kHuge};

class Dice {
public:
  template <typename T, size_t Size>
  T among(const std::array<T, Size> &all) {
    return all[random() % Size];
  }
  bool oneIn(unsigned count) { return random() % count == 0; }
  int64_t power(int most) { return int64_t(1) << random() % (most + 1); }

  Alignment alignment(int64_t bytes) {
    int64_t pitch = power(4);
    return {8 * bytes, std::min(pitch, power(4)), pitch, !oneIn(4)};
  }

private:
  std::mt19937 random{1}; // NOLINT(*-seed): the same on every run
};

} // namespace tilewright::graph

#endif // TILEWRIGHT_TEST_UNIT_HEURISTICS_DICE_H
