//===- Ordered.cpp - The schedulers of scans, sorts and bucket sums -------===//

#include "Ordered.h"

namespace tilewright::graph {

Refusable<NestSchedule> chooseOrdered(const Nest &nest,
                                      const Machine &machine) {
  Refusable<NestSchedule> schedule = findNode(nest, Node::BucketSum)
                                         ? chooseBuckets(nest, machine)
                                         : chooseLines(nest, machine);
  if (schedule)
    schedule->ranked = {schedule->tiling};
  return schedule;
}

SmallVector<Stage, 2> stagesOf(const Nest &nest, const NestSchedule &schedule,
                               const Machine &machine) {
  return findNode(nest, Node::BucketSum)
             ? stagesOfBuckets(nest, schedule, machine)
             : stagesOfLines(nest, schedule, machine);
}

std::optional<unsigned> variableIn(Variables variables) {
  return variables ? std::optional<unsigned>(std::countr_zero(variables))
                   : std::nullopt;
}

const Node *findNode(const Nest &nest, Node::Kind kind) {
  auto found = std::ranges::find(nest.nodes, kind, &Node::kind);
  return found == nest.nodes.end() ? nullptr : &*found;
}

void finish(const Nest &nest, Cursor &at, Variables once,
            function_ref<bool(Variables)> isWanted) {
  auto stores = llvm::make_filter_range(
      nest.stores, [&](const Store &each) { return isWanted(each.variables); });
  // Each value is made before an update changes what it is made of.
  for (const Store &store : stores)
    at.get(store.value);
  for (NodeId check : nest.checks)
    if (isWanted(nest.nodes[check].variables))
      at.check(check);
  for (const Store &store : stores)
    at.store(store, once);
}

void preload(const Nest &nest, Cursor &at,
             function_ref<bool(Variables)> isWanted) {
  SmallVector<unsigned> levels = nest.levels();
  for (auto [id, node] : llvm::enumerate(nest.nodes))
    if (node.kind == Node::Load && levels[id] == 0 && isWanted(node.variables))
      at.get(id);
}

} // namespace tilewright::graph
