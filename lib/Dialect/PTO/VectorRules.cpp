//===- VectorRules.cpp - What the vector unit's routines share ------------===//

#include "VectorRules.h"
#include "tilewright/Dialect/PTO/FlagOps.h"
#include "tilewright/Dialect/PTO/Handles.h"

namespace tilewright::pto {
namespace {

/// The bytes of one line of an unboxed tile.
int64_t lineBytes(const TileSpec &spec) {
  return (runsAlongRows(spec) ? spec.cols : spec.rows) *
         elementBytes(spec.elementType);
}

/// The bytes from a handle's start that are all its own.
int64_t contiguousBytes(Value tile) {
  if (!getStorage(tile).hasGaps())
    return tileType(tile).getGeometry().footprint();
  return tileType(tile).isBoxed() ? 0 : lineBytes(tileType(tile).getSpec());
}

bool holdsScratch(Value tmp, TileBufType needed) {
  TileBufType given = tileType(tmp);
  bool holdsEachRow = isRowMajor(tmp) &&
                      elementBytes(given.getElementType()) ==
                          elementBytes(needed.getElementType()) &&
                      given.getRows() >= needed.getRows() &&
                      given.getCols() >= needed.getCols();
  return holdsEachRow ||
         contiguousBytes(tmp) >= needed.getGeometry().footprint();
}

} // namespace

Lines::Lines(Value tile, Operation *op)
    : count(Term::validRows(tile, op)), length(Term::validCols(tile, op)),
      mostCount(count.getConstant().value_or(tileType(tile).getRows())),
      mostLength(length.getConstant().value_or(tileType(tile).getCols())) {
  if (TileBufType type = tileType(tile); type.isBoxed()) {
    count = mostCount = 1;
    length = mostLength = type.getRows() * type.getCols();
  } else if (!isRowMajor(tile)) {
    std::swap(count, length);
    std::swap(mostCount, mostLength);
  }
}

int64_t pitchOf(Value tile) { return lineBytes(getStorage(tile).spec); }

void expectLayoutOf(Rules &rules, Value dst, ValueRange tiles) {
  TileSpec wanted = tileType(dst).getSpec();
  for (Value tile : llvm::make_filter_range(tiles, isTile)) {
    TileSpec found = tileType(tile).getSpec();
    rules.expect(found.blockLayout == wanted.blockLayout &&
                     found.boxLayout == wanted.boxLayout,
                 "expects each source to be ",
                 stringifyEnum(wanted.blockLayout), " and ",
                 stringifyEnum(wanted.boxLayout), " as dst is, but one is ",
                 stringifyEnum(found.blockLayout), " and ",
                 stringifyEnum(found.boxLayout));
    if (tileType(dst).isBoxed())
      rules.expect(getStorage(tile).geometry.sameAs(getStorage(dst).geometry),
                   "expects boxed tiles to have one shape and one size of "
                   "box, but has ",
                   tile.getType(), " and ", dst.getType());
  }
  if (tileType(dst).isBoxed())
    rules.expect(getStorage(dst).geometry.footprint() ==
                     wanted.rows * wanted.cols *
                         elementBytes(wanted.elementType),
                 "expects the elements of a boxed tile to be contiguous, but "
                 "those of dst are not");
}

void expectSigned(Rules &rules, Operation *op, Value tile) {
  rules.expect(!elementOf(tile).isUnsignedInteger(),
               "expects signed integers on ", StringRef(getTarget(op).name),
               ", but has ", elementOf(tile));
}

void expectScratch(Rules &rules, Value tmp, TileBufType needed) {
  if (!tmp || !needed)
    return;
  rules.space(tmp, "tmp", AddressSpace::Vec);
  if (!holdsScratch(tmp, needed))
    rules.expect(false, "expects a tmp of at least ",
                 needed.getGeometry().footprint(), " bytes, but it has ",
                 contiguousBytes(tmp));
}

void requireAllAligned(SmallVectorImpl<Guard> &guards, Operation *op,
                       Value exempt) {
  for (OpOperand &operand : op->getOpOperands()) {
    Value tile = operand.get();
    bool isRepeated = llvm::is_contained(
        op->getOperands().take_front(operand.getOperandNumber()), tile);
    if (tile != exempt && !isRepeated)
      requireAligned(guards, tile, "each tile");
  }
}

void requireWholeIfBoxed(SmallVectorImpl<Guard> &guards, Operation *op,
                         Value tile) {
  if (TileBufType type = tileType(tile); type.isBoxed())
    require(guards,
            Term::validRows(tile, op) == type.getRows() &&
                Term::validCols(tile, op) == type.getCols(),
            "all of a boxed tile to be valid");
}

void requireRoomToRound(SmallVectorImpl<Guard> &guards, Value dst,
                        const Term &bytes, int64_t unit) {
  int64_t own = lineBytes(tileType(dst).getSpec());
  if (!tileType(dst).isBoxed() && own % unit && getStorage(dst).isWindow)
    require(guards, bytes <= own - own % unit,
            "a subview that it writes to have room for whole units of " +
                Twine(unit) + " bytes in each row");
}

void keepApart(Operation *op, SmallVectorImpl<Access> &accesses) {
  for (Access &access : accesses)
    if (access.operand->getOwner() == op)
      access.inPlace = false;
}

bool isInStep(Operation *op, Value source, Value dst) {
  return !tileType(dst).isBoxed() && !tileType(source).isBoxed() &&
         isRowMajor(source) == isRowMajor(dst) &&
         (pitchOf(source) == pitchOf(dst) || Lines(dst, op).mostCount <= 1);
}

bool readsInStep(Operation *op, Value source, Value dst) {
  SmallVector<Access, 4> accesses;
  cast<AccessOpInterface>(op).getAccesses(accesses);
  auto isApart = [&](const Access &access) {
    return access.kind == Access::Read && access.operand->get() == source &&
           !access.inPlace;
  };
  return llvm::none_of(accesses, isApart) && isInStep(op, source, dst);
}

Value allocateTile(OpBuilder &builder, Location loc, TileSpec spec,
                   Value model) {
  spec = withWholeLines(spec);
  Value tile = allocate(builder, loc, spec);
  if (spec == wholly(spec))
    return tile;
  auto [rows, cols] = readValidShape(builder, loc, model);
  return withValidShape(builder, loc, tile,
                        TileBufType::get(builder.getContext(), spec), rows,
                        cols);
}

Value allocateAs(OpBuilder &builder, Location loc, Value model, Type element) {
  TileSpec spec = tileType(model).getSpec();
  spec.elementType = element;
  return allocateTile(builder, loc, spec, model);
}

void finishParts(OpBuilder &builder, Operation *whole) {
  if (isA3(whole))
    BarrierOp::create(builder, whole->getLoc(), Pipe::V);
}

void dropShortScratch(RewriterBase &rewriter, ScratchOpInterface op) {
  if (!op.getTmp())
    return;
  if (TileBufType needed = op.getNeededScratch();
      needed && !holdsScratch(op.getTmp(), needed))
    rewriter.modifyOpInPlace(op, [&] { op.getTmpMutable().clear(); });
}

} // namespace tilewright::pto
