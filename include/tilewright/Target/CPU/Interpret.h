//===- Interpret.h - Runs the tile dialect on the CPU ---------------------===//
//
// An undefined element has all its bits set, which is NaN or -1, so that code
// which depends on one gives a wrong result.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_INTERPRET_H
#define TILEWRIGHT_TARGET_CPU_INTERPRET_H

#include "tilewright/Executor/Executor.h"

namespace tilewright::cpu {

/// Runs a function that has no layouts yet, one block after another. If its
/// work is split, `blocks` counts the parts. Reports a fault at its op, and
/// stops.
LogicalResult interpret(func::FuncOp function, int64_t blocks,
                        ArrayRef<exec::Argument> arguments);

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_INTERPRET_H
