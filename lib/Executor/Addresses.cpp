//===- Addresses.cpp - Where a launch's buffers seem to lie ---------------===//

#include "Addresses.h"

namespace tilewright::exec {

Addresses::Addresses(ArrayRef<Argument> arguments) : places(arguments.size()) {
  auto start = [&](size_t i) {
    return reinterpret_cast<intptr_t>(arguments[i].data);
  };
  auto order = llvm::to_vector(llvm::seq(arguments.size()));
  std::ranges::stable_sort(order, {}, start);
  // Each pass takes one group of buffers that overlap in a chain.
  for (ArrayRef<size_t> rest = order; !rest.empty();) {
    intptr_t base = start(rest[0]), end = base + arguments[rest[0]].bytes;
    size_t count = 1;
    for (; count < rest.size() && start(rest[count]) < end; ++count)
      end = std::max(end, start(rest[count]) + arguments[rest[count]].bytes);
    ArrayRef<size_t> group = rest.take_front(count);
    auto first = static_cast<int64_t>(*llvm::min_element(group));
    for (size_t i : group) {
      int64_t address = (first + 1) * 4 * kReach + (start(i) - base);
      places[i] = {address, address + arguments[i].bytes};
    }
    rest = rest.drop_front(count);
  }
}

std::optional<size_t> Addresses::find(int64_t address) const {
  // Of several that hold the address, the one that goes on longest is best.
  auto rank = [&](size_t i) {
    return std::pair(address >= places[i].begin, places[i].end);
  };
  std::optional<size_t> best;
  for (auto [i, place] : llvm::enumerate(places))
    if (address > place.begin - kReach && address < place.begin + kReach &&
        (!best || rank(i) > rank(*best)))
      best = i;
  return best;
}

} // namespace tilewright::exec
