//===- Names.cpp - The names that users gave their values -----------------===//

#include "tilewright/Support/Names.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright {

StringRef sourceName(Value value) {
  auto named = dyn_cast<NameLoc>(value.getLoc());
  return named ? named.getName().getValue() : StringRef();
}

std::string describeLocation(Location loc) {
  auto position = loc->findInstanceOf<FileLineColLoc>();
  if (!position)
    return {};
  return llvm::formatv("{0}:{1}:{2}", position.getFilename().getValue(),
                       position.getLine(), position.getColumn());
}

} // namespace tilewright
