// Runs `kernel` on the words 0, 1, 2..., and prints those that it changes.

#include <cstdint>
#include <cstdio>
#include <numeric>
#include <vector>

void kernel(int64_t *words);

int main() {
  std::vector<int64_t> words(1 << 14);
  std::iota(words.begin(), words.end(), 0);
  kernel(words.data());
  for (size_t i = 0; i < words.size(); ++i)
    if (words[i] != int64_t(i))
      std::printf("%zu: %lld\n", i, static_cast<long long>(words[i]));
}
