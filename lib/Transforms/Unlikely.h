//===- Unlikely.h - Branches that the model of time leaves out ------------===//

#ifndef TILEWRIGHT_TRANSFORMS_UNLIKELY_H
#define TILEWRIGHT_TRANSFORMS_UNLIKELY_H

#include "llvm/ADT/StringRef.h"

namespace tilewright {

/// On an `scf.if` whose first arm is for a case that the model never assumes,
/// such as a loop that does not run, or a tile that is not whole.
inline constexpr llvm::StringLiteral kUnlikelyAttrName = "pto.unlikely";

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_UNLIKELY_H
