//===- ShareGrids.cpp - Makes siblings of a graph's launches --------------===//
//
// An optimiser's step has a kernel or two for each of hundreds of tensors, and
// launching them would take longer than running them. So each launch moves up
// into the first earlier grid that it suits, unless it must wait for that grid
// or for a later one:
//
//   update(a) count(a) update(b) count(b)  =>  {update(a) update(b)}
//                                              {count(a) count(b)}
//
// All blocks of a grid get the threads and the registers of its largest kernel.
// That costs nothing to launches of a few blocks. Others share a grid only if
// they have the same ops, and no tile is larger than those of the large ones,
// which have more threads than the GPU can hold at once.
//
//===----------------------------------------------------------------------===//

#include "ShareGrids.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Hardware/GPU.h"

#include "llvm/ADT/MapVector.h"

namespace tilewright::fusion {
namespace {

using namespace tile;

/// A block finds its launch by a chain of comparisons.
constexpr size_t kMostLaunches = 64;
/// A kernel's parameters may have 4 KB, and each takes at most 8 bytes.
constexpr size_t kMostParameters = 512;
constexpr int64_t kFewBlocks = 2 * hw::kMultiprocessors;
constexpr int64_t kResidentThreads =
    hw::kMultiprocessors * hw::kResidentThreads;
/// In a block of up to so many, each thread may have all the registers it can.
constexpr int64_t kFewThreads = 256;
/// A temporary lives longer if its launch moves up, and leaves the cache.
constexpr int64_t kMostMovedBytes = 1 << 20;

bool isTemporary(Value pointer) {
  auto buffer = pointer.getDefiningOp<BufferOp>();
  return buffer && buffer.getTemporary();
}

/// Whether a call so far may have been given it.
bool isKnownToCalls(Value pointer, Operation *lastCall) {
  return lastCall && !isTemporary(pointer) &&
         !lastCall->isBeforeInBlock(pointer.getDefiningOp());
}

/// Some pointers. Each is to an allocation of its own, but for those that a
/// call gave, which may be views of any tensor that calls have known.
class Pointers {
public:
  void insert(Value pointer, Operation *lastCall) {
    all.insert(pointer);
    hasViewable |= isKnownToCalls(pointer, lastCall);
    hasViews |= pointer.getDefiningOp<CallOp>() != nullptr;
  }
  void insert(const Pointers &other) {
    all.insert_range(other.all);
    hasViewable |= other.hasViewable;
    hasViews |= other.hasViews;
  }
  bool mayOverlap(const Pointers &other) const {
    return (hasViews && other.hasViewable) || (hasViewable && other.hasViews) ||
           llvm::any_of(all, [&](Value p) { return other.all.contains(p); });
  }

private:
  DenseSet<Value> all;
  bool hasViewable = false, hasViews = false;
};

/// What decides how many of a kernel's blocks fit in a multiprocessor, given
/// its ops.
struct Footprint {
  int64_t threads = 0;
  /// Those that a thread has of its largest tile.
  int64_t elements = 0;

  static Footprint of(func::FuncOp kernel) {
    Config config = Config::of(kernel);
    int64_t threads = config.grid ? config.grid->threads() : config.threads,
            most = 0;
    kernel.walk([&](Operation *op) {
      for (Value result : op->getResults())
        if (isTile(result))
          most = std::max(most, typeOf(result).getNumElements());
    });
    return {threads, most / std::max<int64_t>(threads, 1)};
  }
  Footprint with(Footprint other) const {
    return {std::max(threads, other.threads),
            std::max(elements, other.elements)};
  }
  bool operator==(const Footprint &) const = default;
};

/// Launches that will be one grid, where the first of them is.
struct Siblings {
  Siblings(LaunchOp launch, func::FuncOp kernel, Operation *lastCall);

  bool mustBeOrdered(const Siblings &other) const {
    return written.mayOverlap(other.touched) ||
           other.written.mayOverlap(touched);
  }
  bool canTake(const Siblings &other) const;
  void take(const Siblings &other);
  void makeGrid() const;

