//===- Uses.cpp - What upstream's ops do with an allocation ---------------===//

#include "Uses.h"

#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/IndexingMapOpInterface.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright {
namespace {

bool isData(Type type) {
  return type.isIntOrIndexOrFloat() || isa<VectorType, ComplexType>(type);
}

/// Whether the op may still be at work when the next begins. No interface says
/// so, but such an op gives a token, or is named for it.
bool isAsynchronous(Operation *op) {
  StringRef name = op->getName().getStringRef();
  return name.contains("async") || name.contains("dma") ||
         !llvm::all_of(op->getResultTypes(), [](Type type) {
           return isData(type) || isa<BaseMemRefType>(type);
         });
}

/// An op that indexes by a map writes all of a memref only if that is onto.
bool coversAll(const MemoryEffects::EffectInstance &effect, OpOperand &use) {
  auto indexed = dyn_cast<IndexingMapOpInterface>(use.getOwner());
  return effect.getEffectOnFullRegion() &&
         (!indexed ||
          indexed.getMatchingIndexingMap(&use).isProjectedPermutation());
}

class UseFinder {
public:
  explicit UseFinder(memref::AllocOp alloc)
      : alloc(alloc), scope(scopeOf(alloc)) {}

  std::optional<MemrefUses> run() {
    aliases.insert(alloc);
    for (size_t done = 0; done < aliases.size();)
      for (OpOperand &use : aliases[done++].getUses())
        if (!follow(use))
          return std::nullopt;
    return std::move(found);
  }

private:
  bool follow(OpOperand &use) {
    Operation *op = use.getOwner();
    for (Operation *around = op; around != scope.getParentOp();
         around = around->getParentOp())
      if (!isSequential(around) && isAsynchronous(around))
        return false;
    if (isa<memref::DimOp, memref::RankOp>(op))
      return true;
    if (isa<memref::DeallocOp>(op)) {
      found.deallocs.push_back(op);
      return use.get() == alloc.getResult();
    }
    if (auto view = dyn_cast<ViewLikeOpInterface>(op);
        (view && view.getViewSource() == use.get()) ||
        isa<SelectLikeOpInterface>(op)) {
      aliases.insert_range(
          llvm::make_filter_range(op->getResults(), [](Value result) {
            return isa<BaseMemRefType>(result.getType());
          }));
      return true;
    }
    if (isa<RegionBranchTerminatorOpInterface>(op))
      return followBranch(op->getParentOp(), use);
    return isa<RegionBranchOpInterface>(op) ? followBranch(op, use)
                                            : addAccess(use);
  }

  bool followBranch(Operation *op, OpOperand &use) {
    if (!isSequential(op))
      return false;
    RegionBranchSuccessorMapping mapping;
    cast<RegionBranchOpInterface>(op).getSuccessorOperandInputMapping(mapping);
    SmallVector<Value> next = mapping.lookup(&use);
    aliases.insert_range(next);
    // One that a loop makes and carries would be live twice over.
    return !next.empty() && !(op->isAncestor(alloc) &&
                              llvm::any_of(next, llvm::IsaPred<BlockArgument>));
  }

  bool addAccess(OpOperand &use) {
    auto op = dyn_cast<MemoryEffectOpInterface>(use.getOwner());
    if (!op || !llvm::all_of(op->getResultTypes(), isData))
      return false;
    SmallVector<MemoryEffects::EffectInstance, 2> effects;
    op.getEffectsOnValue(use.get(), effects);
    for (const MemoryEffects::EffectInstance &effect : effects) {
      bool writes = isa<MemoryEffects::Write>(effect.getEffect());
      if (!writes && !isa<MemoryEffects::Read>(effect.getEffect()))
        return false;
      found.accesses.push_back(
          {&use, writes,
           writes && use.get() == alloc.getResult() &&
               effect.getEffectValue<OpOperand *>() == &use &&
               coversAll(effect, use)});
    }
    return !effects.empty();
  }

  memref::AllocOp alloc;
  Region &scope;
  llvm::SetVector<Value> aliases;
  MemrefUses found;
};

} // namespace

bool isSequential(Operation *op) {
  return isa<RegionBranchOpInterface>(op) &&
         !op->hasTrait<OpTrait::HasParallelRegion>() &&
         !op->getName().getStringRef().contains("async") &&
         llvm::all_of(op->getRegions(), [](Region &region) {
           return region.empty() || region.hasOneBlock();
         });
}

Region &scopeOf(Operation *op) {
  while (isSequential(op->getParentOp()))
    op = op->getParentOp();
  return *op->getParentRegion();
}

std::optional<MemrefUses> findUses(memref::AllocOp alloc) {
  return UseFinder(alloc).run();
}

} // namespace tilewright
