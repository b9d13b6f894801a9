//===- ReportFile.cpp - The form of report that a path asks for -----------===//

#include "tilewright/System/Files.h"
#include "tilewright/Transforms/PlanPage.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

namespace tilewright {

static bool isFile(llvm::StringRef path) {
  return path.ends_with_insensitive(".html") ||
         path.ends_with_insensitive(".json");
}

bool isReportPath(llvm::StringRef path) {
  return isFile(path) || path.ends_with("/") ||
         !llvm::sys::path::has_extension(path) ||
         llvm::sys::fs::is_directory(path);
}

llvm::Error writeReport(const PlanReport &report, llvm::StringRef path) {
  if (!isFile(path))
    return addToFolder(report, path);
  std::string text;
  llvm::raw_string_ostream stream(text);
  (path.ends_with_insensitive(".html") ? writeHTML : writeJSON)(report, stream);
  return writeFile(path, text);
}

} // namespace tilewright
