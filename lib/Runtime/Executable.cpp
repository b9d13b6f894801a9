//===- Executable.cpp - Runs a compiled program ---------------------------===//

#include "tilewright/Runtime/Executable.h"
#include "GpuGrid.h"
#include "Workspaces.h"
#include "tilewright/Runtime/Replay.h"
#include "tilewright/Target/CPU/Routine.h"

#include "llvm/ADT/BitVector.h"

namespace tilewright::runtime {
namespace {

/// With `takesLatest`, the last grid that is ready always runs next.
std::vector<size_t> orderOf(const Description &described, bool takesLatest) {
  std::vector<size_t> order;
  SmallVector<std::pair<size_t, ArrayRef<int64_t>>> grids;
  for (auto [position, step] : llvm::enumerate(described.steps))
    if (const auto *grid = std::get_if<Grid>(&step.action);
        takesLatest && grid && grid->after)
      grids.emplace_back(position, *grid->after);
    else
      order.push_back(position);
  llvm::BitVector hasRun(grids.size());
  auto isReady = [&](size_t grid) {
    return !hasRun[grid] &&
           llvm::all_of(grids[grid].second,
                        [&](int64_t earlier) { return hasRun.test(earlier); });
  };
  while (!hasRun.all()) {
    size_t next = grids.size() - 1;
    while (!isReady(next))
      --next;
    hasRun.set(next);
    order.push_back(grids[next].first);
  }
  return order;
}

} // namespace

/// A grid's code: one for the GPU, or one for each of its parts on the CPU.
struct Executable::Loaded {
  std::optional<GpuGrid> gpu;
  SmallVector<cpu::Routine, 1> cpu;
};

class Executable::Run {
public:
  Run(const Executable &executable, Frame &frame, Host &host,
      Recording *recording)
      : executable(executable), described(executable.described), frame(frame),
        host(host), recording(recording) {}
  Run(const Run &) = delete;
  ~Run() {
    for (auto [data, stream] : borrowed)
      cuda::attempt<"cuMemFreeAsync">(data, stream);
  }

  void takeSteps() {
    for (size_t next : executable.order) {
      position = next;
      const Step &step = described.steps[position];
      std::visit([&](const auto &action) { take(action); }, step.action);
      // What is dead depends on the order.
      if (const auto *grid = std::get_if<Grid>(&step.action);
          !grid || !grid->after)
        for (Slot slot : step.dead)
          host.release(slot);
    }
    // Whatever is captured next waits for every grid.
    if (!nodes.empty())
      cuda::Capture::continueFrom(streams[0].second, nodes);
  }

private:
  void take(const Allocate &step) {
    frame.cells[step.slot].data = *host.allocate(position, step.slot, frame);
  }
  void take(const Callback &) { host.call(position, frame); }
  void take(const Requirement &step) {
    if (frame.sizes[step.a] != frame.sizes[step.b])
      throw Error("two sizes must be equal, but are " +
                  std::to_string(frame.sizes[step.a]) + " and " +
                  std::to_string(frame.sizes[step.b]));
  }
  void take(const Workspace &step);
  void take(const Grid &step);

  std::byte *borrow(const Workspace &step);
  void runOnCPU(const Grid::Part &part, const cpu::Routine &kernel);
  Handle streamOf(int gpu) {
    for (auto [ordinal, stream] : streams)
      if (ordinal == gpu)
        return stream;
    return streams.emplace_back(gpu, host.stream(gpu)).second;
  }

