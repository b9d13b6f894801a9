// What launchers need.

namespace tw {

// Leaves the map as it is if the kernel will not use it. The driver is reached
// through the runtime, so that a program need not link to it.
inline cudaError_t describe(TensorMap &map, const void *base, u64 stride,
                            int elementBytes, u32 boxRows, u64 rows, u64 cols) {
  constexpr u64 limit = 1U << 31;
  u64 pitch = stride * elementBytes;
  if (stride - 1 >= limit - 1 || (u64(base) | pitch) % 16 || !base)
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
  u64 extents[] = {cols, rows, limit, limit / 2};
  u64 pitches[] = {pitch, 16, (1ULL << 39) - 32};
  u32 box[] = {128U / elementBytes, boxRows, 1, 1}, steps[] = {1, 1, 1, 1};
  if (!encode)
    return cudaErrorNotSupported;
  return cudaError_t(encode(&map, type, 4, base, extents, pitches, box, steps,
                            0, swizzle, promotion, 0));
}

inline i64 floorDivide(i64 a, i64 b) { return b > 0 ? a / b - (a % b < 0) : 0; }

// Memory that lives until a program's launcher returns, in the stream's order.
struct Workspace {
  cudaStream_t stream;
  u8 *first = nullptr;

  explicit Workspace(cudaStream_t stream) : stream(stream) {}
  ~Workspace() {
    if (first)
      cudaFreeAsync(first, stream);
  }
  cudaError_t allocate(i64 bytes, bool isZeroed) {
    if (bytes <= 0)
      return cudaSuccess;
    cudaError_t error = cudaMallocAsync(&first, bytes, stream);
    return error || !isZeroed ? error
                              : cudaMemsetAsync(first, 0, bytes, stream);
  }
};

inline cudaError_t copy(void *to, const void *from, i64 bytes,
                        cudaStream_t stream) {
  return bytes > 0 ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice,
                                     stream)
                   : cudaSuccess;
}

} // namespace tw
