//===- Polynomial.h - Index arithmetic, as polynomials --------------------===//
//
// Every offset, stride and size in the compiler is a polynomial with integer
// coefficients. Its unknowns are called atoms, and the client says what they
// are: SSA values in `Analysis/Indices.h`, loop indices and symbolic sizes in
// `Graph/Index.h`. Unlike an affine expression, it may multiply two unknowns:
//
//   (row + 1) * stride + col  =  row * stride + stride + col
//
// has three terms, its `slope(row)` is `stride`, and subtracting
// `row * stride + col` leaves `stride`, whatever the unknowns are.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_ALGEBRA_POLYNOMIAL_H
#define TILEWRIGHT_ALGEBRA_POLYNOMIAL_H

#include "tilewright/Algebra/IndexRange.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <bit>
#include <compare>

namespace tilewright::algebra {

/// A sum of multiples of products of atoms, with like terms collected.
///
/// An `Atom` needs `==`. If it has `<=>` too, terms are sorted, by falling
/// degree and then by atoms, so equal polynomials are written alike. SSA values
/// have no order that is the same on every run, so without `<=>`, terms and
/// atoms stay in the order in which they first appeared.
template <typename Atom>
class Polynomial {
  static constexpr bool kIsSorted = std::three_way_comparable<Atom>;

public:
  struct Term {
    /// An atom appears once for each power. The constant term has none.
    llvm::SmallVector<Atom, 2> atoms;
    int64_t coefficient = 1;
  };

  Polynomial(int64_t constant = 0) { add({{}, constant}); }
  Polynomial(Atom atom) { add({{atom}}); }

  Polynomial operator+(const Polynomial &other) const;
  Polynomial operator*(const Polynomial &other) const;
  Polynomial operator-(const Polynomial &other) const {
    return *this + other * -1;
  }
  bool operator==(const Polynomial &other) const;
  /// Some total order, for maps.
  std::strong_ordering operator<=>(const Polynomial &other) const
    requires kIsSorted;

  /// None has a coefficient of zero.
  llvm::ArrayRef<Term> terms() const { return sum; }
  /// Its value, if it has no atoms.
  std::optional<int64_t> constant() const;
  int64_t constantTerm() const;
  /// Whether a coefficient overflowed. The value is then still right modulo
  /// 2^64, but the terms say nothing about its size.
  bool hasWrapped() const { return wrapped; }
  bool hasNoNegativeTerm() const {
    return llvm::all_of(sum, [](const Term &t) { return t.coefficient > 0; });
  }
  /// Whether `divisor` divides every coefficient.
  bool isMultipleOf(int64_t divisor) const {
    return withoutMultiplesOf(divisor).sum.empty();
  }
  /// Leaves out the terms that are zero modulo `modulus`.
  Polynomial withoutMultiplesOf(int64_t modulus) const;
  /// The largest power of two, up to `limit`, that always divides it.
  int64_t alignment(int64_t limit) const;
  /// What multiplies `atom`: `3 * y + 1` for `x`, in `3 * x * y + x + y`.
  Polynomial slope(Atom atom) const;
  /// Puts a polynomial in the place of each atom.
  Polynomial replace(llvm::function_ref<Polynomial(Atom)> replacement) const;
  /// Bounds it, given the bounds of each atom.
  IndexRange range(llvm::function_ref<IndexRange(Atom)> rangeOfAtom) const;
  /// A quotient and a rest, by long division. The rest may be of any size:
  /// `8 * x + y + 9` by 4 gives `2 * x + 2` and `y + 1`.
  std::pair<Polynomial, Polynomial> dividedBy(const Polynomial &divisor) const;

private:
  static std::strong_ordering compareAtoms(const Term &a, const Term &b)
    requires kIsSorted
  {
    if (a.atoms.size() != b.atoms.size())
      return b.atoms.size() <=> a.atoms.size();
    return std::lexicographical_compare_three_way(
        a.atoms.begin(), a.atoms.end(), b.atoms.begin(), b.atoms.end());
  }
  static bool areAlike(const Term &a, const Term &b) {
    return std::ranges::is_permutation(a.atoms, b.atoms);
  }
  void add(Term term);

