//===- Files.h - Reads and writes whole files -----------------------------===//

#ifndef TILEWRIGHT_SYSTEM_FILES_H
#define TILEWRIGHT_SYSTEM_FILES_H

#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace tilewright {

/// The limit on a program or a table.
inline constexpr int64_t kMaxFileBytes = int64_t(256) << 20;

/// Reads a file, or standard input for `-`.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readFile(llvm::StringRef path);

/// Reads as `readFile` does, and gives UTF-8 with no byte-order mark. A file
/// that has no such mark is left as it is.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
readText(llvm::StringRef path);

/// Replaces a file in one step, so that a failure or a kill leaves the old one.
/// Its permissions, and symbolic links to it, are kept. Pipes, devices and
/// standard output, which is `-`, are written directly.
llvm::Error writeFile(llvm::StringRef path, llvm::StringRef text);

} // namespace tilewright

#endif // TILEWRIGHT_SYSTEM_FILES_H
