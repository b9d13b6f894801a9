//===- Assembler.cpp - What ptoas does ------------------------------------===//

#include "tilewright/Driver/Assembler.h"
#include "tilewright/Driver/Compiler.h"
#include "tilewright/Driver/Lower.h"
#include "tilewright/Transforms/PlanPage.h"

namespace tilewright {

LogicalResult assemble(const AssemblerOptions &options) {
  Compiler compiler(llvm::errs());
  StringRef reportPath = options.report;
  bool isPage = reportPath.ends_with_insensitive(".html");
  if (!reportPath.empty() && !isPage &&
      !reportPath.ends_with_insensitive(".json"))
    return compiler.error() << "--plan-report must end in .json or .html";
  OwningOpRef<ModuleOp> module = compiler.parse(options.input);
  if (!module)
    return failure();

  if (module->getBody()->empty())
    emitWarning(module->getLoc(), "the input holds no function");

  PlanReport report;
  FailureOr<hw::Target> target =
      lower(*module, options.compile, reportPath.empty() ? nullptr : &report,
            applyPassManagerCLOptions);
  if (!reportPath.empty() && (succeeded(target) || !report.functions.empty())) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    (isPage ? writeHTML : writeJSON)(report, stream);
    if (failed(compiler.writeFile(reportPath, text)))
      return failure();
  }
  if (failed(target))
    return failure();

  FailureOr<std::string> text =
      options.emitIR ? printModule(*module) : emitCode(*module, *target);
  return failed(text) ? failure() : compiler.writeFile(options.output, *text);
}

} // namespace tilewright
