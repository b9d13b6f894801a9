//===- Issue.cpp - Tells the pipes what each op did -----------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/SyncOps.h"

namespace tilewright::exec {

void Core::touch(const TileRef &tile, Rect rect, bool writes,
                 Touched::Way way) {
  // Run-time numbers may be wild, and the rectangle's ends must not overflow.
  constexpr int64_t kFar = int64_t(1) << 61;
  for (int64_t *part : {&rect.row, &rect.col, &rect.rows, &rect.cols})
    *part = std::clamp(*part, -kFar, kFar);
  ByteSet bytes = tile.geometry.bytesOf(rect).shifted(tile.address);
  for (Interval run : bytes.intervals())
    touched.push_back({tile.memory, run, writes, way});
}

void Core::touchOperands(AccessOpInterface op) {
  SmallVector<Access, 4> accesses;
  op.getAccesses(accesses);
  for (const Access &access : accesses) {
    TileRef tile = ref(access.operand->get());
    auto valueOf = [&](OpFoldResult part, int64_t otherwise) {
      auto value = dyn_cast_if_present<Value>(part);
      return !part || (value && !env.isKnown(value)) ? otherwise
                                                     : env.integerOf(part);
    };
    const Region2D &region = access.region;
    // Regions count stored elements, and so pairs of 4-bit values.
    auto [down, across] = pto::tileType(access.operand->get()).getPacking();
    Rect rect = {
        valueOf(region.row, 0), valueOf(region.col, 0),
        valueOf(region.rows, llvm::divideCeilSigned(tile.rows, down)),
        valueOf(region.cols, llvm::divideCeilSigned(tile.cols, across))};
    if (access.kind == Access::Read) {
      touch(tile, rect, false,
            access.broadcast ? Touched::Broadcast : Touched::Plain);
      continue;
    }
    for (int subBlock : receiversOf(op, tile.memory.subBlock)) {
      tile.memory.subBlock = subBlock;
      touch(tile, rect, true);
    }
  }
  const hw::Target &target = block.run.target;
  if (op.usesHiddenScratch() && target.hiddenScratchSize > 0)
    touched.push_back({memoryOf(hw::Space::Vec),
                       {target.hiddenScratchOffset,
                        target.hiddenScratchOffset + target.hiddenScratchSize},
                       true});
}

LogicalResult Core::issue(Operation *op) {
  if (auto described = dyn_cast<AccessOpInterface>(op);
      isChecked() && described && isa<pto::PipeOpInterface>(op))
    touchOperands(described);
  for (PipeQueues &queues : pipes)
    if (runs(queues.core.kind, op) && failed(issue(op, queues)))
      return failure();
  return sendPromised();
}

LogicalResult Core::issue(Operation *op, PipeQueues &queues) {
  if (auto flag = dyn_cast<pto::FlagOpInterface>(op))
    return queues.issue(flag, env.integerOf(flag.getEvent()));
  // a5 has no barrier for its vector pipe.
  if (auto barrier = dyn_cast<pto::BarrierOpInterface>(op))
    return barrier.getPipe() == pto::Pipe::V &&
                   block.run.target.arch == hw::Arch::A5
               ? success()
               : queues.issue(barrier);
  if (auto cache = dyn_cast<pto::CacheInvalidOp>(op)) {
    Value line = cache.getAddress();
    queues.invalidate(op, line ? std::optional(addressOf(line)) : std::nullopt);
  }
  auto work = dyn_cast<pto::PipeOpInterface>(op);
  if (!work)
    return next ? success() : queues.finish();
  bool isCommon = runs(pto::KernelKind::Cube, op) &&
                  runs(pto::KernelKind::Vector, op) && member.isMixed;
  return queues.issue(work, touched, isCommon);
}

LogicalResult Core::sendPromised() {
  for (auto &[pipe, token] : std::exchange(promised, {}))
    if (failed(pipes.back().announce(current, pipe, token)))
      return failure();
  return success();
}

Token Core::announce(pto::Pipe pipe) {
  auto token = std::make_shared<std::optional<Clock>>();
  if (isChecked())
    promised.emplace_back(pipe, token);
  else
    token->emplace();
  return token;
}

LogicalResult Core::hear(pto::Pipe pipe, ArrayRef<Token> tokens) {
  return isChecked() ? pipes.back().hear(current, pipe, tokens) : success();
}

} // namespace tilewright::exec
