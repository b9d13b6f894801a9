//===- OverlapMatmuls.cpp - Keeps the tensor cores busy -------------------===//
//
// A warp that waits for each `wgmma` before it starts the next leaves the
// tensor cores idle in between. So matmuls whose sums only go on to the next
// iteration are waited for there, once other work has been started. Their slots
// are released that much later:
//
//   before                after
//   for k:                for k:
//     slot = take ring      slot = take ring
//     sums = mma slot       sums = mma async slot
//     release ring          wait until 1 is pending
//                           release ring, unless k is the first
//                         wait until 0 are pending
//                         release ring
//
// In attention, P V of one iteration so runs up to Q K of the next.
//
//===----------------------------------------------------------------------===//

#include "Staging.h"
#include "tilewright/Dialect/Tile/RingOps.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright::tile {
#define GEN_PASS_DEF_OVERLAPMATMULS
#include "tilewright/Dialect/Tile/Transforms/Passes.h.inc"

namespace {

class Overlapper {
public:
  explicit Overlapper(scf::ForOp loop)
      : loop(loop), all(llvm::to_vector(loop.getOps<MmaOp>())) {}

  void run() {
    if (all.empty() ||
        !llvm::all_of(llvm::make_pointer_range(*loop.getBody()), isStraight))
      return;
    ArrayRef<MmaOp> others = all;
    while (!others.empty() && onlyGoesOn(others.back()))
      others = others.drop_back();
    late = ArrayRef(all).drop_front(others.size());
    // The last iteration's matmuls are waited for just after this one.
    MmaOp anchor = others.empty() ? all.back() : all.front();
    if (late.empty() || !findRings() ||
        !llvm::all_of(late, [&](MmaOp mma) { return canWait(mma, anchor); }))
      return;
    rewrite(anchor, others.empty());
  }

private:
  bool onlyGoesOn(MmaOp mma) {
    return mma->hasOneUse() &&
           *mma->user_begin() == loop.getBody()->getTerminator();
  }
  static unsigned positionOf(MmaOp mma) {
    return mma->use_begin()->getOperandNumber();
  }

  /// Only a ring's slot stays as it is for longer than the barriers know.
  bool findRings() {
    for (MmaOp mma : late)
      for (Value operand : mma->getOperands().take_front(2)) {
        if (isTile(operand))
          continue;
        auto take = operand.getDefiningOp<TakeOp>();
        if (!take)
          return false;
        if (take->getParentOp() != loop)
          continue;
        // With one slot, the next could not be taken while this is held.
        auto ring = take.getRing().getDefiningOp<RingOp>();
        if (!ring || ring.getSlots() < 2)
          return false;
        rings.insert(ring);
      }
    return true;
  }

  /// Whether nothing reads the last iteration's sums until after `anchor`.
  bool canWait(MmaOp mma, MmaOp anchor) {
    // Its own registers would be written again while it reads them.
    if (isTile(mma.getLhs()) && !anchor->isBeforeInBlock(mma))
      return false;
    return llvm::all_of(loop.getRegionIterArg(positionOf(mma)).getUsers(),
                        [&](Operation *user) {
                          user = loop.getBody()->findAncestorOpInBlock(*user);
                          return user == mma || (anchor->isBeforeInBlock(mma) &&
                                                 anchor->isBeforeInBlock(user));
                        });
  }

  /// Puts the loop, and what is built after it, in a branch that is skipped if
  /// it is empty. Otherwise the wait would come after the two ways have met,
  /// and ptxas would serialise all the matmuls.
  void guard(OpBuilder &builder) {
    Value runs = IndexBuilder{builder, loop.getLoc()}.less(
        loop.getLowerBound(), loop.getUpperBound());
    if (matchPattern(runs, m_One()))
      return runs.getDefiningOp()->erase();
    auto branch = scf::IfOp::create(builder, loop.getLoc(),
                                    loop.getResultTypes(), runs, true);
    loop->replaceAllUsesWith(branch);
    builder.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(builder, loop.getLoc(), loop.getInitArgs());
    builder.setInsertionPointToStart(branch.thenBlock());
    loop->moveBefore(
        scf::YieldOp::create(builder, loop.getLoc(), loop.getResults()));
  }

  void rewrite(MmaOp anchor, bool areAllLate) {
    SmallVector<Value> ready, results;
    for (MmaOp mma : late) {
      mma.setAsync(true);
      results.push_back(loop.getResult(positionOf(mma)));
      if (!areAllLate)
        ready.push_back(loop.getRegionIterArg(positionOf(mma)));
    }
    // ptxas would also serialise them if only the old sums were waited for.
    anchor.setAsync(true);
    if (!areAllLate)
      ready.push_back(anchor);
    for (ReleaseOp release :
         llvm::make_early_inc_range(loop.getOps<ReleaseOp>()))
      if (rings.contains(release.getRing()))
        release.erase();

    OpBuilder builder(loop);
    guard(builder);
    Location loc = loop.getLoc();
    builder.setInsertionPointAfter(anchor);
    MmaWaitOp::create(builder, loc, ready, areAllLate ? late.size() : 0);
    Value isLater = IndexBuilder{builder, loc}.less(loop.getLowerBound(),
                                                    loop.getInductionVar());
    for (Value ring : rings)
      ReleaseOp::create(builder, loc, ring, isLater);
    builder.setInsertionPointAfter(loop);
    MmaWaitOp::create(builder, loc, results, 0);
    for (Value ring : rings)
      ReleaseOp::create(builder, loc, ring, nullptr);
  }

  scf::ForOp loop;
  SmallVector<MmaOp> all;
  /// The last few, which run on into the next iteration, and what they read.
  ArrayRef<MmaOp> late;
  llvm::SmallSetVector<Value, 4> rings;
};

struct OverlapMatmulsPass : impl::OverlapMatmulsBase<OverlapMatmulsPass> {
  void runOnOperation() override {
    SmallVector<scf::ForOp> loops;
    if (Config::of(getOperation()).wgmma)
      getOperation().walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops)
      Overlapper(loop).run();
  }
};

} // namespace
} // namespace tilewright::tile
