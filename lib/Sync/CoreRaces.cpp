//===- CoreRaces.cpp - Races between a cube and a vector core -------------===//
//
// Each core is followed through the start of one sample run. Its scalar
// parameters are large and unrelated, so that two windows meet only if the
// kernel's own arithmetic makes them. The run counts what the core sends and
// receives on each channel. The k-th receipt waits for the k-th send, so an
// access can follow another only if its core has received more than the other's
// had sent by then. Whatever depends on data counts in the kernel's favour.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Analysis/Indices.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Sync/CorePairs.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

namespace tilewright::sync {
namespace {

using namespace pto;

/// Accesses are noted in so many iterations of each loop, for so many rows of a
/// window, and until so many ops have been visited or accesses noted.
constexpr int64_t kIterations = 4, kRows = 128, kMostOps = 20'000,
                  kMostAccesses = 1024;
constexpr int kDeepestUnfolded = 8;
/// The distance between the addresses of pointer parameters.
constexpr int64_t kPointerSpacing = int64_t(1) << 50;

/// By channel, the least and the most times that something has happened.
struct Counts {
  std::map<Channel, IndexRange> byChannel;

  IndexRange of(Channel channel) const {
    auto found = byChannel.find(channel);
    return found == byChannel.end() ? IndexRange{0, 0} : found->second;
  }
  void add(Channel channel) {
    byChannel[channel] = of(channel) + IndexRange{1, 1};
  }
  /// What has happened since `before` may have happened any number of times.
  void repeatSince(const Counts &before) {
    for (auto &[channel, count] : byChannel)
      if (IndexRange old = before.of(channel);
          count.high != old.high || count.low != old.low)
        count = {old.low, IndexRange::kUnbounded};
  }
  void join(Counts other) {
    for (auto [channel, count] : byChannel)
      other.byChannel.try_emplace(channel, IndexRange{0, 0});
    for (auto [channel, count] : other.byChannel)
      byChannel[channel] = {std::min(of(channel).low, count.low),
                            std::max(of(channel).high, count.high)};
  }
};

struct Progress {
  Counts sent, received;
};

struct GlobalAccess {
  Operation *op;
  bool writes, accumulates;
  /// The addresses that it is sure to touch.
  ByteSet bytes;
  Progress before;
};

/// Follows one core through a sample run.
class CoreRun {
public:
  CoreRun(FunctionOpInterface function, KernelKind core) : core(core) {
    for (BlockArgument parameter : function.getArguments()) {
      int64_t number = parameter.getArgNumber() + 1;
      if (isa<PtrType>(parameter.getType()))
        known[parameter] = number % 1024 * kPointerSpacing;
      else if (parameter.getType().isInteger(1))
        known[parameter] = 1;
      else if (parameter.getType().isIntOrIndex() && !getIdentity(parameter))
        known[parameter] = (number + 2) * (number + 2) << 16;
    }
    run(function.getFunctionBody());
  }

  KernelKind core;
  std::vector<GlobalAccess> accesses;
  Progress progress;
  /// By free-slot channel, the slots that are free at the start.
  std::map<Channel, int64_t> depths;

private:
  std::optional<int64_t> evaluate(OpFoldResult given) const {
    auto value = dyn_cast_if_present<Value>(given);
    if (!value)
      return constantOf(given);
    return evaluateIndex(value, [&](Value leaf) -> std::optional<int64_t> {
      if (auto found = known.find(leaf); found != known.end())
        return found->second;
      // The first vector core of the only block.
      constexpr std::array<int64_t, 4> kIdentities = {0, 1, 0,
                                                      hw::kVectorCoresPerCube};
      if (std::optional<Identity> identity = getIdentity(leaf))
        return kIdentities[static_cast<size_t>(*identity)];
      return std::nullopt;
    });
  }

  /// `base + count * size`, unless that is unknown or wild.
  static std::optional<int64_t> advance(std::optional<int64_t> base,
                                        std::optional<int64_t> count,
                                        std::optional<int64_t> size) {
    if (!base || !count || !size)
      return std::nullopt;
    __int128 step = static_cast<__int128>(*count) * *size;
    if (step <= -kPointerSpacing || step >= kPointerSpacing ||
        *base <= -IndexRange::kUnbounded || *base >= IndexRange::kUnbounded)
      return std::nullopt;
    return *base + static_cast<int64_t>(step);
  }

  static int64_t sizeOf(Value value) {
    return elementBytes(elementTypeOf(value.getType()));
  }

  std::optional<int64_t> addressOf(Value pointer) const {
    std::optional<int64_t> offset = 0;
    while (auto sum = pointer.getDefiningOp<AddPtrOp>()) {
      offset = advance(offset, evaluate(sum.getOffset()), sizeOf(pointer));
      pointer = sum.getPtr();
    }
    return advance(evaluate(pointer), offset, 1);
  }

