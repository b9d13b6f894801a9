//===- Kernels.h - The schedulers' kernels --------------------------------===//

#ifndef TILEWRIGHT_GRAPH_KERNELS_H
#define TILEWRIGHT_GRAPH_KERNELS_H

#include "Cursor.h"
#include "Schedule.h"

namespace tilewright::graph {

/// The iterations of a reduction's loop that one block takes: `first`, `first +
/// stride` and so on. Without a `part`, that is all of them.
struct Share {
  std::optional<unsigned> part;
  Value first, stride;

  Variables set() const { return setOf(part); }
};

/// Gives each block its position along `kept`, and its part. With `backwards`,
/// the first block takes the last position.
Share dealBlocks(KernelBuilder &kernel, Cursor &cursor, Variables kept,
                 std::optional<unsigned> part, bool backwards = false);

/// The rows and the columns of a schedule's tile.
std::array<Axis, 2> axesOf(const NestSchedule &schedule);

/// Tells a GPU's passes what the tiling has chosen.
void configure(KernelBuilder &kernel, const Tiling &tiling,
               const Machine &machine);

/// Pointwise nests, reductions of any axes, and normalisations.
void buildRows(KernelBuilder &kernel, const NestSchedule &schedule,
               const Machine &machine, std::optional<unsigned> part);

/// Matmuls on tensor cores, and their epilogues.
void buildMatmuls(KernelBuilder &kernel, const NestSchedule &schedule,
                  const Machine &machine, std::optional<unsigned> part);

} // namespace tilewright::graph

#endif // TILEWRIGHT_GRAPH_KERNELS_H
