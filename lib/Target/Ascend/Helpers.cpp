//===- Helpers.cpp - Functions that the output defines for itself ---------===//
//
// Device code cannot call the standard library.
//
//===----------------------------------------------------------------------===//

#include "Helpers.h"

#include "llvm/Support/FormatVariadic.h"

namespace tilewright::ascend {
namespace {

struct Definition {
  StringRef name, body;
  StringRef parameters = "T a, T b";
  StringRef moreTypes = "";
};

const Definition &definitionOf(Helper helper) {
  static const std::array<Definition, HelperSet().size()> definitions = {{
      {"max", "return a > b ? a : b;"},
      {"min", "return a < b ? a : b;"},
      {"floor_div", "return a / b - (a % b != 0 && (a < 0) != (b < 0));"},
      {"ceil_div", "return a / b + (a % b != 0 && (a > 0) == (b > 0));"},
      {"maximum", "return a != a || a > b || (a == b && 1 / a > 0) ? a : b;"},
      {"minimum", "return a != a || a < b || (a == b && 1 / a < 0) ? a : b;"},
      {"max_num", "return b != b || a > b ? a : b;"},
      {"min_num", "return b != b || a < b ? a : b;"},
      {"bit_cast",
       "T to;\n  __builtin_memcpy(&to, &from, sizeof(T));\n  return to;",
       "From from", ", typename From"},
      {"require",
       "if (!holds)\n#if defined(__CPU_SIM)\n    __builtin_trap();\n#else\n"
       "    trap();\n#endif\n  return holds;",
       "T holds"},
  }};
  return definitions[static_cast<size_t>(helper)];
}

} // namespace

std::string helperName(Helper helper) {
  return (kHelperPrefix + definitionOf(helper).name).str();
}

std::string helperDefinition(Helper helper) {
  const Definition &definition = definitionOf(helper);
  return llvm::formatv(
      "template <typename T{0}>\nstatic AICORE inline T {1}({2}) {{\n  {3}\n}",
      definition.moreTypes, helperName(helper), definition.parameters,
      definition.body);
}

} // namespace tilewright::ascend
