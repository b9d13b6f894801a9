//===- MemoryInterfaces.cpp - How ops describe their memory ---------------===//

#include "tilewright/Interfaces/MemoryInterfaces.h"

#include "mlir/IR/BuiltinAttributes.h"

#include "tilewright/Interfaces/MemoryInterfaces.cpp.inc"
#include "tilewright/Interfaces/MemoryInterfacesTypes.cpp.inc"

const tilewright::hw::Target &tilewright::getTarget(Operation *op) {
  while (op->getParentOp())
    op = op->getParentOp();
  auto name =
      dyn_cast_or_null<StringAttr>(op->getDiscardableAttr(kTargetAttrName));
  return hw::getTarget(
      hw::parseArch(name ? name.getValue() : "").value_or(hw::Arch::A3));
}
