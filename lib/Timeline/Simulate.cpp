//===- Simulate.cpp - How long a schedule takes under a plan --------------===//

#include "tilewright/Timeline/Simulate.h"

#include <algorithm>
#include <cmath>

namespace tilewright::timeline {
namespace {

constexpr unsigned kNone = ~0U;

/// The end of an op, and the bytes through which another may wait for it.
struct Finish {
  int64_t time = 0;
  unsigned op = kNone, bytes = kNone;

  void raiseTo(const Finish &other) {
    if (other.time > time)
      *this = other;
  }
};

/// Addresses that no op tells apart.
struct Cell {
  Finish write, any;
};

/// Why an op started no sooner.
struct Cause {
  Finish after;
  /// The op's own bytes that it waited for, and how long its pipe was idle.
  unsigned bytes = kNone;
  int64_t idle = 0;
};

using Clocks = std::array<Finish, hw::kNumPipes>;

/// How things stood when a sample began.
struct Sample {
  Clocks clocks;
  std::array<int64_t, hw::kNumPipes> busy;
  double skipped;
};

Finish latest(const Clocks &clocks) {
  return *std::ranges::max_element(clocks, {}, &Finish::time);
}

class Simulator {
public:
  Simulator(const Schedule &schedule, const Placement &placement)
      : schedule(schedule), causes(schedule.events().size()) {
    cutIntoCells(placement);
  }

  Timing run() {
    for (unsigned index = 0; const Event &event : schedule.events()) {
      if (event.kind == Event::Op)
        runOp(event, index);
      else if (event.kind == Event::BeginSample)
        samples.push_back({clocks, busy, skipped});
      else
        repeatSample(event.repeats);
      ++index;
    }
    constexpr int64_t kOpsPerStep = 8, kCellsPerStep = 128;
    return {latest(clocks).time + std::llround(skipped), findStalls(),
            std::ssize(ranges) / 2 + std::ssize(causes) / kOpsPerStep +
                cellsVisited / kCellsPerStep};
  }

private:
  void cutIntoCells(const Placement &placement) {
    struct Edge {
      std::pair<unsigned, int64_t> address;
      unsigned *cell;
    };
    std::vector<Edge> edges;
    ranges.resize(schedule.bytes().size());
    for (auto range = ranges.begin(); const Bytes &bytes : schedule.bytes()) {
      int64_t base = bytes.buffer ? placement[bytes.space][*bytes.buffer] : 0;
      edges.push_back({{bytes.space, base + bytes.begin}, &range->first});
      edges.push_back({{bytes.space, base + bytes.end}, &range->second});
      ++range;
    }
    std::ranges::sort(edges, {}, &Edge::address);
    unsigned count = 0;
    for (size_t i = 0; i < edges.size(); ++i) {
      count += i > 0 && edges[i].address != edges[i - 1].address;
      *edges[i].cell = count;
    }
    cells.resize(count);
  }

  std::span<Cell> cellsOf(Use use) {
    auto [begin, end] = ranges[use.bytes];
    cellsVisited += end - begin;
    return std::span(cells).subspan(begin, end - begin);
  }

  Finish &clock(hw::Pipe pipe) { return clocks[static_cast<unsigned>(pipe)]; }

  void runOp(const Event &op, unsigned index) {
    bool allPipes = op.pipe == hw::Pipe::All;
    Cause &cause = causes[index];
    cause.after = allPipes ? latest(clocks) : clock(op.pipe);
    cause.after.raiseTo(clock(hw::Pipe::S));
    int64_t ready = cause.after.time;
    for (Use use : schedule.uses(op))
      for (const Cell &cell : cellsOf(use))
        if (const Finish &other = use.writes ? cell.any : cell.write;
            other.time > cause.after.time)
          cause = {other, use.bytes, other.time - ready};

    Finish end = {cause.after.time + op.cycles, index};
    if (allPipes)
      clocks.fill(end);
    else
      clock(op.pipe) = end;
    busy[static_cast<unsigned>(allPipes ? hw::Pipe::S : op.pipe)] += op.cycles;
    for (Use use : schedule.uses(op)) {
      end.bytes = use.bytes;
      for (Cell &cell : cellsOf(use))
        if (use.writes)
          cell = {end, end};
        else
          cell.any.raiseTo(end);
    }
  }

  /// The iterations that are left out go at the pace of the loop's last pipe to
  /// finish, or of its busiest. The others may only be catching up. The delay
  /// is the same for everything, so the clocks need not hear of it.
  void repeatSample(double repeats) {
    const Sample &start = samples.back();
    int64_t before = 0, after = 0, work = 0;
    for (unsigned pipe = 0; pipe < hw::kNumPipes; ++pipe)
      if (busy[pipe] > start.busy[pipe]) {
        before = std::max(before, start.clocks[pipe].time);
        after = std::max(after, clocks[pipe].time);
        work = std::max(work, busy[pipe] - start.busy[pipe]);
      }
    double period = static_cast<double>(std::max(after - before, work)) +
                    (skipped - start.skipped);
    skipped = std::min(skipped + repeats * period, kForever);
    samples.pop_back();
  }

  std::vector<Stall> findStalls() const {
    std::map<std::array<unsigned, 3>, double> totals;
    for (unsigned op = latest(clocks).op; op != kNone;
         op = causes[op].after.op) {
      const Cause &cause = causes[op];
      if (cause.bytes == kNone)
        continue;
      const Bytes &own = schedule.bytes()[cause.bytes];
      const Bytes &other = schedule.bytes()[cause.after.bytes];
      if (!own.buffer || !other.buffer || own.buffer == other.buffer)
        continue;
      auto [first, second] = std::minmax(*own.buffer, *other.buffer);
      totals[{own.space, first, second}] +=
          static_cast<double>(cause.idle) * schedule.events()[op].repeats;
    }
    std::vector<Stall> stalls;
    stalls.reserve(totals.size());
    for (const auto &[key, cycles] : totals)
      stalls.push_back({key[0], key[1], key[2], cycles});
    std::ranges::stable_sort(stalls, std::greater(), &Stall::cycles);
    return stalls;
  }

  const Schedule &schedule;
  /// For each of the schedule's `bytes`, its first cell and the one after its
  /// last.
  std::vector<std::pair<unsigned, unsigned>> ranges;
  std::vector<Cell> cells;
  std::vector<Cause> causes;
  Clocks clocks = {};
  /// How long each pipe has worked.
  std::array<int64_t, hw::kNumPipes> busy = {};
  /// The time that the iterations left out so far would have taken.
  double skipped = 0;
  std::vector<Sample> samples;
  int64_t cellsVisited = 0;
};

} // namespace

Timing simulate(const Schedule &schedule, const Placement &placement) {
  return Simulator(schedule, placement).run();
}

} // namespace tilewright::timeline
