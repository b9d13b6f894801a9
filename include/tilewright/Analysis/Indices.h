//===- Indices.h - Index arithmetic, as linear forms ----------------------===//

#ifndef TILEWRIGHT_ANALYSIS_INDICES_H
#define TILEWRIGHT_ANALYSIS_INDICES_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Value.h"

namespace tilewright {

/// The integers from `low` to `high`. An end at `kUnbounded` is open.
struct IndexRange {
  static constexpr int64_t kUnbounded = int64_t(1) << 60;
  int64_t low = -kUnbounded, high = kUnbounded;

  IndexRange operator+(IndexRange other) const;
  IndexRange operator*(int64_t factor) const;
  /// The range of the lesser of two numbers, and that of the greater.
  IndexRange min(IndexRange other) const;
  IndexRange max(IndexRange other) const;
};

/// A constant plus multiples of unknowns.
struct Linear {
  struct Term {
    /// A value, or a loop, which stands for its iterations so far.
    llvm::PointerUnion<Value, Operation *> unknown;
    int64_t factor;
  };
  int64_t constant = 0;
  SmallVector<Term, 2> terms = {};

  /// The change from one iteration of `loop` to the next, of its own term.
  int64_t slopeIn(Operation *loop) const;
};

/// How much a form has grown, from some earlier time to now.
struct Growth {
  /// What does not depend on the iterations between the two.
  Linear rest;
  int64_t perIteration = 0;
  /// The loop's step is not known, so `perIteration` is the least in size.
  bool orMore = false;
};

/// Index arithmetic is taken not to wrap.
class Indices {
public:
  /// `isCount` tells values that are never negative.
  explicit Indices(bool (*isCount)(Value)) : isCount(isCount) {}

  /// With a `modulus`, the form is only congruent to the value.
  Linear linear(Value value, int64_t modulus = 0, int depth = 24);
  IndexRange range(const Linear &form, int depth = 24);

  /// `later - earlier`, where `loop` has repeated in between, and no loop
  /// around it has. With no loop, both are in one iteration of every loop.
  static Growth growth(const Linear &earlier, const Linear &later,
                       Operation *loop);

private:
  std::optional<Linear> expand(Value value, int64_t modulus, int depth);
  IndexRange rangeOfValue(Value value, int depth);

  bool (*isCount)(Value);
  DenseMap<std::pair<Value, int64_t>, Linear> forms;
  DenseMap<Value, IndexRange> ranges;
};

/// Computes integer arithmetic from the values that `known` gives.
std::optional<int64_t>
evaluateIndex(Value value, function_ref<std::optional<int64_t>(Value)> known);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_INDICES_H
