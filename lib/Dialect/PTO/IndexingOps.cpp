//===- IndexingOps.cpp - Single elements, generators, gathers and sorts ---===//

#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "GatherTarget.h"
#include "Rules.h"
#include "SortTarget.h"
#include "tilewright/Dialect/PTO/Storage.h"

namespace tilewright::pto {
namespace {

/// With scratch, a3 builds the sequence with vector instructions. That form
/// negates an ascending sequence to descend, so it is not used for that.
Pipe sequencePipe(TCIOp op) {
  return op.getTmp() && op.getNeededScratch() ? Pipe::V : Pipe::S;
}

TileBufType sequenceScratch(TCIOp op) {
  if (op.getDescending().value_or(false))
    return {};
  bool wide = tileType(op.getDst()).getElementType().isInteger(32);
  return scratchTile(Builder(op).getF32Type(), 1, wide ? 192 : 448);
}

LogicalResult verifyElement(Operation *op, Value tile, Value scalar) {
  if (Type type = tileType(tile).getElementType(); type != scalar.getType())
    return op->emitOpError("expects a scalar of ")
           << type << ", but has " << scalar.getType();
  return failure(failed(verifyVectorTiles(op, tile)) ||
                 failed(verifyRegionsFit(op)));
}

LogicalResult verifySequence(TCIOp op) {
  Type type = tileType(op.getDst()).getElementType();
  if (!type.isInteger(16) && !type.isInteger(32))
    return op.emitOpError("expects 16-bit or 32-bit integers, but has ")
           << type;
  return verifyVectorTiles(op, op.getDst());
}

LogicalResult verifySort(Operation *op, Value src, Value dst) {
  Type type = tileType(src).getElementType();
  if (!type.isF16() && !type.isF32())
    return op->emitOpError("expects f16 or f32, but has ") << type;
  return verifyVectorTiles(op, {src, dst});
}

LogicalResult verifyTriangle(TTriOp op) {
  auto side = static_cast<int32_t>(op.getUpperOrLower().value_or(0));
  return Rules(op)
      .vectors(op.getDst())
      .rowMajor(op.getDst(), "dst")
      .expect(side == 0 || side == 1,
              "expects upperOrLower to be 0 or 1, but it is ", side);
}

LogicalResult verifyRandom(TRandomOp op) {
  auto rounds = static_cast<int32_t>(op.getRounds().value_or(10));
  return Rules(op)
      .vectors(op.getDst())
      .elements(op.getDst(), "dst", kI32)
      .rowMajor(op.getDst(), "dst")
      .expect(rounds == 7 || rounds == 10, "expects 7 or 10 rounds, but has ",
              rounds);
}

//===--- Gathers and scatters ---------------------------------------------===//

/// Prints the inputs of the form with a pattern.
template <typename Op>
void printPatterned(OpAsmPrinter &printer, Op op) {
  printer << " ins(" << op.getSrc()
          << ", {maskPattern = " << Attribute(op.getMaskPatternAttr())
          << "} : " << Type(op.getSrc().getType());
  if (op.getAxis())
    printer << ", " << op.getAxisAttr();
  printer << ')';
  printOuts(printer, op.getDst());
  printAttributes(printer, op, {"maskPattern", "axis"});
}

Rules patternRules(Operation *op, Value indices,
                   std::optional<MaskPattern> pattern,
                   std::optional<StringRef> axis) {
  return Rules(op)
      .expect(!indices || !pattern,
              "expects indices or a maskPattern, but has both")
      .expect(indices || pattern,
              "expects indices or a maskPattern, but has neither")
      .expect(!axis || pattern, "has an axis, but no maskPattern")
      .expect(!axis || axis == "row" || axis == "col",
              R"(expects an axis of "row" or "col", but has ")",
              axis.value_or(""), "\"");
}

ParseResult parseGather(OpAsmParser &parser, OperationState &state) {
  InsOuts given;
  if (parseInsOuts(parser, state, given))
    return failure();
  size_t ins = given.ins.size(), compares = given.outs.size() == 2;
  if (ins > 3 || given.outs.size() > 2 || (compares && ins < 2))
    return parser.emitError(parser.getNameLoc(),
                            "expected ins(src[, indices[, tmp]]) outs(dst), or "
                            "ins(src, threshold[, tmp]) outs(dst, counts)");
  setSegments(state, {1, ins > 1 && !compares, compares, ins > 2, 1, compares});
  return success();
}

void printGather(OpAsmPrinter &printer, TGatherOp op) {
  if (op.getMaskPattern())
    return printPatterned(printer, op);
  printInsOuts(printer, op, false,
               op.getNumOperands() - (op.getCounts() ? 2 : 1));
}

TileBufType gatherScratch(TGatherOp op) {
  return op.getIndices() ? scratchLike(op.getIndices()) : nullptr;
}

LogicalResult verifyGather(TGatherOp op) {
  if (op.getCounts() || op.getThreshold()) {
    CmpMode mode = op.getCmpMode().value_or(CmpMode::EQ);
    return Rules(op)
        .expect(
            op.getCounts() && op.getThreshold() && op.getTmp() &&
                !op.getIndices() && !op.getMaskPattern(),
            "expects a comparison to have a threshold, a tmp and counts, and "
            "neither indices nor a maskPattern")
        .vectors(op.getSrc())
        .vectors({op.getCounts(), op.getDst()})
        .elements(op.getDst(), "dst", kI32)
        .expect(mode == CmpMode::EQ || mode == CmpMode::GT,
                "expects a cmpMode of eq or gt, but has ", stringifyEnum(mode));
  }
  if (Value indices = op.getIndices();
      indices && !(kindOf(elementOf(indices)) & (kI16 | kI32)))
    return op.emitOpError("expects 16-bit or 32-bit indices, but has ")
           << elementOf(indices);
  Rules rules =
      patternRules(op, op.getIndices(), op.getMaskPattern(), op.getAxis());
  if (op.getIndices())
    return rules.vectors({op.getSrc(), op.getDst()})
        .vectors(op.getIndices())
        .regionsFit();
  // A pattern moves bits, as when it takes the indices out of sorted pairs.
  Type from = elementOf(op.getSrc()), to = elementOf(op.getDst());
  return rules.vectors(op.getSrc())
      .vectors(op.getDst())
      .rowMajor(op.getSrc(), "src")
      .rowMajor(op.getDst(), "dst")
      .expect(elementBytes(from) == elementBytes(to), "cannot convert ", from,
              " to ", to);
}

LogicalResult verifyGatherBlocks(TGatherBOp op) {
  return Rules(op)
      .vectors(op.getSrc())
      .vectors(op.getOffsets())
      .vectors(op.getDst())
      .elements(op.getOffsets(), "the offsets", kI32)
      .rowMajor(op.getDst(), "dst");
}

void printScatter(OpAsmPrinter &printer, TScatterOp op) {
  if (op.getMaskPattern())
    return printPatterned(printer, op);
  printInsOuts(printer, op, false);
}

LogicalResult verifyScatter(TScatterOp op) {
  Rules rules =
      patternRules(op, op.getIndices(), op.getMaskPattern(), op.getAxis());
  rules.vectors({op.getSrc(), op.getDst()});
  if (op.getIndices())
    rules.vectors(op.getIndices())
        .elements(op.getIndices(), "the indices",
                  elementBytes(elementOf(op.getSrc())) < 4 ? kI16 : kI32);
  return rules.regionsFit();
}

//===--- Merges -----------------------------------------------------------===//

ParseResult parseMerge(OpAsmParser &parser, OperationState &state) {
  InsOuts given;
  if (parseInsOuts(parser, state, given))
    return failure();
  if (given.outs.size() == 1 && given.ins.size() == 2)
    setSegments(state, {1, 1, 0, 1, 0});
  else if (given.outs.size() == 2 && given.ins.size() > 1)
    setSegments(state,
                {given.ins.size() - !given.noTmp, 0, !given.noTmp, 1, 1});
  else
    return parser.emitError(parser.getNameLoc(),
                            "expected ins(src, block length) outs(dst), or "
                            "ins(lists..., tmp) outs(dst, executed)");
  return success();
}

void printMerge(OpAsmPrinter &printer, TMrgSortOp op) {
  if (op.getBlockLength())
    return printInsOuts(printer, op, false);
  OperandRange ins = op->getOperands().drop_back(2);
  printer << " ins(" << ins << (op.getTmp() ? "" : " no_tmp");
  printAttributes(printer, op);
  printer << " : " << ins.getTypes() << ')';
  printOuts(printer, op->getOperands().take_back(2));
}

Routine mergeRoutine(TMrgSortOp op) {
  if (op.getExhausted().value_or(false))
    return {Pipe::V, Pipe::V, {{Pipe::V, Pipe::S}}};
  return Pipe::V;
}

LogicalResult verifyMerge(TMrgSortOp op) {
  size_t lists = op.getLists().size();
  if (op.getBlockLength() ? lists != 1 || op.getTmp() || op.getExecuted()
                          : lists < 2 || lists > 4 || !op.getExecuted())
    return op.emitOpError(
               "expects one list and a block length, or 2 to 4 lists, but has ")
           << lists;
  for (Value list : op.getLists())
    if (failed(verifySort(op, list, op.getDst())))
      return failure();
  return Rules(op).vectors({op.getTmp(), op.getDst()});
}

} // namespace
} // namespace tilewright::pto

#define GET_OP_CLASSES
#include "tilewright/Dialect/PTO/IndexingOps.cpp.inc"

namespace tilewright::pto {

void PTODialect::registerIndexingOps() {
  addOperations<
#define GET_OP_LIST
#include "tilewright/Dialect/PTO/IndexingOps.cpp.inc"
      >();
}

int64_t getStep(MaskPattern pattern) {
  return 4 / static_cast<int64_t>(stringifyEnum(pattern).count('1'));
}

int64_t getFirst(MaskPattern pattern) {
  return 4 - static_cast<int64_t>(stringifyEnum(pattern).rfind('1'));
}

} // namespace tilewright::pto
