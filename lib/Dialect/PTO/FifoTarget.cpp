//===- FifoTarget.cpp - What the library's FIFOs demand of one op ---------===//

#include "FifoTarget.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/BufferOps.h"
#include "tilewright/Dialect/PTO/FifoLinks.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/PipeOps.h"

namespace tilewright::pto {
namespace {

/// The rules for a FIFO whose slots are described by a tensor view.
void addViewRules(Rules &rules, FifoInitOpInterface op, TensorViewType slot) {
  int64_t bytes = elementBytes(slot.getElementType());
  for (int64_t extent : slot.getShape())
    bytes = llvm::SaturatingMultiply<uint32_t>(
        bytes, std::clamp<int64_t>(extent, 0, kMaxTileElements));
  bool hasBuffers = op.getC2vConsumerBuf() || op.getV2cConsumerBuf();
  rules
      .expect(hasBuffers || bytes <= op.getSlotSize(),
              "expects a slot_size of at least ", bytes,
              " for its view of a slot, but has ", op.getSlotSize())
      .expect(hasBuffers || !op.getLocalSlotNum(),
              "cannot have a local_slot_num, since it has no consumer buffer")
      .expect(!hasBuffers || op.getDirMask() == 1 || op->getNumResults(),
              "expects a dir_mask of 1, since it has both a gm_slot_tensor "
              "and a consumer buffer, but has ",
              unsigned(op.getDirMask()));
}

void addEpilogueRules(Rules &rules, FifoInitOpInterface op) {
  using enum PushQuant;
  PushEpilogueAttr epilogue = op.getEpilogue();
  if (!isA3(op)) {
    rules.expect(isDirect(op), "cannot have an acc_push_epilogue on a5, since "
                               "its slots are in global memory");
    return;
  }
  rules
      .expect(!llvm::is_contained({I32ToBF16Scalar, I32ToBF16Vector,
                                   F32ToHiF8Scalar, F32ToF8Scalar},
                                  epilogue.getQuant()),
              "converts by ", stringifyEnum(epilogue.getQuant()),
              ", which exists on a5 only, but the target is a3")
      .expect(epilogue.getLayout() == PushLayout::ND,
              "expects a layout of nz2nd on a3, but has ",
              stringifyEnum(epilogue.getLayout()));
}

void addConversionRules(Rules &rules, FifoOpInterface op,
                        PushEpilogueAttr epilogue) {
  Type type = elementOf(op.getEntry());
  if (op.isProducer()) {
    rules.elements(op.getEntry(), "the accumulator", kF32 | kI32);
  } else if (type.isInteger(8)) {
    // The sign is part of a scalar's encoding. A vector's is always signed.
    rules.expect(type.isSignedInteger() ||
                     (type.isUnsignedInteger() && epilogue.scalesByScalar()),
                 "expects a tile of ",
                 epilogue.scalesByScalar() ? "si8 or ui8" : "si8", " from ",
                 stringifyEnum(epilogue.getQuant()), ", but takes one of ",
                 type);
  }
}

void addPopRules(Rules &rules, FifoOpInterface pop, FifoInitOpInterface init) {
  Value tile = pop.getEntry();
  if (auto reserve = cast_or_null<ReserveBufferOp>(
          findReserveOf(pop.isCubeToVector() ? init.getC2vConsumerBuf()
                                             : init.getV2cConsumerBuf())))
    rules.expect(reserve.getLocation() == spaceOf(tile),
                 "expects its FIFO's reserve in ", stringifyEnum(spaceOf(tile)),
                 ", but that is in ", stringifyEnum(reserve.getLocation()));
  if (pop.isCubeToVector() && !init.getEpilogue())
    rules.rowMajor(tile, "the tile");
  auto handle = dyn_cast<HandleOpInterface>(*pop);
  rules.expect(pop.getSplit() <= 2 || !handle || handle.getValidRowOperand(),
               "needs a valid shape as operands, since the two halves of an "
               "odd split differ");
}

/// The boxed tile that holds the rows of `tile`, or null if they fill no whole
/// number of boxes.
TileBufType boxedLike(Value tile) {
  TileSpec spec = tileType(tile).getSpec();
  spec.blockLayout = BlockLayout::ColMajor;
  spec.boxLayout = BoxLayout::RowMajor;
  spec.fractal = TileSpec().fractal;
  auto [rows, cols] = boxShape(spec);
  return spec.rows % rows || spec.cols % cols
             ? nullptr
             : TileBufType::get(tile.getContext(), spec);
}

bool needsBoxes(FifoOpInterface push, FifoInitOpInterface init) {
  if (push.isCubeToVector() || !isTile(push.getEntry()) ||
      !isRowMajor(push.getEntry()) || !isDirect(init))
    return false;
  return llvm::none_of(FifoLinks(push).of(init).getTransfers(FifoAction::Pop),
                       [](FifoOpInterface pop) {
                         return !pop.isCubeToVector() &&
                                isRowMajor(pop.getEntry());
                       });
}

} // namespace

LogicalResult verifyFifoInitForTarget(FifoInitOpInterface op) {
  Rules rules(op);
  rules
      .expect(isA3(op) || !op.getLocalSlotNum() || op->getNumResults(),
              "cannot have a local_slot_num on a5, where the consumer holds "
              "every slot")
      // The producer waits only at each multiple of half the slots.
      .expect(op.getDepth() < 5 || op.getDepth() % 2 == 0,
              "expects a slot_num that is even or below 5, since the library "
              "overwrites a slot otherwise, but has ",
              op.getDepth())
      .expect(isA3(op) || isDirect(op) || op.getDirMask() != 3,
              "cannot go both ways through global memory on a5; use a FIFO "
              "for each direction");
  if (Value slots = op.getGlobalSlots())
    if (auto slot = dyn_cast<TensorViewType>(slots.getType()))
      addViewRules(rules, op, slot);
  if (op.getEpilogue())
    addEpilogueRules(rules, op);
  return rules;
}

void legalizeFifoInit(FifoInitOpInterface op, RewriterBase &rewriter) {
  LocalSlots slots = fitSlots(op, FifoLinks(op).of(op));
  if (slots.count == 0)
    return;
  auto set = [&](StringRef name, int64_t value) {
    rewriter.modifyOpInPlace(op, [&] {
      op->setAttr(name,
                  rewriter.getI32IntegerAttr(static_cast<int32_t>(value)));
    });
  };
  if (slots.size != op.getSlotSize())
    set("slot_size", slots.size);
  if (slots.count != op.getLocalSlotNum().value_or(op.getDepth()))
    set(isA3(op) || op.getLocalSlotNum() ? "local_slot_num" : "slot_num",
        slots.count);
}

LogicalResult verifyFifoOpForTarget(FifoOpInterface op) {
  FifoInitOpInterface init = op.findInit();
  if (!init)
    return success();
  Rules rules(op);
  rules.expect(op.getSplit() <= 2 || (op.isCubeToVector() && !isDirect(init)),
               "has a split of ", unsigned(op.getSplit()),
               ", which is only for tiles that go from the cube core through "
               "global memory");
  Value tile = op.getEntry();
  if (!isTile(tile))
    return rules;
  rules.expect(!isA3(op) || init.getGlobalSlots(),
               "needs a FIFO with slots in global memory on a3, such as a "
               "gm_slot_buffer");
  if (init.getEpilogue())
    addConversionRules(rules, op, init.getEpilogue());
  if (!op.isProducer())
    addPopRules(rules, op, init);
  else if (!op.isCubeToVector() && !isDirect(init))
    rules.rowMajor(tile, "a tile that goes through global memory");
  else if (needsBoxes(op, init))
    rules.expect(boxedLike(tile) != nullptr,
                 "expects a tile of whole boxes, as the cube core reads it on "
                 "a5, but has ",
                 tile.getType());
  return rules;
}

void guardPush(FifoOpInterface push, SmallVectorImpl<Guard> &guards) {
  Value tile = push.getEntry();
  FifoInitOpInterface init = isTile(tile) ? push.findInit() : nullptr;
  if (!init || init.getEpilogue())
    return;
  Term rows = Term::validRows(tile, push), cols = Term::validCols(tile, push);
  int64_t size = elementBytes(elementOf(tile));
  unsigned split = push.getSplit();
  if (!isDirect(init)) {
    int64_t parts = split && !push.isCubeToVector() ? 2 : 1;
    require(guards, rows * cols * (size * parts) <= init.getSlotSize(),
            "the valid elements to fit in the slot_size of " +
                Twine(init.getSlotSize()));
    // The valid columns are the slot's pitch. The pops alone divide the rows,
    // so a push may have a spare one, unless its type rules an odd number out.
    if (split == 4)
      require(guards, cols % 2 == 1,
              "an odd number of valid columns for its split");
    else if (split == 3 &&
             tileType(tile).getSpec().validRows != TileSpec::kDynamic)
      require(guards, rows % 2 == 1,
              "an odd number of valid rows for its split");
  } else if (split && push.isCubeToVector()) {
    constexpr int64_t kSplitColumns = 32;
    require(guards, size == 4, "32-bit elements, to split a tile on a5");
    if (split == 1)
      require(guards, rows % 2 == 0, "an even number of valid rows on a5");
    else
      require(guards,
              cols % kSplitColumns == 0 &&
                  Term(tileType(tile).getCols()) % kSplitColumns == 0,
              "the columns, and the valid ones, to be a multiple of 32 on a5");
  } else if (split == 2) {
    require(guards, cols * size % kBlockBytes == 0,
            "the valid columns to fill a multiple of 32 bytes on a5");
  }
}

void legalizePush(FifoOpInterface push, RewriterBase &rewriter) {
  FifoInitOpInterface init = isA3(push) ? nullptr : push.findInit();
  Value tile = push.getEntry();
  TileBufType type = init && needsBoxes(push, init) ? boxedLike(tile) : nullptr;
  if (!type)
    return;
  Location loc = push.getLoc();
  Value boxed = allocate(rewriter, loc, type.getSpec());
  TMovOp::create(rewriter, loc, TypeRange(),
                 {asWhole(rewriter, loc, tile), boxed});
  if (type != boxed.getType()) {
    auto [rows, cols] = readValidShape(rewriter, loc, tile);
    boxed = withValidShape(rewriter, loc, boxed, type, rows, cols);
  }
  rewriter.modifyOpInPlace(push, [&] { push->setOperand(0, boxed); });
}

} // namespace tilewright::pto
