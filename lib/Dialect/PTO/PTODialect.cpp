//===- PTODialect.cpp - The pto dialect and its attributes ----------------===//

#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "tilewright/Dialect/PTO/PTOAttrsEnums.cpp.inc"
#include "tilewright/Dialect/PTO/PTODialect.cpp.inc"
#include "tilewright/Dialect/PTO/PTOInterfaces.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "tilewright/Dialect/PTO/PTOAttrs.cpp.inc"

namespace tilewright::pto {

void PTODialect::initialize() {
  registerAttributes();
  registerTypes();
  registerBufferOps();
  registerCommunicationOps();
  registerElementwiseOps();
  registerFlagOps();
  registerGlobalOps();
  registerIndexingOps();
  registerMatmulOps();
  registerMoveOps();
  registerPipeOps();
  registerReductionOps();
  registerSyncOps();
}

void PTODialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tilewright/Dialect/PTO/PTOAttrs.cpp.inc"
      >();
}

bool wantsHighPrecision(Operation *op) {
  Attribute precision = op->getAttr("precisionType");
  return precision &&
         llvm::TypeSwitch<Attribute, bool>(precision)
             .Case<DivPrecisionAttr, ExpPrecisionAttr, LogPrecisionAttr,
                   RecipPrecisionAttr, RsqrtPrecisionAttr, SqrtPrecisionAttr>(
                 [](auto given) { return given.getValue() == Precision::High; })
             .Default(false);
}

std::optional<KernelKind> getKernelKind(Operation *op) {
  for (; op; op = op->getParentOp())
    if (auto kind = dyn_cast_or_null<KernelKindAttr>(
            op->getDiscardableAttr(kKernelKindAttrName)))
      return kind.getValue();
  return std::nullopt;
}

} // namespace tilewright::pto
