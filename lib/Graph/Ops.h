//===- Ops.h - What part each op plays in a graph -------------------------===//

#ifndef TILEWRIGHT_GRAPH_OPS_H
#define TILEWRIGHT_GRAPH_OPS_H

#include "tilewright/Dialect/Graph/GraphDialect.h"
#include "tilewright/Dialect/Tile/TileDialect.h"

#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright::graph {

/// Brings a graph to the form that the rest of this library expects. It names
/// each dynamic size of an argument, and removes dead ops.
LogicalResult normalise(func::FuncOp function);

/// Whether a tensor may have such elements.
bool isSupported(Type element);

/// Refuses an op that a graph may not hold.
LogicalResult check(Operation *op);

/// Whether an op only gives another shape to, or a part of, its first operand.
bool isView(Operation *op);

/// Whether a tensor only lists the sizes of a reshape.
bool isShape(Value tensor);

/// The tensors whose memory an op writes in place.
SmallVector<Value, 1> overwrittenBy(Operation *op);

/// On an op that the segmenter has made free.
inline constexpr StringLiteral kRepeatedAttrName = "graph.repeated";

/// Whether an op costs so little that each reader repeats it. Such are views,
/// fills, widening casts, and all that makes a scalar.
bool isFree(Operation *op);

/// Whether an op is in some segment. A free one is if its result must exist.
bool isComputed(Operation *op);

bool isReduction(Operation *op);

/// Whether it is a scan, a sort or a bucket sum.
bool isOrdered(Operation *op);
/// The axis along which such an op works.
unsigned axisOf(Operation *op);

/// Whether a reader can compute any one element of an op's result by itself.
inline bool isPointwise(Operation *op) {
  return !isReduction(op) && !isOrdered(op) && !isa<AttendOp>(op);
}

/// The last step of a reduction's body.
struct Fold {
  Operation *op;
  Value term;
  tile::Combiner combiner;
};
std::optional<Fold> matchFold(linalg::LinalgOp op, unsigned result);

/// The values whose elements an op reads.
SmallVector<Value> inputsOf(Operation *op);

/// The same, but looking through free ops, which are added to `passed`. An
/// opaque op looks through none.
llvm::SmallSetVector<Value, 4>
sourcesOf(Operation *op, llvm::SetVector<Operation *> *passed = nullptr);

/// The sources of one value: itself, unless a free op makes it.
llvm::SmallSetVector<Value, 4> sourcesOf(Value value);

/// Whether `tensor` is `argument`, or may be a view of it that was made
/// outside.
bool mayAlias(Value tensor, Value argument);

/// What the graph's author calls an op.
std::string nameOf(Operation *op);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_OPS_H
