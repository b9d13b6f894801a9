//===- Polynomial.cpp - Index arithmetic, with products -------------------===//

#include "tilewright/Analysis/Polynomial.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {
namespace {

/// Larger forms are left as unknowns.
constexpr size_t kMostTerms = 32, kMostFactors = 4;

// Coefficients wrap, as indices do.
uint64_t bits(int64_t number) { return static_cast<uint64_t>(number); }

} // namespace

void Polynomial::add(Term term) {
  auto *same = llvm::find_if(sum, [&](const Term &other) {
    return std::is_permutation(term.factors.begin(), term.factors.end(),
                               other.factors.begin(), other.factors.end(),
                               areEquivalent);
  });
  if (same == sum.end())
    same = &sum.emplace_back(Term{0, term.factors});
  same->coefficient =
      static_cast<int64_t>(bits(same->coefficient) + bits(term.coefficient));
  if (same->coefficient == 0)
    sum.erase(same);
}

Polynomial Polynomial::operator+(const Polynomial &other) const {
  Polynomial result = *this;
  for (const Term &term : other.sum)
    result.add(term);
  return result;
}

Polynomial Polynomial::operator*(const Polynomial &other) const {
  Polynomial result;
  for (const Term &a : sum)
    for (const Term &b : other.sum) {
      Term product = {
          static_cast<int64_t>(bits(a.coefficient) * bits(b.coefficient)),
          a.factors};
      product.factors.append(b.factors);
      result.add(product);
    }
  return result;
}

Polynomial Polynomial::of(Value value) {
  int opsLeft = 256;
  return expand(value, opsLeft);
}

Polynomial Polynomial::expand(Value value, int &opsLeft) {
  using namespace arith;
  Polynomial unknown;
  unknown.add({1, {value}});
  Operation *op = value.getDefiningOp();
  if (!op || --opsLeft < 0)
    return unknown;
  if (std::optional<int64_t> constant = constantOf(value))
    return *constant;
  auto isWide = [](Type type) {
    return type.isIndex() || type.isInteger(32) || type.isInteger(64);
  };
  if (isa<IndexCastOp, ExtSIOp>(op) && isWide(value.getType()))
    return expand(op->getOperand(0), opsLeft);
  if (!isa<AddIOp, SubIOp, MulIOp>(op) || !isWide(value.getType()))
    return unknown;
  Polynomial a = expand(op->getOperand(0), opsLeft);
  Polynomial b = expand(op->getOperand(1), opsLeft);
  Polynomial result = isa<AddIOp>(op) ? a + b : isa<SubIOp>(op) ? a - b : a * b;
  bool isSmall = result.sum.size() <= kMostTerms &&
                 llvm::all_of(result.sum, [](const Term &term) {
                   return term.factors.size() <= kMostFactors;
                 });
  return isSmall ? result : unknown;
}

std::optional<int64_t> Polynomial::constant() const {
  if (sum.empty())
    return 0;
  if (sum.size() == 1 && sum[0].factors.empty())
    return sum[0].coefficient;
  return std::nullopt;
}

bool Polynomial::isMultipleOf(int64_t divisor) const {
  return llvm::all_of(
      sum, [&](const Term &term) { return term.coefficient % divisor == 0; });
}

std::optional<std::pair<Polynomial, Polynomial>>
Polynomial::along(Value variable) const {
  std::pair<Polynomial, Polynomial> parts;
  for (Term term : sum) {
    auto degree = llvm::count(term.factors, variable);
    if (degree > 1)
      return std::nullopt;
    llvm::erase(term.factors, variable);
    (degree ? parts.second : parts.first).add(term);
  }
  return parts;
}

bool Polynomial::isOutside(Operation *op) const {
  return llvm::all_of(sum, [&](const Term &term) {
    return llvm::none_of(term.factors, [&](Value factor) {
      return op->isAncestor(factor.getParentBlock()->getParentOp());
    });
  });
}

Value Polynomial::build(OpBuilder &builder, Location loc) const {
  Value total = arith::ConstantIndexOp::create(builder, loc, 0);
  for (const Term &term : sum) {
    Value product =
        arith::ConstantIndexOp::create(builder, loc, term.coefficient);
    for (Value factor : term.factors) {
      if (!factor.getType().isIndex())
        factor = builder.createOrFold<arith::IndexCastOp>(
            loc, builder.getIndexType(), factor);
      product = builder.createOrFold<arith::MulIOp>(loc, factor, product);
    }
    total = builder.createOrFold<arith::AddIOp>(loc, product, total);
  }
  return total;
}

} // namespace tilewright
