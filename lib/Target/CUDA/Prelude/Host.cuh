// What launchers need.

namespace tw {

// Leaves the map as it is if the kernel will not use it. The driver is reached
// through the runtime, so that a program need not link to it.
inline cudaError_t describe(TensorMap &map, const void *base, u64 stride,
                            int elementBytes, u32 boxRows) {
  constexpr u64 limit = 1U << 31;
  if (stride - 1 >= limit - 1 || (u64(base) | stride * elementBytes) % 16 ||
      !base)
    return cudaSuccess;
  using Encode =
      int (*)(TensorMap *, int, u32, const void *, const u64 *, const u64 *,
              const u32 *, const u32 *, int, int, int, int);
  static const Encode encode = [] {
    void *function = nullptr;
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                     cudaEnableDefault);
    return reinterpret_cast<Encode>(function);
  }();
  // The driver's numbers for unsigned types, and for 128-byte swizzling and
  // reads.
  int type = elementBytes / 2, swizzle = 3, promotion = 2;
  u64 extents[] = {stride, limit}, pitch = stride * elementBytes;
  u32 box[] = {128U / elementBytes, boxRows}, steps[] = {1, 1};
  if (!encode)
    return cudaErrorNotSupported;
  return cudaError_t(encode(&map, type, 2, base, extents, &pitch, box, steps, 0,
                            swizzle, promotion, 0));
}

// Memory that lives until a graph's launcher returns, in the stream's order.
template <class E>
struct Temporary {
  cudaStream_t stream;
  E *first = nullptr;

  explicit Temporary(cudaStream_t stream) : stream(stream) {}
  ~Temporary() {
    if (first)
      cudaFreeAsync(first, stream);
  }
  cudaError_t allocate(i64 elements) {
    return elements > 0 ? cudaMallocAsync(&first, elements * sizeof(E), stream)
                        : cudaSuccess;
  }
};

template <class E>
cudaError_t copy(E *to, const E *from, i64 elements, cudaStream_t stream) {
  return elements > 0 ? cudaMemcpyAsync(to, from, elements * sizeof(E),
                                        cudaMemcpyDeviceToDevice, stream)
                      : cudaSuccess;
}

} // namespace tw
