//===- Pdl.cpp - Programmatic dependent launch ----------------------------===//
//
// A kernel starts during the tail of the one before, and waits for that before
// it touches what may have been written. Until then memory would be idle, so it
// loads what is constant.
//
//===----------------------------------------------------------------------===//

#include "Pdl.h"

#include "Prediction.h"
#include "tilewright/Dialect/Tile/RingOps.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {
namespace {

bool isConstant(Value pointer) { return Role::of(pointer).constant; }

/// Brings the first windows of a producer's loop into the cache.
void prefetchStart(scf::ForOp loop, OpBuilder &builder) {
  auto isWanted = [](FillOp fill) { return fill.getTma() && fill.getOnce(); };
  if (llvm::none_of(loop.getOps<FillOp>(), isWanted) ||
      llvm::any_of(*loop.getBody(), [](Operation &op) {
        return op.getNumRegions() ||
               (isa<LoadScalarOp>(op) && !isConstant(op.getOperand(0)));
      }))
    return;
  IndexBuilder index{builder, loop.getLoc()};
  Value end = index.min(loop.getUpperBound(),
                        index.add(loop.getLowerBound(), loop.getStep()));
  auto first = cast<scf::ForOp>(builder.clone(*loop));
  first.setUpperBound(end);
  for (FillOp fill : llvm::make_early_inc_range(first.getOps<FillOp>()))
    isWanted(fill) ? fill.setPrefetch(true) : fill.erase();
}

/// Starts the loads of constants that are streamed, as a matrix of weights is.
/// They wait in registers, where nothing that passes through the cache can
/// evict them.
void hoistStreams(func::FuncOp function, OpBuilder &builder) {
  Prediction prediction(function);
  IRMapping mapping;
  auto isKnown = [&](Value operand) {
    return prediction.knows(operand) &&
           !dependsOn(operand, llvm::IsaPred<LoadScalarOp>);
  };
  for (LoadOp load : llvm::to_vector(function.getOps<LoadOp>())) {
    if (!load.getOnce() || !isConstant(load.getBase()) ||
        !llvm::all_of(load->getOperands(), isKnown))
      continue;
    for (Value operand : load->getOperands())
      prediction.build(builder, operand, mapping);
    load->replaceAllUsesWith(builder.clone(*load, mapping));
    load.erase();
  }
}

} // namespace

void addPdl(func::FuncOp function) {
  // A kernel that has a wait already keeps the next from starting until then.
  auto given = function.getOps<PdlWaitOp>();
  bool isFence = !given.empty();
  if (isFence)
    (*given.begin()).erase();
  auto builder = OpBuilder::atBlockBegin(&function.front());
  if (!isFence)
    PdlTriggerOp::create(builder, function.getLoc());
  for (WarpSpecializeOp producers : function.getOps<WarpSpecializeOp>()) {
    for (Region &warp : producers.getWarps())
      for (Operation &op : warp.front())
        if (!llvm::all_of(PointerUses(&op).read, isConstant)) {
          builder.setInsertionPoint(&op);
          if (auto loop = dyn_cast<scf::ForOp>(op))
            prefetchStart(loop, builder);
          PdlWaitOp::create(builder, op.getLoc());
          break;
        }
    builder.setInsertionPointAfter(producers);
  }
  hoistStreams(function, builder);
  PdlWaitOp::create(builder, function.getLoc());
  if (isFence)
    PdlTriggerOp::create(builder, function.getLoc());
}

} // namespace tilewright::tile
