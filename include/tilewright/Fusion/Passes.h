//===- Passes.h - Passes over programs of launches ------------------------===//

#ifndef TILEWRIGHT_FUSION_PASSES_H
#define TILEWRIGHT_FUSION_PASSES_H

#include "tilewright/Dialect/Tile/ProgramOps.h"
#include "tilewright/Dialect/Tile/Transforms/Passes.h"

namespace tilewright::fusion {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tilewright/Fusion/Passes.h.inc"

/// On a step: the positions of the steps that it waits for.
inline constexpr StringLiteral kAfterAttrName = "after";
/// On a kernel: what its user calls it.
inline constexpr StringLiteral kNameAttrName = "label";

/// The launches that are in no grid, and the grids.
SmallVector<Operation *> stepsOf(tile::ProgramOp program);
SmallVector<tile::LaunchOp> launchesOf(Operation *step);
StringRef nameOf(func::FuncOp kernel);

} // namespace tilewright::fusion

#endif // TILEWRIGHT_FUSION_PASSES_H
