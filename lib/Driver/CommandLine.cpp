//===- CommandLine.cpp - The flags that the tools share -------------------===//

#include "tilewright/Driver/CommandLine.h"

namespace tilewright {

namespace cl = llvm::cl;

CompileFlags::CompileFlags(cl::OptionCategory &category)
    : arch("pto-arch", cl::cat(category), cl::value_desc("arch"),
           cl::desc(
               "a2, a3, a5, sm_80 or sm_90 (default: the module's, or a3)")),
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
                          "fit, and give up the least overlap"),
               clEnumValN(planning::Goal::Size, "size", "the lowest peak"))),
      budget("plan-budget", cl::cat(category), cl::value_desc("steps"),
             cl::init(packing::kDefaultBudget),
             cl::desc("Search steps for each address space")),
      capacities("capacity", cl::cat(category), cl::CommaSeparated,
                 cl::value_desc("space=bytes,..."),
                 cl::desc("Plan for other capacities")) {}

CompileOptions CompileFlags::options() const {
  CompileOptions options{arch, level, replan, {}};
  options.plan.goal = goal;
  options.plan.budget =
      static_cast<int64_t>(std::min(budget.getValue(), 1ULL << 60));
  options.plan.capacities.assign(capacities.begin(), capacities.end());
  return options;
}

void parseCommandLine(int argc, char **argv, cl::OptionCategory &category,
                      StringRef overview) {
  cl::SetVersionPrinter([](raw_ostream &stream) {
    stream << "Tilewright " << version()
           << ", reading the format of ptoas 0.60\n";
  });
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, overview);
}

StringRef version() { return TILEWRIGHT_VERSION; }

} // namespace tilewright
