//===- Numbers.h - The vocabulary of scalar arithmetic --------------------===//

#ifndef TILEWRIGHT_SUPPORT_NUMBERS_H
#define TILEWRIGHT_SUPPORT_NUMBERS_H

#include <cstdint>

namespace tilewright {

/// What an elementwise op or a reduction applies.
enum class ScalarFunction : uint8_t {
  Copy,
  Abs,
  Neg,
  Relu,
  Exp,
  Log,
  Sqrt,
  Rsqrt,
  Recip,
  Add,
  Sub,
  Mul,
  Div,
  Max,
  Min,
  ExpDif,
  Pow,
  /// The result has the divisor's sign.
  Rem,
  /// The result has the dividend's sign.
  Fmod,
  /// `a > 0 ? a : a * b`.
  LeakyRelu,
  AddRelu,
  Not,
  And,
  Or,
  Xor,
  Shl,
  Shr,
  /// `a + b + c`.
  AddAdd,
  /// `a - b + c`.
  SubAdd
};

inline bool needsInteger(ScalarFunction function) {
  return function >= ScalarFunction::Not && function <= ScalarFunction::Shr;
}

/// Whether the function has no meaning for integers.
inline bool needsFloat(ScalarFunction function) {
  using enum ScalarFunction;
  return function == Exp || function == Log || function == Sqrt ||
         function == Rsqrt || function == ExpDif || function == LeakyRelu;
}

enum class Rounding : uint8_t {
  NearestEven,
  NearestAway,
  Down,
  Up,
  TowardZero,
  /// Toward zero, and then sets the last bit if anything was lost.
  Odd
};

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_NUMBERS_H
