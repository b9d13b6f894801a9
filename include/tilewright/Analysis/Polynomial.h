//===- Polynomial.h - Index arithmetic, with products ---------------------===//

#ifndef TILEWRIGHT_ANALYSIS_POLYNOMIAL_H
#define TILEWRIGHT_ANALYSIS_POLYNOMIAL_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Builders.h"

namespace tilewright {

/// A sum of multiples of products of values. Unlike `Linear`, it can say that
/// an offset is an index times a stride that is not constant, and it can be
/// turned back into IR. Casts between integers are taken to lose nothing.
class Polynomial {
public:
  struct Term {
    int64_t coefficient;
    SmallVector<Value, 2> factors = {};
  };

  Polynomial(int64_t constant = 0) { add({constant}); }
  static Polynomial of(Value value);

  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator*(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const {
    return *this + other * -1;
  }
  bool operator==(const Polynomial &other) const {
    return (*this - other).sum.empty();
  }

  ArrayRef<Term> terms() const { return sum; }
  std::optional<int64_t> constant() const;
  bool isMultipleOf(int64_t divisor) const;
  /// `rest` and `slope`, if this is `rest + slope * variable`.
  std::optional<std::pair<Polynomial, Polynomial>> along(Value variable) const;
  /// Whether no factor is defined inside `op`.
  bool isOutside(Operation *op) const;

  /// An index.
  Value build(OpBuilder &builder, Location loc) const;

private:
  static Polynomial expand(Value value, int &opsLeft);
  void add(Term term);

  SmallVector<Term, 3> sum;
};

} // namespace tilewright

#endif // TILEWRIGHT_ANALYSIS_POLYNOMIAL_H
