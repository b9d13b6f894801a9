//===- SelectOps.cpp - Comparing and choosing -----------------------------===//

#include "tilewright/Dialect/PTO/SelectOps.h"
#include "Rules.h"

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

Rules maskedRules(Operation *op, Value mask, Value lhs, Value rhs) {
  return Rules(op)
      .vectors(mask)
      .elements(mask, "the mask", kI8 | kI16 | kI32)
      .expect(!isa<FloatType>(rhs.getType()) || !elementOf(lhs).isInteger(),
              "expects an integer scalar for a tile of ", elementOf(lhs),
              ", but has ", rhs.getType());
}

LogicalResult verifyCompare(Operation *op, Value lhs, Value rhs, Value dst) {
  return maskedRules(op, dst, lhs, rhs).vectors({rhs, lhs}).regionsFit();
}

LogicalResult verifySelect(Operation *op, Value mask, Value lhs, Value rhs,
                           Value dst) {
  return maskedRules(op, mask, lhs, rhs).vectors({lhs, rhs, dst}).regionsFit();
}

LogicalResult verifyPartial(Operation *op, Value lhs, Value rhs, Value dst) {
  Rules rules(op);
  rules.vectors({lhs, rhs, dst}).rowMajor(dst, "dst");
  for (Value source : {lhs, rhs})
    rules.covers(dst, "dst",
                 std::max<int64_t>(tileType(source).getSpec().validRows, 0),
                 std::max<int64_t>(tileType(source).getSpec().validCols, 0));
  return rules;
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
