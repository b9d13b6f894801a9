//===- Kernel.h - What a launch runs --------------------------------------===//

#ifndef TILEWRIGHT_DIALECT_PTO_KERNEL_H
#define TILEWRIGHT_DIALECT_PTO_KERNEL_H

#include "tilewright/Dialect/PTO/PTODialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tilewright::pto {

/// Whether `predicate` holds for any op of `function`.
bool contains(Operation *function, function_ref<bool(Operation *)> predicate);

/// What a launch tells each core about itself.
enum class Identity : uint8_t { Block, Blocks, SubBlock, SubBlocks };

/// The identity that `value` stands for: it is the result of an op such as
/// `get_block_idx`, or one of PyPTO's `%__pypto_spmd_*` parameters.
std::optional<Identity> getIdentity(Value value);

/// One function, as one core of a block runs it.
struct KernelCore {
  func::FuncOp function;
  int subBlock = 0;
  int subBlocks = 1;
};

/// One function, or a cube function and the vector function paired with it.
struct Kernel {
  /// For a pair, what their names have in common.
  std::string name;
  /// A pair's cube core comes first.
  SmallVector<KernelCore, 3> cores;
  /// The parameters that the caller gives.
  SmallVector<BlockArgument> parameters;
};

/// On a public function whose calls have been inlined. It is still no kernel.
inline constexpr StringLiteral kInlinedAttrName = "pto.inlined";

/// The module's kernels: its public functions that nothing calls.
FailureOr<SmallVector<Kernel, 1>> findKernels(ModuleOp module);
/// As above, for a module that must hold exactly one.
FailureOr<Kernel> findKernel(ModuleOp module);

} // namespace tilewright::pto

#endif // TILEWRIGHT_DIALECT_PTO_KERNEL_H
