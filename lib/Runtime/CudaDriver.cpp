//===- CudaDriver.cpp - The little that we use of CUDA's driver -----------===//
//
// The driver is looked up when it is first needed.
//
//===----------------------------------------------------------------------===//

#include "CudaDriver.h"

#include <dlfcn.h>
#include <map>

namespace tilewright::runtime {

const char *const kForkedMessage =
    "the GPU is not available in a process that was forked after CUDA had "
    "started: use multiprocessing's 'spawn' or 'forkserver' method";

namespace cuda {
namespace {

// The driver's numbers.
constexpr int kNotInitialized = 3, kMaxDynamicSharedBytes = 8,
              kCaptureActive = 1;
constexpr unsigned kSetDependencies = 1, kNoDestructorSync = 1,
                   kMoveReference = 1;

} // namespace

void *findEntry(const char *name) noexcept {
  static void *library = dlopen("libcuda.so.1", RTLD_NOW);
  return library ? dlsym(library, name) : nullptr;
}

void throwStatus(const char *name, int status) {
  if (status == kNoEntry)
    throw Error(std::string("the CUDA driver has no ") + name);
  if (status == kNotInitialized)
    throw Error(kForkedMessage);
  const char *text = nullptr;
  attempt<"cuGetErrorName">(status, &text);
  throw Error(std::string(name) +
              " failed: " + (text ? text : "an unknown error"));
}

int ordinalOf(StringRef place) {
  int ordinal = 0;
  if (StringRef number = place;
      !number.consume_front("cuda:") || number.getAsInteger(10, ordinal))
    throw Error("code for a GPU cannot run on '" + place.str() + "'");
  return ordinal;
}

Handle contextOf(int gpu) {
  int device = 0;
  Handle context = 0;
  call<"cuDeviceGet">(&device, gpu);
  call<"cuDevicePrimaryCtxRetain">(&context, device);
  return context;
}

ContextScope::ContextScope(Handle context) {
  call<"cuCtxGetCurrent">(&before);
  if (before == context)
    before = 0;
  else
    call<"cuCtxSetCurrent">(context);
}

ContextScope::~ContextScope() {
  if (before)
    attempt<"cuCtxSetCurrent">(before);
}

std::optional<Capture> Capture::of(Handle stream) {
  int status = 0;
  uint64_t id = 0;
  Handle graph = 0;
  const Handle *tips = nullptr;
  size_t count = 0;
  call<"cuStreamGetCaptureInfo_v2">(stream, &status, &id, &graph, &tips,
                                    &count);
  if (status != kCaptureActive)
    return std::nullopt;
  return Capture{id, graph, {tips, tips + count}};
}

void Capture::continueFrom(Handle stream, ArrayRef<Handle> nodes) {
  call<"cuStreamUpdateCaptureDependencies">(stream, nodes.data(), nodes.size(),
                                            kSetDependencies);
}

Handle attachUserObject(Handle graph, void (*release)(void *), void *token) {
  Handle object = 0;
  call<"cuUserObjectCreate">(&object, token, release, 1U, kNoDestructorSync);
  call<"cuGraphRetainUserObject">(graph, object, 1U, kMoveReference);
  return object;
}

Handle loadFunction(Handle context, tile::CodeOp code) {
  static std::mutex mutex;
  static std::map<std::pair<Handle, std::string>, Handle> loaded;
  std::scoped_lock lock(mutex);
  auto &[key, function] =
      *loaded.try_emplace({context, code.getBinary().str()}).first;
  if (!function) {
    ContextScope scope(context);
    RelaxedCapture relaxed;
    Handle module = 0, found = 0;
    call<"cuModuleLoadData">(&module, key.second.data());
    call<"cuModuleGetFunction">(&found, module, code.getEntry().str().c_str());
    call<"cuFuncSetAttribute">(found, kMaxDynamicSharedBytes,
                               static_cast<int>(code.getSharedBytes()));
    function = found;
  }
  return function;
}

} // namespace cuda
} // namespace tilewright::runtime
