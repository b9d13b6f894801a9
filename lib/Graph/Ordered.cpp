//===- Ordered.cpp - The schedulers of scans, sorts and bucket sums -------===//

#include "Ordered.h"

namespace tilewright::graph {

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
