//===- Issue.cpp - Tells the pipes what each op did -----------------------===//

#include "Core.h"

namespace tilewright::exec {

void Core::touch(const TileRef &tile, Rect rect, bool writes) {
  // Run-time numbers may be wild, and the rectangle's ends must not overflow.
  constexpr int64_t kFar = int64_t(1) << 61;
  for (int64_t *part : {&rect.row, &rect.col, &rect.rows, &rect.cols})
    *part = std::clamp(*part, -kFar, kFar);
  ByteSet bytes = tile.geometry.bytesOf(rect).shifted(tile.address);
  for (Interval run : bytes.intervals())
    touched.push_back({static_cast<size_t>(tile.space), run, writes});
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
    touch(tile,
          {valueOf(region.row, 0), valueOf(region.col, 0),
           valueOf(region.rows, tile.rows), valueOf(region.cols, tile.cols)},
          access.kind != Access::Read);
  }
  const hw::Target &target = block.target;
  if (op.usesHiddenScratch() && target.hiddenScratchSize > 0)
    touched.push_back({static_cast<size_t>(hw::Space::Vec),
                       {target.hiddenScratchOffset,
                        target.hiddenScratchOffset + target.hiddenScratchSize},
                       true});
}

LogicalResult Core::issue(Operation *op) {
  if (auto flag = dyn_cast<pto::FlagOpInterface>(op))
    return pipes->issue(flag, env.integerOf(flag.getEvent()));
  if (auto barrier = dyn_cast<pto::BarrierOpInterface>(op))
    return pipes->issue(barrier);
  if (auto work = dyn_cast<pto::PipeOpInterface>(op)) {
    if (auto described = dyn_cast<AccessOpInterface>(op))
      touchOperands(described);
    return pipes->issue(work, std::exchange(touched, {}));
  }
  return next ? success() : pipes->finish();
}

} // namespace tilewright::exec
