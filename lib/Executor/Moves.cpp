//===- Moves.cpp - Ops that rearrange elements on chip --------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>
#include <cstring>

namespace tilewright::exec {
namespace {

using namespace pto;

constexpr int64_t kPairBytes = 8, kSortRun = 32, kMergeWays = 4;

/// The element at a flat offset, counted in the order of the tile's layout.
std::pair<int64_t, int64_t> unflatten(Value tile, int64_t offset) {
  TileBufType type = tileType(tile);
  if (type.getSpec().blockLayout == BlockLayout::RowMajor)
    return {offset / type.getCols(), offset % type.getCols()};
  return {offset % type.getRows(), offset / type.getRows()};
}

void fillPad(const Matrix &src, int64_t rows, int64_t cols, const Matrix &dst,
             Pad pad) {
  Dense kept(rows, cols, src.element);
  copy(src, {0, 0, rows, cols}, kept.matrix());
  Number value = pad == Pad::Max   ? dst.element.highest()
                 : pad == Pad::Min ? dst.element.lowest()
                                   : Number{};
  for (int64_t i = 0; i < dst.whole().rows; ++i)
    for (int64_t j = i < rows ? cols : 0; j < dst.whole().cols; ++j)
      dst.set(i, j, value);
  copy(kept.matrix(), {0, 0, rows, cols}, dst);
}

/// A value, and in the last four bytes its index.
using Pair = std::array<std::byte, kPairBytes>;

/// Sorts each run of pairs in descending order, and writes them as one row.
void sortRuns(MutableArrayRef<Pair> pairs, int64_t run, const Matrix &dst,
              int64_t row) {
  auto key = [&](const Pair &pair) {
    double value = dst.element.load(pair.data()).real;
    return std::isnan(value) ? INFINITY : value;
  };
  for (size_t first = 0; first < pairs.size(); first += run)
    std::ranges::stable_sort(pairs.drop_front(first).take_front(run),
                             std::greater(), key);
  std::memcpy(dst.at(row, 0), pairs.data(), pairs.size() * kPairBytes);
}

} // namespace

template <typename Op>
Progress Core::moveLocal(Op op, Rect rect, int64_t row, int64_t col) {
  Value src = op.getSrc(), dst = op.getDst();
  // `rect` has the destination's shape, except in a `tinsert`.
  constexpr bool kSourceDecides = std::is_same_v<Op, TInsertOp>;
  Matrix from = matrix(src);
  // A vector tile counts in pairs what the cube core's tiles count singly.
  if (matrix(dst).isPacked() && !from.isPacked()) {
    if (checkFits(src, {rect.row, rect.col, 1, 1}) != Progress::Done)
      return Progress::Failed;
    from = from.singly();
    auto [down, across] = from.packing;
    rect = {rect.row * down, rect.col * across,
            rect.rows * (kSourceDecides ? down : 1),
            rect.cols * (kSourceDecides ? across : 1)};
  }

  // Each vector core gets all of it, or its half.
  bool halvesRows = op.getAccToVecMode() == AccToVecMode::SplitM,
       halvesCols = op.getAccToVecMode() == AccToVecMode::SplitN;
  if (kSourceDecides) {
    rect.rows /= halvesRows ? 2 : 1;
    rect.cols /= halvesCols ? 2 : 1;
  }
  TileRef target = ref(dst);
  for (int subBlock : receiversOf(op, target.memory.subBlock)) {
    if (subBlock > 0 && subBlock >= block.run.crew.vectorCores)
      return fail("moves to a second vector core, but the block has only one");
    if (checkWithin(from.whole(), rect) != Progress::Done ||
        !fit({{dst, {row, col, rect.rows, rect.cols}}}))
      return Progress::Failed;
    target.memory.subBlock = subBlock;
    Matrix to = matrix(dst);
    to.base = bytesOf(target);
    if (tileType(src).getSpace() != AddressSpace::Acc) {
      if (computes())
        copy(from, rect, to, row, col);
      continue;
    }
    std::optional<Fixpipe> fixpipe =
        readFixpipe(env[op.getScale()], rect.cols, op.clampsAtZero());
    if (!fixpipe)
      return Progress::Failed;
    if (computes())
      copy(fixpipe->apply(from, rect, to.element).matrix(),
           {0, 0, rect.rows, rect.cols}, to, row, col);
    rect.row += halvesRows ? rect.rows : 0;
    rect.col += halvesCols ? rect.cols : 0;
  }
  return Progress::Done;
}

Progress Core::runMove(Operation *op) {
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case([&](TMovOp mov) { return moveLocal(mov, valid(mov.getDst())); })
      .Case([&](TExtractOp extract) {
        Rect rect = valid(extract.getDst());
        rect.row = env.integer(extract.getRow());
        rect.col = env.integer(extract.getCol());
        return moveLocal(extract, rect);
      })
      .Case([&](TInsertOp insert) {
        return moveLocal(insert, valid(insert.getSrc()),
                         env.integer(insert.getRow()),
                         env.integer(insert.getCol()));
      })
      .Case([&](TConcatOp concat) {
        Rect lhs = valid(concat.getLhs()), rhs = valid(concat.getRhs());
        lhs.rows = rhs.rows = ref(concat.getDst()).rows;
        Value dst = concat.getDst();
        if (!fit({{concat.getLhs(), lhs},
                  {concat.getRhs(), rhs},
                  {dst, {0, 0, lhs.rows, lhs.cols + rhs.cols}}}))
          return Progress::Failed;
        copy(matrix(concat.getLhs()), lhs, matrix(dst));
        copy(matrix(concat.getRhs()), rhs, matrix(dst), 0, lhs.cols);
        return Progress::Done;
      })
      .Case([&](TTransOp trans) {
        Rect rect = valid(trans.getSrc());
        Progress fits = checkFits(trans.getDst(), {0, 0, rect.cols, rect.rows});
        if (fits == Progress::Done && computes())
          copy(matrix(trans.getSrc()), rect,
               matrix(trans.getDst()).transposed());
        return fits;
      })
      .Case([&](TFillPadOp fill) {
        Rect rect = valid(fill.getSrc());
        if (!fit({{fill.getDst(), rect}}))
          return Progress::Failed;
        fillPad(matrix(fill.getSrc()), rect.rows, rect.cols,
                matrix(fill.getDst()),
                static_cast<Pad>(tileType(fill.getDst()).getSpec().pad));
        return Progress::Done;
      })
      .Default([&](Operation *) { return runIndexing(op); });
}

/// The destination takes as many of the greatest pairs as it has room for.
Progress Core::mergeLists(ValueRange lists, Value result) {
  Matrix dst = matrix(result);
  int64_t perPair = kPairBytes / dst.element.bytes();
  SmallVector<Pair> pairs;
  for (Value tile : lists) {
    Matrix list = matrix(tile);
    if (list.geometry.runLength() != list.geometry.cols.extent ||
        ref(tile).rows != 1)
      return fail("needs row-major tiles with one valid row");
    for (int64_t j = 0; j + perPair <= ref(tile).cols; j += perPair)
      std::memcpy(pairs.emplace_back().data(), list.at(0, j), kPairBytes);
  }
  int64_t cols = std::ssize(pairs) * perPair;
  Dense merged(1, cols, dst.element);
  if (!pairs.empty())
    sortRuns(pairs, std::ssize(pairs), merged.matrix(), 0);
  copy(merged.matrix(), {0, 0, 1, std::min(cols, ref(result).cols)}, dst);
  return Progress::Done;
}

Progress Core::runIndexing(Operation *op) {
  auto atElement = [&](Value tile, Value offset, auto action) {
    auto [row, col] = unflatten(tile, env.integer(offset));
    Progress fits = checkFits(tile, {row, col, 1, 1});
    if (fits == Progress::Done)
      action(matrix(tile), row, col);
    return fits;
  };
  auto checkRowsOfPairs = [&](Value tile, int64_t rows, int64_t pairs) {
    Matrix all = matrix(tile);
    if (all.geometry.runLength() != all.geometry.cols.extent)
      return fail("needs row-major tiles");
    return checkFits(tile,
                     {0, 0, rows, pairs * kPairBytes / all.element.bytes()});
  };
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case([&](TGetValOp get) {
        return atElement(get.getSrc(), get.getOffset(),
                         [&](const Matrix &tile, int64_t row, int64_t col) {
                           env[get.getValue()] = tile.get(row, col);
                         });
      })
      .Case([&](TSetValOp set) {
        return atElement(set.getDst(), set.getOffset(),
                         [&](const Matrix &tile, int64_t row, int64_t col) {
                           tile.set(row, col,
                                    scalarAs(set.getValue(), tile.element));
                         });
      })
      .Case([&](TCIOp sequence) {
        Matrix dst = matrix(sequence.getDst());
        Number start = env.get<Number>(sequence.getStart());
        ScalarFunction step = sequence.getDescending().value_or(false)
                                  ? ScalarFunction::Sub
                                  : ScalarFunction::Add;
        for (int64_t j = 0; j < ref(sequence.getDst()).cols; ++j)
          dst.set(0, j, dst.element.apply(step, start, {j}));
        return Progress::Done;
      })
      .Case([&](TGatherOp gather) {
        if (!gather.getIndices())
          return runShuffle(op);
        TileRef valid = ref(gather.getDst());
        if (checkFits(gather.getIndices(), {0, 0, valid.rows, valid.cols}) !=
            Progress::Done)
          return Progress::Failed;
        Matrix src = matrix(gather.getSrc()), dst = matrix(gather.getDst());
        Matrix indices = matrix(gather.getIndices());
        Rect all = src.geometry.whole();
        for (int64_t i = 0; i < valid.rows; ++i)
          for (int64_t j = 0; j < valid.cols; ++j) {
            int64_t index = indices.get(i, j).integer;
            auto [row, col] = unflatten(gather.getSrc(), index);
            bool inside = index >= 0 && index < all.rows * all.cols;
            dst.set(i, j, inside ? src.get(row, col) : Number{});
          }
        return Progress::Done;
      })
      .Case([&](TSort32Op sort) {
        TileRef valid = ref(sort.getSrc());
        Matrix src = matrix(sort.getSrc()), indices = matrix(sort.getIndices());
        // One row of indices serves every row.
        int64_t lastIndexRow = indices.geometry.rows.extent - 1;
        if (checkRowsOfPairs(sort.getDst(), valid.rows, valid.cols) !=
                Progress::Done ||
            checkFits(sort.getIndices(), {0, 0, 1, valid.cols}) !=
                Progress::Done)
          return Progress::Failed;
        for (int64_t i = 0; i < valid.rows; ++i) {
          SmallVector<Pair> pairs(valid.cols);
          for (auto [j, pair] : llvm::enumerate(pairs)) {
            auto col = static_cast<int64_t>(j);
            auto index = static_cast<uint32_t>(
                indices.get(std::min(i, lastIndexRow), col).integer);
            src.element.store(pair.data(), src.get(i, col));
            std::memcpy(&pair[kPairBytes - sizeof(index)], &index,
                        sizeof(index));
          }
          sortRuns(pairs, kSortRun, matrix(sort.getDst()), i);
        }
        return Progress::Done;
      })
      .Case([&](TMrgSortOp merge) {
        if (!merge.getBlockLength())
          return mergeLists(merge.getLists(), merge.getDst());
        TileRef valid = ref(merge.getSrc());
        Matrix src = matrix(merge.getSrc());
        int64_t perPair = kPairBytes / src.element.bytes();
        int64_t length = env.integer(merge.getBlockLength());
        if (length <= 0 || length % 64 || length > valid.cols)
          return fail("has a block length of " + Twine(length));
        SmallVector<Pair> pairs(valid.cols / perPair);
        for (Value tile : {merge.getSrc(), merge.getDst()})
          if (checkRowsOfPairs(tile, valid.rows, std::ssize(pairs)) !=
              Progress::Done)
            return Progress::Failed;
        for (int64_t i = 0; i < valid.rows; ++i) {
          std::memcpy(pairs.data(), src.at(i, 0), pairs.size() * kPairBytes);
          sortRuns(pairs, kMergeWays * length / perPair, matrix(merge.getDst()),
                   i);
        }
        return Progress::Done;
      })
      .Default([&](Operation *) { return runGlobal(op); });
}

} // namespace tilewright::exec
