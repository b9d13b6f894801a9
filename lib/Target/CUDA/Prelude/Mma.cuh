// Matmuls with `mma.sync`, whose operands `ldmatrix` reads from shared memory.

namespace tw {

// Loads a 16-row by 32-byte fragment whose rows are the view's `row` on, as
// four 8-row by 16-byte blocks. `RowsFirst` orders them down and then across.
// If `lower` is 0, the lower blocks repeat the upper ones.
template <class E, class V, bool RowsFirst>
TW_FN void loadFragment(u32 (&regs)[4], u8 *buffer, int row, int col,
                        int lower = 8) {
  constexpr int half = 16 / sizeof(E);
  constexpr bool alongCols = V::Cols::isContiguous(sizeof(E));
  int lane = threadIdx.x % 32;
  if constexpr (alongCols || sizeof(E) == 2) {
    row += (RowsFirst ? lane / 8 % 2 : lane / 16) * lower +
           (alongCols ? lane % 8 : 0);
    col += (RowsFirst ? lane / 16 : lane / 8 % 2) * half +
           (alongCols ? 0 : lane % 8);
    u32 address = sharedAddress(V::at(buffer, row, col));
    if constexpr (alongCols)
      asm volatile(
          "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
          : "=r"(regs[0]), "=r"(regs[1]), "=r"(regs[2]), "=r"(regs[3])
          : "r"(address)
          : "memory");
    else
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, "
                   "%2, %3}, [%4];"
                   : "=r"(regs[0]), "=r"(regs[1]), "=r"(regs[2]), "=r"(regs[3])
                   : "r"(address)
                   : "memory");
  } else {
    // Only 16-bit elements can be transposed as they load.
    TW_UNROLL for (int block = 0; block < 4; ++block) {
      E parts[half / 4];
      TW_UNROLL for (int e = 0; e < half / 4; ++e) {
        readWide<1>(
            &parts[e],
            V::at(buffer,
                  row + (RowsFirst ? block % 2 : block / 2) * lower + lane / 4,
                  col + (RowsFirst ? block / 2 : block % 2) * half +
                      lane % 4 * (half / 4) + e));
      }
      memcpy(&regs[block], parts, 4);
    }
  }
}

// Tensor cores read 10 bits of an f32's fraction. This is what they drop.
template <int Count>
TW_FN void lowParts(u32 *low, const u32 *whole) {
  TW_UNROLL for (int n = 0; n < Count; ++n) {
    float rest =
        __uint_as_float(whole[n]) - __uint_as_float(whole[n] & ~0x1fffU);
    low[n] = __float_as_uint(rest);
  }
}

// 3xTF32: three instructions keep nearly all of f32's precision.
template <class Issue>
TW_FN void mmaF32(float *top, float *bottom, const u32 *a, const u32 *b,
                  Issue issue) {
  u32 aLow[4], bLow[2];
  float extra[4] = {};
  lowParts<4>(aLow, a);
  lowParts<2>(bLow, b);
  issue(extra, extra + 2, aLow, b);
  issue(extra, extra + 2, a, bLow);
  // An infinite operand makes the correction NaN, and needs none.
  TW_UNROLL for (int n = 0; n < 4; ++n) {
    (n < 2 ? top : bottom)[n % 2] += extra[n] == extra[n] ? extra[n] : 0;
  }
  issue(top, bottom, a, b);
}

// `A` views the left operand, and `B` the transpose of the right. `issue` is
// one instruction, which takes `K` steps of a 16x8 part of the sums. `Splits`
// asks for 3xTF32.
template <class E, int K, bool Splits, class A, class B, class T, class Issue>
TW_FN void mma(T &sums, u8 *lhs, u8 *rhs, Issue issue) {
  constexpr int down = T::Rows::count / 2, across = T::Cols::count / 2;
  // With so few instructions in a round, each would wait for the one before. So
  // every other round has sums of its own.
  constexpr bool alternates = down * across <= 2 && A::Cols::extent >= 8 * K;
  T others = {};
  TW_UNROLL for (int k = 0; k < A::Cols::extent; k += K) {
    u32 a[down][4], b[4];
    TW_UNROLL for (int m = 0; m < down; ++m) {
      loadFragment<E, A, true>(a[m], lhs, T::Rows::warpStart() + 16 * m, k);
    }
    TW_UNROLL for (int n = 0; n < across; ++n) {
      if (n % 2 == 0)
        loadFragment<E, B, false>(b, rhs, T::Cols::warpStart() + 8 * n, k,
                                  n + 1 < across ? 8 : 0);
      TW_UNROLL for (int m = 0; m < down; ++m) {
        T &own = alternates && k / K % 2 ? others : sums;
        auto *top = &own(2 * m, 2 * n), *bottom = &own(2 * m + 1, 2 * n);
        if constexpr (Splits)
          mmaF32(top, bottom, a[m], b + n % 2 * 2, issue);
        else
          issue(top, bottom, a[m], b + n % 2 * 2);
      }
    }
  }
  if constexpr (alternates)
    TW_EACH(T) sums(i, j) += others(i, j);
}

// The same, with 16 rows of the left operand in each warp's registers. Its
// 16-bit elements are in runs of eight or more. A sum does not mind the order
// of its terms, so each thread reads just the same steps of the right operand.
template <class E, int K, bool Splits, class B, class T, class R, class C,
          class Issue>
TW_FN void mma(T &sums, const Tile<E, R, C> &lhs, u8 *rhs, Issue issue) {
  constexpr int across = T::Cols::count / 2;
  T others = {};
  TW_UNROLL for (int j = 0; j < C::count; j += 8) {
    u32 top[4], bottom[4], b[4];
    memcpy(top, &lhs(0, j), 16);
    memcpy(bottom, &lhs(1, j), 16);
    TW_UNROLL for (int n = 0; n < across; ++n) {
      readWide<4>(b, B::at(rhs, 8 * n + threadIdx.x % 32 / 4, C::at(j)));
      TW_UNROLL for (int k = 0; k < 4; k += 2) {
        u32 a[] = {top[k], bottom[k], top[k + 1], bottom[k + 1]};
        T &own = across == 1 && k ? others : sums;
        issue(&own(0, 2 * n), &own(1, 2 * n), a, b + k);
      }
    }
  }
  if constexpr (across == 1)
    TW_EACH(T) sums(i, j) += others(i, j);
}

} // namespace tw
