//===- Rules.h - The vocabulary of the verifiers --------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_RULES_H
#define TILEWRIGHT_DIALECT_PTO_RULES_H

#include "OpSupport.h"

namespace tilewright::pto {

/// A set of element types. Integers count by their width alone.
using Kinds = unsigned;
inline constexpr Kinds kI8 = 1, kI16 = 2, kI32 = 4, kI64 = 8, kF16 = 16,
                       kBF16 = 32, kF32 = 64, kF8 = 128, kF4 = 256;
inline constexpr Kinds kIntegers = kI8 | kI16 | kI32 | kI64;
inline constexpr Kinds kReals = kF16 | kF32;
inline constexpr Kinds kBasic = kReals | kI16 | kI32;
inline constexpr Kinds kNarrowNumbers = kBasic | kI8 | kBF16;
inline constexpr Kinds kNumbers = kNarrowNumbers | kI64;
inline constexpr Kinds kStorable = kNumbers | kF8 | kF4;

/// Zero for a type that no target computes with.
Kinds kindOf(Type type);

/// The op's `tmp`, if the target uses it only on a3 and is a3.
template <typename Op>
Value tmpOnA3(Op op) {
  return isA3(op) ? op.getTmp() : Value();
}

/// A chain of checks on one op, of which the first that fails is reported. A
/// `role` is what the message calls an operand. An absent operand passes.
class Rules {
public:
  explicit Rules(Operation *op) : op(op) {}
  // NOLINTNEXTLINE(*-explicit-*)
  operator LogicalResult() const { return failure(broken); }

  template <typename... Parts>
  Rules &expect(bool condition, Parts &&...message) {
    if (!broken && !condition) {
      (op->emitOpError() << ... << std::forward<Parts>(message));
      broken = true;
    }
    return *this;
  }

  Rules &onlyOn(hw::Arch arch);
  Rules &space(Value tile, StringRef role, ArrayRef<AddressSpace> spaces);
  /// Each is in `vec`, and all have one element type.
  Rules &vectors(ArrayRef<Value> tiles);
  /// For a tile, a view or a pointer.
  Rules &elements(Value value, StringRef role, Kinds kinds);
  Rules &elements(Value value, StringRef role, Kinds onA3, Kinds onA5);
  Rules &sameElements(Value value, StringRef role, Value other,
                      StringRef otherRole);
  Rules &rowMajor(Value tile, StringRef role);
  /// The tile's valid shape, where its type gives it, is this.
  Rules &validShape(Value tile, StringRef role, int64_t rows, int64_t cols);
  /// The two valid shapes are equal where both types give them.
  Rules &sameValidShape(Value tile, StringRef role, Value other,
                        StringRef otherRole);
  /// The tile's valid shape may be at least this.
  Rules &covers(Value tile, StringRef role, int64_t rows, int64_t cols);
  /// An extent of 0 in the tile's type goes with another: 0x0 means "skip".
  Rules &fullOrEmpty(Value tile, StringRef role);
  /// `tmp` is in `vec`, and has as many bytes as `needed`.
  Rules &holds(Value tmp, TileBufType needed);
  /// Each region that the op touches, where static, is in its tile.
  Rules &regionsFit();
  /// Every extent of the view is positive, and static unless `mayBeDynamic`.
  Rules &extents(Value view, StringRef role, bool mayBeDynamic);

private:
  Operation *op;
  bool broken = false;
};

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_RULES_H
