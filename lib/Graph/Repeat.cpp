//===- Repeat.cpp - Computes a tensor again where it is read --------------===//
//
// Merging gives each op one kernel. That is not enough for `x + bias` that
// three kernels each read a third of, or for a softmax's last step that a
// kernel over other axes reads. Such ops are repeated in each reader, as views
// are, wherever the model says that this is faster than a store and its loads.
//
//===----------------------------------------------------------------------===//

#include "Segment.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace tilewright::graph {
namespace {

constexpr size_t kMostRepeated = 32, kMostReaders = 8;
/// A smaller gain is not worth segmenting the graph again.
constexpr double kLeastGain = 0.05;

using Ops = llvm::SmallSetVector<Operation *, 16>;

/// The ops that make a tensor from `inputs`, all in one segment.
struct Slice {
  Ops ops;
  llvm::SmallSetVector<Value, 8> inputs;
};

class Repeater {
public:
  Repeater(const Graph &graph, ArrayRef<SmallVector<Operation *>> segments);

  /// The ops to repeat.
  Ops run();

private:
  bool canRepeat(Operation *op) const;
  /// It stops at what is stored anyway.
  Slice sliceOf(Value tensor, ArrayRef<Value> stored) const;
  /// None if they have no kernel, or the model has no time for it.
  std::optional<double> timeOf(ArrayRef<Operation *> ops,
                               ArrayRef<Value> stored) const;
  bool isWorthRepeating(Value tensor, const Slice &slice,
                        ArrayRef<Value> stored) const;

  const Graph &graph;
  ArrayRef<SmallVector<Operation *>> segments;
  DenseMap<Operation *, size_t> segmentOf;
  SmallVector<Value> overwritten;
};

Repeater::Repeater(const Graph &graph,
                   ArrayRef<SmallVector<Operation *>> segments)
    : graph(graph), segments(segments) {
  for (auto [number, ops] : llvm::enumerate(segments))
    for (Operation *op : ops) {
      segmentOf[op] = number;
      overwritten.append(overwrittenBy(op));
    }
}

bool Repeater::canRepeat(Operation *op) const {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured && !isReduction(op) && !isFree(op) &&
         op->getNumResults() == 1 && !op->hasAttr(kKeptAttrName) &&
         !op->hasAttr(kPartialAttrName) && !op->hasAttr(kApartAttrName) &&
         llvm::none_of(*structured.getBlock(),
                       llvm::IsaPred<cf::AssertOp, tensor::ExtractOp>) &&
         // A later reader would find the new contents.
         llvm::none_of(graph.sources(op), [&](Value source) {
           return llvm::any_of(
               overwritten, [&](Value each) { return mayAlias(source, each); });
         });
}

Slice Repeater::sliceOf(Value tensor, ArrayRef<Value> stored) const {
  Slice slice;
  slice.ops.insert(tensor.getDefiningOp());
  for (size_t i = 0; i < slice.ops.size(); ++i)
    for (Value source : graph.sources(slice.ops[i])) {
      Operation *maker = source.getDefiningOp();
      // What is smaller, such as a row's scale, is cheaper to load.
      bool isAsLarge =
          graph.tensors().most(product(graph.tensors()[source].sizes)) >=
          graph.tensors().most(product(graph.tensors()[tensor].sizes));
      if (maker && segmentOf.lookup(maker) == segmentOf.lookup(slice.ops[0]) &&
          isAsLarge && !llvm::is_contained(stored, source) && canRepeat(maker))
        slice.ops.insert(maker);
      else
        slice.inputs.insert(source);
    }
  return slice;
}

std::optional<double> Repeater::timeOf(ArrayRef<Operation *> ops,
                                       ArrayRef<Value> stored) const {
  if (stored.empty() && llvm::none_of(ops, llvm::IsaPred<UpdateOp>))
    return 0;
  Refusable<Segment> segment = graph.fuse(ops, stored);
  if (!segment || segment->schedule.tiling.microseconds == 0)
    return std::nullopt;
  return segment->schedule.tiling.microseconds;
}

bool Repeater::isWorthRepeating(Value tensor, const Slice &slice,
                                ArrayRef<Value> stored) const {
  size_t own = segmentOf.at(slice.ops[0]);
  llvm::SmallSetVector<size_t, 4> readers;
  llvm::SmallSetVector<Value, 8> left(llvm::from_range, stored);
  if (llvm::none_of(graph.readers(tensor),
                    llvm::IsaPred<OpaqueOp, func::ReturnOp>))
    left.remove(tensor);
  for (Operation *reader : graph.readers(tensor))
    if (!isa<OpaqueOp, func::ReturnOp>(reader) && segmentOf.at(reader) != own)
      readers.insert(segmentOf.at(reader));
  if (readers.empty() || readers.size() > kMostReaders)
    return false;
  for (Value input : slice.inputs)
    if (Operation *maker = input.getDefiningOp();
        maker && segmentOf.lookup(maker) == own)
      left.insert(input);

  double before = 0, after = 0;
  auto add = [](double &total, std::optional<double> time) {
    total += time.value_or(0);
    return time.has_value();
  };
  for (size_t reader : readers) {
    SmallVector<Value> results = graph.storedBy(segments[reader]);
    auto ops = llvm::to_vector(
        llvm::concat<Operation *const>(slice.ops, segments[reader]));
    llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
    if (!add(after, timeOf(ops, results)) ||
        !add(before, timeOf(segments[reader], results)))
      return false;
  }
  return add(before, timeOf(segments[own], stored)) &&
         add(after, timeOf(segments[own], left.getArrayRef())) &&
         after < (1 - kLeastGain) * before;
}

Ops Repeater::run() {
  // Each choice is made alone, so none may build on another's result.
  Ops repeated;
  for (ArrayRef<Operation *> ops : segments) {
    if (isa<OpaqueOp>(ops[0]))
      continue;
    SmallVector<Value> stored = graph.storedBy(ops);
    for (Value tensor : stored) {
      if (!canRepeat(tensor.getDefiningOp()))
        continue;
      Slice slice = sliceOf(tensor, stored);
      if (slice.ops.size() <= kMostRepeated &&
          llvm::none_of(slice.inputs,
                        [&](Value input) {
                          return repeated.contains(input.getDefiningOp());
                        }) &&
          isWorthRepeating(tensor, slice, stored))
        repeated.insert_range(slice.ops);
    }
  }
  return repeated;
}

} // namespace

bool repeatProducers(const Graph &graph,
                     ArrayRef<SmallVector<Operation *>> segments) {
  Ops repeated = Repeater(graph, segments).run();
  for (Operation *op : repeated)
    op->setDiscardableAttr(kRepeatedAttrName, UnitAttr::get(op->getContext()));
  return !repeated.empty();
}

} // namespace tilewright::graph
