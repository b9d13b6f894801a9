//===- MoveOps.cpp - Loads, stores and copies -----------------------------===//

#include "tilewright/Dialect/PTO/MoveOps.h"
#include "Rules.h"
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

/// `part` is the smaller tile of an extraction or an insertion.
template <typename Op>
Routine moveRoutine(Op op, Value part) {
  AddressSpace from = spaceOf(op.getSrc()), to = spaceOf(op.getDst());
  // The boxed tiles of `scaling` are the scales of a product's factors.
  if (from == Acc || (to == Scaling && !tileType(op.getDst()).isBoxed()))
    return Pipe::FIX;
  if (from == Mat)
    return Pipe::MTE1;
  if (to == Mat)
    return Pipe::MTE3;
  // The scalar pipe moves a single element, and the tails of new boxes.
  return viaScalarIf(part && ((validRows(part) == 1 && validCols(part) == 1) ||
                              tileType(op.getSrc()).isBoxed() !=
                                  tileType(op.getDst()).isBoxed()));
}

Routine padRoutine(TFillPadOp op) {
  if (spaceOf(op.getDst()) == Mat)
    return Pipe::MTE2;
  if (isA3(op) && elementBytes(elementOf(op.getDst())) == 1)
    return {Pipe::V, Pipe::V, {{Pipe::V, Pipe::S}}};
  return Pipe::V;
}

/// On a3 the scalar pipe copies `rhs`, unless it starts at a whole block.
Routine concatRoutine(TConcatOp op) {
  std::optional<int64_t> cols = constantOf(getValidShape(op.getLhs(), op).cols);
  if (!isA3(op) ||
      (cols && *cols % elementsPerBlock(elementOf(op.getDst())) == 0))
    return Pipe::V;
  return {Pipe::V,
          cols ? Pipe::S : Pipe::V,
          {{Pipe::V, Pipe::S}, {Pipe::MTE2, Pipe::S}}};
}

