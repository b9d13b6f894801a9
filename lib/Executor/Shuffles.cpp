//===- Shuffles.cpp - Patterns, scatters and tables -----------------------===//

#include "Core.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/TableOps.h"

#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace tilewright::exec {
namespace {

using namespace pto;

/// Where a pattern finds the elements that it takes, in the larger tile.
struct Spread {
  template <typename Op>
  explicit Spread(Op op)
      : down(op.getAxis() == "col"), step(getStep(*op.getMaskPattern())),
        first(getFirst(*op.getMaskPattern())) {}

  int64_t row(int64_t i) const { return down ? i * step + first : i; }
  int64_t col(int64_t j) const { return down ? j : j * step + first; }
  Rect of(Rect small) const {
    if (!small.rows || !small.cols)
      return {};
    return {0, 0, row(small.rows - 1) + 1, col(small.cols - 1) + 1};
  }

  bool down;
  int64_t step, first;
};

/// The index that stands for `index` in a table of `size`, or none.
template <typename Mode>
std::optional<int64_t> confine(int64_t index, int64_t size, Mode mode) {
  if (index < size)
    return index;
  if (size > 0 && mode == Mode::Clamp)
    return size - 1;
  if (size > 0 && mode == Mode::Wrap)
    return index % size;
  return std::nullopt;
}

void clear(const Matrix &tile) {
  forEach(tile.geometry.whole(),
          [&](int64_t i, int64_t j) { tile.set(i, j, {}); });
}

} // namespace

Progress Core::runShuffle(Operation *op) {
  return llvm::TypeSwitch<Operation *, Progress>(op)
      .Case([&](TGatherOp gather) {
        Spread spread(gather);
        Matrix src = matrix(gather.getSrc()), dst = matrix(gather.getDst());
        Rect rect = valid(gather.getDst()), from = valid(gather.getSrc());
        // It takes as many as the source has, if the destination has room.
        int64_t &count = spread.down ? rect.rows : rect.cols;
        count = std::min(
            count, llvm::divideCeilSigned(
                       (spread.down ? from.rows : from.cols) - spread.first,
                       spread.step));
        if (!fit({{gather.getSrc(), spread.of(rect)}}))
          return Progress::Failed;
        return forEach(rect, [&](int64_t i, int64_t j) {
          std::memmove(dst.at(i, j), src.at(spread.row(i), spread.col(j)),
                       dst.element.bytes());
        });
      })
      .Case([&](TScatterOp scatter) {
        if (scatter.getIndices())
          return scatterByIndex(scatter.getSrc(), scatter.getIndices(),
                                scatter.getDst());
        Spread spread(scatter);
        Matrix src = matrix(scatter.getSrc()), dst = matrix(scatter.getDst());
        Rect rect = valid(scatter.getSrc());
        if (!fit({{scatter.getDst(), spread.of(rect)}}))
          return Progress::Failed;
        clear(dst);
        return forEach(rect, [&](int64_t i, int64_t j) {
          std::memmove(dst.at(spread.row(i), spread.col(j)), src.at(i, j),
                       dst.element.bytes());
        });
      })
      .Case([&](TGatherBOp gather) {
        Matrix src = matrix(gather.getSrc()), dst = matrix(gather.getDst());
        Matrix offsets = matrix(gather.getOffsets());
        Rect rect = valid(gather.getDst());
        int64_t size = dst.element.bytes(), perBlock = kBlockBytes / size;
        if (!fit({{gather.getOffsets(),
                   {0, 0, rect.rows,
                    llvm::divideCeilSigned(rect.cols, perBlock)}}}))
          return Progress::Failed;
        return forEach(rect, [&](int64_t i, int64_t j) {
          int64_t offset =
              static_cast<uint32_t>(offsets.get(i, j / perBlock).integer) +
              j % perBlock * size;
          if (offset + size > src.geometry.footprint())
            return fail(
                llvm::formatv("is out of bounds: it reads byte {0} of {1}",
                              offset, src.geometry.footprint()));
          std::memmove(dst.at(i, j), src.base + offset, size);
          return Progress::Done;
        });
      })
      .Case([&](TConcatIdxOp concat) {
        Rect rect = valid(concat.getDst()), lengths = {0, 0, rect.rows, 1};
        if (!fit({{concat.getLhsLengths(), lengths},
                  {concat.getRhsLengths(), lengths}}))
          return Progress::Failed;
        return forEach(lengths, [&](int64_t i, int64_t) {
          int64_t filled = 0;
          for (auto [part, list] :
               {std::pair<Value, Value>(concat.getLhs(),
                                        concat.getLhsLengths()),
                std::pair<Value, Value>(concat.getRhs(),
                                        concat.getRhsLengths())}) {
            int64_t length =
                matrix(list).get(i, 0).integer / matrix(list).element.bytes();
            Rect run = {i, 0, 1,
                        std::clamp<int64_t>(length, 0, rect.cols - filled)};
            if (!fit({{part, run}}))
              return Progress::Failed;
            copy(matrix(part), run, matrix(concat.getDst()), i, filled);
            filled += run.cols;
          }
          return Progress::Done;
        });
      })
      .Default([&](Operation *) { return runTable(op); });
}

