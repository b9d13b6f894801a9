//===- Expr.cpp - C++ expressions without side effects --------------------===//

#include "Expr.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/Twine.h"

#include <charconv>

namespace tilewright::ascend {

std::string Expr::within(Level loosest) const {
  return level > loosest ? "(" + text + ")" : text;
}

Expr integer(int64_t value) {
  // The lowest value's magnitude is not an `int64_t`.
  Expr result = value == std::numeric_limits<int64_t>::min()
                    ? Expr(std::to_string(value + 1) + " - 1", Level::Sum)
                    : Expr(std::to_string(value),
                           value < 0 ? Level::Unary : Level::Primary);
  result.constant = value;
  return result;
}

Expr real(const APFloat &value) {
  bool isDouble = &value.getSemantics() == &APFloat::IEEEdouble();
  std::array<char, 32> digits;
  char *first = digits.data(), *last = first + digits.size();
  std::string text(
      first, isDouble ? std::to_chars(first, last, value.convertToDouble()).ptr
                      : std::to_chars(first, last, value.convertToFloat()).ptr);
  if (text.find_first_of(".e") == std::string::npos)
    text += ".0";
  return {isDouble ? text : text + "f",
          value.isNegative() ? Level::Unary : Level::Primary};
}

Expr unary(StringRef sign, const Expr &operand) {
  return {sign.str() + operand.within(Level::Primary), Level::Unary};
}

Expr binary(const Expr &lhs, StringRef sign, const Expr &rhs) {
  struct Binding {
    Level result, lhs, rhs;
  };
  using enum Level;
  auto binding =
      llvm::StringSwitch<Binding>(sign)
          .Cases({"*", "/", "%"}, {Product, Product, Unary})
          .Cases({"+", "-"}, {Sum, Sum, Product})
          .Cases({"==", "!=", "<", "<=", ">", ">="}, {Comparison, Sum, Sum})
          .Cases({"&&", "||"}, {Loose, Comparison, Comparison})
          .Default({Loose, Unary, Unary});
  return {lhs.within(binding.lhs) + " " + sign.str() + " " +
              rhs.within(binding.rhs),
          binding.result};
}

Expr conditional(const Expr &condition, const Expr &yes, const Expr &no) {
  return {condition.within(Level::Comparison) + " ? " +
              yes.within(Level::Comparison) + " : " +
              no.within(Level::Comparison),
          Level::Loose};
}

// `T(x)` would be shorter, but turns `Tile t(T(x));` into a function.
Expr castTo(StringRef type, const Expr &operand) {
  return {"(" + type.str() + ")" + operand.within(Level::Unary), Level::Unary};
}

Expr subscript(const Expr &array, const Expr &index) {
  return array.within(Level::Primary) + "[" + index.text + "]";
}

Expr callOf(const Twine &function, ArrayRef<Expr> arguments) {
  return function.str() + "(" + commaSeparated(arguments) + ")";
}

Expr member(const Expr &object, StringRef method, ArrayRef<Expr> arguments) {
  return callOf(object.within(Level::Primary) + "." + method, arguments);
}

Expr braced(ArrayRef<Expr> items) { return "{" + commaSeparated(items) + "}"; }

std::string commaSeparated(ArrayRef<Expr> items) {
  std::string text;
  for (const Expr &item : items)
    text.append(text.empty() ? "" : ", ").append(item.text);
  return text;
}

Expr operator+(const Expr &lhs, const Expr &rhs) {
  if (lhs.constant && rhs.constant)
    return integer(uint64_t(*lhs.constant) + uint64_t(*rhs.constant));
  return lhs.is(0) ? rhs : rhs.is(0) ? lhs : binary(lhs, "+", rhs);
}

Expr operator*(const Expr &lhs, const Expr &rhs) {
  if (lhs.constant && rhs.constant)
    return integer(uint64_t(*lhs.constant) * uint64_t(*rhs.constant));
  if (lhs.is(0) || rhs.is(0))
    return integer(0);
  return lhs.is(1) ? rhs : rhs.is(1) ? lhs : binary(lhs, "*", rhs);
}

Expr operator/(const Expr &lhs, int64_t divisor) {
  if (lhs.constant)
    return integer(*lhs.constant / divisor);
  return divisor == 1 ? lhs : binary(lhs, "/", integer(divisor));
}

Expr operator%(const Expr &lhs, int64_t divisor) {
  if (lhs.constant || divisor == 1)
    return integer(lhs.constant.value_or(0) % divisor);
  return binary(lhs, "%", integer(divisor));
}

} // namespace tilewright::ascend
