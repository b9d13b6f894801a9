//===- Stretches.cpp - Cuts a large function at full barriers -------------===//

#include "Stretches.h"
#include "Writer.h"
#include "tilewright/Dialect/PTO/Cores.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright {
namespace {

/// An op with more ops on the pipes than this, or more levels of loops, is cut.
constexpr int64_t kMostOps = 2048, kMostLevels = 6;
constexpr int64_t kOpsPerStretch = 512;
/// A loop is gone round several times, with copies of the whole state.
constexpr int64_t kOpsPerLoop = 24;

class Cutter {
public:
  explicit Cutter(FunctionOpInterface function) {
    function->walk([&](Operation *op) {
      Size size = sizes.lookup(op);
      auto work = dyn_cast<pto::PipeOpInterface>(op);
      size.ops += work || isa<CallOpInterface>(op);
      if (size.ops == 0)
        return;
      if (isa<scf::ForOp, scf::WhileOp>(op))
        size = {size.ops + kOpsPerLoop, size.levels + 1};
      sizes[op] = size;
      Size &outer = sizes[op->getParentOp()];
      outer = {outer.ops + size.ops, std::max(outer.levels, size.levels)};
      usesCache |=
          isa<CallOpInterface>(op) || (work && work.getPipe() == pto::Pipe::S &&
                                       isa<MemoryEffectOpInterface>(op));
    });
  }

  bool isLarge(Operation *op) const {
    Size size = sizes.lookup(op);
    return size.ops > kMostOps || size.levels > kMostLevels;
  }

  void cut(Region &region, bool endsFunction) {
    if (region.empty())
      return;
    Operation *after = nullptr;
    int64_t ops = 0;
    for (Operation &op : llvm::make_early_inc_range(region.front())) {
      bool isLast = &op == &region.front().back();
      bool isEntered =
          isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op) && isLarge(&op);
      if (isLast && endsFunction) {
        stretches.push_back({&region, after, nullptr});
      } else if (ops > 0 && (isLast || isEntered || ops >= kOpsPerStretch)) {
        Operation *previous = op.getPrevNode();
        writeRemedy({&op, usesCache, usesCache});
        stretches.push_back({&region, after, previous->getNextNode()});
        after = op.getPrevNode();
        ops = 0;
      }
      if (!isEntered) {
        ops += sizes.lookup(&op).ops;
        continue;
      }
      for (Region &inner : op.getRegions())
        cut(inner, /*endsFunction=*/false);
      after = &op;
    }
  }

  SmallVector<sync::Stretch, 1> stretches;

private:
  struct Size {
    int64_t ops = 0, levels = 0;
  };
  DenseMap<Operation *, Size> sizes;
  /// Scalar accesses go through the data cache, which a cut must then empty.
  bool usesCache = false;
};

} // namespace

SmallVector<sync::Stretch, 1> cutIntoStretches(FunctionOpInterface function) {
  Region &body = function.getFunctionBody();
  Cutter cutter(function);
  if (!cutter.isLarge(function) || !body.hasOneBlock() ||
      sync::hasFlags(function) || pto::mixesCores(function))
    return {{&body}};
  cutter.cut(body, /*endsFunction=*/true);
  return std::move(cutter.stretches);
}

} // namespace tilewright
