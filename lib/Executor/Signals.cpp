//===- Signals.cpp - Signals and barriers between cores -------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/SyncOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::exec {

using namespace pto;

namespace {

/// The most signals that one counter holds.
constexpr size_t kMaxPending = 15;
constexpr int64_t kIds = hw::kCrossCoreFlags;

} // namespace

std::optional<Signal> describeSignal(Operation *op) {
  auto describe = [](auto given, bool sets, Signal::Scope scope) {
    return Signal{sets, scope, given.getPipe(), given.getNumber()};
  };
  return llvm::TypeSwitch<Operation *, std::optional<Signal>>(op)
      .Case([&](SyncSetOp set) {
        uint32_t mode = set.getFftsMode().value_or(Signal::OtherKind);
        return describe(set, true,
                        mode <= Signal::OtherKind
                            ? static_cast<Signal::Scope>(mode)
                            : Signal::Unknown);
      })
      .Case([&](SyncWaitOp wait) {
        return describe(wait, false, Signal::OtherKind);
      })
      .Case<SetCrossBlockOp, WaitCrossBlockOp>([&](auto given) {
        return describe(given, isa<SetCrossBlockOp>(op), Signal::AllBlocks);
      })
      .Case<SetIntraBlockOp, WaitIntraBlockOp>([&](auto given) {
        return describe(given, isa<SetIntraBlockOp>(op),
                        getTarget(op).arch == hw::Arch::A5 ? Signal::Direct
                                                           : Signal::OtherKind);
      })
      .Default(std::nullopt);
}

SmallVector<CoreId, 2> Signals::coresOf(int64_t block, KernelKind kind) const {
  SmallVector<CoreId, 2> cores;
  int count = kind == KernelKind::Cube ? crew.hasCube : crew.vectorCores;
  for (int subBlock = 0; subBlock < count; ++subBlock)
    cores.push_back({block, kind, subBlock});
  return cores;
}

size_t Signals::send(CoreId from, Signal::Scope scope, int64_t id,
                     Token token) {
  bool isCube = from.kind == KernelKind::Cube;
  KernelKind other = isCube ? KernelKind::Vector : KernelKind::Cube;
  if (scope == Signal::Direct) {
    CoreId to = {from.block, other, isCube && id >= kIds};
    auto &waiting = received[{to, true, id % kIds + from.subBlock * kIds}];
    waiting.push_back({std::move(token)});
    return waiting.size();
  }

  id %= kIds;
  sent[{from, scope, id}].push_back(std::move(token));
  SmallVector<CoreId, 2> senders = coresOf(from.block, from.kind);
  if (scope == Signal::AllBlocks)
    for (int64_t block = 0; block < blocks; ++block)
      if (block != from.block)
        senders.append(coresOf(block, from.kind));
  if (llvm::any_of(senders, [&](CoreId core) {
        return sent[{core, scope, id}].empty();
      }))
    return 0;
  SmallVector<Token, 2> tokens;
  for (CoreId core : senders) {
    std::deque<Token> &own = sent[{core, scope, id}];
    tokens.push_back(std::move(own.front()));
    own.pop_front();
  }
  size_t most = 0;
  for (CoreId core :
       scope == Signal::OtherKind ? coresOf(from.block, other) : senders) {
    auto &waiting = received[{core, false, id}];
    waiting.push_back(tokens);
    most = std::max(most, waiting.size());
  }
  return most;
}

std::optional<SmallVector<Token, 2>>
Signals::take(CoreId core, Signal::Scope scope, int64_t id) {
  bool isDirect = scope == Signal::Direct;
  auto &waiting =
      received[{core, isDirect,
                isDirect && core.kind == KernelKind::Cube ? id : id % kIds}];
  if (waiting.empty() || !haveArrived(waiting.front()))
    return std::nullopt;
  SmallVector<Token, 2> tokens = std::move(waiting.front());
  waiting.pop_front();
  return tokens;
}

