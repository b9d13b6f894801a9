//===- Division.h - Which core does what ----------------------------------===//
//
// The cube core does the matmuls. It also loads the operands that come straight
// from memory, and stores the sums that go straight there. The vector cores do
// all the rest, and the two of a block take half of the rows each if they can.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLACE_DIVISION_H
#define TILEWRIGHT_TRANSFORMS_PLACE_DIVISION_H

#include "tilewright/Dialect/PTO/PTODialect.h"
#include "tilewright/Dialect/Tile/Transforms/Dimensions.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"

namespace tilewright::placing {

/// Says that Ascend cannot do `op` with open tiles.
LogicalResult refuse(Operation *op, const Twine &why);

/// Rewrites a raised kernel in the ops and types that Ascend's cores have.
LogicalResult expand(func::FuncOp function);

/// Whether a count is evidently above zero, as what is left of a loop is.
bool isPositive(Value count);

/// What a mask pads with, if the hardware can do that.
pto::Pad padOf(tile::MaskOp mask);

/// The mask that makes a tile, if it pads so, and only along that axis.
tile::MaskOp maskAlong(Value tile, unsigned axis, pto::Pad pad);

/// Whether a loop's argument starts as zero, and only matmuls add to it.
bool isRunningSum(BlockArgument argument);
/// Whether the cube core holds a value, in `acc`.
bool isInAcc(Value value);

/// A matmul's operands, less the masks that only say how much of K counts.
struct Factors {
  std::array<Value, 2> tiles;
  /// K is at most each of these.
  SmallVector<Value, 2> depths;
};
Factors factorsOf(tile::DotOp dot);

/// A value that passes from one kind of core to the other, in its own FIFO.
struct Crossing {
  int32_t id;
  bool toVector;
};

class Division {
public:
  explicit Division(func::FuncOp function);

  /// Whether the cube core loads an operand by itself, and if so with which op.
  tile::LoadOp loadOf(Value operand) const;
  /// The sums that the cube core stores by itself, if it does.
  Value sumsOf(tile::StoreOp store) const;
  /// The axis along which each vector core takes half of a tile.
  std::optional<unsigned> halvedAxisOf(Value tile) const;
  bool isHalved() const { return halved.has_value(); }
  /// Whether the kernel both loads and stores through a pointer.
  bool isUpdated(Value pointer) const;

  func::FuncOp function;
  bool hasMatmuls = false;
  llvm::MapVector<Value, Crossing> crossings;

private:
  bool staysOnCube(OpOperand &use) const;
  bool canHalve(unsigned dimension) const;

  tile::Dimensions dimensions;
  std::optional<unsigned> halved;
  bool cubeStores = true;
};

} // namespace tilewright::placing

#endif // TILEWRIGHT_TRANSFORMS_PLACE_DIVISION_H
