//===- SelectOps.cpp - Comparing and choosing -----------------------------===//

#include "tilewright/Dialect/PTO/SelectOps.h"
#include "VectorRules.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/Handles.h"

namespace tilewright::pto {
namespace {

/// The part of `mask` that has a bit for each valid element of `data`.
Region2D maskRegion(const AccessList &list, Value mask, Value data) {
  Region2D valid = list.valid(data);
  return {valid.rows,
          list.scaled(valid.cols, 1, 8 * elementBytes(elementOf(mask)))};
}

/// a3's instruction finds the mask through an address in memory.
TileBufType addressScratch(TSelOp op) {
  return scratchTile(
      IntegerType::get(op.getContext(), 32, IntegerType::Unsigned), 1, 1);
}

TileBufType scalarScratch(TSelSOp op) {
  return scratchTile(elementOf(op.getDst()), 1, 1);
}

/// On a3 the scalar pipe first stores the scalar in scratch.
Routine scalarSelectRoutine(TSelSOp op) {
  if (!isA3(op))
    return Pipe::V;
  return {Pipe::S, Pipe::V, {{Pipe::S, Pipe::V}}};
}

Rules maskedRules(Operation *op, Value mask) {
  return Rules(op).vectors(mask).elements(mask, "the mask", kI8 | kI16 | kI32);
}

void expectRowMajor(Rules &rules, ValueRange tiles) {
  for (Value tile : tiles)
    rules.rowMajor(tile, "each tile");
}

//===--- Comparing --------------------------------------------------------===//

LogicalResult verifyCompare(Operation *op, Value lhs, Value rhs, Value dst) {
  return maskedRules(op, dst).vectors({rhs, lhs}).regionsFit();
}

bool isOrdering(CmpMode mode) {
  return mode != CmpMode::EQ && mode != CmpMode::NE;
}

template <typename Op>
LogicalResult verifyCompareForTarget(Op op) {
  Value lhs = op.getLhs();
  Rules rules(op);
  rules.elements(lhs, "lhs", kBasic, kNumbers);
  if (isA3(op) && (isOrdering(op.getMode()) || elementOf(lhs).isInteger(16)))
    expectSigned(rules, op, lhs);
  expectRowMajor(rules, op->getOperands());
  return rules;
}

/// The routines write the bits of whole repeats, and a5's at least 16 bytes. To
/// find what is unequal, a3 then inverts whole blocks.
template <typename Op>
void guardCompare(SmallVectorImpl<Guard> &guards, Op op) {
  requireAllAligned(guards, op);
  int64_t unit = elementsPerRepeat(elementOf(op.getLhs())) / 8;
  if (!isA3(op))
    unit = std::max(unit, kBlockBytes / 2);
  else if (op.getMode() == CmpMode::NE ||
           (elementOf(op.getLhs()).isInteger(32) &&
            (op.getMode() == CmpMode::LT || op.getMode() == CmpMode::GT)))
    unit = kBlockBytes;
  requireRoomToRound(guards, op.getDst(),
                     roundedUp(Term::validCols(op.getLhs(), op), 8) / 8, unit);
}

/// `a <= b` if and only if `min(a, b) == a`, and so on.
void compareByEquality(RewriterBase &rewriter, Operation *op, CmpMode mode) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  Value chosen = allocateLike(rewriter, op->getLoc(), lhs);
  SmallVector<Value, 3> operands = {lhs, rhs, chosen};
  bool takesLesser = mode == CmpMode::LE || mode == CmpMode::GT;
  if (isTile(rhs) && takesLesser)
    createPart<TMinOp>(rewriter, op, operands);
  else if (isTile(rhs))
    createPart<TMaxOp>(rewriter, op, operands);
  else if (takesLesser)
    createPart<TMinSOp>(rewriter, op, operands);
  else
    createPart<TMaxSOp>(rewriter, op, operands);
  finishParts(rewriter, op);
  createPart<TCmpOp>(rewriter, op, {lhs, chosen, op->getOperand(2)})
      .setCmpMode(mode == CmpMode::LE || mode == CmpMode::GE ? CmpMode::EQ
                                                             : CmpMode::NE);
}

/// Every i16 is exactly an f32.
void compareAsReals(RewriterBase &rewriter, Operation *op, CmpMode mode) {
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  if (!isTile(rhs)) {
    Value filled = allocateLike(rewriter, op->getLoc(), lhs);
    createPart<TExpandSOp>(rewriter, op, {rhs, filled});
    finishParts(rewriter, op);
    rhs = filled;
  }
  SmallVector<Value, 3> operands;
  for (Value integers : {lhs, rhs}) {
    operands.push_back(
        allocateAs(rewriter, op->getLoc(), lhs, rewriter.getF32Type()));
    createPart<TCvtOp>(rewriter, op, {integers, operands.back()});
  }
  finishParts(rewriter, op);
  operands.push_back(op->getOperand(2));
  createPart<TCmpOp>(rewriter, op, operands).setCmpMode(mode);
}

/// a3 tests i32 for equality whatever the mode says, and takes the bits of an
/// i16 for an f16.
template <typename Op>
void legalizeCompare(RewriterBase &rewriter, Op op) {
  Type type = elementOf(op.getLhs());
  if (!type.isInteger() || type.isUnsignedInteger() || !isA3(op))
    return;
  if (type.isInteger(16))
    compareAsReals(rewriter, op, op.getMode());
  else if (type.isInteger(32) && isOrdering(op.getMode()))
    compareByEquality(rewriter, op, op.getMode());
  else
    return;
  rewriter.eraseOp(op);
}

//===--- Choosing ---------------------------------------------------------===//

LogicalResult verifySelect(Operation *op, Value mask, Value lhs, Value rhs,
                           Value dst) {
  return maskedRules(op, mask).vectors({lhs, rhs, dst}).regionsFit();
}

template <typename Op>
Rules selectRules(Op op, Kinds onA5) {
  Rules rules(op);
  rules.elements(op.getDst(), "dst", kBasic | kBF16, onA5);
  expectRowMajor(rules, {op.getMask(), op.getLhs(), op.getRhs(), op.getDst()});
  return rules;
}

LogicalResult verifySelectForTarget(TSelOp op) {
  Rules rules = selectRules(op, kNumbers);
  Value tmp = tmpOnA3(op);
  if (!tmp)
    return rules;
  // The address is repeated over as many bytes as one repeat's mask has.
  int64_t needed = elementsPerRepeat(elementOf(op.getDst())) / 8;
  int64_t given = tileType(tmp).getGeometry().footprint();
  return rules.space(tmp, "tmp", AddressSpace::Vec)
      .expect(given >= needed, "expects a tmp of at least ", needed,
              " bytes, but it has ", given);
}

/// For bytes, a5 steps through the mask at half the pace that it should.
void guardSelect(SmallVectorImpl<Guard> &guards, TSelOp op) {
  requireAllAligned(guards, op);
  if (elementBytes(elementOf(op.getDst())) == 1)
    require(guards, Term::validCols(op.getDst(), op) <= kRepeatBytes,
            "at most " + Twine(kRepeatBytes) + " valid columns of bytes");
}

//===--- Sources that are partly valid ------------------------------------===//

LogicalResult verifyPartial(Operation *op, Value lhs, Value rhs, Value dst) {
  Rules rules(op);
  rules.vectors({lhs, rhs, dst}).rowMajor(dst, "dst");
  for (Value source : {lhs, rhs})
    rules.covers(dst, "dst",
                 std::max<int64_t>(tileType(source).getSpec().validRows, 0),
                 std::max<int64_t>(tileType(source).getSpec().validCols, 0));
  return rules;
}

Rules partialRules(Operation *op, Value dst, ScalarFunction function) {
  Rules rules(op);
  rules.elements(dst, "dst", kBasic,
                 function == ScalarFunction::Mul ? kNarrowNumbers : kNumbers);
  // The signed routine does for sums and products.
  if (isA3(op) &&
      (function == ScalarFunction::Max || function == ScalarFunction::Min))
    expectSigned(rules, op, dst);
  expectRowMajor(rules, op->getOperands());
  return rules;
}

Term hasValidShapeOf(Operation *op, Value source, Value dst) {
  return Term::validRows(source, op) == Term::validRows(dst, op) &&
         Term::validCols(source, op) == Term::validCols(dst, op);
}

/// Where the other source is smaller, a3 copies `source` in whole blocks. If
/// `dst` has the same pitch, it copies the gaps between the rows as well.
void guardCopy(SmallVectorImpl<Guard> &guards, Operation *op, Value source,
               const Term &isCopied, Value dst) {
  if (!isCopied.isPossible())
    return;
  requireRoomToRound(guards, dst,
                     isCopied * Term::validCols(dst, op) *
                         elementBytes(elementOf(dst)),
                     kBlockBytes);
  if (getStorage(dst).hasGaps() && pitchOf(source) == pitchOf(dst))
    require(guards, !isCopied,
            "sources of one valid shape on a3, since dst is a subview with "
            "gaps and has the pitch of a source");
}

void guardPartial(SmallVectorImpl<Guard> &guards, Operation *op, Value lhs,
                  Value rhs, Value dst) {
  requireAllAligned(guards, op);
  Term rows = Term::validRows(dst, op), cols = Term::validCols(dst, op);
  auto fits = [&](Value source) {
    return Term::validRows(source, op) <= rows &&
           Term::validCols(source, op) <= cols;
  };
  require(guards,
          rows == 0 || cols == 0 ||
              (hasValidShapeOf(op, lhs, dst) && fits(rhs)) ||
              (hasValidShapeOf(op, rhs, dst) && fits(lhs)),
          "one source to have the valid shape of dst, and the other to lie "
          "within it");
  if (!isA3(op))
    return;
  guardCopy(guards, op, lhs, !hasValidShapeOf(op, rhs, dst), dst);
  guardCopy(guards, op, rhs, !hasValidShapeOf(op, lhs, dst), dst);
}

/// a3 copies the wider source into `dst` before it reads the narrower one.
bool combinesInPlace(Operation *op, Value source, Value dst) {
  return isInStep(op, source, dst) &&
         (!isA3(op) || (Term::validCols(source, op) == Term::validCols(dst, op))
                           .isCertain());
}

template <typename Op>
LogicalResult verifyPartialArg(Op op) {
  if (failed(verifyPartial(op, op.getLhs(), op.getRhs(), op.getDst())))
    return failure();
  return Rules(op)
      .vectors({op.getLhsIndices(), op.getRhsIndices(), op.getDstIndices()})
      .elements(op.getDstIndices(), "the indices", kI16 | kI32)
      .regionsFit();
}

template <typename Op>
LogicalResult verifyPartialArgForTarget(Op op) {
  Rules rules(op);
  rules.elements(op.getDst(), "dst", kReals, kReals);
  if (elementOf(op.getDst()).isF32())
    rules.elements(op.getDstIndices(), "the indices of f32", kI32);
  expectRowMajor(rules, op->getOperands());
  return rules;
}

template <typename Op>
void guardPartialArg(SmallVectorImpl<Guard> &guards, Op op) {
  Value dst = op.getDst(), indices = op.getDstIndices();
  guardPartial(guards, op, op.getLhs(), op.getRhs(), dst);
  if (!isA3(op))
    return;
  guardCopy(guards, op, op.getLhsIndices(),
            !hasValidShapeOf(op, op.getRhs(), dst), indices);
  guardCopy(guards, op, op.getRhsIndices(),
            !hasValidShapeOf(op, op.getLhs(), dst), indices);
  // a3 steps by a repeat of values, under the mask of a repeat of indices.
  int64_t repeat = elementsPerRepeat(elementOf(indices));
  if (repeat < elementsPerRepeat(elementOf(dst)))
    require(guards, Term::validCols(dst, op) <= repeat,
            "at most " + Twine(repeat) +
                " valid columns of f16 with 32-bit indices on a3");
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/SelectOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerSelectOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/SelectOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
