//===- Limits.cpp - The forms that have no GPU code -----------------------===//

#include "Limits.h"
#include "TileBuilder.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/GlobalOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/SelectOps.h"
#include "tilewright/Dialect/PTO/TableOps.h"
#include "tilewright/Support/Values.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Dominance.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::raising {
namespace {

using namespace pto;

std::string because(bool condition, StringRef reason) {
  return condition ? reason.str() : "";
}

std::string onlyOnAscend(bool condition, StringRef what) {
  return condition ? what.str() + " exists only on Ascend" : "";
}

std::string limitOfLayout(std::optional<ViewLayout> layout) {
  return onlyOnAscend(layout > ViewLayout::DN,
                      "a boxed layout in global memory");
}

template <typename Op>
std::string limitOfScaling(Op op) {
  if (op.getScale())
    return onlyOnAscend(true, "its form with a scale");
  TileBufType src = tileType(op.getSrc());
  Type from = src.getElementType(), to = elementTypeOf(op.getDst().getType());
  bool converts = src.getSpace() == AddressSpace::Acc ||
                  elementBytes(from) != elementBytes(to);
  return onlyOnAscend(converts && from != to &&
                          (from.isInteger() != to.isInteger() ||
                           isOpaque(from) || isOpaque(to)),
                      "its conversion");
}

std::string limitOfTranspose(TTransOp op) {
  Region2D valid = getValidShape(op.getSrc(), op);
  TileBufType dst = tileType(op.getDst());
  return because(constantOf(valid.cols) > dst.getRows() ||
                     constantOf(valid.rows) > dst.getCols(),
                 "its result does not fit its destination");
}

/// Whether the op treats its tiles' elements as bits.
bool onlyMoves(Operation *op) {
  return llvm::TypeSwitch<Operation *, bool>(op)
      .Case([](TStoreOp store) { return !store.accumulates(); })
      .Case([](MScatterOp scatter) {
        return scatter.getScatterAtomicOp() <= ScatterAtomic::None;
      })
      .Case([](TFillPadOp fill) {
        return Pad(tileType(fill.getDst()).getSpec().pad) == Pad::Zero;
      })
      .Default([&](Operation *) {
        return !isa<PipeOpInterface>(op) ||
               isa<TLoadOp, TPrefetchOp, TMovOp, TExtractOp, TInsertOp,
                   TTransOp, TConcatOp, TConcatIdxOp, TGatherOp, TGatherBOp,
                   TScatterOp, MGatherOp, TSelOp, FifoOpInterface>(op);
      });
}

std::string limitOfElements(Operation *op) {
  auto holdsOpaque = [](Type type) {
    return isa<TileBufType>(type) && isOpaque(elementTypeOf(type));
  };
  TypeRange types = op->getOperandTypes();
  return onlyOnAscend(llvm::any_of(types, isOpaque) ||
                          (llvm::any_of(types, holdsOpaque) && !onlyMoves(op)),
                      "arithmetic on 8-bit and 4-bit floats");
}

std::string limitOfForm(Operation *op) {
  return llvm::TypeSwitch<Operation *, std::string>(op)
      .Case<MakeTensorViewOp, TLoadOp, TPrefetchOp>(
          [](auto view) { return limitOfLayout(view.getLayout()); })
      .Case([](TStoreOp store) {
        std::string limit = limitOfLayout(store.getLayout());
        return limit.empty() ? limitOfScaling(store) : limit;
      })
      .Case<TMovOp, TExtractOp, TInsertOp>([](auto move) {
        return move.getAccToVecMode() > AccToVecMode::Vec0
                   ? onlyOnAscend(true, "a move to a second vector core")
                   : limitOfScaling(move);
      })
      .Case<TTransOp>(limitOfTranspose)
      .Case([](TGatherOp gather) {
        return onlyOnAscend(gather.getCounts() != nullptr,
                            "its form with a comparison");
      })
      .Case([](TMrgSortOp merge) {
        return onlyOnAscend(merge.getExhausted() == true,
                            "its form with 'exhausted'");
      })
      .Case([](FifoInitOpInterface init) {
        PushEpilogueAttr epilogue = init.getEpilogue();
        return onlyOnAscend(epilogue && (epilogue.scalesByScalar() ||
                                         epilogue.scalesByVector()),
                            "a FIFO that scales");
      })
      .Case([](FifoOpInterface use) {
        return onlyOnAscend(use.getEntry() &&
                                !isa<TileBufType>(use.getEntry().getType()),
                            "a FIFO of views");
      })
      .Case<PtrToIntOp, IntToPtrOp, CastPtrOp>([](auto) {
        return "each access must be to a pointer parameter, at an offset";
      })
      .Case([](func::FuncOp function) {
        return because(function.getBody().getBlocks().size() > 1,
                       "it has several blocks");
      })
      .Default(std::string());
}

bool isPop(Operation *op) {
  auto use = dyn_cast<FifoOpInterface>(op);
  return use && use.getAction() == FifoAction::Pop;
}

/// Whether `view`, or a view of it, is used after `pop`.
bool outlives(Operation *view, Operation *pop, DominanceInfo &dominance) {
  if (!isa<WindowOpInterface>(view) || !dominance.properlyDominates(view, pop))
    return false;
  Block *block = view->getBlock();
  return llvm::any_of(view->getUsers(), [&](Operation *user) {
    return !block->findAncestorOpInBlock(*user)->isBeforeInBlock(
               block->findAncestorOpInBlock(*pop)) ||
           outlives(user, pop, dominance);
  });
}

/// Each pop into a handle overwrites the tile before it. `tassign` only makes a
/// new handle.
LogicalResult checkUsers(Value handle, DominanceInfo &dominance) {
  bool isDeclared = isa_and_nonnull<DeclareTileOp>(handle.getDefiningOp());
  auto pops = llvm::filter_to_vector(handle.getUsers(), isPop);
  for (Operation *user : handle.getUsers()) {
    if (isa<TAssignOp>(user) && !isDeclared)
      return unsupported(user, "it moves a handle that already has bytes");
    if (isDeclared && pops.empty() && !isa<TAssignOp, SetValidShapeOp>(user))
      return unsupported(user, "its tile has not been given any bytes");
    for (Operation *pop : pops)
      if (outlives(user, pop, dominance))
        return unsupported(pop, "a view of its handle's last tile is in use");
  }
  return success();
}

} // namespace

LogicalResult unsupported(Operation *op, const Twine &why) {
  bool isOpen = hasOpenTiles(op->getParentOfType<ModuleOp>());
  return emitError(op->getLoc())
         << "'" << op->getName() << "' op cannot be compiled "
         << (isOpen ? "with open tiles: " : "for the GPU: ") << why;
}

LogicalResult checkLimits(Operation *root) {
  WalkResult result = root->walk([](Operation *op) -> WalkResult {
    std::string limit = limitOfForm(op);
    if (limit.empty())
      limit = limitOfElements(op);
    return limit.empty() ? success() : unsupported(op, limit);
  });
  return failure(result.wasInterrupted());
}

LogicalResult checkRebinding(Operation *root) {
  DominanceInfo dominance;
  WalkResult result = root->walk([&](Operation *op) -> WalkResult {
    SmallVector<Value> values(op->getResults());
    for (Region &region : op->getRegions())
      llvm::append_range(values, region.getArguments());
    return success(llvm::all_of(values, [&](Value value) {
      return !isa<TileBufType>(value.getType()) ||
             succeeded(checkUsers(value, dominance));
    }));
  });
  return failure(result.wasInterrupted());
}

} // namespace tilewright::raising
