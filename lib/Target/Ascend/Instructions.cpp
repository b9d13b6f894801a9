//===- Instructions.cpp - Tile ops, as calls of the library ---------------===//
//
// One rule serves every regular op: its name in capitals, then the destination,
// then the other operands in order. The rest amend the call that the rule
// gives.
//
//===----------------------------------------------------------------------===//

#include "Lowering.h"
#include "tilewright/Dialect/PTO/ElementwiseOps.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"
#include "tilewright/Dialect/PTO/MoveOps.h"
#include "tilewright/Dialect/PTO/ReductionOps.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

/// `#pto<div_precision high_precision>` selects a `DivAlgorithm`, and so on.
Expr highPrecision(Operation *op) {
  StringRef name =
      op->getAttr("precisionType").getAbstractAttribute().getName();
  name.consume_front("pto.");
  name.consume_back("_precision");
  return llvm::convertToCamelFromSnakeCase(name, /*capitalizeFirst=*/true) +
         "Algorithm::HIGH_PRECISION";
}

bool fitsIn(const TileSpec &inner, const TileSpec &outer) {
  return inner.rows <= outer.rows && inner.cols <= outer.cols;
}

} // namespace

Call Lowering::instruction(Operation *op) {
  Call result = {op->getName().stripDialect().upper(), {}};
  llvm::replace(result.callee, '.', '_');
  Value dst = op->getOperands().back();
  bool convertsScalars = isa<ElementwiseOpInterface>(op);
  result.arguments.push_back(expr(dst));
  for (Value operand : op->getOperands().drop_back())
    result.arguments.push_back(convertsScalars &&
                                       !isa<TileBufType>(operand.getType())
                                   ? scalarFor(operand, dst)
                                   : expr(operand));
  if (wantsHighPrecision(op))
    result.templateArguments.push_back(highPrecision(op));
  return result;
}

Call Lowering::withScratch(Operation *op) {
  Call result = instruction(op);
  auto scratch = cast<ScratchOpInterface>(op);
  if (scratch.getTmp())
    return result;
  if (scratch.getNeededScratch())
    fail() << "requires explicit tmp";
  result.arguments.push_back(expr(op->getOperand(0)));
  return result;
}

Call Lowering::ofOneType(Operation *op) {
  Call result = instruction(op);
  for (auto [index, operand] : llvm::enumerate(op->getOperands().drop_back()))
    if (isa<TileBufType>(operand.getType()))
      result.arguments[index + 1] = retyped(operand, op->getOperands().back());
  return result;
}

/// The simulator lacks the forms with scratch, and a5 does without them.
void Lowering::callWithOptionalScratch(Value tmp, const Call &without,
                                       const Call &with) {
  if (!tmp || file.arch == hw::Arch::A5)
    return call(without);
  line("#if defined(__CPU_SIM)");
  call(without);
  line("#else");
  call(with);
  line("#endif");
}

void Lowering::lowerConvert(TCvtOp op) {
  Call with = instruction(op);
  with.arguments.push_back(
      enumerator("RoundMode", op.getRmode().value_or(RoundMode::Rint),
                 {"CAST_NONE", "CAST_RINT", "CAST_ROUND", "CAST_FLOOR",
                  "CAST_CEIL", "CAST_TRUNC", "CAST_ODD", "CAST_RINT"}));
  with.arguments.push_back(
      enumerator("SaturationMode", op.saturates(), {"OFF", "ON"}));
  Call without = with;
  if (op.getTmp())
    without.arguments.erase(&without.arguments[2]);
  callWithOptionalScratch(op.getTmp(), without, with);
}

void Lowering::lowerSequence(TCIOp op) {
  Value dst = op.getDst(), tmp = op.getTmp();
  Call without = {"TCI",
                  {expr(dst), expr(op.getStart())},
                  {tileAlias(dst), typeName(tileType(dst).getElementType()),
                   integer(op.getDescending().value_or(false))}};
  Call with = without;
  if (tmp) {
    with.arguments.push_back(expr(tmp));
    with.templateArguments.insert(&with.templateArguments[1], tileAlias(tmp));
  }
  callWithOptionalScratch(tmp, without, with);
}

