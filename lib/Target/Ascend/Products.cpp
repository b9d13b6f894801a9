//===- Products.cpp - Matmuls ---------------------------------------------===//

#include "Families.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

Call product(Lowering &to, MatmulOpInterface op) {
  Call call = instruction(to, op);
  // The microscaled forms are overloads of one routine.
  if (op.getLhsScale())
    call.callee.resize(call.callee.find("_MX") + StringRef("_MX").size());
  if (auto phase = op->getAttrOfType<AccPhaseAttr>("accPhase");
      phase && phase.getValue() != Phase::Unspecified)
    call.templateArguments = {enumerator("AccPhase", phase.getValue())};
  return call;
}

} // namespace

bool lowerProduct(Lowering &to, Operation *op) {
  auto matmul = dyn_cast<MatmulOpInterface>(op);
  if (matmul)
    to.call(product(to, matmul));
  return matmul;
}

} // namespace tilewright::ascend