Routine indexedConcatRoutine(TConcatIdxOp op) {
  using enum Pipe;
  if (!isA3(op))
    return V;
  return {S, V, {{MTE2, S}, {S, V}, {V, S}, {S, MTE3}}};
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

TileBufType transposeScratch(TTransOp op) {
  TileBufType src = tileType(op.getSrc());
  Type type = src.getElementType();
  return scratchTile(type, src.getCols(),
                     roundUp(src.getRows(), elementBytes(type) == 1 ? 32 : 16));
}

//===--- Rules ------------------------------------------------------------===//

LogicalResult verifySameWidth(Operation *op, Type from, Type to) {
  if (elementBytes(from) != elementBytes(to))
    return op->emitOpError("cannot convert ") << from << " to " << to;
  return success();
}

LogicalResult verifyLoad(Operation *op, Value src, Value dst) {
  return failure(failed(verifySpace(op, dst, "the destination", {Vec, Mat})) ||
                 failed(verifySameWidth(op, elementOf(src), elementOf(dst))));
}

LogicalResult verifyTransferForTarget(Operation *op, Value tile) {
  TileSpec spec = tileType(tile).getSpec();
  bool isNZ = spec.blockLayout == BlockLayout::ColMajor &&
              spec.boxLayout == BoxLayout::RowMajor;
  return Rules(op)
      .elements(tile, "the tile", kNumbers, kStorable)
      .expect(spec.space != Vec || !tileType(tile).isBoxed() || isNZ,
              "expects a vec tile to be none_box, or col_major with row_major "
              "boxes, but it is ",
              stringifyEnum(spec.blockLayout), " with ",
              stringifyEnum(spec.boxLayout), " boxes");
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

LogicalResult verifyStoreForTarget(TStoreOp op) {
  if (failed(verifyTransferForTarget(op, op.getSrc())))
    return failure();
  Rules rules(op);
  if (!isA3(op))
    rules.space(op.getSrc(), "the source, on a5,", {Vec, Acc});
  Type to = elementOf(op.getDst());
  // Of the 8-bit floats, an accumulator becomes these two only.
  if (op.getScale() && (isA3(op) || !isa<HiF8Type, Float8E4M3FNType>(to)))
    rules.elements(op.getDst(), "a scaled destination", kI8 | kI16 | kF16,
                   kNarrowNumbers);
  return rules;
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
      .expect(!op.getScale() || rows * cols == 1,
              "cannot both scale a tile and split it between the vector cores")
      .regionsFit();
}

LogicalResult verifyMoveForTarget(Operation *op) {
  Value src = op->getOperand(0), dst = op->getOperands().back();
  Rules rules(op);
  if (isA3(op) && spaceOf(src) == Vec)
    rules.space(dst, "the destination of a move from vec, on a3,", Vec);
  return rules.elements(dst, "the destination", kNumbers, kStorable);
}

LogicalResult verifyExtractForTarget(TExtractOp op) {
  if (failed(verifyMoveForTarget(op)))
    return failure();
  // Between vector tiles, boxes can be made or kept, but not taken apart.
  bool unboxes =
      spaceOf(op.getDst()) == Vec && !tileType(op.getDst()).isBoxed();
  return Rules(op).rowMajor(spaceOf(op.getSrc()) == Vec && unboxes ? op.getSrc()
                                                                   : Value(),
                            "the source of an unboxed vec tile");
}

LogicalResult verifyInsertForTarget(TInsertOp op) {
  if (failed(verifyMoveForTarget(op)))
    return failure();
  Rules rules(op);
  rules.space(op.getSrc(), "the source", {Vec, Acc});
  if (spaceOf(op.getSrc()) == Acc && !op.getScale())
    rules.elements(op.getDst(), "the destination of an unscaled accumulator",
                   kF16 | kBF16, kReals | kBF16 | kI32);
  return rules;
}

LogicalResult verifyFillPad(TFillPadOp op) {
  TileBufType src = tileType(op.getSrc()), dst = tileType(op.getDst());
  if (dst.getSpec().pad == static_cast<int64_t>(Pad::None))
    return op.emitOpError("expects a destination whose pad is not 0");
  if (dst.getRows() < src.getRows() || dst.getCols() < src.getCols())
    return op.emitOpError("expects a destination no smaller than the source");
  return failure(
      failed(verifySpace(op, op.getSrc(), "the source", {Vec, Mat})) ||
      failed(verifySpace(op, op.getDst(), "the destination", src.getSpace())) ||
      failed(verifySameWidth(op, src.getElementType(), dst.getElementType())));
}

LogicalResult verifyConcat(TConcatOp op) {
  return failure(
      failed(verifyVectorTiles(op, {op.getLhs(), op.getRhs(), op.getDst()})) ||
      failed(verifyRegionsFit(op)));
}

LogicalResult verifyTranspose(TTransOp op) {
  return Rules(op).vectors({op.getSrc(), op.getDst()});
}

LogicalResult verifyTransposeForTarget(TTransOp op) {
  // Upstream takes this, so it is no error.
  Region2D valid = getValidShape(op.getSrc(), op);
  int64_t rows = constantOf(valid.cols).value_or(0),
          cols = constantOf(valid.rows).value_or(0);
  if (TileBufType dst = tileType(op.getDst());
      rows > dst.getRows() || cols > dst.getCols())
    op.emitWarning("'pto.ttrans' op writes ")
        << rows << "x" << cols << " elements, past the end of its "
        << dst.getRows() << "x" << dst.getCols() << " destination";
  return Rules(op).elements(op.getSrc(), "src", kNarrowNumbers,
                            kNarrowNumbers | kF8);
}

LogicalResult verifyIndexedConcat(TConcatIdxOp op) {
  return Rules(op)
      .vectors({op.getLhs(), op.getRhs(), op.getDst()})
      .vectors({op.getLhsLengths(), op.getRhsLengths()})
      .elements(op.getLhsLengths(), "the lengths", kI8 | kI16 | kI32)
      .regionsFit();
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

/// a3 widens bytes in scratch, to put them into boxes.
bool TExtractOp::usesHiddenScratch() {
  return spaceOf(getSrc()) == Vec && isRowMajor(getSrc()) &&
         tileType(getDst()).isBoxed() && elementBytes(elementOf(getSrc())) == 1;
}

} // namespace tilewright::pto