void Lowering::lowerFillPad(TFillPadOp op) {
  expectDense(op.getDst(), "destination");
  TileSpec src = tiles[op.getSrc()].spec, dst = tiles[op.getDst()].spec;
  bool inPlace = addressOf(op.getSrc()).text == addressOf(op.getDst()).text;
  if (src.space == AddressSpace::Mat) {
    if (!inPlace)
      emitWarning(op.getLoc(), "in mat, the hardware pads the destination and "
                               "copies nothing, but the source is elsewhere");
    return call(ofOneType(op));
  }
  Call fill = instruction(op);
  fill.callee += !fitsIn(dst, src) ? "_EXPAND" : inPlace ? "_INPLACE" : "";
  call(fill);
}

Expr Lowering::scalarFor(Value scalar, Value tile) {
  Type element = tileType(tile).getElementType();
  return scalar.getType() == element ? expr(scalar)
                                     : castTo(typeName(element), expr(scalar));
}

/// An offset over the handle's own shape, as one over its object's.
Expr Lowering::flatOffset(Value tile, Value offset) {
  TileSpec own = tileType(tile).getSpec(), object = tiles[tile].spec;
  bool rowMajor = own.blockLayout == BlockLayout::RowMajor;
  int64_t line = rowMajor ? own.cols : own.rows;
  int64_t pitch = rowMajor ? object.cols : object.rows;
  Expr given = expr(offset);
  if (line == pitch || line == own.rows * own.cols)
    return given;
  return given / line * integer(pitch) + given % line;
}

void Lowering::expectDense(Value tile, StringRef what) {
  TileSpec own = tileType(tile).getSpec(), object = tiles[tile].spec;
  if (own.rows > 1 && own.cols > 1 && !fitsIn(object, own))
    fail() << "needs its " << what << " to be contiguous, but it is a "
           << own.rows << "x" << own.cols << " subview with the strides of "
           << object.rows << "x" << object.cols;
}

void Lowering::lowerMove(TMovOp op) {
  // `TMOV` takes tiles of one shape only.
  Call move = instruction(op);
  TileSpec src = tiles[op.getSrc()].spec, dst = tiles[op.getDst()].spec;
  if (fitsIn(dst, src) != fitsIn(src, dst) &&
      (src.space == AddressSpace::Mat || file.arch == hw::Arch::A3)) {
    move.callee = fitsIn(dst, src) ? "TEXTRACT" : "TINSERT";
    move.arguments.append(2, integer(0));
  }
  call(move);
}

void Lowering::lowerStore(TStoreOp op) {
  Expr dst = globalTensor(op.getDst(), op.getSrc());
  Call store = {"TSTORE", {dst, expr(op.getSrc())}};
  if (op.accumulates())
    store.templateArguments = {tileAlias(op.getSrc()), callOf("decltype", dst),
                               enumerator(AtomicType::Add)};
  call(store);
}

bool Lowering::lowerInstruction(Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TLoadOp load) {
        call({"TLOAD",
              {expr(load.getDst()),
               globalTensor(load.getSrc(), load.getDst())}});
      })
      .Case([&](TStoreOp store) { lowerStore(store); })
      .Case([&](TMovOp move) { lowerMove(move); })
      .Case([&](TFillPadOp fill) { lowerFillPad(fill); })
      .Case([&](TCvtOp convert) { lowerConvert(convert); })
      .Case([&](TCIOp sequence) { lowerSequence(sequence); })
      .Case([&](TGetValOp get) {
        declare(get, member(expr(get.getSrc()), "GetValue",
                            flatOffset(get.getSrc(), get.getOffset())));
      })
      .Case([&](TSetValOp set) {
        call({expr(set.getDst()).text + ".SetValue",
              {flatOffset(set.getDst(), set.getOffset()),
               expr(set.getValue())}});
      })
      .Case([&](TColSumOp sum) {
        Call fold = instruction(op);
        if (sum.getTmp())
          fold.arguments.push_back(boolean(sum.getIsBinary().value_or(false)));
        call(fold);
      })
      .Case([&](TGatherOp gather) {
        expectDense(gather.getSrc(), "source");
        call(withScratch(op));
      })
      .Case<TAddOp, TAbsOp>([&](auto) { call(ofOneType(op)); })
      .Case<TSort32Op, TExtractOp, TConcatOp, TMrgSortOp>(
          [&](auto) { call(instruction(op)); })
      .Case([&](ScratchOpInterface) { call(withScratch(op)); })
      .Case<ElementwiseOpInterface, ReductionOpInterface, MatmulOpInterface>(
          [&](auto) { call(instruction(op)); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
