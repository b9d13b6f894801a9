//===- VerifyFifoLinks.cpp - What the library demands of both ends --------===//

#include "VerifyFifos.h"
#include "tilewright/Dialect/PTO/FifoLinks.h"
#include "tilewright/Dialect/PTO/SyncOps.h"
#include "tilewright/Dialect/PTO/Terms.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace tilewright {
namespace {

using namespace pto;

/// The ends take their flags from one another, so both must be known, unless
/// the flags are given.
LogicalResult verifyEnds(const FifoLink &link) {
  FifoInitOpInterface first = link.ends[0].init;
  bool hasBuffer = first.getC2vConsumerBuf() || first.getV2cConsumerBuf();
  if (hasBuffer && !first->hasAttr("flag_base")) {
    if (!link.namesReserve)
      return first.emitOpError(
          "expects a consumer buffer from 'pto.reserve_buffer' or "
          "'pto.import_reserved_buffer', by which its other end is found");
    if (link.ends.size() == 1)
      return first.emitOpError("has no other end: expected one with the same "
                               "reserve and a dir_mask of ")
             << unsigned(first.getDirMask());
  }
  for (FifoEnd end : llvm::drop_begin(link.ends)) {
    Attribute own = end.init->getAttr("flag_base"),
              other = first->getAttr("flag_base");
    if (end.init.getSlotSize() == first.getSlotSize() &&
        end.init.getDepth() == first.getDepth() &&
        (!own || !other || own == other))
      continue;
    InFlightDiagnostic error = end.init.emitOpError(
        "expects the slot_size, slot_num and flag_base of its other end");
    error.attachNote(first.getLoc()) << "the other end is here";
    return error;
  }
  if (!link.firstFlag)
    return first.emitOpError("needs ")
           << countFlags(first) << " of the " << hw::kCrossCoreFlags
           << " flags between the cores, but other FIFOs, signals or a "
              "'pto.syncall' have taken them";
  return success();
}

LogicalResult verifySlots(const FifoLink &link) {
  FifoInitOpInterface init = link.ends[0].init;
  LocalSlots slots = fitSlots(init, link);
  if (slots.count == 0)
    return init.emitOpError("expects a reserve that holds a slot of ")
           << slots.size << " bytes";
  SmallVector<FifoOpInterface> transfers = link.getTransfers(FifoAction::Pop);
  if (init.getEpilogue()) {
    // The conversion is chosen by the type that is popped.
    for (FifoOpInterface pop : transfers)
      if (Type type = transfers[0].getEntry().getType();
          pop.getEntry().getType() != type)
        return pop.emitOpError("expects the type of its FIFO's first pop, ")
               << type << ", since the FIFO has an acc_push_epilogue";
  } else if (isDirect(init)) {
    transfers.append(link.getTransfers(FifoAction::Push));
  }
  for (FifoOpInterface transfer : transfers)
    if (bytesInSlot(transfer) > slots.size)
      return transfer.emitOpError("needs a slot_size of at least ")
             << bytesInSlot(transfer) << ", but its FIFO has " << slots.size;
  return success();
}

/// Why `pop` would not find the elements where `push` has put them, or nothing.
StringRef findMismatch(FifoOpInterface push, FifoOpInterface pop) {
  Value sent = push.getEntry(), taken = pop.getEntry();
  TileSpec from = tileType(sent).getSpec(), to = tileType(taken).getSpec();
  FifoInitOpInterface init = push.findInit();
  if (!init.getEpilogue() && from.elementType != to.elementType &&
      !(from.elementType.isInteger() &&
        to.elementType.isInteger(from.elementType.getIntOrFloatBitWidth())))
    return "element type";
  if (push.getSplit() > 2)
    return {};

  // Compares an extent of the cube core's tile with one of a vector core's.
  auto differ = [&](const Term &pushed, const Term &popped, bool isHalved) {
    int64_t parts = isHalved ? 2 : 1;
    return !(push.isCubeToVector() ? pushed == popped * parts
                                   : pushed * parts == popped)
                .isPossible();
  };
  bool byRows = push.getSplit() == 1, byCols = push.getSplit() == 2;
  if (isDirect(init))
    return to.blockLayout == BlockLayout::RowMajor
               ? (differ(from.cols, to.cols, byCols) ? "columns" : "")
               : (differ(from.rows, to.rows, byRows) ? "rows" : "");

  // A slot in global memory has no gaps. A core with no valid elements skips.
  Term rows = Term::validRows(taken, pop), cols = Term::validCols(taken, pop);
  Term sentRows = Term::validRows(sent, push),
       sentCols = Term::validCols(sent, push);
  if ((rows * cols * sentRows * sentCols).is(0) ||
      ((rows == 1 || sentRows == 1).isCertain() && !push.getSplit()))
    return {};
  return differ(sentCols, cols, byCols) ? "valid columns" : "";
}

/// A FIFO may carry several shapes in turn, so any push may be a pop's.
LogicalResult verifyTiles(const FifoLink &link) {
  SmallVector<FifoOpInterface> pushes = link.getTransfers(FifoAction::Push);
  for (FifoOpInterface pop : link.getTransfers(FifoAction::Pop)) {
    auto senders = llvm::filter_to_vector(pushes, [&](FifoOpInterface push) {
      return push.isCubeToVector() == pop.isCubeToVector();
    });
    if (senders.empty() || llvm::any_of(senders, [&](FifoOpInterface push) {
          return findMismatch(push, pop).empty();
        }))
      continue;
    InFlightDiagnostic error =
        pop.emitOpError("expects the ")
        << findMismatch(senders[0], pop)
        << " of the tile that is pushed, but for the halving by a split";
    error.attachNote(senders[0].getLoc()) << "it is pushed here";
    return error;
  }
  return success();
}

/// a3 gives out the same slots in both directions if the entries are views.
LogicalResult verifyViews(const FifoEnd &end) {
  auto views = llvm::filter_to_vector(end.uses, [](FifoOpInterface use) {
    return use.getEntry() && !isTile(use.getEntry());
  });
  for (FifoOpInterface use : views)
    if (use.isCubeToVector() != views[0].isCubeToVector())
      return use.emitOpError("passes a view against the direction of its "
                             "FIFO's others; use a FIFO for each direction");
  return success();
}

/// On a5 the second vector core would wait for ever in a FIFO that is not
/// split, and the others would wait for it if it skipped the function.
LogicalResult verifyVectorCores(FunctionOpInterface function,
                                const FifoLinks &links) {
  SmallVector<const FifoLink *> own = links.in(function);
  if (own.empty() || getTarget(function).arch == hw::Arch::A3 ||
      getKernelKind(function) == KernelKind::Cube || readsSubBlock(function))
    return success();
  bool isAlone = links.usesOneVectorCore(function);
  WalkResult result = function.walk([&](Operation *op) -> WalkResult {
    if (auto all = dyn_cast<SyncAllOp>(op);
        all && isAlone && all.countsBothVectorCores())
      return all.emitOpError(
          "waits for both vector cores, but on a5 only the first runs a "
          "function whose FIFOs are not split");
    if (auto use = dyn_cast<FifoOpInterface>(op);
        use && !isAlone && use.getSide() == KernelKind::Vector &&
        !use.getSplit())
      return use.emitOpError(
          "is not split, so on a5 it is for the first vector core only, but "
          "both run this function for the sake of a FIFO that is split");
    return success();
  });
  return failure(result.wasInterrupted());
}

} // namespace

LogicalResult verifyFifoLinks(ModuleOp module) {
  FifoLinks links(module);
  bool valid = true;
  for (const FifoLink &link : links.all())
    valid &= succeeded(verifyEnds(link)) && succeeded(verifySlots(link)) &&
             succeeded(verifyTiles(link)) &&
             llvm::all_of(link.ends, [](const FifoEnd &end) {
               return succeeded(verifyViews(end));
             });
  for (auto function : module.getOps<FunctionOpInterface>())
    valid &= succeeded(verifyVectorCores(function, links));
  return success(valid);
}

} // namespace tilewright
