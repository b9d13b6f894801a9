//===- PlanWorkspace.cpp - Places a program's temporaries -----------------===//

#include "Ancestors.h"
#include "LargeCalls.h"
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

constexpr int64_t kAlignment = ProgramOp::kAlignment;
constexpr int64_t kBudget = 100'000;
/// PyTorch's allocator takes memory in blocks of 20 MB, for smaller tensors.
constexpr int64_t kLeastSplitBytes = 16 << 20;

/// A grid that has not been ordered waits for all earlier ones.
Ancestors findAncestors(ArrayRef<Operation *> grids) {
  Ancestors ancestors(grids.size());
  for (auto [position, grid] : llvm::enumerate(grids))
    if (std::optional<ArrayRef<int64_t>> after = afterOf(grid))
      for (int64_t earlier : *after)
        ancestors.addWait(position, earlier);
    else if (position > 0)
      ancestors.addWait(position, position - 1);
  return ancestors;
}

void supplyScratch(ProgramOp program, const Regions &regions) {
  uint64_t allocation = 0;
  for (BufferOp buffer : program.getOps<BufferOp>())
    allocation = std::max(allocation, buffer.getAllocation());
  auto builder = OpBuilder::atBlockBegin(program.getBody());
  for (LaunchOp launch : launchesOf(program)) {
    func::FuncOp kernel = regions.kernelOf(launch);
    int64_t parts = Config::of(kernel).parts;
    launch.setBlocks(launch.getBlocks() * parts);
    std::optional<AffineMap> count = launch.getCount();
    auto mapOf = [&](ArrayRef<AffineExpr> results) {
      return AffineMap::get(0, count->getNumSymbols(), results,
                            builder.getContext());
    };
    if (count)
      launch.setCount(count = mapOf(count->getResult(0) * parts));
    for (Value parameter :
         kernel.getArguments().drop_front(launch.getNumOperands())) {
      Role role = Role::of(parameter);
      auto type = cast<PtrType>(parameter.getType());
      auto scratch = BufferOp::create(
          builder, launch.getLoc(), type, 0, static_cast<int64_t>(++allocation),
          0, role.scratch * static_cast<int64_t>(launch.getBlocks()), true);
      scratch.setCounter(role.counter);
      scratch.setPlace(launch.getPlace());
      if (count) {
        int64_t width =
            llvm::divideCeil(type.getElementType().getIntOrFloatBitWidth(), 8);
        scratch.setLayout(mapOf({count->getResult(0) * (role.scratch / width),
                                 builder.getAffineConstantExpr(1),
                                 builder.getAffineConstantExpr(0)}));
      }
      launch.getArgumentsMutable().append(scratch.getResult());
    }
  }
}

/// The buffers of one temporary allocation, and the steps that use them.
struct Temporary {
  SmallVector<BufferOp> buffers;
  llvm::BitVector users;
  int64_t bytes = 0;
};

/// Those that some kernel uses. The others get no bytes.
SmallVector<Temporary, 0> findTemporaries(ProgramOp program,
                                          const Regions &regions) {
  SmallVector<Operation *> grids = gridsOf(program);
  llvm::MapVector<uint64_t, Temporary> all;
  DenseSet<Operation *> used;
  for (auto [position, grid] : llvm::enumerate(grids))
    for (LaunchOp launch : launchesOf(grid))
      for (auto [parameter, argument] :
           llvm::zip(regions.kernelOf(launch).getArguments(),
                     launch.getArguments())) {
        auto buffer = argument.getDefiningOp<BufferOp>();
        if (!buffer || !buffer.getTemporary() || parameter.use_empty())
          continue;
        Temporary &temporary = all[buffer.getAllocation()];
        if (used.insert(buffer).second)
          temporary.buffers.push_back(buffer);
        temporary.users.resize(grids.size());
        temporary.users.set(position);
        temporary.bytes = std::max<int64_t>(
            temporary.bytes,
            static_cast<int64_t>(buffer.getOffset() + buffer.getBytes()));
      }
  for (BufferOp buffer : program.getOps<BufferOp>())
    if (buffer.getTemporary() && !used.contains(buffer)) {
      buffer.setOffset(0);
      buffer.setBytes(0);
      buffer.removeLayoutAttr();
    }
  return llvm::to_vector_of<Temporary, 0>(llvm::make_second_range(all));
}

bool varies(const Temporary &temporary) {
  std::optional<AffineMap> layout = BufferOp(temporary.buffers[0]).getLayout();
  return layout && !layout->isConstant();
}

/// The packing was made for the sizes' bounds. At any other sizes, it is right
/// as long as each temporary stays above those that it was above and meets in
/// time. So this lists them, and puts them first.
void stack(ArrayRef<Temporary> temporaries, const packing::Problem &problem,
           ArrayRef<int64_t> offsets) {
  auto order = llvm::to_vector(llvm::seq(temporaries.size()));
  llvm::stable_sort(
      order, [&](size_t a, size_t b) { return offsets[a] < offsets[b]; });
  Operation *last = nullptr;
  for (auto [rank, upper] : llvm::enumerate(order)) {
    SmallVector<int64_t> above;
    const packing::Span &own = problem.buffers[upper].spans[0];
    for (size_t lower : ArrayRef(order).take_front(rank))
      if (const packing::Span &other = problem.buffers[lower].spans[0];
          own.begin < other.end && other.begin < own.end)
        above.push_back(static_cast<int64_t>(
            BufferOp(temporaries[lower].buffers[0]).getAllocation()));
    BufferOp buffer = temporaries[upper].buffers[0];
    buffer.setAbove(above);
    if (last)
      buffer->moveAfter(last);
    else
      buffer->moveBefore(&buffer->getBlock()->front());
    last = buffer;
  }
}

