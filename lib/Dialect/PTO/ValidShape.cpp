//===- ValidShape.cpp - A handle's valid shape at an op -------------------===//

#include "tilewright/Dialect/PTO/BufferOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace tilewright::pto {
namespace {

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

/// What `set_validshape` has made of the handle at `user`, if it may have run.
/// Unknown extents are null.
std::optional<Region2D> shapeFromSetters(Value handle, Operation *user) {
  SmallVector<SetValidShapeOp> setters;
  for (Operation *other : handle.getUsers())
    if (auto setter = dyn_cast<SetValidShapeOp>(other))
      setters.push_back(setter);
  for (Operation *op = user; !setters.empty() && op && op->getBlock();) {
    if (auto [setter, holder] = lastSetterBefore(op, setters); setter)
      return setter == holder ? Region2D{setter.getRows(), setter.getCols()}
                              : Region2D{};
    if (op->getBlock() == handle.getParentBlock())
      break;
    op = op->getParentOp();
    if (isa_and_nonnull<LoopLikeOpInterface>(op) &&
        llvm::any_of(setters, [&](Operation *s) { return op->isAncestor(s); }))
      return Region2D{};
  }
  return std::nullopt;
}

} // namespace

Region2D getValidShape(Value handle, Operation *user) {
  auto extent = [&](int64_t value) -> OpFoldResult {
    if (value == TileSpec::kDynamic)
      return {};
    return Builder(handle.getContext()).getIndexAttr(value);
  };
  Region2D shape;
  auto fillIn = [&](OpFoldResult rows, OpFoldResult cols) {
    return shape = {shape.rows ? shape.rows : rows,
                    shape.cols ? shape.cols : cols};
  };
  // From a view to its source, for as long as an extent is inherited.
  while (true) {
    TileSpec spec = tileType(handle).getSpec();
    fillIn(extent(spec.validRows), extent(spec.validCols));
    if (shape.rows && shape.cols)
      return shape;
    if (std::optional<Region2D> set = shapeFromSetters(handle, user))
      return fillIn(set->rows, set->cols);
    auto maker = handle.getDefiningOp<HandleOpInterface>();
    if (!maker)
      return shape;
    if (!maker.getValidSource()) {
      Value rows = maker.getValidRowOperand(),
            cols = maker.getValidColOperand();
      return rows || cols ? fillIn(rows, cols)
                          : fillIn(extent(spec.rows), extent(spec.cols));
    }
    handle = maker.getValidSource();
    user = maker;
  }
}

} // namespace tilewright::pto
