//===- Staging.cpp - Tiles in shared memory -------------------------------===//

#include "Staging.h"
#include "tilewright/Analysis/DataFlow.h"

namespace tilewright::tile {

Staged allocateFor(OpBuilder &builder, Location loc, Value tile,
                   int64_t rowMultiple) {
  int64_t rows = typeOf(tile).getDimSize(0), cols = typeOf(tile).getDimSize(1);
  int64_t bytes = elementBytes(tile);
  int64_t units = llvm::divideCeilSigned(cols * bytes, hw::kVectorBytes);
  bool swizzled = rowMultiple > 1 && cols * bytes % hw::kLineBytes == 0;
  units |= !swizzled;
  int64_t pitch =
      cols == 1 && rowMultiple == 1 ? bytes : units * hw::kVectorBytes;
  // Tensor cores read whole fragments, so the last may pass the last element.
  int64_t lines = llvm::divideCeilSigned(rows, rowMultiple) * rowMultiple;
  int64_t size = lines * pitch + (cols % rowMultiple ? rowMultiple * bytes : 0);
  Geometry geometry = Geometry::rowMajor(rows, cols, bytes, pitch / bytes);
  if (swizzled) {
    geometry.rows.outerStride = hw::kLineBytes;
    geometry.cols = {cols, hw::kLineBytes / bytes, lines * hw::kLineBytes,
                     bytes};
  }
  auto type = SharedType::get(
      builder.getContext(),
      llvm::alignTo(size, hw::tileAlignment(hw::Space::Shared)));
  return {AllocSharedOp::create(builder, loc, type, nullptr, swizzled),
          ViewAttr::of(builder.getContext(), geometry, 0, swizzled)};
}

Staged allocateForTurning(OpBuilder &builder, Location loc, Value tile,
                          int64_t run) {
  int64_t rows = typeOf(tile).getDimSize(0), cols = typeOf(tile).getDimSize(1);
  int64_t bytes = elementBytes(tile);
  Geometry geometry = Geometry::rowMajor(rows, cols, bytes, cols);
  geometry.rows = {
      rows, run,
      static_cast<int64_t>(llvm::alignTo(run * cols * bytes, hw::kLineBytes)) +
          std::max<int64_t>(run * bytes, 4),
      cols * bytes};
  auto type =
      SharedType::get(builder.getContext(),
                      llvm::alignTo(geometry.footprint(),
                                    hw::tileAlignment(hw::Space::Shared)));
  return {AllocSharedOp::create(builder, loc, type, nullptr),
          ViewAttr::of(builder.getContext(), geometry)};
}

int64_t bytesInUse(func::FuncOp function, Operation *loop,
                   ArrayRef<CopyAsyncOp> apartFrom) {
  MemoryTrace trace(function);
  DataFlow flow(trace);
  TraceRange range = {nullptr, 0, static_cast<unsigned>(trace.steps().size())};
  for (TraceRange each : trace.loops())
    if (each.loop == loop)
      range = each;
  int64_t first = tickDuring(range.begin), reserved = 0;
  std::vector<int64_t> bytes(tickDuring(range.end) - first);
  for (auto [number, buffer] : llvm::enumerate(trace.buffers())) {
    if (llvm::any_of(apartFrom, [&](CopyAsyncOp copy) {
          return copy.getBuffer().getDefiningOp() == buffer.op;
        }))
      continue;
    // Any buffer may lie before one that is swizzled.
    auto size = static_cast<int64_t>(
        llvm::alignTo(buffer.allocation.size, hw::kSwizzleAlignment));
    if (buffer.allocation.kind == Allocation::Reserve) {
      reserved += size;
      continue;
    }
    ByteSet live =
        flow.liveTicks(number) & ByteSet(first, tickDuring(range.end));
    for (Interval ticks : live.intervals())
      for (int64_t tick = ticks.begin; tick < ticks.end; ++tick)
        bytes[tick - first] += size;
  }
  return reserved + *std::ranges::max_element(bytes);
}

void replaceCopy(CopyAsyncOp copy, Value slot) {
  Operation *buffer = copy.getBuffer().getDefiningOp();
  if (isa<CommitOp>(copy->getNextNode()))
    copy->getNextNode()->erase();
  for (Operation *user : llvm::make_early_inc_range(buffer->getUsers()))
    if (isa<WaitOp, CopyAsyncOp>(user))
      user->erase();
  buffer->replaceAllUsesWith(ValueRange(slot));
  buffer->erase();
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
