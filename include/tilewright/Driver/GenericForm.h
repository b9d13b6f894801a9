//===- GenericForm.h - Reads upstream's generic form ----------------------===//
//
// In MLIR's generic form, `"pto.op"(operands) <{properties}>`, an op is written
// as it is stored, and upstream stores some ops otherwise than we do. MLIR's
// parser has no hook for that form. So these ops are read under another
// dialect's name, which takes anything, and are then converted.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DRIVER_GENERICFORM_H
#define TILEWRIGHT_DRIVER_GENERICFORM_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/IR/Operation.h"

#include <string>

namespace tilewright {

/// Adds the dialect in which such ops wait to be converted.
void registerGenericForm(DialectRegistry &registry);

/// `text`, with those ops renamed and everything in its old position; or
/// nothing if it has none. A module that is generic throughout, and spells its
/// tiles at length, has none: that is what our own printer writes.
std::optional<std::string> setGenericOpsAside(StringRef text);

/// Turns the renamed ops into ours.
LogicalResult convertGenericOps(Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_GENERICFORM_H
