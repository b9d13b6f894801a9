//===- Dependences.cpp - The order that a block's ops must keep -----------===//

#include "Dependences.h"
#include "tilewright/Dialect/PTO/BufferOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {
namespace {

/// Whether the op has an effect that its operands do not account for.
bool isFence(Operation *op, const Step *step) {
  if (isa<scf::ForOp, scf::IfOp, scf::WhileOp, WindowOpInterface>(op))
    return false;
  if (op->getNumRegions() > 0 || op->hasTrait<RebindsHandle>() ||
      op->hasTrait<pto::OnlyOrders>() || isa<pto::FifoOpInterface>(op))
    return true;
  auto effectful = dyn_cast<MemoryEffectOpInterface>(op);
  if (!effectful)
    return !isa<AccessOpInterface, BufferOpInterface>(op);
  // An effect on no value is how a load says that it writes its tile.
  if (step && llvm::any_of(step->touches, [](const Touch &touch) {
        return touch.access.kind == Access::Write;
      }))
    return false;
  SmallVector<MemoryEffects::EffectInstance, 2> effects;
  effectful.getEffects(effects);
  return llvm::any_of(effects, [](const MemoryEffects::EffectInstance &effect) {
    return !effect.getValue();
  });
}

bool isAllocated(Value handle) {
  while (auto view = handle.getDefiningOp<WindowOpInterface>())
    handle = view->getOperand(0);
  return handle.getDefiningOp<BufferOpInterface>() != nullptr;
}

/// By storage, or by one of two further numbers: whether it is written.
using Uses = SmallVector<std::pair<unsigned, bool>>;

void addUses(const MemoryTrace &trace, Operation *op, OrderNode &node,
             Uses &uses) {
  // A handle's valid shape counts as part of what it stands for.
  bool reshapes = isa<pto::SetValidShapeOp>(op);
  for (Value operand : op->getOperands()) {
    for (const Referent &referent : trace.referentsOf(operand))
      uses.emplace_back(trace.buffers()[referent.buffer].storage, reshapes);
    // A tile from elsewhere may be in any given bytes.
    if (auto tile = dyn_cast<pto::TileBufType>(operand.getType());
        tile && !isAllocated(operand))
      uses.emplace_back(static_cast<unsigned>(tile.getMemory()), true);
  }
  const Step *step = trace.stepOf(op);
  node.isFence |= isFence(op, step);
  if (!step)
    return;
  for (const Touch &touch : step->touches) {
    uses.emplace_back(trace.bufferOf(touch).storage, !touch.reads());
    node.owners.push_back(trace.bufferOf(touch).owner);
  }
  for (const GlobalTouch &touch : step->globals)
    uses.emplace_back(trace.numStorages(), touch.writes);
}

void sortAndUnique(SmallVectorImpl<unsigned> &list) {
  llvm::sort(list);
  list.erase(llvm::unique(list), list.end());
}

} // namespace

std::vector<OrderNode> findDependences(const MemoryTrace &trace, Block &block) {
  struct History {
    std::optional<unsigned> write;
    SmallVector<unsigned, 2> reads;
  };
  std::vector<OrderNode> nodes;
  DenseMap<Operation *, unsigned> numbers;
  DenseMap<unsigned, History> histories;
  for (Operation &op : block.without_terminator()) {
    unsigned number = nodes.size();
    OrderNode &node = nodes.emplace_back(OrderNode{&op, trace.stepsOf(&op)});
    if (const Step *step = trace.stepOf(&op))
      node.steps = {step - trace.steps().data(),
                    step - trace.steps().data() + 1};
    Uses uses;
    op.walk([&](Operation *inner) {
      addUses(trace, inner, node, uses);
      for (Value operand : inner->getOperands())
        if (auto found = numbers.find(operand.getDefiningOp());
            found != numbers.end())
          node.before.push_back(found->second);
    });
    if (node.isFence || !uses.empty())
      uses.emplace_back(trace.numStorages() + 1, node.isFence);

    for (auto [resource, writes] : uses) {
      History &history = histories[resource];
      if (history.write)
        node.before.push_back(*history.write);
      if (writes) {
        llvm::append_range(node.before, history.reads);
        history = {number, {}};
      } else {
        history.reads.push_back(number);
      }
    }
    llvm::erase(node.before, number);
    sortAndUnique(node.before);
    sortAndUnique(node.owners);
    for (unsigned earlier : node.before)
      nodes[earlier].after.push_back(number);
    numbers[&op] = number;
  }
  return nodes;
}

bool applyOrder(ArrayRef<OrderNode> nodes, ArrayRef<unsigned> order) {
  if (llvm::is_sorted(order))
    return false;
  Block *block = nodes[0].op->getBlock();
  Block::iterator end = std::next(nodes.back().op->getIterator());
  for (unsigned number : order)
    nodes[number].op->moveBefore(block, end);
  return true;
}

} // namespace tilewright
