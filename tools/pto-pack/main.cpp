//===- main.cpp - pto-pack, the packing solver on CSV files ---------------===//

#include "tilewright/Packing/Checker.h"
#include "tilewright/Packing/Csv.h"
#include "tilewright/Packing/Solver.h"
#include "tilewright/System/Files.h"
#include "tilewright/System/Tool.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/WithColor.h"

#include <chrono>
#include <deque>
#include <limits>

namespace cl = llvm::cl;
using namespace tilewright::packing;
using llvm::StringRef;
using llvm::WithColor;

namespace {

enum ExitCode : uint8_t { Success, BadInput, NoFit, Undecided, InternalError };

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

struct Options {
  cl::OptionCategory category{"pto-pack options"};
  cl::opt<int64_t> capacity{"capacity", cl::desc("The size of the memory"),
                            cl::value_desc("bytes"), cl::init(kUnlimited),
                            cl::cat(category)};
  cl::opt<std::string> input{"input", cl::Required,
                             cl::desc("The buffers ('-' for standard input)"),
                             cl::value_desc("csv"), cl::cat(category)};
  cl::opt<std::string> output{
      "output", cl::desc("The buffers with offsets (default: standard output)"),
      cl::value_desc("csv"), cl::init("-"), cl::cat(category)};
  cl::opt<bool> minimize{
      "minimize", cl::desc("Find the lowest peak; --capacity is then optional"),
      cl::cat(category)};
  cl::alias minimizeCapacity{"minimize_capacity", cl::aliasopt(minimize),
                             cl::desc("Alias for --minimize")};
  cl::opt<int64_t> budget{
      "plan-budget",
      cl::desc("Search steps allowed (default: 5000000, a few seconds)"),
      cl::value_desc("steps"), cl::init(kDefaultBudget), cl::cat(category)};
  cl::opt<std::string> timeout{
      "timeout",
      cl::desc("Stop searching after, say, 500ms or 1m30s; lifts the default "
               "budget"),
      cl::value_desc("duration"), cl::cat(category)};
  static_assert(kDefaultBudget == 5'000'000, "update the description");

  // MiniMalloc's other flags, which have no effect.
  cl::opt<std::string> heuristics{"preordering_heuristics", cl::Hidden,
                                  cl::cat(category)};
  cl::opt<bool> printSolution{"print_solution", cl::Hidden, cl::cat(category)};
  std::deque<cl::opt<bool>> ignored;

