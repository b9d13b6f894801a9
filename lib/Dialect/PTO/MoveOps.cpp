//===- MoveOps.cpp - Loads, stores and copies -----------------------------===//

#include "tilewright/Dialect/PTO/MoveOps.h"
#include "OpSupport.h"

namespace tilewright::pto {
namespace {

using enum AddressSpace;

Pipe storePipe(Value src) {
  return tileType(src).getSpace() == Acc ? Pipe::FIX : Pipe::MTE3;
}

Pipe movePipe(Value src, Value dst) {
  AddressSpace from = tileType(src).getSpace(), to = tileType(dst).getSpace();
  if (from == Acc || to == Scaling)
    return Pipe::FIX;
  if (from == Mat)
    return Pipe::MTE1;
  return to == Mat ? Pipe::MTE3 : Pipe::V;
}

TileBufType transposeScratch(TTransOp op) {
  TileBufType src = tileType(op.getSrc());
  Type type = src.getElementType();
  return scratchTile(type, src.getCols(),
                     roundUp(src.getRows(), elementBytes(type) == 1 ? 32 : 16));
}

LogicalResult verifySameWidth(Operation *op, Type from, Type to) {
  if (elementBytes(from) != elementBytes(to))
    return op->emitOpError("cannot convert ") << from << " to " << to;
  return success();
}

LogicalResult verifyLoad(TLoadOp op) {
  return failure(
      failed(verifySpace(op, op.getDst(), "the destination", {Vec, Mat})) ||
      failed(verifySameWidth(op, op.getSrc().getType().getElementType(),
                             tileType(op.getDst()).getElementType())));
}

LogicalResult verifyStore(TStoreOp op) {
  if (failed(verifySpace(op, op.getSrc(), "the source", {Vec, Mat, Acc})))
    return failure();
  TileBufType src = tileType(op.getSrc());
  Type to = op.getDst().getType().getElementType();
  if (src.getSpace() == Acc && src.getElementType().isF32() &&
      (to.isF16() || to.isBF16()))
    return success();
  return verifySameWidth(op, src.getElementType(), to);
}

LogicalResult verifyMove(Operation *op, Value src, Value dst) {
  AddressSpace from = tileType(src).getSpace();
  if (failed(verifySpace(op, src, "the source", {Vec, Mat, Acc})) ||
      failed(from == Mat ? verifySpace(op, dst, "the destination",
                                       {Left, Right, Bias, Scaling, Mat})
                         : verifySpace(op, dst, "the destination", {Vec, Mat})))
    return failure();
  Type before = tileType(src).getElementType();
  Type after = tileType(dst).getElementType();
  if (before != after && from != Acc && tileType(dst).getSpace() != Bias)
    return op->emitOpError("cannot convert ") << before << " to " << after;
  return verifyRegionsFit(op);
}

LogicalResult verifyExtract(TExtractOp op) {
  return verifyMove(op, op.getSrc(), op.getDst());
}

LogicalResult verifyFillPad(TFillPadOp op) {
  TileBufType src = tileType(op.getSrc()), dst = tileType(op.getDst());
  if (dst.getSpec().pad == static_cast<int64_t>(Pad::None))
    return op.emitOpError("expects a destination whose pad is not 0");
  if (dst.getRows() < src.getRows() || dst.getCols() < src.getCols())
    return op.emitOpError("expects a destination no smaller than the source");
  return failure(
      failed(verifySpace(op, op.getSrc(), "the source", {Vec, Mat})) ||
      failed(verifySpace(op, op.getDst(), "the destination", src.getSpace())) ||
      failed(verifySameWidth(op, src.getElementType(), dst.getElementType())));
}

LogicalResult verifyTranspose(TTransOp op) {
  return failure(failed(verifyVectorTiles(op, {op.getSrc(), op.getDst()})) ||
                 failed(verifyRegionsFit(op)));
}

LogicalResult verifyConcat(TConcatOp op) {
  return failure(
      failed(verifyVectorTiles(op, {op.getLhs(), op.getRhs(), op.getDst()})) ||
      failed(verifyRegionsFit(op)));
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/MoveOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerMoveOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/MoveOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
