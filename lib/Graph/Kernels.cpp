//===- Kernels.cpp - What the schedulers' kernels share -------------------===//

#include "Kernels.h"

namespace tilewright::graph {

using namespace tile;

Share dealBlocks(KernelBuilder &kernel, Cursor &cursor, Variables kept,
                 std::optional<unsigned> part, bool backwards) {
  const IndexBuilder &index = cursor.index;
  Value block = BlockIdOp::create(cursor.builder, index.loc);
  Share share = {part, index.constant(0), index.constant(1)};
  kernel.blocks = cursor.steps(kept);
  if (part) {
    Value each = cursor.scalar(kernel.blocks);
    share.first = index.fold<arith::DivUIOp>(block, each);
    share.stride = cursor.scalar(kernel.nest.space.extent(*part));
    block = index.fold<arith::RemUIOp>(block, each);
    kernel.blocks = kernel.blocks * kernel.nest.space.extent(*part);
    cursor.place(*part, share.first,
                 index.less(share.first, index.constant(1)));
  }
  if (backwards)
    block = index.sub(cursor.scalar(cursor.steps(kept) - 1), block);
  cursor.moveTo(kept, block);
  return share;
}

std::array<Axis, 2> axesOf(const NestSchedule &schedule) {
  const Tiling &tiling = schedule.tiling;
  return {Axis{schedule.row, schedule.row ? tiling.rows : 1, tiling.phases,
               std::nullopt, tiling.grid.run},
          Axis{schedule.col, schedule.col ? tiling.cols : 1, 1,
               tiling.peels ? std::optional(schedule.reference) : std::nullopt,
               tiling.grid.run}};
}

void configure(KernelBuilder &kernel, const Tiling &tiling,
               const Machine &machine) {
  if (!machine.gpu)
    return;
  Config{.scheduled = true,
         .grid = tiling.grid,
         .residents = tiling.residents,
         .prefetch = tiling.prefetches,
         .cluster = tiling.span,
         .spansCluster = tiling.span > 1}
      .attachTo(*kernel.function);
}

} // namespace tilewright::graph