  /// By kernel, since only neighbours share their code.
  llvm::MapVector<Operation *, SmallVector<LaunchOp>> launches;
  LaunchOp first;
  StringRef place;
  Pointers touched, written;
  size_t count = 1, parameters;
  int64_t blocks, temporaryBytes = 0;
  /// The ops and the `Config::residents` of all its launches, if they agree.
  std::optional<std::pair<StringRef, int64_t>> kind;
  /// The largest of any launch, and that of the large ones.
  Footprint largest;
  std::optional<Footprint> ofLarge;
  bool haveFewBlocks;
  /// Matmuls and clusters are scheduled to have the GPU to themselves.
  bool canShare;
};

Siblings::Siblings(LaunchOp launch, func::FuncOp kernel, Operation *lastCall)
    : first(launch), place(launch.getPlace()),
      parameters(kernel.getNumArguments() + 1),
      blocks(static_cast<int64_t>(launch.getBlocks())),
      kind({labelOf(launch), Config::of(kernel).residents}),
      largest(Footprint::of(kernel)), haveFewBlocks(blocks <= kFewBlocks),
      canShare(Config::of(kernel).cluster == 1 && !hasMatmuls(kernel)) {
  launches[kernel].push_back(launch);
  if (blocks >
      kResidentThreads / std::max<int64_t>(largest.threads, hw::kWarpSize))
    ofLarge = largest;
  for (auto [parameter, argument] :
       llvm::zip(kernel.getArguments(), launch.getArguments())) {
    if (!isa<PtrType>(argument.getType()))
      continue;
    touched.insert(argument, lastCall);
    if (!writesGlobal(kernel, parameter))
      continue;
    written.insert(argument, lastCall);
    if (isTemporary(argument))
      temporaryBytes += std::min<int64_t>(
          static_cast<int64_t>(argument.getDefiningOp<BufferOp>().getBytes()),
          kMostMovedBytes + 1);
  }
}

/// `other` is a single launch.
bool Siblings::canTake(const Siblings &other) const {
  if (!canShare || place != other.place || count == kMostLaunches ||
      parameters + other.parameters > kMostParameters ||
      other.blocks > hw::kGridBlocks - blocks)
    return false;
  bool isNew = !launches.contains(other.launches.front().first);
  if (!isNew && launches.size() == 1)
    return true;
  if (isNew && launches.size() == kMostSiblingKernels)
    return false;
  Footprint both = largest.with(other.largest);
  if (largest.threads != other.largest.threads && both.threads > kFewThreads)
    return false;
  return (haveFewBlocks && other.haveFewBlocks) ||
         (kind == other.kind && ofLarge.value_or(both) == both &&
          other.ofLarge.value_or(both) == both);
}

void Siblings::take(const Siblings &other) {
  launches[other.launches.front().first].push_back(other.first);
  touched.insert(other.touched);
  written.insert(other.written);
  ++count;
  parameters += other.parameters;
  blocks += other.blocks;
  if (kind != other.kind)
    kind.reset();
  largest = largest.with(other.largest);
  if (other.ofLarge)
    ofLarge = other.ofLarge;
  haveFewBlocks &= other.haveFewBlocks;
}

void Siblings::makeGrid() const {
  if (count == 1)
    return;
  OpBuilder builder(first);
  auto grid = GridOp::create(builder, first->getLoc(), DenseI64ArrayAttr());
  Block &body = grid.getRegion().emplaceBlock();
  for (ArrayRef<LaunchOp> equal : llvm::make_second_range(launches))
    for (LaunchOp launch : equal) {
      for (Value argument : launch.getArguments())
        if (Operation *maker = argument.getDefiningOp();
            grid->isBeforeInBlock(maker))
          maker->moveBefore(grid);
      launch->moveBefore(&body, body.end());
    }
}

/// The first of the grids so far into which a launch can move, if any.
Siblings *findPartner(MutableArrayRef<Siblings> grids, const Siblings &launch) {
  if (!launch.canShare || launch.temporaryBytes > kMostMovedBytes)
    return nullptr;
  Siblings *partner = nullptr;
  for (Siblings &grid : llvm::reverse(grids)) {
    if (launch.mustBeOrdered(grid))
      break;
    if (grid.canTake(launch))
      partner = &grid;
  }
  return partner;
}

} // namespace

bool hasMatmuls(func::FuncOp kernel) {
  return kernel.walk([](DotOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

void shareGrids(ProgramOp program, const Regions &regions) {
  std::vector<Siblings> grids;
  // Nothing moves past a call, whose effects are not known, or past a grid.
  size_t reachable = 0;
  Operation *lastCall = nullptr;
  for (Operation &step : *program.getBody()) {
    if (isa<CallOp>(step))
      lastCall = &step;
    if (isa<CallOp, GridOp>(step))
      reachable = grids.size();
    auto launch = dyn_cast<LaunchOp>(step);
    if (!launch)
      continue;
    Siblings own(launch, regions.kernelOf(launch), lastCall);
    if (Siblings *partner =
            findPartner(MutableArrayRef(grids).drop_front(reachable), own))
      partner->take(own);
    else
      grids.push_back(std::move(own));
  }
  for (const Siblings &grid : grids)
    grid.makeGrid();
}

} // namespace tilewright::fusion
