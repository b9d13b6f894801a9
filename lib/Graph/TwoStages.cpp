//===- TwoStages.cpp - Splits a reduction over two kernels ----------------===//
//
// With too few results to fill the chip, `relu(sum over r of x[r, c])` becomes
// two nests. Part p takes every P-th tile of rows, from its own on:
//
//   first:   partial[p, c] = sum over the rows r of part p of x[r, c]
//   second:  y[c] = relu(sum over p of partial[p, c])
//
// The second is scheduled like any other nest, so hundreds of parts are folded
// by many blocks, and it needs no counters. That is why graphs do not use the
// split-K of `--tile-split-work`, in which one block folds all the parts.
//
//===----------------------------------------------------------------------===//

#include "Schedule.h"

namespace tilewright::graph {

NodeId passOn(TwoStages &stages, NodeId id, std::optional<unsigned> col) {
  auto &[first, second, part] = stages;
  const Space &space = first.space;
  const Node &node = first.nodes[id];
  Variables inner = node.variables & setOf(col),
            outer = node.variables & ~inner;
  Index pitch = space.volume(inner);
  if (std::optional<int64_t> length = pitch.constant(); length && inner)
    pitch = static_cast<int64_t>(llvm::alignTo(*length, kMostAlignment));
  Index size = space.volume(outer) * pitch;
  Index address =
      size * variableAtom(part) + space.flat(outer) * pitch + space.flat(inner);
  auto buffer = static_cast<unsigned>(first.buffers.size());
  first.buffers.push_back({{}, node.type, 0, size * space.extent(part)});
  second.buffers.push_back(first.buffers.back());
  first.stores.push_back({buffer, address, node.variables | only(part), id});
  return second.add({.kind = Node::Load,
                     .type = node.type,
                     .buffer = buffer,
                     .index = address});
}

TwoStages splitNest(const Nest &nest, const NestSchedule &schedule) {
  Variables deferred = schedule.crosses
                           ? nest.space.variables() & ~schedule.reduced
                           : schedule.reduced;
  llvm::BitVector late = findLate(nest, deferred);
  Nest both = nest;
  Variables parts =
      both.space.variablesOf(both.space.addVariable(schedule.tiling.parts));
  TwoStages stages = {both, both, listOf(parts)[0]};
  auto &[first, second, part] = stages;
  llvm::erase_if(first.stores, [&](Store &each) { return late[each.value]; });
  llvm::erase_if(second.stores, [&](Store &each) { return !late[each.value]; });
  llvm::erase_if(first.checks, [&](NodeId id) { return late[id]; });
  llvm::erase_if(second.checks, [&](NodeId id) { return !late[id]; });
  for (auto [id, node] : llvm::enumerate(nest.nodes)) {
    if (node.reduced != deferred)
      continue;
    NodeId partial =
        passOn(stages, id, schedule.dequantises ? schedule.row : schedule.col);
    Node &fold = second.nodes[id];
    fold.operands = {partial};
    fold.reduced = parts;
    fold.isContraction = false;
  }
  second.space.remove(deferred);
  first.prune();
  second.prune();
  return stages;
}

} // namespace tilewright::graph
