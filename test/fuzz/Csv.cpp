//===- Csv.cpp - Fuzzes the CSV reader, and the solver behind it ----------===//

#include "tilewright/Packing/Csv.h"
#include "Fuzzer.h"
#include "tilewright/Packing/Checker.h"
#include "tilewright/Packing/Solver.h"

#include <limits>

using namespace tilewright::packing;

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  constexpr int64_t kBudget = 200;
  std::variant<Table, CsvMessage> result = readCsv({data, size});
  if (const auto *error = std::get_if<CsvMessage>(&result)) {
    require(error->line > 0 && !error->text.empty(), "errors have a line");
    return 0;
  }
  const Table &table = std::get<Table>(result);
  Problem problem = toProblem(table, std::numeric_limits<int64_t>::max());
  Solution solution = minimize(problem, kBudget);
  if (solution.outcome != Outcome::Placed)
    return 0;
  require(!check(problem, solution.offsets), "placements pass the checker");
  require(lowerBound(problem) <= solution.peak, "no peak is below the bound");
  if (solution.peak > kMaxBytes)
    return 0;

  std::string written = writeCsv(table, solution.offsets);
  std::variant<Table, CsvMessage> again = readCsv(written);
  if (const auto *error = std::get_if<CsvMessage>(&again))
    require(false, "what is written can be read", written + error->text);
  require(writeCsv(std::get<Table>(again), solution.offsets) == written,
          "what is written is read unchanged", written);
  return 0;
}
