//===- FuseKernels.cpp - Makes one kernel of a producer and its consumer --===//
//
// A link is a buffer that the producer writes and the consumer reads. The
// consumer's body follows the producer's, and each of its loads from a link is
// replaced by the tile that was stored to that very window. If the store is in
// a loop, the load's loop is joined to it first. Blocks of one launch may not
// store to one address, so no other block can have changed the window.
//
//===----------------------------------------------------------------------===//

#include "FuseKernels.h"
#include "tilewright/Dialect/Tile/Transforms/Cut.h"
#include "tilewright/Dialect/Tile/Transforms/Sweep.h"
#include "tilewright/Support/Values.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"

namespace tilewright::fusion {
namespace {

using namespace tile;

/// The sums that a block's registers hold with room to spare.
constexpr int64_t kMostSums = hw::kRegisters / 2;

/// Whether all that `load` reads is what `store` wrote, at the same positions.
bool covers(WindowAccess store, WindowAccess load) {
  if (Polynomial::of(store.offset().get()) !=
          Polynomial::of(load.offset().get()) ||
      typeOf(store.tile()).getElementType() !=
          typeOf(load.tile()).getElementType())
    return false;
  return llvm::all_of(llvm::seq(2U), [&](unsigned axis) {
    Polynomial held = unclamped(store.valid(axis).get(), store.extent(axis));
    Polynomial wanted = unclamped(load.valid(axis).get(), load.extent(axis));
    return (load.extent(axis) == 1 || Polynomial::of(store.stride(axis)) ==
                                          Polynomial::of(load.stride(axis))) &&
           (held.constant() >= wanted.constant().value_or(load.extent(axis)) ||
            (held == wanted && store.extent(axis) >= load.extent(axis)));
  });
}

/// For windows of one matrix that are a known distance apart.
bool areApart(WindowAccess a, WindowAccess b) {
  std::optional<int64_t> gap =
      (Polynomial::of(b.offset().get()) - Polynomial::of(a.offset().get()))
          .constant();
  int64_t stride = constantOf(a.stride(0)).value_or(0);
  if (!gap || stride < a.extent(1) || constantOf(b.stride(0)) != stride ||
      constantOf(a.stride(1)) != 1 || constantOf(b.stride(1)) != 1)
    return false;
  int64_t rows = *gap / stride, col = llvm::mod(*gap, stride);
  return (col >= a.extent(1) && b.extent(1) <= stride - col) ||
         rows >= a.extent(0) || (stride >= b.extent(1) && rows <= -b.extent(0));
}

LogicalResult forward(LoadOp load) {
  SmallVector<StoreOp> stores;
  for (Operation *user : load.getBase().getUsers())
    if (auto store = dyn_cast<StoreOp>(user))
      stores.push_back(store);
  auto *source = llvm::find_if(stores, [&](StoreOp store) {
    return !store.getAccumulate() &&
           store->getBlock()->findAncestorOpInBlock(*load) &&
           covers({store}, {load}) && llvm::all_of(stores, [&](StoreOp other) {
             return other == store ||
                    (isa<func::FuncOp>(other->getParentOp()) &&
                     other->getBlock() == store->getBlock() &&
                     areApart({store}, {other}));
           });
  });
  if (source == stores.end() || load.isClipped() ||
      llvm::any_of(stores, [](StoreOp store) { return store.isClipped(); }))
    return failure();
  IRRewriter rewriter(load);
  IndexBuilder index{rewriter, load.getLoc()};
  RankedTensorType type = load.getType();
  Value tile = source->getValue();
  tile = IndexBuilder{rewriter, tile.getLoc()}.resize(tile, type.getShape());
  rewriter.replaceOp(load,
                     index.fold<MaskOp>(tile, load.getRows(), load.getCols(),
                                        fill(rewriter, index.loc, type, 0)));
  return success();
}

/// No two parameters of a fused kernel overlap if either is written, so loads
/// through the others can be shared across stores.
void tidy(func::FuncOp kernel, const Simplifier &simplifier) {
  for (bool changed = true; std::exchange(changed, false);) {
    simplifier.run(kernel);
    kernel.walk([&](Operation *op) {
      if (!isa<LoadOp, LoadScalarOp>(op) ||
          writesGlobal(kernel, op->getOperand(0)))
        return;
      for (Operation *other : op->getOperand(0).getUsers())
        if (other->getBlock() == op->getBlock() && other->isBeforeInBlock(op) &&
            other->getName() == op->getName() &&
            other->getAttrs() == op->getAttrs() &&
            other->getResultTypes() == op->getResultTypes() &&
            llvm::equal(other->getOperands(), op->getOperands())) {
          IRRewriter(op).replaceOp(op, other);
          changed = true;
          return;
        }
    });
  }
  copyFreeTiles(kernel);
}

/// Forwards the first load from a link, or all those of its loop.
LogicalResult forwardNext(Operation *first, ArrayRef<Value> links) {
  if (!isa<LoadOp>(first))
    return failure();
  auto users = first->getOperand(0).getUsers();
  auto store = llvm::find_if(users, llvm::IsaPred<StoreOp>);
  if (store == users.end())
    return failure();
  auto from = dyn_cast<scf::ForOp>(store->getParentOp());
  auto to = dyn_cast<scf::ForOp>(first->getParentOp());
  if (!from)
    return forward(cast<LoadOp>(first));
  if (!to || from == to || !isa<func::FuncOp>(from->getParentOp()) ||
      to->getParentOp() != from->getParentOp())
    return failure();
  PointerUses earlier(from), later(to);
  later.read.remove_if(
      [&](Value base) { return llvm::is_contained(links, base); });
  if (earlier.conflictsWith(later))
    return failure();
  FailureOr<scf::ForOp> joined = joinLoops(from, to);
  if (failed(joined))
    return failure();
  for (LoadOp load : llvm::make_early_inc_range(joined->getOps<LoadOp>()))
    if (earlier.written.contains(load.getBase()) && failed(forward(load)))
      return failure();
  return makeOnline(*joined);
}

/// Joins the loops of two matmuls with the same K, such as a gate's and its up
/// projection's. They then load their common operand once.
bool joinTwoMatmuls(func::FuncOp kernel) {
  scf::ForOp last;
  for (scf::ForOp loop : kernel.getOps<scf::ForOp>()) {
    if (loop.getOps<DotOp>().empty())
      continue;
    if (last && !PointerUses(last).conflictsWith(PointerUses(loop)) &&
        llvm::all_of(last->getUsers(),
                     [&](Operation *user) {
                       return loop->isBeforeInBlock(
                           kernel.front().findAncestorOpInBlock(*user));
                     }) &&
        succeeded(joinLoops(last, loop)))
      return true;
    last = loop;
  }
  return false;
}

int64_t sumsOf(func::FuncOp kernel) {
  int64_t elements = 0;
  kernel.walk([&](DotOp dot) { elements += dot.getType().getNumElements(); });
  return elements;
}

/// A copy of a kernel, for `parts` times as many blocks.
OwningOpRef<func::FuncOp> divided(func::FuncOp kernel, int64_t parts,
                                  unsigned axis) {
  OwningOpRef<func::FuncOp> copy = kernel.clone();
  if (parts == 1)
    return copy;
  copyFreeTiles(*copy);
  std::optional<Cut> cut = Cut::find(*copy, axis);
  if (!cut || cut->commonExtent() % parts)
    return nullptr;
  cut->apply(parts);
  // With the remainder spelt out, offsets can be seen to follow the block.
  auto part = *copy->getOps<arith::RemUIOp>().begin();
  IRRewriter rewriter(part);
  IndexBuilder index{rewriter, part.getLoc()};
  Value given = index.fold<arith::DivUIOp>(part.getLhs(), part.getRhs());
  rewriter.replaceOp(part,
                     index.sub(part.getLhs(), index.mul(given, part.getRhs())));
  return copy;
}

class KernelFuser {
public:
  /// `sharesScalars` makes one parameter of scalars that happen to be equal,
  /// which ties the code to this program.
  explicit KernelFuser(bool sharesScalars) : sharesScalars(sharesScalars) {}

