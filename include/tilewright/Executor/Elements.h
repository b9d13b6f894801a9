//===- Elements.h - Numbers, and their bytes in memory --------------------===//

#ifndef TILEWRIGHT_EXECUTOR_ELEMENTS_H
#define TILEWRIGHT_EXECUTOR_ELEMENTS_H

#include "tilewright/Support/LLVM.h"
#include "tilewright/Support/Numbers.h"

#include "mlir/IR/Types.h"

namespace tilewright::exec {

class SmallFloat;

/// A scalar of any type. Its type says which member counts: `integer` also
/// holds the bits of a float of 8 or 4 bits.
struct Number {
  int64_t integer = 0;
  double real = 0;
};

double roundToInteger(double value, Rounding rounding);

/// A type's arithmetic. Results are exact in `double`, and then rounded once.
class Element {
public:
  explicit Element(Type type);

  int64_t bytes() const { return (bits + 7) / 8; }
  bool isInteger() const { return kind == Signed || kind == Unsigned; }
  /// Such elements can be moved, but not computed with.
  bool isOpaque() const { return kind == Opaque; }
  /// Such elements are opaque, but can be converted. Of a pair of 4-bit floats,
  /// a conversion sees only the first.
  bool isSmallFloat() const { return format != nullptr; }
  bool isPair() const;

  Number load(const std::byte *address) const;
  void store(std::byte *address, Number number) const;
  /// The same, but a NaN keeps its sign, which the caller has chosen.
  void storeArgument(std::byte *address, Number number) const;
  /// Loads `count` adjacent floating-point elements.
  void loadFloats(const std::byte *address, int64_t count, float *out) const;

  /// The nearest value of this type; integers wrap.
  Number fit(Number number) const;
  /// The nearest value of a floating-point type that is not infinite.
  Number saturated(double value) const;
  /// Without `saturate`, integers narrower than 32 bits wrap, and 8-bit floats
  /// overflow to infinity, or to NaN if they have none.
  Number convertFrom(Element source, Number number,
                     Rounding rounding = Rounding::NearestEven,
                     bool saturate = false) const;
  Number apply(ScalarFunction function, Number a, Number b,
               Number c = {}) const;
  std::partial_ordering compare(Number a, Number b) const;
  Number lowest() const;
  Number highest() const;

private:
  double round(double value, Rounding rounding) const;
  int64_t applyToIntegers(ScalarFunction function, int64_t a, int64_t b) const;

  enum Kind : uint8_t { Signed, Unsigned, F16, BF16, F32, F64, Opaque } kind;
  unsigned bits;
  const SmallFloat *format;
};

} // namespace tilewright::exec

#endif // TILEWRIGHT_EXECUTOR_ELEMENTS_H
