//===- Registers.h - Registers under warp specialisation ------------------===//

#ifndef TILEWRIGHT_HEURISTICS_REGISTERS_H
#define TILEWRIGHT_HEURISTICS_REGISTERS_H

#include "tilewright/Hardware/GPU.h"

namespace tilewright::tile {

/// What a consumer's thread needs besides its tiles.
inline constexpr int64_t kSpareRegisters = 40;

/// For each thread of a block that has a warp group of producers.
struct RegisterShares {
  /// As it is launched, and once the producers have given theirs up.
  int64_t each, producer, consumer;
};

/// `threads` are the consumers. Registers are dealt out in eights.
inline RegisterShares shareRegisters(int64_t threads, int64_t residents) {
  int64_t all = threads + hw::kWarpGroupSize;
  int64_t each = hw::kRegisters / residents / all / 8 * 8;
  int64_t few = threads > int64_t(2) * hw::kWarpGroupSize ? 32 : 40;
  return {each, few, (each * all - few * hw::kWarpGroupSize) / threads / 8 * 8};
}

} // namespace tilewright::tile

#endif // TILEWRIGHT_HEURISTICS_REGISTERS_H
