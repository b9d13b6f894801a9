//===- Reshuffles.cpp - Padding, transposing and joining tiles ------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

void padInMat(Lowering &to, TFillPadOp op) {
  to.expectSameStart(op.getSrc(), op.getDst(),
                     "the hardware pads a mat tile and copies nothing");
  TileView src = to.view(op.getSrc());
  TileView tile = to.view(op.getDst()).withValid(src.rows, src.cols);
  Expr object = to.object(runsAlongRows(tile.spec) ? tile : tile.transposed());
  to.call({"TFILLPAD", {object, object}});
}

void pad(Lowering &to, TFillPadOp op) {
  TileView src = to.view(op.getSrc()), dst = to.view(op.getDst());
  // The routine pads only the valid rows. With none, it is meant to do nothing.
  if (!dst.isEmpty().isCertain())
    dst = dst.withValid(dst.spec.rows, dst.spec.cols);
  // a3 would take the load to have padded the last block of each row.
  if (!to.isA5() && src.spec.pad == dst.spec.pad)
    src.spec.pad = static_cast<int64_t>(Pad::None);
  auto suit = [&](const TileView &tile) {
    TileView rows = tile.isRowMajor() ? tile : tile.transposed();
    return to.object(isPacked(tile.spec.elementType)
                         ? rows.as(IntegerType::get(op.getContext(), 8))
                         : rows);
  };
  Call call = {"TFILLPAD", {suit(dst), suit(src)}};
  if (!fitsIn(dst.spec, src.spec))
    call.templateArguments = {"TFillPadMode::Expand"};
  else if (to.addressOf(op.getSrc()).text == to.addressOf(op.getDst()).text)
    call.templateArguments = {"TFillPadMode::InPlace"};
  to.call(call);
}

void transpose(Lowering &to, TTransOp op) {
  TileView src = to.view(op.getSrc());
  TileBufType dst = tileType(op.getDst());
  to.require(src.cols <= dst.getRows() && src.rows <= dst.getCols(),
             "the transposed valid region to fit in the destination");
  // a5 would count its repeats down from 0.
  to.when(!to.isA5() || !src.isEmpty(), [&] { to.call(withScratch(to, op)); });
}

void concatenate(Lowering &to, TConcatOp op) {
  to.call(instruction(to, op));
  // Where it may end on the scalar pipe, it does not hand back from there.
  if (op.getLastPipe() == Pipe::V && !op.getLibraryFlags().empty())
    for (const char *callee : {"set_flag", "wait_flag"})
      to.call({callee, {"PIPE_S", "PIPE_V", "EVENT_ID0"}});
}

} // namespace

bool lowerReshuffle(Lowering &to, Operation *op) {
  if (auto fill = dyn_cast<TFillPadOp>(op))
    (tileType(fill.getDst()).getSpace() == AddressSpace::Mat ? padInMat
                                                             : pad)(to, fill);
  else if (auto join = dyn_cast<TConcatOp>(op))
    concatenate(to, join);
  else if (isa<TConcatIdxOp>(op))
    to.call({"TCONCAT", instruction(to, op).arguments});
  else if (auto turn = dyn_cast<TTransOp>(op))
    transpose(to, turn);
  else
    return false;
  return true;
}

} // namespace tilewright::ascend
