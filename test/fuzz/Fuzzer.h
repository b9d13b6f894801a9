//===- Fuzzer.h - What libFuzzer calls, and what the fuzzers share --------===//

#ifndef TILEWRIGHT_TEST_FUZZ_FUZZER_H
#define TILEWRIGHT_TEST_FUZZ_FUZZER_H

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string_view>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
int LLVMFuzzerTestOneInput(const char *data, size_t size);
[[gnu::visibility("default")]] size_t LLVMFuzzerCustomMutator(char *data,
                                                              size_t size,
                                                              size_t capacity,
                                                              unsigned seed);
size_t LLVMFuzzerMutate(char *data, size_t size, size_t capacity);
}
// NOLINTEND(readability-identifier-naming)

/// Makes a finding of a broken promise.
inline void require(bool holds, std::string_view promise,
                    std::string_view details = {}) {
  if (holds)
    return;
  std::cerr << "broken: " << promise << '\n' << details << '\n';
  std::abort();
}

#endif // TILEWRIGHT_TEST_FUZZ_FUZZER_H
