//===- SplitWork.cpp - Shares a block's work among several ----------------===//
//
// Cuts some parallel dimensions into equal parts, one for each new block. What
// does not have such a dimension, every part computes again.
//
// The parts run in any order. So each store must be cut, no pointer may be both
// read and written, and an address that is stored to twice must belong to the
// same part both times.
//
//===----------------------------------------------------------------------===//

#include "Dimensions.h"
#include "tilewright/Analysis/Indices.h"
#include "tilewright/Dialect/Tile/Passes.h"
#include "tilewright/Dialect/Tile/Split.h"
#include "tilewright/Support/Loops.h"
#include "tilewright/Support/Values.h"

#include <bit>
#include <numeric>

namespace tilewright::tile {
#define GEN_PASS_DEF_SPLITWORK
#include "tilewright/Dialect/Tile/Passes.h.inc"

namespace {

/// A part's rows are no shorter than a cache line, and its largest tile has
/// work for the smallest block.
constexpr int64_t kLeastRowBytes = 128, kLeastElements = 1024;
constexpr int64_t kAssumedTrips = 16;
/// Kernels with more stores to one pointer are not worth the pairwise check.
constexpr size_t kMostStores = 128;

/// The operands of a `GlobalWindow`.
constexpr unsigned kOffset = 1, kStrides = 2, kExtents = 4;

Value tileOf(Operation *access) {
  auto store = dyn_cast<StoreOp>(access);
  return store ? Value(store.getValue()) : access->getResult(0);
}

/// A choice of dimensions to cut.
class Cut {
public:
  Cut(func::FuncOp function, const Dimensions &dimensions)
      : function(function), dimensions(dimensions), chosen(dimensions.size()) {}

  /// Cuts each store along `preferred` where it can, and else the other way.
  bool choose(ArrayRef<StoreOp> stores, unsigned preferred);
  SplitOption describe() const;
  void apply(int64_t parts) const;

private:
  std::optional<unsigned> axisOf(Value tile) const {
    for (unsigned axis : {0, 1})
      if (chosen.test(dimensions.of(tile, axis)))
        return axis;
    return std::nullopt;
  }
  bool staysInOnePart(StoreOp a, StoreOp b, Indices &indices) const;

  func::FuncOp function;
  const Dimensions &dimensions;
  llvm::BitVector chosen;
};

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

  Indices indices([](Value) { return false; });
  for (auto [index, a] : llvm::enumerate(stores))
    for (StoreOp b : stores.drop_front(index))
      if (a->getOperand(0) == b.getBase() &&
          (a != b || b->getParentOfType<LoopLikeOpInterface>()) &&
          !staysInOnePart(a, b, indices))
        return false;
  return true;
}

/// Whether any address that both store to is at one position along the cut.
bool Cut::staysInOnePart(StoreOp a, StoreOp b, Indices &indices) const {
  unsigned axis = *axisOf(a.getValue());
  RankedTensorType type = typeOf(a.getValue());
  std::optional<int64_t> along = constantOf(a->getOperand(kStrides + axis));
  std::optional<int64_t> across =
      constantOf(a->getOperand(kStrides + 1 - axis));
  constexpr int64_t kLargestStride = int64_t(1) << 32;
  if (axisOf(b.getValue()) != axis ||
      typeOf(b.getValue()).getShape() != type.getShape() || along <= 0 ||
      across < 0 || along > kLargestStride || across > kLargestStride ||
      along != constantOf(b->getOperand(kStrides + axis)) ||
      across != constantOf(b->getOperand(kStrides + 1 - axis)))
    return false;

  // What is outside all loops is the same for both. The rest may be anything.
  Linear gap = indices.linear(b.getOffset());
  Linear first = indices.linear(a.getOffset());
  gap.constant -= first.constant;
  for (Linear::Term term : first.terms) {
    auto value = dyn_cast<Value>(term.unknown);
    auto *same = llvm::find_if(gap.terms, [&](const Linear::Term &other) {
      return other.unknown == term.unknown;
    });
    if (value && value.getParentBlock() == &function->getRegion(0).front() &&
        same != gap.terms.end())
      same->factor -= term.factor;
    else
      gap.terms.push_back({term.unknown, -term.factor});
  }

  // Whole rounds of the cut axis change nothing. What is left of the gap and of
  // the other axis must then be too little for one step along it.
  int64_t round = type.getDimSize(axis) * *along;
  gap.constant %= round;
  llvm::erase_if(gap.terms, [&](const Linear::Term &term) {
    return term.factor % round == 0;
  });
  int64_t reach = *across % round * (type.getDimSize(1 - axis) - 1);
  IndexRange range = indices.range(gap) + IndexRange{-reach, reach};
  return -*along < range.low && range.high < *along;
}

SplitOption Cut::describe() const {
  int64_t common = 0, largest = 0, most = INT64_MAX;
  for (Value tile : dimensions.tiles())
    if (std::optional<unsigned> axis = axisOf(tile)) {
      int64_t extent = typeOf(tile).getDimSize(*axis);
      if (tile.getDefiningOp<DotOp>())
        extent = extent % kMmaRows ? 1 : extent / kMmaRows;
      common = std::gcd(common, extent);
      largest = std::max(largest, typeOf(tile).getNumElements());
    }

  SplitOption option;
  function->walk([&](Operation *op) {
    if (!isa<LoadOp, StoreOp>(op))
      return;
    Value tile = tileOf(op);
    auto bytes =
        static_cast<double>(typeOf(tile).getNumElements() * elementBytes(tile));
    for (auto loop = op->getParentOfType<scf::ForOp>(); loop;
         loop = loop->getParentOfType<scf::ForOp>())
      bytes *=
          static_cast<double>(constantTripCount(loop).value_or(kAssumedTrips));
    std::optional<unsigned> axis = axisOf(tile);
    (axis ? option.dividedBytes : option.repeatedBytes) += bytes;
    if (axis && constantOf(op->getOperand(kStrides + *axis)) == 1)
      most = std::min(most, typeOf(tile).getDimSize(*axis) *
                                elementBytes(tile) / kLeastRowBytes);
  });
  most = std::min({most, common & -common, largest / kLeastElements});
  option.mostParts = static_cast<int64_t>(
      std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(most, 1))));
  return option;
}

