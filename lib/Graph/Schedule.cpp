//===- Schedule.cpp - How a nest is laid over tiles and blocks ------------===//

#include "Schedule.h"

#include "Attention.h"
#include "Kernels.h"
#include "Ordered.h"

namespace tilewright::graph {

llvm::BitVector findLate(const Nest &nest, Variables reduced) {
  llvm::BitVector late(nest.nodes.size());
  for (auto [id, node] : llvm::enumerate(nest.nodes))
    late[id] = (node.kind == Node::Reduce && node.reduced == reduced) ||
               llvm::any_of(node.operands, [&](NodeId n) { return late[n]; });
  return late;
}

static Refusable<NestSchedule> chooseOrdered(const Nest &nest,
                                             const Machine &machine) {
  Refusable<NestSchedule> schedule = nest.find(Node::BucketSum)
                                         ? chooseBuckets(nest, machine)
                                         : chooseLines(nest, machine);
  if (schedule)
    schedule->ranked = {schedule->tiling};
  return schedule;
}

static Refusable<NestSchedule> chooseAsItStands(const Nest &nest,
                                                const Machine &machine) {
  bool mustMultiply = false, mayMultiply = false;
  for (const Node &node : nest.nodes)
    if (isMatmul(nest, node)) {
      mayMultiply = true;
      mustMultiply |= node.isContraction;
    }
  if (mayMultiply) {
    // A lone op must be scheduled, however slowly.
    if (Refusable<NestSchedule> matmul = chooseMatmul(nest, machine);
        matmul || (mustMultiply && !nest.isAlone))
      return matmul;
  }
  return chooseRows(nest, machine, true);
}

Refusable<NestSchedule> chooseSchedule(Nest &nest, const Machine &machine) {
  if (nest.find(Node::Attend))
    return chooseAttention(nest, machine);
  if (nest.isOrdered())
    return chooseOrdered(nest, machine);
  Refusable<NestSchedule> schedule = chooseAsItStands(nest, machine);
  if (!machine.gpu ||
      llvm::none_of(nest.nodes, std::mem_fn(&Node::isContraction)))
    return schedule;
  Nest form = nest;
  Refusable<NestSchedule> other = chooseDequantising(form, machine);
  if (!other ||
      (schedule && schedule->tiling.microseconds <= other->tiling.microseconds))
    return schedule;
  nest = std::move(form);
  return other;
}

Stage foldingStage(Nest nest, const Machine &machine) {
  NestSchedule schedule = *chooseRows(nest, machine, false);
  return {std::move(nest), [=](KernelBuilder &kernel) {
            buildRows(kernel, schedule, machine, {});
          }};
}

SmallVector<Stage, 2> stagesOf(const Nest &nest, const NestSchedule &schedule,
                               const Machine &machine) {
  if (nest.find(Node::Attend))
    return stagesOfAttention(nest, schedule, machine);
  if (nest.isOrdered())
    return nest.find(Node::BucketSum) ? stagesOfBuckets(nest, schedule, machine)
                                      : stagesOfLines(nest, schedule, machine);
  if (nest.stores.empty())
    return {};
  auto stageOf = [&](const Nest &own, std::optional<unsigned> part) {
    return Stage{own, [&, part](KernelBuilder &kernel) {
                   (schedule.k ? buildMatmuls : buildRows)(kernel, schedule,
                                                           machine, part);
                 }};
  };
  if (schedule.tiling.parts == 1)
    return {stageOf(nest, {})};
  auto [first, second, part] = splitNest(nest, schedule);
  return {stageOf(first, part), foldingStage(std::move(second), machine)};
}

} // namespace tilewright::graph
