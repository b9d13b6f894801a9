// Matrix products by groups of four warps, on sm_90a.

namespace tw {

// The shuffle tells the compiler that all lanes agree.
TW_FN u32 warpGroup() { return __shfl_sync(~0U, threadIdx.x / 128, 0); }

// Two warp groups take turns.
TW_FN void awaitTurn() {
  asm volatile("bar.sync %0, 256;" ::"r"(3 + threadIdx.x / 128) : "memory");
}
TW_FN void passTurn() {
  asm volatile("bar.arrive %0, 256;" ::"r"(4 - threadIdx.x / 128) : "memory");
}

// Where 16 steps of a factor's depth lie, from `depth` on. The view's columns
// are the depth, and it is made of swizzled panels.
template <class V>
TW_FN u64 describeFactor(u8 *buffer, int depth) {
  constexpr u64 panels = V::Rows::isContiguous(2) ? V::Rows::stride / 16 : 1;
  constexpr u64 fields = panels << 16 | 1024ULL / 16 << 32 | 1ULL << 62;
  return fields |
         (sharedAddress(buffer) / 16 % 16384 + V::Cols::offset(depth) / 16);
}

// Keeps the compiler from moving uses of the sums across what it cannot see.
template <class T>
TW_FN void pin(T &sums) {
  TW_EACH(T) asm volatile("" : "+f"(sums(i, j))::"memory");
}

// `issue(sums, a, b, keep)` is one `wgmma`, and `left(depth)` gives its `a`.
template <class B, bool Keep, bool Passes, class T, class Left, class Issue>
TW_FN void multiplyByGroups(T &sums, Left left, u8 *rhs, Issue issue) {
  if constexpr (Keep) {
    pin(sums);
  } else {
    // They need no value, and so no instruction to set them.
    TW_EACH(T) asm volatile("" : "=f"(sums(i, j)));
  }
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  TW_UNROLL for (int depth = 0; depth < B::Cols::extent; depth += 16) {
    issue(sums, left(depth), describeFactor<B>(rhs, depth), Keep || depth > 0);
  }
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
  if constexpr (Passes)
    passTurn();
  asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);
}

// `A` views the left factor, and `B` the transpose of the right. Without
// `Keep`, the sums start at zero.
template <class A, class B, bool Keep, bool Passes, class T, class Issue>
TW_FN void wgmma(T &sums, u8 *lhs, u8 *rhs, Issue issue) {
  lhs += A::Rows::offset(warpGroup() * 64);
  multiplyByGroups<B, Keep, Passes>(
      sums, [&](int depth) { return describeFactor<A>(lhs, depth); }, rhs,
      issue);
}

template <class B, bool Keep, bool Passes, class T, class Left, class Issue>
TW_FN void wgmma(T &sums, const Left &lhs, u8 *rhs, Issue issue) {
  u32 pairs[2][Left::Cols::count / 2];
  TW_EVERY(Left, 2) {
    memcpy(&pairs[i][j / 2], &lhs(i, j), 4);
    asm volatile("" : "+r"(pairs[i][j / 2])::"memory");
  }
  auto fragment = [&](int depth) {
    int n = depth / 8;
    return uint4{pairs[0][n], pairs[1][n], pairs[0][n + 1], pairs[1][n + 1]};
  };
  multiplyByGroups<B, Keep, Passes>(sums, fragment, rhs, issue);
}

} // namespace tw