  Options() {
    for (StringRef negated :
         {"novalidate", "nocanonical_only", "nosection_inference",
          "nodynamic_ordering", "nocheck_dominance", "nounallocated_floor",
          "nostatic_preordering", "nodynamic_decomposition",
          "nomonotonic_floor", "nohatless_pruning"})
      for (StringRef name : {negated, negated.drop_front(2)})
        ignored.emplace_back(name, cl::Hidden, cl::cat(category));
    for (StringRef name : {"nominimize_capacity", "noprint_solution"})
      ignored.emplace_back(name, cl::Hidden, cl::cat(category));
  }
};

/// Seconds, from a sum of numbers with units, as Abseil writes durations.
std::optional<double> parseDuration(StringRef text) {
  if (text == "inf")
    return std::numeric_limits<double>::infinity();
  if (text == "0")
    return 0;
  constexpr std::array<std::pair<StringRef, double>, 6> kUnits = {
      {{"ns", 1e-9},
       {"us", 1e-6},
       {"ms", 1e-3},
       {"s", 1},
       {"m", 60},
       {"h", 3600}}};
  double seconds = 0;
  do {
    StringRef digits = text.take_front(text.find_first_not_of("0123456789."));
    text = text.drop_front(digits.size());
    const auto *unit = std::ranges::find_if(kUnits, [&](const auto &entry) {
      return text.starts_with(entry.first);
    });
    double number = 0;
    if (unit == kUnits.end() || !llvm::to_float(digits, number) ||
        digits.empty())
      return std::nullopt;
    text = text.drop_front(unit->first.size());
    seconds += number * unit->second;
  } while (!text.empty());
  return seconds;
}

ExitCode refuse(const llvm::Twine &message, ExitCode code = BadInput) {
  WithColor::error(llvm::errs(), "pto-pack") << message << "\n";
  return code;
}

std::optional<Table> readTable(const std::string &path) {
  auto file = tilewright::readText(path);
  if (!file) {
    refuse(toString(file.takeError()));
    return std::nullopt;
  }
  auto where = [&](const CsvMessage &message) {
    return (path == "-" ? "<stdin>" : path) + ":" +
           std::to_string(message.line);
  };
  std::variant<Table, CsvMessage> result = readCsv((*file)->getBuffer());
  if (auto *table = std::get_if<Table>(&result)) {
    for (const CsvMessage &warning : table->warnings)
      WithColor::warning(llvm::errs(), where(warning)) << warning.text << "\n";
    return std::move(*table);
  }
  const CsvMessage &error = *std::get_if<CsvMessage>(&result);
  WithColor::error(llvm::errs(), where(error)) << error.text << "\n";
  return std::nullopt;
}

ExitCode explainNoFit(const Problem &problem) {
  std::string reason = "every arrangement was ruled out";
  Pressure pressure = highestPressure(problem);
  if (pressure.bytes > problem.capacity)
    reason = llvm::formatv("{0} bytes are live at time {1}", pressure.bytes,
                           pressure.time);
  else if (int64_t bound = lowerBound(problem); bound > problem.capacity)
    reason = llvm::formatv(
        "sizes, alignments and given offsets need at least {0} bytes", bound);
  return refuse(llvm::formatv("no placement fits in {0} bytes: {1}",
                              problem.capacity, reason),
                NoFit);
}

ExitCode pack(const Options &options, const Table &table,
              std::optional<double> seconds) {
  int64_t budget = seconds && !options.budget.getNumOccurrences()
                       ? kUnlimited
                       : options.budget;
  bool timedOut = false;
  Interrupt interrupt;
  if (seconds)
    interrupt = [&, limit = std::chrono::duration<double>(*seconds),
                 start = std::chrono::steady_clock::now()] {
      return timedOut = std::chrono::steady_clock::now() - start >= limit;
    };
  auto solve = options.minimize ? minimize : fit;

  Problem problem = toProblem(table, options.capacity);
  Solution solution = solve(problem, budget, interrupt);
  std::string obstacle;
  if (timedOut)
    obstacle = "the time ran out; raise --timeout";
  else if (solution.steps == budget)
    obstacle = llvm::formatv(
        "the budget of {0} steps is spent; raise --plan-budget", budget);
  else if (solution.lowerBound < solution.peak &&
           solution.outcome != Outcome::Impossible)
    obstacle = "too many buffers are live together for an exact search";
  else
    obstacle = "gap windows that start above 0 count as starting at 0";

  // Proofs about widened windows do not hold for the table itself.
  Problem relaxed = toProblem(table, options.capacity, RaisedWindows::Drop);
  int64_t bound = solution.lowerBound;
  if (hasRaisedWindows(table))
    bound = solve(relaxed, budget - solution.steps, interrupt).lowerBound;

  if (bound > problem.capacity)
    return explainNoFit(relaxed);
  if (solution.outcome != Outcome::Placed)
    return refuse(
        llvm::formatv("found no placement in {0} bytes, but one may exist (the "
                      "best needs {1}, the lower bound is {2}): {3}",
                      problem.capacity, solution.peak, bound, obstacle),
        Undecided);
  if (std::optional<Violation> violation = check(problem, solution.offsets))
    return refuse("internal error: the checker rejects the offset of '" +
                      table.rows[violation->buffer].id + "'",
                  InternalError);
  if (llvm::Error error = tilewright::writeFile(
          options.output, writeCsv(table, solution.offsets)))
    return refuse(toString(std::move(error)));

  llvm::errs() << "placed " << table.rows.size() << " buffers with a peak of "
               << solution.peak << " bytes";
  if (solution.peak == bound)
    llvm::errs() << ", the lowest possible";
  else if (options.minimize)
    llvm::errs() << "; the lower bound is " << bound << ", but " << obstacle;
  llvm::errs() << "\n";
  return Success;
}

} // namespace

int main(int argc, char **argv) {
  tilewright::InitTool init(argc, argv);
  Options options;
  cl::HideUnrelatedOptions(options.category);
  cl::ParseCommandLineOptions(
      argc, argv,
      "Gives buffers offsets at which those that are live together are "
      "apart.\n\n"
      "  The input needs the columns id, lower, upper and size. MiniMalloc's "
      "other\n  flags are accepted and ignored; every placement is validated.\n"
      "  Exit status: 0 placed, 1 bad input, 2 impossible, 3 undecided.\n");

  if (!options.capacity.getNumOccurrences() && !options.minimize)
    return refuse("give --capacity=BYTES, --minimize or both");
  if (options.capacity < 0 || options.budget < 0)
    return refuse("--capacity and --plan-budget must not be negative");
  if (options.output.empty())
    return refuse("--output needs a file name");
  std::optional<double> seconds;
  if (options.timeout.getNumOccurrences()) {
    seconds = parseDuration(options.timeout);
    if (!seconds)
      return refuse("--timeout must be a duration such as 500ms, 10s or 1m30s, "
                    "but is '" +
                    options.timeout + "'");
  }
  if (options.printSolution)
    WithColor::warning(llvm::errs(), "pto-pack")
        << "--print_solution has no effect: there is no LaTeX output\n";
  std::optional<Table> table = readTable(options.input);
  return table ? pack(options, *table, seconds) : BadInput;
}
