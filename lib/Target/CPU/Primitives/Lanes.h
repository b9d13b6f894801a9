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

/// A `Primitive::loop`, from a function of one row of `Arity` operands.
template <size_t Arity, auto Row>
void eachRow(std::byte *out, int64_t down, const Stream *in, Shape shape) {
  std::array<Stream, Arity> streams;
  std::copy_n(in, Arity, streams.begin());
  for (; shape.rows; --shape.rows, out += down) {
    Row(out, streams.data(), shape.cols);
    for (Stream &stream : streams)
      stream.data += stream.down;
  }
}

/// The code for `Lane`, which is a lambda from `In`s to an `Out`.
template <typename Lane, typename Out, typename... In>
struct Lanes {
  static uint64_t single(uint64_t a, uint64_t b, uint64_t c) {
    return singleOf({a, b, c}, std::index_sequence_for<In...>());
  }
  static HWY_INLINE void row(std::byte *out, const Stream *in, int64_t groups) {
    rowOf(out, in, groups, std::index_sequence_for<In...>());
  }
  static HWY_INLINE void sums(std::byte *out, const Stream *in,
                              int64_t groups) {
    sumsOf(out, in, groups, std::index_sequence_for<In...>());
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
  static HWY_INLINE void rowOf(std::byte *out, const Stream *in, int64_t groups,
                               std::index_sequence<Index...>) {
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

  template <size_t... Index>
  static HWY_INLINE void sumsOf(std::byte *out, const Stream *in,
                                int64_t groups, std::index_sequence<Index...>) {
    using Group [[gnu::vector_size(kGroup * sizeof(Out))]] = Out;
    Stream streams[] = {in[Index]...};
    for (; groups; --groups, out += sizeof(Group)) {
      // Adding this changes no number, not even a negative zero.
      Group total = -Group{};
      HWY_UNROLL(1)
      for (int64_t step = 0; step < kRun; ++step) {
        Group terms;
        HWY_UNROLL(16)
        for (int64_t n = 0; n < kGroup; ++n)
          terms[n] = Lane()(
              readUnaligned<In>(streams[Index].data + n * sizeof(In))...);
        total += terms;
        ((streams[Index].data += streams[Index].step), ...);
      }
      std::memcpy(out, &total, sizeof(Group));
    }
  }
};

template <bool IsProduct, typename Lane, typename Out, typename... In>
Primitive describe(Kind result, Out (Lane::*)(In...) const) {
  using Code = Lanes<Lane, Out, In...>;
  Primitive primitive{Code::single,
                      eachRow<sizeof...(In), Code::row>,
                      result,
                      sizeof...(In),
                      {sizeof(In)...}};
  if constexpr (IsProduct)
    primitive.summingLoop = eachRow<sizeof...(In), Code::sums>;
  return primitive;
}

/// The compiler vectorises `Lane` where it can.
template <bool IsProduct = false, typename Lane>
Primitive eachLane(Kind result, Lane) {
  return describe<IsProduct>(result, &Lane::operator());
}

} // namespace tilewright::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif // TILEWRIGHT_TARGET_CPU_LANES_H
