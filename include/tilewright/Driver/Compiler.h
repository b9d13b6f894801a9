//===- Compiler.h - One source file, and its diagnostics ------------------===//

#ifndef TILEWRIGHT_DRIVER_COMPILER_H
#define TILEWRIGHT_DRIVER_COMPILER_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace tilewright {

/// Owns a context and a source file, and writes diagnostics to a stream. The
/// tools and the Python package all go through it.
class Compiler {
public:
  explicit Compiler(raw_ostream &diagnostics);

  /// Reads text or bytecode from a file, or from standard input for `-`. Values
  /// keep their names, as `NameLoc`s.
  OwningOpRef<ModuleOp> parse(StringRef path);
  OwningOpRef<ModuleOp> parse(std::unique_ptr<llvm::MemoryBuffer> file);
  /// Reads text that the compiler wrote, whose values have their locations.
  OwningOpRef<ModuleOp> parseTileText(StringRef text);

  /// What `parse` has read, which must be something.
  const llvm::MemoryBuffer &source() const {
    return *sources.getMemoryBuffer(sources.getMainFileID());
  }

  MLIRContext *getContext() { return &context; }

  /// An error that belongs to no place in the source.
  InFlightDiagnostic error();

  /// Reports a failure of `tilewright::writeFile`.
  LogicalResult writeFile(StringRef path, StringRef text);

private:
  raw_ostream &diagnostics;
  MLIRContext context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler;
};

/// The module in its own syntax, with the names that it came with.
std::string printModule(ModuleOp module);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_COMPILER_H
