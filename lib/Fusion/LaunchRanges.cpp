//===- LaunchRanges.cpp - The values of integers in one launch ------------===//

#include "LaunchRanges.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::fusion {

using namespace tile;

bool isBounded(IndexRange range) {
  constexpr int64_t kFar = int64_t(1) << 48;
  return -kFar < range.low && range.high < kFar;
}

IndexRange times(IndexRange a, IndexRange b) {
  if (!isBounded(a) || !isBounded(b))
    return {};
  IndexRange first = a * b.low, last = a * b.high;
  return {std::min(first.low, last.low), std::max(first.high, last.high)};
}

IndexRange LaunchRanges::ofFactor(Value value, int depth) {
  auto rangeOf = [&](Value other) {
    return ofForm(Polynomial::of(other), depth - 1);
  };
  auto blocks = static_cast<int64_t>(launch.getBlocks());
  Operation *op = value.getDefiningOp();
  if (scf::ForOp loop = scf::getForInductionVarOwner(value)) {
    IndexRange first = rangeOf(loop.getLowerBound()),
               end = rangeOf(loop.getUpperBound());
    int64_t step = std::max<int64_t>(constantOf(loop.getStep()).value_or(1), 1);
    int64_t last = std::max(end.high - 1, first.low);
    return {first.low, first.low == first.high && isBounded({first.low, last})
                           ? last - (last - first.low) % step
                           : last};
  }
  if (!op) {
    auto parameter = cast<BlockArgument>(value);
    auto scalar = isa<func::FuncOp>(parameter.getOwner()->getParentOp())
                      ? launch.getOperand(parameter.getArgNumber())
                            .getDefiningOp<ScalarOp>()
                      : nullptr;
    std::optional<int64_t> given =
        scalar ? constantOf(scalar.getValueAttr()) : std::nullopt;
    return given && isBounded({*given, *given}) ? IndexRange{*given, *given}
                                                : IndexRange();
  }
  if (isa<BlockIdOp, NumBlocksOp>(op))
    return isa<BlockIdOp>(op) ? IndexRange{0, blocks - 1}
                              : IndexRange{blocks, blocks};
  using namespace arith;
  if (!isa<MinSIOp, MaxSIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp>(op))
    return {};
  IndexRange a = rangeOf(op->getOperand(0)), b = rangeOf(op->getOperand(1));
  if (isa<MinSIOp>(op))
    return a.min(b);
  if (isa<MaxSIOp>(op))
    return a.max(b);
  if (a.low < 0 || b.low < 1 || !isBounded(a) || !isBounded(b))
    return {};
  return isa<RemSIOp, RemUIOp>(op) ? IndexRange{0, std::min(a.high, b.high - 1)}
                                   : IndexRange{a.low / b.high, a.high / b.low};
}

IndexRange LaunchRanges::ofForm(const Polynomial &form, int depth,
                                int64_t modulus) {
  if (depth == 0)
    return {};
  IndexRange total = {0, 0};
  for (const Polynomial::Term &term : form.terms()) {
    IndexRange fixed = {term.coefficient, term.coefficient}, varying = {1, 1};
    for (Value factor : term.factors) {
      if (!factors.contains({factor, depth}))
        factors.try_emplace({factor, depth}, ofFactor(factor, depth));
      IndexRange range = factors.at({factor, depth});
      IndexRange &product = range.low == range.high ? fixed : varying;
      product = times(product, range);
    }
    if (!modulus || !isBounded(fixed) || fixed.low % modulus)
      total = total + times(fixed, varying);
  }
  return total;
}

} // namespace tilewright::fusion
