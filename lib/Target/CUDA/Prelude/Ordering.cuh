// The steps of scans and sorts. Each stays within a warp.

namespace tw {

// Applies a shuffle to each word of a value.
template <class T, class Shuffle>
TW_FN T shuffled(T value, Shuffle shuffle) {
  u32 words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  TW_UNROLL for (u32 &word : words) word = shuffle(word);
  memcpy(&value, words, sizeof(T));
  return value;
}

template <class T>
TW_FN T fromLane(T own, u32 lane) {
  return shuffled(own, [=](u32 word) { return __shfl_sync(~0U, word, lane); });
}

template <class T>
TW_FN T fromLaneBelow(T own, u32 gap) {
  return shuffled(own,
                  [=](u32 word) { return __shfl_up_sync(~0U, word, gap); });
}

// A tile, seen along one of its axes. A line is one of a thread's rows if that
// is axis 1, and one of its columns if not.
template <int Axis, class T>
struct Along {
  using S = typename Choose<Axis, typename T::Cols, typename T::Rows>::Type;
  static constexpr int lines = Axis ? T::Rows::count : T::Cols::count;
  // How far apart the indices of neighbouring lanes are, and of warps.
  static constexpr u32 laneUnit = S::lanes ? S::lanes & -S::lanes : 1,
                       warpUnit = S::warps ? S::warps & -S::warps : 1;
  static constexpr int lanes = S::lanes / laneUnit + 1,
                       warps = S::warps / warpUnit + 1;

  template <class Tile>
  static TW_FN auto &at(Tile &tile, int line, int reg) {
    return tile(Axis ? line : reg, Axis ? reg : line);
  }
  template <class E>
  static TW_FN E fromLastLane(E own) {
    return S::lanes ? fromLane(own, threadIdx.x | S::lanes) : own;
  }
};

// Each thread folds a run by itself, and then the lanes fold the runs' totals.
// If other warps hold the positions between its runs, each run starts afresh.
template <int Axis, class Tile, class T, class Combine>
TW_FN void scan(Tile &out, const Tile &in, T identity, Combine combine) {
  using A = Along<Axis, Tile>;
  using S = typename A::S;
  u32 lane = threadIdx.x & S::lanes;
  TW_UNROLL for (int line = 0; line < A::lines; ++line) {
    TW_UNROLL for (int first = 0; first < S::count; first += S::run) {
      T total = identity;
      TW_UNROLL for (int n = first; n < first + S::run; ++n) {
        T own = T(A::at(in, line, n));
        A::at(out, line, n) = total = n == first ? own : combine(total, own);
      }
      T before = identity;
      if constexpr (S::lanes != 0) {
        TW_UNROLL for (u32 gap = A::laneUnit; gap <= S::lanes; gap *= 2) {
          T both = combine(fromLaneBelow(total, gap), total);
          total = lane >= gap ? both : total;
        }
        T below = fromLaneBelow(total, A::laneUnit);
        before = lane ? below : identity;
      }
      bool continues = !S::warps && first > 0;
      if (continues) {
        T carried = A::fromLastLane(T(A::at(out, line, first - 1)));
        before = S::lanes ? combine(carried, before) : carried;
      }
      if (continues || S::lanes)
        TW_UNROLL for (int n = first; n < first + S::run; ++n) {
          A::at(out, line, n) = combine(before, T(A::at(out, line, n)));
        }
    }
  }
}

template <int Axis, class Out, class In>
TW_FN void spanEnds(Out &out, const In &in) {
  using A = Along<Axis, In>;
  TW_UNROLL for (int line = 0; line < A::lines; ++line) {
    TW_UNROLL for (int n = 0; n < A::S::count / A::S::run; ++n) {
      A::at(out, line, n) =
          A::fromLastLane(A::at(in, line, (n + 1) * A::S::run - 1));
    }
  }
}

// Span p's value is in register p / lanes of lane p % lanes.
template <int Axis, class Out, class In, class T>
TW_FN void spanStarts(Out &out, const In &in, T first) {
  using A = Along<Axis, Out>;
  using S = typename A::S;
  int warp = (threadIdx.x & S::warps) / A::warpUnit;
  TW_UNROLL for (int line = 0; line < A::lines; ++line) {
    TW_UNROLL for (int n = 0; n < S::count / S::run; ++n) {
      int wanted = n * A::warps + warp - 1;
      T value = first;
      TW_UNROLL for (int reg = 0; reg < Along<Axis, In>::S::count; ++reg) {
        if ((reg + 1) * A::lanes >= n * A::warps &&
            reg * A::lanes < (n + 1) * A::warps - 1)
          value = wanted >= reg * A::lanes ? A::at(in, line, reg) : value;
      }
      if constexpr (S::lanes != 0)
        value = fromLane(value, (threadIdx.x & ~S::lanes) |
                                    (wanted * A::laneUnit & S::lanes));
      TW_UNROLL for (int k = 0; k < S::run; ++k) {
        A::at(out, line, n * S::run + k) = value;
      }
    }
  }
}

// Each column's partner is in the register, or in the lane, whose number
// differs from its own in one bit.
template <int RegisterBit, u32 LaneBit, int Reversed, class T>
TW_FN void compareExchange(T &out, const T &in) {
  using E = typename T::Element;
  TW_EACH(T) {
    bool isUpper = (j & RegisterBit) | (threadIdx.x & LaneBit);
    bool wantsLeast = isUpper == bool(T::Cols::at(j) & Reversed);
    E a = in(i, j & ~RegisterBit), b = in(i, j | RegisterBit);
    if constexpr (LaneBit != 0)
      b = __shfl_xor_sync(~0U, a, LaneBit);
    if constexpr (sizeof(E) == 4)
      out(i, j) = wantsLeast ? min(a, b) : max(a, b);
    else
      out(i, j) = (a < b) == wantsLeast ? a : b;
  }
}

} // namespace tw
