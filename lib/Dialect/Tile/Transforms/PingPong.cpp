//===- PingPong.cpp - Ping-pong scheduling of two warp groups -------------===//
//
// Left alone, two warp groups run in step: both use the tensor cores, and then
// both do their softmax while the tensor cores idle. So, as in
// FlashAttention-3, one turn goes back and forth. A group holds it all through
// a loop's body, except during the longest stretch between two matmuls:
//
//   group 0:  QK       softmax  PV QK    softmax  PV QK
//   group 1:           QK       softmax  PV QK    softmax
//
// Outside such loops nobody holds the turn, and it is group 0's next. So in a
// persistent kernel, one group's epilogue runs beside the other's matmuls too.
//
//===----------------------------------------------------------------------===//

#include "Staging.h"
#include "tilewright/Dialect/Tile/RingOps.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_PINGPONG
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

/// The registers that a thread must compute for a stretch to be worth hiding.
constexpr int64_t kLeastWork = 128;

/// The matmuls before and after the longest stretch, or nulls.
std::pair<MmaOp, MmaOp> findStretch(scf::ForOp loop) {
  MmaOp last, before, after;
  int64_t work = 0, most = kLeastWork - 1;
  for (Operation &op : *loop.getBody()) {
    // At a barrier, one group would wait for the other to be given its turn.
    if (!isStraight(&op) || op.hasTrait<BlockBarrier>())
      return {};
    if (auto mma = dyn_cast<MmaOp>(op)) {
      if (last && work > most)
        std::tie(before, after, most) = std::tuple(last, mma, work);
      last = mma;
      work = 0;
    } else if (isElementwise(&op) && isTile(op.getResult(0))) {
      LayoutAttr layout = layoutOf(op.getResult(0));
      work += layout.getRows().count * layout.getCols().count;
    }
  }
  return {before, after};
}

struct PingPongPass : impl::PingPongBase<PingPongPass> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (!Config::of(function).wgmma ||
        Config::of(function).threads != int64_t(2) * hw::kWarpGroupSize)
      return;
    OpBuilder builder(function);
    auto turn = [&](bool pass, std::optional<int> group = std::nullopt) {
      PingPongOp::create(builder, function.getLoc(), pass,
                         group ? builder.getI32IntegerAttr(*group) : nullptr);
    };
    SmallVector<scf::ForOp> loops;
    function.walk([&](scf::ForOp loop) {
      if (findStretch(loop).first)
        loops.push_back(loop);
    });
    if (loops.empty())
      return;
    builder.setInsertionPoint(
        function.front().findAncestorOpInBlock(*loops[0]));
    turn(true, 1);
    for (scf::ForOp loop : loops) {
      auto [before, after] = findStretch(loop);
      builder.setInsertionPoint(loop);
      turn(false);
      // The turn is passed as soon as the instructions have been issued.
      builder.setInsertionPointAfter(before);
      turn(true);
      if (!before.getAsync())
        MmaWaitOp::create(builder, before.getLoc(), before.getResult(), 0);
      before.setAsync(true);
      builder.setInsertionPoint(after);
      turn(false);
      builder.setInsertionPointAfter(loop);
      turn(true);
    }
    builder.setInsertionPoint(function.front().getTerminator());
    turn(false, 0);
  }
};

} // namespace
} // namespace tilewright::tile
