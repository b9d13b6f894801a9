//===- Quantisation.cpp - Quantising and its inverse ----------------------===//

#include "Families.h"
#include "tilewright/Dialect/PTO/QuantOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

void lowerQuant(Lowering &to, TQuantOp op) {
  Call without = {"TQUANT",
                  to.exprs({op.getDst(), op.getSrc(), op.getScale()}),
                  {("QuantType::" + stringifyEnum(op.getQuantType())).str()}};
  Call with = without;
  if (op.getTmp())
    with.arguments.push_back(to.expr(op.getTmp()));
  if (op.getOffset()) {
    Expr offset = unary(
        "&", to.object(to.view(op.getOffset()).like(to.view(op.getScale()))));
    with.arguments.push_back(offset);
    without.arguments.push_back(offset);
  }
  callWithOptionalScratch(to, op.getTmp(), without, with);
}

Call quantMx(Lowering &to, TQuantMxOp op) {
  Call call = {"TQUANT", to.exprs({op.getDst(), op.getSrc()})};
  for (Value output : op->getOperands().drop_front(2))
    call.arguments.push_back(unary("&", to.expr(output)));
  bool isNV = op.getQuantScaleAlg() == ScaleRule::NV;
  if (op.getBoxedExponents()) {
    if (isNV)
      to.fail()
          << "has boxed exponents, which the library gives by OCP's rule only";
    call.templateArguments = {
        ("QuantType::" + stringifyEnum(op.getQuantType())).str(),
        enumerator("VecStoreMode", op.getStoreMode().value_or(VecStoreMode::NZ),
                   {"ND", "NZ"})};
    return call;
  }
  call.templateArguments = {
      integer(op.getGrpAxis() != GroupAxis::Axis0),
      std::string("MxQuantAlg::") + (isNV ? "Nv" : "Ocp") +
          (op.getQuantType() == QuantKind::MxFp4 ? "MxFp4E2M1" : "MxFp8E4M3")};
  if (op.getInterleave().value_or(false))
    call.templateArguments.push_back(boolean(true));
  return call;
}

} // namespace

bool lowerQuantisation(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TQuantOp quant) { lowerQuant(to, quant); })
      .Case([&](TQuantMxOp quant) { to.call(quantMx(to, quant)); })
      .Case([&](TDequantOp dequant) {
        Call call = instruction(to, op);
        call.arguments.back() = to.object(
            to.view(dequant.getOffset()).like(to.view(dequant.getScale())));
        to.call(call);
      })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
