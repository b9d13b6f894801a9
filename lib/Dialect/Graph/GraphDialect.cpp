//===- GraphDialect.cpp - What linalg cannot say about a graph ------------===//

#include "tilewright/Dialect/Graph/GraphDialect.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

#include "tilewright/Dialect/Graph/GraphDialect.cpp.inc"
#define GET_OP_CLASSES
#include "tilewright/Dialect/Graph/GraphDialectOps.cpp.inc"

namespace tilewright::graph {

void GraphDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/Graph/GraphDialectOps.cpp.inc"
      >();
}

LogicalResult OpaqueOp::verify() {
  for (int64_t position : getWrites())
    if (position < 0 || position >= getNumOperands())
      return emitOpError("writes operand ")
             << position << ", which it does not have";
  return success();
}

LogicalResult UpdateOp::verify() {
  Operation *maker = getArgument().getDefiningOp();
  auto opaque = dyn_cast_or_null<OpaqueOp>(maker);
  if (maker && !isa<UpdateOp>(maker) && (!opaque || opaque.getWrites().empty()))
    return emitOpError("can only write into an argument of the function");
  Type wanted = (getPart() ? getPart() : getArgument()).getType();
  if (getValue().getType() != wanted)
    return emitOpError("needs a value of the ")
           << (getPart() ? "part" : "argument") << "'s type, " << wanted
           << ", but has " << getValue().getType();
  if (getResult() && getResult().getType() != getArgument().getType())
    return emitOpError("needs a result of the argument's type, ")
           << getArgument().getType();
  if (llvm::count_if(getArgument().getUses(), [](OpOperand &use) {
        return isa<UpdateOp>(use.getOwner()) && use.getOperandNumber() == 1;
      }) > 1)
    return emitOpError("writes an argument that another update writes too");
  return success();
}

bool isGraph(func::FuncOp function) {
  return function->hasAttr(kSegmentsAttrName) ||
         llvm::any_of(llvm::concat<const Type>(function.getArgumentTypes(),
                                               function.getResultTypes()),
                      llvm::IsaPred<TensorType, NoneType>);
}

SmallVector<Value> sizesOf(func::FuncOp function) {
  return llvm::filter_to_vector<6>(
      ValueRange(function.getArguments()),
      [](Value argument) { return argument.getType().isIndex(); });
}

} // namespace tilewright::graph
