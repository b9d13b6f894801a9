//===- Executor.cpp - Runs the blocks of a launch -------------------------===//

#include "Core.h"
#include "tilewright/Executor/Rehearsal.h"

namespace tilewright::exec {
namespace {

/// This is more than any chip has cores, and so more than it can run at once.
constexpr int64_t kMaxBlocksAtOnce = 256;

LogicalResult reportDeadlock(const std::deque<Core> &cores) {
  std::optional<InFlightDiagnostic> deadlock;
  // Each block is likely to wait where the first does.
  DenseSet<Operation *> reported;
  int64_t firstBlock = 0;
  for (const Core &core : cores) {
    Operation *op = core.blockedAt();
    if (!op)
      continue;
    bool isNew = reported.insert(op).second;
    if (!deadlock) {
      firstBlock = core.id.block;
      deadlock.emplace(emitError(op->getLoc(), "deadlock: '")
                       << op->getName() << "' waits for ever (in block "
                       << firstBlock << ")");
    } else if (isNew || core.id.block == firstBlock) {
      deadlock->attachNote(op->getLoc()) << "another core waits here";
    }
  }
  return failure(deadlock.has_value());
}

/// Lets the cores of `count` blocks take turns, until none gets any further.
LogicalResult runBlocks(RunState state, int64_t first, int64_t count) {
  std::deque<BlockState> blocks;
  std::deque<Core> cores;
  for (int64_t index = first; index < first + count; ++index) {
    blocks.push_back({state, index});
    for (const Crew::Member &member : state.crew.members)
      cores.emplace_back(member, blocks.back());
  }
  for (int64_t before = -1;
       std::exchange(before, state.opsRun) != state.opsRun;)
    for (Core &core : cores)
      if (core.run() == Progress::Failed)
        return failure();
  return reportDeadlock(cores);
}

/// Whether the kernel writes each argument's bytes, through any argument.
SmallVector<bool> findWritten(const pto::Kernel &kernel,
                              const Addresses &addresses) {
  std::vector<Usage> usage = findUsage(kernel);
  SmallVector<bool> isWritten(usage.size());
  for (size_t i = 0; i < usage.size(); ++i)
    for (size_t j = 0; j < usage.size(); ++j)
      isWritten[i] |=
          usage[j].writes && addresses.of(i).overlaps(addresses.of(j));
  return isWritten;
}

LogicalResult run(const pto::Kernel &kernel, const Launch &launch,
                  const hw::Target &target, bool isRehearsal) {
  Crew crew(kernel);
  if (crew.spansBlocks && launch.blocks > kMaxBlocksAtOnce)
    return emitError(kernel.cores[0].function->getLoc(), "the blocks of '")
           << kernel.name << "' wait for each other, so all " << launch.blocks
           << " must run at once, but at most " << kMaxBlocksAtOnce << " can";
  Addresses addresses(launch.arguments);
  SmallVector<bool> isWritten;
  if (launch.checkSync)
    isWritten = findWritten(kernel, addresses);
  int64_t opsRun = 0, atOnce = crew.spansBlocks ? launch.blocks : 1;
  for (int64_t first = 0; first < launch.blocks; first += atOnce)
    if (failed(runBlocks(
            {launch, target, crew, addresses, isWritten, opsRun, isRehearsal},
            first, atOnce)))
      return failure();
  return success();
}

} // namespace

LogicalResult execute(const pto::Kernel &kernel, const Launch &launch,
                      const hw::Target &target) {
  return run(kernel, launch, target, /*isRehearsal=*/false);
}

LogicalResult rehearse(const pto::Kernel &kernel, const Launch &launch,
                       const hw::Target &target) {
  return run(kernel, launch, target, /*isRehearsal=*/true);
}

} // namespace tilewright::exec
