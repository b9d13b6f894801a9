//===- Assembler.cpp - What ptoas does ------------------------------------===//

#include "tilewright/Driver/Assembler.h"
#include "tilewright/Driver/Compiler.h"
#include "tilewright/Driver/Lower.h"
#include "tilewright/System/Files.h"
#include "tilewright/Transforms/PlanPage.h"

namespace tilewright {

static llvm::Error writeReports(const PlanReport &report,
                                const AssemblerOptions &options) {
  if (!options.report.empty())
    if (llvm::Error fault = writeReport(report, options.report))
      return fault;
  if (options.trace.empty())
    return llvm::Error::success();
  std::string text;
  llvm::raw_string_ostream stream(text);
  writeTrace(report, stream);
  return writeFile(options.trace, text);
}

LogicalResult assemble(const AssemblerOptions &options) {
  Compiler compiler(llvm::errs());
  if (!isReportPath(options.report))
    return compiler.error()
           << "--plan-report must end in .json or .html, or name a folder";
  OwningOpRef<ModuleOp> module = compiler.parse(options.input);
  if (!module)
    return failure();

  if (module->getBody()->empty())
    emitWarning(module->getLoc(), "the input holds no function");

  PlanReport report;
  bool reports = !options.report.empty() || !options.trace.empty();
  FailureOr<hw::Target> target =
      lower(*module, options.compile, reports ? &report : nullptr,
            applyPassManagerCLOptions);
  if (succeeded(target) || !report.functions.empty())
    if (llvm::Error fault = writeReports(report, options))
      return compiler.error() << toString(std::move(fault));
  if (failed(target))
    return failure();

  FailureOr<std::string> text =
      options.emitIR ? printModule(*module) : emitCode(*module, *target);
  return failed(text) ? failure() : compiler.writeFile(options.output, *text);
}

} // namespace tilewright