  void append(func::FuncOp kernel, LaunchOp launch) {
    if (!fused.kernel) {
      fused.kernel =
          func::FuncOp::create(kernel.getLoc(), "fused",
                               FunctionType::get(kernel.getContext(), {}, {}));
      fused.kernel->addEntryBlock();
    }
    IRMapping mapping;
    for (auto [parameter, argument] :
         llvm::zip(kernel.getArguments(), launch.getArguments()))
      if (!parameter.use_empty())
        mapping.map(parameter, parameterFor(argument, parameter.getLoc()));
    auto builder = OpBuilder::atBlockEnd(&fused.kernel->front());
    for (Operation &op : kernel.front().without_terminator())
      builder.clone(op, mapping);
  }

  std::optional<FusedKernel> finish(const Simplifier &simplifier,
                                    ArrayRef<Value> linked,
                                    ArrayRef<Value> unwanted) {
    func::FuncOp kernel = *fused.kernel;
    auto builder = OpBuilder::atBlockEnd(&kernel.front());
    func::ReturnOp::create(builder, kernel.getLoc());
    auto links = llvm::map_to_vector(
        linked, [&](Value link) { return parameterFor(link, link.getLoc()); });
    while (true) {
      tidy(kernel, simplifier);
      Operation *first = nullptr;
      kernel.walk([&](Operation *op) {
        if (!first && !isa<StoreOp>(op) && op->getNumOperands() &&
            llvm::is_contained(links, op->getOperand(0)))
          first = op;
      });
      if (!first)
        break;
      if (failed(forwardNext(first, links)))
        return std::nullopt;
    }
    for (Value link : unwanted)
      for (Operation *store : llvm::make_early_inc_range(
               parameterFor(link, link.getLoc()).getUsers()))
        store->erase();
    do
      tidy(kernel, simplifier);
    while (joinTwoMatmuls(kernel));
    return std::move(fused);
  }

private:
  Value parameterFor(Value argument, Location loc) {
    auto scalar = sharesScalars ? argument.getDefiningOp<ScalarOp>() : nullptr;
    auto buffer = argument.getDefiningOp<BufferOp>();
    auto *known = llvm::find_if(fused.arguments, [&](Value other) {
      return other == argument ||
             startTogether(buffer, other.getDefiningOp<BufferOp>()) ||
             (scalar && scalar.getValueAttr() &&
              other.getType() == argument.getType() &&
              other.getDefiningOp<ScalarOp>().getValueAttr() ==
                  scalar.getValueAttr());
    });
    unsigned position = known - fused.arguments.begin();
    if (position == fused.arguments.size()) {
      fused.arguments.push_back(argument);
      (void)fused.kernel->insertArgument(position, argument.getType(), {}, loc);
    } else if (buffer && buffer.getBytes() >
                             known->getDefiningOp<BufferOp>().getBytes()) {
      *known = argument;
    }
    return fused.kernel->getArgument(position);
  }

