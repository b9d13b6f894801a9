//===- Tracer.h - Follows an element back to what it is made of -----------===//

#ifndef TILEWRIGHT_GRAPH_TRACER_H
#define TILEWRIGHT_GRAPH_TRACER_H

#include "Nest.h"

#include <map>

namespace tilewright::graph {

/// Adds nodes to a nest. It looks through free ops and those of the segment,
/// and loads the rest.
class Tracer {
public:
  /// A tensor that is no view, and the position in it, in row-major order.
  struct Visit {
    Value tensor;
    Index flat;
  };

  Tracer(Nest &nest, ArrayRef<Operation *> ops)
      : nest(nest), tensors(*nest.tensors), members(llvm::from_range, ops) {}

  NodeId element(Value tensor, ArrayRef<Index> position,
                 const Guard &guard = {});
  /// Defines a reduction's result. Without that, it is loaded.
  void reduce(OpResult result, ArrayRef<Index> loops, Variables reduced);
  /// The same for a scan, a sort or a bucket sum. A scan reads its operand at
  /// the result's `position`. The others have `inner` there, along their axis.
  void order(Operation *op, ArrayRef<Index> position, const Index &inner);
  void attend(AttendOp op, ArrayRef<Index> position, const Index &key);
  unsigned bufferOf(Value tensor);
  /// Where in `base` an element of `part` lies, if that is only a view of it.
  /// An index from data is checked, and gives some address of `base`
  /// regardless.
  std::optional<Index> addressOf(Value part, ArrayRef<Index> position,
                                 Value base);

  ArrayRef<Visit> accesses() const { return seen; }
  /// Where a reduction's result was needed, other than where it is made.
  ArrayRef<Index> strays() const { return misplaced; }
  /// If so, the nodes mean nothing.
  bool isTooLarge() const { return stepsLeft < 0; }

private:
  /// One iteration of a linalg op.
  struct Frame {
    linalg::LinalgOp op;
    ArrayRef<Index> loops;
    const Guard &guard;
    DenseMap<Value, NodeId> values = DenseMap<Value, NodeId>();
  };
  using Key = Node::Key;

  NodeId compute(OpResult result, ArrayRef<Index> position, const Guard &guard);
  NodeId concatenate(Operation *op, ArrayRef<Index> position,
                     const Guard &guard);
  NodeId load(Value tensor, ArrayRef<Index> position, const Guard &guard);
  NodeId scalar(Value value, Frame &frame);
  NodeId operandOf(OpOperand &operand, Frame &frame);
  void check(NodeId condition, StringRef message, const Guard &guard);
  /// Checks what the body asserts, whether or not a result depends on it.
  void checkAssertions(Frame &frame);
  NodeId sumBucket(BucketSumOp op, Node sum, ArrayRef<Index> position,
                   const Index &inner);
  NodeId gather(Operation *extract, Frame &frame);
  std::optional<Index> indexOf(Value value, Frame &frame, int depth = 16);

  NodeId intern(Node node);
  NodeId constant(TypedAttr value);
  NodeId number(const Index &value);
  NodeId less(NodeId a, NodeId b);
  /// Converts between a float and the type that it is folded in.
  NodeId convertFloat(NodeId value, Type type);
  NodeId inside(const Guard &guard);
  NodeId apply(Operation *op, ArrayRef<NodeId> operands);
  template <typename Op>
  NodeId apply(Type type, ArrayRef<NodeId> operands);

  Nest &nest;
  const Tensors &tensors;
  llvm::SmallPtrSet<Operation *, 16> members;
  std::map<Key, NodeId> elements, interned;
  DenseMap<Value, std::pair<Index, NodeId>> reductions;
  SmallVector<Visit> seen;
  SmallVector<Index> misplaced;
  /// This bounds the depth of the recursion too.
  int stepsLeft = 4096;
};

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_TRACER_H
