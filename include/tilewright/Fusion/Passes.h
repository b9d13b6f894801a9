//===- Passes.h - Passes over programs of launches ------------------------===//

#ifndef TILEWRIGHT_FUSION_PASSES_H
#define TILEWRIGHT_FUSION_PASSES_H

#include "tilewright/Dialect/Tile/ProgramOps.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"

namespace tilewright::fusion {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/Fusion/Passes.h.inc"

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_PASSES_H
