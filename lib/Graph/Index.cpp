//===- Index.cpp - Positions and sizes, as polynomials --------------------===//

#include "tilewright/Graph/Index.h"

template class tilewright::algebra::Polynomial<tilewright::graph::Atom>;

namespace tilewright::graph {
namespace {

/// Each remainder of a remainder doubles the cost.
constexpr int64_t kMostCost = 1 << 14;

} // namespace

bool hasShortProduct(const Index &a, const Index &b) {
  auto length = [](const Index &index) {
    size_t total = 0;
    for (const Index::Term &term : index.terms())
      total += 1 + term.atoms.size();
    return total;
  };
  return a.constant() || b.constant() || length(a) * length(b) <= kLongestIndex;
}

Index product(ArrayRef<Index> factors) {
  Index result = 1;
  for (const Index &factor : factors)
    result = result * factor;
  return result;
}

Index flatten(ArrayRef<Index> position, ArrayRef<Index> sizes) {
  Index result;
  for (auto [index, size] : llvm::zip(position, sizes))
    result = result * size + index;
  return result;
}

SmallVector<unsigned> listOf(Variables variables) {
  SmallVector<unsigned> list;
  for (; variables; variables &= variables - 1)
    list.push_back(std::countr_zero(variables));
  return list;
}

Index Space::addVariable(const Index &extent) {
  if (extent == 1)
    return 0;
  live |= only(extents.size());
  extents.push_back(extent);
  return variableAtom(extents.size() - 1);
}

unsigned Space::addUnitVariable() {
  live |= only(extents.size());
  extents.emplace_back(1);
  return extents.size() - 1;
}

Index Space::addDatum(const Datum &datum) {
  auto same = llvm::find_if(data, [&](const Datum &other) {
    return other.node == datum.node && other.extent == datum.extent &&
           other.variables == datum.variables;
  });
  Atom atom = {Atom::Datum, static_cast<unsigned>(same - data.begin())};
  if (same == data.end())
    data.push_back(datum);
  return atom;
}

int64_t Space::mostCost() const {
  int64_t most = 0;
  for (const Quotient &each : quotients)
    most = std::max(most, each.cost);
  return most;
}

Index Space::volume(Variables variables) const {
  Index result = 1;
  for (unsigned variable : listOf(variables))
    result = result * extents[variable];
  return result;
}

Index Space::flat(Variables variables) const {
  Index result;
  for (unsigned variable : listOf(variables))
    result = result * extents[variable] + variableAtom(variable);
  return result;
}

void Space::forEachAtom(const Index &index,
                        function_ref<void(Atom)> visit) const {
  for (const Index::Term &term : index.terms())
    for (Atom atom : term.atoms) {
      visit(atom);
      if (atom.kind == Atom::Quotient) {
        forEachAtom(quotient(atom).dividend, visit);
        forEachAtom(quotient(atom).divisor, visit);
      }
    }
}

Variables Space::variablesOf(const Index &index) const {
  Variables all = 0;
  forEachAtom(index, [&](Atom atom) {
    if (atom.kind == Atom::Variable)
      all |= only(atom.number);
    else if (atom.kind == Atom::Datum)
      all |= datum(atom).variables;
  });
  return all;
}

bool Space::isWithin(const Index &index, const Index &extent) const {
  Index least, most;
  for (const Index::Term &term : index.terms()) {
    Index farthest = term.coefficient;
    bool isFixed = true;
    for (Atom atom : term.atoms) {
      if (atom.kind == Atom::Quotient)
        return false;
      isFixed &= atom.kind == Atom::Symbol;
      farthest =
          farthest * (atom.kind == Atom::Symbol     ? Index(atom)
                      : atom.kind == Atom::Variable ? extents[atom.number] - 1
                                                    : datum(atom).extent - 1);
    }
    if (isFixed || term.coefficient < 0)
      least = least + farthest;
    if (isFixed || term.coefficient > 0)
      most = most + farthest;
  }
  Index room = extent - 1 - most;
  return !index.hasWrapped() && !least.hasWrapped() && !room.hasWrapped() &&
         least.hasNoNegativeTerm() && room.hasNoNegativeTerm();
}

Index Space::divide(const Index &dividend, const Index &divisor) {
  if (divisor == 0)
    return 0;
  auto [whole, rest] = dividend.dividedBy(divisor);
  if (!rest.hasWrapped() && (rest == 0 || isWithin(rest, divisor)))
    return whole;
  // The terms of a remainder are far larger than their sum, and must stay
  // together.
  if (rest.hasWrapped() ||
      llvm::any_of(dividend.terms(), [](const Index::Term &term) {
        return llvm::any_of(
            term.atoms, [](Atom atom) { return atom.kind == Atom::Quotient; });
      }))
    std::tie(whole, rest) = std::pair(0, dividend);
  auto same = llvm::find_if(quotients, [&](const Quotient &other) {
    return other.dividend == rest && other.divisor == divisor;
  });
  Atom atom = {Atom::Quotient, static_cast<unsigned>(same - quotients.begin())};
  if (same == quotients.end()) {
    int64_t cost = 1;
    for (const Index::Term &term : rest.terms())
      for (Atom inner : term.atoms)
        cost += inner.kind == Atom::Quotient ? quotient(inner).cost : 0;
    if (cost > kMostCost) {
      hasDroppedQuotient = true;
      return 0;
    }
    quotients.push_back({rest, divisor, cost});
  }
  return whole + atom;
}

SmallVector<Index> Space::unflatten(const Index &flat, ArrayRef<Index> sizes) {
  SmallVector<Index> position(sizes.size());
  Index below = 1, rest = flat;
  for (size_t axis : llvm::reverse(llvm::seq(sizes.size()))) {
    below = below * sizes[axis];
    Index above =
        product(sizes.take_front(axis)) == 1 ? 0 : divide(flat, below);
    position[axis] = rest - above * sizes[axis];
    rest = above;
  }
  return position;
}

std::optional<Variables> Space::countsOver(const Index &flat,
                                           const Index &volume) const {
  Variables used = 0;
  Index count = 1, rest = flat;
  while (rest != 0) {
    SmallVector<unsigned> left = listOf(variablesOf(rest) & ~used);
    auto *next = llvm::find_if(left, [&](unsigned v) {
      Index slope = rest.slope(variableAtom(v));
      return slope == count || slope == count * -1;
    });
    if (next == left.end())
      return std::nullopt;
    used |= only(*next);
    Index digit = variableAtom(*next);
    if (rest.slope(variableAtom(*next)) != count)
      digit = extents[*next] - 1 - digit;
    rest = rest - count * digit;
    count = count * extents[*next];
  }
  return count == volume ? std::optional(used) : std::nullopt;
}

Index Space::substitute(const Index &index, Atom atom, const Index &value) {
  return index.replace([&](Atom each) -> Index {
    if (each.kind != Atom::Quotient)
      return each == atom ? value : each;
    Quotient old = quotient(each);
    return divide(substitute(old.dividend, atom, value), old.divisor);
  });
}

bool Space::splitFor(const Index &index, ArrayRef<Index *> users,
                     Variables whole) {
  SmallVector<Quotient> inside;
  forEachAtom(index, [&](Atom atom) {
    if (atom.kind == Atom::Quotient)
      inside.push_back(quotient(atom));
  });
  for (const auto &[dividend, divisor, cost] : inside)
    for (unsigned variable : listOf(variablesOf(dividend) & live & ~whole)) {
      Atom atom = variableAtom(variable);
      auto [inner, spare] = divisor.dividedBy(dividend.slope(atom));
      auto [outer, left] = extents[variable].dividedBy(inner);
      if (spare != 0 || left != 0 || inner == 1 || outer == 1 ||
          extents.size() + 2 > kMostVariables)
        continue;
      live &= ~only(variable);
      Index both = addVariable(outer) * inner;
      both = both + addVariable(inner);
      for (Index *user : users)
        *user = substitute(*user, atom, both);
      return true;
    }
  return false;
}

void Space::renumberData(ArrayRef<unsigned> numbers) {
  for (Datum &each : data)
    if (each.node < numbers.size())
      each.node = numbers[each.node];
}

void Space::join(unsigned outer, unsigned inner) {
  extents[inner] = extents[inner] * extents[outer];
  live &= ~only(outer);
  for (Datum &each : data)
    each.variables &= ~only(outer);
}

AffineExpr toAffine(const Index &index, MLIRContext *context,
                    const Space *space) {
  AffineExpr sum = getAffineConstantExpr(0, context);
  for (const Index::Term &term : index.terms()) {
    AffineExpr part = getAffineConstantExpr(term.coefficient, context);
    for (Atom atom : term.atoms)
      part =
          part * (atom.kind == Atom::Symbol
                      ? getAffineSymbolExpr(atom.number, context)
                      : toAffine(space->quotient(atom).dividend, context, space)
                            .floorDiv(toAffine(space->quotient(atom).divisor,
                                               context, space)));
    sum = sum + part;
  }
  return sum;
}

} // namespace tilewright::graph
