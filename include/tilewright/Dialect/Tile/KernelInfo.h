//===- KernelInfo.h - What is known and decided about a kernel ------------===//
//
// Each struct is the value of one attribute of a kernel or of a parameter. A
// pass reads one with `of`, changes it, and writes it back with `attachTo`.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_KERNELINFO_H
#define TILEWRIGHT_DIALECT_TILE_KERNELINFO_H

#include "tilewright/Heuristics/Layout.h"
#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Value.h"

namespace tilewright::tile {

/// What every launch of a kernel guarantees.
struct Guarantees {
  static constexpr StringLiteral kName = "tile.guarantees";
  static Guarantees of(Operation *kernel);
  void attachTo(Operation *kernel) const;
  bool operator==(const Guarantees &) const = default;

  /// The blocks of the grid that it is part of, before its work is split. Zero
  /// if they are not known.
  int64_t blocks = 0;
  /// An argument that is written overlaps another.
  bool aliased = false;
  /// A loop loads rows that do not start at multiples of 16 bytes.
  bool unaligned = false;
  /// No thread reads what another writes to global memory.
  bool disjoint = false;
  /// It is launched with PDL, and so may start before the launch that it
  /// follows has ended.
  bool pdl = false;
  /// Each pointer that it is given is a multiple of 16 bytes.
  bool alignedPointers = false;
};

/// What a scheduler or the passes have chosen for a kernel.
struct Config {
  static constexpr StringLiteral kName = "tile.config";
  static Config of(Operation *kernel);
  void attachTo(Operation *kernel) const;
  bool operator==(const Config &) const = default;

  /// A scheduler chose its tiles and steps, and the passes keep them.
  bool scheduled = false;
  /// The threads in a block, other than producer warps. Zero until chosen.
  int64_t threads = 0;
  /// If given, each tile's layout follows from it.
  std::optional<ThreadGrid> grid = {};
  /// The blocks whose registers must fit in one multiprocessor, or zero to
  /// leave that to the CUDA compiler.
  int64_t residents = 1;
  /// If positive, the most slots in a ring. A block still reserves enough
  /// shared memory that no more than `residents` fit in a multiprocessor.
  int64_t slots = 0;
  /// The blocks that stand for each given one.
  int64_t parts = 1;
  /// Which of the ways to split it is wanted, counting from the best by the
  /// model, and how many are worth trying.
  int64_t choice = 0, choices = 1;
  /// Its loops load into registers one iteration ahead.
  bool prefetch = false;
  /// Its matmuls are made by warp groups.
  bool wgmma = false;
  /// Its f32 matmuls may drop all but TF32's bits of their operands.
  bool tf32 = false;
  /// If positive, a launch starts at most so many blocks, and each has a loop
  /// over its share of the `tile.num_blocks`.
  int64_t persistent = 0;
  /// The neighbouring blocks that form a cluster.
  int64_t cluster = 1;
  /// A whole cluster stands for one of the kernel's blocks, as with Triton's
  /// `num_ctas`. Its `threads` are numbered through the cluster, a barrier
  /// waits for them all, and each write to shared memory goes to every block.
  /// Only the emitter and the launch see the difference.
  bool spansCluster = false;

  /// The hardware's blocks for each of the kernel's.
  int64_t span() const { return spansCluster ? cluster : 1; }
};

/// What a pointer parameter is for.
struct Role {
  static constexpr StringLiteral kName = "tile.role";
  static Role of(Value parameter);
  void attachTo(Value parameter) const;
  bool operator==(const Role &) const = default;

  /// No launch of the program writes what it points to.
  bool constant = false;
  /// If positive, a pass has added it, and it needs these bytes for each block.
  int64_t scratch = 0;
  /// That scratch holds counters, which are zero before and after each launch.
  bool counter = false;
};

// NOLINTBEGIN(*-naming): LLVM looks these up by name.
llvm::hash_code hash_value(const Guarantees &guarantees);
llvm::hash_code hash_value(const Config &config);
llvm::hash_code hash_value(const Role &role);
// NOLINTEND(*-naming)

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_KERNELINFO_H
