//===- QuantOps.cpp - Quantisation ----------------------------------------===//

#include "tilewright/Dialect/PTO/QuantOps.h"
#include "Rules.h"

namespace tilewright::pto {
namespace {

/// The elements that share an exponent.
constexpr int64_t kGroup = 32;

ParseResult parseQuant(OpAsmParser &parser, OperationState &state) {
  InsOuts given;
  if (parseInsOuts(parser, state, given))
    return failure();
  if (given.ins.size() < 2 || given.ins.size() > 3 || given.outs.size() > 2)
    return parser.emitError(
        parser.getNameLoc(),
        "expected ins(src, scale[, offset]) outs(dst[, tmp])");
  setSegments(state, {1, 1, given.ins.size() - 2, 1, given.outs.size() - 1});
  return success();
}

void printQuant(OpAsmPrinter &printer, TQuantOp op) {
  printInsOuts(printer, op, false, op.getOffset() ? 3 : 2);
}

LogicalResult verifyQuant(TQuantOp op) {
  QuantKind kind = op.getQuantType();
  bool needsOffset = kind == QuantKind::Int8Asym;
  return Rules(op)
      .expect(needsOffset || kind == QuantKind::Int8Sym,
              "expects INT8_SYM or INT8_ASYM, but has ", stringifyEnum(kind),
              ", which is for 'pto.tquant.mx'")
      .expect(needsOffset == (op.getOffset() != nullptr), "expects ",
              needsOffset ? "an" : "no", " offset with ", stringifyEnum(kind),
              ", but has ", needsOffset ? "none" : "one")
      .vectors({op.getScale(), op.getOffset(), op.getSrc()})
      .vectors(op.getDst())
      .elements(op.getSrc(), "src", kF32)
      .elements(op.getDst(), "dst", kI8)
      .sameValidShape(op.getDst(), "dst", op.getSrc(), "src")
      .regionsFit();
}

LogicalResult verifyQuantForTarget(TQuantOp op) {
  Rules rules(op);
  if (!isA3(op))
    return rules;
  for (auto [column, role] :
       {std::pair<Value, StringRef>(op.getScale(), "the scale"),
        std::pair<Value, StringRef>(op.getOffset(), "the offset")})
    if (column)
      rules
          .expect(!isRowMajor(column), "expects ", role,
                  " to be a col_major column on a3, but it is row_major")
          .validShape(column, role, tileType(op.getDst()).getSpec().validRows,
                      1);
  return rules.rowMajor(op.getSrc(), "src")
      .rowMajor(op.getDst(), "dst")
      .holds(op.getTmp(), op.getNeededScratch());
}

LogicalResult verifyDequant(TDequantOp op) {
  return Rules(op)
      .vectors(op.getSrc())
      .vectors({op.getScale(), op.getOffset(), op.getDst()})
      .elements(op.getSrc(), "src", kI8 | kI16)
      .elements(op.getDst(), "dst", kF32)
      .regionsFit();
}

/// The routine zeroes the ends of 16-bit rows, past the valid columns.
void zeroPadding(TQuantMxOp op, AccessList &list) {
  TileBufType src = tileType(op.getSrc());
  int64_t cols = validCols(op.getSrc());
  if (elementBytes(src.getElementType()) == 2 && cols < src.getCols())
    list.write({0, 1}, {list.rows(op.getSrc()),
                        list.constant(src.getCols() - cols),
                        {},
                        list.constant(cols)});
}

LogicalResult verifyQuantMx(TQuantMxOp op) {
  QuantKind kind = op.getQuantType();
  bool packs = kind == QuantKind::MxFp4,
       down = op.getGrpAxis() == GroupAxis::Axis0;
  bool interleaves = op.getInterleave().value_or(false);
  int64_t rows = validRows(op.getSrc()), cols = validCols(op.getSrc());
  int64_t unit = interleaves ? 2 * kGroup : kGroup;
  Rules rules(op);
  rules
      .expect(packs || kind == QuantKind::MxFp8,
              "expects MXFP8 or MXFP4_E2M1, but has ", stringifyEnum(kind),
              ", which is for 'pto.tquant'")
      .vectors({op.getMaxima(), op.getScales(), op.getSrc()})
      .vectors(op.getDst())
      .vectors({op.getBoxedExponents(), op.getExponents()})
      .elements(op.getSrc(), "src", packs ? kF16 | kBF16 : kReals | kBF16)
      .elements(op.getDst(), "dst", packs ? kF4 : kI8 | kF8)
      .elements(op.getExponents(), "the exponents", kI8 | kF8)
      .expect(down || !interleaves,
              "expects grpAxis to be axis0, since it interleaves")
      .expect(!down || !op.getBoxedExponents(),
              "expects four outputs with axis0, but has five")
      .expect((down ? rows : cols) % unit == 0, "expects a multiple of ", unit,
              " valid ", down ? "rows" : "columns", ", but has ",
              down ? rows : cols)
      .validShape(op.getDst(), "dst", rows, packs ? cols / 2 : cols);

  // Along rows, all the groups may instead be listed in one row.
  bool flat = !down && tileType(op.getExponents()).getRows() == 1;
  int64_t groupRows = down ? rows / kGroup : rows,
          groupCols = down ? cols : cols / kGroup;
  if (flat)
    groupCols *= std::exchange(groupRows, 1);
  int64_t pairs = interleaves ? 2 : 1;
  return rules
      .validShape(op.getExponents(), "the exponents", groupRows / pairs,
                  groupCols * pairs)
      .validShape(op.getMaxima(), "the maxima", groupRows, groupCols)
      .validShape(op.getScales(), "the scales", groupRows, groupCols);
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/QuantOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerQuantOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/QuantOps.cpp.inc"
      >();
}

} // namespace tilewright::pto
