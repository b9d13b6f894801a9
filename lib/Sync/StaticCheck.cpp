//===- StaticCheck.cpp - Checks synchronisation on every path -------------===//

#include "tilewright/Sync/StaticCheck.h"
#include "PipeState.h"
#include "Places.h"
#include "Steering.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"

namespace tilewright::sync {
namespace {

constexpr int64_t kMaxSteps = 5'000'000;
/// Comparing a world with this many others costs as much as visiting an op.
constexpr int64_t kWorldsPerStep = 8;

/// The paths that agree on which flags are set, and on what steers.
struct World {
  PipeState state;
  SmallVector<std::pair<Value, int64_t>> known;

  std::optional<int64_t> evaluate(Value value) const {
    return evaluateIndex(value, [&](Value wanted) -> std::optional<int64_t> {
      for (auto [name, number] : known)
        if (areEquivalent(name, wanted))
          return number;
      return std::nullopt;
    });
  }

  /// Gives all the names their values at once. Unknown ones are forgotten.
  void assign(ValueRange names, ArrayRef<std::optional<int64_t>> numbers) {
    for (auto [name, number] : llvm::zip(names, numbers)) {
      llvm::erase_if(known, [&](auto entry) { return entry.first == name; });
      if (number)
        known.emplace_back(name, *number);
    }
  }

  /// Takes a value that is not known to be `otherwise`.
  int64_t choose(Value value, int64_t otherwise) {
    std::optional<int64_t> number = evaluate(value);
    if (!number)
      known.emplace_back(value, otherwise);
    return number.value_or(otherwise);
  }

  bool isLike(const World &other) const {
    return std::ranges::is_permutation(known, other.known) &&
           state.raisedKeys() == other.state.raisedKeys();
  }
};

using Worlds = std::vector<World>;

/// Returns whether `worlds` grew.
bool merge(Worlds &worlds, World world) {
  for (World &other : worlds)
    if (other.isLike(world))
      return other.state.join(world.state);
  worlds.push_back(std::move(world));
  return true;
}

class Checker {
public:
  explicit Checker(const PipeProgram &program)
      : program(program), steering(program) {}

  Coverage cover(const FlagSet &ignoredFlags, bool ifOverlapping) {
    coverage.emplace();
    ignored = ignoredFlags;
    overlapping = ifOverlapping;
    coverage->faults = run();
    return std::move(*coverage);
  }

  std::vector<Fault> run() {
    for (const World &world : visit(program.root(), {{PipeState(program), {}}}))
      for (unsigned key : world.state.raisedKeys())
        report(
            {Fault::LeftSet, setters[key].first, nullptr, setters[key].second});
    std::vector<Fault> list;
    for (auto &[key, fault] : faults)
      list.push_back(fault);
    return list;
  }

private:
  /// What is known of a loop that was entered in a certain way.
  struct Summary {
    World entry;
    Worlds headers = {}, exits = {};
  };

  void report(Fault fault) {
    faults.try_emplace({fault.op, fault.kind}, fault);
  }

  Worlds visit(const Scope &scope, Worlds worlds) {
    for (const Item *item : scope.items) {
      Worlds next;
      for (World &world : worlds)
        for (World &after : visit(*item, std::move(world))) {
          llvm::erase_if(after.known, [&](auto entry) {
            return !steering.matters(entry.first, item->end + 1);
          });
          steps += std::ssize(next) / kWorldsPerStep;
          merge(next, std::move(after));
        }
      worlds = std::move(next);
    }
    return worlds;
  }

  Worlds visit(const Item &item, World world) {
    if (++steps > kMaxSteps) {
      if (!std::exchange(gaveUp, true))
        report({Fault::Undecided, item.op});
      return {};
    }
    if (item.ifOverlap && overlapping)
      return visit(*item.scopes[0], {std::move(world)});
    if (item.kind == Item::If)
      return visitBranch(item, world);
    if (item.kind == Item::For && steering.steers(item))
      return visitCountedLoop(item, world);
    if (item.kind == Item::For || item.kind == Item::While)
      return visitLoop(item, world);
    if (item.kind == Item::Work)
      visitWork(item, world);
    else if (item.kind != Item::Flag)
      world.state.pass(item);
    else if (!visitFlag(cast<pto::FlagOpInterface>(item.op), world))
      return {};
    Worlds same;
    same.push_back(std::move(world));
    return same;
  }

