//===- Transfers.cpp - Loads and stores -----------------------------------===//

#include "tilewright/Dialect/PTO/Transfers.h"
#include "Families.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

#include "llvm/ADT/StringExtras.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

View viewOf(Lowering &to, const Transfer &transfer) {
  auto exprs = [&](ArrayRef<Term> terms) {
    return llvm::map_to_vector<2>(
        terms, [&](const Term &term) { return to.expr(term); });
  };
  return {to.pointerOf(transfer.view) + to.expr(transfer.offset),
          elementTypeOf(transfer.view.getType()), exprs(transfer.shape),
          exprs(transfer.strides), transfer.layout};
}

template <typename Hint>
void addHint(Call &call, StringRef scope, std::optional<Hint> hint) {
  if (hint)
    call.templateArguments.push_back(
        ("pto::" + scope +
         "::" + llvm::convertToCamelFromSnakeCase(stringifyEnum(*hint), true))
            .str());
}

void load(Lowering &to, TLoadOp op, const TileView &tile, View view) {
  if (op.getOffset() && op.getCachePolicy() == CachePolicy::Bypass)
    view.data =
        castTo(pointerName(view.elementType),
               castTo("__gm__ uint8_t*", view.data) + to.expr(op.getOffset()));
  Expr src = to.declareTensor(std::move(view), to.nameFor(op.getSrc(), "view"));
  Call call = {"TLOAD", {to.object(tile), src}};
  addHint(call, "TLoadL2Hint", op.getL2Hint());
  to.call(call);
}

/// Each overload has the template parameters of the one before, and one more.
void store(Lowering &to, TStoreOp op, TileView tile, View view) {
  // The hardware adds signed integers only, which gives the same bits.
  if (Type type = view.elementType;
      op.accumulates() && type.isUnsignedInteger()) {
    view.elementType =
        IntegerType::get(op.getContext(), type.getIntOrFloatBitWidth());
    view.data = castTo(pointerName(view.elementType), view.data);
    if (tile.spec.elementType == type)
      tile = tile.as(view.elementType);
  }
  Value scale = op.getScale();
  Expr dst = to.declareTensor(std::move(view), to.nameFor(op.getDst(), "view"));
  Call call = {isTile(scale) && !op.getL2Hint() ? "TSTORE_FP" : "TSTORE",
               {dst, to.object(tile)}};
  if (scale)
    call.arguments.push_back(scaleOf(to, scale));
  addHint(call, "TStoreL2Hint", op.getL2Hint());
  auto &parameters = call.templateArguments;
  if (Phase phase = op.getStPhase().value_or(Phase::Unspecified);
      phase != Phase::Unspecified) {
    if (call.callee == "TSTORE_FP")
      to.fail() << "cannot have both a phase and a tile of factors";
    parameters.push_back(enumerator("STPhase", phase));
  }
  bool spellsAll = op.clampsAtZero() || (isTile(scale) && op.getL2Hint());
  if (op.accumulates() || spellsAll) {
    parameters.append({to.tileAlias(tile), callOf("decltype", dst)});
    if (isTile(scale))
      parameters.push_back(to.tileAlias(scale));
    parameters.push_back(
        enumerator(op.getAtomicType().value_or(AtomicType::None)));
  }
  if (spellsAll)
    parameters.push_back(
        enumerator(op.getReluPreMode().value_or(ReluMode::None)));
  to.call(call);
}

void transferTile(Lowering &to, Operation *op, const TileView &tile,
                  View view) {
  if (auto given = dyn_cast<TLoadOp>(op))
    return load(to, given, tile, std::move(view));
  store(to, cast<TStoreOp>(op), tile, std::move(view));
}

/// One line of the tile at a time, each as a row. In a boxed tile, that is the
/// first line of a tile that starts further into its boxes.
void transferLines(Lowering &to, const Transfer &transfer, TileView tile) {
  if (transfer.layout == ViewLayout::DN)
    tile = tile.transposed();
  to.repeat(transfer.lines(), "line", [&](const Expr &index) {
    TileView line = tile.withValid(1, tile.cols);
    line.offset = index * integer(kBoxLineBytes);
    View whole = viewOf(to, transfer);
    Expr length = to.expr(transfer.lineLength());
    transferTile(to, transfer.op, tile.isRowMajor() ? tile.row(index) : line,
                 {whole.data + index * to.expr(transfer.lineStride()),
                  whole.elementType,
                  {integer(1), length},
                  {length, integer(1)},
                  ViewLayout::ND});
  });
}

void lower(Lowering &to, const Transfer &transfer) {
  TileView tile =
      to.view(transfer.tile).withValid(transfer.rows, transfer.cols);
  auto atOnce = [&] {
    transferTile(to, transfer.op, tile, viewOf(to, transfer));
  };
  auto asNeeded = [&] {
    to.when(
        transfer.goesByLines(), [&] { transferLines(to, transfer, tile); },
        atOnce);
  };
  // The routine divides by the number of columns.
  if (tile.spec.space == AddressSpace::Acc)
    return to.when(!(tile.cols == 0), atOnce);
  // The simulator has no such limits, and clears all of a tile with each load.
  if (transfer.goesByLines().isPossible() &&
      tile.spec.space == AddressSpace::Mat)
    return to.onSimulator(atOnce, asNeeded);
  asNeeded();
}

} // namespace

Expr scaleOf(Lowering &to, Value scale) {
  return isTile(scale) ? to.expr(scale) : castTo("uint64_t", to.expr(scale));
}

bool lowerLoadOrStore(Lowering &to, Operation *op) {
  if (isa<TLoadOp, TStoreOp>(op))
    lower(to, Transfer::of(op));
  else if (auto warm = dyn_cast<TPrefetchOp>(op))
    to.call(
        {"TPREFETCH",
         {to.expr(warm.getDst()),
          to.globalTensor(warm.getSrc(), warm.getDst(), warm.getLayout())}});
  else
    return false;
  return true;
}

} // namespace tilewright::ascend
