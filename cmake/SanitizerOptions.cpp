//===- SanitizerOptions.cpp - Defaults of a sanitized build ---------------===//

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)

/// LLVM's allocators poison their slabs in inline code. Only our copies of that
/// code are instrumented, so the prebuilt MLIR would never undo it.
extern "C" [[gnu::visibility("default")]] const char *__asan_default_options() {
  return "allow_user_poisoning=0";
}

extern "C" [[gnu::visibility("default")]] const char *
__ubsan_default_options() {
  return "print_stacktrace=1";
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
