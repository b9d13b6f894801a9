//===- Moves.cpp - Loads, stores and copies -------------------------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/TableOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// A tile of factors, or the word that packs one.
Expr scaleOf(Lowering &to, Value scale) {
  return isTile(scale) ? to.expr(scale) : castTo("uint64_t", to.expr(scale));
}

/// Each overload has the template parameters of the one before, and one more.
Call store(Lowering &to, TStoreOp op) {
  Value scale = op.getScale();
  Expr dst = to.globalTensor(op.getDst(), op.getSrc(), op.getLayout());
  Call call = {isTile(scale) ? "TSTORE_FP" : "TSTORE",
               {dst, to.expr(op.getSrc())}};
  if (scale)
    call.arguments.push_back(scaleOf(to, scale));
  auto &parameters = call.templateArguments;
  if (Phase phase = op.getStPhase().value_or(Phase::Unspecified);
      phase != Phase::Unspecified) {
    if (isTile(scale))
      to.fail() << "cannot have both a phase and a tile of factors";
    parameters.push_back(enumerator("STPhase", phase));
  }
  if (!op.accumulates() && !op.clampsAtZero())
    return call;
  parameters.append({to.tileAlias(op.getSrc()), callOf("decltype", dst)});
  if (isTile(scale))
    parameters.push_back(to.tileAlias(scale));
  parameters.push_back(
      enumerator(op.getAtomicType().value_or(AtomicType::None)));
  if (op.clampsAtZero())
    parameters.push_back(enumerator(ReluMode::Normal));
  return call;
}

template <typename Op>
Call localMove(Lowering &to, Op op, ArrayRef<Expr> origin) {
  Value scale = op.getScale();
  std::optional<AccToVecMode> mode = op.getAccToVecMode();
  Call call = {op->getName().stripDialect().upper(),
               to.exprs({op.getDst(), op.getSrc()})};
  if (scale)
    call.arguments.push_back(scaleOf(to, scale));
  call.arguments.append(origin.begin(), origin.end());
  if (isTile(scale) && !mode)
    call.callee += "_FP";
  if (!mode && !op.clampsAtZero())
    return call;
  auto &parameters = call.templateArguments;
  parameters = {to.tileAlias(op.getDst()), to.tileAlias(op.getSrc())};
  if (isTile(scale))
    parameters.push_back(to.tileAlias(scale));
  if (mode)
    parameters.push_back(enumerator("AccToVecMode", *mode,
                                    {"SingleModeVec0", "SingleModeVec1",
                                     "DualModeSplitM", "DualModeSplitN"}));
  parameters.push_back(
      enumerator(op.getReluPreMode().value_or(ReluMode::None)));
  return call;
}

Call move(Lowering &to, TMovOp op) {
  Call call = localMove(to, op, {});
  // `TMOV` takes tiles of one shape only, and a window has its parent's.
  TileSpec src = to.tile(op.getSrc()).spec, dst = to.tile(op.getDst()).spec;
  if (fitsIn(dst, src) != fitsIn(src, dst) &&
      (src.space == AddressSpace::Mat ||
       (src.space == AddressSpace::Vec && !to.isA5()))) {
    call.callee = fitsIn(dst, src) ? "TEXTRACT" : "TINSERT";
    call.arguments.append(2, integer(0));
  }
  return call;
}

Call fillPad(Lowering &to, TFillPadOp op) {
  expectDense(to, op.getDst(), "destination");
  TileSpec src = to.tile(op.getSrc()).spec, dst = to.tile(op.getDst()).spec;
  bool inPlace =
      to.addressOf(op.getSrc()).text == to.addressOf(op.getDst()).text;
  if (src.space == AddressSpace::Mat) {
    if (!inPlace)
      emitWarning(op.getLoc(), "in mat, the hardware pads the destination and "
                               "copies nothing, but the source is elsewhere");
    return ofOneType(to, op);
  }
  Call call = instruction(to, op);
  call.callee += !fitsIn(dst, src) ? "_EXPAND" : inPlace ? "_INPLACE" : "";
  return call;
}

/// `Scope::Case`, for enumerations whose cases the library only capitalises.
template <typename Enum>
Expr capitalised(StringRef scope, Enum value) {
  return (scope +
          "::" + llvm::convertToCamelFromSnakeCase(stringifyEnum(value), true))
      .str();
}

Expr coalesce(bool byRow) {
  return capitalised("Coalesce", byRow ? Coalesce::Row : Coalesce::Elem);
}

Call tableGather(Lowering &to, MGatherOp op) {
  Call call = {"MGATHER",
               {to.expr(op.getDst()), to.argument(op.getTable()),
                to.argument(op.getIndices())}};
  if (op.getStaging())
    call.arguments.push_back(to.argument(op.getStaging()));
  call.templateArguments = {
      coalesce(op.byRow()),
      capitalised("GatherOOB",
                  op.getGatherOob().value_or(GatherOob::Undefined))};
  return call;
}

Call tableScatter(Lowering &to, MScatterOp op) {
  Call call = {
      "MSCATTER",
      {to.argument(op.getTable()), to.expr(op.getSrc()),
       to.expr(op.getIndices())},
      {coalesce(op.byRow()),
       capitalised("ScatterAtomicOp",
                   op.getScatterAtomicOp().value_or(ScatterAtomic::None)),
       capitalised("ScatterOOB",
                   op.getScatterOob().value_or(ScatterOob::Undefined))}};
  if (std::optional<ScatterConflict> conflict = op.getScatterConflict();
      conflict && to.isA5())
    call.templateArguments.push_back(capitalised("ScatterConflict", *conflict));
  return call;
}

} // namespace

bool lowerMove(Lowering &to, Operation *op) {
  std::optional<Call> lowered =
      llvm::TypeSwitch<Operation *, std::optional<Call>>(op)
          .Case<TLoadOp, TPrefetchOp>([&](auto load) {
            return Call{op->getName().stripDialect().upper(),
                        {to.expr(load.getDst()),
                         to.globalTensor(load.getSrc(), load.getDst(),
                                         load.getLayout())}};
          })
          .Case([&](TStoreOp given) { return store(to, given); })
          .Case([&](TMovOp given) { return move(to, given); })
          .Case([&](TExtractOp extract) {
            return localMove(to, extract,
                             to.exprs({extract.getRow(), extract.getCol()}));
          })
          .Case([&](TInsertOp insert) {
            Call call = localMove(to, insert,
                                  to.exprs({insert.getRow(), insert.getCol()}));
            if (std::optional<InsertMode> mode = insert.getTinsertMode())
              call.templateArguments = {
                  enumerator("TInsertMode", *mode, {"SPLIT2", "SPLIT4"})};
            return call;
          })
          .Case([&](TFillPadOp fill) { return fillPad(to, fill); })
          .Case([&](TConcatIdxOp) {
            return Call{"TCONCAT", instruction(to, op).arguments};
          })
          .Case([&](MGatherOp gather) { return tableGather(to, gather); })
          .Case([&](MScatterOp scatter) { return tableScatter(to, scatter); })
          .Default(std::nullopt);
  if (lowered)
    to.call(*lowered);
  return lowered.has_value();
}

} // namespace tilewright::ascend
