//===- CommunicationOps.cpp - Transfers between ranks ---------------------===//

#include "tilewright/Dialect/PTO/CommunicationOps.h"
#include "OpSupport.h"

namespace tilewright::pto {
namespace {

LogicalResult verifyPut(TPutOp op) {
  PartitionViewType src = op.getSrc().getType(), dst = op.getDst().getType();
  if (src != dst)
    return op.emitOpError("expects equal windows, but has ")
           << src << " and " << dst;
  for (Value tile : op->getOperands().drop_front(2)) {
    if (failed(verifySpace(op, tile, "the staging tile", AddressSpace::Vec)))
      return failure();
    if (tileType(tile).getElementType() != src.getElementType())
      return op.emitOpError("expects a staging tile of ")
             << src.getElementType();
  }
  return success();
}

LogicalResult verifySignal(Operation *op, PartitionViewType signal) {
  if (!signal.getElementType().isInteger(32))
    return op->emitOpError("expects a signal of i32, but it is of ")
           << signal.getElementType();
  return success();
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/CommunicationOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerCommunicationOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/CommunicationOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
