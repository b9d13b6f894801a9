//===- CoreRaiser.h - Raises the ops of one core --------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_CORERAISER_H
#define TILEWRIGHT_TRANSFORMS_RAISE_CORERAISER_H

#include "Limits.h"
#include "TileMemory.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright::raising {

/// A pointer, a tensor view or a window of one.
struct GlobalView {
  Value base, offset;
  SmallVector<Value, 2> shape, strides;
};

/// The offsets, as i64, of a view's elements. Its last dimension gives the
/// columns, and all the others the rows. `rows` may be one column.
Value offsetsIn(const TileBuilder &make, const GlobalView &view, Value rows,
                Value cols);

inline bool isHandle(Value value) {
  return isa<pto::TileBufType>(value.getType());
}
inline Type elementOf(Value handle) {
  return pto::tileType(handle).getElementType();
}
inline Shape extentsOf(Value handle) {
  return {pto::tileType(handle).getRows(), pto::tileType(handle).getCols()};
}

/// Raises ops without regions, one at a time, and keeps the core's state.
class CoreRaiser {
public:
  CoreRaiser(const pto::KernelCore &core, ValueRange parameters,
             Variables &variables, OpBuilder &builder, bool clipsLoads);

  LogicalResult raise(Operation *op);
  int subBlock() const { return core.subBlock; }

  Value scalar(Value original) const { return scalars.lookup(original); }
  void setScalar(Value original, Value raised) {
    scalars.map(original, raised);
  }

  /// Control flow passes values through variables: `send` writes those of
  /// `targets` from `sources`, and `arrive` makes `values` stand for the
  /// variables of `targets`.
  LogicalResult send(Operation *op, ValueRange targets, ValueRange sources);
  void arrive(ValueRange values, ValueRange targets);

  /// All of a handle's tile, with anything outside its valid region.
  Value read(Value handle);
  /// Gives `tile` to the handle that a pop makes or takes.
  void receive(pto::FifoOpInterface pop, Value tile);
  RankedTensorType tensorType(Value handle) const;

private:
  /// The parts of a handle, or the one of a scalar, that are variables.
  enum Part : uint8_t { Rows, Cols, Scalar, FirstCondition };
  Variable variableOf(Value original, unsigned part);

  Value identity(pto::Identity which, Type type);
  LogicalResult raiseScalar(Operation *op);

  // Handles.
  LogicalResult raiseHandle(Operation *op);
  LogicalResult raiseView(WindowOpInterface op);
  void setValidShape(Value handle);
  Area valid(Value handle);
  /// Gives a handle bytes of its own, which hold `tile`.
  void bind(Value handle, Value tile);
  Value readAs(Value handle, Shape shape) {
    return make.resize(read(handle), shape);
  }
  /// A tile, or a scalar that is converted to `element` and repeated.
  Value readInput(Value input, Shape shape, Type element);
  void write(OpOperand &dst, Value tile, Area area);
  /// Writes the op's last operand.
  void write(Operation *op, Value tile, Area area) {
    write(op->getOpOperands().back(), tile, area);
  }

  // The families, a file each. They return false for an op of another.
  bool raiseElementwise(Operation *op);
  bool raiseGlobal(Operation *op);
  bool raiseIndexing(Operation *op);
  bool raiseMove(Operation *op);
  bool raiseReduction(Operation *op);
  bool raiseSelection(Operation *op);
  bool raiseSort(Operation *op);
  bool raiseStack(Operation *op);
  bool raiseTable(Operation *op);

  // Their parts.
  Value readVector(pto::ElementwiseOpInterface op, Shape shape);
  void raiseAddress(Operation *op);
  void raiseTransfer(Operation *op, Value window, Value handle);
  void raiseUnevenTransfer(Operation *op, const GlobalView &view, Value handle);
  Value readToStore(pto::TStoreOp store);
  LogicalResult raiseBlockGather(pto::TGatherBOp op);
  void raiseIndexedConcat(pto::TConcatIdxOp op);
  void raiseMatmul(pto::MatmulOpInterface op);
  Value readIndices(Value list, Shape shape, Area area, bool byRow);
  /// The offset of each element of a tile in a table, and whether it has one.
  template <typename Op, typename Mode>
  std::pair<Value, Value> findInTable(Op op, Value handle, Mode mode,
                                      bool lastOnly);

  pto::KernelCore core;
  Variables &variables;
  OpBuilder &builder;
  TileBuilder make;
  TileMemory memory;
  bool clipsLoads;
  IRMapping scalars;
  DenseMap<Value, GlobalView> views;
  DenseMap<Value, Bindings> handles;
  DenseMap<std::pair<Value, unsigned>, Variable> parts;
  /// The variables of each array and struct.
  DenseMap<Value, SmallVector<Variable, 1>> stack;
  /// By a mask that a comparison made: its truth values, and which are valid.
  DenseMap<Value, std::pair<Value, Area>> unpacked;
};

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_CORERAISER_H
