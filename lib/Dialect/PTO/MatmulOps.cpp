//===- MatmulOps.cpp - Matrix products ------------------------------------===//

#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "Microscaling.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Dialect/PTO/Storage.h"

namespace tilewright::pto {
namespace {

constexpr int64_t kMaxExtent = 4095;

bool canMultiply(Type lhs, Type rhs, Type dst, bool scaled) {
  auto isF8 = llvm::IsaPred<Float8E4M3FNType, Float8E5M2Type>;
  if (isF8(lhs) && isF8(rhs))
    return dst.isF32();
  if (scaled)
    return isPacked(lhs) && isPacked(rhs) && dst.isF32();
  if (lhs.isInteger(8) && rhs.isInteger(8))
    return dst.isInteger(32);
  return lhs == rhs && dst.isF32() &&
         ((kindOf(lhs) & (kReals | kBF16)) || isa<HiF8Type>(lhs));
}

LogicalResult verifyMatmul(MatmulOpInterface op, bool oneRow) {
  using enum AddressSpace;
  Type lhs = elementOf(op.getLhs()), rhs = elementOf(op.getRhs());
  Type dst = elementOf(op.getDst());
  Rules rules(op);
  rules.space(op.getLhs(), "lhs", Left)
      .space(op.getRhs(), "rhs", Right)
      .space(op.getDst(), "dst", Acc)
      .expect(canMultiply(lhs, rhs, dst, op.getLhsScale() != nullptr),
              "cannot multiply ", lhs, " by ", rhs, " into ", dst)
      .space(op.getAddend(), "the addend", Acc)
      .expect(!op.getAddend() || elementOf(op.getAddend()) == dst,
              "expects an addend of ", dst)
      .space(op.getBias(), "the bias", Bias)
      .sameElements(op.getBias(), "the bias", op.getDst(), "dst")
      .expect(!op.getTf32Rounding() || lhs.isF32(),
              "has a tf32_mode, but its factors are not f32")
      .regionsFit();
  if (oneRow)
    rules.validShape(op.getLhs(), "lhs", 1, validCols(op.getLhs()))
        .covers(op.getDst(), "dst", 1, 1);
  if (!op.getLhsScale())
    return rules;

  rules.space(op.getLhsScale(), "the scale of lhs", Scaling)
      .space(op.getRhsScale(), "the scale of rhs", Scaling);
  TileSpec left = tileType(op.getLhs()).getSpec();
  if (left.validCols == TileSpec::kDynamic)
    return rules;
  int64_t groups = llvm::divideCeilSigned(left.validCols, kScaleGroup);
  return rules
      .expect(left.cols % kScaledDepth == 0, "expects K to be a multiple of ",
              kScaledDepth, ", but it is ", left.cols)
      .validShape(op.getLhsScale(), "the scale of lhs", left.validRows, groups)
      .validShape(op.getRhsScale(), "the scale of rhs", groups,
                  tileType(op.getRhs()).getSpec().validCols);
}

LogicalResult verifyMatmulForTarget(MatmulOpInterface op) {
  Rules rules(op);
  if (op.getLhsScale())
    rules.onlyOn(hw::Arch::A5);
  TileSpec lhs = tileType(op.getLhs()).getSpec(),
           rhs = tileType(op.getRhs()).getSpec();
  int64_t largest = std::max({lhs.validRows, lhs.validCols, rhs.validCols});
  return rules.elements(op.getLhs(), "lhs", kReals | kBF16 | kI8, kStorable)
      .expect(!lhs.elementType.isUnsignedInteger() &&
                  !rhs.elementType.isUnsignedInteger(),
              "expects signed factors, as the cube core multiplies")
      .expect(largest <= kMaxExtent, "expects M, K and N to be at most ",
              kMaxExtent, ", but one is ", largest)
      .expect(!op.getLhsScale() || lhs.cols % kScaledDepth == 0,
              "expects K to be a multiple of ", kScaledDepth, ", but it is ",
              lhs.cols)
      .expect(
          isA3(op) || (lhs.boxLayout == BoxLayout::RowMajor && isZN(rhs) &&
                       isNZ(tileType(op.getDst()).getSpec())),
          "expects lhs with row_major boxes, rhs that is row_major with "
          "col_major boxes, and dst that is col_major with row_major boxes");
}

void addMatmulGuards(MatmulOpInterface op, SmallVectorImpl<Guard> &guards) {
  require(guards,
          Term::validRows(op.getLhs(), op) <= kMaxExtent &&
              Term::validCols(op.getLhs(), op) <= kMaxExtent &&
              Term::validCols(op.getRhs(), op) <= kMaxExtent,
          "M, K and N to be at most " + Twine(kMaxExtent));
}

void legalizeMatmul(RewriterBase &rewriter, MatmulOpInterface op) {
  // The hardware adds to the destination, whatever the addend is.
  if (Value addend = op.getAddend(); addend && isNeverWritten(addend))
    op->setOperand(0, op.getDst());
  else if (addend)
    shareStorage(rewriter, op, op.getDst(), addend);
  if (op.getLhsScale())
    zeroDepthTails(rewriter, op);
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/MatmulOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerMatmulOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/MatmulOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
