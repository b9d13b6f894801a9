//===- Indices.h - Reads and bounds the index arithmetic of IR ------------===//
//
// Index arithmetic is taken not to wrap, and casts to 32 bits or more to lose
// nothing.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_INDICES_H
#define TILEWRIGHT_ANALYSIS_INDICES_H

#include "tilewright/Analysis/Polynomial.h"

#include <functional>

namespace tilewright {

/// How much a linear form has grown, from some earlier time to now.
struct Growth {
  /// What does not depend on the iterations between the two.
  Polynomial rest;
  int64_t perIteration = 0;
  /// The loop's step is not known, so `perIteration` is the least in size.
  bool orMore = false;
};

/// Turns values into polynomials, and bounds those. It remembers its answers,
/// so it must not outlive a change to the IR.
class Indices {
public:
  /// In `scf.for %i = %a to %b step 4`, the value `(%i + 1) * 2 + %i * %s` is:
  enum Reading : uint8_t {
    /// `2 i + 2 + i s`. Such a form can be built as IR again.
    AsWritten,
    /// `2 a + 8 n + 2 + p`, where `n` counts the loop's iterations and `p` is
    /// the product, left whole. Such a form is linear, so two iterations can be
    /// compared. It also sees through carried counters, exact divisions, and a
    /// minimum or maximum whose winner is known.
    ByIteration
  };
  /// The range of a value that the caller knows more about than the IR says,
  /// such as a block's number or a launch's scalar.
  using Given = std::function<std::optional<IndexRange>(Value)>;

  explicit Indices(Reading reading, Given given = nullptr)
      : reading(reading), given(std::move(given)) {}

  /// With a `modulus`, the form is only congruent to the value, which lets
  /// `ByIteration` see through remainders.
  Polynomial read(Value value, int64_t modulus = 0, int depth = kDepth);
  IndexRange range(const Polynomial &form, int depth = kDepth);
  IndexRange range(Value value, int depth = kDepth) {
    return range(read(value, 0, depth), depth);
  }

  /// `later - earlier`, both read `ByIteration`, where `loop` has repeated in
  /// between, and no loop around it has. With no loop, both are in one
  /// iteration of every loop.
  static Growth growth(const Polynomial &earlier, const Polynomial &later,
                       Operation *loop);

private:
  /// Values that are more ops away are left as unknowns, with no bounds.
  static constexpr int kDepth = 128;

  std::optional<Polynomial> expand(Value value, int64_t modulus, int depth);
  std::optional<Polynomial> expandCounter(BlockArgument counter,
                                          int64_t modulus, int depth);
  std::optional<Polynomial> expandNonlinear(Operation *op, int64_t modulus,
                                            int depth);
  IndexRange rangeOfIterations(Operation *loop, int depth);
  IndexRange rangeOfValue(Value value, int depth);

  Reading reading;
  Given given;
  DenseMap<std::pair<Value, int64_t>, Polynomial> forms;
  /// By an unknown's value, and whether it counts iterations.
  DenseMap<std::pair<Value, unsigned>, IndexRange> ranges;
};

/// Computes integer arithmetic from the values that `known` gives.
std::optional<int64_t>
evaluateIndex(Value value, function_ref<std::optional<int64_t>(Value)> known);

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_INDICES_H
