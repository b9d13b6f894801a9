// A stand-in for the library, with enough of its interface to build and run
// scalar code and control flow. A load prints the tile and the view it is given.

#pragma once

#include <cstdint>
#include <cstdio>

#define AICORE
#define __aicore__
#define __global__
#define __gm__

enum pipe_t { PIPE_ALL };
enum class cache_line_t { ENTIRE_DATA_CACHE };
enum mem_dsb_t { DSB_DDR };
inline void pipe_barrier(pipe_t) {}
inline void dcci(void *, cache_line_t) {}
inline void dsb(mem_dsb_t) {}
inline void trap() { __builtin_trap(); }
inline void set_mask_norm() {}
inline void set_vector_mask(int64_t, int64_t) {}

namespace cce {
using std::printf;
}

namespace pto {

enum class TileType { Vec };
enum class BLayout { RowMajor, ColMajor };
enum class SLayout { NoneBox };
enum class PadValue { Null };
enum class CompactMode { Null };
enum class Layout { ND, DN };

template <TileType, typename T, int Rows, int Cols, BLayout, int ValidRows,
          int ValidCols, SLayout, int, PadValue, CompactMode>
struct Tile {
  static_assert(ValidRows != 0 && ValidCols != 0,
                "the library cannot read back a static zero");
  Tile() = default;
  explicit Tile(unsigned extent)
    requires((ValidRows < 0) != (ValidCols < 0))
  {
    (ValidRows < 0 ? rows : cols) = extent;
  }
  Tile(unsigned rows, unsigned cols)
    requires(ValidRows < 0 && ValidCols < 0)
      : rows(rows), cols(cols) {}
  void SetValidShape(unsigned newRows, unsigned newCols) {
    rows = newRows;
    cols = newCols;
  }
  int GetValidRow() const { return rows; }
  int GetValidCol() const { return cols; }
  T *data() { return reinterpret_cast<T *>(address); }

  unsigned rows = ValidRows, cols = ValidCols;
  uintptr_t address = 0;
};

template <int64_t... Static>
struct Shape {
  Shape() : entries{Static...} {}
  Shape(int64_t a, int64_t b, int64_t c, int64_t d, int64_t e)
      : entries{a, b, c, d, e} {}
  int64_t entries[5];
};
template <int64_t... Static>
using Stride = Shape<Static...>;

template <typename T, typename Extents, typename Strides, Layout>
struct GlobalTensor {
  GlobalTensor(T *first = nullptr, Extents shape = {}, Strides strides = {})
      : first(first), shape(shape), strides(strides) {}
  T *data() { return first; }
  int64_t GetShape(int dim) { return shape.entries[dim]; }
  int64_t GetStride(int dim) { return strides.entries[dim]; }

  T *first;
  Extents shape;
  Strides strides;
};

void TASSIGN(auto &tile, uintptr_t address) { tile.address = address; }

void TLOAD(auto &tile, auto &view) {
  std::printf("load %ux%u at %d from %d, pitch %d\n", tile.rows, tile.cols,
              int(tile.address), int(*view.data()), int(view.GetStride(3)));
}

} // namespace pto
