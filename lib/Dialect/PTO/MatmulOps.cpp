//===- MatmulOps.cpp - Matrix products ------------------------------------===//

#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "Rules.h"

namespace tilewright::pto {
namespace {

/// The elements along K that share a scale, and the unit of K in such a
/// product.
constexpr int64_t kScaleGroup = 32, kScaledDepth = 64;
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
  TileSpec lhs = tileType(op.getLhs()).getSpec();
  int64_t largest = std::max({lhs.validRows, lhs.validCols,
                              tileType(op.getRhs()).getSpec().validCols});
  return rules.elements(op.getLhs(), "lhs", kReals | kBF16 | kI8, kStorable)
      .expect(largest <= kMaxExtent, "expects M, K and N to be at most ",
              kMaxExtent, ", but one is ", largest);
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
