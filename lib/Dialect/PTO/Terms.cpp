//===- Terms.cpp - Integers that may be known only at run time ------------===//

#include "tilewright/Dialect/PTO/Terms.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/CheckedArithmetic.h"

#include <numeric>

namespace tilewright::pto {
namespace {

constexpr int64_t kLowest = std::numeric_limits<int64_t>::min() + 1;
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();
/// How far the ops that define a value are followed.
constexpr int kMaxDepth = 5;

/// What is known of an SSA value: its range, and a factor of it.
struct Facts {
  int64_t least = kLowest, most = kHighest, factor = 1;
};

int64_t productOfFactors(int64_t a, int64_t b) {
  return llvm::checkedMul(a, b).value_or(std::max(a, b));
}

Facts factsOf(Value value, int depth) {
  auto inner = [&](Value operand) { return factsOf(operand, depth - 1); };
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<arith::ConstantOp>(op))
    if (std::optional<int64_t> number = constantOf(value); number >= kLowest)
      return {*number, *number, std::abs(*number)};
  if (depth == 0 || !value.getType().isIndex())
    return {};
  if (scf::ForOp loop = loopCountedBy(value)) {
    Facts first = inner(loop.getLowerBound());
    return {first.least, kHighest,
            std::gcd(first.factor, inner(loop.getStep()).factor)};
  }
  if (!isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp,
                       arith::MaxSIOp, arith::MinSIOp, arith::RemSIOp>(op))
    return {};
  Facts a = inner(op->getOperand(0)), b = inner(op->getOperand(1));
  Facts facts = {.factor = std::gcd(a.factor, b.factor)};
  if (isa<arith::MulIOp>(op))
    facts.factor = productOfFactors(a.factor, b.factor);
  if (isa<arith::MaxSIOp>(op))
    return {std::max(a.least, b.least), std::max(a.most, b.most), facts.factor};
  if (isa<arith::MinSIOp>(op))
    return {std::min(a.least, b.least), std::min(a.most, b.most), facts.factor};
  return facts;
}

/// The op that gives a view its strides, or null.
MakeTensorViewOp findWhole(Value view) {
  auto part = view.getDefiningOp<PartitionViewOp>();
  return (part ? part.getSource() : view).getDefiningOp<MakeTensorViewOp>();
}

} // namespace

Term Term::leaf(Kind kind, Value subject, unsigned dimension,
                OpFoldResult known) {
  bool isExtent = kind == Valid || kind == Extent;
  if (std::optional<int64_t> number = constantOf(known))
    return std::max(*number, isExtent ? 0 : kLowest);
  Term term;
  term.kind = kind;
  term.subject = subject;
  term.dimension = dimension;
  term.known = dyn_cast_if_present<Value>(known);
  Facts facts = term.known ? factsOf(term.known, kMaxDepth) : Facts();
  term.least = isExtent ? std::max<int64_t>(facts.least, 0) : facts.least;
  term.most = std::max(facts.most, term.least);
  term.factor = facts.factor;
  return term;
}

Term Term::of(Value value) { return leaf(Scalar, value, 0, value); }

Term Term::valid(Value tile, Operation *user, unsigned dimension) {
  Region2D shape = getValidShape(tile, user);
  Term term = leaf(Valid, tile, dimension, dimension ? shape.cols : shape.rows);
  if (term.kind == Constant)
    return term;
  if (!term.known &&
      llvm::any_of(tile.getUsers(), llvm::IsaPred<SetValidShapeOp>))
    term.user = user;
  TileBufType type = tileType(tile);
  return term.within(0, dimension ? type.getCols() : type.getRows());
}

Term Term::validRows(Value tile, Operation *user) {
  return valid(tile, user, 0);
}

Term Term::validCols(Value tile, Operation *user) {
  return valid(tile, user, 1);
}

Term Term::extent(Value view, unsigned dimension) {
  OpFoldResult known;
  if (auto part = view.getDefiningOp<PartitionViewOp>())
    known = part.getSizes()[dimension];
  else if (MakeTensorViewOp whole = findWhole(view))
    known = whole.getShape()[dimension];
  // A window's type may leave out dimensions.
  ArrayRef<int64_t> shape = viewShape(view);
  if (shape.size() == viewRank(view) && ShapedType::isStatic(shape[dimension]))
    return shape[dimension];
  return leaf(Extent, view, dimension, known);
}

Term Term::stride(Value view, unsigned dimension) {
  MakeTensorViewOp whole = findWhole(view);
  return leaf(Stride, view, dimension,
              whole ? whole.getStrides()[dimension] : OpFoldResult());
}

