//===- QuantOps.cpp - Quantisation ----------------------------------------===//

#include "tilewright/Dialect/PTO/QuantOps.h"
#include "Rules.h"
#include "VectorRules.h"
#include "tilewright/Dialect/PTO/Handles.h"
#include "tilewright/Dialect/PTO/Storage.h"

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
  for (auto [column, role] :
       {std::pair<Value, StringRef>(op.getScale(), "the scale"),
        std::pair<Value, StringRef>(op.getOffset(), "the offset")}) {
    if (!column)
      continue;
    // The routine reads one run, which a5 also finds in a single row.
    rules.expect(!isRowMajor(column) ||
                     (!isA3(op) && validRows(op.getDst()) <= 1),
                 "expects ", role, " to be a col_major column on ",
                 StringRef(getTarget(op).name), ", but it is row_major");
    if (isA3(op))
      rules.validShape(column, role, tileType(op.getDst()).getSpec().validRows,
                       1);
  }
  return rules.rowMajor(op.getSrc(), "src")
      .rowMajor(op.getDst(), "dst")
      .holds(tmpOnA3(op), op.getNeededScratch());
}

/// a3 packs rows of f16 from the start of `src`, and so into a subview's gaps.
void legalizeQuant(TQuantOp op, RewriterBase &rewriter) {
  if (!isA3(op) || !getStorage(op.getSrc()).hasGaps())
    return;
  Value copy = copyOf(rewriter, op.getLoc(), op.getSrc());
  rewriter.modifyOpInPlace(op, [&] { op.getSrcMutable().set(copy); });
}

LogicalResult verifyDequant(TDequantOp op) {
  return Rules(op)
      .vectors(op.getSrc())
      .vectors({op.getScale(), op.getOffset(), op.getDst()})
      .elements(op.getSrc(), "src", kI8 | kI16)
      .elements(op.getDst(), "dst", kF32)
      .regionsFit();
}

LogicalResult verifyDequantForTarget(TDequantOp op) {
  return Rules(op)
      .expect(!elementOf(op.getSrc()).isUnsignedInteger(),
              "expects signed integers in src, but has ",
              elementOf(op.getSrc()))
      .rowMajor(op.getSrc(), "src")
      .rowMajor(op.getDst(), "dst")
      .expect(getStorage(op.getScale()).geometry.offset(1, 0) ==
                  getStorage(op.getOffset()).geometry.offset(1, 0),
              "expects the scale and the offset to have one layout and pitch");
}

//===--- Microscaling -----------------------------------------------------===//

