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
  registerBytecode();
  registerAggregateOps();
  registerAsyncOps();
  registerBufferOps();
  registerCommunicationOps();
  registerDebugOps();
  registerElementwiseOps();
  registerFlagOps();
  registerGlobalOps();
  registerIndexingOps();
  registerLoweredPipeOps();
  registerMatmulOps();
  registerMoveOps();
  registerPipeOps();
  registerQuantOps();
  registerReductionOps();
  registerSectionOps();
  registerSelectOps();
  registerSyncOps();
  registerTableOps();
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
                   FmodPrecisionAttr, PowPrecisionAttr, RecipPrecisionAttr,
                   RemPrecisionAttr, RsqrtPrecisionAttr, SqrtPrecisionAttr>(
                 [](auto given) {
                   return given.getValue() != Precision::Default;
                 })
             .Default(false);
}

bool isEntry(Operation *function) {
  return llvm::any_of(
      std::array{"pto.entry", "pto.kernel", "pto.aicore", "hacc.entry"},
      [&](StringRef name) { return function->hasAttr(name); });
}

std::optional<KernelKind> getKernelKind(Operation *op) {
  for (; op; op = op->getParentOp()) {
    if (auto section = dyn_cast<SectionOpInterface>(op))
      return section.getKind();
    if (auto kind = dyn_cast_or_null<KernelKindAttr>(
            op->getDiscardableAttr(kKernelKindAttrName)))
      return kind.getValue();
  }
  return std::nullopt;
}

} // namespace tilewright::pto
