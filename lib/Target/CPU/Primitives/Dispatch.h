//===- Dispatch.h - Compiling a file for each instruction set -------------===//
//
// A file that defines `HWY_TARGET_INCLUDE` as its own name, and then includes
// `hwy/foreach_target.h`, is compiled again in a namespace for each of
// Highway's targets. This header must come before that one.
//
//===----------------------------------------------------------------------===//

#ifndef TILEWRIGHT_TARGET_CPU_PRIMITIVES_DISPATCH_H
#define TILEWRIGHT_TARGET_CPU_PRIMITIVES_DISPATCH_H

#include "tilewright/Target/CPU/Primitives.h"

#ifdef __x86_64__
#define HWY_DISABLED_TARGETS                                                   \
  (~(HWY_SCALAR | HWY_EMU128 | HWY_SSE4 | HWY_AVX2 | HWY_AVX3))
#else
#define HWY_COMPILE_ONLY_STATIC
#endif

/// The version of the function `NAME` for an `InstructionSet`.
#define TILEWRIGHT_VERSION(NAME, SET)                                          \
  ::tilewright::cpu::choose(                                                   \
      SET, &HWY_STATIC_DISPATCH(NAME),                                         \
      {HWY_CHOOSE_SSE4(NAME), HWY_CHOOSE_AVX2(NAME), HWY_CHOOSE_AVX3(NAME)})

namespace tilewright::cpu {

/// A version is null if the baseline is at least as good.
template <typename Pointer>
Pointer choose(InstructionSet set, Pointer baseline,
               std::array<Pointer, 3> versions) {
  auto index = static_cast<size_t>(set);
  return index && versions[index - 1] ? versions[index - 1] : baseline;
}

/// Each of these gives a primitive with no loop for what the other has.
Primitive findArithmetic(Function function, Kind kind, InstructionSet set);
Primitive findMath(Function function, Kind kind, InstructionSet set);

} // namespace tilewright::cpu

#endif // TILEWRIGHT_TARGET_CPU_PRIMITIVES_DISPATCH_H