/// The scalar pipe boxes the exponents, which the hardware's library cannot do,
/// and spreads out the rows that it has packed.
Routine mxRoutine(TQuantMxOp op) {
  if (op.getBoxedExponents() || !op.findPacked().empty())
    return {Pipe::V, Pipe::S, {{Pipe::V, Pipe::S}}};
  return Pipe::V;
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

/// The elements from one row of a tile to the next.
int64_t rowStrideOf(Value tile) { return getStorage(tile).spec.cols; }

struct Pitched {
  Value tile;
  StringRef role;
  int64_t pitch;
};

/// The outputs whose own pitch the routine ignores. It takes that of its
/// source, or leaves no gaps.
SmallVector<Pitched, 4> listPitches(TQuantMxOp op) {
  int64_t pitch = rowStrideOf(op.getSrc());
  bool down = op.getGrpAxis() == GroupAxis::Axis0;
  SmallVector<Pitched, 4> outputs;
  if (op.getQuantType() == QuantKind::MxFp4)
    outputs.push_back({op.getDst(), "dst", pitch / 2});
  else if (!down)
    outputs.push_back({op.getDst(), "dst", pitch});
  if (down && !op.getInterleave().value_or(false))
    outputs.push_back({op.getExponents(), "the exponents", pitch});
  for (auto [tile, role] :
       {std::pair<Value, StringRef>(op.getMaxima(), "the maxima"),
        std::pair<Value, StringRef>(op.getScales(), "the scales")})
    if (down || validRows(tile) > 1)
      outputs.push_back({tile, role, down ? pitch : validCols(tile)});
  return outputs;
}

void addRulesDownColumns(Rules &rules, TQuantMxOp op) {
  TileSpec src = getStorage(op.getSrc()).spec;
  // In the two forms that are refused, the routine works beyond the end of dst.
  rules.expect(op.getQuantType() != QuantKind::MxFp4 ||
                   !src.elementType.isF16() || src.cols / 2 % kBlockBytes == 0,
               "expects a multiple of 64 columns to quantise f16 to 4 bits "
               "along axis0, but has ",
               src.cols);
  if (!op.getInterleave().value_or(false))
    return;
  TileSpec exponents = getStorage(op.getExponents()).spec;
  int64_t rows = src.rows / (2 * kGroup),
          cols = roundUp(2 * src.cols, kBlockBytes);
  rules.expect(!src.elementType.isF32(), "cannot interleave for a src of f32")
      .expect(src.rows % (2 * kGroup) == 0,
              "expects a multiple of 64 rows to interleave, but has ", src.rows)
      .expect(exponents.rows == rows && exponents.cols == cols,
              "expects interleaved exponents of ", rows, "x", cols,
              ", but has ", exponents.rows, "x", exponents.cols);
}

void addRulesAlongRows(Rules &rules, TQuantMxOp op) {
  TileSpec src = getStorage(op.getSrc()).spec;
  int64_t rows = validRows(op.getSrc()), cols = validCols(op.getSrc());
  bool isWide = src.elementType.isF32();
  if (tileType(op.getExponents()).getRows() != 1) {
    rules.expect(isWide,
                 "expects one row of exponents for a 16-bit src along "
                 "axis1, since the routine overwrites maxima otherwise");
    return;
  }
  // The scales are stored in whole vectors, twice as many if it is unrolled.
  constexpr int64_t kMostRolled = 1024, kUnrolledStep = 256;
  bool unrolls = isWide && src.rows * src.cols > kMostRolled &&
                 src.rows * src.cols % kUnrolledStep == 0 &&
                 rows * src.cols % kUnrolledStep == 0;
  int64_t needed = roundUp(rows * cols / kGroup * (unrolls ? 2 : 1) *
                               elementBytes(src.elementType),
                           kRepeatBytes),
          given = tileType(op.getScales()).getGeometry().footprint();
  rules
      .expect(cols == src.cols,
              "expects all columns of src to be valid, since its exponents "
              "are in one row")
      .expect(isWide || op.getQuantScaleAlg() != ScaleRule::NV,
              "cannot use the rule nv for a 16-bit src along axis1")
      .expect(given >= needed, "expects scales of at least ", needed,
              " bytes, since the routine stores whole vectors, but they have ",
              given);
}

void addBoxingRules(Rules &rules, TQuantMxOp op) {
  int64_t rows = validRows(op.getSrc()),
          groups = validCols(op.getSrc()) / kGroup;
  rules
      .expect(op.getStoreMode() != VecStoreMode::ND,
              "expects a storeMode of nz for its fifth output")
      .expect(groups == 1 || (rows % 16 == 0 && groups % 2 == 0),
              "expects a multiple of 16 rows and of 64 columns to box the "
              "exponents")
      .expect(getStorage(op.getBoxedExponents()).geometry.isDenseRowMajor() &&
                  tileType(op.getBoxedExponents()).getGeometry().footprint() >=
                      rows * groups,
              "expects ", rows * groups,
              " adjacent bytes for the boxed exponents");
}

/// Whether two tiles are known to share bytes.
bool overlap(Value first, Value second) {
  Storage a = getStorage(first), b = getStorage(second);
  bool related = a.root == b.root;
  std::optional<int64_t> x = related ? a.offset.getConstant() : a.getAddress(),
                         y = related ? b.offset.getConstant() : b.getAddress();
  return x && y &&
         a.geometry.bytesOf(a.geometry.whole())
             .shifted(*x)
             .overlaps(b.geometry.bytesOf(b.geometry.whole()).shifted(*y));
}

LogicalResult verifyQuantMxForTarget(TQuantMxOp op) {
  Rules rules(op);
  rules.onlyOn(hw::Arch::A5);
  for (auto [index, tile] : llvm::enumerate(op->getOperands())) {
    TileSpec spec = tileType(tile).getSpec();
    rules.rowMajor(tile, "each tile")
        .expect(spec.validRows != TileSpec::kDynamic &&
                    spec.validCols != TileSpec::kDynamic,
                "expects static valid shapes, but has ", tile.getType());
    for (auto [earlier, other] :
         llvm::enumerate(op->getOperands().take_front(index)))
      rules.expect(!overlap(tile, other), "expects operands #", earlier,
                   " and #", index, " to share no bytes, but they overlap");
  }
  Storage src = getStorage(op.getSrc());
  int64_t pitch = src.spec.cols;
  bool down = op.getGrpAxis() == GroupAxis::Axis0;
  rules.expect(
      op.getQuantType() != QuantKind::MxFp4 ||
          (isa<F4E2M1x2Type>(elementOf(op.getDst())) && pitch % 2 == 0),
      "expects an even pitch in src, and !pto.f4E2M1x2 in dst");
  for (auto [tile, role, wanted] : listPitches(op))
    rules.expect(
        rowStrideOf(tile) == wanted ||
            (tileType(tile).getCols() == wanted && !getStorage(tile).isWindow),
        "expects ", role, " to have rows ", wanted,
        " elements apart, as the routine writes them, but they are ",
        rowStrideOf(tile), " apart");
  (down ? addRulesDownColumns : addRulesAlongRows)(rules, op);
  if (op.getBoxedExponents())
    addBoxingRules(rules, op);

  // Short 16-bit rows are zeroed up to the pitch. If several rows fit in one
  // vector, the last vector is stored whole.
  constexpr int64_t kPerVector = kRepeatBytes / 2;
  if (!src.spec.elementType.isF32() && validCols(op.getSrc()) < pitch)
    rules
        .expect(!src.hasGaps(), "needs a 16-bit src to be contiguous, since it "
                                "zeroes the ends of its rows")
        .expect(kPerVector % pitch != 0 ||
                    validRows(op.getSrc()) * pitch % kPerVector == 0,
                "expects the valid rows of a 16-bit src to fill whole vectors "
                "of 256 bytes, since it zeroes the ends of its rows");
  return rules;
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

SmallVector<std::pair<Value, int64_t>> TQuantMxOp::findPacked() {
  SmallVector<std::pair<Value, int64_t>> packed;
  for (auto [tile, role, pitch] : listPitches(*this))
    if (validRows(tile) > 1 && rowStrideOf(tile) > pitch)
      packed.emplace_back(tile, pitch);
  return packed;
}

} // namespace tilewright::pto
