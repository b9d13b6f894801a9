//===- PlanPage.h - The plan report, for people ---------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANPAGE_H
#define TILEWRIGHT_TRANSFORMS_PLANPAGE_H

#include "tilewright/Transforms/PlanReport.h"

namespace tilewright {

/// Writes one page that draws address against time for each function and space.
/// It has no script, and loads nothing.
void writeHTML(const PlanReport &report, llvm::raw_ostream &stream);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANPAGE_H
