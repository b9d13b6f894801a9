//===- Views.cpp - Walking tiles that have any strides --------------------===//

#include "tilewright/Target/CPU/Primitives.h"

#include <algorithm>
#include <span>

namespace tilewright::cpu {
namespace {

/// Whether each row goes on where the one above ends.
bool isOneRun(View view, Shape shape) {
  return view.down == shape.cols * view.across;
}

/// Copies four rows and columns, where `from` has adjacent rows and `to`
/// adjacent columns. It compiles to vector shuffles.
template <typename Word>
void transposeSquare(View to, View from) {
  using Line [[gnu::vector_size(4 * sizeof(Word))]] = Word;
  Line cols[4];
  for (int j = 0; j < 4; ++j)
    std::memcpy(&cols[j], from.at(0, j), sizeof(Line));
  for (int i = 0; i < 4; ++i) {
    Line row = {cols[0][i], cols[1][i], cols[2][i], cols[3][i]};
    std::memcpy(to.at(i, 0), &row, sizeof(Line));
  }
}

template <typename Word>
void copyWords(View to, View from, Shape shape) {
  constexpr int64_t width = sizeof(Word);
  if (to.across == width && from.across == 0 && shape.cols >= kGroup) {
    for (int64_t i = 0; i < shape.rows; ++i) {
      Word word = readUnaligned<Word>(from.at(i, 0));
#pragma omp simd
      for (int64_t j = 0; j < shape.cols; ++j)
        writeUnaligned(to.at(i, 0) + j * width, word);
    }
    return;
  }
  // The inner loop should be long, and write adjacent elements.
  if (shape.cols < kGroup ? shape.rows > shape.cols
                          : to.down == width && shape.rows >= kGroup) {
    to = to.transposed(), from = from.transposed();
    std::swap(shape.rows, shape.cols);
  }
  if (to.across == width && from.down == width && shape.rows % 4 == 0 &&
      shape.cols % 4 == 0) {
    for (int64_t i = 0; i < shape.rows; i += 4)
      for (int64_t j = 0; j < shape.cols; j += 4)
        transposeSquare<Word>(to.from(i, j), from.from(i, j));
    return;
  }
  gather(to, shape, width, [&](int64_t i, int64_t j) { return from.at(i, j); });
}

/// Makes a single row of views that allow it.
bool flatten(View &out, std::span<View> in, Shape &shape) {
  if (shape.cols == 1) {
    out = out.transposed();
    for (View &view : in)
      view = view.transposed();
  } else if (!isOneRun(out, shape) || !std::ranges::all_of(in, [&](View view) {
               return isOneRun(view, shape);
             })) {
    return false;
  }
  shape = {1, shape.size()};
  return true;
}

/// Room for `Elements` of any kind.
template <int64_t Elements>
struct alignas(64) Stage {
  std::byte bytes[Elements * sizeof(uint64_t)];
};

/// Rows have at least a group, of adjacent or repeated elements.
void applyDirectly(const Primitive &primitive, Primitive::Loop loop,
                   const View &out, std::span<const View> in, Shape shape) {
  constexpr int64_t band = 16;
  Stage<band * kGroup> repeated[kMaxArity], last;
  Stream streams[kMaxArity], ends[kMaxArity];
  int64_t lastCol = shape.cols - kGroup, rest = shape.cols % kGroup;
  for (int64_t top = 0; top < shape.rows; top += band) {
    int64_t rows = std::min(band, shape.rows - top);
    for (size_t n = 0; n < in.size(); ++n) {
      View view = in[n].from(top, 0);
      streams[n] = {view.data, view.across * kGroup, view.down};
      if (!view.across) {
        Shape needed{view.down ? rows : 1, kGroup};
        View copies =
            View::dense(repeated[n].bytes, needed, primitive.widths[n]);
        if (!top || view.down)
          copy(copies, view, needed, primitive.widths[n]);
        streams[n] = {copies.data, 0, copies.down};
      }
      ends[n] = {streams[n].data + lastCol * view.across, 0, streams[n].down};
    }
    // A last group overlaps the one before. It is computed first, since the
    // results may take an operand's place.
    if (rest)
      loop(last.bytes, kGroup * out.across, ends, {rows, 1});
    loop(out.at(top, 0), out.down, streams, {rows, shape.cols / kGroup});
    if (rest)
      withWord(out.across, [&]<typename Word>(Word) {
        constexpr size_t bytes = kGroup * sizeof(Word);
        for (int64_t i = 0; i < rows; ++i)
          std::memcpy(out.at(top + i, lastCol), last.bytes + i * bytes, bytes);
      });
  }
}

/// For less than a group, as at the end of a reduction.
void applySingly(const Primitive &primitive, const View &out,
                 std::span<const View> in, Shape shape) {
  forEachElement(shape, [&](int64_t i, int64_t j) {
    std::array<uint64_t, kMaxArity> words = {};
    for (size_t n = 0; n < in.size(); ++n)
      words[n] =
          withWord(primitive.widths[n], [&]<typename Word>(Word) -> uint64_t {
            return readUnaligned<Word>(in[n].at(i, j));
          });
    uint64_t result = primitive.single(words[0], words[1], words[2]);
    withWord(widthOf(primitive.result), [&]<typename Word>(Word) {
      writeUnaligned<Word>(out.at(i, j), result);
    });
  });
}

/// Gathers pieces of the operands into whole groups, and scatters the results.
void applyStaged(const Primitive &primitive, const View &out,
                 std::span<const View> in, Shape shape) {
  constexpr int64_t capacity = 256;
  Stage<capacity> operands[kMaxArity], results;
  Stream streams[kMaxArity];
  int64_t cols = std::min(shape.cols, capacity), rows = capacity / cols;
  for (int64_t i = 0; i < shape.rows; i += rows)
    for (int64_t j = 0; j < shape.cols; j += cols) {
      Shape piece{std::min(rows, shape.rows - i),
                  std::min(cols, shape.cols - j)};
      int64_t groups = (piece.size() + kGroup - 1) / kGroup;
      for (size_t n = 0; n < in.size(); ++n) {
        int64_t width = primitive.widths[n], step = width * kGroup;
        std::memset(operands[n].bytes + (groups - 1) * step, 0, step);
        copy(View::dense(operands[n].bytes, piece, width), in[n].from(i, j),
             piece, width);
        streams[n] = {operands[n].bytes, step};
      }
      primitive.loop(results.bytes, 0, streams, {1, groups});
      int64_t width = widthOf(primitive.result);
      copy(out.from(i, j), View::dense(results.bytes, piece, width), piece,
           width);
    }
}

} // namespace

void copy(View to, View from, Shape shape, int64_t width) {
  if (to == from || shape.size() == 0)
    return;
  flatten(to, {&from, 1}, shape);
  if (to.across != width || from.across != width || shape.cols < kGroup)
    return withWord(
        width, [&]<typename Word>(Word) { copyWords<Word>(to, from, shape); });
  for (int64_t i = 0; i < shape.rows; ++i)
    std::memcpy(to.at(i, 0), from.at(i, 0), shape.cols * width);
}

void copyAround(View to, View from, Shape shape, Shape corner, int64_t width) {
  copy(to.from(0, corner.cols), from.from(0, corner.cols),
       {corner.rows, shape.cols - corner.cols}, width);
  copy(to.from(corner.rows, 0), from.from(corner.rows, 0),
       {shape.rows - corner.rows, shape.cols}, width);
}

void Primitive::apply(const View &out, const Views &views, Shape shape) const {
  std::span in(views.data(), arity);
  if (shape.rows > 1) {
    View flatOut = out;
    Views flatIn = views;
    if (flatten(flatOut, {flatIn.data(), arity}, shape))
      return apply(flatOut, flatIn, shape);
  }
  bool isDirect = out.across == widthOf(result);
  for (size_t n = 0; n < arity; ++n)
    isDirect &= in[n].across == widths[n] || in[n].across == 0;
  if (isDirect && shape.cols >= kGroup)
    applyDirectly(*this, loop, out, in, shape);
  else if (shape.size() <= kGroup / 2)
    applySingly(*this, out, in, shape);
  else
    applyStaged(*this, out, in, shape);
}

void Primitive::sumRuns(const View &out, const Views &in, Shape shape) const {
  if (shape.size())
    applyDirectly(*this, summingLoop, out, {in.data(), arity}, shape);
}

} // namespace tilewright::cpu
