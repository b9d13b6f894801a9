//===- SharedRuns.cpp - How wide an access to shared memory can be --------===//

#include "SharedRuns.h"
#include "tilewright/Support/Values.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::cuda {
namespace {

using namespace tile;

/// The element in column `col` of each row of a tile of i32, if a short
/// expression of that column gives it. Each op that is visited costs `budget`.
std::optional<uint32_t> elementAt(Value tile, uint32_t col, int &budget) {
  using Element = std::optional<uint32_t>;
  Operation *op = tile.getDefiningOp();
  if (!op || --budget < 0)
    return std::nullopt;
  auto apply = [&](auto function) {
    return [&, function](Operation *) -> Element {
      Element a = elementAt(op->getOperand(0), col, budget);
      Element b = elementAt(op->getOperand(1), col, budget);
      return a && b ? Element(function(*a, *b)) : std::nullopt;
    };
  };
  return llvm::TypeSwitch<Operation *, Element>(op)
      .Case([&](IotaOp iota) {
        return iota.getAxis() == 1 ? Element(col) : std::nullopt;
      })
      .Case([](SplatOp splat) { return constantOf(splat.getScalar()); })
      .Case([&](BroadcastOp) {
        Value source = op->getOperand(0);
        return elementAt(source, col % typeOf(source).getDimSize(1), budget);
      })
      .Case<arith::AddIOp>(apply(std::plus<>()))
      .Case<arith::MulIOp>(apply(std::multiplies<>()))
      .Case<arith::AndIOp>(apply(std::bit_and<>()))
      .Case<arith::ShRUIOp>(
          apply([](uint32_t a, uint32_t b) { return a >> b % 32; }))
      .Default(std::nullopt);
}

/// The column that each column of a gather takes from its own row. Empty if
/// that is not known, or lies outside the view.
SmallVector<int64_t> gatheredColumns(ReadSharedOp read) {
  constexpr int kMostOps = 200;
  auto rows = read.getOrigin()[0].getDefiningOp<IotaOp>();
  if (!rows || rows.getAxis() != 0)
    return {};
  int64_t extent = read.getView().getGeometry().cols.extent;
  SmallVector<int64_t> cols;
  for (int64_t col : llvm::seq(read.getType().getDimSize(1))) {
    int budget = kMostOps;
    std::optional<uint32_t> from = elementAt(read.getOrigin()[1], col, budget);
    if (!from || *from >= extent)
      return {};
    cols.push_back(*from);
  }
  return cols;
}

bool follows(ArrayRef<int64_t> cols, SharedRun run) {
  int64_t length = run.width * run.repeats;
  return std::ssize(cols) % length == 0 &&
         llvm::all_of(llvm::seq(std::ssize(cols)), [&](int64_t col) {
           int64_t first = cols[col - col % length];
           return first % run.width == 0 &&
                  cols[col] == first + col % length / run.repeats;
         });
}

} // namespace

int64_t sharedWidth(Value tile, ViewAttr view, std::optional<int64_t> first) {
  Geometry geometry = view.getGeometry();
  int64_t bytes = geometry.elementBytes;
  bool isContiguous =
      view.getSwizzled()
          ? geometry.cols.box > 1
          : geometry.cols.box == 1 && geometry.cols.outerStride == bytes;
  if (!first || !isContiguous || (view.getSwizzled() && geometry.rows.box != 1))
    return 1;
  int64_t width =
      std::min(layoutOf(tile).getCols().run, hw::kVectorBytes / bytes);
  int64_t strides = geometry.rows.outerStride |
                    (geometry.rows.box > 1 ? geometry.rows.innerStride : 0);
  while ((view.getOffset() | strides) % (width * bytes) ||
         (*first | geometry.cols.extent | typeOf(tile).getDimSize(1)) % width)
    width /= 2;
  return width;
}

SharedRun runOf(ReadSharedOp read) {
  ValueRange origin = read.getOrigin();
  if (origin.empty() || !isTile(origin[1]))
    return {sharedWidth(read, read.getView(),
                        origin.empty() ? 0 : constantOf(origin[1]))};
  SmallVector<int64_t> cols = gatheredColumns(read);
  if (cols.empty())
    return {};
  int64_t held = layoutOf(read).getCols().run;
  auto suits = [&](SharedRun run) {
    return held % (run.width * run.repeats) == 0 && follows(cols, run);
  };
  SharedRun run;
  while (suits({1, 2 * run.repeats}))
    run.repeats *= 2;
  int64_t widest = sharedWidth(read, read.getView(), 0);
  while (run.width < widest && suits({2 * run.width, run.repeats}))
    run.width *= 2;
  return run;
}

} // namespace tilewright::cuda
