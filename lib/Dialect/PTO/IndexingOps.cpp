//===- IndexingOps.cpp - Single elements, gathers and sorts ---------------===//

#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "OpSupport.h"
#include "tilewright/Support/Values.h"

namespace tilewright::pto {
namespace {

/// With scratch, a3 builds the sequence with vector instructions.
Pipe sequencePipe(TCIOp op) {
  return op.getTmp() && getTarget(op).arch == hw::Arch::A3 ? Pipe::V : Pipe::S;
}

TileBufType sequenceScratch(TCIOp op) {
  bool wide = tileType(op.getDst()).getElementType().isInteger(32);
  return scratchTile(Builder(op).getF32Type(), 1, wide ? 192 : 448);
}

/// A row that ends in a partial run is padded in scratch.
TileBufType sortScratch(TSort32Op op) {
  constexpr int64_t kRun = 32, kLongestCopiedRow = 8160;
  TileBufType src = tileType(op.getSrc());
  std::optional<int64_t> cols = constantOf(getValidShape(op.getSrc(), op).cols);
  if (cols && *cols % kRun == 0)
    return {};
  return scratchTile(
      src.getElementType(), 1,
      std::min(roundUp(cols.value_or(src.getCols()), kRun), kLongestCopiedRow));
}

Region2D sortedPairs(const AccessList &list, TSort32Op op) {
  constexpr int64_t kPairBytes = 8;
  std::optional<int64_t> cols = constantOf(list.cols(op.getSrc()));
  int64_t growth =
      kPairBytes / elementBytes(tileType(op.getSrc()).getElementType());
  return {list.rows(op.getSrc()),
          cols ? list.constant(*cols * growth) : OpFoldResult()};
}

LogicalResult verifyElement(Operation *op, Value tile, Value scalar) {
  if (Type type = tileType(tile).getElementType(); type != scalar.getType())
    return op->emitOpError("expects a scalar of ")
           << type << ", but has " << scalar.getType();
  return failure(failed(verifyVectorTiles(op, tile)) ||
                 failed(verifyRegionsFit(op)));
}

LogicalResult verifySequence(TCIOp op) {
  Type type = tileType(op.getDst()).getElementType();
  if (!type.isInteger(16) && !type.isInteger(32))
    return op.emitOpError("expects 16-bit or 32-bit integers, but has ")
           << type;
  return verifyVectorTiles(op, op.getDst());
}

LogicalResult verifyGather(TGatherOp op) {
  Type type = tileType(op.getIndices()).getElementType();
  if (!type.isInteger(16) && !type.isInteger(32))
    return op.emitOpError("expects 16-bit or 32-bit indices, but has ") << type;
  return failure(failed(verifyVectorTiles(op, {op.getSrc(), op.getDst()})) ||
                 failed(verifyVectorTiles(op, op.getIndices())) ||
                 failed(verifyRegionsFit(op)));
}

LogicalResult verifySort(Operation *op, Value src, Value dst) {
  Type type = tileType(src).getElementType();
  if (!type.isF16() && !type.isF32())
    return op->emitOpError("expects f16 or f32, but has ") << type;
  return verifyVectorTiles(op, {src, dst});
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/IndexingOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerIndexingOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/IndexingOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
