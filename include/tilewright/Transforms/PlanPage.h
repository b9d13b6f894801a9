//===- PlanPage.h - The plan report, for people ---------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANPAGE_H
#define TILEWRIGHT_TRANSFORMS_PLANPAGE_H

#include "tilewright/Transforms/PlanReport.h"

#include "llvm/Support/Error.h"

namespace tilewright {

/// Writes one page that draws address against time for each function and space.
/// It has no script, and loads nothing.
void writeHTML(const PlanReport &report, llvm::raw_ostream &stream);

/// Writes a page for each function that has buffers, and lists them in the
/// folder's index. Several processes may add to one folder at once.
llvm::Error addToFolder(const PlanReport &report, llvm::StringRef folder);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANPAGE_H
