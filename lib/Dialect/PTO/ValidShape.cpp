//===- ValidShape.cpp - A handle's valid shape at an op -------------------===//

#include "tilewright/Dialect/PTO/BufferOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace tilewright::pto {
namespace {

Region2D initialShape(Value handle, const Region2D &fromType) {
  auto maker = handle.getDefiningOp<HandleOpInterface>();
  if (!maker)
    return fromType;
  Region2D given{maker.getValidRowOperand(), maker.getValidColOperand()};
  if (Value source = maker.getValidSource()) {
    given = getValidShape(source, maker);
  } else if (!given.rows && !given.cols) {
    Builder builder(handle.getContext());
    given = {builder.getIndexAttr(tileType(handle).getRows()),
             builder.getIndexAttr(tileType(handle).getCols())};
  }
  return {fromType.rows ? fromType.rows : given.rows,
          fromType.cols ? fromType.cols : given.cols};
}

/// The last of `setters` that is in, or inside an op of, the block of `op`
/// before it; and that op of the block.
std::pair<SetValidShapeOp, Operation *>
lastSetterBefore(Operation *op, ArrayRef<SetValidShapeOp> setters) {
  std::pair<SetValidShapeOp, Operation *> last;
  for (SetValidShapeOp setter : setters) {
    Operation *holder = op->getBlock()->findAncestorOpInBlock(*setter);
    if (holder && holder->isBeforeInBlock(op) &&
        (!last.second || last.second->isBeforeInBlock(holder)))
      last = {setter, holder};
  }
  return last;
}

} // namespace

Region2D getValidShape(Value handle, Operation *user) {
  TileSpec spec = tileType(handle).getSpec();
  auto extent = [&](int64_t value) -> OpFoldResult {
    if (value == TileSpec::kDynamic)
      return {};
    return Builder(handle.getContext()).getIndexAttr(value);
  };
  Region2D fromType{extent(spec.validRows), extent(spec.validCols)};
  if (fromType.rows && fromType.cols)
    return fromType;

  SmallVector<SetValidShapeOp> setters;
  for (Operation *other : handle.getUsers())
    if (auto setter = dyn_cast<SetValidShapeOp>(other))
      setters.push_back(setter);
  for (Operation *op = user; !setters.empty() && op && op->getBlock();) {
    if (auto [setter, holder] = lastSetterBefore(op, setters); setter)
      return setter == holder ? Region2D{setter.getRows(), setter.getCols()}
                              : fromType;
    if (op->getBlock() == handle.getParentBlock())
      break;
    op = op->getParentOp();
    if (isa_and_nonnull<LoopLikeOpInterface>(op) &&
        llvm::any_of(setters, [&](Operation *s) { return op->isAncestor(s); }))
      return fromType;
  }
  return initialShape(handle, fromType);
}

} // namespace tilewright::pto
