//===- Index.h - Positions and sizes, as polynomials ----------------------===//
//
// The algebra's polynomials, over a graph's symbolic sizes and the indices of a
// nest of loops. A quotient is an atom, and a remainder is `x - x / n * n`. So
// the indices that a reshape takes apart join again, by plain addition,
// wherever the strides allow: `(x / 6) * 6 + (x - x / 6 * 6)` is `x`.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_GRAPH_INDEX_H
#define TILEWRIGHT_GRAPH_INDEX_H

#include "tilewright/Algebra/Polynomial.h"
#include "tilewright/Support/LLVM.h"

#include "mlir/IR/AffineExpr.h"

#include <vector>

namespace tilewright::graph {

/// An unknown integer.
struct Atom {
  enum Kind : uint8_t {
    /// A size of the graph, which is not negative.
    Symbol,
    /// A loop's index.
    Variable,
    /// One index over another, rounded down.
    Quotient,
    /// An index that is loaded from a tensor, as in a gather.
    Datum
  };
  Kind kind;
  unsigned number;

  auto operator<=>(const Atom &) const = default;
};

using Index = algebra::Polynomial<Atom>;

/// The terms and atoms to which input may make a product grow.
constexpr size_t kLongestIndex = 4096;

/// Whether `a * b` is short enough to write out. Each product in a chain may
/// square the length.
bool hasShortProduct(const Index &a, const Index &b);
/// The product of all, which is 1 if there are none.
Index product(ArrayRef<Index> factors);
/// The offset of a position in a row-major tensor of these sizes.
Index flatten(ArrayRef<Index> position, ArrayRef<Index> sizes);

/// A set of variables, one bit each.
using Variables = uint64_t;
inline Variables only(unsigned variable) { return Variables(1) << variable; }
inline Variables setOf(std::optional<unsigned> variable) {
  return variable ? only(*variable) : 0;
}
/// The one variable of a set, if it is not empty.
inline std::optional<unsigned> variableIn(Variables variables) {
  return variables ? std::optional<unsigned>(std::countr_zero(variables))
                   : std::nullopt;
}
SmallVector<unsigned> listOf(Variables variables);
inline Atom variableAtom(unsigned number) { return {Atom::Variable, number}; }

/// The iteration space of a nest of loops: each variable's extent, and what the
/// other atoms of its indices stand for.
class Space {
public:
  static constexpr size_t kMostVariables = 60;

  struct Quotient {
    Index dividend, divisor;
    /// The divisions that computing it takes, if none is shared.
    int64_t cost = 1;
  };
  struct Datum {
    /// The node of the nest that computes it.
    unsigned node;
    /// It is below this, and not negative.
    Index extent;
    /// The variables that it depends on.
    Variables variables;
  };

  /// A new loop index, from 0 to `extent` - 1. For an extent of one it is just
  /// 0.
  Index addVariable(const Index &extent);
  /// A variable that takes only the value 0, for a tile's axis that is padded.
  unsigned addUnitVariable();
  bool hasRoomForVariable() const { return extents.size() < kMostVariables; }
  Index addDatum(const Datum &datum);

  Variables variables() const { return live; }
  const Index &extent(unsigned variable) const { return extents[variable]; }
  /// The product of their extents.
  Index volume(Variables variables) const;
  /// The index that counts through these variables in row-major order.
  Index flat(Variables variables) const;
  const Quotient &quotient(Atom atom) const { return quotients[atom.number]; }
  int64_t mostCost() const;
  /// A quotient cost too much to keep. If so, the indices mean nothing.
  bool isTooCostly() const { return hasDroppedQuotient; }
  const Datum &datum(Atom atom) const { return data[atom.number]; }

  /// Visits each atom of `index`, and those inside its quotients too.
  void forEachAtom(const Index &index, function_ref<void(Atom)> visit) const;
  Variables variablesOf(const Index &index) const;
  /// Whether `0 <= index < extent` can be shown.
  bool isWithin(const Index &index, const Index &extent) const;

  /// Rounds down. Dividing by zero gives zero.
  Index divide(const Index &dividend, const Index &divisor);
  Index divideUp(const Index &dividend, int64_t divisor) {
    return divide(dividend + (divisor - 1), divisor);
  }
  /// The inverse of `flatten`.
  SmallVector<Index> unflatten(const Index &flat, ArrayRef<Index> sizes);
  /// The variables over which `flat` takes each value from 0 to `volume` - 1
  /// just once, if it does. With `i < 4` and `j < 6`, `i + 4 j` does so for 24,
  /// and so does `3 - i + 4 j`, but `i + j` does not.
  std::optional<Variables> countsOver(const Index &flat,
                                      const Index &volume) const;

  /// Splits a variable in two, if that helps to remove a quotient from `index`,
  /// and rewrites `users` to match. With `x < 24`, `x / 6` becomes `a`, where
  /// `x = 6 a + b`. Those that are `whole` are never split.
  bool splitFor(const Index &index, ArrayRef<Index *> users,
                Variables whole = 0);
  /// Collapses two loops into one: `inner` then counts through `outer` too,
  /// whose uses must become zero.
  void join(unsigned outer, unsigned inner);
  void remove(Variables variables) { live &= ~variables; }
  /// Gives each datum's node its new number.
  void renumberData(ArrayRef<unsigned> numbers);

private:
  Index substitute(const Index &index, Atom atom, const Index &value);

  Variables live = 0;
  bool hasDroppedQuotient = false;
  std::vector<Index> extents;
  std::vector<Quotient> quotients;
  std::vector<Datum> data;
};

/// Quotients are looked up in `space`.
AffineExpr toAffine(const Index &index, MLIRContext *context,
                    const Space *space = nullptr);

} // namespace tilewright::graph

extern template class tilewright::algebra::Polynomial<tilewright::graph::Atom>;

#endif // TILEWRIGHT_GRAPH_INDEX_H
