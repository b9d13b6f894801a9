//===- Unaligned.h - Values at any address --------------------------------===//

#ifndef TILEWRIGHT_SYSTEM_UNALIGNED_H
#define TILEWRIGHT_SYSTEM_UNALIGNED_H

#include <cstddef>
#include <cstring>

namespace tilewright {

template <typename T>
T readUnaligned(const std::byte *address) {
  T value;
  std::memcpy(&value, address, sizeof(T));
  return value;
}

template <typename T>
void writeUnaligned(std::byte *address, T value) {
  std::memcpy(address, &value, sizeof(T));
}

} // namespace tilewright

#endif // TILEWRIGHT_SYSTEM_UNALIGNED_H
