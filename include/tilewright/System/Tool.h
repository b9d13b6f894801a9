//===- Tool.h - What every command sets up --------------------------------===//

#ifndef TILEWRIGHT_SYSTEM_TOOL_H
#define TILEWRIGHT_SYSTEM_TOOL_H

#include "llvm/ADT/StringRef.h"
#include "llvm/Support/InitLLVM.h"

namespace tilewright {

/// The project's version number.
llvm::StringRef version();

/// Lives as long as `main`. It answers `--version`, and turns a lack of memory
/// or a limit on the size of files into an error instead of a crash.
class InitTool : llvm::InitLLVM {
public:
  InitTool(int &argc, char **&argv);
};

} // namespace tilewright

#endif // TILEWRIGHT_SYSTEM_TOOL_H
