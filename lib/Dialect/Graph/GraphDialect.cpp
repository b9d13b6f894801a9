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

/// The result has the source's type, but for its extent along `axis`.
static LogicalResult verifyAlong(Operation *op, uint64_t axis) {
  auto source = cast<RankedTensorType>(op->getOperand(0).getType()),
       result = cast<RankedTensorType>(op->getResult(0).getType());
  if (axis >= source.getShape().size())
    return op->emitOpError("needs an axis of ")
           << source << ", but has " << static_cast<int64_t>(axis);
  if (source.getElementType().isInteger(1))
    return op->emitOpError("needs numbers, but is given truth values");
  SmallVector<int64_t> shape(source.getShape());
  if (result.getRank() == source.getRank())
    shape[axis] = result.getDimSize(axis);
  if (result != source.clone(shape))
    return op->emitOpError("may change only the extent of axis ")
           << axis << ", but makes " << result << " of " << source;
  return success();
}

LogicalResult ScanOp::verify() {
  Type element = getType().getElementType();
  StringRef name = getCombiner();
  if (!llvm::is_contained({"add", "mul", "max", "min"}, name) &&
      !(isa<FloatType>(element)
            ? name == kLogAddExp
            : name == "maxunsigned" || name == "minunsigned"))
    return emitOpError("has no combiner '") << name << "' for " << element;
  return verifyAlong(*this, getAxis());
}

LogicalResult SortOp::verify() {
  if (failed(verifyAlong(*this, getAxis())))
    return failure();
  Type element = getType().getElementType();
  if (!element.isSignlessInteger(32) && !element.isSignlessInteger(64))
    return emitOpError("sorts only i32 and i64, but is given ") << element;
  int64_t given = getSource().getType().getDimSize(getAxis()),
          kept = getType().getDimSize(getAxis());
  if (ShapedType::isStatic(given) &&
      (ShapedType::isDynamic(kept) || kept > given))
    return emitOpError("can keep only a static number of the ")
           << given << " elements";
  return success();
}

LogicalResult BucketSumOp::verify() { return verifyAlong(*this, getAxis()); }

LogicalResult AttendOp::verify() {
  int64_t rank = getType().getRank();
  if (rank < 2 || llvm::any_of(
                      getOperandTypes(),
                      [&](Type type) {
                        return cast<RankedTensorType>(type).getRank() != rank;
                      }))
    return emitOpError("needs matrices that all have the same batch axes");
  if (getSpans() && getSpans().getType().getShape().back() != kSpanPositions)
    return emitOpError("needs spans of ") << kSpanPositions << " positions";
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
