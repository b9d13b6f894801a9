//===- Legalize.cpp - Rewrites ops into the library's forms ---------------===//

#include "FreeBytes.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Support/Values.h"
#include "tilewright/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace tilewright {
#define GEN_PASS_DEF_LEGALIZE
#include "tilewright/Transforms/Passes.h.inc"

namespace {

using pto::Storage;

/// An access whose handle is known to lie at `start`, in the storage of its
/// root or, if that has a constant address, in its space.
struct Placed {
  const Access *access;
  Storage storage;
  bool isAbsolute;
  int64_t start;

  ByteSet bytes() const {
    const Region2D &region = access->region;
    const Geometry &geometry = storage.geometry;
    auto cover = [](OpFoldResult origin, OpFoldResult extent, int64_t whole) {
      std::optional<int64_t> first = origin ? constantOf(origin) : 0;
      return first ? std::pair(*first, constantOf(extent).value_or(whole))
                   : std::pair(int64_t(0), whole);
    };
    auto [row, rows] = cover(region.row, region.rows, geometry.rows.extent);
    auto [col, cols] = cover(region.col, region.cols, geometry.cols.extent);
    return geometry.bytesOf({row, col, rows, cols}).shifted(start);
  }

  bool overlaps(const Placed &other) const {
    return (isAbsolute && other.isAbsolute
                ? storage.spec.space == other.storage.spec.space
                : storage.root == other.storage.root) &&
           start < other.start + other.storage.geometry.footprint() &&
           other.start < start + storage.geometry.footprint() &&
           bytes().overlaps(other.bytes());
  }
};

std::optional<Placed> place(const Access &access) {
  Storage storage = pto::getStorage(access.operand->get());
  std::optional<int64_t> address = storage.getAddress();
  std::optional<int64_t> start =
      address ? address : storage.offset.getConstant();
  if (!start || storage.spec.space != pto::AddressSpace::Vec)
    return std::nullopt;
  return Placed{&access, std::move(storage), address.has_value(), *start};
}

/// The sources that the routine would overwrite before it reads them.
SmallVector<OpOperand *> findOverwritten(pto::TargetOpInterface op,
                                         ArrayRef<Placed> placed) {
  SmallVector<OpOperand *> sources;
  for (const Placed &read : placed) {
    OpOperand *source = read.access->operand;
    auto overwrites = [&](const Placed &write) {
      if (write.access->kind != Access::Write ||
          write.access->operand == source || !write.overlaps(read))
        return false;
      return write.start != read.start ||
             !((read.access->inPlace &&
                read.storage.geometry.sameAs(write.storage.geometry)) ||
               op.toleratesOverlap(source->get()));
    };
    if (read.access->kind == Access::Read && source->getOwner() == op &&
        llvm::any_of(placed, overwrites))
      sources.push_back(source);
  }
  return sources;
}

/// Whether `scratch` is a `tmp` that lies on another of its op's tiles.
bool isInTheWay(const Placed &scratch, ArrayRef<Placed> placed) {
  auto isOwn = [&](const Placed &other) {
    return other.access->operand == scratch.access->operand;
  };
  return scratch.access->kind == Access::Scratch &&
         llvm::count_if(placed, isOwn) == 1 &&
         llvm::any_of(placed, [&](const Placed &other) {
           return !isOwn(other) && other.overlaps(scratch);
         });
}

/// Gives `op` other tiles for those that its routine cannot have overlap.
void separateOperands(RewriterBase &rewriter, pto::TargetOpInterface op) {
  SmallVector<Access, 4> accesses;
  if (auto described = dyn_cast<AccessOpInterface>(*op))
    described.getAccesses(accesses);
  SmallVector<Placed, 4> placed;
  for (const Access &access : accesses)
    if (std::optional<Placed> known = place(access))
      placed.push_back(std::move(*known));

  SmallVector<OpOperand *> sources = findOverwritten(op, placed);
  for (const Placed &scratch : placed)
    if (OpOperand *tmp = scratch.access->operand;
        tmp->getOwner() == op && isInTheWay(scratch, placed))
      tmp->set(pto::allocateLike(rewriter, op.getLoc(), tmp->get()));
  for (OpOperand *source : sources)
    source->set(pto::copyOf(rewriter, op.getLoc(), source->get()));
}

/// The ops that are still to be looked at. What a rewrite makes joins them.
struct Worklist : RewriterBase::Listener {
  void notifyOperationInserted(Operation *op,
                               OpBuilder::InsertPoint previous) override {
    if (isa<pto::TargetOpInterface>(op) && !previous.isSet()) {
      // It may have the address of one that was erased.
      erased.erase(op);
      ops.push_back(op);
    }
    if (isa<BufferOpInterface>(op) && !previous.isSet())
      newTile = op->getLoc();
  }
  void notifyOperationErased(Operation *op) override { erased.insert(op); }

  SmallVector<Operation *> ops;
  DenseSet<Operation *> erased;
  std::optional<Location> newTile;
};

LogicalResult legalize(FunctionOpInterface function) {
  Worklist work;
  IRRewriter rewriter(function.getContext(), &work);
  function.walk([&](pto::TargetOpInterface op) { work.ops.push_back(op); });
  for (size_t i = 0; i < work.ops.size(); ++i) {
    if (work.erased.contains(work.ops[i]))
      continue;
    auto op = cast<pto::TargetOpInterface>(work.ops[i]);
    rewriter.setInsertionPoint(op);
    separateOperands(rewriter, op);
    op.legalize(rewriter);
  }
  std::optional<Obstacle> obstacle =
      work.newTile ? findObstacle(function) : std::nullopt;
  if (!obstacle)
    return success();
  InFlightDiagnostic error = emitError(
      *work.newTile, "the library does this op right only by way of another "
                     "tile, but the free bytes of vec are not known");
  error.attachNote(obstacle->loc) << obstacle->note;
  return error;
}

struct LegalizePass : impl::LegalizeBase<LegalizePass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<FunctionOpInterface>())
      if (failed(legalize(function)))
        signalPassFailure();
  }
};

} // namespace
} // namespace tilewright
