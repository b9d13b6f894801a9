//===- Normalise.cpp - Brings a graph to one form -------------------------===//

#include "Ops.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/PatternMatch.h"

namespace tilewright::graph {
namespace {

void nameDynamicSizes(func::FuncOp function) {
  Builder builder(function);
  for (unsigned number : llvm::seq(function.getNumArguments())) {
    Value argument = function.getArgument(number);
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!type || type.hasStaticShape() ||
        function.getArgAttr(number, kLayoutAttrName))
      continue;
    SmallVector<AffineExpr> layout;
    for (int64_t size : type.getShape()) {
      layout.push_back(
          ShapedType::isStatic(size)
              ? builder.getAffineConstantExpr(size)
              : builder.getAffineSymbolExpr(sizesOf(function).size()));
      if (ShapedType::isDynamic(size))
        (void)function.insertArgument(function.getNumArguments(),
                                      builder.getIndexType(), {},
                                      argument.getLoc());
    }
    AffineExpr stride = builder.getAffineConstantExpr(1);
    for (int64_t axis : llvm::reverse(llvm::seq(type.getRank()))) {
      layout.insert(layout.begin() + type.getRank(), stride);
      stride = stride * layout[axis];
    }
    layout.push_back(builder.getAffineConstantExpr(0));
    function.setArgAttr(
        number, kLayoutAttrName,
        AffineMapAttr::get(AffineMap::get(0, sizesOf(function).size(), layout,
                                          builder.getContext())));
  }
}

/// Makes `use` read a copy, at which a segment can end.
void keep(OpOperand &use, Operation *before) {
  OpBuilder builder(before);
  Operation *copy = linalg::CopyOp::create(builder, use.getOwner()->getLoc(),
                                           use.get(), use.get());
  copy->setDiscardableAttr(kKeptAttrName, builder.getUnitAttr());
  use.set(copy->getResult(0));
}

/// An update that read an updated argument by itself could meet its own
/// writes, or have to come both before and after another.
void copyUpdatedValues(func::FuncOp function) {
  SmallVector<Value> written;
  for (Operation &op : function.front())
    written.append(overwrittenBy(&op));
  for (UpdateOp update : function.getOps<UpdateOp>())
    if (llvm::any_of(sourcesOf(update.getValue()), [&](Value source) {
          return llvm::any_of(
              written, [&](Value other) { return mayAlias(source, other); });
        }))
      keep(update.getValueMutable(), update);
}

/// A later op that needs a tensor's old contents may need the new ones too, and
/// so cannot run before the write. It reads a copy.
void saveOldContents(Operation *writer, Value old) {
  llvm::SmallSetVector<Value, 8> views;
  views.insert(old);
  SmallVector<OpOperand *> late;
  for (size_t i = 0; i < views.size(); ++i)
    for (OpOperand &use : Value(views[i]).getUses()) {
      Operation *user =
          writer->getBlock()->findAncestorOpInBlock(*use.getOwner());
      if (writer->isBeforeInBlock(user)) {
        if (isa<TensorType>(use.get().getType()) &&
            llvm::is_contained(inputsOf(user), use.get()))
          late.push_back(&use);
        continue;
      }
      for (Value result : user->getResults())
        if (isFree(user) ? llvm::is_contained(inputsOf(user), use.get())
                         : mayAlias(result, old))
          views.insert(result);
    }
  DenseMap<Value, Value> copies;
  for (OpOperand *use : late) {
    if (Value &copy = copies[use->get()]) {
      use->set(copy);
    } else {
      keep(*use, writer);
      copy = use->get();
    }
  }
}

/// Every reader repeats a chain of free ops, and no segment is cut inside one.
void shortenChains(func::FuncOp function) {
  constexpr int kLongest = 256;
  DenseMap<Value, int> lengths;
  for (Operation &op : function.front()) {
    if (!isFree(&op) || op.getNumResults() != 1)
      continue;
    // A reshape may divide, unless it undoes another.
    auto isReshape =
        llvm::IsaAndPresentPred<tensor::CollapseShapeOp, tensor::ExpandShapeOp,
                                tensor::ReshapeOp>;
    int &length = lengths[op.getResult(0)];
    for (OpOperand &input : op.getOpOperands()) {
      Operation *maker = input.get().getDefiningOp();
      if (!isa<RankedTensorType>(input.get().getType()) ||
          !llvm::is_contained(inputsOf(&op), input.get()))
        continue;
      int own = isReshape(&op) && !isReshape(maker) ? kLongest / 5 : 1;
      int before = lengths.lookup(input.get());
      if (before + own > kLongest)
        keep(input, &op);
      length = std::max(length, before + own > kLongest ? own : before + own);
    }
  }
}

} // namespace

LogicalResult normalise(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return function.emitError("a graph must have one block");
  IRRewriter rewriter(function.getContext());
  for (auto softmax :
       llvm::make_early_inc_range(function.getOps<linalg::SoftmaxOp>())) {
    FailureOr<SmallVector<Value>> parts = failure();
    Type element = softmax.getInputOperandType().getElementType();
    if (softmax.hasPureTensorSemantics() && isa<FloatType>(element) &&
        isSupported(element))
      parts = softmax.decomposeOperation(rewriter);
    if (succeeded(parts))
      rewriter.replaceOp(softmax, *parts);
  }
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (isOpTriviallyDead(&op))
      op.erase();
  nameDynamicSizes(function);
  shortenChains(function);
  copyUpdatedValues(function);
  for (Operation &op : function.front())
    if (!op.use_empty())
      for (Value old : overwrittenBy(&op))
        saveOldContents(&op, old);
  return success();
}

} // namespace tilewright::graph
