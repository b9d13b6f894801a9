//===- CoreRaiser.h - Raises the ops of one core --------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_RAISE_CORERAISER_H
#define TILEWRIGHT_TRANSFORMS_RAISE_CORERAISER_H

#include "TileMemory.h"
#include "tilewright/Dialect/PTO/Kernel.h"

#include "mlir/IR/IRMapping.h"

namespace tilewright::raising {

/// A pointer, a tensor view or a window of one.
struct GlobalView {
  Value base, offset;
  SmallVector<Value, 2> shape, strides;
};

/// Raises ops without regions, one at a time, and keeps the core's state.
class CoreRaiser {
public:
  CoreRaiser(const pto::KernelCore &core, ValueRange parameters,
             Variables &variables, OpBuilder &builder);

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
  /// Binds the result of a pop.
  void receive(Value handle, Value tile);
  RankedTensorType tensorType(Value handle) const;
  static LogicalResult unsupported(Operation *op, const Twine &why = {});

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
  /// The source as a tile of the shape of `like`.
  Value readAs(Value handle, ArrayRef<int64_t> shape);
  Value resize(Value tile, ArrayRef<int64_t> shape);
  void write(Operation *op, Value tile, Area area);

  // Global memory.
  LogicalResult raiseGlobal(Operation *op);
  LogicalResult raiseTransfer(Operation *op, Value window, Value handle);

  // Computation.
  LogicalResult raiseCompute(Operation *op);
  void raiseElementwise(pto::ElementwiseOpInterface op);
  void raiseReduction(pto::ReductionOpInterface op);
  void raiseMatmul(pto::MatmulOpInterface op);
  LogicalResult raiseMove(Operation *op);
  LogicalResult raiseIndexing(Operation *op);
  Value convert(Value value, Type from, Type to,
                Rounding rounding = Rounding::NearestEven,
                bool saturate = false);
  Value fill(RankedTensorType type, Attribute value);

  pto::KernelCore core;
  Variables &variables;
  OpBuilder &builder;
  tile::IndexBuilder index;
  TileMemory memory;
  IRMapping scalars;
  DenseMap<Value, GlobalView> views;
  DenseMap<Value, Places> handles;
  DenseMap<std::pair<Value, unsigned>, Variable> parts;
};

} // namespace tilewright::raising

#endif // TILEWRIGHT_TRANSFORMS_RAISE_CORERAISER_H
