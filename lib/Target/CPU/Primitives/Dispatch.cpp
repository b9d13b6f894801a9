//===- Dispatch.cpp - Choosing an instruction set -------------------------===//

#include "Dispatch.h"

namespace tilewright::cpu {

InstructionSet hostInstructionSet() {
#ifdef __x86_64__
  if (!__builtin_cpu_supports("sse4.2") || !__builtin_cpu_supports("aes") ||
      !__builtin_cpu_supports("pclmul"))
    return InstructionSet::Baseline;
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("f16c"))
    return InstructionSet::SSE4;
  if (!__builtin_cpu_supports("avx512vl") ||
      !__builtin_cpu_supports("avx512dq") ||
      !__builtin_cpu_supports("avx512bw"))
    return InstructionSet::AVX2;
  return InstructionSet::AVX512;
#else
  return InstructionSet::Baseline;
#endif
}

Primitive findPrimitive(Function function, Kind kind, InstructionSet set) {
  Primitive primitive = findArithmetic(function, kind, set);
  return primitive.loop ? primitive : findMath(function, kind, set);
}

} // namespace tilewright::cpu
