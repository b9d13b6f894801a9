//===- ProgramOps.h - Programs of launches --------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_H
#define TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_H

#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright::tile {

/// A window of `rows` by `cols` elements that the host must describe to TMA,
/// which moves it in swizzled boxes that are 128 bytes wide. Prelude/Tma.cuh
/// says how one map serves every position and size of the window.
struct TensorMap {
  /// Positions among the kernel's parameters.
  unsigned pointer = 0;
  std::optional<unsigned> strideParameter;
  /// The stride in elements is this, times that parameter if there is one.
  int64_t strideFactor = 1;
  int64_t elementBytes = 0, boxRows = 0, rows = 0, cols = 0;

  bool operator==(const TensorMap &) const = default;
};

} // namespace tilewright::tile

#define GET_OP_FWD_DEFINES
#include "tilewright/Dialect/Tile/ProgramOps.h.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/ProgramOps.h.inc"

namespace tilewright::tile {

/// A program's grids, in order: each is a `tile.grid`, or a launch outside one.
SmallVector<Operation *> gridsOf(ProgramOp program);
/// Of a grid or a whole program.
SmallVector<LaunchOp> launchesOf(Operation *op);

/// The positions of the grids that one waits for, once they are ordered.
std::optional<ArrayRef<int64_t>> afterOf(Operation *grid);
void setAfter(Operation *grid, ArrayRef<int64_t> after);
/// The first origin of a grid's first launch, or zero.
int64_t originOf(Operation *grid);
/// Its label, or else its kernel's name.
StringRef labelOf(LaunchOp launch);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_PROGRAMOPS_H