  const Executable &executable;
  const Description &described;
  Frame &frame;
  Host &host;
  Recording *recording;
  size_t position = 0;
  SmallVector<std::pair<int, Handle>, 1> streams;
  /// From the driver's pool, each in a stream.
  SmallVector<std::pair<std::byte *, Handle>, 2> borrowed;
  /// The workspaces of grids that run on the CPU, which start as zeros.
  std::vector<std::vector<std::byte>> onHost;
  /// Of each grid so far, if they are being captured in their own order.
  SmallVector<Handle> nodes;
};

std::byte *Executable::Run::borrow(const Workspace &step) {
  size_t next = position;
  while (!executable.grids[next])
    ++next;
  int64_t bytes = frame.sizes[described.slots[step.slot].bytes];
  if (!executable.grids[next]->gpu)
    return onHost.emplace_back(bytes).data();
  const GpuGrid &user = *executable.grids[next]->gpu;
  Handle stream = streamOf(user.gpu);
  cuda::ContextScope scope(user.context);
  std::byte *data =
      keptWorkspace(user.context, stream, bytes, step.holdsCounters);
  if (data || !bytes)
    return data;
  cuda::call<"cuMemAllocAsync">(&data, bytes, stream);
  borrowed.emplace_back(data, stream);
  if (step.holdsCounters)
    cuda::call<"cuMemsetD8Async">(data, uint8_t(0), bytes, stream);
  return data;
}

void Executable::Run::take(const Workspace &step) {
  std::optional<std::byte *> given = host.allocate(position, step.slot, frame);
  std::byte *data = given ? *given : borrow(step);
  for (auto [slot, offset] : step.temporaries)
    frame.cells[slot].data = data + frame.sizes[offset];
}

void Executable::Run::runOnCPU(const Grid::Part &part,
                               const cpu::Routine &kernel) {
  int64_t blocks = frame.sizes[part.blocks], total = 0;
  SmallVector<exec::Argument> arguments;
  for (Slot slot : part.arguments) {
    int64_t bytes = frame.sizes[described.slots[slot].bytes];
    arguments.push_back(
        {frame.cells[slot].scalar, frame.cells[slot].data, bytes, {}});
    total += bytes;
  }
  if (blocks <= 0)
    return;
  std::optional<cpu::Fault> fault;
  host.runOnCPU(position, total,
                [&](int64_t threads, function_ref<bool()> isInterrupted) {
                  fault = kernel.run(blocks, threads, arguments, isInterrupted);
                });
  if (fault)
    throw Error(executable.explain(fault->op, fault->message));
}

void Executable::Run::take(const Grid &step) {
  const Loaded &loaded = *executable.grids[position];
  for (size_t count = loaded.cpu.size(); size_t n : llvm::seq(count)) {
    size_t part = executable.isChecked ? count - 1 - n : n;
    runOnCPU(step.parts[part], loaded.cpu[part]);
  }
  if (!loaded.gpu)
    return;
  const GpuGrid &grid = *loaded.gpu;
  GridValues values = grid.valuesIn(frame);
  if (values.blocks <= 0)
    return;
  Handle stream = streamOf(grid.gpu);
  // Only a CUDA graph can let independent grids overlap. One that waits for a
  // single other may start during its tail.
  bool isInOwnOrder = recording && step.after;
  if (isInOwnOrder)
    cuda::Capture::continueFrom(
        stream, llvm::map_to_vector(*step.after, [&](int64_t earlier) {
          return nodes[earlier];
        }));
  grid.launch(values, stream,
              !step.after || (isInOwnOrder && step.after->size() == 1));
  if (!recording)
    return;
  cuda::ContextScope scope(grid.context);
  std::optional<cuda::Capture> capture = cuda::Capture::of(stream);
  if (!capture)
    throw Error("a run can be recorded only while its stream is captured");
  recording->add(grid, capture->tips.back(), values);
  if (isInOwnOrder)
    nodes.push_back(capture->tips.back());
}

Executable::Executable(tile::ProgramOp program, bool isChecked, Explain explain)
    : described(program), explain(std::move(explain)),
      order(orderOf(described, isChecked)), isChecked(isChecked) {}
Executable::~Executable() = default;

FailureOr<std::unique_ptr<Executable>>
Executable::create(tile::ProgramOp program, bool isChecked, Explain explain) {
  std::unique_ptr<Executable> made(
      new Executable(program, isChecked, std::move(explain)));
  DenseMap<Operation *, cpu::Routine> translated;
  for (const Step &step : made->described.steps) {
    const auto *grid = std::get_if<Grid>(&step.action);
    std::unique_ptr<Loaded> &loaded = made->grids.emplace_back();
    if (!grid)
      continue;
    loaded = std::make_unique<Loaded>();
    if (isa<tile::CodeOp>(grid->parts[0].kernel)) {
      loaded->gpu.emplace(*grid, made->described);
      continue;
    }
    for (const Grid::Part &part : grid->parts) {
      if (!translated.contains(part.kernel)) {
        FailureOr<cpu::Routine> kernel =
            cpu::Routine::translate(cast<func::FuncOp>(part.kernel), isChecked);
        if (failed(kernel))
          return failure();
        translated.try_emplace(part.kernel, *kernel);
      }
      loaded->cpu.push_back(translated.at(part.kernel));
    }
  }
  return made;
}

void Executable::load() const {
  std::call_once(isLoaded, [&] {
    for (const std::unique_ptr<Loaded> &grid : grids)
      if (grid && grid->gpu)
        grid->gpu->load();
  });
}

void Executable::evaluate(Frame &frame) const {
  frame.sizes.resize_for_overwrite(described.formulas.size());
  for (auto [size, formula] : llvm::zip(frame.sizes, described.formulas))
    size = formula.kind == Formula::Constant ? formula.a
           : formula.kind == Formula::Argument
               ? frame.cells[formula.a].scalar.integer
               : formula.apply(frame.sizes[formula.a], frame.sizes[formula.b]);
}

void Executable::run(Frame &frame, Host &host, Recording *recording) const {
  load();
  Run(*this, frame, host, recording).takeSteps();
}

} // namespace tilewright::runtime
