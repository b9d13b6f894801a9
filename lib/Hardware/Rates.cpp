//===- Rates.cpp - How long an Ascend core's pipes take -------------------===//

#include "tilewright/Hardware/Rates.h"

#include <cmath>

namespace tilewright::hw {
namespace {

constexpr double kCyclesPerSecond = 1.85e9;
constexpr double kGiB = 1 << 30;

double gibPerSecond(Pipe pipe, std::optional<Space> to) {
  switch (pipe) {
  case Pipe::MTE1:
    if (to == Space::Left)
      return 441;
    return to == Space::Right ? 220.5 : 32;
  case Pipe::MTE2:
    return to == Space::Mat ? 135 : 100.9;
  case Pipe::MTE3:
    return 188.46;
  default:
    return to ? 128 : 70;
  }
}

int64_t divideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

} // namespace

int64_t transferCycles(Pipe pipe, std::optional<Space> to, int64_t bytes) {
  return static_cast<int64_t>(
      std::ceil(static_cast<double>(bytes) * kCyclesPerSecond /
                (gibPerSecond(pipe, to) * kGiB)));
}

int64_t vectorCycles(VectorWork work, int64_t bytes) {
  struct Rate {
    int64_t startUp, perRepeat;
  };
  // Those of vmuls, vadd, vdiv and vcadd.
  constexpr std::array<Rate, 4> kRates = {{{26, 1}, {24, 2}, {30, 4}, {46, 7}}};
  constexpr int64_t kRepeatBytes = 256;
  Rate rate = kRates[static_cast<unsigned>(work)];
  return rate.startUp + rate.perRepeat * divideUp(bytes, kRepeatBytes);
}

int64_t matmulCycles(int64_t m, int64_t k, int64_t n, int64_t elementBytes) {
  constexpr int64_t kStartUp = 6, kBlockSide = 16, kBlockDepthBytes = 32;
  int64_t blocks = divideUp(m, kBlockSide) * divideUp(n, kBlockSide) *
                   divideUp(k * elementBytes, kBlockDepthBytes);
  return kStartUp + blocks * (elementBytes == 4 ? 2 : 1);
}

} // namespace tilewright::hw
