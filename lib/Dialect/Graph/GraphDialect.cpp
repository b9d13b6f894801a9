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

LogicalResult UpdateOp::verify() {
  if (!isa<BlockArgument>(getArgument()))
    return emitOpError("can only write into an argument of the function");
  if (getValue().getType() != getArgument().getType())
    return emitOpError("needs a value of the argument's type, ")
           << getArgument().getType() << ", but has " << getValue().getType();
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

std::string infix(AffineExpr expression, ArrayRef<std::string> symbols,
                  StringRef divide) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expression))
    return std::to_string(constant.getValue());
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expression))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expression);
  StringRef sign = binary.getKind() == AffineExprKind::Add   ? "+"
                   : binary.getKind() == AffineExprKind::Mul ? "*"
                   : binary.getKind() == AffineExprKind::Mod ? "%"
                                                             : divide;
  return "(" + infix(binary.getLHS(), symbols, divide) + " " + sign.str() +
         " " + infix(binary.getRHS(), symbols, divide) + ")";
}

} // namespace tilewright::graph
