//===- TestProblems.h - Seeded problems, and a reference solver -----------===//

#ifndef TILEWRIGHT_TEST_UNIT_PACKING_TESTPROBLEMS_H
#define TILEWRIGHT_TEST_UNIT_PACKING_TESTPROBLEMS_H

#include "tilewright/Packing/Problem.h"

#include <random>

namespace tilewright::packing::test {

inline Buffer live(int64_t begin, int64_t end, int64_t size,
                   int64_t alignment = 1,
                   std::optional<int64_t> fixed = std::nullopt) {
  return {{{begin, end, size}}, alignment, fixed};
}

/// The same numbers with every standard library, unlike the distributions.
class Dice {
public:
  explicit Dice(uint32_t seed) : engine(seed) {}
  int64_t roll(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(engine() % (most - least + 1));
  }
  bool oneIn(int64_t times) { return roll(1, times) == 1; }

private:
  std::mt19937 engine;
};

inline bool collide(const Buffer &a, int64_t offsetOfA, const Buffer &b,
                    int64_t offsetOfB) {
  for (const Span &x : a.spans)
    for (const Span &y : b.spans)
      if (std::max(x.begin, y.begin) < std::min(x.end, y.end) &&
          std::max(offsetOfA, offsetOfB) <
              std::min(offsetOfA + x.size, offsetOfB + y.size))
        return true;
  return false;
}

/// Tries every offset for each buffer after the `chosen` ones.
inline bool fitsByBruteForce(const Problem &problem, Offsets chosen = {}) {
  if (chosen.size() == problem.buffers.size())
    return true;
  const Buffer &buffer = problem.buffers[chosen.size()];
  chosen.push_back(0);
  for (int64_t offset = 0; offset + buffer.size() <= problem.capacity;
       ++offset) {
    bool allowed =
        buffer.fixed ? offset == *buffer.fixed : offset % buffer.alignment == 0;
    for (size_t i = 0; allowed && i + 1 < chosen.size(); ++i)
      allowed = (buffer.fixed && problem.buffers[i].fixed) ||
                !collide(buffer, offset, problem.buffers[i], chosen[i]);
    chosen.back() = offset;
    if (allowed && fitsByBruteForce(problem, chosen))
      return true;
  }
  return false;
}

struct Features {
  const char *name;
  bool alignment = false, fixed = false, gaps = false, varyingSizes = false;
};

/// A few small buffers, some of them alike, with no capacity set.
inline Problem smallProblem(uint32_t seed, const Features &features) {
  Dice dice(seed);
  Problem problem;
  for (int64_t count = dice.roll(4, 7); count > 0; --count) {
    if (!problem.buffers.empty() && dice.oneIn(6)) {
      problem.buffers.push_back(problem.buffers.back());
      continue;
    }
    Buffer buffer;
    int64_t time = dice.roll(0, 5), size = dice.roll(1, 4);
    bool several = features.gaps || features.varyingSizes;
    for (int64_t spans = several ? dice.roll(1, 3) : 1; spans > 0; --spans) {
      int64_t end = time + dice.roll(features.gaps ? 0 : 1, several ? 2 : 4);
      buffer.spans.push_back(
          {time, end, features.varyingSizes ? dice.roll(0, 4) : size});
      time = end + (features.gaps ? dice.roll(0, 3) : 0);
    }
    if (features.alignment && dice.oneIn(2))
      buffer.alignment = dice.roll(2, 4);
    if (features.fixed && dice.oneIn(5))
      buffer.fixed = dice.roll(0, 6);
    problem.buffers.push_back(buffer);
  }
  return problem;
}

/// A problem that fits with almost no room to spare: as buffers die, new ones
/// take exactly their bytes.
inline Problem plantedProblem(uint32_t seed, size_t count,
                              const Features &features) {
  constexpr int64_t kCapacity = 64, kForever = 1'000'000;
  Dice dice(seed);
  Problem problem{{}, kCapacity};
  Offsets offsets;
  std::vector<size_t> ownerOf(kCapacity);
  auto fill = [&](int64_t low, int64_t high, int64_t time) {
    while (low < high) {
      int64_t size = std::min(dice.roll(1, 16), high - low);
      // A buffer that died here earlier may come back to life.
      size_t owner = features.gaps ? 0 : offsets.size();
      while (owner < offsets.size() &&
             (offsets[owner] != low || !dice.oneIn(4)))
        ++owner;
      if (owner == offsets.size()) {
        offsets.push_back(low);
        Buffer &buffer = problem.buffers.emplace_back();
        if (int64_t alignment = dice.roll(2, 8);
            features.alignment && low % alignment == 0)
          buffer.alignment = alignment;
        if (features.fixed && dice.oneIn(12))
          buffer.fixed = low;
      }
      problem.buffers[owner].spans.push_back({time, kForever, size});
      std::fill_n(ownerOf.begin() + low, size, owner);
      low += size;
    }
  };
  fill(0, kCapacity, 0);
  for (int64_t time = 1; problem.buffers.size() < count; ++time) {
    int64_t low = offsets[ownerOf[dice.roll(0, kCapacity - 1)]], high = low;
    for (int64_t deaths = dice.roll(1, 3); deaths > 0 && high < kCapacity;
         --deaths) {
      Span &span = problem.buffers[ownerOf[high]].spans.back();
      span.end = time;
      high += span.size;
    }
    fill(low, high, time);
  }
  return problem;
}

} // namespace tilewright::packing::test

#endif // TILEWRIGHT_TEST_UNIT_PACKING_TESTPROBLEMS_H
