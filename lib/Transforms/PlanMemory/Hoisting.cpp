//===- Hoisting.cpp - Moves loads ahead of the scalar pipe's waits --------===//

#include "Hoisting.h"
#include "Dependences.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/PTODialect.h"

#include "llvm/ADT/SetVector.h"

namespace tilewright {
namespace {

bool isOn(Operation *op, pto::Pipe pipe) {
  auto work = dyn_cast<pto::PipeOpInterface>(op);
  return work && work.getPipe() == pipe;
}

class Hoister {
public:
  Hoister(const MemoryTrace &trace, Block &block)
      : trace(trace), nodes(findDependences(trace, block)) {}

  void run() {
    // Waits with no load between them count as one, the first.
    std::optional<unsigned> wait;
    DenseMap<unsigned, SmallVector<unsigned>> loadsAfter;
    for (auto [number, node] : llvm::enumerate(nodes))
      if (isLoad(node.op) && wait) {
        loadsAfter[*wait].push_back(number);
      } else if (holdsIssue(node) && (!wait || loadsAfter.contains(*wait))) {
        wait = number;
      }
    for (unsigned number = 0; number < nodes.size(); ++number) {
      for (unsigned load : loadsAfter.lookup(number))
        if (!takeEarly(load))
          break;
      order.insert(number);
    }
    applyOrder(nodes, order.getArrayRef());
  }

private:
  bool holdsIssue(const OrderNode &node) const {
    return pto::contains(node.op, [&](Operation *op) {
      const Step *step = trace.stepOf(op);
      return step && !step->touches.empty() && isOn(op, pto::Pipe::S);
    });
  }

  /// Takes a load now, with the scalars and handles that it needs, unless it
  /// needs more.
  bool takeEarly(unsigned load) {
    llvm::SmallSetVector<unsigned, 8> needed;
    needed.insert(load);
    for (size_t i = 0; i < needed.size(); ++i)
      for (unsigned earlier : nodes[needed[i]].before) {
        if (order.contains(earlier))
          continue;
        if (nodes[earlier].isFence || !nodes[earlier].owners.empty())
          return false;
        needed.insert(earlier);
      }
    auto sorted = needed.takeVector();
    llvm::sort(sorted);
    order.insert_range(sorted);
    return true;
  }

  const MemoryTrace &trace;
  std::vector<OrderNode> nodes;
  llvm::SetVector<unsigned> order;
};

} // namespace

bool isLoad(Operation *op) {
  return isOn(op, pto::Pipe::MTE2) && !isa<pto::FifoOpInterface>(op);
}

void hoistLoads(Operation *function) {
  MemoryTrace trace(function);
  llvm::SetVector<Block *> blocks;
  for (const Step &step : trace.steps())
    if (step.op && isLoad(step.op))
      blocks.insert(step.op->getBlock());
  for (Block *block : blocks)
    Hoister(trace, *block).run();
}

} // namespace tilewright
