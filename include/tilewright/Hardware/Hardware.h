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

enum class Arch : uint8_t { A3, A5, SM80, SM86, SM89, SM90, SM100, SM120 };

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

/// Ascend's unit of on-chip addressing, and what one vector instruction
/// repeats.
inline constexpr int64_t kBlockBytes = 32, kRepeatBytes = 256;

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
  bool isGPU() const { return memory(Space::Shared).capacity > 0; }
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

const Target &getTarget(Arch arch);
/// For messages: the names that `parseArch` takes, and those of the GPUs alone.
inline constexpr const char *kArchNames =
    "a2, a3, a5, sm_80, sm_86, sm_89, sm_90, sm_100 or sm_120";
inline constexpr const char *kGPUNames =
    "sm_80, sm_86, sm_89, sm_90, sm_100 or sm_120";
/// It also takes sm_90a, which is nvcc's name for sm_90.
std::optional<Arch> parseArch(std::string_view name);

/// The alignment of a tile, which is the same on every architecture.
int64_t tileAlignment(Space space);
std::string_view spaceName(Space space);
std::optional<Space> parseSpace(std::string_view name);

} // namespace tilewright::hw

#endif // TILEWRIGHT_HARDWARE_HARDWARE_H
