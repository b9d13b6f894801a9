//===- Forwarding.h - Where control flow passes values --------------------===//

#ifndef TILEWRIGHT_SUPPORT_FORWARDING_H
#define TILEWRIGHT_SUPPORT_FORWARDING_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Value.h"

namespace tilewright {

/// The values that control flow, or a select, passes this operand on to. The
/// operand must not be a condition or a loop's bound.
SmallVector<Value, 2> forwardedTo(OpOperand &use);

/// The reverse: the values that may be passed on as `value`, which must not be
/// a loop's counter.
SmallVector<Value, 2> passedAs(Value value);

} // namespace tilewright

#endif // TILEWRIGHT_SUPPORT_FORWARDING_H
