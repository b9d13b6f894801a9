//===- GPU.cpp - Launching kernels at little cost to the host -------------===//
//
// The extension needs no CUDA to build or to load, so it declares the little
// that it uses of the driver, and looks that up when it is first needed.
//
//===----------------------------------------------------------------------===//

#include "Bindings.h"

#include "llvm/Support/Errno.h"

#include <dlfcn.h>
#include <unistd.h>

namespace tilewright::python {
namespace {

/// `CUlaunchAttribute`, for programmatic stream serialisation.
struct OverlapAttribute {
  int id = 6;
  alignas(8) std::array<int, 16> allowed = {1};
};

/// `CUlaunchConfig`.
struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  uintptr_t stream;
  const OverlapAttribute *attributes;
  unsigned numAttributes;
};

template <typename... Args>
void call(const char *name, void *&symbol, Args... args) {
  static void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!symbol && library)
    symbol = dlsym(library, name);
  if (!symbol)
    throw Error(std::string("the CUDA driver has no ") + name);
  if (int status = reinterpret_cast<int (*)(Args...)>(symbol)(args...)) {
    const char *text = "an unknown error";
    reinterpret_cast<int (*)(int, const char **)>(
        dlsym(library, "cuGetErrorName"))(status, &text);
    throw Error(std::string(name) + " failed: " + (text ? text : "?"));
  }
}

/// Makes a context current, unless it is so already.
class ContextScope {
public:
  explicit ContextScope(uintptr_t context) {
    static void *get, *set;
    call("cuCtxGetCurrent", get, &before);
    if (before == context)
      before = 0;
    else
      call("cuCtxSetCurrent", set, context);
    restore = reinterpret_cast<int (*)(uintptr_t)>(set);
  }
  ContextScope(const ContextScope &) = delete;
  ~ContextScope() {
    if (before)
      restore(before);
  }

private:
  uintptr_t before = 0;
  int (*restore)(uintptr_t) = nullptr;
};

struct GpuKernel {
  /// Each argument is 64 bits of integer or of real, or a tensor map's bytes.
  void launch(uintptr_t stream, unsigned blocks, const nb::args &given) const {
    if (blocks == 0)
      return;
    SmallVector<uint64_t, 32> words(given.size());
    SmallVector<const void *, 32> addresses;
    for (nb::handle each : given) {
      uint64_t &word = words[addresses.size()];
      if (nb::isinstance<nb::bytes>(each)) {
        addresses.push_back(nb::borrow<nb::bytes>(each).data());
        continue;
      }
      word = nb::isinstance<nb::float_>(each)
                 ? std::bit_cast<uint64_t>(nb::cast<double>(each))
                 : static_cast<uint64_t>(nb::cast<int64_t>(each));
      addresses.push_back(&word);
    }
    static void *launchKernel;
    OverlapAttribute overlap;
    LaunchConfig config = {{blocks, 1, 1}, {threads, 1, 1}, sharedBytes,
                           stream,         &overlap,        overlaps};
    ContextScope scope(context);
    call("cuLaunchKernelEx", launchKernel, &config, function, addresses.data(),
         nullptr);
  }

  uintptr_t context, function;
  unsigned threads, sharedBytes;
  /// It may start before the launch that it follows has ended.
  bool overlaps;
};

/// The destructor of a CUDA user object. The driver calls it on a thread of its
/// own, where neither CUDA nor Python may be used. So it only writes `token` to
/// the pipe whose descriptor is that token's low half.
void announceRelease(void *token) {
  auto bits = reinterpret_cast<uint64_t>(token);
  llvm::sys::RetryAfterSignal(-1, write, static_cast<int>(bits), &bits,
                              sizeof(bits));
}

} // namespace

void bindGPU(nb::module_ &module) {
  module.attr("announce_release") =
      reinterpret_cast<uintptr_t>(announceRelease);
  nb::class_<GpuKernel>(module, "GpuKernel")
      .def(nb::init<uintptr_t, uintptr_t, unsigned, unsigned, bool>())
      .def("launch", &GpuKernel::launch);
}

} // namespace tilewright::python
