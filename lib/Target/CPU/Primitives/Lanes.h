//===- Lanes.h - Primitives from functions of single elements -------------===//

// Highway's guard lets it in once for each instruction set.
#if defined(TILEWRIGHT_TARGET_CPU_LANES_H) == defined(HWY_TARGET_TOGGLE)
#ifdef TILEWRIGHT_TARGET_CPU_LANES_H
#undef TILEWRIGHT_TARGET_CPU_LANES_H
#else
#define TILEWRIGHT_TARGET_CPU_LANES_H
#endif

#include "Dispatch.h"

#include <hwy/highway.h>

#include <bit>
#include <type_traits>
#include <utility>

HWY_BEFORE_NAMESPACE();
namespace tilewright::cpu::HWY_NAMESPACE {

static_assert(std::endian::native == std::endian::little);

/// A `bool` would be undefined for bytes other than 0 and 1.
using Truth = uint8_t;

/// The code for `Lane`, which is a lambda from `In`s to an `Out`.
template <typename Lane, typename Out, typename... In>
struct Lanes {
  static uint64_t single(uint64_t a, uint64_t b, uint64_t c) {
    return singleOf({a, b, c}, std::index_sequence_for<In...>());
  }
  static void loop(std::byte *out, const Stream *in, int64_t groups) {
    loopOf(out, in, groups, std::index_sequence_for<In...>());
  }

private:
  template <size_t... Index>
  static HWY_INLINE uint64_t singleOf(std::array<uint64_t, kMaxArity> words,
                                      std::index_sequence<Index...>) {
    uint64_t word = 0;
    writeUnaligned(reinterpret_cast<std::byte *>(&word),
                   Lane()(readUnaligned<In>(
                       reinterpret_cast<std::byte *>(&words[Index]))...));
    return word;
  }

  template <size_t... Index>
  static HWY_INLINE void loopOf(std::byte *out, const Stream *in,
                                int64_t groups, std::index_sequence<Index...>) {
    Stream streams[] = {in[Index]...};
    for (; groups; --groups, out += kGroup * sizeof(Out)) {
#pragma omp simd simdlen(kGroup)
      for (int64_t n = 0; n < kGroup; ++n)
        writeUnaligned(
            out + n * sizeof(Out),
            Lane()(readUnaligned<In>(streams[Index].data + n * sizeof(In))...));
      ((streams[Index].data += streams[Index].step), ...);
    }
  }
};

template <typename Lane, typename Out, typename... In>
Primitive describe(Kind result, Out (Lane::*)(In...) const) {
  using Code = Lanes<Lane, Out, In...>;
  return {Code::single, Code::loop, result, sizeof...(In), {sizeof(In)...}};
}

/// The compiler vectorises `Lane` where it can.
template <typename Lane>
Primitive eachLane(Kind result, Lane) {
  return describe(result, &Lane::operator());
}

} // namespace tilewright::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif // TILEWRIGHT_TARGET_CPU_LANES_H
