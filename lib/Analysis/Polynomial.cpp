//===- Polynomial.cpp - Polynomials over SSA values -----------------------===//

#include "tilewright/Analysis/Polynomial.h"
#include "tilewright/Analysis/Indices.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {

template class algebra::Polynomial<Unknown>;

Unknown Unknown::iterationsOf(Operation *loop) {
  return {cast<scf::ForOp>(loop).getInductionVar(), /*countsIterations=*/true};
}

Operation *Unknown::scope() const {
  return Value(value).getParentBlock()->getParentOp();
}

bool Unknown::operator==(const Unknown &other) const {
  return countsIterations == other.countsIterations &&
         isEarlier == other.isEarlier && areEquivalent(value, other.value);
}

Polynomial Polynomial::of(Value value) {
  return Indices(Indices::AsWritten).read(value);
}

std::optional<std::pair<Polynomial, Polynomial>>
Polynomial::along(Value variable) const {
  Unknown unknown = {variable};
  Polynomial rate = slope(unknown);
  if (rate.slope(unknown) != 0)
    return std::nullopt;
  return std::pair(*this - rate * unknown, rate);
}

bool Polynomial::isOutside(Operation *op) const {
  return llvm::all_of(terms(), [&](const Term &term) {
    return llvm::none_of(term.atoms, [&](Unknown unknown) {
      return op->isAncestor(unknown.scope());
    });
  });
}

Polynomial Polynomial::earlier(function_ref<bool(Unknown)> changes) const {
  return replace([&](Unknown unknown) {
    unknown.isEarlier = changes(unknown);
    return unknown;
  });
}

Value Polynomial::build(OpBuilder &builder, Location loc) const {
  Value total = arith::ConstantIndexOp::create(builder, loc, 0);
  for (const Term &term : terms()) {
    Value product =
        arith::ConstantIndexOp::create(builder, loc, term.coefficient);
    for (Unknown unknown : term.atoms) {
      assert(!unknown.countsIterations && !unknown.isEarlier);
      Value factor = unknown.value;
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