Progress Core::scatterByIndex(Value source, Value list, Value result) {
  Matrix src = matrix(source), indices = matrix(list), dst = matrix(result);
  Rect all = dst.geometry.whole();
  if (!fit({{list, valid(source)}}))
    return Progress::Failed;
  clear(dst);
  return forEach(valid(source), [&](int64_t i, int64_t j) {
    int64_t index = indices.get(i, j).integer;
    if (index < 0 || index >= all.rows * all.cols)
      return fail(
          llvm::formatv("is out of bounds: it writes element {0} of {1}", index,
                        all.rows * all.cols));
    std::memmove(dst.at(index / all.cols, index % all.cols), src.at(i, j),
                 dst.element.bytes());
    return Progress::Done;
  });
}

std::byte *Core::viewElement(Value handle, int64_t row, int64_t col,
                             bool writes) {
  const GlobalRef &view = env.get<GlobalRef>(handle);
  GlobalRef line = {
      view.argument, view.rowOffset(row, false), {1, 1}, {view.colStride(), 1}};
  int64_t offset = line.rowOffset(col, false);
  std::byte *base = global(handle, {offset, offset + 1}, writes);
  return base ? base + offset * elementOf(handle).bytes() : nullptr;
}

std::byte *Core::tableElement(Value table, int64_t flat, bool writes) {
  int64_t width = std::max<int64_t>(env.get<GlobalRef>(table).shape.back(), 1);
  return viewElement(table, flat / width, flat % width, writes);
}

template <typename Op, typename Mode, typename Action>
Progress Core::forEachIndexed(Op op, Value tile, Mode mode, bool writes,
                              Action action) {
  Rect rect = valid(tile);
  Value list = op.getIndices(), table = op.getTable();
  bool byRow = op.byRow(), inTile = isa<TileBufType>(list.getType());
  bool inColumn = byRow && inTile && valid(list).rows > 1;
  Rect needed =
      byRow ? Rect{0, 0, inColumn ? rect.rows : 1, inColumn ? 1 : rect.rows}
            : rect;
  if (!fit({{list, needed}}))
    return Progress::Failed;

  ArrayRef<int64_t> shape = env.get<GlobalRef>(table).shape;
  int64_t width = shape.size() > 1 ? shape.back() : rect.cols, size = 1;
  for (int64_t extent : shape)
    if (extent < 0 || llvm::MulOverflow(size, extent, size))
      return fail("has a table with an extent of " + Twine(extent));
  if (byRow && rect.cols > width)
    return fail(
        llvm::formatv("needs rows of {0} elements, but the table's have {1}",
                      rect.cols, width));
  size /= byRow ? std::max<int64_t>(width, 1) : 1;

  // The indices of elements lie in the rows and columns of their view.
  bool isMatrix =
      !inTile && !byRow && env.get<GlobalRef>(list).shape.size() > 1;

  return forEach(rect, [&](int64_t i, int64_t j) {
    int64_t row = byRow && !inColumn ? 0 : i, col = byRow ? i - row : j;
    const std::byte *entry =
        inTile     ? matrix(list).at(row, col)
        : isMatrix ? viewElement(list, row, col, false)
                   : tableElement(list, row * needed.cols + col, false);
    if (!entry)
      return Progress::Failed;
    uint32_t given = 0;
    std::memcpy(&given, entry, sizeof(given));
    std::optional<int64_t> index = confine(given, size, mode);
    if (!index && mode == Mode::Undefined)
      return fail(llvm::formatv(
          "is out of bounds: it has the index {0} in a table of {1}", given,
          size));
    std::byte *element =
        index ? tableElement(table, byRow ? *index * width + j : *index, writes)
              : nullptr;
    if (index && !element)
      return Progress::Failed;
    action(matrix(tile).at(i, j), element);
    return Progress::Done;
  });
}

Progress Core::runTable(Operation *op) {
  if (auto gather = dyn_cast<MGatherOp>(op)) {
    int64_t size = matrix(gather.getDst()).element.bytes();
    return forEachIndexed(gather, gather.getDst(),
                          gather.getGatherOob().value_or(GatherOob::Undefined),
                          false,
                          [&](std::byte *inTile, const std::byte *inTable) {
                            inTable ? std::memcpy(inTile, inTable, size)
                                    : std::memset(inTile, 0, size);
                          });
  }
  auto scatter = dyn_cast<MScatterOp>(op);
  if (!scatter)
    return runScalar(op);
  using enum ScalarFunction;
  ScalarFunction function = std::array{Copy, Add, Max, Min}[static_cast<size_t>(
      scatter.getScatterAtomicOp().value_or(ScatterAtomic::None))];
  Element element = matrix(scatter.getSrc()).element;
  if (function != Copy && element.isOpaque())
    return fail("computes with a type that the CPU executor lacks");
  return forEachIndexed(
      scatter, scatter.getSrc(),
      scatter.getScatterOob().value_or(ScatterOob::Undefined), true,
      [&](const std::byte *inTile, std::byte *inTable) {
        if (inTable && function == Copy)
          std::memcpy(inTable, inTile, element.bytes());
        else if (inTable)
          element.store(inTable, element.apply(function, element.load(inTile),
                                               element.load(inTable)));
      });
}

} // namespace tilewright::exec
