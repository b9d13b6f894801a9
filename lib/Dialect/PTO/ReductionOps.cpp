//===- ReductionOps.cpp - Row and column reductions -----------------------===//

#include "tilewright/Dialect/PTO/ReductionOps.h"
#include "OpSupport.h"

namespace tilewright::pto {
namespace {

TileBufType treeScratch(TColSumOp op) {
  if (!op.getIsBinary().value_or(false))
    return {};
  TileBufType src = tileType(op.getSrc());
  return scratchTile(src.getElementType(), (src.getRows() + 1) / 2,
                     src.getCols());
}

LogicalResult verifyReduction(ReductionOpInterface op) {
  return failure(failed(verifyVectorTiles(op, {op.getSrc(), op.getDst()})) ||
                 failed(verifyRegionsFit(op)));
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/ReductionOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerReductionOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/ReductionOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