  void visitWork(const Item &item, World &world) {
    for (pto::Flag flag : item.libraryFlags)
      if (world.state.peek(keyOf(flag)))
        report({Fault::Clash, item.op, setters[keyOf(flag)].first, flag});
    auto claims = llvm::make_filter_range(
        program.claimsOf(item), [&](const Claim &claim) {
          return !claim.turn || !claim.turn->value ||
                 world.evaluate(claim.turn->value).value_or(claim.turn->slot) ==
                     claim.turn->slot;
        });
    for (const Claim &claim : claims) {
      const BitVector &unfinished = world.state.unfinished(item.first);
      if (coverage) {
        collect(claim, overlapping ? claim.aliases : claim.conflicts,
                unfinished);
      } else {
        check(Fault::Race, claim, claim.conflicts, unfinished);
        check(Fault::Stale, claim, claim.cacheConflicts,
              world.state.incoherent());
      }
    }
    for (const Claim &claim : claims)
      world.state.start(claim);
  }

  /// Reports the last of `conflicts` that is also `open`.
  void check(Fault::Kind kind, const Claim &claim, const BitVector *conflicts,
             const BitVector &open) {
    if (!conflicts || !conflicts->anyCommon(open))
      return;
    BitVector hazards = open;
    hazards &= *conflicts;
    const Claim *earlier = program.instances()[hazards.find_last()].claim;
    report({kind, claim.item->op, earlier->item->op, {}, earlier, &claim});
  }

  void collect(const Claim &claim, const BitVector *conflicts,
               const BitVector &open) {
    if (!conflicts || !conflicts->anyCommon(open))
      return;
    BitVector hazards = open;
    hazards &= *conflicts;
    coverage->hazards[&claim] |= hazards;
  }

  /// Returns whether the path can be followed further.
  bool visitFlag(pto::FlagOpInterface op, World &world) {
    OpFoldResult event = op.getEvent();
    std::optional<int64_t> id = isa<Value>(event)
                                    ? world.evaluate(cast<Value>(event))
                                    : constantOf(event);
    if (!id || *id < 0 || *id >= hw::kEventIds) {
      if (coverage && (possibleFlags(op) & ~ignored).none())
        return true;
      report({Fault::Undecided, op});
      return coverage.has_value();
    }
    pto::Flag flag = {op.getSrcPipe(), op.getDstPipe(), static_cast<int>(*id)};
    unsigned key = keyOf(flag);
    if (ignored[key])
      return true;
    if (op.sets() == (world.state.peek(key) != nullptr)) {
      report({op.sets() ? Fault::SetTwice : Fault::NeverSet, op,
              op.sets() ? setters[key].first : nullptr, flag});
      return !coverage;
    }
    if (op.sets()) {
      world.state.set(key, flag.from);
      setters[key] = {op, flag};
    } else {
      world.state.wait(key, flag.to);
    }
    if (coverage)
      coverage->passed.insert(op);
    return true;
  }

  /// Passes on those of `values` that steer.
  void pass(World &world, ValueRange names, ValueRange values) const {
    SmallVector<std::optional<int64_t>> numbers;
    for (auto [name, value] : llvm::zip(names, values))
      numbers.push_back(steering.matters(name, 0) ? world.evaluate(value)
                                                  : std::nullopt);
    world.assign(names, numbers);
  }

  Worlds visitBranch(const Item &branch, const World &world) {
    Value condition = branch.op->getOperand(0);
    std::optional<int64_t> taken;
    if (steering.steers(branch))
      taken = world.evaluate(condition);
    Worlds ends;
    for (auto [index, arm] : llvm::enumerate(branch.scopes)) {
      if (taken && (*taken != 0) != (index == 0))
        continue;
      World inside = world;
      if (steering.steers(branch))
        inside.choose(condition, index == 0);
      for (World &end : visit(*arm, {std::move(inside)})) {
        if (!arm->region->empty())
          pass(end, branch.op->getResults(),
               arm->region->front().back().getOperands());
        merge(ends, std::move(end));
      }
    }
    return ends;
  }

  Worlds visitLoop(const Item &loop, const World &world) {
    if (loop.trips == 0)
      return {world};
    if (loop.trips == 1)
      return visit(*loop.scopes[0], {world});
    std::deque<Summary> &all = summaries[&loop];
    auto summary = llvm::find_if(
        all, [&](const Summary &each) { return each.entry.isLike(world); });
    Summary &known =
        summary == all.end() ? all.emplace_back(Summary{world}) : *summary;
    for (bool grew = merge(known.headers, world); std::exchange(grew, false);) {
      Worlds ends = visit(*loop.scopes[0], known.headers);
      for (const World &end : ends)
        merge(known.exits, end);
      if (loop.kind == Item::While)
        ends = visit(*loop.scopes[1], std::move(ends));
      for (World &end : ends) {
        end.state.repeat(loop);
        grew |= merge(known.headers, std::move(end));
      }
    }
    Worlds exits = known.exits;
    if (loop.kind == Item::For && !loop.trips)
      merge(exits, world);
    return exits;
  }

