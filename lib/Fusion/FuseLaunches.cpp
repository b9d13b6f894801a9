//===- FuseLaunches.cpp - Chooses the launches to fuse --------------------===//

#include "FuseKernels.h"
#include "ShareGrids.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"

namespace tilewright::fusion {
#define GEN_PASS_DEF_FUSELAUNCHES
#include "tilewright/Fusion/Passes.h.inc"

namespace {

using namespace tile;

/// How many steps back a partner is looked for.
constexpr size_t kReach = 32;
/// This bounds the size of a fused kernel's code.
constexpr size_t kMostOps = 512;

size_t sizeOf(func::FuncOp kernel) {
  size_t ops = 0;
  kernel.walk([&](Operation *) { ++ops; });
  return ops;
}

bool areKeptApart(Operation *a, Operation *b) {
  auto isApart = [](Operation *step) {
    return llvm::any_of(launchesOf(step), std::mem_fn(&LaunchOp::getApart));
  };
  return isApart(a) && isApart(b);
}

class LaunchFuser {
public:
  LaunchFuser(Regions &regions, ProgramOp program)
      : regions(regions), program(program), steps(gridsOf(program)),
        simplifier(program.getContext()) {
    // Steps move past each other, so their arguments come first.
    for (Operation *step : steps)
      step->moveBefore(program.getBody(), program.getBody()->end());
  }

  void run() {
    mergeAll([&](Operation *a, Operation *b) { return fuse(a, b); });
    mergeAll([&](Operation *a, Operation *b) { return makeSiblings(a, b); });
  }

private:
  /// `merge` makes one step where the second is, or returns null.
  void mergeAll(function_ref<Operation *(Operation *, Operation *)> merge) {
    for (size_t second = 1; second < steps.size(); ++second)
      for (size_t first = second; first > 0 && second - first < kReach;) {
        --first;
        SmallVector<Operation *> followers = findFollowers(first, second);
        // A step that must come between the two would make a cycle.
        if (llvm::any_of(followers, [&](Operation *step) {
              return regions.mustBeOrdered(step, steps[second]);
            }))
          continue;
        Operation *merged = merge(steps[first], steps[second]);
        if (!merged)
          continue;
        for (Operation *step : llvm::reverse(followers))
          step->moveAfter(merged);
        steps = gridsOf(program);
        first = second = llvm::find(steps, merged) - steps.begin();
      }
  }

  /// The steps between two that wait for the first, directly or not.
  SmallVector<Operation *> findFollowers(size_t first, size_t second) {
    SmallVector<Operation *> found = {steps[first]};
    for (Operation *step : ArrayRef(steps).slice(first + 1, second - first - 1))
      if (llvm::any_of(found, [&](Operation *earlier) {
            return regions.mustBeOrdered(earlier, step);
          }))
        found.push_back(step);
    found.erase(found.begin());
    return found;
  }

  /// The buffers that the consumer reads from the producer, if those are all
  /// that orders the two, and all that joins their pointers.
  SmallVector<Value> findLinks(LaunchOp producer, LaunchOp consumer) {
    llvm::SetVector<Value> links;
    bool isTangled = regions.anyPair(
        producer, consumer, [&](const MemoryRegion &a, const MemoryRegion &b) {
          if (!(a.isWritten || b.isWritten) ||
              !BufferOp(a.buffer).overlaps(b.buffer))
            return false;
          links.insert(BufferOp(a.buffer));
          return b.isWritten || !startTogether(a.buffer, b.buffer);
        });
    for (const MemoryRegion &region : regions.of(producer))
      isTangled |= !region.isWritten && links.contains(BufferOp(region.buffer));
    return isTangled ? SmallVector<Value>()
                     : SmallVector<Value>(links.getArrayRef());
  }

