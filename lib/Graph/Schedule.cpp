//===- Schedule.cpp - How a nest is laid over tiles and blocks ------------===//

#include "Schedule.h"

namespace tilewright::graph {

llvm::BitVector findLate(const Nest &nest, Variables reduced) {
  llvm::BitVector late(nest.nodes.size());
  for (auto [id, node] : llvm::enumerate(nest.nodes))
    late[id] = (node.kind == Node::Reduce && node.reduced == reduced) ||
               llvm::any_of(node.operands, [&](NodeId n) { return late[n]; });
  return late;
}

Refusable<NestSchedule> chooseSchedule(const Nest &nest, const Machine &machine,
                                       bool maySplit) {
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
  return chooseRows(nest, machine, maySplit);
}

} // namespace tilewright::graph
