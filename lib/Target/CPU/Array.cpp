//===- Array.cpp - The elements of one value ------------------------------===//

#include "Array.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace tilewright::cpu {
namespace {

struct BFloat {
  BFloat() = default;
  explicit BFloat(float value) {
    auto wide = std::bit_cast<uint32_t>(value);
    bits =
        std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  operator float() const { return std::bit_cast<float>(uint32_t(bits) << 16); }

  uint16_t bits;
};

/// As a signed number, true is -1.
struct Truth {
  Truth() = default;
  explicit Truth(int64_t value) : bits(value & 1) {}
  operator int64_t() const { return -int64_t(bits & 1); }

  uint8_t bits;
};

/// Calls `action` with a value of the C++ type that stores `element`, which is
/// of the same kind as `Lane`.
template <typename Lane, typename Action>
void withStorage(Type element, Action action) {
  // NOLINTBEGIN(bugprone-branch-clone): the types differ.
  if constexpr (std::is_floating_point_v<Lane>) {
    if (element.isF32())
      return action(float());
    if (element.isBF16())
      return action(BFloat());
    return element.isF16() ? action(_Float16()) : action(double());
  } else {
    switch (bitsOf(element)) {
    case 1:
      return action(Truth());
    case 8:
      return action(int8_t());
    case 16:
      return action(int16_t());
    case 32:
      return action(int32_t());
    default:
      return action(int64_t());
    }
  }
  // NOLINTEND(bugprone-branch-clone)
}

} // namespace

unsigned bitsOf(Type type) {
  return type.isIntOrFloat() ? type.getIntOrFloatBitWidth() : 64;
}

Array::Array(Type type)
    : type(getElementTypeOrSelf(type)),
      elementBytes(llvm::divideCeil(bitsOf(this->type), 8)) {
  if (auto tile = dyn_cast<RankedTensorType>(type)) {
    numRows = tile.getDimSize(0);
    numCols = tile.getDimSize(1);
  }
  bytes.assign(size() * elementBytes, kPoison[0]);
}

template <typename T>
Lanes<T> Array::unpack() const {
  Lanes<T> lanes;
  lanes.resize_for_overwrite(size());
  withStorage<T>(type, [&](auto stored) {
    const std::byte *next = bytes.data();
    for (T &lane : lanes) {
      std::memcpy(&stored, next, sizeof(stored));
      next += sizeof(stored);
      lane = static_cast<T>(stored); // NOLINT(*-signed-char-misuse)
    }
  });
  return lanes;
}

template <typename T>
void Array::pack(ArrayRef<T> lanes) {
  withStorage<T>(type, [&]<typename Stored>(Stored stored) {
    using Via = std::conditional_t<std::is_floating_point_v<T> &&
                                       sizeof(Stored) <= sizeof(float),
                                   float, T>;
    std::byte *next = bytes.data();
    for (T lane : lanes) {
      stored = static_cast<Stored>(static_cast<Via>(lane));
      std::memcpy(next, &stored, sizeof(stored));
      next += sizeof(stored);
    }
  });
}

int64_t Array::integer() const { return unpack<int64_t>()[0]; }

template Lanes<int64_t> Array::unpack() const;
template Lanes<float> Array::unpack() const;
template Lanes<double> Array::unpack() const;
template void Array::pack(ArrayRef<int64_t>);
template void Array::pack(ArrayRef<float>);
template void Array::pack(ArrayRef<double>);

} // namespace tilewright::cpu
