//===- Reports.cpp - Errors for faulty synchronisation --------------------===//

#include "Reports.h"

namespace tilewright {
namespace {

using sync::Fault;

void noteEarlierAccess(InFlightDiagnostic &diagnostic, const Fault &fault) {
  diagnostic.attachNote(fault.other->getLoc())
      << "'" << fault.other->getName()
      << (fault.earlier->writes ? "' writes" : "' reads") << " it here";
}

void describeRace(InFlightDiagnostic &diagnostic, const Fault &race) {
  const sync::Claim &earlier = *race.earlier, &later = *race.later;
  diagnostic << "'" << race.op->getName() << "' on "
             << stringifyEnum(later.item->first)
             << (later.writes ? " may write " : " may read ");
  if (later.space)
    diagnostic << "byte " << (earlier.bytes & later.bytes).hull().begin
               << " of " << StringRef(hw::spaceName(*later.space));
  else
    diagnostic << "global memory";
  diagnostic << " without waiting for an earlier "
             << (earlier.writes ? "write" : "read") << " on "
             << stringifyEnum(earlier.item->last);
  noteEarlierAccess(diagnostic, race);
}

void describeStaleLine(InFlightDiagnostic &diagnostic, const Fault &fault) {
  diagnostic << "'" << fault.op->getName()
             << (fault.later->writes ? "' may write" : "' may read")
             << " global memory ";
  if (fault.later->route == sync::Route::Cache)
    diagnostic << "through a line of the data cache that is older than a "
                  "transfer; it needs a 'pto.cmo.cacheinvalid' once that has "
                  "ended";
  else
    diagnostic << "while a scalar store is still in the data cache; it needs "
                  "a 'pto.cmo.cacheinvalid' and then a 'pto.fence.barrier_all'";
  noteEarlierAccess(diagnostic, fault);
}

} // namespace

void reportFault(const Fault &fault, bool isCertain) {
  StringRef paths = isCertain ? "on every path, " : "on some path, ";
  InFlightDiagnostic error = emitError(fault.op->getLoc());
  std::string flag = "event " + std::to_string(fault.flag.id) + " from " +
                     stringifyEnum(fault.flag.from).str() + " to " +
                     stringifyEnum(fault.flag.to).str();
  switch (fault.kind) {
  case Fault::Race:
    error << "race: ";
    return describeRace(error, fault);
  case Fault::Stale:
    error << "stale cache: ";
    return describeStaleLine(error, fault);
  case Fault::NeverSet:
    error << "deadlock: " << paths << flag << " has not been set";
    break;
  case Fault::SetTwice:
    error << "flag set twice: " << paths << flag << " has not been waited for";
    break;
  case Fault::LeftSet:
    error << "flag left set: " << paths << "nothing waits for " << flag;
    break;
  case Fault::Clash:
    error << "flag clash: '" << fault.op->getName() << "' uses " << flag
          << " itself, but it may be set";
    break;
  case Fault::Undecided:
    error << "cannot check from here on: "
          << (isa<pto::FlagOpInterface>(fault.op)
                  ? "the event does not follow from constants and loop counters"
                  : "there are too many paths")
          << "; pto-run --check-sync checks one run";
    break;
  }
  if (fault.other)
    error.attachNote(fault.other->getLoc()) << "set here";
}

LogicalResult reportCoreRaces(ArrayRef<sync::CorePair> pairs) {
  bool found = false;
  for (const sync::CorePair &pair : pairs) {
    std::optional<sync::CoreRace> race = sync::findCoreRace(pair);
    if (!race)
      continue;
    found = true;
    auto [first, second] = *race;
    InFlightDiagnostic error =
        emitError(second.op->getLoc(), "race between cores: '")
        << second.op->getName() << "' on the " << stringifyEnum(second.core)
        << " core " << (second.writes ? "writes" : "reads")
        << " global memory that the " << stringifyEnum(first.core) << " core "
        << (first.writes ? "writes" : "reads")
        << ", and nothing orders the two; a flag orders only one core, so put "
           "a FIFO's push and pop, a signal or a 'pto.syncall' between them";
    error.attachNote(first.op->getLoc())
        << "'" << first.op->getName() << (first.writes ? "' writes" : "' reads")
        << " it here";
  }
  return failure(found);
}

} // namespace tilewright
