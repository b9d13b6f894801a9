//===- OwnFlags.cpp - Counts on the flags that a program has --------------===//

#include "tilewright/Sync/OwnFlags.h"
#include "tilewright/Support/Values.h"

namespace tilewright::sync {
namespace {

/// Pairs each set with the next op on its flag, if that is a wait in the same
/// scope. New links can then build on these, as on each other.
void pairFlags(PipeProgram &program, const FlagSet &ignored) {
  DenseMap<unsigned, const Item *> sets;
  for (const Item &item : program.items()) {
    auto op = dyn_cast<pto::FlagOpInterface>(item.op);
    std::optional<int64_t> id = op ? constantOf(op.getEvent()) : std::nullopt;
    if (item.kind == Item::Opaque || (op && (id < 0 || id >= hw::kEventIds))) {
      sets.clear();
      continue;
    }
    if (!op)
      continue;
    unsigned key =
        keyOf({op.getSrcPipe(), op.getDstPipe(), static_cast<int>(*id)});
    const Item *set = std::exchange(sets[key], op.sets() ? &item : nullptr);
    if (set && !op.sets() && set->parent == item.parent && !ignored[key])
      program.pair(*set, item);
  }
}

bool gaveUp(const Coverage &coverage) {
  return llvm::any_of(coverage.faults, [](const Fault &fault) {
    return fault.kind == Fault::Undecided &&
           !isa<pto::FlagOpInterface>(fault.op);
  });
}

/// The flags whose faults put their ordering in doubt. One that is only left
/// set at the end has ordered what it seemed to.
FlagSet doubtfulFlags(const Coverage &coverage) {
  FlagSet flags;
  for (const Fault &fault : coverage.faults)
    if (fault.kind == Fault::Undecided)
      flags |= possibleFlags(cast<pto::FlagOpInterface>(fault.op));
    else if (fault.kind != Fault::LeftSet)
      flags.set(keyOf(fault.flag));
  return flags;
}

std::optional<Fault> findCertainFault(const Coverage &coverage) {
  // An op whose event is not known might be the missing set or wait.
  if (llvm::is_contained(
          llvm::map_range(coverage.faults, std::mem_fn(&Fault::kind)),
          Fault::Undecided))
    return std::nullopt;
  for (const Fault &fault : coverage.faults)
    if ((fault.kind == Fault::NeverSet || fault.kind == Fault::SetTwice) &&
        !coverage.passed.contains(fault.op))
      return fault;
  return std::nullopt;
}

} // namespace

FlagSet flagsIn(Operation *root) {
  FlagSet flags;
  root->walk([&](pto::FlagOpInterface op) { flags |= possibleFlags(op); });
  return flags;
}

std::optional<Fault> creditOwnFlags(PipeProgram &program) {
  if (llvm::none_of(program.items(),
                    [](const Item &item) { return item.kind == Item::Flag; }))
    return std::nullopt;
  std::optional<Fault> certain;
  Coverage apart;
  FlagSet ignored, doubtful;
  do {
    ignored |= doubtful;
    apart = findCoverage(program, ignored, /*overlapping=*/false);
    if (gaveUp(apart))
      return certain;
    if (!certain)
      certain = findCertainFault(apart);
    doubtful = doubtfulFlags(apart);
  } while ((doubtful & ~ignored).any());

  Coverage overlapping;
  if (llvm::any_of(program.instances(), [](const Instance &instance) {
        return instance.claim->aliases;
      }))
    overlapping = findCoverage(program, ignored, /*overlapping=*/true);
  if (gaveUp(overlapping))
    return certain;
  for (const Item &item : program.items())
    for (const Claim &claim : program.claimsOf(item))
      program.narrow(claim, apart.hazards.lookup(&claim),
                     overlapping.hazards.lookup(&claim));
  pairFlags(program, ignored);
  return certain;
}

bool keepOnlyReuse(PipeProgram &program) {
  bool anyLeft = false;
  for (const Item &item : program.items())
    for (const Claim &claim : program.claimsOf(item)) {
      BitVector reuse(program.instances().size());
      for (unsigned bit : claim.conflicts->set_bits())
        reuse[bit] = claim.space &&
                     program.instances()[bit].claim->buffer != claim.buffer;
      anyLeft |= reuse.any();
      program.narrow(claim, std::move(reuse), {});
    }
  return anyLeft;
}

} // namespace tilewright::sync
