//===- CudaDriver.h - The little that we use of CUDA's driver -------------===//

#ifndef TILEWRIGHT_RUNTIME_CUDADRIVER_H
#define TILEWRIGHT_RUNTIME_CUDADRIVER_H

#include "tilewright/Runtime/Executable.h"

namespace tilewright::runtime::cuda {

void *findEntry(const char *name) noexcept;
[[noreturn]] void throwStatus(const char *name, int status);

/// Our own status, for a call that the driver lacks.
inline constexpr int kNoEntry = -1;

/// Makes a string literal a template's argument.
template <size_t N>
struct EntryName {
  constexpr EntryName(const char (&name)[N]) { std::copy_n(name, N, text); }
  char text[N];
};

/// Returns a `CUresult`. Each argument must have the width that CUDA declares.
template <EntryName Name, typename... Args>
int attempt(Args... args) noexcept {
  static auto entry = reinterpret_cast<int (*)(Args...)>(findEntry(Name.text));
  return entry ? entry(args...) : kNoEntry;
}

template <EntryName Name, typename... Args>
void call(Args... args) {
  if (int status = attempt<Name>(args...))
    throwStatus(Name.text, status);
}

/// The number in a place such as "cuda:1".
int ordinalOf(StringRef place);
/// A GPU's primary context, which PyTorch uses too.
Handle contextOf(int gpu);

/// Makes a context current, unless it is so already.
class ContextScope {
public:
  explicit ContextScope(Handle context);
  ContextScope(const ContextScope &) = delete;
  ~ContextScope();

private:
  Handle before = 0;
};

/// For calls that are no part of a capture that is under way, and must not end
/// it.
class RelaxedCapture {
public:
  static constexpr int kMode = 2;

  RelaxedCapture() { attempt<"cuThreadExchangeStreamCaptureMode">(&mode); }
  RelaxedCapture(const RelaxedCapture &) = delete;
  ~RelaxedCapture() { attempt<"cuThreadExchangeStreamCaptureMode">(&mode); }

private:
  int mode = kMode;
};

/// What a stream is being captured into.
struct Capture {
  /// None if it is not being captured.
  static std::optional<Capture> of(Handle stream);
  /// Makes what is captured next wait for just these nodes.
  static void continueFrom(Handle stream, ArrayRef<Handle> nodes);

  uint64_t id;
  Handle graph;
  /// The nodes that the next one would wait for.
  SmallVector<Handle, 2> tips;
};

/// Has the driver call `release(token)`, on a thread of its own, once `graph`
/// and all that hold the result are gone, and have finished running.
Handle attachUserObject(Handle graph, void (*release)(void *), void *token);

/// A stream that is ordered with no other.
struct OwnStream {
  OwnStream() { call<"cuStreamCreate">(&handle, /*non-blocking*/ 1U); }
  OwnStream(const OwnStream &) = delete;
  ~OwnStream() { attempt<"cuStreamDestroy_v2">(handle); }

  Handle handle = 0;
};

/// The function of a `tile.code`. Its module is loaded once, and never
/// unloaded, since a caller's captured graph may still run it.
Handle loadFunction(Handle context, tile::CodeOp code);

} // namespace tilewright::runtime::cuda

#endif // TILEWRIGHT_RUNTIME_CUDADRIVER_H