Term Term::combine(Kind kind, const Term &a, const Term &b) {
  Term term;
  term.kind = kind;
  term.operands = std::make_shared<std::pair<Term, Term>>(a, b);
  bool isCondition = kind >= Equal;
  term.least = isCondition ? 0 : kLowest;
  term.most = isCondition ? 1 : kHighest;
  term.factor = 1;
  return term;
}

Term Term::within(int64_t low, int64_t high) const {
  Term term = *this;
  term.least = std::clamp(low, least, most);
  term.most = std::clamp(high, term.least, most);
  return term.least == term.most ? Term(term.least) : term;
}

bool Term::isSameAs(const Term &other) const {
  if (known && other.known)
    return (least >= 0) == (other.least >= 0) &&
           areEquivalent(known, other.known);
  if (kind != other.kind)
    return false;
  if (operands)
    return getLhs().isSameAs(other.getLhs()) &&
           getRhs().isSameAs(other.getRhs());
  return kind == Constant
             ? least == other.least
             : subject == other.subject && known == other.known &&
                   dimension == other.dimension && user == other.user;
}

Term operator+(const Term &a, const Term &b) {
  if (a.is(0) || b.is(0))
    return a.is(0) ? b : a;
  Term sum = Term::combine(Term::Add, a, b);
  sum.factor = std::gcd(a.factor, b.factor);
  return sum.within(llvm::checkedAdd(a.least, b.least).value_or(kLowest),
                    llvm::checkedAdd(a.most, b.most).value_or(kHighest));
}

Term operator-(const Term &a, const Term &b) {
  if (b.is(0) || a.isSameAs(b))
    return b.is(0) ? a : 0;
  Term difference = Term::combine(Term::Subtract, a, b);
  difference.factor = std::gcd(a.factor, b.factor);
  return difference.within(
      llvm::checkedSub(a.least, b.most).value_or(kLowest),
      llvm::checkedSub(a.most, b.least).value_or(kHighest));
}

Term operator*(const Term &a, const Term &b) {
  if (a.is(1) || b.is(1))
    return a.is(1) ? b : a;
  if (a.is(0) || b.is(0))
    return 0;
  Term product = Term::combine(Term::Multiply, a, b);
  product.factor = productOfFactors(a.factor, b.factor);
  bool areConstant = a.getConstant() && b.getConstant();
  if (!areConstant && (a.least < 0 || b.least < 0))
    return product;
  return product.within(llvm::checkedMul(a.least, b.least).value_or(kLowest),
                        llvm::checkedMul(a.most, b.most).value_or(kHighest));
}

Term operator/(const Term &a, int64_t b) {
  if (b == 1)
    return a;
  Term quotient = Term::combine(Term::Divide, a, b);
  quotient.factor = a.factor % b ? 1 : a.factor / b;
  return quotient.within(a.least / b, a.most / b);
}

Term operator%(const Term &a, int64_t b) {
  if (a.factor % b == 0)
    return 0;
  if (a.getConstant())
    return a.least % b;
  Term remainder = Term::combine(Term::Remainder, a, b);
  return remainder.within(a.least < 0 ? 1 - b : 0, b - 1);
}

Term minimum(const Term &a, const Term &b) {
  if ((a <= b).isCertain() || (b <= a).isCertain())
    return (a <= b).isCertain() ? a : b;
  Term smaller = Term::combine(Term::Minimum, a, b);
  smaller.factor = std::gcd(a.factor, b.factor);
  return smaller.within(std::min(a.least, b.least), std::min(a.most, b.most));
}

Term operator==(const Term &a, const Term &b) {
  if (a.most < b.least || b.most < a.least)
    return 0;
  return a.isSameAs(b) ? 1 : Term::combine(Term::Equal, a, b);
}

Term operator<(const Term &a, const Term &b) {
  if (a.least >= b.most || a.isSameAs(b))
    return 0;
  return a.most < b.least ? 1 : Term::combine(Term::Less, a, b);
}

Term operator&&(const Term &a, const Term &b) {
  if (a.is(0) || b.isCertain())
    return a;
  return b.is(0) || a.isCertain() ? b : Term::combine(Term::And, a, b);
}

Term operator||(const Term &a, const Term &b) {
  if (a.isCertain() || b.is(0))
    return a;
  return b.isCertain() || a.is(0) ? b : Term::combine(Term::Or, a, b);
}

Term operator!(const Term &a) {
  if (a.getConstant())
    return a.is(0);
  return a.kind == Term::Not ? a.getLhs() : Term::combine(Term::Not, a, 0);
}

Term roundedUp(const Term &term, int64_t unit) {
  return (term % unit).is(0) ? term : (term + (unit - 1)) / unit * unit;
}

void require(SmallVectorImpl<Guard> &guards, const Term &condition,
             const Twine &what) {
  if (!condition.isCertain())
    guards.push_back({condition, what.str()});
}

} // namespace tilewright::pto
