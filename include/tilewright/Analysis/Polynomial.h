//===- Polynomial.h - Polynomials over SSA values -------------------------===//

#ifndef TILEWRIGHT_ANALYSIS_POLYNOMIAL_H
#define TILEWRIGHT_ANALYSIS_POLYNOMIAL_H

#include "tilewright/Algebra/Polynomial.h"
#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Builders.h"

namespace tilewright {

using algebra::IndexRange;

/// An integer of the IR that is not taken apart any further, such as a
/// parameter, a loaded value or a remainder.
struct Unknown {
  Value value;
  /// It stands for the iterations so far of the loop whose induction variable
  /// `value` is.
  bool countsIterations = false;
  /// It stands for what `value` was at an earlier time, such as in another
  /// iteration, and so does not cancel against what that is now.
  bool isEarlier = false;

  static Unknown iterationsOf(Operation *loop);
  /// The op in whose region it is defined.
  Operation *scope() const;
  /// Two copies of one pure expression are the same unknown.
  bool operator==(const Unknown &other) const;
};

extern template class algebra::Polynomial<Unknown>;

/// The algebra's polynomial, with a way from IR and a way back.
class Polynomial : public algebra::Polynomial<Unknown> {
  using Base = algebra::Polynomial<Unknown>;

public:
  using Base::Base;
  Polynomial(Base form) : Base(std::move(form)) {}
  /// Multiplies out the sums and products that compute `value`. It is short for
  /// `Indices(Indices::AsWritten).read(value)`.
  static Polynomial of(Value value);

  Polynomial operator+(const Polynomial &b) const { return Base::operator+(b); }
  Polynomial operator-(const Polynomial &b) const { return Base::operator-(b); }
  Polynomial operator*(const Polynomial &b) const { return Base::operator*(b); }

  /// `rest` and `slope`, if this is `rest + slope * variable`.
  std::optional<std::pair<Polynomial, Polynomial>> along(Value variable) const;
  /// Whether no unknown is defined inside `op`.
  bool isOutside(Operation *op) const;
  /// The same form at an earlier time, since which the unknowns that `changes`
  /// picks may have changed.
  Polynomial earlier(function_ref<bool(Unknown)> changes) const;

  /// Writes ops that compute it, as an `index`. Its unknowns must be plain
  /// values, as those of `of` are.
  Value build(OpBuilder &builder, Location loc) const;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_POLYNOMIAL_H
