//===- ReportTrace.cpp - The timelines, for Perfetto ----------------------===//
//
// A function is a process, and each of its pipes a thread.
//
//===----------------------------------------------------------------------===//

#include "Pages.h"
#include "Stalls.h"

#include "llvm/Support/JSON.h"

namespace tilewright {
namespace {

namespace json = llvm::json;
using pages::printable;

/// The format's times are in microseconds.
double microseconds(int64_t cycles) {
  return static_cast<double>(cycles) / 1000;
}

void writeFunction(const FunctionReport &function, size_t process,
                   json::OStream &stream) {
  const TimelineReport &timeline = function.timeline;
  auto write = [&](unsigned pipe, json::Object event) {
    event["pid"] = process;
    event["tid"] = process * hw::kNumPipes + pipe;
    stream.value(std::move(event));
  };
  auto name = [&](unsigned pipe, llvm::StringRef what, llvm::StringRef text) {
    write(pipe,
          json::Object{{"ph", "M"},
                       {"name", what},
                       {"args", json::Object{{"name", printable(text)}}}});
  };
  auto slice = [&](unsigned pipe, Interval time, llvm::StringRef category,
                   const std::string &text, json::Object details) {
    write(pipe, json::Object{{"ph", "X"},
                             {"cat", category},
                             {"name", text},
                             {"ts", microseconds(time.begin)},
                             {"dur", microseconds(time.size())},
                             {"args", std::move(details)}});
  };

  name(0, "process_name", function.name);
  for (auto [pipe, cycles] : llvm::enumerate(timeline.busyCycles))
    if (cycles > 0)
      name(pipe, "thread_name", pipeName(pipe));
  for (const TimelineReport::Run &run : timeline.runs) {
    const TimelineReport::Op &op = timeline.ops[run.op];
    int64_t now = run.stallsBegin();
    for (const TimelineReport::Stall &stall : run.stalls) {
      slice(op.pipe, {now, now + stall.cycles}, "stall",
            ("stall: " + causeName(stall.cause)).str(),
            json::Object{{"why", printable(op.name + " " +
                                           describeStall(function, stall))}});
      now += stall.cycles;
    }
    json::Array buffers;
    for (BufferId id : op.buffers)
      if (std::string text = printable(function.buffer(id).name);
          !llvm::is_contained(buffers, text))
        buffers.push_back(text);
    slice(op.pipe, {run.start, run.start + run.cycles}, "op", op.name,
          json::Object{{"source", printable(op.location)},
                       {"buffers", std::move(buffers)},
                       {"stands_for_runs", run.repeats},
                       {"critical", run.isCritical}});
  }
}

} // namespace

void writeTrace(const PlanReport &report, llvm::raw_ostream &stream) {
  json::OStream json(stream);
  json.object([&] {
    json.attribute("displayTimeUnit", "ns");
    json.attributeArray("traceEvents", [&] {
      for (auto [index, function] : llvm::enumerate(report.functions))
        writeFunction(function, index + 1, json);
    });
  });
  stream << '\n';
}

} // namespace tilewright