/// The temporaries that share one allocation, and where they would lie in it.
struct Workspace {
  SmallVector<Temporary, 0> temporaries;
  packing::Problem problem = {{}, packing::kMaxBytes};
  packing::Solution solution = {};

  LogicalResult pack(const Ancestors &ancestors);
  /// Writes the places into the buffers. `number` tells it from the others.
  void place(int64_t number) const;
  int64_t bytes() const { return solution.peak; }
  bool holdsCounters() const {
    return BufferOp(temporaries[0].buffers[0]).getCounter();
  }
};

LogicalResult Workspace::pack(const Ancestors &ancestors) {
  bool isVarying = llvm::any_of(temporaries, varies);
  // Bounds may be far above any size that could run.
  int64_t most = packing::kMaxBytes / (isVarying ? std::ssize(temporaries) : 1);
  for (const Temporary &temporary : temporaries) {
    BufferOp buffer = temporary.buffers[0];
    if (isVarying && (temporary.buffers.size() > 1 || buffer.getOffset()))
      return buffer.emitError("a temporary cannot be sliced if sizes vary");
    if (!isVarying && temporary.bytes > most)
      return buffer.emitError("a temporary is too large");
    // It lives until every grid that is left waits for all its users. A
    // counter must stay zero, and so shares nothing.
    size_t end = temporary.users.size();
    while (!buffer.getCounter() && !temporary.users.test(ancestors.of(end - 1)))
      --end;
    problem.buffers.push_back(
        {{{buffer.getCounter() ? 0 : temporary.users.find_first(),
           static_cast<int64_t>(end),
           std::clamp<int64_t>(temporary.bytes, 1,
                               isVarying ? most - kAlignment : most)}},
         kAlignment,
         std::nullopt});
  }
  solution = packing::minimize(problem, kBudget);
  if (solution.outcome != packing::Outcome::Placed ||
      packing::check(problem, solution.offsets))
    return temporaries[0].buffers[0]->getParentOp()->emitError(
        "the temporaries cannot be placed");
  return success();
}

void Workspace::place(int64_t number) const {
  if (llvm::any_of(temporaries, varies))
    stack(temporaries, problem, solution.offsets);
  for (auto [temporary, offset] : llvm::zip(temporaries, solution.offsets))
    for (BufferOp buffer : temporary.buffers) {
      buffer.setOffset(buffer.getOffset() + offset);
      if (number)
        buffer.setWorkspace(number);
    }
}

/// A call with large tensors of its own is where a program needs the most
/// memory. So the temporaries between two such calls get a workspace apart,
/// which the host has back by then. Those that live through one are in the
/// first. If they are most of the bytes, nothing is gained, and it stays whole.
/// So do counters, which must stay zero.
FailureOr<std::vector<Workspace>> split(Workspace whole, ProgramOp program,
                                        const Ancestors &ancestors) {
  if (whole.holdsCounters() || whole.bytes() < kLeastSplitBytes)
    return std::vector{std::move(whole)};
  SmallVector<int64_t> counts = countLargeCalls(program, whole.bytes());
  if (counts.front() == counts.back())
    return std::vector{std::move(whole)};
  std::vector<Workspace> parts(counts.back() + 2);
  for (const Temporary &temporary : whole.temporaries) {
    int64_t first = counts[temporary.users.find_first()];
    bool lasts = first != counts[temporary.users.find_last()];
    parts[lasts ? 0 : first + 1].temporaries.push_back(temporary);
  }
  for (Workspace &part : parts) {
    if (!part.temporaries.empty() && failed(part.pack(ancestors)))
      return failure();
    if (parts[0].bytes() > whole.bytes() / 2)
      return std::vector{std::move(whole)};
  }
  return parts;
}

LogicalResult plan(ProgramOp program, const Regions &regions) {
  supplyScratch(program, regions);
  Ancestors ancestors = findAncestors(gridsOf(program));
  llvm::MapVector<std::pair<StringRef, unsigned>, Workspace> wholes;
  for (Temporary &temporary : findTemporaries(program, regions)) {
    BufferOp first = temporary.buffers[0];
    wholes[{first.getPlace(), first.getCounter()}].temporaries.push_back(
        std::move(temporary));
  }
  int64_t bytes = 0, counters = 0;
  for (Workspace &whole : llvm::make_second_range(wholes)) {
    if (failed(whole.pack(ancestors)))
      return failure();
    int64_t &total = whole.holdsCounters() ? counters : bytes;
    FailureOr<std::vector<Workspace>> parts =
        split(std::move(whole), program, ancestors);
    if (failed(parts))
      return failure();
    int64_t most = 0;
    for (auto [number, part] : llvm::enumerate(*parts)) {
      part.place(static_cast<int64_t>(number));
      most = std::max(most, number ? part.bytes() : 0);
    }
    total += parts->front().bytes() + most;
  }
  program.setWorkspace(bytes);
  program.setCounters(counters);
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
