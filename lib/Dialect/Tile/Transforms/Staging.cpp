//===- Staging.cpp - Tiles in shared memory -------------------------------===//

#include "Staging.h"

namespace tilewright::tile {

Staged allocateFor(OpBuilder &builder, Location loc, Value tile,
                   int64_t fragmentLines) {
  bool isOperand = fragmentLines > 0;
  int64_t rowMultiple = isOperand ? fragmentLines : 1;
  int64_t rows = typeOf(tile).getDimSize(0), cols = typeOf(tile).getDimSize(1);
  int64_t bytes = bytesOf(tile, 1);
  int64_t units = llvm::divideCeilSigned(cols * bytes, hw::kVectorBytes);
  bool swizzled =
      isOperand &&
      (cols * bytes % hw::kLineBytes == 0 ||
       Config::of(tile.getParentRegion()->getParentOfType<func::FuncOp>())
           .wgmma);
  constexpr int64_t kLineUnits = hw::kLineBytes / hw::kVectorBytes;
  units = swizzled ? llvm::divideCeilSigned(units, kLineUnits) * kLineUnits
                   : units | 1;
  int64_t pitch = cols == 1 && !isOperand ? bytes : units * hw::kVectorBytes;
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

Staged allocateForTranspose(OpBuilder &builder, Location loc, Value tile,
                            int64_t run) {
  int64_t rows = typeOf(tile).getDimSize(0), cols = typeOf(tile).getDimSize(1);
  int64_t bytes = bytesOf(tile, 1);
  Geometry geometry = Geometry::rowMajor(rows, cols, bytes, cols);
  geometry.rows = {
      rows, run,
      static_cast<int64_t>(llvm::alignTo(run * cols * bytes, hw::kLineBytes)) +
          std::max<int64_t>(layoutOf(tile).getCols().run * bytes, 4),
      cols * bytes};
  auto type =
      SharedType::get(builder.getContext(),
                      llvm::alignTo(geometry.footprint(),
                                    hw::tileAlignment(hw::Space::Shared)));
  return {AllocSharedOp::create(builder, loc, type, nullptr),
          ViewAttr::of(builder.getContext(), geometry)};
}

SharedUsage::SharedUsage(func::FuncOp function)
    : trace(function), flow(trace), bytes(tickDuring(trace.steps().size())) {
  for (unsigned buffer = 0; buffer < trace.buffers().size(); ++buffer)
    add(buffer, 1, 0, bytes);
}

void SharedUsage::add(unsigned buffer, int sign, int64_t first,
                      MutableArrayRef<int64_t> sums) const {
  const Allocation &allocation = trace.buffers()[buffer].allocation;
  // Any buffer may lie before one that is swizzled.
  auto size = static_cast<int64_t>(
      llvm::alignTo(allocation.size, hw::kSwizzleAlignment));
  ByteSet live(first, first + std::ssize(sums));
  if (allocation.kind != Allocation::Reserve)
    live = live & flow.liveTicks(buffer);
  for (Interval ticks : live.intervals())
    for (int64_t tick = ticks.begin; tick < ticks.end; ++tick)
      sums[tick - first] += sign * size;
}

int64_t SharedUsage::peakIn(Operation *loop,
                            ArrayRef<CopyAsyncOp> apartFrom) const {
  Interval steps = {0, std::ssize(trace.steps())};
  if (loop)
    steps = {trace.stepsOf(loop).begin, trace.stepsOf(loop).end - 1};
  std::vector<int64_t> sums(bytes.begin() + tickDuring(steps.begin),
                            bytes.begin() + tickDuring(steps.end));
  llvm::SmallDenseSet<unsigned> apart;
  for (CopyAsyncOp copy : apartFrom)
    if (const Step *step = trace.stepOf(copy.getBuffer().getDefiningOp());
        step && step->defines && apart.insert(*step->defines).second)
      add(*step->defines, -1, tickDuring(steps.begin), sums);
  return std::ranges::max(sums);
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

Staged startCopy(LoadOp load, int64_t fragmentLines) {
  OpBuilder builder(load);
  Location loc = load.getLoc();
  Staged staged = allocateFor(builder, loc, load, fragmentLines);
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

bool isTransposed(Value tile) {
  Operation *op = tile.getDefiningOp();
  return isa_and_nonnull<TransposeOp, RelayoutOp>(op) &&
         isa<TransposeOp>(op) != isTransposed(op->getOperand(0));
}

bool suitsWarpRows(func::FuncOp function, int64_t mostCols) {
  auto check = [&, threads = Config::of(function).threads](DotOp dot) {
    RankedTensorType lhs = dot.getLhs().getType();
    const hw::MmaInstruction &mma = *findMma(dot);
    int64_t cols = dot.getType().getDimSize(1);
    return WalkResult(
        success(mma.operandBits == 16 && lhs.getDimSize(1) % kWarpK == 0 &&
                lhs.getDimSize(0) * hw::kWarpSize == threads * mma.m &&
                cols % mma.n == 0 && cols <= mostCols &&
                isTransposed(dot.getRhs()) && staysInRegisters(dot)));
  };
  return !function.walk(check).wasInterrupted();
}

bool staysInRegisters(DotOp dot) {
  Value left = dot.getLhs();
  if (isa_and_nonnull<PaddedLoadOp, TransposeOp>(left.getDefiningOp()))
    return false;
  Operation *loop = dot->getParentOfType<LoopLikeOpInterface>();
  if (!loop)
    return true;
  llvm::SetVector<Value> sources;
  sources.insert(left);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    if (!loop->isAncestor(source.getParentBlock()->getParentOp()))
      continue;
    Operation *op = source.getDefiningOp();
    if (!op || !isMemoryEffectFree(op) || isa<DotOp, MmaOp>(op) ||
        isControlFlow(op))
      return true;
    sources.insert_range(op->getOperands());
  }
  return false;
}

bool isStraight(Operation *op) {
  auto touchesShared = [](Operation *inner) {
    return WalkResult(failure(
        inner->hasTrait<BlockBarrier>() ||
        llvm::any_of(inner->getOperandTypes(), llvm::IsaPred<SharedType>) ||
        llvm::any_of(inner->getResultTypes(), llvm::IsaPred<SharedType>)));
  };
  return !isControlFlow(op) ||
         (isa<scf::IfOp>(op) && !op->walk(touchesShared).wasInterrupted());
}

} // namespace tilewright::tile
