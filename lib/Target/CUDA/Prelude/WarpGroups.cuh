// Matmuls with `wgmma`, which a group of four warps issues together, on sm_90a.

namespace tw {

// The shuffle tells the compiler that all lanes agree.
TW_FN u32 warpGroup() { return __shfl_sync(~0U, threadIdx.x / 128, 0); }

// Ping-pong between two warp groups. Each waits at its own named barrier, 3 or
// 4, until the other arrives there.
TW_FN void awaitTurn() {
  asm volatile("bar.sync %0, 256;" ::"r"(3 + threadIdx.x / 128) : "memory");
}
TW_FN void passTurn() {
  asm volatile("bar.arrive %0, 256;" ::"r"(4 - threadIdx.x / 128) : "memory");
}

// The matrix descriptor of an operand from position `k` on. The view's columns
// are K, and it is made of swizzled panels. In units of 16 bytes, the
// descriptor has the address, the distance between panels at bit 16, and that
// between groups of eight lines at bit 32. Bit 62 selects the 128-byte swizzle.
template <class V>
TW_FN u64 descriptorOf(u8 *buffer, int k) {
  constexpr u64 panels = V::Rows::box > 1 ? V::Rows::stride / 16 : 1;
  constexpr u64 fields = panels << 16 | 1024ULL / 16 << 32 | 1ULL << 62;
  return fields |
         (sharedAddress(buffer) / 16 % 16384 + V::Cols::offset(k) / 16);
}

// Keeps the compiler from moving uses of the sums across what it cannot see.
template <class T>
TW_FN void pin(T &sums) {
  TW_EACH(T) asm volatile("" : "+f"(sums(i, j))::"memory");
}

// Waits for all but the newest `Pending` matmuls, which gives `sums`.
template <int Pending, class... T>
TW_FN void waitForMmas(T &...sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
  (pin(sums), ...);
}

// `issue(sums, a, b, keep)` is one `wgmma`, and `left(k)` gives its `a`.
template <int K, class B, bool Keep, class T, class Left, class Issue>
TW_FN void issueAlongK(T &sums, Left left, u8 *rhs, Issue issue) {
  if constexpr (Keep) {
    pin(sums);
  } else {
    // They need no value, and so no instruction to set them.
    TW_EACH(T) asm volatile("" : "=f"(sums(i, j)));
  }
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  TW_UNROLL for (int k = 0; k < B::Cols::extent; k += K) {
    issue(sums, left(k), descriptorOf<B>(rhs, k), Keep || k > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Starts a matmul. `A` views the left operand, and `B` the transpose of the
// right. Without `Keep`, the sums start at zero.
template <int K, class A, class B, bool Keep, class T, class Issue>
TW_FN void wgmma(T &sums, u8 *lhs, u8 *rhs, Issue issue) {
  lhs += A::Rows::offset(warpGroup() * 64);
  issueAlongK<K, B, Keep>(
      sums, [&](int k) { return descriptorOf<A>(lhs, k); }, rhs, issue);
}

// The same, with the left operand in registers.
template <int K, class B, bool Keep, class T, class Left, class Issue>
TW_FN void wgmma(T &sums, const Left &lhs, u8 *rhs, Issue issue) {
  u32 pairs[2][Left::Cols::count / 2];
  TW_EVERY(Left, 2) {
    memcpy(&pairs[i][j / 2], &lhs(i, j), 4);
    asm volatile("" : "+r"(pairs[i][j / 2])::"memory");
  }
  auto fragment = [&](int k) {
    int n = k / 8;
    return uint4{pairs[0][n], pairs[1][n], pairs[0][n + 1], pairs[1][n + 1]};
  };
  issueAlongK<K, B, Keep>(sums, fragment, rhs, issue);
}

} // namespace tw
