//===- Selection.cpp - Comparing and choosing -----------------------------===//

#include "VectorCalls.h"
#include "tilewright/Dialect/PTO/SelectOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The routines take the pitch of a mask in elements to be its pitch in bytes.
TileView asBytes(Lowering &to, Value mask) {
  TileView view = to.view(mask);
  return view.spec.elementType.isInteger(8)
             ? view
             : view.as(IntegerType::get(mask.getContext(), 8,
                                        IntegerType::Unsigned));
}

/// a3 has no unsigned routines. The ops that get here do not mind the sign.
TileView signedOnA3(Lowering &to, Value tile) {
  return to.isA5() ? to.view(tile) : asSigned(to.view(tile));
}

void lowerCompare(Lowering &to, Operation *op, CmpMode mode) {
  Value rhs = op->getOperand(1);
  TileView lhs = signedOnA3(to, op->getOperand(0));
  TileView mask = asBytes(to, op->getOperand(2));
  mask = (to.isA5() ? mask : asUnsigned(mask)).withValid(lhs.rows, mask.cols);
  // To find what is unequal, a3 inverts the mask, gaps and all. a5 mixes up the
  // pitches of 32-bit sources.
  bool byRows = to.isA5()
                    ? isTile(rhs) && elementBytes(lhs.spec.elementType) == 4 &&
                          pitchOf(to.view(rhs)) != pitchOf(lhs)
                    : mode == CmpMode::NE && getStorage(mask.handle).hasGaps();
  callByRowsIf(to, byRows, lhs.rows, [&](Part part) {
    Call call = instruction(to, op);
    call.arguments = {
        to.object(part(mask)), to.object(part(lhs)),
        isTile(rhs) ? to.object(matching(part(signedOnA3(to, rhs)), part(lhs)))
                    : scalarAs(to, rhs, lhs.spec.elementType),
        enumerator(mode)};
    to.call(call);
  });
}

/// The routine takes three tiles of one type. If their pitches differ, only
/// single rows can have that.
void lowerSelect(Lowering &to, TSelOp op) {
  TileView dst = to.view(op.getDst()), mask = asBytes(to, op.getMask());
  TileView lhs = to.view(op.getLhs()), rhs = to.view(op.getRhs());
  bool byRows =
      lhs.like(dst).spec != dst.spec || rhs.like(dst).spec != dst.spec;
  callByRowsIf(to, byRows, dst.rows, [&](Part part) {
    TileView result = part(dst);
    Expr name = to.object(result);
    to.call({"TSEL",
             {name, to.object(part(mask)), to.object(part(lhs).like(result)),
              to.object(part(rhs).like(result)), scratchOr(to, op, name)}});
  });
}

void lowerScalarSelect(Lowering &to, TSelSOp op) {
  TileView dst = to.view(op.getDst());
  Expr name = to.expr(op.getDst());
  to.call(
      {"TSELS",
       {name, to.object(asBytes(to, op.getMask())),
        to.object(matching(to.view(op.getLhs()), dst)), scratchOr(to, op, name),
        scalarAs(to, op.getRhs(), dst.spec.elementType)}});
}

void lowerPartial(Lowering &to, Operation *op) {
  Call call = instruction(to, op);
  call.arguments.clear();
  for (unsigned index : {2, 0, 1})
    call.arguments.push_back(to.object(signedOnA3(to, op->getOperand(index))));
  to.call(call);
}

template <typename Op>
void lowerPartialArg(Lowering &to, Op op) {
  Call call = instruction(to, op);
  call.arguments = to.exprs({op.getDst(), op.getLhs(), op.getRhs()});
  for (auto [indices, values] : {std::pair(op.getDstIndices(), op.getDst()),
                                 std::pair(op.getLhsIndices(), op.getLhs()),
                                 std::pair(op.getRhsIndices(), op.getRhs())})
    call.arguments.push_back(
        to.object(matching(to.view(indices), to.view(values))));
  to.call(call);
}

} // namespace

bool lowerSelection(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case<TCmpOp, TCmpSOp>(
          [&](auto compare) { lowerCompare(to, op, compare.getMode()); })
      .Case([&](TSelOp select) { lowerSelect(to, select); })
      .Case([&](TSelSOp select) { lowerScalarSelect(to, select); })
      .Case<TPartAddOp, TPartMulOp, TPartMaxOp, TPartMinOp>(
          [&](auto) { lowerPartial(to, op); })
      .Case<TPartArgMaxOp, TPartArgMinOp>(
          [&](auto partial) { lowerPartialArg(to, partial); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