Progress Core::runSignal(const Signal &signal) {
  int64_t number = env.integerOf(signal.id);
  if (number < 0 || number >= 2 * kIds)
    return fail("has an id of " + Twine(number));
  if (signal.scope == Signal::Unknown ||
      (signal.scope == Signal::VectorCores && id.kind == KernelKind::Cube))
    return fail("has an ffts_mode that a " + stringifyEnum(id.kind) +
                " core lacks");
  if (!signal.sets) {
    Pipe pipe = stalledBy(signal.pipe);
    waits.push_back({current, signal.scope, pipe, number});
    return Progress::Done;
  }
  if (block.run.signals.send(id, signal.scope, number, announce(signal.pipe)) >
          kMaxPending &&
      isChecked())
    return fail("may find " + Twine(kMaxPending) +
                " signals that have not been waited for, which is all that "
                "the counter holds");
  return Progress::Done;
}

Pipe Core::stalledBy(Pipe waiting) const {
  return block.run.target.arch == hw::Arch::A5 && waiting != Pipe::S
             ? waiting
             : Pipe::All;
}

Progress Core::finishWaits(Operation *op) {
  // Scalar code, and signals on other pipes, overtake a wait of one pipe.
  std::optional<Signal> signal = describeSignal(op);
  bool overtakes = signal || (!isa<PipeOpInterface, FlagOpInterface,
                                   BarrierOpInterface, func::ReturnOp>(op) &&
                              !op->hasTrait<OnlyOrders>());
  SmallVector<Pipe, 2> stalled;
  for (auto *wait = waits.begin(); wait != waits.end();) {
    std::optional<SmallVector<Token, 2>> tokens;
    if (!llvm::is_contained(stalled, wait->pipe))
      tokens = block.run.signals.take(id, wait->scope, wait->id);
    if (!tokens) {
      stalled.push_back(wait++->pipe);
      continue;
    }
    if (failed(hear(wait->pipe, *tokens)))
      return Progress::Failed;
    wait = waits.erase(wait);
  }
  bool goesOn =
      stalled.empty() ||
      (overtakes && !llvm::is_contained(stalled, Pipe::All) &&
       !(signal && signal->sets && llvm::is_contained(stalled, signal->pipe)));
  return goesOn ? Progress::Done : Progress::Blocked;
}

Progress Core::runSyncAll(Operation *op) {
  auto all = cast<SyncAllOp>(op);
  SyncCores cores = all.getCoreType();
  if (cores != SyncCores::Both &&
      (cores == SyncCores::Cube) != (id.kind == KernelKind::Cube))
    return Progress::Done;

  // A barrier of both kinds waits for a kind that the launch lacks, too.
  int64_t blocks = block.run.launch.blocks;
  int64_t vectors = std::max(block.run.crew.vectorCores, 1);
  int64_t count = blocks * (cores == SyncCores::Both   ? 1 + vectors
                            : cores == SyncCores::Cube ? 1
                                                       : vectors);
  // The hard barriers are numbered by their kinds, the soft ones by address.
  auto barrier = static_cast<int64_t>(cores);
  Element word(Builder(op).getI32Type());
  std::byte *counter = nullptr;
  if (Value workspace = all.getWorkspace()) {
    const GlobalRef &place = env.get<GlobalRef>(workspace);
    std::byte *base = global(workspace, {place.offset, place.offset + 1}, true);
    if (!base)
      return Progress::Failed;
    counter = base + place.offset * word.bytes();
    barrier = addressOf(workspace);
    // The library counts one core of each block, unless both kinds take part.
    if (int64_t used = all.getUsedCores() ? env.integer(all.getUsedCores()) : 0)
      count = used;
    else if (cores != SyncCores::Both)
      count = blocks;
    if (count < 0)
      return fail("waits for " + Twine(count) + " cores");
  }

  if (!round) {
    int64_t before = counter ? word.load(counter).integer
                             : barriersPassed[barrier]++ * count;
    if (counter)
      word.store(counter, {before + 1});
    round = before / count;
    block.run.signals.arrivals(barrier, *round).push_back(announce(Pipe::All));
    if (failed(sendPromised()))
      return Progress::Failed;
  }
  ArrayRef<Token> arrived = block.run.signals.arrivals(barrier, *round);
  if (counter ? word.load(counter).integer < (*round + 1) * count
              : std::ssize(arrived) < count)
    return Progress::Blocked;
  round.reset();
  return failed(hear(Pipe::All, arrived)) ? Progress::Failed : Progress::Done;
}

} // namespace tilewright::exec
