//===- Spans.cpp - Operations on lifetimes --------------------------------===//

#include "tilewright/Planning/Spans.h"

namespace tilewright::planning {

using packing::Buffer;
using packing::Span;

std::vector<Span> unite(const std::vector<Span> &a,
                        const std::vector<Span> &b) {
  std::vector<Span> result;
  auto x = a.begin(), y = b.begin();
  constexpr Span kNone = {INT64_MAX, INT64_MAX, 0};
  for (int64_t now = INT64_MIN; x != a.end() || y != b.end();) {
    Span p = x == a.end() ? kNone : *x, q = y == b.end() ? kNone : *y;
    now = std::max(now, std::min(p.begin, q.begin));
    int64_t next = std::min(p.begin > now ? p.begin : p.end,
                            q.begin > now ? q.begin : q.end);
    int64_t size =
        std::max(p.begin > now ? 0 : p.size, q.begin > now ? 0 : q.size);
    if (!result.empty() && result.back().end == now &&
        result.back().size == size)
      result.back().end = next;
    else
      result.push_back({now, next, size});
    now = next;
    x += p.end == now;
    y += q.end == now;
  }
  return result;
}

int64_t sizeAt(const Buffer &buffer, int64_t tick) {
  auto span = std::ranges::upper_bound(buffer.spans, tick, {}, &Span::end);
  return span != buffer.spans.end() && span->begin <= tick ? span->size : 0;
}

bool meet(const Buffer &a, const Buffer &b) {
  return std::ranges::any_of(a.spans, [&](Span span) {
    auto next = std::ranges::upper_bound(b.spans, span.begin, {}, &Span::end);
    return next != b.spans.end() && next->begin < span.end;
  });
}

} // namespace tilewright::planning
