//===- ReportLanes.cpp - The pipes against time, on the page --------------===//

#include "Pages.h"
#include "Stalls.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Path.h"

#include <cmath>

namespace tilewright::pages {
namespace {

using llvm::formatv;
using Run = TimelineReport::Run;

constexpr double kLaneHeight = 30, kBarHeight = 20, kStallHeight = 8;
/// A browser takes seconds over more shapes than this.
constexpr size_t kMaxRuns = 10'000;

class Lanes {
public:
  Lanes(const FunctionReport &function, size_t number,
        llvm::raw_ostream &stream)
      : function(function), timeline(function.timeline), number(number),
        stream(stream),
        runs(llvm::ArrayRef(timeline.runs).take_front(kMaxRuns)) {
    for (const Run &run : runs)
      end = std::max(end, run.start + run.cycles);
    // In the order in which data passes through them.
    using enum hw::Pipe;
    for (hw::Pipe pipe : {MTE2, MTE1, M, FIX, V, MTE3, S})
      if (auto lane = static_cast<unsigned>(pipe); timeline.busyCycles[lane])
        lanes.push_back(lane);
  }

  void write() {
    size_t busiest =
        llvm::max_element(timeline.busyCycles) - timeline.busyCycles.begin();
    stream << formatv(
        "<section id='f{0}-pipes'><h3>pipes</h3>\n<p>The bottleneck "
        "is <b>{1}</b>, which works for {2:N} of the {3:N} cycles."
        "</p>\n<ul>",
        number, pipeName(busiest), timeline.busyCycles[busiest],
        timeline.cycles);
    for (const Advice &advice : advise(function)) {
      stream << "<li>";
      if (advice.op)
        stream << formatv("<a href='#{0}'>{1}</a> ", rowOf(*advice.op),
                          text(describeOp(timeline.ops[*advice.op])));
      stream << text(advice.text) << '\n';
    }
    stream << formatv(
        "</ul><div class='legend'><span class='work critical'>op on the "
        "critical "
        "path</span><span class='work'>other op</span><span class='data'>wait "
        "for data</span><span class='reuse'>for reused bytes</span><span "
        "class='flag'>for a flag</span><span class='issue'>for the scalar pipe"
        "</span></div>\n<input type='checkbox' id='f{0}-pipes-zoom'><label "
        "for='f{0}-pipes-zoom'>Zoom in</label>\n<div class='chart lanes'>",
        number);
    writeChart();
    stream << "</div>\n";
    writeTable();
    stream << "</section>\n";
  }

private:
  std::string rowOf(size_t op) const {
    return formatv("f{0}-op{1}", number, op);
  }

  double x(int64_t time) const {
    return kLeft + (kRight - kLeft) * double(time) / double(end);
  }
  /// The middle of a pipe's lane.
  double y(unsigned pipe) const {
    return (double(llvm::find(lanes, pipe) - lanes.begin()) + 0.5) *
           kLaneHeight;
  }

  void writeChart() {
    double bottom = kLaneHeight * double(lanes.size());
    stream << formatv("<svg viewBox='0 0 {0:F0} {1:F0}'>\n", kWidth,
                      bottom + 36);
    for (int64_t time = 0; time <= end; time += markSpacing(end, 10))
      stream << formatv("<path class='grid' d='M{0} 0V{1}'/><text "
                        "class='middle' x='{0}' y='{2}'>{3:N}</text>\n",
                        x(time), bottom, bottom + 15, time);
    stream << formatv("<text class='middle' x='{0}' y='{1}'>cycles, with the "
                      "first few trips of each loop{2}</text>\n",
                      (kLeft + kRight) / 2, bottom + 31,
                      runs.size() < timeline.runs.size() ? ", cut short" : "");
    for (unsigned pipe : lanes)
      stream << formatv("<text class='end' x='{0}' y='{1}'>{2}</text><text "
                        "x='{3}' y='{1}'>{4:P0} busy over all trips</text>\n",
                        kLeft - 6, y(pipe) + 4, pipeName(pipe), kRight + 8,
                        double(timeline.busyCycles[pipe]) /
                            double(std::max<int64_t>(timeline.cycles, 1)));
    for (const Run &run : runs)
      writeRun(run);
    stream << "</svg>\n";
  }

