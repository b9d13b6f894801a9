//===- SyncOps.cpp - Barriers, copy groups, rings and turns ---------------===//
//
// What each op orders:
//
//   barrier, arrive   all that the consumer threads did, before all that
//   follows wait              a thread's own older copies, before what it does
//   next mma_wait          a warp's own older matmuls, before what it does next
//   fill -> take      the copy into a slot, before the slot's readers
//   release -> fill   a slot's readers, before the next copy into it
//   ping_pong         nothing: a turn may be passed while a `wgmma` still reads
//
//===----------------------------------------------------------------------===//

#include "ThreadBlock.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::races {
namespace {

using namespace tile;

constexpr int64_t kMbarrierBytes = 8;

/// What a warp tells others as it arrives: all that it knows, and has done.
VectorClock published(const Warp &warp) {
  VectorClock clock = warp.known;
  clock.raise(warp.agent, warp.time);
  return clock;
}

} // namespace

bool Barrier::arrive(const VectorClock &clock, int64_t expected) {
  gathered.join(clock);
  if (++arrivals < expected)
    return false;
  arrivals = 0;
  ++phase;
  released = gathered;
  return true;
}

/// `bar.sync`. It is asked again and again, until the phase has ended.
ThreadBlock::Progress ThreadBlock::meet(Warp &warp, Barrier &barrier,
                                        int64_t expected,
                                        function_ref<void()> onceAllHave) {
  if (!warp.awaitedPhase) {
    warp.awaitedPhase = barrier.phase;
    if (barrier.arrive(published(warp), expected) && onceAllHave)
      onceAllHave();
  }
  if (barrier.phase == warp.awaitedPhase)
    return Blocked;
  warp.awaitedPhase.reset();
  warp.known.join(barrier.released);
  return Done;
}

/// A group's turn comes when it waits at its barrier, and the other arrives.
ThreadBlock::Progress ThreadBlock::takeTurn(Warp &warp, PingPongOp op) {
  constexpr int64_t kWarps = hw::kWarpGroupSize / hw::kWarpSize;
  unsigned group = warp.number / kWarps;
  if (group >= turns.size())
    fail(op, "is for blocks of two warp groups");
  if (fault || op.getGroup().value_or(group) != group)
    return Done;
  if (op.getPass()) {
    turns[1 - group].arrive({}, 2 * kWarps);
    return Done;
  }
  VectorClock before = warp.known;
  Progress progress = meet(warp, turns[group], 2 * kWarps);
  warp.known = before;
  return progress;
}

void ThreadBlock::makeRing(Warp &warp, RingOp op) {
  auto slots = static_cast<int64_t>(op.getSlots());
  auto offset = static_cast<int64_t>(*op.getOffset());
  int64_t mbarriers = offset + slots * static_cast<int64_t>(op.getSlotBytes());
  Words handle =
      allocate(op, offset, mbarriers + 2 * slots * kMbarrierBytes - offset);
  warp.values[op] = handle;
  SharedBuffer &ring = buffers[handle[0]];
  if (ring.full.empty()) {
    ring.full.resize(slots);
    ring.empty.resize(slots);
    ring.firstAgent = std::exchange(cluster.agents, cluster.agents + slots);
  }
  // The first threads initialise an mbarrier each.
  unsigned event = begin(warp, Event::Write, op);
  for (int lane = 0; lane < hw::kWarpSize; ++lane)
    if (int64_t thread = warp.thread(lane); thread < 2 * slots)
      touch(warp, {event, lane}, &shared[mbarriers + thread * kMbarrierBytes],
            kMbarrierBytes, [] { return "an mbarrier"; });
}

