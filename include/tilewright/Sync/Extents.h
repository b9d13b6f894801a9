//===- Extents.h - How far a pointer parameter reaches --------------------===//

#ifndef TILEWRIGHT_SYNC_EXTENTS_H
#define TILEWRIGHT_SYNC_EXTENTS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Value.h"

namespace tilewright::sync {

/// A run of elements that a function may touch through a pointer parameter.
struct Span {
  /// Their sum is the distance of its first element from the parameter.
  SmallVector<Value, 1> offsets;
  /// The `make_tensor_view` that starts there, or null for one element.
  Operation *view = nullptr;
};

/// Works out what can be known of a function's accesses before it starts.
/// Indices are taken to stay inside their views, and strides not to be
/// negative.
class Extents {
public:
  /// Whose accesses are wanted. For a launch, the block's index is a range.
  enum Runner : uint8_t { OneCore, WholeLaunch };
  /// What is known of an integer: nothing, bounds, or its value.
  enum Knowledge : uint8_t { Unknown, Bounded, Fixed };

  explicit Extents(Runner runner) : runner(runner) {}

  /// Spans with bounded offsets that hold all the parameter's accesses, if
  /// there are such.
  std::optional<SmallVector<Span, 1>> spansOf(BlockArgument parameter);
  Knowledge knowledgeOf(Value value, int depth = 0);

private:
  Knowledge deduce(Value value, int depth);

  Runner runner;
  DenseMap<Value, Knowledge> knowledge;
};

} // namespace tilewright::sync

#endif // TILEWRIGHT_SYNC_EXTENTS_H
