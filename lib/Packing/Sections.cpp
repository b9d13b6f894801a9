//===- Sections.cpp - A problem with its time compressed ------------------===//

#include "Sections.h"

namespace tilewright::packing {
namespace {

bool takesRoom(const Span &span) {
  return span.size > 0 && span.begin < span.end;
}

/// An instant in each section: the last start before some span ends.
std::vector<int64_t> sectionTimes(const Problem &problem) {
  std::vector<std::pair<int64_t, bool>> events;
  for (const Buffer &buffer : problem.buffers)
    for (const Span &span : buffer.spans)
      if (takesRoom(span)) {
        events.emplace_back(span.begin, true);
        events.emplace_back(span.end, false);
      }
  std::ranges::sort(events);
  std::vector<int64_t> times;
  for (size_t i = 0; i + 1 < events.size(); ++i)
    if (events[i].second && !events[i + 1].second)
      times.push_back(events[i].first);
  return times;
}

std::vector<Item> makeItems(const Problem &problem) {
  std::vector<int64_t> times = sectionTimes(problem);
  auto sectionFrom = [&](int64_t time) {
    return static_cast<int>(std::ranges::lower_bound(times, time) -
                            times.begin());
  };
  std::vector<Item> items;
  for (size_t i = 0; i < problem.buffers.size(); ++i) {
    const Buffer &buffer = problem.buffers[i];
    Item item{i, {}, buffer.size(), buffer.alignment, buffer.fixed};
    for (const Span &span : buffer.spans) {
      if (!takesRoom(span))
        continue;
      Piece piece{sectionFrom(span.begin), sectionFrom(span.end), span.size};
      if (!item.pieces.empty() && item.pieces.back().last == piece.first &&
          item.pieces.back().size == piece.size)
        item.pieces.back().last = piece.last;
      else
        item.pieces.push_back(piece);
    }
    if (!item.pieces.empty())
      items.push_back(std::move(item));
  }
  return items;
}

} // namespace

std::vector<Sections> splitIntoParts(const Problem &problem) {
  std::vector<Item> items = makeItems(problem);
  auto fixed = std::ranges::stable_partition(
      items, [](const Item &item) { return !item.fixed; });
  std::stable_sort(items.begin(), fixed.begin(),
                   [](const Item &a, const Item &b) {
                     return a.pieces.front().first < b.pieces.front().first;
                   });

  std::vector<Sections> parts;
  std::vector<int> starts, ends;
  for (auto it = items.begin(); it != fixed.begin(); ++it) {
    if (parts.empty() || it->pieces.front().first >= ends.back()) {
      parts.emplace_back();
      starts.push_back(it->pieces.front().first);
      ends.push_back(0);
    }
    ends.back() = std::max(ends.back(), it->pieces.back().last);
    parts.back().count = ends.back() - starts.back();
    for (Piece &piece : it->pieces) {
      piece.first -= starts.back();
      piece.last -= starts.back();
    }
    parts.back().items.push_back(std::move(*it));
  }

  // A fixed buffer ties nothing together: each part gets its own slice of it.
  for (const Item &item : fixed)
    for (const Piece &piece : item.pieces) {
      size_t part = std::ranges::upper_bound(ends, piece.first) - ends.begin();
      for (; part < parts.size() && starts[part] < piece.last; ++part) {
        Piece slice{std::max(piece.first - starts[part], 0),
                    std::min(piece.last, ends[part]) - starts[part],
                    piece.size};
        parts[part].items.push_back(
            {item.buffer, {slice}, piece.size, 1, item.fixed});
      }
    }
  return parts;
}

} // namespace tilewright::packing
