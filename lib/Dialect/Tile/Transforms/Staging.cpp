//===- Staging.cpp - Tiles in shared memory -------------------------------===//

#include "Staging.h"

namespace tilewright::tile {

/// All the banks, once round.
constexpr int64_t kBankLineBytes = 128;

Staged allocateFor(OpBuilder &builder, Location loc, Value tile,
                   int64_t rowMultiple) {
  int64_t rows = typeOf(tile).getDimSize(0), cols = typeOf(tile).getDimSize(1);
  int64_t bytes = elementBytes(tile);
  int64_t units = llvm::divideCeilSigned(cols * bytes, hw::kVectorBytes);
  bool swizzled = rowMultiple > 1 && cols * bytes % kBankLineBytes == 0;
  units |= !swizzled;
  int64_t pitch =
      cols == 1 && rowMultiple == 1 ? bytes : units * hw::kVectorBytes;
  // Tensor cores read whole fragments, so the last may pass the last element.
  int64_t size =
      llvm::divideCeilSigned(rows, rowMultiple) * rowMultiple * pitch +
      (cols % rowMultiple ? rowMultiple * bytes : 0);
  auto type = SharedType::get(
      builder.getContext(),
      llvm::alignTo(size, hw::tileAlignment(hw::Space::Shared)));
  return {AllocSharedOp::create(builder, loc, type, nullptr),
          ViewAttr::of(builder.getContext(),
                       Geometry::rowMajor(rows, cols, bytes, pitch / bytes), 0,
                       swizzled)};
}

Staged startCopy(LoadOp load, int64_t rowMultiple) {
  OpBuilder builder(load);
  Location loc = load.getLoc();
  Staged staged = allocateFor(builder, loc, load, rowMultiple);
  CopyAsyncOp::create(
      builder, loc, load.getBase(), load.getOffset(), load.getRowStride(),
      load.getColStride(), load.getRows(), load.getCols(), staged.buffer,
      arith::ConstantIntOp::create(builder, loc, 1, 1), staged.view);
  return staged;
}

Operation *firstToNeed(Operation *start, Value buffer) {
  Operation *op = start->getNextNode();
  while (op->getNextNode() && !writesGlobal(op) &&
         llvm::none_of(buffer.getUsers(),
                       [&](Operation *user) { return op->isAncestor(user); }))
    op = op->getNextNode();
  return op;
}

} // namespace tilewright::tile
