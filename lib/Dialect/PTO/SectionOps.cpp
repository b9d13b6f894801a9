//===- SectionOps.cpp - Code for one kind of core -------------------------===//

#include "tilewright/Dialect/PTO/SectionOps.h"
#include "Rules.h"

namespace tilewright::pto {
namespace {

LogicalResult verifySection(SectionOpInterface op) {
  KernelKind outer = getKernelKind(op->getParentOp()).value_or(op.getKind());
  return Rules(op).expect(outer == op.getKind(),
                          "would never run, since it is in ",
                          stringifyEnum(outer), " code");
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/SectionOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerSectionOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/SectionOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
