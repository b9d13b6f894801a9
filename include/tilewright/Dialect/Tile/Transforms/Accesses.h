//===- Accesses.h - Loads and stores of windows ---------------------------===//

#ifndef TILEWRIGHT_DIALECT_TILE_TRANSFORMS_ACCESSES_H
#define TILEWRIGHT_DIALECT_TILE_TRANSFORMS_ACCESSES_H

#include "tilewright/Analysis/Polynomial.h"
#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright::tile {

/// The operands of an op that starts with a `GlobalWindow`, by axis.
struct WindowAccess {
  static constexpr unsigned kOperands = 6;

  Operation *op;

  /// Nothing, unless `op` loads or stores a window that is not clipped. Those
  /// are the ones that can be moved or resized through the operands below.
  static std::optional<WindowAccess> of(Operation *op);

  Value base() const { return op->getOperand(0); }
  OpOperand &offset() const { return op->getOpOperand(1); }
  Value stride(unsigned axis) const { return op->getOperand(2 + axis); }
  OpOperand &valid(unsigned axis) const { return op->getOpOperand(4 + axis); }
  /// What is loaded or stored.
  Value tile() const { return cast<GlobalWindowOpInterface>(op).getTile(); }
  bool isStore() const { return writesGlobal(op); }
  int64_t extent(unsigned axis) const {
    return typeOf(tile()).getDimSize(axis);
  }
  /// What each iteration of the loop around it adds to the offset, if all add
  /// the same.
  std::optional<Polynomial> advance() const;
  /// Suppose that each iteration moves the window on by its extent along
  /// `axis`. Whether one row would then run into the next, or one column, so
  /// that two iterations touch one address.
  bool wrapsAlong(unsigned axis) const;
  int64_t bytes() const { return bytesOf(tile()); }
};

/// The operand that gives a load's, a store's or a mask's valid extent.
OpOperand &validOperand(Operation *op, unsigned axis);

/// A valid extent, without the bounds that the tile's own `extent` implies. For
/// 64 columns, `min(max(n - i, 0), 64)` gives `n - i`.
Polynomial unclamped(Value valid, int64_t extent);

/// Whether a short chain of ops leads to `value` from one that passes `test`.
bool dependsOn(Value value, function_ref<bool(Operation *)> test);

/// Whether `value` is `bound`, or the least of that and others.
bool isAtMost(Value value, const Polynomial &bound);

/// Whether a launch is known to have so many blocks that, if several share a
/// multiprocessor, they hide each other's waits.
bool hasManyBlocks(Operation *kernel);

/// The pointers through which an op, and those inside it, touch memory.
struct PointerUses {
  explicit PointerUses(Operation *op);

  bool conflictsWith(const PointerUses &other) const;

  llvm::SmallSetVector<Value, 4> read, written;
};

/// Whether no pointer is both read and written. If so, a kernel's reads allow
/// its parts to run in any order.
bool readsNothingThatItWrites(func::FuncOp function);

/// How often an op runs, with a guess for loops of unknown length.
double expectedRuns(Operation *op);

} // namespace tilewright::tile

#endif // TILEWRIGHT_DIALECT_TILE_TRANSFORMS_ACCESSES_H
