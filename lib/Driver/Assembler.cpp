//===- Assembler.cpp - What ptoas does ------------------------------------===//

#include "tilewright/Driver/Assembler.h"
#include "tilewright/Driver/Compiler.h"
#include "tilewright/Driver/Lower.h"
#include "tilewright/System/Files.h"
#include "tilewright/Transforms/PlanPage.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace tilewright {

namespace {

enum class ReportForm : uint8_t { Page, Data, Folder };

std::optional<ReportForm> formOf(StringRef path) {
  if (path.ends_with_insensitive(".html"))
    return ReportForm::Page;
  if (path.ends_with_insensitive(".json"))
    return ReportForm::Data;
  if (path.ends_with("/") || !llvm::sys::path::has_extension(path) ||
      llvm::sys::fs::is_directory(path))
    return ReportForm::Folder;
  return std::nullopt;
}

llvm::Error writeReport(const PlanReport &report, StringRef path,
                        ReportForm form) {
  if (form == ReportForm::Folder)
    return addToFolder(report, path);
  std::string text;
  llvm::raw_string_ostream stream(text);
  (form == ReportForm::Page ? writeHTML : writeJSON)(report, stream);
  return writeFile(path, text);
}

} // namespace

LogicalResult assemble(const AssemblerOptions &options) {
  Compiler compiler(llvm::errs());
  StringRef reportPath = options.report;
  std::optional<ReportForm> form = formOf(reportPath);
  if (!form)
    return compiler.error()
           << "--plan-report must end in .json or .html, or name a folder";
  OwningOpRef<ModuleOp> module = compiler.parse(options.input);
  if (!module)
    return failure();

  if (module->getBody()->empty())
    emitWarning(module->getLoc(), "the input holds no function");

  PlanReport report;
  FailureOr<hw::Target> target =
      lower(*module, options.compile, reportPath.empty() ? nullptr : &report,
            applyPassManagerCLOptions);
  if (!reportPath.empty() && (succeeded(target) || !report.functions.empty()))
    if (llvm::Error fault = writeReport(report, reportPath, *form))
      return compiler.error() << toString(std::move(fault));
  if (failed(target))
    return failure();

  FailureOr<std::string> text =
      options.emitIR ? printModule(*module) : emitCode(*module, *target);
  return failed(text) ? failure() : compiler.writeFile(options.output, *text);
}

} // namespace tilewright
