//===- Threads.cpp - Reuse of memory that a workgroup's threads share -----===//

#include "Threads.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {

bool isWorkgroupScope(Region &scope) {
  return isa<FunctionOpInterface, gpu::LaunchOp>(scope.getParentOp());
}

bool Uniformity::isUniform(Operation *control) {
  auto isSame = [&](Value value) { return isSameForAll(value); };
  if (auto loop = dyn_cast<LoopLikeOpInterface>(control))
    return loop.getSingleInductionVar() &&
           llvm::all_of(
               control->getOperands().drop_back(loop.getInits().size()),
               isSame);
  return isa<scf::IfOp, scf::IndexSwitchOp>(control) &&
         llvm::all_of(control->getOperands(), isSame);
}

bool Uniformity::isSameForAll(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  auto deduce = [&] {
    Operation *owner = value.getParentBlock()->getParentOp();
    if (!scope.isAncestor(value.getParentRegion()))
      return true;
    if (Operation *op = value.getDefiningOp()) {
      if (op->getNumOperands() == 0)
        return op->hasTrait<OpTrait::ConstantLike>() ||
               isa<gpu::BlockIdOp, gpu::BlockDimOp, gpu::GridDimOp>(op);
      return op->getNumRegions() == 0 && isPure(op) &&
             llvm::all_of(op->getOperands(),
                          [&](Value operand) { return isSameForAll(operand); });
    }
    if (auto kernel = dyn_cast<gpu::GPUFuncOp>(owner))
      return kernel.isKernel();
    if (auto launch = dyn_cast<gpu::LaunchOp>(owner)) {
      gpu::KernelDim3 thread = launch.getThreadIds();
      return !llvm::is_contained({thread.x, thread.y, thread.z}, value);
    }
    auto loop = dyn_cast<LoopLikeOpInterface>(owner);
    return loop && loop.getSingleInductionVar() == value && isUniform(owner);
  };
  bool result = deduce();
  return known[value] = result;
}

bool isWorkgroupBarrier(Operation *op) { return isa<gpu::BarrierOp>(op); }

void addBarriers(const MemoryTrace &trace, ArrayRef<int64_t> addresses) {
  auto bytesOf = [&](unsigned buffer) {
    return Interval{addresses[buffer],
                    addresses[buffer] +
                        trace.buffers()[buffer].allocation.size};
  };
  auto clashes = [&](const Step &step, const llvm::BitVector &used) {
    return llvm::any_of(step.touches, [&](const Touch &touch) {
      unsigned own = touch.referent.buffer;
      return llvm::any_of(used.set_bits(), [&](unsigned other) {
        return other != own && bytesOf(other).overlaps(bytesOf(own));
      });
    });
  };
  llvm::SetVector<Operation *> points;
  // The buffers that may have been used since the last barrier.
  std::vector exits(trace.blocks().size(), llvm::BitVector(addresses.size()));
  for (bool changed = true; std::exchange(changed, false);)
    for (auto [index, block] : llvm::enumerate(trace.blocks())) {
      llvm::BitVector used(addresses.size());
      for (const TraceEdge &edge : block.predecessors)
        used |= exits[edge.from];
      for (const Step &step :
           trace.steps().slice(block.begin + 1, block.end - block.begin - 1)) {
        if (clashes(step, used))
          points.insert(step.op);
        if (isWorkgroupBarrier(step.op) || points.contains(step.op))
          used.reset();
        for (const Touch &touch : step.touches)
          used.set(touch.referent.buffer);
      }
      changed |= used.test(exits[index]);
      exits[index] |= used;
    }
  for (Operation *op : points) {
    OpBuilder builder(op);
    gpu::BarrierOp::create(builder, op->getLoc());
  }
}

} // namespace tilewright
