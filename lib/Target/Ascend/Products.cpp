//===- Products.cpp - Matmuls ---------------------------------------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/MatmulOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// The bits of the control register that turn tf32 on, and choose its rounding.
constexpr int64_t kTf32Bit = 46, kTf32AwayBit = 47;

/// `TGEMV` reads `lhs` as one run of elements, and `TMATMUL` as boxes, so the
/// tile decides between them.
bool readsOneRow(MatmulOpInterface op) {
  return tileType(op.getLhs()).getRows() == 1 ||
         tileType(op.getDst()).getRows() < kBoxRows;
}

Call product(Lowering &to, MatmulOpInterface op) {
  // The microscaled forms are overloads of one routine.
  StringRef form = op.getLhsScale() ? "_MX"
                   : op.getAddend() ? "_ACC"
                   : op.getBias()   ? "_BIAS"
                                    : "";
  Expr dst = to.object(to.view(op.getDst()));
  Call call = {((readsOneRow(op) ? "TGEMV" : "TMATMUL") + form).str(), {dst}};
  if (op.getAddend()) {
    to.expectSameStart(op.getAddend(), op.getDst(),
                       "the hardware adds to the destination");
    call.arguments.push_back(dst);
  }
  TileView left = to.view(op.getLhs()), right = to.view(op.getRhs());
  Expr lhs = to.object(left);
  if (to.getPitches().alignsDepth(op))
    to.call({lhs.text + ".SetKAligned", {boolean(true)}});
  call.arguments.push_back(lhs);
  if (op.getLhsScale())
    call.arguments.push_back(to.expr(op.getLhsScale()));
  // `TGEMV` takes K from `rhs`.
  call.arguments.push_back(to.object(
      readsOneRow(op) ? right.withValid(left.cols, right.cols) : right));
  for (Value last : {op.getRhsScale(), op.getBias()})
    if (last)
      call.arguments.push_back(to.expr(last));
  if (auto phase = op->getAttrOfType<AccPhaseAttr>("accPhase");
      phase && phase.getValue() != Phase::Unspecified)
    call.templateArguments = {enumerator("AccPhase", phase.getValue())};
  return call;
}

void multiply(Lowering &to, MatmulOpInterface op) {
  Call call = product(to, op);
  std::optional<Tf32Mode> rounding = op.getTf32Rounding();
  if (!rounding)
    return to.call(call);
  std::string saved = to.freshName("control");
  auto inTf32 = [&] {
    to.line("const uint64_t " + saved + " = get_ctrl();");
    Expr on = callOf("sbitset1", {saved, integer(kTf32Bit)});
    to.call({"set_ctrl",
             {callOf(rounding == Tf32Mode::Away ? "sbitset1" : "sbitset0",
                     {on, integer(kTf32AwayBit)})}});
  };
  to.onSimulator(nullptr, inTf32);
  to.call(call);
  to.onSimulator(nullptr, [&] { to.call({"set_ctrl", {saved}}); });
}

} // namespace

bool lowerProduct(Lowering &to, Operation *op) {
  if (auto matmul = dyn_cast<MatmulOpInterface>(op))
    multiply(to, matmul);
  else if (isa<TGetScaleAddrOp>(op))
    // The simulator would point the scales at the factor's own bytes. It keeps
    // them at their planned address instead.
    to.onSimulator(nullptr, [&] { to.call(instruction(to, op)); });
  else
    return false;
  return true;
}

} // namespace tilewright::ascend
