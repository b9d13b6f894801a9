//===- Staging.h - Tiles in shared memory ---------------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_STAGING_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_STAGING_H

#include "tilewright/Analysis/DataFlow.h"
#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tilewright::tile {

/// A tile that has been put in shared memory.
struct Staged {
  Value buffer;
  ViewAttr view;
};

/// Makes room for a tile, row by row, so that eight rows at one column lie in
/// different banks. Tensor cores will read it in fragments of `fragmentLines`
/// lines, unless that is zero.
///
/// A matmul operand whose rows are a multiple of 128 bytes is cut into swizzled
/// panels of that width, as TMA and `wgmma` want: 64x128 halves become two
/// panels of 64x64. So is every operand of `wgmma`, whose last panel may be
/// partly unused. Other rows are padded to an odd number of 16-byte units.
Staged allocateFor(OpBuilder &builder, Location loc, Value tile,
                   int64_t fragmentLines = 0);

/// Makes room for a tile that is written along its rows, and read down its
/// columns, both in runs of `run`. Each run of rows starts in the next banks.
Staged allocateForTranspose(OpBuilder &builder, Location loc, Value tile,
                            int64_t run);

/// How much shared memory a function's buffers hold, for as long as it stays as
/// it is.
class SharedUsage {
public:
  explicit SharedUsage(func::FuncOp function);

  /// The most that other buffers than those of some copies hold at any point of
  /// `loop`, or of the function if that is null.
  int64_t peakIn(Operation *loop, ArrayRef<CopyAsyncOp> apartFrom) const;

private:
  /// Adds a buffer's size, times `sign`, wherever it is live from `first` on.
  void add(unsigned buffer, int sign, int64_t first,
           MutableArrayRef<int64_t> sums) const;

  MemoryTrace trace;
  DataFlow flow;
  /// The live bytes at each tick, which is `DataFlow`'s unit of time.
  std::vector<int64_t> bytes;
};

/// Removes a copy and its wait, and makes its readers use `slot`.
void replaceCopy(CopyAsyncOp copy, Value slot);

/// Starts the copy that does the work of `load`, just before it.
Staged startCopy(LoadOp load, int64_t fragmentLines = 0);

/// The first op after `start`, in its block, that needs a copy into `buffer` to
/// be complete: one that uses the buffer, or that may overwrite the source.
Operation *firstToNeed(Operation *start, Value buffer);

/// Whether a tile will lie in shared memory with its columns along the lines.
/// A right operand is then K-major.
bool isTransposed(Value tile);

/// Whether a kernel's matmuls are thin and compute their left operands, and it
/// has a warp for each 16 rows. `mma.sync` can then take those from registers.
bool suitsWarpRows(func::FuncOp function, int64_t mostCols = kMostWarpCols);

/// Whether a left operand is better left in registers, where it is
/// computed. One that is the same in each iteration of a loop is not: ptxas
/// takes its registers for other values after the first.
bool staysInRegisters(DotOp dot);

/// Whether an op is no control flow, or a branch that only loads and computes
/// in registers, as that around a mask does.
bool isStraight(Operation *op);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_STAGING_H