  bool sharesScalars;
  FusedKernel fused;
};

} // namespace

std::optional<FusedKernel> fuseKernels(const Regions &regions,
                                       const Simplifier &simplifier,
                                       LaunchOp producer, LaunchOp consumer,
                                       ArrayRef<Value> links,
                                       ArrayRef<Value> unwanted) {
  uint64_t blocks = std::max(producer.getBlocks(), consumer.getBlocks());
  uint64_t fewer = std::min(producer.getBlocks(), consumer.getBlocks());
  if (fewer == 0 || blocks % fewer)
    return std::nullopt;
  for (unsigned axis = 0; axis < (blocks == fewer ? 1 : 2); ++axis) {
    auto prepare = [&](LaunchOp launch) {
      return divided(regions.kernelOf(launch),
                     static_cast<int64_t>(blocks / launch.getBlocks()), axis);
    };
    OwningOpRef<func::FuncOp> first = prepare(producer),
                              second = prepare(consumer);
    if (!first || !second ||
        (sumsOf(*first) && sumsOf(*second) &&
         sumsOf(*first) + sumsOf(*second) > kMostSums))
      continue;
    for (bool sharesScalars : {false, true}) {
      KernelFuser fuser(sharesScalars);
      fuser.append(*first, producer);
      fuser.append(*second, consumer);
      if (std::optional<FusedKernel> fused =
              fuser.finish(simplifier, links, unwanted)) {
        fused->blocks = static_cast<int64_t>(blocks);
        return fused;
      }
    }
  }
  return std::nullopt;
}

} // namespace tilewright::fusion
