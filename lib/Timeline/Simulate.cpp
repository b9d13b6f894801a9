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
struct Delay {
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
      : schedule(schedule), delays(schedule.events().size()) {
    cutIntoCells(placement);
  }

  Timing run() {
    for (unsigned index = 0; const Event &event : schedule.events()) {
      if (runs && event.kind == Event::Op)
        recordOp(event, index);
      if (event.kind == Event::Op || event.kind == Event::Sync)
        runOp(event, index);
      else if (event.kind == Event::BeginSample)
        samples.push_back({clocks, busy, skipped});
      else
        repeatSample(event.repeats);
      ++index;
    }
    constexpr int64_t kOpsPerStep = 8, kCellsPerStep = 128;
    return {latest(clocks).time + std::llround(skipped), findStalls(),
            std::ssize(ranges) / 2 + std::ssize(delays) / kOpsPerStep +
                cellsVisited / kCellsPerStep};
  }

  std::vector<Run> record() {
    std::vector<Run> all;
    runs = &all;
    run();
    runs = nullptr;
    for (unsigned op = latest(clocks).op; op != kNone; op = delays[op].after.op)
      if (schedule.events()[op].kind == Event::Op)
        std::ranges::lower_bound(all, op, {}, &Run::event)->isCritical = true;
    return all;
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

  /// Before the op runs, gives each part of its wait to the first cause that
  /// lasts through it.
  void recordOp(const Event &op, unsigned index) {
    Delay data, reuse;
    for (Use use : schedule.uses(op))
      for (const Cell &cell : cellsOf(use)) {
        if (cell.write.time > data.after.time)
          data = {cell.write, use.bytes};
        if (use.writes && cell.any.time > reuse.after.time)
          reuse = {cell.any, use.bytes};
      }
    Run &run = runs->emplace_back(Run{index, workEnds[op.lane()]});
    auto waitUntil = [&](Cause cause, const Finish &other, unsigned bytes) {
      if (other.time <= run.start)
        return;
      run.waits.push_back(
          {cause, other.time - run.start, other.op, bytes, other.bytes});
      run.start = other.time;
    };
    waitUntil(Cause::Data, data.after, data.bytes);
    waitUntil(Cause::Reuse, reuse.after, reuse.bytes);
    waitUntil(Cause::Issue, {workEnds[0]}, kNone);
    waitUntil(Cause::Flag, readyOf(op), kNone);
    workEnds[op.lane()] = run.start + op.cycles;
  }

  /// When the op could start if it touched nothing.
  Finish readyOf(const Event &op) {
    Finish ready = op.pipe == hw::Pipe::All ? latest(clocks) : clock(op.pipe);
    ready.raiseTo(clock(hw::Pipe::S));
    return ready;
  }

  void runOp(const Event &op, unsigned index) {
    Delay &delay = delays[index];
    delay.after = readyOf(op);
    int64_t ready = delay.after.time;
    for (Use use : schedule.uses(op))
      for (const Cell &cell : cellsOf(use))
        if (const Finish &other = use.writes ? cell.any : cell.write;
            other.time > delay.after.time)
          delay = {other, use.bytes, other.time - ready};

    Finish end = {delay.after.time + op.cycles, index};
    if (op.pipe == hw::Pipe::All)
      clocks.fill(end);
    else
      clock(op.pipe) = end;
    busy[op.lane()] += op.cycles;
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
         op = delays[op].after.op) {
      const Delay &delay = delays[op];
      if (delay.bytes == kNone)
        continue;
      const Bytes &own = schedule.bytes()[delay.bytes];
      const Bytes &other = schedule.bytes()[delay.after.bytes];
      if (!own.buffer || !other.buffer || own.buffer == other.buffer)
        continue;
      auto [first, second] = std::minmax(*own.buffer, *other.buffer);
      totals[{own.space, first, second}] +=
          static_cast<double>(delay.idle) * schedule.events()[op].repeats;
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
  std::vector<Delay> delays;
  Clocks clocks = {};
  /// How long each pipe has worked.
  std::array<int64_t, hw::kNumPipes> busy = {};
  /// The time that the iterations left out so far would have taken.
  double skipped = 0;
  std::vector<Sample> samples;
  int64_t cellsVisited = 0;
  /// Only while recording: the runs, and when each pipe's last one ended.
  std::vector<Run> *runs = nullptr;
  std::array<int64_t, hw::kNumPipes> workEnds = {};
};

} // namespace

Timing simulate(const Schedule &schedule, const Placement &placement) {
  return Simulator(schedule, placement).run();
}

std::vector<Run> record(const Schedule &schedule, const Placement &placement) {
  return Simulator(schedule, placement).record();
}

} // namespace tilewright::timeline