/// A slot is filled once in each round of the ring, and its two mbarriers each
/// go through one phase. A wait names only the parity of the phase, as
/// `mbarrier.try_wait.parity` does.
ThreadBlock::Progress ThreadBlock::useRing(Warp &warp, Operation *op,
                                           Value value) {
  Words handle = warp[value];
  SharedBuffer &ring = buffers[handle[0]];
  int64_t &place =
      (isa<ReleaseOp>(op) ? warp.releases : warp.ringPlaces)[handle[0]];
  int64_t slots = std::ssize(ring.full);
  int64_t slot = place % slots, round = place / slots;
  auto slotBytes = static_cast<int64_t>(cast<RingOp>(ring.op).getSlotBytes());
  auto fill = dyn_cast<FillOp>(op);

  if (!isa<ReleaseOp>(op) && op != grid.skippedWait) {
    // A consumer needs this round's copy, and a producer the last round's
    // release. In the first round that holds from the start.
    const Barrier &barrier = (fill ? ring.empty : ring.full)[slot];
    if (static_cast<int64_t>(barrier.phase % 2) == (round + !!fill) % 2)
      return Blocked;
    warp.known.join(barrier.released);
  }
  // This finds a buffer that was planned over the mbarriers.
  unsigned event = begin(warp, Event::Read, ring.op);
  for (int64_t which : {slot, slots + slot})
    touch(
        warp, {event, Actor::kWholeWarp},
        &shared[ring.bytes.begin + slots * slotBytes + which * kMbarrierBytes],
        kMbarrierBytes, [] { return "an mbarrier"; });

  handle[1] += slot * slotBytes;
  ++place;
  if (isa<TakeOp>(op)) {
    warp.values[op->getResult(0)] = handle;
    return Done;
  }
  for (const auto &reads : warp.mmas)
    for (const auto &[read, buffer] : reads)
      if (buffer == handle && grid.launch.checkSync)
        fail(op,
             llvm::formatv("races: in block {0}, warp {1} releases a slot that "
                           "a matmul may still be reading",
                           number, warp.number),
             shadow[read].op, "it was started here");
  // The blocks that fill the ring together, and this one's place among them.
  int64_t blocks = cast<RingOp>(ring.op).getMulticast() ? grid.cluster : 1;
  int64_t rank = number % blocks;
  for (int64_t other = 0; other < blocks; ++other) {
    ThreadBlock &target = blocks > 1 ? cluster.blocks[other] : *this;
    SharedBuffer &twin = target.buffers[handle[0]];
    VectorClock clock = published(warp);
    if (!fill) {
      twin.empty[slot].arrive(clock, blocks * grid.threads / hw::kWarpSize);
      continue;
    }
    // Copies into different slots end in any order, so each slot is an agent.
    unsigned agent = twin.firstAgent + slot;
    int64_t rows = fill.getView().getGeometry().rows.extent / blocks;
    for (unsigned part :
         copy(warp, op, target, handle, fill.getView(),
              /*threads=*/0, {rank * rows, (rank + 1) * rows})) {
      shadow[part].agent = agent;
      shadow[part].end = round + 1;
    }
    clock.raise(agent, round + 1);
    twin.full[slot].arrive(clock, blocks);
  }
  return Done;
}

void ThreadBlock::awaitMmas(Warp &warp, size_t pending) {
  for (; warp.mmas.size() > pending; warp.mmas.pop_front(), ++warp.endedMmas)
    for (unsigned event : llvm::make_first_range(warp.mmas.front()))
      shadow[event].end = warp.time;
}

ThreadBlock::Progress ThreadBlock::runSyncOp(Warp &warp, Operation *op) {
  int64_t consumerWarps = grid.threads / hw::kWarpSize;
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case([&](BarrierOp) { return meet(warp, consumers, consumerWarps); })
      .Case([&](ArriveOp arrive) {
        Progress progress = meet(warp, consumers, consumerWarps, [&] {
          constexpr int64_t kBytes = sizeof(int32_t);
          std::byte *counter = reachGlobal(
              warp, {begin(warp, Event::Atomic), 0}, warp[arrive.getBase()][0],
              warp.integer(arrive.getOffset()), kBytes);
          uint64_t count = loadWord(counter, kBytes) + 1;
          isLastToArrive = count == arrive.getCount();
          storeWord(counter, count >= arrive.getCount() ? 0 : count, kBytes);
        });
        warp.values[arrive] = {isLastToArrive};
        return progress;
      })
      .Case([&](CommitOp) {
        warp.groups.push_back(std::exchange(warp.openGroup, {}));
        return Done;
      })
      .Case([&](WaitOp wait) {
        for (; warp.groups.size() > wait.getPending(); warp.groups.pop_front())
          for (unsigned event : warp.groups.front())
            shadow[event].end = warp.time;
        return Done;
      })
      .Case([&](WarpSpecializeOp producers) {
        Progress progress =
            meet(warp, cluster.start, grid.cluster * std::ssize(warps));
        if (progress == Done && warp.number >= consumerWarps) {
          Block &body =
              producers.getWarps()[warp.number - consumerWarps].front();
          warp.next = body.empty() ? nullptr : &body.front();
        }
        return progress;
      })
      .Case([&](RingOp ring) {
        makeRing(warp, ring);
        return Done;
      })
      // A prefetch only warms the cache.
      .Case([&](FillOp fill) {
        return fill.getPrefetch() ? Done : useRing(warp, op, fill.getRing());
      })
      .Case([&](TakeOp take) { return useRing(warp, op, take.getRing()); })
      .Case([&](ReleaseOp release) {
        return release.getEnabled() && !warp.integer(release.getEnabled())
                   ? Done
                   : useRing(warp, op, release.getRing());
      })
      .Case([&](MmaWaitOp wait) {
        awaitMmas(warp, wait.getPending());
        return Done;
      })
      .Case([&](PingPongOp turn) { return takeTurn(warp, turn); })
      .Case<PdlWaitOp, PdlTriggerOp>([&](auto) {
        warp.hasPassedPdlWait |= isa<PdlWaitOp>(op);
        return Done;
      })
      .Default(Unknown);
}

} // namespace tilewright::races