void Cut::apply(int64_t parts) const {
  SmallVector<Operation *> ops;
  function->walk([&](Operation *op) { ops.push_back(op); });
  auto builder = OpBuilder::atBlockBegin(&function->getRegion(0).front());
  IndexBuilder index{builder, function->getLoc()};
  Value count = index.constant(parts);
  Value part = index.fold<arith::RemUIOp>(
      BlockIdOp::create(builder, index.loc, builder.getIndexType()), count);

  for (Value tile : dimensions.tiles())
    if (std::optional<unsigned> axis = axisOf(tile)) {
      SmallVector<int64_t, 2> shape(typeOf(tile).getShape());
      shape[*axis] /= parts;
      tile.setType(typeOf(tile).clone(shape));
    }

  auto replaceAfter = [&](Value old, auto make) {
    builder.setInsertionPointAfterValue(old);
    Operation *user = make();
    old.replaceAllUsesExcept(user->getResult(0), user);
  };
  for (Operation *op : ops) {
    if (isa<BlockIdOp, NumBlocksOp>(op))
      replaceAfter(op->getResult(0), [&] {
        return arith::DivUIOp::create(builder, index.loc, op->getResult(0),
                                      count);
      });
    std::optional<unsigned> axis = isa<LoadOp, StoreOp, MaskOp, IotaOp>(op)
                                       ? axisOf(tileOf(op))
                                       : std::nullopt;
    if (!axis)
      continue;
    builder.setInsertionPoint(op);
    RankedTensorType type = typeOf(tileOf(op));
    int64_t extent = type.getDimSize(*axis);
    Value start = index.mul(part, index.constant(extent));
    auto shorten = [&](OpOperand &valid) {
      valid.set(constantOf(valid.get()) >= extent * parts
                    ? index.constant(extent)
                    : index.sub(valid.get(), start));
    };
    if (isa<MaskOp>(op)) {
      shorten(op->getOpOperand(1 + *axis));
    } else if (auto iota = dyn_cast<IotaOp>(op); !iota) {
      shorten(op->getOpOperand(kExtents + *axis));
      op->setOperand(
          kOffset,
          index.add(op->getOperand(kOffset),
                    index.mul(start, op->getOperand(kStrides + *axis))));
    } else if (iota.getAxis() == *axis) {
      Value shift = SplatOp::create(
          builder, index.loc, type,
          index.fold<arith::IndexCastOp>(type.getElementType(), start));
      replaceAfter(iota, [&] {
        return arith::AddIOp::create(builder, index.loc, iota, shift);
      });
    }
  }
  function->setDiscardableAttr(kPartsAttrName,
                               builder.getI64IntegerAttr(parts));
}

struct SplitWorkPass : impl::SplitWorkBase<SplitWorkPass> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp function = getOperation();
    SmallVector<StoreOp> stores;
    DenseSet<Value> read;
    bool isScattered = false;
    function.walk([&](Operation *op) {
      isScattered |= isa<StoreEachOp>(op);
      if (auto store = dyn_cast<StoreOp>(op))
        stores.push_back(store);
      else if (isa<LoadOp, LoadEachOp, LoadScalarOp>(op))
        read.insert(op->getOperand(0));
    });
    if (blocks <= 0 || isScattered || stores.empty() ||
        stores.size() > kMostStores || llvm::any_of(stores, [&](StoreOp store) {
          return read.contains(store.getBase());
        }))
      return;

    Dimensions dimensions(function);
    std::optional<Cut> best;
    int64_t mostParts = 1;
    for (unsigned preferred : {0, 1}) {
      Cut cut(function, dimensions);
      if (!cut.choose(stores, preferred))
        continue;
      if (int64_t parts = chooseParts(cut.describe(), blocks, multiprocessors);
          parts > mostParts) {
        best.emplace(std::move(cut));
        mostParts = parts;
      }
    }
    if (best)
      best->apply(mostParts);
  }
};

} // namespace
} // namespace tilewright::tile
