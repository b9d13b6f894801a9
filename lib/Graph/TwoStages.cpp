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

TwoStages splitNest(const Nest &nest, const NestSchedule &schedule) {
  Variables deferred = schedule.crosses
                           ? nest.space.variables() & ~schedule.reduced
                           : schedule.reduced;
  llvm::BitVector late = findLate(nest, deferred);
  Nest first = nest;
  Index part = first.space.addVariable(schedule.tiling.parts);
  Variables parts = first.space.variablesOf(part);
  Nest second = first;
  llvm::erase_if(first.stores, [&](Store &each) { return late[each.value]; });
  llvm::erase_if(second.stores, [&](Store &each) { return !late[each.value]; });
  llvm::erase_if(first.checks, [&](NodeId id) { return late[id]; });
  llvm::erase_if(second.checks, [&](NodeId id) { return !late[id]; });
  for (auto [id, node] : llvm::enumerate(nest.nodes)) {
    if (node.reduced != deferred)
      continue;
    Variables inner = node.variables & setOf(schedule.col);
    Index pitch = nest.space.volume(inner);
    if (std::optional<int64_t> length = pitch.constant(); length && inner)
      pitch = static_cast<int64_t>(llvm::alignTo(*length, kMostAlignment));
    Variables outer = node.variables & ~inner;
    Index size = nest.space.volume(outer) * pitch;
    Index address =
        part * size + nest.space.flat(outer) * pitch + nest.space.flat(inner);
    auto buffer = static_cast<unsigned>(first.buffers.size());
    first.buffers.push_back({{}, node.type, 0, size * schedule.tiling.parts});
    second.buffers.push_back(first.buffers.back());
    first.stores.push_back(
        {buffer, address, node.variables | parts, static_cast<NodeId>(id)});
    NodeId partial = second.add({.kind = Node::Load,
                                 .type = node.type,
                                 .buffer = buffer,
                                 .index = address});
    Node &fold = second.nodes[id];
    fold.operands = {partial};
    fold.reduced = parts;
    fold.isContraction = false;
  }
  second.space.remove(deferred);
  first.prune();
  second.prune();
  return {std::move(first), std::move(second), listOf(parts)[0]};
}

} // namespace tilewright::graph
