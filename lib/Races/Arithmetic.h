//===- Arithmetic.h - Computes on registers, through the CPU target -------===//

#ifndef TILEWRIGHT_RACES_ARITHMETIC_H
#define TILEWRIGHT_RACES_ARITHMETIC_H

#include "tilewright/Target/CPU/Routine.h"

namespace tilewright::races {

/// Elements of any type, each in the low bytes of a word whose rest is zero.
using Words = SmallVector<uint64_t, 2>;

/// The checker has no arithmetic of its own. It wraps an op in a function that
/// loads the operands and stores the results, and has the CPU target run that.
class Arithmetic {
public:
  /// A row-major matrix.
  struct Input {
    RankedTensorType type;
    ArrayRef<uint64_t> words;

    static Input row(Type element, ArrayRef<uint64_t> words) {
      return {RankedTensorType::get({1, std::ssize(words)}, element), words};
    }
  };
  using Build = function_ref<SmallVector<Value>(OpBuilder &, ValueRange)>;

  /// The values that `build` makes of tiles that hold `inputs`. For one `op`
  /// and size of the first input, it must always build the same.
  FailureOr<SmallVector<Words, 1>> compute(Operation *op,
                                           ArrayRef<Input> inputs, Build build);
  /// Applies an elementwise op, on scalars or tiles, to each position of
  /// `operands`. They are all of one length.
  FailureOr<SmallVector<Words, 1>>
  applyToEach(Operation *op, ArrayRef<ArrayRef<uint64_t>> operands);

private:
  struct Compiled {
    OwningOpRef<func::FuncOp> function;
    std::optional<cpu::Routine> routine;
    SmallVector<int64_t, 1> resultSizes;
  };
  static Compiled compile(Location loc, ArrayRef<Input> inputs, Build build);

  DenseMap<std::pair<Operation *, size_t>, Compiled> compiled;
};

} // namespace tilewright::races

#endif // TILEWRIGHT_RACES_ARITHMETIC_H
