//===- Pipeline.cpp - Fuzzes all that ptoas does after parsing ------------===//

#include "Fuzzer.h"
#include "Program.h"
#include "tilewright/Driver/Lower.h"
#include "tilewright/Transforms/PlanPage.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/xxhash.h"

#include <bitset>

using namespace tilewright;

namespace {

void checkReport(const PlanReport &report) {
  std::string json, page;
  llvm::raw_string_ostream jsonStream(json), pageStream(page);
  writeJSON(report, jsonStream);
  writeHTML(report, pageStream);
  require(!errorToBool(llvm::json::parse(json).takeError()),
          "the report is JSON", json);
  require(!StringRef(page).contains_insensitive("<script"),
          "names stay text in the page");
}

void compile(Program &program, const CompileOptions &options) {
  OwningOpRef<ModuleOp> module = program.module->clone();
  PlanReport report;
  program.messages.clear();
  FailureOr<hw::Target> target = lower(*module, options, &report);
  checkReport(report);
  if (failed(target) || failed(emitCode(*module, *target)))
    program.checkRefusal();
}

} // namespace

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  constexpr int64_t kBudget = 500;
  Program program({data, size});
  if (!program.module)
    return 0;
  // The text picks the flags, so a finding needs nothing else to be repeated.
  std::bitset<8> bits(llvm::xxh3_64bits(StringRef(data, size)));
  CompileOptions options{bits[0] ? "a5" : "a3", kAnyLevel, bits[1], {}};
  options.plan.budget = kBudget;
  options.plan.goal = bits[2] ? planning::Goal::Size : planning::Goal::Speed;
  if (bits[3] || bits[4])
    options.sync = {bits[4] ? hw::kEventIds : 1, false};
  compile(program, options);
  options.arch = bits[5] ? "sm_80" : "sm_90";
  compile(program, options);
  return 0;
}