  /// Whether any but the consumer could see what the producer stores to `link`.
  bool isSeen(Value link, LaunchOp producer, LaunchOp consumer) {
    auto buffer = link.getDefiningOp<BufferOp>();
    return !buffer.getTemporary() || llvm::any_of(steps, [&](Operation *step) {
      return step != consumer &&
             regions.anyPair(producer, step,
                             [&](const MemoryRegion &a, const MemoryRegion &b) {
                               return a.buffer == buffer && !b.isWritten &&
                                      a.overlaps(b);
                             });
    });
  }

  Operation *fuse(Operation *a, Operation *b) {
    auto producer = dyn_cast<LaunchOp>(a), consumer = dyn_cast<LaunchOp>(b);
    if (!producer || !consumer || areKeptApart(a, b) ||
        !regions.mustBeOrdered(a, b))
      return nullptr;
    func::FuncOp first = regions.kernelOf(producer),
                 second = regions.kernelOf(consumer);
    SmallVector<Value> links = findLinks(producer, consumer), unwanted;
    if (links.empty() || Guarantees::of(first).aliased ||
        Guarantees::of(second).aliased ||
        sizeOf(first) + sizeOf(second) > kMostOps)
      return nullptr;
    llvm::copy_if(links, std::back_inserter(unwanted), [&](Value link) {
      return !isSeen(link, producer, consumer);
    });
    std::optional<FusedKernel> fused =
        fuseKernels(regions, simplifier, producer, consumer, links, unwanted);
    if (!fused)
      return nullptr;

    OpBuilder builder(consumer);
    func::FuncOp kernel = fused->kernel.release();
    StringAttr symbol = regions.symbols.insert(kernel, program->getIterator());
    auto launch = LaunchOp::create(builder, consumer.getLoc(), symbol,
                                   fused->blocks, fused->arguments);
    launch.setLabel((labelOf(producer) + "+" + labelOf(consumer)).str());
    launch.setPlace(consumer.getPlace());
    launch.setApart(producer.getApart() || consumer.getApart());
    SmallVector<int64_t> origins;
    for (LaunchOp each : {producer, consumer})
      llvm::append_range(origins,
                         each.getOrigins().value_or(ArrayRef<int64_t>()));
    launch.setOrigins(origins);
    for (Operation *old : {a, b}) {
      regions.forget(old);
      old->erase();
    }
    return launch;
  }

  /// A grid's blocks all have the threads and the memory of the largest.
  bool isMatmul(Operation *step) {
    return hasMatmuls(regions.kernelOf(launchesOf(step).front()));
  }

  Operation *makeSiblings(Operation *a, Operation *b) {
    SmallVector<LaunchOp> launches = launchesOf(a);
    launches.append(launchesOf(b));
    uint64_t blocks = 0;
    for (LaunchOp launch : launches)
      blocks += launch.getBlocks();
    if (launches.size() > kMostSiblingKernels || blocks > INT32_MAX ||
        areKeptApart(a, b) || regions.mustBeOrdered(a, b) ||
        !regions.anyPair(a, b,
                         [](const MemoryRegion &x, const MemoryRegion &y) {
                           return x.overlaps(y);
                         }) ||
        isMatmul(a) != isMatmul(b))
      return nullptr;
    OpBuilder builder(b);
    auto grid = GridOp::create(builder, b->getLoc(), DenseI64ArrayAttr());
    Block &body = grid.getRegion().emplaceBlock();
    for (LaunchOp launch : launches)
      launch->moveBefore(&body, body.end());
    for (Operation *old : {a, b})
      if (isa<GridOp>(old)) {
        regions.forget(old);
        old->erase();
      }
    return grid;
  }

  Regions &regions;
  ProgramOp program;
  SmallVector<Operation *> steps;
  Simplifier simplifier;
};

struct FuseLaunchesPass : impl::FuseLaunchesBase<FuseLaunchesPass> {
  void runOnOperation() override {
    Regions regions(getOperation());
    for (ProgramOp program : getOperation().getOps<ProgramOp>())
      if (program.getOrdered())
        shareGrids(program, regions);
      else
        LaunchFuser(regions, program).run();
    regions.removeUnusedKernels();
  }
};

} // namespace
} // namespace tilewright::fusion
