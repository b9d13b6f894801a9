//===- Places.cpp - When two claims are apart after all -------------------===//

#include "Places.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/Kernel.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Support/Values.h"

#include <numeric>

namespace tilewright::sync {
namespace {

using namespace pto;
constexpr int64_t kUnbounded = IndexRange::kUnbounded;

/// Whether different indices within the view's shape are different elements.
bool isOneToOne(MakeTensorViewOp view, Indices &indices) {
  SmallVector<std::pair<Polynomial, Polynomial>, 4> dimensions;
  for (auto [extent, stride] : llvm::zip(view.getShape(), view.getStrides()))
    if (constantOf(extent) != 1)
      dimensions.emplace_back(indices.read(extent), indices.read(stride));
  auto nests = [&](const auto &innermostFirst) {
    Polynomial covered = 1;
    for (const auto &[extent, stride] : innermostFirst) {
      if (indices.range(stride - covered).low < 0)
        return false;
      covered = extent * stride;
    }
    return true;
  };
  return nests(llvm::reverse(dimensions)) || nests(dimensions);
}

/// A load or store moves its tile's valid region, whatever the window's sizes.
void coverTile(Operation *op, Value tile, MutableArrayRef<int64_t> extents,
               Indices &indices) {
  Region2D valid = getValidShape(tile, op);
  auto most = [&](OpFoldResult extent, int64_t limit) {
    if (auto value = dyn_cast_if_present<Value>(extent))
      return std::clamp<int64_t>(indices.range(value).high, 0, limit);
    return constantOf(extent).value_or(limit);
  };
  int64_t rows = most(valid.rows, tileType(tile).getRows());
  int64_t cols = most(valid.cols, tileType(tile).getCols());
  if (extents.size() == 1) {
    extents[0] =
        rows == 1 || tileType(tile).getCols() == 1 ? rows * cols : kUnbounded;
    return;
  }
  extents.back() = cols;
  int64_t held = 1;
  for (int64_t &extent : extents.drop_back())
    held = std::min(held * (extent = std::min(extent, rows)), rows);
  if (held < rows)
    llvm::fill(extents.drop_back(), rows);
}

bool areWindowsApart(const GlobalWindow &a, const GlobalWindow &b,
                     const Instance &earlier, Indices &indices) {
  Operation *loop = earlier.loop ? earlier.loop->op : nullptr;
  auto isSteady = [&](Value value) {
    return !loop->isAncestor(value.getParentBlock()->getParentOp()) ||
           constantOf(value);
  };
  Operation *view = a.view.getDefiningOp();
  if (!areEquivalent(a.view, b.view) || a.offsets.size() != b.offsets.size() ||
      (loop && !isSteady(a.view) &&
       !(isView(view) && llvm::all_of(view->getOperands(), isSteady))))
    return false;
  for (size_t d = 0; d < a.offsets.size(); ++d) {
    Growth growth = Indices::growth(a.offsets[d], b.offsets[d], loop);
    IndexRange iterations = {earlier.distance, earlier.orMore || growth.orMore
                                                   ? kUnbounded
                                                   : earlier.distance};
    IndexRange gap =
        indices.range(growth.rest) + iterations * growth.perIteration;
    if ((gap.low >= a.extents[d] && a.extents[d] < kUnbounded) ||
        (gap.high <= -b.extents[d] && b.extents[d] < kUnbounded))
      return true;
  }
  return false;
}

bool areTurnsApart(const Turn &a, const Turn &b, const Instance &earlier) {
  if (a.modulus != b.modulus || a.pop != b.pop)
    return false;
  Growth growth = Indices::growth(a.index, b.index,
                                  earlier.loop ? earlier.loop->op : nullptr);
  auto vanishes = [&](int64_t number) { return number % a.modulus == 0; };
  if (((earlier.orMore || growth.orMore) && !vanishes(growth.perIteration)) ||
      !(growth.rest - growth.rest.constantTerm()).isMultipleOf(a.modulus))
    return false;
  return !vanishes(growth.rest.constantTerm() +
                   growth.perIteration * earlier.distance - (b.slot - a.slot));
}

} // namespace

Indices indicesOfKernel() {
  return Indices(Indices::ByIteration, [](Value value) {
    return getIdentity(value) ? std::optional(IndexRange{0}) : std::nullopt;
  });
}

bool isView(Operation *op) {
  return isa_and_nonnull<MakeTensorViewOp, PartitionViewOp, AddPtrOp,
                         WindowOpInterface>(op);
}

void findWindow(Claim &claim, Indices &indices) {
  Operation *op = claim.item->op;
  if (isa<LoadScalarOp, StoreScalarOp>(op)) {
    claim.window = {claim.operand, {indices.read(op->getOperand(1))}, {1}};
    return;
  }
  auto part = claim.operand.getDefiningOp<PartitionViewOp>();
  auto view =
      part ? part->getOperand(0).getDefiningOp<MakeTensorViewOp>() : nullptr;
  if (!view || part.getOffsets().empty() || !isOneToOne(view, indices))
    return;
  GlobalWindow &window = claim.window.emplace();
  window.view = view;
  for (auto [offset, size] : llvm::zip(part.getOffsets(), part.getSizes())) {
    window.offsets.push_back(indices.read(offset));
    window.extents.push_back(std::max<int64_t>(indices.range(size).high, 1));
  }
  if (auto load = dyn_cast<TLoadOp>(op))
    coverTile(op, load.getDst(), window.extents, indices);
  else if (auto store = dyn_cast<TStoreOp>(op))
    coverTile(op, store.getSrc(), window.extents, indices);
  // Other ops with tiles, such as gathers, may reach anywhere from the window.
  else if (!claim.item->libraryFlags.empty() ||
           llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TileBufType>))
    claim.window.reset();
}

std::optional<PointerRange> rangeOfWindow(const Claim &claim,
                                          Indices &indices) {
  if (!claim.window)
    return std::nullopt;
  const GlobalWindow &window = *claim.window;
  auto view = window.view.getDefiningOp<MakeTensorViewOp>();
  IndexRange elements = {0, 0};
  for (auto [d, offset] : llvm::enumerate(window.offsets)) {
    std::optional<int64_t> stride = view ? constantOf(view.getStrides()[d]) : 1;
    if (!stride || window.extents[d] >= kUnbounded)
      return std::nullopt;
    elements = elements +
               (indices.range(offset) + IndexRange{0, window.extents[d] - 1}) *
                   *stride;
  }
  int64_t size = elementBytes(elementTypeOf(window.view.getType()));
  if (size == 0)
    return std::nullopt;
  return PointerRange{view ? view.getPtr() : window.view,
                      elements * size + IndexRange{0, size - 1}};
}

int slotPeriod(const Claim &claim, const Item &loop) {
  if (!claim.turn)
    return 1;
  int64_t modulus = claim.turn->modulus;
  int64_t slope = isa<scf::ForOp>(loop.op)
                      ? claim.turn->index.slope(Unknown::iterationsOf(loop.op))
                            .constantTerm()
                      : 0;
  return static_cast<int>(modulus / std::gcd(modulus, slope));
}

bool areApart(const Instance &earlier, const Claim &later, Indices &indices) {
  const Claim &claim = *earlier.claim;
  if (claim.turn && later.turn)
    return areTurnsApart(*claim.turn, *later.turn, earlier);
  return claim.window && later.window &&
         areWindowsApart(*claim.window, *later.window, earlier, indices);
}

} // namespace tilewright::sync
