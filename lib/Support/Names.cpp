//===- Names.cpp - The names that users gave their values -----------------===//

#include "tilewright/Support/Names.h"

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Location.h"
#include "mlir/IR/OpDefinition.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright {

StringRef sourceName(Value value) {
  auto named = dyn_cast<NameLoc>(value.getLoc());
  return named ? named.getName().getValue() : StringRef();
}

StringRef userName(Value value) {
  auto position = value.getLoc()->findInstanceOf<FileLineColLoc>();
  StringRef name = sourceName(value);
  if (!position || !position.getFilename().getValue().ends_with(".py"))
    return name;
  // PyPTO numbers each later copy of a name, as when it unrolls a loop. The
  // first copy has the same place in the source, and the same type.
  if (Operation *op = value.getDefiningOp(); op && name.empty())
    op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()
        ->walk<WalkOrder::PreOrder>([&](Operation *other) {
          if (auto named = dyn_cast<NameLoc>(other->getLoc());
              named && named.getChildLoc() == op->getLoc() &&
              other->getName() == op->getName() &&
              other->getResultTypes() == op->getResultTypes())
            name = named.getName().getValue();
          return name.empty() ? WalkResult::advance() : WalkResult::interrupt();
        });
  // It writes `x` as `x_inline7__ssa_v2`, for example.
  name = name.substr(0, name.find("__", 1));
  for (StringRef stem; (stem = name.rtrim("0123456789")) != name &&
                       stem.consume_back("_inline");)
    name = stem;
  return name;
}

StringRef sourceFile(Operation *function) {
  auto fileOf = [](Operation *op) {
    auto position = op->getLoc()->findInstanceOf<FileLineColLoc>();
    return position ? position.getFilename().getValue() : StringRef();
  };
  StringRef input = fileOf(function), found = input;
  function->walk([&](Operation *op) {
    found = fileOf(op).empty() ? input : fileOf(op);
    return found == input ? WalkResult::advance() : WalkResult::interrupt();
  });
  return found;
}

std::string describeLocation(Location loc) {
  auto position = loc->findInstanceOf<FileLineColLoc>();
  if (!position)
    return {};
  return llvm::formatv("{0}:{1}:{2}", position.getFilename().getValue(),
                       position.getLine(), position.getColumn());
}

} // namespace tilewright
