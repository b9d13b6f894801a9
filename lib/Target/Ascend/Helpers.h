//===- Helpers.h - Functions that the output defines for itself -----------===//

#ifndef TILEWRIGHT_TARGET_ASCEND_HELPERS_H
#define TILEWRIGHT_TARGET_ASCEND_HELPERS_H

#include "tilewright/Support/LLVM.h"

#include <bitset>

namespace tilewright::ascend {

/// Each is a template over one type, which most calls spell out.
enum class Helper : uint8_t {
  Max,
  Min,
  FloorDiv,
  CeilDiv,
  Maximum,
  Minimum,
  MaxNum,
  MinNum,
  BitCast,
  Require,
  Count
};
using HelperSet = std::bitset<static_cast<size_t>(Helper::Count)>;

/// Starts every helper's name, and no other.
inline constexpr StringLiteral kHelperPrefix = "tw_";

std::string helperName(Helper helper);
std::string helperDefinition(Helper helper);

} // namespace tilewright::ascend

#endif // TILEWRIGHT_TARGET_ASCEND_HELPERS_H
