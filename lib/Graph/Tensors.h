//===- Tensors.h - Each tensor's shape, layout and place ------------------===//

#ifndef TILEWRIGHT_GRAPH_TENSORS_H
#define TILEWRIGHT_GRAPH_TENSORS_H

#include "tilewright/Dialect/Graph/GraphDialect.h"
#include "tilewright/Graph/Index.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace tilewright::graph {

/// How a tensor lies in memory, if it is stored.
struct Storage {
  SmallVector<Index, 4> sizes, strides;
  Index offset;
  StringAttr place;

  Index address(ArrayRef<Index> position) const;
  /// One past the last element, unless there is none.
  Index end() const;
};

/// Evaluates an expression. It has no value if it divides without a `space`, or
/// if a product is too long.
std::optional<Index> evaluate(AffineExpr expression, ArrayRef<Index> dimensions,
                              ArrayRef<Index> symbols, Space *space = nullptr);

class Tensors {
public:
  /// Reports the first op that a graph may not hold.
  static FailureOr<Tensors> of(func::FuncOp function);

  const Storage &operator[](Value tensor) const { return storage.at(tensor); }
  /// An integer that follows from the graph's sizes.
  std::optional<Index> sizeOf(OpFoldResult value) const;
  ArrayRef<Index> loopsOf(Operation *op) const { return loops.at(op); }

  Value symbol(unsigned number) const { return arguments[number]; }
  /// What each size is known to equal, which is often just itself.
  ArrayRef<Index> symbols() const { return meanings; }
  /// The most that a size can be, or a guess if it has no bound.
  int64_t most(const Index &size, const Space *space = nullptr) const;
  bool isBounded(const Index &size) const;
  int64_t bytesOf(Value tensor) const;
  AffineMap mapOf(ArrayRef<Index> sizes, const Space *space = nullptr) const;

private:
  LogicalResult visit(func::FuncOp function);
  LogicalResult visit(Operation *op);
  LogicalResult findLoops(linalg::LinalgOp op);
  /// Those of the result of a scan, a sort or a bucket sum.
  SmallVector<Index> orderedSizes(Operation *op) const;
  /// Holds each of its operands to the sizes of the others.
  LogicalResult equateSizes(AttendOp op);
  FailureOr<SmallVector<Index>> inferSizes(OpResult result);
  FailureOr<SmallVector<Index>> sizesOf(ArrayRef<OpFoldResult> values,
                                        Operation *op) const;
  LogicalResult declare(Value tensor, Attribute layout, Attribute place);
  /// Notes that two sizes are equal.
  LogicalResult equate(const Index &a, const Index &b, Operation *op);

  MLIRContext *context = nullptr;
  SmallVector<Value> arguments;
  SmallVector<Index> meanings;
  SmallVector<std::optional<int64_t>> bounds;
  bool hasLearnt = false;
  DenseMap<Value, Storage> storage;
  DenseMap<Value, Index> scalars;
  DenseMap<Operation *, SmallVector<Index>> loops;
};

int64_t bytesOf(Type element);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_TENSORS_H
