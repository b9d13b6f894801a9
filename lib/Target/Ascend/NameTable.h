//===- NameTable.h - From the source's names to C++ identifiers -----------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_NAMETABLE_H
#define TILEWRIGHT_TARGET_ASCEND_NAMETABLE_H

#include "tilewright/Support/LLVM.h"

#include "llvm/ADT/StringMap.h"

#include <string>

namespace tilewright::ascend {

/// Hands out identifiers that are distinct from each other, and from whatever
/// the language, the headers, EmitC's printer and PyPTO's edits give a meaning.
class NameTable {
public:
  /// The printer names parameters `v1`, `v2`..., and loop counters likewise,
  /// with the letters from `i` on by their depth.
  /// What `outer` has handed out is not handed out again.
  explicit NameTable(unsigned loopDepth = 0, const NameTable *outer = nullptr)
      : loopDepth(loopDepth), outer(outer) {}

  /// Each is as close to `wanted` as is safe. Callers link by a function's
  /// name, so that changes only if it must.
  std::string variable(StringRef wanted);
  std::string function(StringRef wanted);
  /// `wanted` is safe, but may be taken.
  std::string unique(StringRef wanted);
  /// `stem0`, `stem1` and so on.
  std::string numbered(StringRef stem);

  /// Whether the printer may give this name to a parameter or a loop counter.
  bool isThePrinters(StringRef name) const;

private:
  bool take(StringRef name);

  unsigned loopDepth;
  const NameTable *outer;
  /// With the last suffix tried after each name.
  llvm::StringMap<unsigned> taken;
  llvm::StringMap<unsigned> counters;
};

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_NAMETABLE_H