  /// Gives the names their values all at once. With no values, forgets them.
  void bind(ValueRange names, ValueRange values = {}) {
    auto numbers = llvm::map_to_vector(values, [&](Value value) {
      return isa<PtrType>(value.getType()) ? addressOf(value) : evaluate(value);
    });
    numbers.resize(names.size());
    for (auto [name, number] : llvm::zip(names, numbers))
      if (number)
        known[name] = *number;
      else
        known.erase(name);
  }

  /// Of a window with more than two dimensions, only the first matrix.
  ByteSet bytesOf(Value window, Value tile, Operation *op) const {
    auto part = window.getDefiningOp<PartitionViewOp>();
    auto view = part ? part.getSource().getDefiningOp<MakeTensorViewOp>()
                     : MakeTensorViewOp();
    if (!view || part.getSizes().empty() ||
        part.getSizes().size() != view.getStrides().size())
      return {};
    int64_t size = sizeOf(window);
    std::optional<int64_t> start = addressOf(view.getPtr());
    SmallVector<std::optional<int64_t>> strides;
    for (auto [offset, stride] :
         llvm::zip(part.getOffsets(), view.getStrides()))
      start = advance(start, evaluate(offset),
                      strides.emplace_back(advance(0, evaluate(stride), size)));

    Region2D valid = getValidShape(tile, op);
    auto extent = [&](OpFoldResult own, size_t fromLast) {
      size_t rank = strides.size();
      std::optional<int64_t> most =
          fromLast < rank ? evaluate(part.getSizes()[rank - 1 - fromLast]) : 1;
      return std::pair(std::min(evaluate(own).value_or(0), most.value_or(0)),
                       fromLast < rank ? strides[rank - 1 - fromLast] : 0);
    };
    auto lines = extent(valid.rows, 1), along = extent(valid.cols, 0);
    if (along.second != size && lines.second == size)
      std::swap(lines, along);
    if (along.second != size)
      along.first = std::min<int64_t>(along.first, 1);
    SmallVector<Interval> runs;
    for (int64_t line = 0; line < std::min(lines.first, kRows); ++line) {
      std::optional<int64_t> first = advance(start, line, lines.second);
      if (std::optional<int64_t> end = advance(first, along.first, size);
          end > first)
        runs.push_back({*first, *end});
    }
    return ByteSet::fromIntervals(std::move(runs));
  }

  void noteAccess(Operation *op) {
    GlobalAccess access = {op, isa<TStoreOp, StoreScalarOp>(op), false, {}, {}};
    if (auto load = dyn_cast<TLoadOp>(op)) {
      access.bytes = bytesOf(op->getOperand(0), load.getDst(), op);
    } else if (auto store = dyn_cast<TStoreOp>(op)) {
      access.bytes = bytesOf(store.getDst(), store.getSrc(), op);
      access.accumulates = store.accumulates();
    } else if (isa<LoadScalarOp, StoreScalarOp>(op) && getKernelKind(op)) {
      int64_t size = sizeOf(op->getOperand(0));
      if (std::optional<int64_t> address = advance(
              addressOf(op->getOperand(0)), evaluate(op->getOperand(1)), size))
        access.bytes = {*address, *address + size};
    }
    if (access.bytes.empty())
      return;
    access.before = progress;
    accesses.push_back(std::move(access));
  }

  void run(Region &region) {
    for (Operation &op : region.getOps()) {
      isSure &= ++visited < kMostOps && std::ssize(accesses) < kMostAccesses;
      bool isKindKnown = getKernelKind(op.getParentOp()).has_value();
      if (!isKindKnown && coreOf(&op).value_or(core) != core)
        continue;
      if (auto branch = dyn_cast<scf::IfOp>(op))
        runBranch(branch);
      else if (auto loop = dyn_cast<scf::ForOp>(op))
        runLoop(loop);
      else if (auto call = dyn_cast<CallOpInterface>(op))
        runCall(call);
      else if (op.hasTrait<RunsRegionOnce>())
        run(op.getRegion(0));
      else if (op.getNumRegions() > 0)
        runUnknownLoop(&op);
      else
        runPlain(&op);
    }
  }

  void runPlain(Operation *op) {
    if (isSure)
      noteAccess(op);
    Handover handover = handoverOf(op);
    // The other core may poll what a scalar store writes.
    if (isa<StoreScalarOp>(op))
      handover.sends = {Channel::Signal};
    if (handover.sends)
      progress.sent.add(*handover.sends);
    if (!handover.receives)
      return;
    progress.received.add(*handover.receives);
    if (handover.receives->kind == Channel::Free)
      if (FifoInitOpInterface init = cast<FifoOpInterface>(op).findInit())
        depths[*handover.receives] = init.getDepth();
  }

