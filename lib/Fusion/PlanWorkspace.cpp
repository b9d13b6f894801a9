//===- PlanWorkspace.cpp - Places a program's temporaries -----------------===//

#include "Ancestors.h"
#include "Regions.h"
#include "tilewright/Packing/Checker.h"
#include "tilewright/Packing/Solver.h"

#include "llvm/ADT/BitVector.h"
#include "llvm/ADT/MapVector.h"

namespace tilewright::fusion {
#define GEN_PASS_DEF_PLANWORKSPACE
#include "tilewright/Fusion/Passes.h.inc"

namespace {

using namespace tile;

/// That of `cudaMalloc`.
constexpr int64_t kAlignment = 256;
constexpr int64_t kBudget = 100'000;

Ancestors findAncestors(ArrayRef<Operation *> steps) {
  Ancestors ancestors(steps.size());
  for (auto [position, step] : llvm::enumerate(steps))
    if (auto after = step->getAttrOfType<DenseI64ArrayAttr>(kAfterAttrName))
      for (int64_t earlier : after.asArrayRef())
        if (static_cast<size_t>(earlier) < position)
          ancestors.addWait(position, earlier);
  return ancestors;
}

void supplyScratch(ProgramOp program, const Regions &regions) {
  uint64_t allocation = 0;
  for (BufferOp buffer : program.getOps<BufferOp>())
    allocation = std::max(allocation, buffer.getAllocation());
  auto builder = OpBuilder::atBlockBegin(program.getBody());
  for (LaunchOp launch : launchesOf(program)) {
    func::FuncOp kernel = regions.kernelOf(launch);
    launch.setBlocks(launch.getBlocks() * Config::of(kernel).parts);
    for (unsigned i = launch.getNumOperands(); i < kernel.getNumArguments();
         ++i) {
      Role role = Role::of(kernel.getArgument(i));
      launch.getArgumentsMutable().append(
          BufferOp::create(builder, launch.getLoc(),
                           kernel.getArgumentTypes()[i], 0, ++allocation, 0,
                           role.scratch * launch.getBlocks(), true,
                           role.counter)
              .getResult());
    }
  }
}

/// The buffers of one temporary allocation, and the steps that use them.
struct Temporary {
  SmallVector<BufferOp> buffers;
  llvm::BitVector users;
  int64_t bytes = 0;
};

llvm::MapVector<uint64_t, Temporary>
findTemporaries(ArrayRef<Operation *> steps, const Regions &regions) {
  llvm::MapVector<uint64_t, Temporary> all;
  for (auto [position, step] : llvm::enumerate(steps))
    for (LaunchOp launch : launchesOf(step))
      for (auto [parameter, argument] :
           llvm::zip(regions.kernelOf(launch).getArguments(),
                     launch.getArguments())) {
        auto buffer = argument.getDefiningOp<BufferOp>();
        if (!buffer || !buffer.getTemporary() || parameter.use_empty())
          continue;
        Temporary &temporary = all[buffer.getAllocation()];
        if (!llvm::is_contained(temporary.buffers, buffer))
          temporary.buffers.push_back(buffer);
        temporary.users.resize(steps.size());
        temporary.users.set(position);
        temporary.bytes = std::max<int64_t>(
            temporary.bytes,
            static_cast<int64_t>(buffer.getOffset() + buffer.getBytes()));
      }
  return all;
}

LogicalResult plan(ProgramOp program, const Regions &regions) {
  supplyScratch(program, regions);
  SmallVector<Operation *> steps = stepsOf(program);
  Ancestors ancestors = findAncestors(steps);
  auto temporaries = findTemporaries(steps, regions).takeVector();
  auto counters = std::ranges::stable_partition(temporaries, [](auto &entry) {
    return !entry.second.buffers[0].getCounter();
  });

  packing::Problem problem = {{}, packing::kMaxBytes};
  for (auto &[allocation, temporary] :
       llvm::make_range(temporaries.begin(), counters.begin())) {
    if (temporary.bytes > packing::kMaxBytes)
      return temporary.buffers[0].emitError("a temporary is too large");
    // It lives until every step that is left waits for all its users.
    size_t end = steps.size();
    while (!temporary.users.test(ancestors.of(end - 1)))
      --end;
    problem.buffers.push_back(
        {{{temporary.users.find_first(), static_cast<int64_t>(end),
           std::max<int64_t>(temporary.bytes, 1)}},
         kAlignment,
         std::nullopt});
  }
  packing::Solution solution = packing::minimize(problem, kBudget);
  if (solution.outcome != packing::Outcome::Placed ||
      packing::check(problem, solution.offsets))
    return program.emitError("the temporaries cannot be placed");

  auto start = static_cast<int64_t>(llvm::alignTo(solution.peak, kAlignment)),
       end = start;
  for (auto &[allocation, counter] : counters)
    solution.offsets.push_back(std::exchange(end, end + counter.bytes));
  for (auto [entry, offset] : llvm::zip(temporaries, solution.offsets))
    for (BufferOp buffer : entry.second.buffers)
      buffer.setOffset(buffer.getOffset() + offset);
  program.setWorkspace(end);
  program.setCounters(end - start);
  return success();
}

struct PlanWorkspacePass : impl::PlanWorkspaceBase<PlanWorkspacePass> {
  void runOnOperation() override {
    Regions regions(getOperation());
    for (ProgramOp program : getOperation().getOps<ProgramOp>())
      if (failed(plan(program, regions)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace tilewright::fusion
