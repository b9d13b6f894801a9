//===- ByteSet.cpp - A set of byte addresses ------------------------------===//

#include "tilewright/Support/ByteSet.h"

#include "llvm/ADT/STLExtras.h"

namespace tilewright {

ByteSet ByteSet::fromIntervals(llvm::SmallVector<Interval> intervals) {
  if (!std::ranges::is_sorted(intervals, {}, &Interval::begin))
    std::ranges::sort(intervals, {}, &Interval::begin);
  ByteSet set;
  for (Interval next : intervals) {
    if (next.size() <= 0)
      continue;
    if (!set.empty() && next.begin <= set.parts.back().end)
      set.parts.back().end = std::max(set.parts.back().end, next.end);
    else
      set.parts.push_back(next);
  }
  return set;
}

bool ByteSet::overlaps(const ByteSet &other) const {
  if (!hull().overlaps(other.hull()))
    return false;
  const Interval *a = parts.begin(), *b = other.parts.begin();
  while (a != parts.end() && b != other.parts.end()) {
    if (a->overlaps(*b))
      return true;
    ++(a->end <= b->end ? a : b);
  }
  return false;
}

ByteSet ByteSet::shifted(int64_t distance) const {
  ByteSet set = *this;
  for (Interval &part : set.parts)
    part = {part.begin + distance, part.end + distance};
  return set;
}

ByteSet ByteSet::operator|(const ByteSet &other) const {
  llvm::SmallVector<Interval> merged(parts.size() + other.parts.size());
  std::ranges::merge(parts, other.parts, merged.begin(), {}, &Interval::begin,
                     &Interval::begin);
  return fromIntervals(std::move(merged));
}

ByteSet ByteSet::operator-(const ByteSet &other) const {
  ByteSet set;
  const Interval *cut = other.parts.begin();
  for (Interval part : parts) {
    while (cut != other.parts.end() && cut->end <= part.begin)
      ++cut;
    for (const Interval *next = cut;
         next != other.parts.end() && next->begin < part.end; ++next) {
      if (next->begin > part.begin)
        set.parts.push_back({part.begin, next->begin});
      part.begin = next->end;
    }
    if (part.size() > 0)
      set.parts.push_back(part);
  }
  return set;
}

} // namespace tilewright
