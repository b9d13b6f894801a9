//===- OverlapVariants.h - Kernels for pointers that overlap --------------===//

#ifndef TILEWRIGHT_DRIVER_OVERLAPVARIANTS_H
#define TILEWRIGHT_DRIVER_OVERLAPVARIANTS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// A kernel's loads may run ahead of its stores through other pointers, so its
/// launcher falls back on a variant of it when the pointers overlap. This holds
/// the variants, and the host's tests, while the kernels are lowered.
class OverlapVariants {
public:
  /// `raised` holds the kernels of `original`, which is in the `pto` dialect.
  OverlapVariants(ModuleOp original, ModuleOp raised);

  /// To be lowered as the kernels are.
  ModuleOp variants() const { return *module; }

  /// Adds to the lowered kernels each variant that came out different, in the
  /// form that `cuda::emit` describes.
  void addTo(ModuleOp lowered);

private:
  OwningOpRef<ModuleOp> module, tests;
};

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_OVERLAPVARIANTS_H
