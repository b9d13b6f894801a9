//===- SmallFloat.h - Floats of 8 and 4 bits ------------------------------===//

#ifndef TILEWRIGHT_EXECUTOR_SMALLFLOAT_H
#define TILEWRIGHT_EXECUTOR_SMALLFLOAT_H

#include "tilewright/Support/LLVM.h"
#include "tilewright/Support/Numbers.h"

#include "mlir/IR/Types.h"

#include <vector>

namespace tilewright::exec {

/// A format that has so few values that a table can list them. A code is the
/// bits of one value.
class SmallFloat {
public:
  /// The format of a type, or of each half of a pair. Null for other types.
  static const SmallFloat *of(Type type);

  /// Whether two values share a byte, with the first in the low bits.
  bool comesInPairs() const { return values.size() == 16; }
  double decode(uint8_t code) const { return values[code % values.size()]; }
  /// A value that is too large becomes the largest if `saturate` is set, or if
  /// the format has neither infinity nor NaN.
  uint8_t encode(double value, Rounding rounding, bool saturate) const;

private:
  /// `beyond` is the value that would follow the largest if the exponent were
  /// wider. With `tiesAway`, the format has no other rounding.
  SmallFloat(std::vector<double> values, double beyond, bool tiesAway = false);

  /// The value of each code.
  std::vector<double> values;
  /// The codes of the finite values that are not negative, in ascending order.
  std::vector<uint8_t> ladder;
  double beyond;
  bool tiesAway;
  /// Zero if the format has no sign.
  uint8_t signBit = 0;
  std::optional<uint8_t> infinity, notANumber;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_SMALLFLOAT_H
