//===- Cut.cpp - Cuts tiles into independent parts ------------------------===//
//
// The parts run in any order. So each store must be cut, no pointer may be both
// read and written, and an address that is stored to twice must belong to the
// same part both times.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/Tile/Transforms/Cut.h"
#include "tilewright/Analysis/Indices.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Dialect/Tile/Transforms/Rewrites.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include <bit>
#include <numeric>

namespace tilewright::tile {
namespace {

/// A part's largest tile has work for the smallest block.
constexpr int64_t kLeastElements = 1024;
/// Kernels with more stores to one pointer are not worth the pairwise check.
constexpr size_t kMostStores = 128;

/// Whether every address that both stores reach lies at the same position along
/// the cut axis in both, and so belongs to one part.
bool staysInOnePart(StoreOp a, StoreOp b, unsigned axis, Indices &indices) {
  RankedTensorType type = typeOf(a.getValue());
  std::optional<int64_t> along = constantOf(WindowAccess{a}.stride(axis));
  std::optional<int64_t> across = constantOf(WindowAccess{a}.stride(1 - axis));
  constexpr int64_t kLargestStride = int64_t(1) << 32;
  if (typeOf(b.getValue()).getShape() != type.getShape() || along <= 0 ||
      across < 0 || along > kLargestStride || across > kLargestStride ||
      along != constantOf(WindowAccess{b}.stride(axis)) ||
      across != constantOf(WindowAccess{b}.stride(1 - axis)))
    return false;

  // What is outside all loops is the same for both. The rest may be anything.
  Polynomial gap = indices.read(b.getOffset()) -
                   indices.read(a.getOffset()).earlier([](Unknown unknown) {
                     return !isa<func::FuncOp>(unknown.scope());
                   });

  // Whole rounds of the cut axis change nothing. What is left of the gap and of
  // the other axis must then be too little for one step along it.
  int64_t round = type.getDimSize(axis) * *along;
  gap = (gap - gap.constantTerm() / round * round).withoutMultiplesOf(round);
  int64_t reach = *across % round * (type.getDimSize(1 - axis) - 1);
  IndexRange range = indices.range(gap) + IndexRange{-reach, reach};
  return -*along < range.low && range.high < *along;
}

/// Whether a loop of unknown length takes a store along the rows of a view, or
/// its columns, that the cut deals out. Indices are taken to stay in their
/// view.
bool staysOnItsLines(StoreOp store, unsigned axis) {
  auto loop = dyn_cast<scf::ForOp>(store->getParentOp());
  if (!loop || !isa<func::FuncOp>(loop->getParentOp()) ||
      constantTripCount(loop))
    return false;
  WindowAccess access{store};
  return constantOf(access.stride(1 - axis)) == 1 &&
         constantOf(access.stride(axis)) > access.extent(1 - axis) &&
         access.advance() == Polynomial(access.extent(1 - axis));
}

} // namespace

std::optional<unsigned> Cut::axisOf(Value tile) const {
  for (unsigned axis : {0, 1})
    if (chosen.test(dimensions.of(tile, axis)))
      return axis;
  return std::nullopt;
}

std::optional<Cut> Cut::find(func::FuncOp function, unsigned preferred) {
  SmallVector<StoreOp> stores;
  WalkResult walk = function.walk([&](Operation *op) {
    if (isControlFlow(op) || !writesGlobal(op))
      return WalkResult::advance();
    if (!WindowAccess::of(op))
      return WalkResult::interrupt();
    stores.push_back(cast<StoreOp>(op));
    return WalkResult::advance();
  });
  Cut cut(function);
  if (walk.wasInterrupted() || stores.empty() || stores.size() > kMostStores ||
      !readsNothingThatItWrites(function) || !cut.choose(stores, preferred))
    return std::nullopt;
  return cut;
}

bool Cut::choose(ArrayRef<StoreOp> stores, unsigned preferred) {
  for (StoreOp store : stores) {
    Value tile = store.getValue();
    for (unsigned axis : {preferred, 1 - preferred})
      if (unsigned dimension = dimensions.of(tile, axis);
          !axisOf(tile) && dimensions.isParallel(dimension) &&
          typeOf(tile).getDimSize(axis) % 2 == 0)
        chosen.set(dimension);
    if (!axisOf(tile))
      return false;
  }
  if (llvm::any_of(dimensions.tiles(), [&](Value tile) {
        return axisOf(tile) == 0U && chosen.test(dimensions.of(tile, 1));
      }))
    return false;

  Indices indices(Indices::ByIteration);
  for (size_t index = 0; index < stores.size(); ++index)
    for (StoreOp a = stores[index]; StoreOp b : stores.drop_front(index))
      if (a->getOperand(0) == b.getBase() &&
          (a != b || b->getParentOfType<LoopLikeOpInterface>()) &&
          (axisOf(a.getValue()) != axisOf(b.getValue()) ||
           !((a == b && staysOnItsLines(a, *axisOf(a.getValue()))) ||
             staysInOnePart(a, b, *axisOf(a.getValue()), indices))))
        return false;
  return true;
}

int64_t Cut::commonExtent() const {
  int64_t common = 0;
  for (Value tile : dimensions.tiles())
    if (std::optional<unsigned> axis = axisOf(tile)) {
      int64_t extent = typeOf(tile).getDimSize(*axis);
      // `ldmatrix` reads as many columns of the right operand as rows of the
      // left.
      auto dot = tile.getDefiningOp<DotOp>();
      if (const hw::MmaInstruction *mma = dot ? findMma(dot) : nullptr)
        extent = extent % mma->m ? 1 : extent / mma->m;
      common = std::gcd(common, extent);
    }
  return common;
}

SplitOption Cut::describe() const {
  int64_t common = commonExtent(), largest = 0;
  for (Value tile : dimensions.tiles())
    if (axisOf(tile))
      largest = std::max(largest, typeOf(tile).getNumElements());
  int64_t most = std::min(common & -common, largest / kLeastElements);

  SplitOption option;
  function->walk([&](Operation *op) {
    if (!WindowAccess::of(op))
      return;
    WindowAccess access{op};
    std::optional<unsigned> axis = axisOf(access.tile());
    (axis ? option.dividedBytes : option.repeatedBytes) +=
        static_cast<double>(access.bytes()) * expectedRuns(op);
    if (axis && constantOf(access.stride(*axis)) == 1)
      most = std::min(most, bytesOf(access.tile(), access.extent(*axis)) /
                                hw::kLineBytes);
  });
  option.mostParts = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(most, 1))));
  return option;
}

