//===- Segment.h - Whether some ops can be one kernel, and how ------------===//

#ifndef TILEWRIGHT_GRAPH_SEGMENT_H
#define TILEWRIGHT_GRAPH_SEGMENT_H

#include "Schedule.h"
#include "tilewright/Graph/Passes.h"

namespace tilewright::graph {

struct Segment {
  Nest nest;
  NestSchedule schedule;
  StringAttr place;
  Machine machine;
};

/// What is known of a graph before it is cut.
class Graph {
public:
  static FailureOr<Graph> of(func::FuncOp function, const Machines &machines,
                             const Machine &otherwise);

  const Tensors &tensors() const { return *known; }
  /// The ops that are computed, in order.
  ArrayRef<Operation *> ops() const { return computed; }
  ArrayRef<Value> sources(Operation *op) const { return sourcesByOp.at(op); }
  /// Those that have `value` as a source, and the function's return.
  ArrayRef<Operation *> readers(Value value) const;
  /// Whether an opaque op reads it, or it is returned.
  bool isSeenByHost(Value tensor) const;

  /// The results of some ops that others need.
  SmallVector<Value> storedBy(ArrayRef<Operation *> ops) const;

  /// `ops` are in order, and none is opaque. The one place where a fusion is
  /// found legal, whichever scheduler takes it.
  Refusable<Segment> fuse(ArrayRef<Operation *> ops) const {
    return fuse(ops, storedBy(ops));
  }
  /// The same, if others needed only `stored`.
  Refusable<Segment> fuse(ArrayRef<Operation *> ops,
                          ArrayRef<Value> stored) const;

private:
  const char *checkPlacement(ArrayRef<Operation *> ops) const;
  const char *checkBoundaries(ArrayRef<Operation *> ops) const;
  StringAttr placeOf(Operation *op) const;

  std::unique_ptr<Tensors> known;
  Machines machines;
  Machine otherwise;
  SmallVector<Operation *> computed;
  DenseMap<Operation *, SmallVector<Value>> sourcesByOp;
  DenseMap<Value, SmallVector<Operation *>> readersByValue;
};

/// The segment that an op has been given, or -1.
int64_t segmentOf(Operation *op);

/// An update is safe if the thread that writes an element is its only reader.
bool isSafe(const Store &update, const Nest &nest,
            const NestSchedule &schedule);

/// Makes the segment of that number store its results over operands that are
/// not needed after it, where it can. Gives the operand for each such result.
DenseMap<Value, Value> workInPlace(const Graph &graph, Segment &segment,
                                   int64_t number);

/// Marks the pointwise ops that their readers in other segments had better
/// compute again than load. Returns whether it did, in which case `graph` is
/// out of date.
bool repeatProducers(const Graph &graph,
                     ArrayRef<SmallVector<Operation *>> segments);

/// Normalises and visits each graph of a module, up to the first failure.
/// `visit` may add functions. Places that `machines` lacks have `arch`.
LogicalResult
forEachGraph(ModuleOp module, StringRef arch, const Machines &machines,
             function_ref<LogicalResult(func::FuncOp, const Graph &)> visit);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_SEGMENT_H