  void runBranch(scf::IfOp branch) {
    if (std::optional<int64_t> taken = evaluate(branch.getCondition())) {
      Region &arm = branch->getRegion(*taken == 0);
      run(arm);
      if (!arm.empty())
        bind(branch.getResults(), arm.front().getTerminator()->getOperands());
      return;
    }
    llvm::SaveAndRestore unsure(isSure, false);
    Progress other = progress;
    run(branch.getThenRegion());
    std::swap(progress, other);
    run(branch.getElseRegion());
    progress.sent.join(other.sent);
    progress.received.join(other.received);
    bind(branch.getResults());
  }

  void runLoop(scf::ForOp loop) {
    Value counter = loop.getInductionVar();
    std::optional<int64_t> index = evaluate(loop.getLowerBound());
    std::optional<int64_t> end = evaluate(loop.getUpperBound());
    Progress before = progress;
    bind(loop.getRegionIterArgs(), loop.getInitArgs());
    // A loop whose end comes from data is taken to run at least once.
    auto goesOn = [&] { return !index || !end || *index < *end; };
    for (int64_t i = 0;
         i < (end ? kIterations : 1) && isSure && index && goesOn(); ++i) {
      known[counter] = *index;
      run(loop.getRegion());
      bind(loop.getRegionIterArgs(), loop.getYieldedValues());
      index = advance(index, evaluate(loop.getStep()), 1);
    }
    if (!end) {
      progress.sent.join(before.sent);
      progress.received.join(before.received);
    }
    if (goesOn())
      runUnknownLoop(loop);
    bind(loop.getResults(), loop.getRegionIterArgs());
  }

  /// Runs the op's regions any number of times.
  void runUnknownLoop(Operation *op) {
    llvm::SaveAndRestore unsure(isSure, false);
    Progress before = progress;
    if (isa<scf::WhileOp>(op))
      progress.received.add({Channel::Signal});
    for (Region &region : op->getRegions())
      if (!region.empty()) {
        bind(region.getArguments());
        run(region);
      }
    progress.sent.repeatSince(before.sent);
    progress.received.repeatSince(before.received);
  }

  void runCall(CallOpInterface call) {
    auto callee = dyn_cast_or_null<FunctionOpInterface>(call.resolveCallable());
    if (getKernelKind(callee).value_or(core) != core)
      return;
    if (!callee || callee.isExternal() || depth == kDeepestUnfolded ||
        visited >= kMostOps) {
      progress.sent.add({Channel::Signal});
      progress.received.add({Channel::Signal});
      isSure = false;
      return;
    }
    llvm::SaveAndRestore deeper(depth, depth + 1);
    bind(callee.getArguments(), call.getArgOperands());
    run(callee.getFunctionBody());
  }

  DenseMap<Value, int64_t> known;
  /// The present op runs in the sample run, with the values that are known.
  bool isSure = true;
  int64_t visited = 0;
  int depth = 0;
};

/// Whether `later`, on the core of `to`, may have to wait for something that
/// the core of `from` does after `earlier`.
bool mayFollow(const CoreRun &from, const GlobalAccess &earlier,
               const CoreRun &to, const GlobalAccess &later) {
  return llvm::any_of(later.before.received.byChannel, [&](auto entry) {
    auto [channel, received] = entry;
    int64_t sent = earlier.before.sent.of(channel).low;
    if (from.progress.sent.of(channel).high <= sent)
      return false;
    auto depth = to.depths.find(channel);
    return channel.kind == Channel::Signal ||
           received.high >
               sent + (depth == to.depths.end() ? 0 : depth->second);
  });
}

ByteSet scalarStoresOf(const CoreRun &run) {
  ByteSet bytes;
  for (const GlobalAccess &access : run.accesses)
    if (isa<StoreScalarOp>(access.op))
      bytes = bytes | access.bytes;
  return bytes;
}

bool comesFirst(Operation *a, Operation *b) {
  Operation *root = a->getParentOfType<ModuleOp>(), *first = nullptr;
  root->walk([&](Operation *op) {
    if (!first && (op == a || op == b))
      first = op;
  });
  return first == a;
}

} // namespace

std::optional<CoreRace> findCoreRace(const CorePair &pair) {
  CoreRun cube(pair.cube, KernelKind::Cube);
  CoreRun vector(pair.vector, KernelKind::Vector);
  // Both cores often run the same scalar code, and so store the same values.
  ByteSet repeated = scalarStoresOf(cube) & scalarStoresOf(vector);
  for (const GlobalAccess &a : cube.accesses)
    for (const GlobalAccess &b : vector.accesses) {
      if ((!a.writes && !b.writes) || (a.accumulates && b.accumulates) ||
          !a.bytes.hull().overlaps(b.bytes.hull()) ||
          repeated.contains(a.bytes & b.bytes) ||
          mayFollow(cube, a, vector, b) || mayFollow(vector, b, cube, a))
        continue;
      CoreRace race = {{a.op, cube.core, a.writes},
                       {b.op, vector.core, b.writes}};
      if (!comesFirst(a.op, b.op))
        std::swap(race.first, race.second);
      return race;
    }
  return std::nullopt;
}

} // namespace tilewright::sync
