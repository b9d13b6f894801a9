//===- Assembler.cpp - What ptoas does ------------------------------------===//

#include "tilewright/Driver/Assembler.h"
#include "tilewright/Driver/Compiler.h"
#include "tilewright/Target/Ascend/Emit.h"
#include "tilewright/Target/CUDA/Emit.h"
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

  PlanReport report;
  FailureOr<Compiled> compiled = compiler.compile(
      std::move(module), options.compile,
      reportPath.empty() ? nullptr : &report, applyPassManagerCLOptions);
  if (!reportPath.empty() &&
      (succeeded(compiled) || !report.functions.empty())) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    (isPage ? writeHTML : writeJSON)(report, stream);
    if (failed(compiler.writeFile(reportPath, text)))
      return failure();
  }
  if (failed(compiled))
    return failure();

  if (options.emitIR)
    return compiler.writeFile(options.output, printModule(*compiled->module));
  std::string text;
  llvm::raw_string_ostream stream(text);
  if (compiled->target.isGPU()
          ? failed(cuda::emit(*compiled->module, stream))
          : failed(ascend::emit(*compiled->module, stream)))
    return failure();
  return compiler.writeFile(options.output, text);
}

} // namespace tilewright
