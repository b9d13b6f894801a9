//===- AggregateOps.cpp - Structs and event ids on the stack --------------===//

#include "tilewright/Dialect/PTO/AggregateOps.h"
#include "Rules.h"
#include "tilewright/Support/Values.h"

namespace tilewright::pto {
namespace {

LogicalResult verifyPath(Operation *op, Type type, ArrayRef<int64_t> path,
                         Type value) {
  for (int64_t index : path) {
    auto parent = dyn_cast<StructType>(type);
    if (!parent)
      return op->emitOpError("takes field ")
             << index << " of " << type << ", which is no struct";
    if (index < 0 || index >= std::ssize(parent.getFields()))
      return op->emitOpError("expects a field from 0 to ")
             << parent.getFields().size() - 1 << ", but has " << index;
    type = parent.getFields()[index];
  }
  return Rules(op)
      .expect(!isa<StructType>(type),
              "expects its path to end at a scalar, but it ends at ", type)
      .expect(type == value, "expects a value of ", type, ", but has ", value);
}

LogicalResult verifyIndex(Operation *op, EventIdArrayType array, Value index) {
  int64_t given = constantOf(index).value_or(0);
  return Rules(op).expect(given >= 0 && given < array.getSize(),
                          "expects an index from 0 to ", array.getSize() - 1,
                          ", but has ", given);
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/AggregateOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerAggregateOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/AggregateOps.cpp.inc"
      >();
}

LogicalResult StructGetOp::verify() {
  return verifyPath(*this, getAggregate().getType(), getPath(), getType());
}

LogicalResult StructSetOp::verify() {
  return verifyPath(*this, getAggregate().getType(), getPath(),
                    getValue().getType());
}

LogicalResult DeclareEventIdArrayOp::verify() {
  constexpr int64_t kMaxSize = 1 << 16;
  int64_t size = getType().getSize();
  return Rules(*this).expect(size > 0 && size <= kMaxSize,
                             "expects a size from 1 to ", kMaxSize,
                             ", but has ", size);
}

LogicalResult EventIdArrayGetOp::verify() {
  return verifyIndex(*this, getArray().getType(), getIndex());
}

LogicalResult EventIdArraySetOp::verify() {
  return verifyIndex(*this, getArray().getType(), getIndex());
}

} // namespace tilewright::pto
