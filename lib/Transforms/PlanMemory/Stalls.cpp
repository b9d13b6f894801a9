//===- Stalls.cpp - A timeline's stalls, in words -------------------------===//

#include "Stalls.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <cmath>

namespace tilewright {
namespace {

using llvm::formatv;
using llvm::StringRef;
using timeline::Cause;
using Stall = TimelineReport::Stall;

constexpr size_t kMaxAdvice = 4;
/// Stalls that take less than this share of the time are not worth mending.
constexpr double kLeastShare = 0.02;

std::string nameOf(const FunctionReport &function, std::optional<BufferId> id) {
  return id ? "'" + function.buffer(*id).name + "'" : "a tile";
}

std::string remedyForReuse(const FunctionReport &function, const Stall &stall) {
  if (!stall.buffer)
    return "Another slot for it would help.";
  const SpaceReport &space = function.spaces[stall.buffer->space];
  const BufferReport &buffer = function.buffer(*stall.buffer);
  if (buffer.isFixed)
    return "Its address is given: with --replan, or with no addr, the planner "
           "could give it another slot.";
  int64_t spare = space.capacity - space.peak;
  if (spare < buffer.size)
    return formatv("Another slot would take {0:N} bytes of {1}, and {2:N} are "
                   "free: smaller tiles or reserves would help.",
                   buffer.size, space.name, spare);
  return formatv(
      "{0} has room for another slot. The planner adds one under "
      "--plan-goal=speed, in a function without flags of its own, if no trip "
      "of the loop reads what an earlier one wrote and the event ids suffice.",
      space.name);
}

std::string remedyFor(const FunctionReport &function, const Stall &stall) {
  switch (stall.cause) {
  case Cause::Data:
    return "No plan can change that. Smaller tiles would shorten the wait, and "
           "independent work would fill it.";
  case Cause::Reuse:
    return remedyForReuse(function, stall);
  case Cause::Issue:
    return "Fewer reads and writes of single elements of tiles would help.";
  case Cause::Flag:
    break;
  }
  return "Fewer barriers, fewer tiles in flight between two pipes, or a higher "
         "--graph-sync-solver-event-id-max may help.";
}

} // namespace

StringRef pipeName(unsigned pipe) {
  constexpr std::array<StringRef, hw::kNumPipes> kNames = {
      "S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"};
  return kNames[pipe];
}

StringRef causeName(Cause cause) {
  constexpr std::array<StringRef, timeline::kNumCauses> kNames = {
      "data", "reuse", "issue", "flag"};
  return kNames[static_cast<unsigned>(cause)];
}

std::string describeOp(const TimelineReport::Op &op) {
  if (op.location.empty())
    return op.name;
  return formatv("{0} ({1})", op.name, llvm::sys::path::filename(op.location));
}

std::string describeStall(const FunctionReport &function, const Stall &stall) {
  if (!stall.blocker)
    return stall.cause == Cause::Issue
               ? "waits to be issued by the scalar pipe"
               : "waits for a flag or a barrier, longer than its data needs";
  std::string blocker = describeOp(function.timeline.ops[*stall.blocker]);
  std::string own = nameOf(function, stall.buffer),
              other = nameOf(function, stall.blockerBuffer);
  if (stall.cause == Cause::Data)
    return formatv("waits until {0} has written {1}", blocker, other);
  return formatv("waits until {0} has read {1}, whose bytes {2} reuses",
                 blocker, other, own == other ? "it" : own);
}

std::vector<Advice> advise(const FunctionReport &function) {
  const TimelineReport &timeline = function.timeline;
  struct Total {
    size_t op;
    const Stall *stall;
    double cycles = 0;
  };
  std::map<std::pair<size_t, Cause>, Total> byOp;
  for (const TimelineReport::Run &run : timeline.runs)
    for (const Stall &stall : run.stalls)
      if (run.isCritical)
        byOp.try_emplace({run.op, stall.cause}, Total{run.op, &stall})
            .first->second.cycles +=
            static_cast<double>(stall.cycles) * run.repeats;
  auto totals = llvm::to_vector(llvm::make_second_range(byOp));
  // Where a plan makes one pipe wait, the others then wait for its data.
  llvm::stable_sort(totals, [](const Total &a, const Total &b) {
    return std::pair(a.stall->cause != Cause::Data, a.cycles) >
           std::pair(b.stall->cause != Cause::Data, b.cycles);
  });

  const auto *busiest = llvm::max_element(timeline.busyCycles);
  double least = kLeastShare * static_cast<double>(timeline.cycles);
  auto slack = static_cast<double>(timeline.cycles - *busiest);
  std::vector<Advice> advice;
  for (const Total &total : totals)
    if (slack > 2 * least && total.cycles >= least &&
        advice.size() < kMaxAdvice &&
        (advice.empty() || total.stall->cause != Cause::Data))
      advice.push_back(
          {total.op, formatv("{0}, which costs up to {1:N} cycles. {2}",
                             describeStall(function, *total.stall),
                             std::llround(std::min(total.cycles, slack)),
                             remedyFor(function, *total.stall))});
  advice.push_back(
      {std::nullopt,
       formatv("Only less work on {0} can bring the time below {1:N} cycles.",
               pipeName(busiest - timeline.busyCycles.begin()), *busiest)});
  return advice;
}

} // namespace tilewright
