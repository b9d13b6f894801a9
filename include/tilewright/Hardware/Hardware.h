//===- Hardware.h - What each architecture offers -------------------------===//
//
// No capacity, alignment or rate appears anywhere else in the compiler.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_HARDWARE_HARDWARE_H
#define TILEWRIGHT_HARDWARE_HARDWARE_H

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilewright::hw {

enum class Arch : uint8_t { A3, A5, SM80, SM90 };

/// The on-chip memories: the seven that the format names, the GPU's one, and
/// a5's two for the scales of microscaled products.
enum class Space : uint8_t {
  Vec,
  Mat,
  Left,
  Right,
  Acc,
  Bias,
  Scaling,
  Shared,
  LeftScales,
  RightScales
};
inline constexpr unsigned kNumSpaces = 10;

struct Memory {
  /// Zero if the architecture lacks this space.
  int64_t capacity = 0;
  int64_t alignment = 1;
};

struct Target {
  Arch arch;
  std::string_view name;
  std::array<Memory, kNumSpaces> memories;
  /// The bytes of `vec` that some library routines overwrite unannounced.
  int64_t hiddenScratchOffset = 0;
  int64_t hiddenScratchSize = 0;

  const Memory &memory(Space space) const {
    return memories[static_cast<unsigned>(space)];
  }
  bool isGPU() const { return arch == Arch::SM80 || arch == Arch::SM90; }
};

/// The alignment of a `reserve_buffer`'s base.
inline constexpr int64_t kReserveAlignment = 256;
/// The vector cores that are paired with one cube core.
inline constexpr int kVectorCoresPerCube = 2;

/// The flags from each pipe to each other one.
inline constexpr int kEventIds = 8;
/// Those that the vendor leaves to kernels. The system keeps the last two.
inline constexpr int kDefaultEventIds = 6;
/// The flags between the cores of a block. A FIFO takes two for each direction.
inline constexpr int kCrossCoreFlags = 16;
inline constexpr int kWarpSize = 32;
/// The widest access that one GPU thread can make.
inline constexpr int kVectorBytes = 16;
/// The unit in which the GPU reads and writes global memory.
inline constexpr int kSectorBytes = 32;
/// All the banks of shared memory, once round. Swizzling permutes lines of this
/// length, in a pattern that repeats after eight.
inline constexpr int kLineBytes = 128, kSwizzleAlignment = 8 * kLineBytes;
/// The threads that issue one `wgmma`, and its rows and most columns.
inline constexpr int kWarpGroupSize = 128, kWarpGroupRows = 64,
                     kWarpGroupCols = 256;
/// The most rows in one bulk tensor copy.
inline constexpr int kBoxRows = 256;
/// The registers of one multiprocessor.
inline constexpr int kRegisters = 65536;
/// The most threads in a block, and blocks in a grid.
inline constexpr int kBlockThreads = 1024, kGridBlocks = INT32_MAX;

const Target &getTarget(Arch arch);
/// Accepts a2, a3, a5, sm_80, sm_90 and sm_90a.
std::optional<Arch> parseArch(std::string_view name);

/// The alignment of a tile, which is the same on every architecture.
int64_t tileAlignment(Space space);
std::string_view spaceName(Space space);
std::optional<Space> parseSpace(std::string_view name);

} // namespace tilewright::hw

#endif // TILEWRIGHT_HARDWARE_HARDWARE_H
