//===- Quantisation.cpp - Quantising and its inverse ----------------------===//

#include "Elements.h"
#include "Families.h"
#include "tilewright/Dialect/PTO/QuantOps.h"
#include "tilewright/Dialect/PTO/Storage.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

void lowerQuant(Lowering &to, TQuantOp op) {
  // The kind of quantisation decides the sign of the bytes.
  TileView dst =
      asIntegers(to.view(op.getDst()), op.getQuantType() == QuantKind::Int8Sym);
  Call without = {
      "TQUANT",
      {to.object(dst), to.expr(op.getSrc()), to.expr(op.getScale())},
      {("QuantType::" + stringifyEnum(op.getQuantType())).str()}};
  Call with = without;
  if (op.getTmp())
    with.arguments.push_back(to.expr(op.getTmp()));
  if (op.getOffset()) {
    Expr offset = unary(
        "&", to.object(to.view(op.getOffset()).like(to.view(op.getScale()))));
    with.arguments.push_back(offset);
    without.arguments.push_back(offset);
  }
  callWithOptionalScratch(to, op.getTmp(), without, with);
}

/// a5 masks every vector of a row as it does the first. So the columns after
/// the last whole vector get a call of their own.
void lowerDequant(Lowering &to, TDequantOp op) {
  constexpr int64_t kPerVector = 64;
  TileView dst = to.view(op.getDst()), src = to.view(op.getSrc());
  Expr offset = to.object(to.view(op.getOffset()).like(to.view(op.getScale())));
  auto dequantise = [&](const Term &first, const Term &cols) {
    Call call = {"TDEQUANT", {}};
    for (const TileView &whole : {dst, src}) {
      TileView part = whole.withValid(dst.rows, cols);
      part.offset = to.expr(first * elementBytes(part.spec.elementType));
      call.arguments.push_back(to.object(part));
    }
    call.arguments.append({to.expr(op.getScale()), offset});
    to.call(call);
  };
  Term rest = dst.cols % kPerVector, head = dst.cols - rest;
  if (!to.isA5() || (dst.cols <= kPerVector || rest == 0).isCertain())
    return dequantise(0, dst.cols);
  to.when(head != 0, [&] { dequantise(0, head); });
  to.when(rest != 0, [&] { dequantise(head, rest); });
}

/// Copies the exponents into boxes of 16 rows and 2 groups.
void boxExponents(Lowering &to, TQuantMxOp op) {
  constexpr int64_t kGroup = 32;
  TileView src = to.view(op.getSrc()), given = to.view(op.getExponents());
  Elements plain(to, asIntegers(given, /*isSigned=*/false)),
      boxed(to,
            asIntegers(to.view(op.getBoxedExponents()), /*isSigned=*/false));
  int64_t groups = tileType(op.getSrc()).getSpec().validCols / kGroup;
  int64_t boxCols = groups == 1 ? 1 : 2;
  forEachElement(to, src.rows, groups, [&](const Expr &row, const Expr &group) {
    boxed.set(row / kBoxRows * integer(kBoxRows * groups) +
                  group / boxCols * integer(kBoxRows * boxCols) +
                  row % kBoxRows * integer(boxCols) + group % boxCols,
              plain.get(given.spec.rows == 1 ? row * integer(groups) + group
                                             : plain.at(row, group)));
  });
}

/// Moves rows that are `pitch` elements apart to their own places, last first.
void spreadRows(Lowering &to, const TileView &tile, int64_t pitch) {
  Elements elements(to, asIntegers(tile, /*isSigned=*/false));
  forEachElement(to, tile.rows - 1, tile.cols,
                 [&](const Expr &i, const Expr &j) {
                   Expr row = binary(to.expr(tile.rows - 1), "-", i),
                        col = binary(to.expr(tile.cols - 1), "-", j);
                   elements.set(elements.at(row, col),
                                elements.get(row * integer(pitch) + col));
                 });
}

void lowerQuantMx(Lowering &to, TQuantMxOp op) {
  Call call = {"TQUANT", to.exprs({op.getDst(), op.getSrc()})};
  for (Value output : {op.getExponents(), op.getMaxima(), op.getScales()})
    call.arguments.push_back(unary("&", to.expr(output)));
  bool isNV = op.getQuantScaleAlg() == ScaleRule::NV;
  call.templateArguments = {
      integer(op.getGrpAxis() != GroupAxis::Axis0),
      std::string("MxQuantAlg::") + (isNV ? "Nv" : "Ocp") +
          (op.getQuantType() == QuantKind::MxFp4 ? "MxFp4E2M1" : "MxFp8E4M3")};
  if (op.getInterleave().value_or(false))
    call.templateArguments.push_back(boolean(true));
  to.call(call);
  if (op.getLastPipe() != Pipe::S)
    return;
  for (const char *callee : {"set_flag", "wait_flag"})
    to.call({callee, {"PIPE_V", "PIPE_S", "EVENT_ID0"}});
  if (SmallVector<std::pair<Value, int64_t>> packed = op.findPacked();
      !packed.empty())
    to.onSimulator(nullptr, [&] {
      for (auto [tile, pitch] : packed)
        spreadRows(to, to.view(tile), pitch);
    });
  if (op.getBoxedExponents())
    boxExponents(to, op);
}

} // namespace

bool lowerQuantisation(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TQuantOp quant) { lowerQuant(to, quant); })
      .Case([&](TQuantMxOp quant) { lowerQuantMx(to, quant); })
      .Case([&](TDequantOp dequant) { lowerDequant(to, dequant); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
