//===- Expr.h - C++ expressions without side effects ----------------------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_EXPR_H
#define TILEWRIGHT_TARGET_ASCEND_EXPR_H

#include "tilewright/Support/LLVM.h"

#include "llvm/ADT/APFloat.h"

#include <string>

namespace tilewright::ascend {

/// How loosely an expression binds. C++ has more levels, but readers do not
/// remember them, so the rest share the last and always get parentheses.
enum class Level : uint8_t { Primary, Unary, Product, Sum, Comparison, Loose };

struct Expr {
  Expr() = default;
  Expr(std::string text, Level level = Level::Primary)
      : text(std::move(text)), level(level) {}
  Expr(const char *text) : text(text) {}

  /// The text, in parentheses if it binds more loosely than `loosest`.
  std::string within(Level loosest) const;
  bool is(int64_t value) const { return constant == value; }

  std::string text;
  Level level = Level::Primary;
  /// Set for an integer literal, whose C++ type may be as narrow as `int`.
  std::optional<int64_t> constant;
};

Expr integer(int64_t value);
/// A finite `float` or `double`, in the fewest digits that read back exactly.
Expr real(const APFloat &value);

Expr unary(StringRef sign, const Expr &operand);
Expr binary(const Expr &lhs, StringRef sign, const Expr &rhs);
Expr conditional(const Expr &condition, const Expr &yes, const Expr &no);
Expr castTo(StringRef type, const Expr &operand);
Expr subscript(const Expr &array, const Expr &index);
Expr callOf(const Twine &function, ArrayRef<Expr> arguments);
Expr member(const Expr &object, StringRef method,
            ArrayRef<Expr> arguments = {});
Expr braced(ArrayRef<Expr> items);
std::string commaSeparated(ArrayRef<Expr> items);

/// Arithmetic on 64-bit offsets and pointers, which folds constants.
Expr operator+(const Expr &lhs, const Expr &rhs);
Expr operator*(const Expr &lhs, const Expr &rhs);
/// The divisor must be positive.
Expr operator/(const Expr &lhs, int64_t divisor);
Expr operator%(const Expr &lhs, int64_t divisor);

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_EXPR_H
