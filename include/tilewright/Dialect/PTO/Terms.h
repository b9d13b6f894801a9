//===- Terms.h - Integers that may be known only at run time --------------===//
//
// An op states its rules once, as conditions on terms. The verifier refuses
// those that fold to false, and the emitter tests at run time those that do not
// fold.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_TERMS_H
#define TILEWRIGHT_DIALECT_PTO_TERMS_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#include <memory>

namespace tilewright::pto {

/// An integer expression. A comparison is 0 or 1. Each operator folds what
/// follows from its operands' ranges and known factors.
class Term {
public:
  enum Kind : uint8_t {
    Constant,
    /// An SSA value.
    Scalar,
    /// A handle's valid extent along `getDimension()`, 0 for rows.
    Valid,
    /// Of a view.
    Extent,
    Stride,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Minimum,
    Equal,
    Less,
    And,
    Or,
    Not
  };

  Term(int64_t value = 0) // NOLINT(*-explicit-*)
      : least(value), most(value), factor(std::abs(value)) {}
  static Term of(Value value);
  /// The valid extents that a handle has when `user` runs.
  static Term validRows(Value tile, Operation *user);
  static Term validCols(Value tile, Operation *user);
  static Term extent(Value view, unsigned dimension);
  static Term stride(Value view, unsigned dimension);

  std::optional<int64_t> getConstant() const {
    return kind == Constant ? std::optional(least) : std::nullopt;
  }
  bool is(int64_t value) const { return getConstant() == value; }
  /// Of a condition: whether it holds on every run, and whether on any.
  bool isCertain() const { return is(1); }
  bool isPossible() const { return !is(0); }

  Kind getKind() const { return kind; }
  /// What a leaf is a property of.
  Value getSubject() const { return subject; }
  unsigned getDimension() const { return dimension; }
  /// The SSA value that a leaf is known to equal, or null. A valid extent or a
  /// view's extent is 0 where that value is negative.
  Value getKnownValue() const { return known; }
  const Term &getLhs() const { return operands->first; }
  const Term &getRhs() const { return operands->second; }

  friend Term operator+(const Term &a, const Term &b);
  friend Term operator-(const Term &a, const Term &b);
  friend Term operator*(const Term &a, const Term &b);
  /// Both truncate, as in C++. The divisor must be positive.
  friend Term operator/(const Term &a, int64_t b);
  friend Term operator%(const Term &a, int64_t b);
  friend Term minimum(const Term &a, const Term &b);
  friend Term operator==(const Term &a, const Term &b);
  friend Term operator<(const Term &a, const Term &b);
  friend Term operator&&(const Term &a, const Term &b);
  friend Term operator||(const Term &a, const Term &b);
  friend Term operator!(const Term &a);

private:
  static Term leaf(Kind kind, Value subject, unsigned dimension,
                   OpFoldResult known);
  static Term valid(Value tile, Operation *user, unsigned dimension);
  static Term combine(Kind kind, const Term &a, const Term &b);
  /// The same term, given that it is in this range.
  Term within(int64_t low, int64_t high) const;
  bool isSameAs(const Term &other) const;

  Kind kind = Constant;
  unsigned dimension = 0;
  Value subject, known;
  /// For a valid extent that has no known value, the op that sees it, if
  /// another op may see another.
  Operation *user = nullptr;
  std::shared_ptr<const std::pair<Term, Term>> operands;
  int64_t least, most;
  /// It is a multiple of this.
  int64_t factor;
};

inline Term operator!=(const Term &a, const Term &b) { return !(a == b); }
inline Term operator>(const Term &a, const Term &b) { return b < a; }
inline Term operator<=(const Term &a, const Term &b) { return !(b < a); }
inline Term operator>=(const Term &a, const Term &b) { return !(a < b); }
/// Of a term that is not negative.
Term roundedUp(const Term &term, int64_t unit);

/// Something that a library routine demands.
struct Guard {
  Term holds;
  /// What the op expects, as in "expects `what`".
  std::string what;
};

/// Adds a guard, unless it is known to hold.
void require(SmallVectorImpl<Guard> &guards, const Term &condition,
             const Twine &what);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_TERMS_H
