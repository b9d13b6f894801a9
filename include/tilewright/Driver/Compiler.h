//===- Compiler.h - One source file, on its way through -------------------===//

#ifndef TILEWRIGHT_DRIVER_COMPILER_H
#define TILEWRIGHT_DRIVER_COMPILER_H

#include "tilewright/Driver/Pipelines.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace tilewright {

/// A module, with the target that it was compiled for.
struct Compiled {
  OwningOpRef<ModuleOp> module;
  hw::Target target;
};

/// Owns a context and a source file, and writes diagnostics to a stream. The
/// tools and the Python package all go through it.
class Compiler {
public:
  explicit Compiler(raw_ostream &diagnostics);

  /// Reads text or bytecode from a file, or from standard input for `-`. Values
  /// keep their names, as `NameLoc`s.
  OwningOpRef<ModuleOp> parse(StringRef path);
  /// Reads text that the compiler wrote, whose values have their locations.
  OwningOpRef<ModuleOp> parseTileText(StringRef text);

  /// Runs the target's pipeline. `configure` may instrument it.
  FailureOr<Compiled>
  compile(OwningOpRef<ModuleOp> module, const CompileOptions &options,
          PlanReport *report = nullptr,
          function_ref<LogicalResult(PassManager &)> configure = nullptr);

  /// An error that belongs to no place in the source.
  InFlightDiagnostic error();

  /// Replaces the file only once all of `text` is written. `-` is standard
  /// output.
  LogicalResult writeFile(StringRef path, StringRef text);

private:
  FailureOr<Compiled>
  compileGraphs(OwningOpRef<ModuleOp> module, const hw::Target &target,
                const CompileOptions &options, PlanReport *report,
                function_ref<LogicalResult(PassManager &)> configure);

  MLIRContext context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler;
};

/// The module in its own syntax, with the names that it came with.
std::string printModule(ModuleOp module);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_COMPILER_H