  /// Loops in loops are entered in the same few ways over and over, once what
  /// they do not depend on is set aside.
  Worlds visitCountedLoop(const Item &loop, const World &world) {
    auto [found, isNew] = inputs.try_emplace(&loop);
    if (isNew)
      loop.op->walk([&, &values = found->second](Operation *op) {
        for (Value value : op->getOperands())
          if (steering.matters(value, 0) && !constantOf(value) &&
              !loop.op->isAncestor(value.getParentBlock()->getParentOp()))
            values.insert(value);
      });
    World entry = {world.state, {}};
    for (Value value : found->second)
      entry.assign(value, {world.evaluate(value)});

    std::deque<Summary> &all = summaries[&loop];
    auto summary = llvm::find_if(all, [&](const Summary &each) {
      return each.entry.known == entry.known && each.entry.state == entry.state;
    });
    Worlds exits =
        summary != all.end()
            ? summary->exits
            : all.emplace_back(
                     Summary{entry, {}, visitEachIteration(loop, entry)})
                  .exits;
    for (World &exit : exits) {
      World outside = world;
      for (auto [name, number] : exit.known)
        if (!llvm::is_contained(entry.known, std::pair(name, number)))
          outside.assign(name, {number});
      exit.known = std::move(outside.known);
    }
    return exits;
  }

  Worlds visitEachIteration(const Item &item, World world) {
    auto loop = cast<scf::ForOp>(item.op);
    int64_t low = world.choose(loop.getLowerBound(), 0);
    int64_t step = std::max<int64_t>(world.choose(loop.getStep(), 1), 1);
    pass(world, loop.getRegionIterArgs(), loop.getInitArgs());
    // Unsigned, so that wild bounds wrap.
    auto indexAt = [&](uint64_t iteration) {
      return static_cast<int64_t>(low + iteration * step);
    };
    std::optional<int64_t> high = world.evaluate(loop.getUpperBound());
    auto period = static_cast<uint64_t>(steering.period(item));
    uint64_t enough = period + 3;

    Worlds exits;
    for (uint64_t guess = 0; guess < (high ? 1 : enough); ++guess) {
      Worlds worlds = {world};
      int64_t end = worlds[0].choose(loop.getUpperBound(), indexAt(guess));
      uint64_t trips =
          end <= low ? 0 : (static_cast<uint64_t>(end) - low - 1) / step + 1;
      for (uint64_t i = 0; i < trips && !worlds.empty(); ++i) {
        // The iterations in the middle are all alike.
        if (i == enough && trips - i > enough)
          i += (trips - i - period - 1) / period * period;
        for (World &each : worlds)
          each.assign(loop.getInductionVar(), {indexAt(i)});
        worlds = visit(*item.scopes[0], std::move(worlds));
        for (World &each : worlds) {
          pass(each, loop.getRegionIterArgs(), loop.getYieldedValues());
          if (i + 1 < trips)
            each.state.repeat(item);
        }
      }
      for (World &each : worlds) {
        pass(each, loop.getResults(), loop.getRegionIterArgs());
        each.assign(loop.getBody()->getArguments(),
                    SmallVector<std::optional<int64_t>>(
                        loop.getBody()->getNumArguments()));
        merge(exits, std::move(each));
      }
    }
    return exits;
  }

  const PipeProgram &program;
  Steering steering;
  /// If there is one, races go here and are not reported.
  std::optional<Coverage> coverage;
  FlagSet ignored;
  bool overlapping = false;
  llvm::MapVector<std::pair<Operation *, int>, Fault> faults;
  /// By key, the op that set each flag last.
  DenseMap<unsigned, std::pair<Operation *, pto::Flag>> setters;
  std::map<const Item *, std::deque<Summary>> summaries;
  /// The steering values that each counted loop takes from outside.
  std::map<const Item *, llvm::SetVector<Value>> inputs;
  int64_t steps = 0;
  bool gaveUp = false;
};

} // namespace

std::vector<Fault> findFaults(const PipeProgram &program) {
  return Checker(program).run();
}

Coverage findCoverage(const PipeProgram &program, const FlagSet &ignored,
                      bool overlapping) {
  return Checker(program).cover(ignored, overlapping);
}

FlagSet possibleFlags(pto::FlagOpInterface op) {
  auto value = dyn_cast<Value>(op.getEvent());
  IndexRange ids = value ? indicesOfKernel().range(value)
                         : IndexRange::exactly(*constantOf(op.getEvent()));
  FlagSet flags;
  for (int id = 0; id < hw::kEventIds; ++id)
    flags[keyOf({op.getSrcPipe(), op.getDstPipe(), id})] =
        ids.low <= id && id <= ids.high;
  return flags;
}

} // namespace tilewright::sync
