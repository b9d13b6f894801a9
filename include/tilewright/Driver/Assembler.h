//===- Assembler.h - What ptoas does --------------------------------------===//

#ifndef TILEWRIGHT_DRIVER_ASSEMBLER_H
#define TILEWRIGHT_DRIVER_ASSEMBLER_H

#include "tilewright/Driver/Pipelines.h"

namespace tilewright {

struct AssemblerOptions {
  std::string input, output;
  /// If not empty, where the plan report goes. Its ending picks the format;
  /// a path with no ending is a folder.
  std::string report;
  /// If not empty, where the modelled timeline goes.
  std::string trace;
  bool emitIR = false;
  CompileOptions compile;
};

/// Compiles one file, with diagnostics on standard error. The output is written
/// only on success; the report is written whenever planning was reached.
LogicalResult assemble(const AssemblerOptions &options);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_ASSEMBLER_H
