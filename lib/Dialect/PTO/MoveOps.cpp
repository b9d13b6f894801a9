//===- MoveOps.cpp - Loads, stores and copies -----------------------------===//

#include "tilewright/Dialect/PTO/MoveOps.h"
#include "Microscaling.h"
#include "Reshuffles.h"
#include "Rules.h"
#include "tilewright/Dialect/PTO/LocalMoves.h"
#include "tilewright/Dialect/PTO/Storage.h"
#include "tilewright/Dialect/PTO/Transfers.h"
#include "tilewright/Support/Values.h"

namespace tilewright::pto {
namespace {

using enum AddressSpace;

//===--- Syntax -----------------------------------------------------------===//

/// The scale follows the other inputs' types, after `beforeTile` or
/// `beforeScalar`.
void printScaled(OpAsmPrinter &printer, Operation *op, Value scale,
                 StringRef beforeTile, StringRef beforeScalar) {
  OperandRange ins = op->getOperands().drop_back(scale ? 2 : 1);
  printer << " ins(" << ins << " : " << ins.getTypes();
  if (scale)
    printer << (isTile(scale) ? beforeTile : beforeScalar) << scale << " : "
            << scale.getType();
  printer << ')';
  printOuts(printer, op->getOperands().back());
  printAttributes(printer, op);
}

ParseResult parseLoad(OpAsmParser &parser, OperationState &state) {
  if (parseInsOuts(parser, state, /*numIns=*/1))
    return failure();
  if (state.operands.size() != 2)
    return parser.emitError(parser.getNameLoc(), "expected one destination");
  if (failed(parser.parseOptionalKeyword("offset")))
    return success();
  OpAsmParser::UnresolvedOperand offset;
  Type type;
  if (parser.parseEqual() || parser.parseOperand(offset) ||
      parser.parseColonType(type) ||
      parser.resolveOperand(offset, type, state.operands))
    return failure();
  std::swap(state.operands[1], state.operands[2]);
  return success();
}

void printLoad(OpAsmPrinter &printer, Operation *op) {
  OperandRange operands = op->getOperands();
  printer << " ins(" << operands[0] << " : " << operands[0].getType() << ')';
  printOuts(printer, operands.back());
  printAttributes(printer, op);
  if (operands.size() == 3)
    printer << " offset = " << operands[1] << " : " << operands[1].getType();
}

void printStore(OpAsmPrinter &printer, TStoreOp op) {
  printScaled(printer, op, op.getScale(), " fp ", ", ");
}

void printMove(OpAsmPrinter &printer, TMovOp op) {
  printScaled(printer, op, op.getScale(), ", ", ", ");
}

void printExtract(OpAsmPrinter &printer, TExtractOp op) {
  if (isTile(op.getScale()))
    return printScaled(printer, op, op.getScale(), " fp ", "");
  printInsOuts(printer, op, false);
}

void printInsert(OpAsmPrinter &printer, TInsertOp op) {
  printScaled(printer, op, op.getScale(), " fp ", " pre_quant ");
}

//===--- Pipes and regions ------------------------------------------------===//

Pipe storePipe(Value src) {
  return spaceOf(src) == Acc ? Pipe::FIX : Pipe::MTE3;
}

Routine moveRoutine(const LocalMove &move) {
  // The boxed tiles of `scaling` are the scales of a product's factors.
  if (move.from() == Acc ||
      (move.to() == Scaling && !tileType(move.dst).isBoxed()))
    return Pipe::FIX;
  if (move.from() == Mat)
    return Pipe::MTE1;
  return move.to() == Mat ? Pipe::MTE3 : viaScalarIf(move.isOneElement());
}

/// The bytes that a move may write, beyond the valid region.
template <typename Op>
void addSpills(AccessList &list, Op op) {
  TileBufType src = tileType(op.getSrc()), dst = tileType(op.getDst());
  if (dst.getSpace() == Scaling && holdsScales(dst.getSpec())) {
    // They lie at an address that goes with the factor's, so they stand for it.
    if (OpOperand *factor = findBoundFactor(op))
      list.mayWrite(*factor);
    return;
  }
  if constexpr (std::is_same_v<Op, TMovOp>)
    if (op.boxesExponents() && op.getGrpAxis() != GroupAxis::Axis0) {
      list.mayWrite(op.getSrcMutable());
      list.scratch(op.getScaleMutable()[0]);
    }
  bool fillsWhole =
      dst.getSpace() == Bias || dst.getSpace() == Scaling ||
      (std::is_same_v<Op, TMovOp> && src.getSpace() != Mat && dst.isBoxed() &&
       (src.getSpace() == Acc || !src.isBoxed()));
  if (fillsWhole && !(Term::validRows(op.getDst(), op) == dst.getRows() &&
                      Term::validCols(op.getDst(), op) == dst.getCols())
                         .isCertain())
    list.mayWrite(op.getDstMutable());
}

/// Whether each element would be copied to where it is.
bool copiesOntoItself(Operation *op) {
  LocalMove move = LocalMove::of(op);
  Storage src = getStorage(move.src), dst = getStorage(move.dst);
  Geometry part =
      src.geometry.window(dst.geometry.rows.extent, dst.geometry.cols.extent);
  return !move.scale && part.sameAs(dst.geometry) && move.row.is(0) &&
         move.col.is(0);
}

/// How many times an accumulator's rows and columns exceed one vector core's
/// share.
std::pair<int64_t, int64_t> sharesOf(std::optional<AccToVecMode> mode) {
  return {mode == AccToVecMode::SplitM ? 2 : 1,
          mode == AccToVecMode::SplitN ? 2 : 1};
}

/// What fills the destination's valid region, in both cores if they share it.
template <typename Op>
Region2D movedRegion(const AccessList &list, Op op) {
  Region2D region = list.valid(op.getDst());
  auto [rows, cols] = sharesOf(op.getAccToVecMode());
  return {rows == 1 ? region.rows : nullptr, cols == 1 ? region.cols : nullptr};
}

Region2D insertedRegion(const AccessList &list, TInsertOp op) {
  Region2D region = list.valid(op.getSrc());
  auto [rows, cols] = sharesOf(op.getAccToVecMode());
  return {list.scaled(region.rows, 1, rows), list.scaled(region.cols, 1, cols)};
}

//===--- Rules ------------------------------------------------------------===//

LogicalResult verifyLoad(Operation *op, Value src, Value dst) {
  return failure(failed(verifySpace(op, dst, "the destination", {Vec, Mat})) ||
                 failed(verifySameWidth(op, elementOf(src), elementOf(dst))));
}

LogicalResult verifyPrefetchForTarget(TPrefetchOp op) {
  return Rules(op)
      .space(op.getDst(), "the tile", Vec)
      .elements(op.getSrc(), "the view", kNumbers, kStorable)
      .elements(op.getDst(), "the tile", kNumbers, kStorable)
      .expect(
          !getStorage(op.getDst()).hasGaps(),
          "expects a tile with no gaps, since the routine writes all of it");
}

/// Only an accumulator can be scaled or clamped.
template <typename Op>
Rules scalingRules(Op op) {
  AddressSpace from = spaceOf(op.getSrc());
  return Rules(op)
      .expect(from == Acc || !(op.getScale() || op.clampsAtZero()),
              "expects a source in acc, since it ",
              op.getScale() ? "scales" : "clamps", ", but it is in ",
              stringifyEnum(from))
      .space(op.getScale(), "the scale", Scaling);
}

LogicalResult verifyStore(TStoreOp op) {
  if (failed(
          scalingRules(op).space(op.getSrc(), "the source", {Vec, Mat, Acc})))
    return failure();
  Type from = elementOf(op.getSrc()), to = elementOf(op.getDst());
  if (spaceOf(op.getSrc()) == Acc &&
      (op.getScale() || to.isF16() || to.isBF16()))
    return Rules(op).elements(op.getSrc(), "the source", kI32 | kF32);
  return verifySameWidth(op, from, to);
}

template <typename Op>
LogicalResult verifyMove(Op op) {
  Value src = op.getSrc(), dst = op.getDst();
  AddressSpace from = spaceOf(src), to = spaceOf(dst);
  Rules rules = scalingRules(op);
  rules.space(src, "the source", {Vec, Mat, Acc});
  if (from == Mat)
    rules.space(dst, "the destination", {Left, Right, Bias, Scaling, Mat});
  else
    rules.space(dst, "the destination", {Vec, Mat});
  auto [rows, cols] = sharesOf(op.getAccToVecMode());
  return rules
      .expect(elementOf(src) == elementOf(dst) || from == Acc || to == Bias,
              "cannot convert ", elementOf(src), " to ", elementOf(dst))
      .expect(!op.getAccToVecMode() || (from == Acc && to == Vec),
              "has an accToVecMode, but moves from ", stringifyEnum(from),
              " to ", stringifyEnum(to))
      .expect(!op->hasAttr("grpAxis"),
              "has a grpAxis, but no scratch in vec as its second input")
      .expect(!op.getScale() || rows * cols == 1,
              "cannot both scale a tile and split it between the vector cores")
      .regionsFit();
}

LogicalResult verifyBoxing(TMovOp op) {
  TileSpec src = tileType(op.getSrc()).getSpec(),
           dst = tileType(op.getDst()).getSpec();
  return Rules(op)
      .vectors({op.getScale(), op.getSrc(), op.getDst()})
      .elements(op.getSrc(), "the exponents", kI8 | kF8)
      .rowMajor(op.getSrc(), "the source")
      .expect(dst.blockLayout == BlockLayout::RowMajor &&
                  dst.boxLayout == BoxLayout::RowMajor,
              "expects a destination that is row_major with row_major boxes")
      .expect(!op.getAccToVecMode() && !op.clampsAtZero(),
              "cannot split or clamp the exponents that it puts into boxes")
      .expect(std::min({src.validRows, src.validCols, dst.validRows,
                        dst.validCols}) > 0,
              "expects static valid shapes for exponents")
      .expect(src.validRows * src.validCols == dst.validRows * dst.validCols,
              "expects as many valid exponents in the destination as in the "
              "source");
}

LogicalResult verifyBoxingForTarget(TMovOp op) {
  constexpr int64_t kIndexBytes = 64;
  TileSpec src = getStorage(op.getSrc()).spec,
           dst = getStorage(op.getDst()).spec;
  Rules rules(op);
  rules.onlyOn(hw::Arch::A5)
      .expect(src.elementType.isUnsignedInteger(8) ||
                  isa<HiF8Type, F8E8M0Type>(src.elementType),
              "expects exponents of ui8, hif8 or f8E8M0, but has ",
              src.elementType)
      .expect(src.validRows == 1 || src.validCols == src.cols,
              "expects the valid exponents to have no gaps between them");
  if (op.getGrpAxis() == GroupAxis::Axis0)
    return rules.expect(src.validRows % 2 == 0 && src.validCols % kBoxRows == 0,
                        "expects an even number of valid rows, and a multiple "
                        "of 16 valid columns, with axis0");
  int64_t boxed = roundUp(dst.validRows, kBoxRows) * dst.validCols;
  int64_t needed = kIndexBytes + boxed / kBoxRows;
  int64_t given =
      tileType(op.getScale()).getRows() * tileType(op.getScale()).getCols();
  return rules
      .expect(dst.validCols % 2 == 0, "expects an even number of valid columns")
      .expect(std::min(src.rows * src.cols, dst.rows * dst.cols) >= boxed,
              "expects both tiles to hold ", boxed,
              " bytes, as the rows are padded to a multiple of 16")
      .expect(given >= needed, "expects scratch of at least ", needed,
              " bytes, but it has ", given);
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/MoveOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerMoveOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/MoveOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
