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

  /// The first range that ends above `offset`.
  auto after(int64_t offset) const {
    return std::ranges::upper_bound(ranges, offset, {}, &Range::high);
  }

  auto begin() const { return ranges.begin(); }
  auto end() const { return ranges.end(); }
  int64_t top() const { return ranges.back().high; }
  void clear() { ranges.clear(); }
  bool empty() const { return ranges.empty(); }

private:
  std::vector<Range> ranges;
};

} // namespace tilewright::packing

#endif // TILEWRIGHT_PACKING_RANGESET_H
