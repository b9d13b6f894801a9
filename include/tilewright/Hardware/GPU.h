//===- GPU.h - What NVIDIA's GPUs offer -----------------------------------===//

#ifndef TILEWRIGHT_HARDWARE_GPU_H
#define TILEWRIGHT_HARDWARE_GPU_H

#include "tilewright/Hardware/Hardware.h"

namespace tilewright::hw {

inline constexpr int kWarpSize = 32;
/// The widest access that one thread can make.
inline constexpr int kVectorBytes = 16, kVectorBits = 8 * kVectorBytes;
/// The unit in which global memory is read and written.
inline constexpr int kSectorBytes = 32;
/// All the banks of shared memory, once round. Swizzling permutes lines of this
/// length, in a pattern that repeats after eight.
inline constexpr int kLineBytes = 128, kLineBits = 8 * kLineBytes,
                     kSwizzleAlignment = 8 * kLineBytes;
/// The threads that issue one `wgmma`, and its M and largest N.
inline constexpr int kWarpGroupSize = 128, kWarpGroupRows = 64,
                     kWarpGroupCols = 256;
/// The most rows in one TMA copy.
inline constexpr int kBoxRows = 256;
/// The rows of the boxes in which TMA loads a part of a tile of `rows`. A box
/// starts where the swizzling's pattern does. Low ones leave fewer lines to
/// pad, but each is an instruction.
constexpr int64_t edgeBoxRows(int64_t rows) {
  constexpr int64_t kLines = kSwizzleAlignment / kLineBytes;
  return rows % (2 * kLines)      ? rows
         : rows <= kWarpGroupRows ? kLines
                                  : 2 * kLines;
}
/// The registers of one multiprocessor.
inline constexpr int kRegisters = 65536;
/// The most threads in a block, and blocks in a grid.
inline constexpr int kBlockThreads = 1024, kGridBlocks = INT32_MAX;
/// The most threads that one multiprocessor runs at once, and blocks.
inline constexpr int kResidentThreads = 2048, kResidentBlocks = 32;
/// The most registers of one thread.
inline constexpr int kThreadRegisters = 255;
/// The most blocks that a cluster may have on any GPU that has clusters.
inline constexpr int kClusterBlocks = 8;

/// What the compiler uses beyond sm_80's instructions.
struct GPUFeatures {
  /// The Tensor Memory Accelerator, and the mbarriers that it signals.
  bool hasTMA = false;
  /// Programmatic dependent launch: a grid may start during another's tail.
  bool hasPDL = false;
  bool hasWgmma = false;
  /// The most blocks in a cluster, which can reach each other's shared memory.
  int64_t clusterBlocks = 1;
};
GPUFeatures featuresOf(Arch arch);

/// One tensor-core instruction: `D += A * B`, with A of m by k and B of k by n.
struct MmaInstruction {
  /// `Warp` is `mma.sync`, and `WarpGroup` is `wgmma`.
  enum Scope : uint8_t { Warp, WarpGroup } scope;
  /// MLIR's names for the types of A and B, and of D.
  std::string_view operand, accumulator;
  /// PTX's names for the same.
  std::string_view ptxOperand, ptxAccumulator;
  int operandBits;
  /// The N of `wgmma` is any multiple of `n` up to `kWarpGroupCols`.
  int m, n, k;
};
/// Null if there is none for operands of this type. Every GPU has those of a
/// warp, and `hasWgmma` says which have those of a warp group.
const MmaInstruction *findMma(MmaInstruction::Scope scope,
                              std::string_view operand);
/// Any of those for operands of this width, which all have one shape.
const MmaInstruction *findMma(MmaInstruction::Scope scope, int64_t operandBits);

/// An H100's rates, each per microsecond. They stand in for other GPUs too.
struct GPURates {
  /// A read of global memory by the whole chip, and by one multiprocessor.
  double chipBytes = 3.15e6, multiprocessorBytes = 1e5;
  /// One multiprocessor's tensor cores, on 16-bit operands.
  double multiprocessorFlops = 5.5e6;
  /// The microseconds for which a block waits for its first data.
  double latency = 1.5;
};
inline constexpr GPURates kGPURates;
inline constexpr int64_t kMultiprocessors = 132;

} // namespace tilewright::hw

#endif // TILEWRIGHT_HARDWARE_GPU_H
