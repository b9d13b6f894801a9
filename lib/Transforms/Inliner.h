//===- Inliner.h - Replaces calls with their callees ----------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_INLINER_H
#define TILEWRIGHT_TRANSFORMS_INLINER_H

#include "tilewright/Support/LLVM.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace tilewright {

/// Says whether a call, whose callee's own calls have been dealt with, is to be
/// inlined. The callee then has one block.
using InlineChoice = function_ref<bool(func::CallOp, func::FuncOp callee)>;
/// Reports a call that cannot be inlined, and why.
using InlineRefusal = function_ref<LogicalResult(Operation *, const Twine &)>;

/// Inlines the chosen calls, from the leaves up. Recursive calls, and calls of
/// functions that have no body or several blocks, stay.
LogicalResult inlineCalls(ModuleOp module, InlineChoice isChosen,
                          InlineRefusal refuse);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_INLINER_H
