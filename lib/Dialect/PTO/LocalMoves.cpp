//===- LocalMoves.cpp - Copies between on-chip tiles ----------------------===//
//
// What the library's routines demand, for each pair of spaces. Many forms that
// it lacks build and do nothing.
//
//===----------------------------------------------------------------------===//

#include "tilewright/Dialect/PTO/LocalMoves.h"
#include "Accumulators.h"
#include "Microscaling.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

namespace tilewright::pto {
namespace {

using enum AddressSpace;

/// The cube core loads a single row in pieces of this size.
constexpr int64_t kVectorLoadBytes = 512;
/// The tables of biases and of scales are filled in pieces of these sizes.
constexpr int64_t kBiasPieceBytes = 64, kScalePieceBytes = 128;

bool haveOneLayout(const TileSpec &a, const TileSpec &b) {
  return a.blockLayout == b.blockLayout && a.boxLayout == b.boxLayout;
}

std::string layoutOf(const TileSpec &spec) {
  return (stringifyEnum(spec.blockLayout) + " with " +
          stringifyEnum(spec.boxLayout))
      .str();
}

/// Only a `tmov` within `vec` makes boxes.
bool needsBoxesFirst(const LocalMove &move) {
  return move.from() == Vec && !isA3(move.op) && isRowMajor(move.src) &&
         tileType(move.dst).isBoxed() &&
         (move.kind != LocalMove::Copy || move.to() != Vec);
}

void addVectorRules(const LocalMove &move, Rules &rules) {
  TileSpec src = getStorage(move.src).spec, dst = getStorage(move.dst).spec;
  if (isA3(move.op))
    rules.space(move.dst, "the destination of a move from vec, on a3,", Vec);
  bool makesBoxes =
      !isA3(move.op) && isRowMajor(move.src) && (isNZ(dst) || isZN(dst));
  rules
      .expect(makesBoxes || haveOneLayout(src, dst),
              "expects one layout, but moves from ", layoutOf(src), " to ",
              layoutOf(dst),
              "; the library makes boxes only from row_major tiles on a5")
      .expect(dst.boxLayout == BoxLayout::None || isNZ(dst) || isZN(dst),
              "expects boxes that run across their order, but has ",
              layoutOf(dst));
  TileBufType own = tileType(move.src);
  if (auto [rows, cols] = boxShape(dst); needsBoxesFirst(move))
    rules.expect(own.getRows() % rows == 0 && own.getCols() % cols == 0,
                 "expects a source of whole boxes of ", rows, "x", cols);
  else if (makesBoxes && isNZ(dst))
    rules.expect(src.rows >= dst.rows / kBoxRows * kBoxRows,
                 "expects a source with as many rows as the boxes it fills");
}

void addTableRules(const LocalMove &move, Rules &rules) {
  TileBufType src = tileType(move.src), dst = tileType(move.dst);
  Type from = src.getElementType(), to = dst.getElementType();
  bool isBias = move.to() == Bias;
  int64_t piece = isBias ? kBiasPieceBytes : kScalePieceBytes;
  int64_t bytes = dst.getCols() * elementBytes(isA3(move.op) ? from : to);
  rules.rowMajor(move.src, "the source")
      .expect(dst.getRows() == 1 && bytes % piece == 0,
              "expects a destination of one row and a multiple of ", piece,
              " bytes, but it is ", dst.getRows(), "x", dst.getCols())
      .expect(src.getCols() >= dst.getCols(),
              "expects a source as wide as the destination, which is filled "
              "whole");
  if (!isBias)
    rules.elements(move.dst, "the scales, which are packed,", kI64);
  else
    rules.expect(from == to ? bool(kindOf(to) & (kF32 | kI32))
                            : to.isF32() && (from.isF16() ||
                                             (from.isBF16() && !isA3(move.op))),
                 "cannot make a bias of ", to, " from ", from, " on ",
                 StringRef(getTarget(move.op).name));
}

/// The unit of all extents and offsets, if the fill transposes its boxes.
std::optional<int64_t> transposingUnit(const LocalMove &move) {
  TileSpec src = tileType(move.src).getSpec();
  if (src.boxLayout == tileType(move.dst).getSpec().boxLayout)
    return std::nullopt;
  return std::max(kBoxRows, elementsPerBlock(src.elementType));
}

void addFactorRules(const LocalMove &move, Rules &rules) {
  TileSpec src = getStorage(move.src).spec, dst = getStorage(move.dst).spec;
  rules
      .elements(move.dst, "the destination", kI8 | kReals | kBF16,
                kI8 | kReals | kBF16 | kF8 | kF4)
      .expect(!dst.elementType.isUnsignedInteger(),
              "expects a signed destination, as the cube core multiplies")
      .expect(move.to() == Left ? dst.boxLayout == BoxLayout::RowMajor
                                : isZN(dst),
              "expects ", stringifyEnum(move.to()), " to have ",
              move.to() == Left ? "row_major" : "rows of col_major",
              " boxes, but it is ", layoutOf(dst));
  if (move.to() == Left && src.rows == 1 && isRowMajor(move.src)) {
    int64_t unit = kVectorLoadBytes / elementBytes(src.elementType);
    rules.expect(src.cols % unit == 0 && dst.cols % unit == 0,
                 "expects a single row to be a multiple of ", unit,
                 " elements long, in both tiles");
    return;
  }
  int64_t unit = transposingUnit(move).value_or(1);
  rules
      .expect(isNZ(src) || isZN(src),
              "expects a source whose boxes run across their order, but it is ",
              layoutOf(src))
      .expect(src.rows >= dst.rows || src.cols >= dst.cols,
              "expects a source no smaller than the destination")
      .expect(llvm::all_of(ArrayRef({src.rows, src.cols, dst.rows, dst.cols}),
                           [&](int64_t extent) { return extent % unit == 0; }),
              "expects the extents of both tiles to be multiples of ", unit,
              ", since it transposes their boxes");
}

void addMatRules(const LocalMove &move, Rules &rules) {
  TileSpec dst = tileType(move.dst).getSpec();
  rules.expect(move.to() != Mat, "cannot move within mat; the hardware has no "
                                 "such path");
  if (move.to() == Left || move.to() == Right)
    addFactorRules(move, rules);
  else if (!holdsScales(dst))
    addTableRules(move, rules);
  else
    rules.onlyOn(hw::Arch::A5)
        .expect(haveOneLayout(tileType(move.src).getSpec(), dst) &&
                    isa<F8E8M0Type>(dst.elementType),
                "expects scales of f8E8M0, with one layout in both tiles");
}

void addAccumulatorRules(const LocalMove &move, Rules &rules) {
  TileSpec src = tileType(move.src).getSpec(),
           dst = tileType(move.dst).getSpec();
  rules.expect(isNZ(src),
               "expects an accumulator that is col_major with "
               "row_major boxes, but it is ",
               layoutOf(src));
  if (isA3(move.op))
    rules.space(move.dst, "the destination of an accumulator, on a3,", Mat)
        .expect(isNZ(dst) && dst.fractal == 512,
                "expects a destination that is col_major with row_major boxes "
                "of fractal 512 on a3");
  else if (move.kind == LocalMove::Extract)
    rules.expect(move.to() == Vec ? isRowMajor(move.dst) : isNZ(dst),
                 "expects a destination that is ",
                 move.to() == Vec ? "row_major and none_box"
                                  : "col_major with row_major boxes");
  addConversionRules(rules, move.op, src.elementType, move.dst, move.scale);
  if (move.splits())
    rules.sameElements(move.dst, "a destination that is split", move.src,
                       "the source");
}

void addVectorGuards(const LocalMove &move, SmallVectorImpl<Guard> &guards) {
  if (move.isOneElement() && move.kind != LocalMove::Copy)
    return;
  requireAligned(guards, move.src, "the source");
  requireAligned(guards, move.dst, "the destination");
  TileBufType src = tileType(move.src), dst = tileType(move.dst);
  int64_t bytes = elementBytes(src.getElementType());
  bool byRows = runsAlongRows(dst.getSpec());
  Term start = (byRows ? move.col : move.row) * bytes;
  Term length = (byRows ? move.cols() : move.rows()) * bytes;
  if (!src.isBoxed() && isZN(dst.getSpec()) && !needsBoxesFirst(move))
    require(guards,
            move.cols() == dst.getCols() && move.rows() == dst.getRows(),
            "all of a tile to be valid, where it makes col_major boxes");
  if (isA3(move.op) || src.isBoxed() || move.to() == Mat)
    require(guards, start % kBlockBytes == 0,
            "the part to start at a multiple of 32 bytes in its line");
  if (move.to() == Mat && !dst.isBoxed())
    require(guards, length % kBlockBytes == 0,
            "the part to be whole blocks of 32 bytes wide");
  if (isA3(move.op) && !dst.isBoxed() && bytes == 1 &&
      (move.kind != LocalMove::Copy || getStorage(move.dst).isWindow))
    require(
        guards, length % 2 == 0,
        "an even number of bytes in each line, since a3 copies them in pairs");
}

void addFillGuards(const LocalMove &move, SmallVectorImpl<Guard> &guards) {
  TileBufType src = tileType(move.src), dst = tileType(move.dst);
  int64_t bytes = elementBytes(src.getElementType());
  auto [rows, cols] = boxShape(dst.getSpec());
  if (!src.isBoxed())
    cols = (move.to() == Left ? kVectorLoadBytes : kBlockBytes) / bytes;
  else if (std::optional<int64_t> unit = transposingUnit(move))
    rows = cols = *unit;
  else if (holdsScales(dst.getSpec()) && !runsAlongRows(dst.getSpec()))
    std::swap(rows, cols);
  rows *= dst.getPacking().first;
  cols *= dst.getPacking().second;
  require(guards, move.row % rows == 0 && move.col % cols == 0,
          "the part to start at multiples of " + Twine(rows) + " rows and " +
              Twine(cols) + " columns");
}

} // namespace

LocalMove LocalMove::of(Operation *op) {
  auto describe = [&](auto move, Kind kind, const Term &row, const Term &col) {
    return LocalMove{
        op,  kind, move.getSrc(),          move.getDst(),      move.getScale(),
        row, col,  move.getAccToVecMode(), move.clampsAtZero()};
  };
  if (auto copy = dyn_cast<TMovOp>(op))
    return describe(copy, Copy, 0, 0);
  Term row = Term::of(op->getOperand(1)), col = Term::of(op->getOperand(2));
  if (auto extract = dyn_cast<TExtractOp>(op))
    return describe(extract, Extract, row, col);
  return describe(cast<TInsertOp>(op), Insert, row, col);
}

bool LocalMove::isOneElement() const {
  TileSpec spec = tileType(part()).getSpec();
  return from() == Vec && to() == Vec && spec.validRows == 1 &&
         spec.validCols == 1;
}

LogicalResult verifyForTarget(const LocalMove &move) {
  Rules rules(move.op);
  rules.elements(move.dst, "the destination", kNumbers, kStorable);
  if (move.kind == LocalMove::Insert)
    rules.space(move.src, "the source", {Vec, Acc});
  if (move.from() == Vec)
    addVectorRules(move, rules);
  else if (move.from() == Mat)
    addMatRules(move, rules);
  else
    addAccumulatorRules(move, rules);
  return rules;
}

void addGuards(const LocalMove &move, SmallVectorImpl<Guard> &guards) {
  if (move.from() == Vec)
    return addVectorGuards(move, guards);
  if (move.from() == Mat)
    return addFillGuards(move, guards);
  requireAligned(guards, move.dst, "the destination");
  if (move.kind != LocalMove::Extract)
    return;
  if (move.splits())
    require(guards, move.row == 0 && move.col == 0,
            "offsets of 0, since the hardware splits all of the source");
  if (isTile(move.scale))
    require(
        guards, move.col % kBoxRows == 0,
        "the part to start at a multiple of 16 columns, as its scales must");
}

void legalize(RewriterBase &rewriter, const LocalMove &move) {
  TileSpec src = tileType(move.src).getSpec(),
           dst = tileType(move.dst).getSpec();
  if (dst.space == Scaling && holdsScales(dst))
    return bindScales(rewriter, move.op);
  TileSpec boxed = src;
  boxed.blockLayout = dst.blockLayout;
  boxed.boxLayout = dst.boxLayout;
  boxed.fractal = dst.fractal;
  auto [rows, cols] = boxShape(boxed);
  if (!needsBoxesFirst(move) || src.rows % rows || src.cols % cols)
    return;
  Location loc = move.op->getLoc();
  Value tile = allocate(rewriter, loc, boxed);
  Value whole = asWhole(rewriter, loc, move.src);
  TMovOp::create(rewriter, loc, TypeRange(), {whole, tile});
  auto [validRows, validCols] = readValidShape(rewriter, loc, move.src);
  move.op->setOperand(0, withValidShape(rewriter, loc, tile,
                                        rewriter.getType<TileBufType>(boxed),
                                        validRows, validCols));
}

} // namespace tilewright::pto
