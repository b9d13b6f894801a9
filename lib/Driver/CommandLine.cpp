//===- CommandLine.cpp - The flags that the tools share -------------------===//

#include "tilewright/Driver/CommandLine.h"

namespace tilewright {

namespace cl = llvm::cl;

CompileFlags::CompileFlags(cl::OptionCategory &category)
    : arch("pto-arch", cl::cat(category), cl::value_desc("arch"),
           cl::desc("a2, a3, a5, sm_80, sm_86, sm_89, sm_90, sm_100 or sm_120 "
                    "(default: the module's, or a3)")),
      level(
          "pto-level", cl::cat(category), cl::init(Level2),
          cl::desc("Who gives the addresses (default: level2)"),
          cl::values(
              clEnumValN(Level1, "level1", "as level2"),
              clEnumValN(Level2, "level2", "the planner, where none is given"),
              clEnumValN(Level3, "level3", "the input, for every tile"))),
      replan("replan", cl::cat(category),
             cl::desc("Lift every given address and base, and plan afresh")),
      goal("plan-goal", cl::cat(category), cl::init(planning::Goal::Speed),
           cl::desc("What the planner aims for (default: speed)"),
           cl::values(
               clEnumValN(planning::Goal::Speed, "speed",
                          "fit, and spend what is left on overlap"),
               clEnumValN(planning::Goal::Size, "size", "the lowest peak"))),
      asWritten("plan-as-written", cl::cat(category),
                cl::desc("Keep the loops and the order of the ops")),
      budget("plan-budget", cl::cat(category), cl::value_desc("steps"),
             cl::init(packing::kDefaultBudget),
             cl::desc("Search steps for each address space")),
      capacities("capacity", cl::cat(category), cl::CommaSeparated,
                 cl::value_desc("space=bytes,..."),
                 cl::desc("Plan for other capacities")),
      insertSync("enable-insert-sync", cl::cat(category),
                 cl::desc("Insert the flags and barriers that the pipes need")),
      barriersOnly("enable-inject-barrier-all-sync", cl::cat(category),
                   cl::desc("Put a barrier on all pipes before each op")),
      graphSync("enable-graph-sync-solver", cl::cat(category), cl::Hidden,
                cl::desc("As --enable-insert-sync")),
      bufferIdSync("enable-bufid_sync", cl::cat(category), cl::Hidden,
                   cl::desc("As --enable-insert-sync")),
      unifiedSync("enable-unified-sync", cl::cat(category), cl::Hidden,
                  cl::desc("As --enable-insert-sync")),
      noSync("disable-insert-sync", cl::cat(category),
             cl::desc("Insert none: the kernel orders its pipes itself")),
      eventIds(
          "graph-sync-solver-event-id-max", cl::cat(category),
          cl::value_desc("count"), cl::init(hw::kDefaultEventIds),
          cl::desc("The event ids to use between two pipes (default: 6)")) {}

UpstreamFlags::UpstreamFlags(cl::OptionCategory &category)
    : planner("plan-memory-impl", cl::cat(category), cl::Hidden,
              cl::desc("Has no effect"),
              cl::values(clEnumValN(Legacy, "legacy", "our planner"),
                         clEnumValN(Modern, "modern", "our planner"))),
      backend("pto-backend", cl::cat(category), cl::Hidden,
              cl::desc("Has no effect"),
              cl::values(clEnumValN(EmitC, "emitc", "C++ for pto-isa"))) {
  for (StringRef name :
       {"check-sync-self-coverage", "disable-infer-layout", "emit-addptr-trace",
        "enable-bufid-sync-debug", "enable-op-fusion", "enable-shape-inference",
        "plan-memory-order-by-size", "pto-print-seam-ir"})
    switches.emplace_back(name, cl::cat(category), cl::Hidden,
                          cl::desc("Has no effect"));
  for (StringRef name : {"cann-output-version", "pto-insert-sync-debug"})
    settings.emplace_back(name, cl::cat(category), cl::Hidden,
                          cl::desc("Has no effect"));
}

FailureOr<CompileOptions> CompileFlags::options(bool synchronises,
                                                unsigned given) const {
  SmallVector<const cl::opt<bool> *> modes = {&insertSync,  &barriersOnly,
                                              &graphSync,   &bufferIdSync,
                                              &unifiedSync, &noSync};
  llvm::erase_if(modes, [](const auto *mode) { return !*mode; });
  auto isAdded = [&](const auto *mode) { return mode->getPosition() >= given; };
  if (llvm::any_of(modes, isAdded))
    llvm::erase_if(modes, std::not_fn(isAdded));
  if (modes.size() > 1) {
    llvm::errs() << "error: --" << modes[0]->ArgStr << " and --"
                 << modes[1]->ArgStr << " are mutually exclusive\n";
    return failure();
  }
  // `--enable-insert-sync=false` opts out too.
  const cl::opt<bool> *mode = !modes.empty() ? modes[0]
                              : synchronises && !insertSync.getNumOccurrences()
                                  ? &insertSync
                                  : &noSync;
  CompileOptions options{arch, level, replan, {}};
  auto ids = static_cast<int>(std::min<unsigned>(eventIds, hw::kEventIds));
  options.plan.goal = goal;
  options.plan.asWritten = asWritten;
  options.plan.eventIds = mode == &barriersOnly ? 0 : ids;
  options.plan.budget =
      static_cast<int64_t>(std::min(budget.getValue(), 1ULL << 60));
  options.plan.capacities.assign(capacities.begin(), capacities.end());
  if (mode != &noSync)
    options.sync = {ids, mode == &barriersOnly};
  return options;
}

void parseCommandLine(int argc, const char *const *argv,
                      cl::OptionCategory &category, StringRef overview) {
  ArrayRef<const char *> words(argv, argc);
  for (size_t i = 1; i < words.size(); ++i) {
    auto [name, value] = StringRef(words[i]).ltrim('-').split('=');
    if (name == "pto-backend" && value.empty() && i + 1 < words.size())
      value = words[i + 1];
    if (words[i][0] == '-' && (name.contains("vpto") || name.contains("vmi") ||
                               (name == "pto-backend" && value == "vpto"))) {
      llvm::errs() << "error: '" << words[i]
                   << "' is for upstream's VPTO and VMI back ends, which need "
                      "the vendor's compiler and are not supported\n";
      std::exit(1);
    }
  }
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, overview);
}

} // namespace tilewright
