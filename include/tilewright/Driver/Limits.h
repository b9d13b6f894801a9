//===- Limits.h - Refuses input that is too deep or too large -------------===//
//
// MLIR's parser and printer recurse, as do our analyses, so text is checked
// before it is parsed.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_DRIVER_LIMITS_H
#define TILEWRIGHT_DRIVER_LIMITS_H

#include "tilewright/Support/LLVM.h"

#include "mlir/IR/Operation.h"
#include "llvm/Support/SourceMgr.h"

namespace tilewright {

/// Of brackets of any kind, with aliases written out, and so of regions.
inline constexpr int64_t kMaxNesting = 512;
inline constexpr int64_t kMaxTiles = 250'000;
/// What the aliases inside one alias come to when they are written out.
inline constexpr int64_t kMaxAliasBytes = 1 << 20;

/// Checks the main buffer, unless it is bytecode. It also names any character
/// that no token can hold, since most of those cannot be seen, and refuses the
/// mistakes that MLIR's parser does not survive.
LogicalResult checkText(const llvm::SourceMgr &source, raw_ostream &errors);

/// Checks IR, which need not have come from text.
LogicalResult checkLimits(Operation *root);

} // namespace tilewright

#endif // TILEWRIGHT_DRIVER_LIMITS_H
