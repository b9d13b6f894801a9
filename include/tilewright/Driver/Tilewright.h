//===- Tilewright.h - The C++ interface that stays compatible -------------===//

#ifndef TILEWRIGHT_DRIVER_TILEWRIGHT_H
#define TILEWRIGHT_DRIVER_TILEWRIGHT_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace tilewright {

/// Adds our dialects, and the stock ones that our input may hold.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes the passes of `pto-opt` known by name.
void registerPasses();

/// Each member is the flag of `ptoas` that it names.
struct Options {
  /// `--pto-arch`, unless it is empty.
  std::string arch;
  /// `--replan`.
  bool replan = false;
  /// False for `--disable-insert-sync`.
  bool insertSync = true;
};

/// The C++ or the CUDA of a module, which may be at any level and is left as it
/// is. Errors go to the diagnostic handlers of its context.
mlir::FailureOr<std::string> compile(mlir::ModuleOp module,
                                     const Options &options = {});

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_TILEWRIGHT_H
