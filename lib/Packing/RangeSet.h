//===- RangeSet.h - A union of address ranges -----------------------------===//

#ifndef TILEWRIGHT_PACKING_RANGESET_H
#define TILEWRIGHT_PACKING_RANGESET_H

#include <algorithm>
#include <cstdint>
#include <vector>

namespace tilewright::packing {

/// Half-open ranges, kept sorted and merged.
class RangeSet {
public:
  struct Range {
    int64_t low;
    int64_t high;
  };

  void add(int64_t low, int64_t high) {
    auto first = std::ranges::lower_bound(ranges, low, {}, &Range::high);
    auto last = first;
    for (; last != ranges.end() && last->low <= high; ++last) {
      low = std::min(low, last->low);
      high = std::max(high, last->high);
    }
    if (first == last) {
      ranges.insert(first, {low, high});
      return;
    }
    *first = {low, high};
    ranges.erase(first + 1, last);
  }

  /// The lowest offset from `offset` up at which `size` bytes are free.
  int64_t nextHole(int64_t offset, int64_t size) const {
    for (auto it = std::ranges::upper_bound(ranges, offset, {}, &Range::high);
         it != ranges.end() && it->low < offset + size; ++it)
      offset = it->high;
    return offset;
  }

  auto begin() const { return ranges.begin(); }
  auto end() const { return ranges.end(); }
  bool empty() const { return ranges.empty(); }

private:
  std::vector<Range> ranges;
};

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_RANGESET_H