void Cut::apply(int64_t parts) const {
  SmallVector<Operation *> ops;
  function->walk([&](Operation *op) {
    if (WindowAccess::of(op) || isa<MaskOp, IotaOp>(op))
      ops.push_back(op);
  });
  Value part = divideBlocks(function, parts);
  for (Value tile : dimensions.tiles())
    if (std::optional<unsigned> axis = axisOf(tile))
      setExtent(tile, *axis, typeOf(tile).getDimSize(*axis) / parts);

  for (Operation *op : ops) {
    std::optional<WindowAccess> access = WindowAccess::of(op);
    Value tile = access ? access->tile() : op->getResult(0);
    std::optional<unsigned> axis = axisOf(tile);
    if (!axis)
      continue;
    OpBuilder builder(op);
    IndexBuilder index{builder, op->getLoc()};
    int64_t extent = typeOf(tile).getDimSize(*axis);
    Value start = index.mul(part, index.constant(extent));
    if (auto iota = dyn_cast<IotaOp>(op)) {
      if (iota.getAxis() != *axis)
        continue;
      Value shift =
          SplatOp::create(builder, index.loc, iota.getType(),
                          index.fold<arith::IndexCastOp>(
                              iota.getType().getElementType(), start));
      builder.setInsertionPointAfter(iota);
      auto shifted = arith::AddIOp::create(builder, index.loc, iota, shift);
      iota.getResult().replaceAllUsesExcept(shifted, shifted);
      continue;
    }
    OpOperand &valid = validOperand(op, *axis);
    Polynomial end = unclamped(valid.get(), extent * parts);
    valid.set(end == extent * parts
                  ? index.constant(extent)
                  : index.sub(end.build(builder, index.loc), start));
    if (access)
      access->offset().set(index.add(access->offset().get(),
                                     index.mul(start, access->stride(*axis))));
  }
}

} // namespace tilewright::tile
