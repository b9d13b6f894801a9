//===- Explain.cpp - Says why a plan fails --------------------------------===//

#include "SpaceModel.h"
#include "tilewright/Planning/Spans.h"

#include <set>

namespace tilewright {
namespace {

using planning::Outcome;
using planning::SpacePlan;

constexpr size_t kMaxNotes = 8;
constexpr StringLiteral kNoHole =
    "failed to allocate local memory hole for reserve_buffer";

/// An error at the op's place that does not quote the op a second time.
InFlightDiagnostic errorAt(Operation *op) { return emitError(op->getLoc()); }

/// The buffers that are live at `tick`, largest first.
SmallVector<std::pair<int64_t, size_t>> liveAt(const SpaceModel &model,
                                               int64_t tick) {
  SmallVector<std::pair<int64_t, size_t>> live;
  for (auto [index, buffer] : llvm::enumerate(model.problem.exact.buffers))
    if (int64_t size = planning::sizeAt(buffer, tick))
      live.emplace_back(size, index);
  llvm::stable_sort(live, [](auto a, auto b) { return a.first > b.first; });
  return live;
}

SmallVector<std::pair<int64_t, size_t>> liveTilesAt(const SpaceModel &model,
                                                    int64_t tick) {
  auto tiles = liveAt(model, tick);
  llvm::erase_if(tiles,
                 [&](auto tile) { return model.isReserve(tile.second); });
  return tiles;
}

/// Whether a tile that is made outside a loop around `tick` holds data that
/// only a later trip may read.
bool isCarried(const SpaceModel &model, size_t index, int64_t tick) {
  auto isLiveAt = [&](int64_t time) {
    return planning::sizeAt(model.problem.exact.buffers[index], time) > 0;
  };
  return !model.source(index).isGiven() &&
         llvm::any_of(model.trace.loops(), [&](const TraceRange &loop) {
           int64_t top = tickDuring(loop.begin);
           return top <= tick && tick < tickDuring(loop.end) && isLiveAt(top) &&
                  !isLiveAt(top - 1) &&
                  !loop.loop->isAncestor(model.source(index).op);
         });
}

void noteLiveTiles(InFlightDiagnostic &error, const SpaceModel &model,
                   int64_t tick) {
  auto tiles = liveTilesAt(model, tick);
  for (auto [size, index] : ArrayRef(tiles).take_front(kMaxNotes))
    error.attachNote(model.source(index).op->getLoc())
        << "'" << model.nameOf(index) << "' (" << size
        << " bytes) is live there"
        << (isCarried(model, index, tick)
                ? ", since a trip of the loop may read what an earlier one "
                  "wrote; if none does, allocate it inside the loop"
                : "");
  if (tiles.size() > kMaxNotes)
    error.attachNote() << "and " << tiles.size() - kMaxNotes
                       << " smaller tiles";
}

void describeCapacity(InFlightDiagnostic &error, const SpaceModel &model) {
  int64_t capacity = model.problem.exact.capacity;
  error << std::max<int64_t>(capacity - model.reserved, 0)
        << " bytes are available";
  if (model.reserved)
    error << " (" << capacity << " less " << model.reserved << " reserved)";
}

/// Names the fewest bytes to take from one buffer. The suggestion has been
/// planned, and fits.
void noteSmallestChange(InFlightDiagnostic &error, const SpaceModel &model,
                        int64_t tick, int64_t missing, int64_t budget) {
  constexpr size_t kMaxTries = 16;
  std::set<std::tuple<int64_t, int64_t, size_t>> changes;
  for (auto [size, index] : liveAt(model, tick)) {
    int64_t unit =
        model.isReserve(index) ? 1 : model.source(index).allocation.alignment;
    for (int64_t cut = missing; cut < size; cut *= 2)
      changes.emplace(size - (size - cut) / unit * unit, size, index);
    if (size >= missing)
      changes.emplace(size, size, index);
  }
  size_t tries = 0;
  for (auto [cut, size, index] : changes) {
    if (++tries > kMaxTries)
      return;
    planning::SpaceProblem changed = model.problem;
    for (packing::Span &span : changed.exact.buffers[index].spans)
      span.size = std::min(span.size, size - cut);
    if (planSpace(changed, planning::Goal::Speed, budget / 64).outcome !=
        Outcome::Placed)
      continue;
    Diagnostic &note = error.attachNote(model.source(index).op->getLoc());
    note << "it would fit " << (cut < size ? "if " : "without ")
         << (model.isReserve(index) ? "reserve '" : "tile '")
         << model.nameOf(index) << "'";
    if (cut < size)
      note << " took " << size - cut << " bytes instead of " << size;
    return;
  }
}

bool explainGivenAddresses(const SpaceModel &model) {
  std::optional<size_t> furthest;
  int64_t end = model.problem.exact.capacity;
  for (auto [index, buffer] : llvm::enumerate(model.problem.exact.buffers))
    if (buffer.fixed && *buffer.fixed + buffer.size() > end) {
      furthest = index;
      end = *buffer.fixed + buffer.size();
    }
  if (!furthest)
    return false;
  const TraceBuffer &buffer = model.source(*furthest);
  InFlightDiagnostic error = errorAt(buffer.op);
  if (model.isReserve(*furthest))
    error << "'" << buffer.op->getName() << "' op " << kNoHole << ": ";
  error << model.name << " overflow: the given addresses need " << end
        << " bytes, but the capacity is " << model.problem.exact.capacity
        << " bytes";
  error.attachNote(buffer.op->getLoc())
      << "'" << model.nameOf(*furthest) << "' (" << buffer.allocation.size
      << " bytes at " << buffer.base << ") ends furthest";
  return true;
}

/// Blames the first automatic reserve with which nothing fits any more.
bool explainReserve(const SpaceModel &model, int64_t budget) {
  planning::SpaceProblem problem = model.problem;
  bool tooLarge = model.reserved > problem.exact.capacity;
  for (size_t index = model.owners.size(); index-- > 0;) {
    if (!model.isReserve(index) || problem.exact.buffers[index].fixed)
      continue;
    problem.exact.buffers[index].spans.clear();
    if (!tooLarge &&
        planSpace(problem, planning::Goal::Speed, budget / 8).outcome !=
            Outcome::Placed)
      continue;
    const TraceBuffer &reserve = model.source(index);
    InFlightDiagnostic error = errorAt(reserve.op);
    error << "'" << reserve.op->getName() << "' op " << kNoHole << " '"
          << model.nameOf(index) << "': ";
    if (tooLarge) {
      error << model.name << " overflow: the reserves need " << model.reserved
            << " bytes, but the capacity is " << problem.exact.capacity
            << " bytes";
      return true;
    }
    packing::Pressure pressure = planning::leastPressure(model.problem);
    error << "it needs " << reserve.allocation.size << " bytes of "
          << model.name << " on a " << reserve.allocation.alignment
          << "-byte boundary. The " << problem.exact.capacity - pressure.bytes
          << " bytes to spare are not enough for the gaps that alignment and "
             "given addresses leave, in any order";
    noteLiveTiles(error, model, pressure.time);
    noteSmallestChange(error, model, pressure.time, 32, budget);
    return true;
  }
  return false;
}

/// The tick of highest pressure among those of the hidden scratch.
packing::Pressure pressureAtScratch(const SpaceModel &model,
                                    const packing::Buffer &scratch) {
  std::vector<int64_t> pressures = model.pressures();
  packing::Pressure highest = {-1};
  for (const packing::Span &span : scratch.spans)
    for (int64_t tick = span.begin; tick < span.end; ++tick)
      if (pressures[tick] > highest.bytes)
        highest = {pressures[tick], tick};
  return highest;
}

} // namespace

void explainFailure(const SpaceModel &model, const SpacePlan &plan,
                    int64_t budget, AddNotes addNotes) {
  int64_t capacity = model.problem.exact.capacity;
  packing::Pressure pressure = planning::leastPressure(model.problem);
  bool overflows = pressure.bytes > capacity;
  if (explainGivenAddresses(model))
    return;
  const std::optional<packing::Buffer> &scratch = model.problem.transient;
  bool blamesScratch = scratch && plan.outcome == Outcome::Impossible &&
                       !overflows && model.lacksRoomForScratch(budget);
  if (blamesScratch)
    pressure = pressureAtScratch(model, *scratch);
  else if (plan.outcome == Outcome::Impossible &&
           (!overflows || model.reserved > capacity) &&
           explainReserve(model, budget))
    return;

  InFlightDiagnostic error = errorAt(model.opAt(pressure.time));
  error << model.name;
  if (plan.outcome == Outcome::BudgetSpent) {
    error << " may overflow: no placement within " << capacity
          << " bytes was found in " << budget
          << " steps, though there is one within " << plan.peak
          << ". Raise --plan-budget to search further";
  } else {
    error << " overflow: the tiles live here need "
          << pressure.bytes - model.reserved << " bytes, "
          << (overflows ? "but only " : "and ");
    describeCapacity(error, model);
    if (overflows)
      error << ", so " << pressure.bytes - capacity << " bytes are missing";
    else if (blamesScratch)
      error
          << ", but without a tmp this op overwrites a3's hidden scratch, the "
          << scratch->size() << " bytes from " << scratch->fixed.value_or(0)
          << ", and no placement keeps them clear of it";
    else
      error << ", but lifetimes, alignment and given addresses leave no "
               "placement; there is one within "
            << plan.peak << " bytes";
  }
  // PyPTO's summary of a failure is this first line alone.
  if (auto tiles = liveTilesAt(model, pressure.time); !tiles.empty())
    error << ". The largest tile is '" << model.nameOf(tiles[0].second) << "'";
  noteLiveTiles(error, model, pressure.time);
  if (addNotes && overflows)
    addNotes(error, model, pressure.time);
  int64_t room = capacity - (blamesScratch ? scratch->size() : 0);
  noteSmallestChange(error, model, pressure.time,
                     std::max<int64_t>(pressure.bytes - room, 32), budget);
}

LogicalResult checkGivenReserves(const SpaceModel &model) {
  const std::vector<packing::Buffer> &buffers = model.problem.exact.buffers;
  for (size_t reserve = 0; reserve < buffers.size(); ++reserve) {
    // Nothing writes into a reserve whose address nobody takes.
    if (!model.isReserve(reserve) || !buffers[reserve].fixed ||
        model.source(reserve).op->use_empty())
      continue;
    for (size_t index = 0; index < buffers.size(); ++index) {
      if (index == reserve || !buffers[index].fixed ||
          model.source(index).slots ||
          !model.source(index).extent().overlaps(
              model.source(reserve).extent()))
        continue;
      InFlightDiagnostic error = errorAt(model.source(index).op);
      error << "'" << model.nameOf(index) << "' overlaps reserve '"
            << model.nameOf(reserve) << "', whose bytes may be written at any "
            << "time; give it another address, or one made from the reserve's";
      error.attachNote(model.source(reserve).op->getLoc())
          << "the reserve is here";
      return error;
    }
  }
  return success();
}

} // namespace tilewright
