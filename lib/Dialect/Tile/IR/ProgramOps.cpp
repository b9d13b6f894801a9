//===- ProgramOps.cpp - Programs of launches ------------------------------===//

#include "tilewright/Dialect/Tile/ProgramOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#define GET_OP_CLASSES
#include "tilewright/Dialect/Tile/ProgramOps.cpp.inc"

namespace tilewright::tile {

void TileDialect::registerProgramOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Tile/ProgramOps.cpp.inc"
      >();
}

LogicalResult ProgramOp::verifyRegions() {
  for (Operation &op : *getBody())
    if (!isa<BufferOp, ScalarOp, LaunchOp, GridOp>(op))
      return op.emitOpError("cannot be in a program");
  return success();
}

bool BufferOp::overlaps(BufferOp other) {
  return getAllocation() == other.getAllocation() &&
         getOffset() < other.getOffset() + other.getBytes() &&
         other.getOffset() < getOffset() + getBytes();
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  auto kernel = symbols.lookupNearestSymbolFrom<FunctionOpInterface>(
      *this, getKernelAttr());
  if (!kernel || kernel.isExternal())
    return emitOpError("names no kernel");
  ArrayRef<Type> types = kernel.getArgumentTypes();
  while (types.size() > getNumOperands() &&
         Role::of(kernel.getArgument(types.size() - 1)).scratch)
    types = types.drop_back();
  if (!llvm::equal(types, getOperandTypes()))
    return emitOpError("has arguments that its kernel does not take");
  for (Value argument : getArguments())
    if (isa<PtrType>(argument.getType()) !=
        isa_and_nonnull<BufferOp>(argument.getDefiningOp()))
      return emitOpError("must take its pointers from buffers");
  return success();
}

} // namespace tilewright::tile