  llvm::SmallVector<Term, 2> sum;
  bool wrapped = false;
};

template <typename Atom>
void Polynomial<Atom>::add(Term term) {
  if (term.coefficient == 0)
    return;
  Term *like = nullptr;
  if constexpr (kIsSorted) {
    llvm::sort(term.atoms);
    like = llvm::partition_point(
        sum, [&](const Term &other) { return compareAtoms(other, term) < 0; });
  } else {
    like = llvm::find_if(
        sum, [&](const Term &other) { return areAlike(other, term); });
  }
  if (like == sum.end() || (kIsSorted && like->atoms != term.atoms)) {
    sum.insert(like, std::move(term));
    return;
  }
  wrapped |= llvm::AddOverflow(like->coefficient, term.coefficient,
                               like->coefficient) != 0;
  if (like->coefficient == 0)
    sum.erase(like);
}

template <typename Atom>
Polynomial<Atom> Polynomial<Atom>::operator+(const Polynomial &other) const {
  Polynomial result = *this;
  result.wrapped |= other.wrapped;
  for (const Term &term : other.sum)
    result.add(term);
  return result;
}

template <typename Atom>
Polynomial<Atom> Polynomial<Atom>::operator*(const Polynomial &other) const {
  Polynomial result;
  result.wrapped = wrapped || other.wrapped;
  for (const Term &a : sum)
    for (const Term &b : other.sum) {
      Term term = a;
      term.atoms.append(b.atoms);
      result.wrapped |= llvm::MulOverflow(a.coefficient, b.coefficient,
                                          term.coefficient) != 0;
      result.add(std::move(term));
    }
  return result;
}

template <typename Atom>
bool Polynomial<Atom>::operator==(const Polynomial &other) const {
  if (wrapped != other.wrapped || sum.size() != other.sum.size())
    return false;
  if constexpr (kIsSorted)
    return (*this <=> other) == 0;
  else
    return (*this - other).sum.empty();
}

template <typename Atom>
std::strong_ordering
Polynomial<Atom>::operator<=>(const Polynomial &other) const
  requires kIsSorted
{
  return std::lexicographical_compare_three_way(
      sum.begin(), sum.end(), other.sum.begin(), other.sum.end(),
      [](const Term &a, const Term &b) {
        std::strong_ordering order = compareAtoms(a, b);
        return order != 0 ? order : a.coefficient <=> b.coefficient;
      });
}

template <typename Atom>
std::optional<int64_t> Polynomial<Atom>::constant() const {
  if (sum.empty() || (sum.size() == 1 && sum[0].atoms.empty()))
    return constantTerm();
  return std::nullopt;
}

template <typename Atom>
int64_t Polynomial<Atom>::constantTerm() const {
  for (const Term &term : llvm::reverse(sum))
    if (term.atoms.empty())
      return term.coefficient;
  return 0;
}

template <typename Atom>
Polynomial<Atom> Polynomial<Atom>::withoutMultiplesOf(int64_t modulus) const {
  Polynomial result = *this;
  llvm::erase_if(result.sum, [&](const Term &term) {
    return term.coefficient % modulus == 0;
  });
  return result;
}

template <typename Atom>
int64_t Polynomial<Atom>::alignment(int64_t limit) const {
  uint64_t all = limit;
  for (const Term &term : sum)
    all |= static_cast<uint64_t>(term.coefficient);
  return int64_t(1) << std::countr_zero(all);
}

template <typename Atom>
Polynomial<Atom> Polynomial<Atom>::slope(Atom atom) const {
  Polynomial result;
  for (const Term &term : sum)
    if (const Atom *found = llvm::find(term.atoms, atom);
        found != term.atoms.end()) {
      Term rest = term;
      rest.atoms.erase(rest.atoms.begin() + (found - term.atoms.begin()));
      result.add(std::move(rest));
    }
  return result;
}

template <typename Atom>
Polynomial<Atom> Polynomial<Atom>::replace(
    llvm::function_ref<Polynomial(Atom)> replacement) const {
  Polynomial result;
  result.wrapped = wrapped;
  for (const Term &term : sum) {
    Polynomial part = term.coefficient;
    for (Atom atom : term.atoms)
      part = part * replacement(atom);
    result = result + part;
  }
  return result;
}

template <typename Atom>
IndexRange Polynomial<Atom>::range(
    llvm::function_ref<IndexRange(Atom)> rangeOfAtom) const {
  if (wrapped)
    return {};
  IndexRange total = {0, 0};
  for (const Term &term : sum) {
    IndexRange part = IndexRange::exactly(term.coefficient);
    for (Atom atom : term.atoms)
      part = part * rangeOfAtom(atom);
    total = total + part;
  }
  return total;
}

template <typename Atom>
std::pair<Polynomial<Atom>, Polynomial<Atom>>
Polynomial<Atom>::dividedBy(const Polynomial &divisor) const {
  Polynomial quotient, rest = *this;
  // Without an order, only a divisor of one term has a leading term.
  if (divisor.sum.empty() || divisor.sum[0].coefficient < 0 ||
      (!kIsSorted && divisor.sum.size() > 1))
    return {quotient, rest};
  const Term &lead = divisor.sum[0];
  // Each step leaves only lower terms in place of the one that it takes.
  for (size_t i = 0; i < rest.sum.size();) {
    Term part = rest.sum[i];
    bool divides =
        (part.atoms.empty() || part.coefficient % lead.coefficient == 0) &&
        llvm::all_of(lead.atoms, [&](Atom atom) {
          Atom *found = llvm::find(part.atoms, atom);
          if (found == part.atoms.end())
            return false;
          part.atoms.erase(found);
          return true;
        });
    part.coefficient =
        llvm::divideFloorSigned(part.coefficient, lead.coefficient);
    if (!divides || part.coefficient == 0) {
      ++i;
      continue;
    }
    Polynomial step;
    step.add(std::move(part));
    quotient = quotient + step;
    rest = rest - step * divisor;
  }
  return {quotient, rest};
}

} // namespace tilewright::algebra

#endif // TILEWRIGHT_ALGEBRA_POLYNOMIAL_H
