//===- ReportTime.cpp - The modelled run of the finished function ---------===//

#include "Scheduling.h"
#include "tilewright/Support/Names.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {
namespace {

class TimelineBuilder {
public:
  TimelineBuilder(FunctionOpInterface function, FunctionReport &report)
      : trace(function), schedule(buildSchedule(function.getFunctionBody(),
                                                trace, {}, /*withFlags=*/true)),
        result(report.timeline) {
    auto handle = report.handles.begin();
    for (const TraceBuffer &buffer : trace.buffers())
      ids.push_back(isa<LocalMemoryType>(buffer.op->getResult(0).getType()) &&
                            handle != report.handles.end()
                        ? *handle++
                        : std::nullopt);
  }

  void build() {
    result.cycles = simulate(schedule, {}).cycles;
    result.busyCycles = schedule.busyCycles();
    for (const timeline::Run &run : record(schedule, {})) {
      const timeline::Event &event = schedule.events()[run.event];
      result.runs.push_back({numberOf(event),
                             run.start,
                             event.cycles,
                             event.repeats,
                             run.isCritical,
                             {}});
      for (const timeline::Wait &wait : run.waits)
        result.runs.back().stalls.push_back(describe(wait, event));
    }
  }

private:
  size_t numberOf(const timeline::Event &event) {
    const Step &step = trace.steps()[event.source];
    auto [entry, isNew] = numbers.try_emplace(
        {step.op->getLoc(), step.op->getName(), event.lane()},
        result.ops.size());
    if (isNew)
      result.ops.push_back({step.op->getName().stripDialect().str(),
                            describeLocation(step.op->getLoc()),
                            event.lane(),
                            {}});
    std::vector<BufferId> &buffers = result.ops[entry->second].buffers;
    for (const Touch &touch : step.touches)
      if (const std::optional<BufferId> &id = ids[touch.referent.buffer];
          id && !llvm::is_contained(buffers, *id))
        buffers.push_back(*id);
    return entry->second;
  }

  /// The buffer through which an event touches these bytes.
  std::optional<BufferId> bufferOf(const timeline::Event &event,
                                   unsigned number) const {
    const timeline::Bytes &bytes = schedule.bytes()[number];
    for (const Touch &touch : trace.steps()[event.source].touches)
      if (static_cast<unsigned>(trace.bufferOf(touch).allocation.space) ==
              bytes.space &&
          touch.may.hull() == Interval{bytes.begin, bytes.end})
        return ids[touch.referent.buffer];
    return std::nullopt;
  }

  TimelineReport::Stall describe(const timeline::Wait &wait,
                                 const timeline::Event &event) {
    if (wait.cause != timeline::Cause::Data &&
        wait.cause != timeline::Cause::Reuse)
      return {wait.cause, wait.cycles};
    const timeline::Event &blocker = schedule.events()[wait.blocker];
    return {wait.cause, wait.cycles, numberOf(blocker),
            bufferOf(event, wait.bytes), bufferOf(blocker, wait.blockerBytes)};
  }

  MemoryTrace trace;
  timeline::Schedule schedule;
  TimelineReport &result;
  /// For each of the trace's buffers.
  std::vector<std::optional<BufferId>> ids;
  DenseMap<std::tuple<Location, OperationName, unsigned>, size_t> numbers;
};

struct ReportTimePass : PassWrapper<ReportTimePass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ReportTimePass)

  ReportTimePass(PlanReport &report, bool isSynchronised)
      : report(report), isSynchronised(isSynchronised) {}

  void runOnOperation() override {
    markAllAnalysesPreserved();
    auto entry = report.functions.begin();
    getOperation().walk([&](FunctionOpInterface function) {
      if (entry == report.functions.end() || entry->name != function.getName())
        return;
      TimelineBuilder(function, *entry).build();
      if (isSynchronised)
        entry->synchronisedCycles = entry->timeline.cycles;
      ++entry;
    });
  }

  PlanReport &report;
  bool isSynchronised;
};

} // namespace

std::unique_ptr<Pass> createReportTime(PlanReport &report,
                                       bool isSynchronised) {
  return std::make_unique<ReportTimePass>(report, isSynchronised);
}

} // namespace tilewright
