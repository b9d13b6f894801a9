//===- Tma.cpp - Which accesses TMA can make ------------------------------===//

#include "Tma.h"
#include "tilewright/Dialect/Tile/RingOps.h"
#include "tilewright/Dialect/Tile/Transforms/Accesses.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace tilewright::tile {
namespace {

/// Whether the host knows the strides: neighbouring columns, and rows that are
/// a constant apart, or a constant times a parameter.
bool hasKnownStrides(WindowAccess access) {
  Polynomial stride = Polynomial::of(access.stride(0));
  if (constantOf(access.stride(1)) != 1 || stride.terms().size() != 1)
    return false;
  const Polynomial::Term &term = stride.terms()[0];
  if (term.atoms.empty())
    return term.coefficient > 0;
  auto parameter = dyn_cast<BlockArgument>(term.atoms[0].value);
  return term.atoms.size() == 1 && parameter &&
         isa<func::FuncOp>(parameter.getOwner()->getParentOp());
}

/// Whether all blocks of a cluster run `root` equally often, with equal values
/// of `operands`. They do if each depends on the block's number only through a
/// quotient that they share.
bool isUniform(Operation *root, ValueRange operands, int64_t cluster) {
  llvm::SetVector<Value> values(llvm::from_range, operands);
  for (Operation *op = root->getParentOp(); !isa<func::FuncOp>(op);
       op = op->getParentOp())
    values.insert_range(
        op->getOperands().take_front(isa<scf::ForOp>(op) ? 3 : 1));
  for (size_t next = 0; next < values.size(); ++next) {
    // Parameters and the indices of those loops have no op.
    Operation *op = values[next].getDefiningOp();
    if (isa_and_nonnull<BlockIdOp>(op))
      return false;
    bool isShared = isa_and_nonnull<arith::DivUIOp, arith::DivSIOp>(op) &&
                    op->getOperand(0).getDefiningOp<BlockIdOp>() &&
                    constantOf(op->getOperand(1)).value_or(1) % cluster == 0;
    if (op && !isShared)
      values.insert_range(op->getOperands());
  }
  return true;
}

} // namespace

bool suitsTMA(CopyAsyncOp copy) {
  Geometry geometry = copy.getView().getGeometry();
  int64_t rows = geometry.rows.extent;
  return copy.getView().getSwizzled() && hasKnownStrides({copy}) &&
         (rows <= hw::kBoxRows || rows % hw::kBoxRows == 0) &&
         constantOf(copy.getRowStride()).value_or(0) %
                 (hw::kVectorBytes / geometry.elementBytes) ==
             0;
}

bool suitsMulticast(CopyAsyncOp copy) {
  Config config = Config::of(copy->getParentOfType<func::FuncOp>());
  int64_t rows = copy.getView().getGeometry().rows.extent;
  // Each share starts where the swizzling's pattern does.
  constexpr int64_t kLines = hw::kSwizzleAlignment / hw::kLineBytes;
  // A producer's fence would not cover the reads of other blocks' threads.
  return config.cluster > 1 && !config.spansCluster && suitsTMA(copy) &&
         !isReadByThreads(copy.getBuffer()) && rows <= hw::kBoxRows &&
         rows % (config.cluster * kLines) == 0 &&
         isUniform(copy,
                   copy->getOperands().take_front(WindowAccess::kOperands),
                   config.cluster);
}

SmallVector<StoreOp> findFinalStores(func::FuncOp function) {
  if (!Config::of(function).wgmma || Guarantees::of(function).aliased)
    return {};
  return llvm::filter_to_vector(function.getOps<StoreOp>(), [&](StoreOp store) {
    auto isEarlierRead = [&](Operation *user) {
      return user == store ||
             (!writesGlobal(user) &&
              function.front().findAncestorOpInBlock(*user)->isBeforeInBlock(
                  store));
    };
    return !store.isClipped() && !store.getAccumulate() &&
           suitsStoreRing(store.getValue()) && hasKnownStrides({store}) &&
           Role::of(store.getBase()).scratch == 0 &&
           llvm::all_of(store.getBase().getUsers(), isEarlierRead);
  });
}

void storeThroughTMA(ArrayRef<StoreOp> stores, int64_t slots) {
  auto function = stores[0]->getParentOfType<func::FuncOp>();
  auto builder = OpBuilder::atBlockBegin(&function.front());
  Value ring = StoreRingOp::create(builder, function.getLoc(), slots,
                                   Config::of(function).threads / hw::kWarpSize,
                                   nullptr);
  for (StoreOp store : stores) {
    builder.setInsertionPoint(store);
    StoreAsyncOp::create(builder, store.getLoc(), store.getBase(),
                         store.getOffset(), store.getRowStride(),
                         store.getColStride(), store.getRows(), store.getCols(),
                         store.getValue(), ring);
    store.erase();
  }
}

} // namespace tilewright::tile
