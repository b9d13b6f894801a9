//===- SyncOps.cpp - Fences and caches ------------------------------------===//

#include "tilewright/Dialect/PTO/SyncOps.h"
#include "OpSupport.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/SyncOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerSyncOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/SyncOps.cpp.inc"
      >();
}

LogicalResult CacheInvalidOp::verify() {
  auto pointer =
      getAddress() ? dyn_cast<PtrType>(getAddress().getType()) : PtrType();
  AddressSpace space =
      pointer ? pointer.getSpace() : getSpace().value_or(AddressSpace::GM);
  if (space != AddressSpace::GM)
    return emitOpError("works on gm only, not on ") << stringifyEnum(space);
  return success();
}

} // namespace tilewright::pto
