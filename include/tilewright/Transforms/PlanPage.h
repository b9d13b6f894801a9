//===- PlanPage.h - The plan report, for people ---------------------------===//

#ifndef TILEWRIGHT_TRANSFORMS_PLANPAGE_H
#define TILEWRIGHT_TRANSFORMS_PLANPAGE_H

#include "tilewright/Transforms/PlanReport.h"

#include "llvm/Support/Error.h"

namespace tilewright {

/// Writes one page that draws, for each function, its pipes and its spaces
/// against time. It has no script, and loads nothing.
void writeHTML(const PlanReport &report, llvm::raw_ostream &stream);

/// Writes a page for each function that has buffers, and lists them in the
/// folder's index. Several processes may add to one folder at once.
llvm::Error addToFolder(const PlanReport &report, llvm::StringRef folder);

/// Whether the path ends in `.html` or `.json`, or names a folder.
bool isReportPath(llvm::StringRef path);

/// Writes the report in the form that such a path asks for.
llvm::Error writeReport(const PlanReport &report, llvm::StringRef path);

} // namespace tilewright

#endif // TILEWRIGHT_TRANSFORMS_PLANPAGE_H