  void writeBar(const Run &run, llvm::StringRef style, Interval time,
                double height, const std::string &title) {
    double middle = y(timeline.ops[run.op].pipe);
    stream << formatv("<a href='#{0}' class='{1}'><title>{2}</title><path "
                      "d='M{3} {4}H{5}V{6}H{3}Z'/></a>\n",
                      rowOf(run.op), style, title, x(time.begin),
                      middle - height / 2, x(time.end), middle + height / 2);
  }

  void writeRun(const Run &run) {
    const TimelineReport::Op &op = timeline.ops[run.op];
    std::string name = text(describeOp(op));
    int64_t now = run.stallsBegin();
    for (const TimelineReport::Stall &stall : run.stalls) {
      writeBar(run, causeName(stall.cause), {now, now + stall.cycles},
               kStallHeight,
               formatv("{0} {1}\n{2:N} cycles", name,
                       text(describeStall(function, stall)), stall.cycles));
      now += stall.cycles;
    }
    std::string title = formatv("{0}\n{1:N} cycles", name, run.cycles);
    if (run.repeats > 1)
      title += formatv("\nstands for {0:F1} runs", run.repeats);
    Interval time = {run.start, run.start + run.cycles};
    writeBar(run, run.isCritical ? "work critical" : "work", time, kBarHeight,
             title);
    if (x(time.end) - x(time.begin) >
        kCharacterWidth * double(op.name.size()) + 2)
      stream << formatv("<text class='label' x='{0}' y='{1}'>{2}</text>\n",
                        (x(time.begin) + x(time.end)) / 2, y(op.pipe),
                        text(op.name));
  }

  void writeTable() {
    // The cycles at work, and then those of each cause.
    using Totals = std::array<double, 1 + timeline::kNumCauses>;
    std::vector<Totals> totals(timeline.ops.size());
    for (const Run &run : timeline.runs) {
      totals[run.op][0] += double(run.cycles) * run.repeats;
      for (const TimelineReport::Stall &stall : run.stalls)
        totals[run.op][1 + static_cast<unsigned>(stall.cause)] +=
            double(stall.cycles) * run.repeats;
    }
    stream
        << formatv("<details{0}><summary>Ops ({1:N}), with their cycles over "
                   "all trips</summary><table>\n",
                   totals.size() <= kMaxOpenRows ? " open" : "", totals.size())
        << "<tr><th>Op<th>Pipe<th class='number'>At work<th class='number'>"
           "Waits: data<th class='number'>reuse<th class='number'>scalar pipe"
           "<th class='number'>flag<th>Buffers<th>Source\n";
    for (auto [index, op] : llvm::enumerate(timeline.ops)) {
      stream << formatv("<tr id='{0}'><td>{1}<td>{2}", rowOf(index),
                        text(op.name), pipeName(op.pipe));
      for (double cycles : totals[index])
        stream << formatv("<td class='number'>{0:N}",
                          std::llround(std::min(cycles, timeline::kForever)));
      stream << "<td class='name'>";
      for (BufferId id : op.buffers)
        stream << formatv("<a href='#{0}-{1}'>{2}</a> ",
                          anchorOf(number, id.space), id.buffer,
                          text(function.buffer(id).name));
      stream << formatv("<td class='source' title='{0}'>{1}\n",
                        text(op.location),
                        text(llvm::sys::path::filename(op.location)));
    }
    stream << "</table></details>\n";
  }

  const FunctionReport &function;
  const TimelineReport &timeline;
  size_t number;
  llvm::raw_ostream &stream;
  /// Those that are drawn, and when they end.
  llvm::ArrayRef<Run> runs;
  int64_t end = 1;
  std::vector<unsigned> lanes;
};

} // namespace

void writeLanes(const FunctionReport &function, size_t number,
                llvm::raw_ostream &stream) {
  Lanes(function, number, stream).write();
}

} // namespace tilewright::pages
