//===- MatmulOps.cpp - Matrix products ------------------------------------===//

#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "OpSupport.h"

namespace tilewright::pto {
namespace {

LogicalResult verifyMatmul(MatmulOpInterface op) {
  if (failed(verifySpace(op, op.getLhs(), "lhs", AddressSpace::Left)) ||
      failed(verifySpace(op, op.getRhs(), "rhs", AddressSpace::Right)) ||
      failed(verifySpace(op, op.getDst(), "dst", AddressSpace::Acc)))
    return failure();
  Type lhs = tileType(op.getLhs()).getElementType();
  Type rhs = tileType(op.getRhs()).getElementType();
  Type dst = tileType(op.getDst()).getElementType();
  bool bytes = elementBytes(lhs) == 1 && elementBytes(rhs) == 1;
  bool integer = lhs.isInteger(8) && rhs.isInteger(8) && dst.isInteger(32);
  bool real = !lhs.isInteger() && !rhs.isInteger() && !lhs.isF64() &&
              (lhs == rhs || bytes) && dst.isF32();
  if (!integer && !real)
    return op.emitOpError("cannot multiply ")
           << lhs << " by " << rhs << " into " << dst;
  if (Value addend = op.getAddend()) {
    if (failed(verifySpace(op, addend, "the addend", AddressSpace::Acc)))
      return failure();
    if (tileType(addend).getElementType() != dst)
      return op.emitOpError("expects an addend of ") << dst;
  }
  return verifyRegionsFit(op);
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
