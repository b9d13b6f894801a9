//===- Gathers.cpp - Gathers and scatters between tiles -------------------===//

#include "Elements.h"
#include "Families.h"
#include "tilewright/Dialect/PTO/IndexingOps.h"

#include "llvm/ADT/TypeSwitch.h"

namespace tilewright::ascend {
namespace {

using namespace pto;

Expr patternOf(MaskPattern pattern) {
  return ("MaskPattern::" + stringifyEnum(pattern)).str();
}

/// The tile as unsigned integers, which the scalar pipe can always move.
Elements bitsOf(Lowering &to, const TileView &tile) {
  return {to, asIntegers(tile, /*isSigned=*/false)};
}

void gatherElements(Lowering &to, TGatherOp op) {
  TileView valid = to.view(op.getDst());
  Elements dst = bitsOf(to, valid), src = bitsOf(to, to.view(op.getSrc())),
           indices = bitsOf(to, to.view(op.getIndices()));
  forEachElement(
      to, valid.rows, valid.cols, [&](const Expr &row, const Expr &col) {
        Expr index = indices.get(indices.at(row, col));
        dst.set(dst.at(row, col), src.get(flatOffset(to, op.getSrc(), index)));
      });
}

void gatherByIndex(Lowering &to, TGatherOp op) {
  if (op.getPipe() == Pipe::S)
    return gatherElements(to, op);
  Value tmp = op.getTmp();
  if (!tmp && op.getNeededScratch())
    to.fail() << "requires explicit tmp";
  TileView dst = to.view(op.getDst()), indices = to.view(op.getIndices());
  auto gather = [&](const TileView &into, const TileView &list) {
    Expr first = to.object(into), third = to.object(list);
    to.call({"TGATHER",
             {first, to.expr(op.getSrc()), third, tmp ? to.expr(tmp) : third}});
  };
  // For 16-bit elements, a3 steps through tmp by the pitch of dst.
  if (to.isA5() || !tmp || elementBytes(dst.spec.elementType) != 2 ||
      (dst.rows <= 1).isCertain() || to.view(tmp).spec.cols == dst.spec.cols)
    return gather(dst, indices);
  to.repeat(dst.rows, "row",
            [&](const Expr &row) { gather(dst.row(row), indices.row(row)); });
}

/// The routine takes its extents from the source alone.
void gatherByPattern(Lowering &to, TGatherOp op) {
  MaskPattern pattern = *op.getMaskPattern();
  bool down = op.getAxis() == "col";
  auto gather = [&](const TileView &dst, const TileView &src) {
    Call call = {"TGATHER",
                 {to.object(dst), to.object(src)},
                 {to.tileAlias(dst), to.tileAlias(src), patternOf(pattern)}};
    if (down)
      call.templateArguments.push_back("GatherAxis::GATHER_COL");
    to.call(call);
  };
  TileView dst = to.view(op.getDst()), src = to.view(op.getSrc());
  int64_t step = getStep(pattern);
  if (down) {
    // The hardware writes a row for each valid row of the source.
    Term taken = (src.rows + (step - 1 - getFirst(pattern))) / step;
    TileView counted =
        src.withValid(minimum(dst.rows, taken), minimum(dst.cols, src.cols));
    return to.onSimulator([&] { gather(dst, src); },
                          [&] { gather(dst, counted); });
  }
  // Along rows it writes one packed stream, which must be all of dst's rows.
  src = src.withValid(minimum(dst.rows, src.rows),
                      minimum(dst.cols * step, src.cols));
  dst = dst.withValid(dst.rows, dst.spec.cols);
  if ((src.rows <= 1 || src.cols == dst.cols * step).isCertain())
    return gather(dst, src);
  to.repeat(src.rows, "row",
            [&](const Expr &row) { gather(dst.row(row), src.row(row)); });
}

void gatherByComparison(Lowering &to, TGatherOp op) {
  TileView valid = to.view(op.getSrc());
  Elements src(to, valid), dst(to, to.view(op.getDst())),
      counts(to, to.view(op.getCounts()));
  // The scalar pipe has no half, and converts no unsigned integer to a float.
  Type given = op.getThreshold().getType(), element = valid.spec.elementType;
  auto comparable = [&](Expr value, Type type) {
    if (!isa<FloatType>(type))
      value = castTo("int64_t", value);
    return (isa<FloatType>(given) || isa<FloatType>(element)) && !type.isF32()
               ? castTo("float", value)
               : value;
  };
  Expr threshold = comparable(to.expr(op.getThreshold()), given),
       first = integer(static_cast<int32_t>(op.getOffset().value_or(0))),
       length = integer(tileType(op.getSrc()).getCols()),
       room = integer(tileType(op.getDst()).getCols());
  StringRef sign = op.getCmpMode() == CmpMode::GT ? ">" : "==";
  to.repeat(valid.rows, "row", [&](const Expr &row) {
    std::string found = to.freshName("found");
    to.line("int32_t " + found + " = 0;");
    to.repeat(valid.cols, "col", [&](const Expr &col) {
      Expr value = comparable(src.get(src.at(row, col)), element);
      to.when(binary(binary(found, "<", room), "&&",
                     binary(value, sign, threshold)),
              [&] {
                dst.set(dst.at(row, found + "++"), first + row * length + col);
              });
    });
    counts.set(flatOffset(to, op.getCounts(), row), found);
  });
}

void gatherBlocks(Lowering &to, TGatherBOp op) {
  TileView valid = to.view(op.getDst());
  // a5 would count down from no columns.
  if (op.getPipe() == Pipe::V)
    return to.when(valid.cols != 0, [&] { to.call(instruction(to, op)); });
  Type element = valid.spec.elementType;
  Elements dst = bitsOf(to, valid),
           src = bitsOf(to, to.view(op.getSrc()).as(element)),
           offsets = bitsOf(to, to.view(op.getOffsets()));
  int64_t size = elementBytes(element), perBlock = hw::kBlockBytes / size;
  forEachElement(
      to, valid.rows, valid.cols, [&](const Expr &row, const Expr &col) {
        Expr block = offsets.get(offsets.at(row, col / perBlock));
        dst.set(dst.at(row, col), src.get(block / size + col % perBlock));
      });
}

Call scatter(Lowering &to, TScatterOp op) {
  Call call = {"TSCATTER", to.exprs({op.getDst(), op.getSrc()})};
  // The routine takes its extents from the indices.
  if (Value indices = op.getIndices()) {
    TileView src = to.view(op.getSrc());
    call.arguments.push_back(
        to.object(to.view(indices).withValid(src.rows, src.cols)));
    return call;
  }
  call.templateArguments = {patternOf(*op.getMaskPattern())};
  if (op.getAxis() == "col")
    call.templateArguments.push_back("ScatterAxis::SCATTER_COL");
  return call;
}

} // namespace

bool lowerGather(Lowering &to, Operation *op) {
  bool known = true;
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](TGatherOp gather) {
        if (gather.getIndices())
          gatherByIndex(to, gather);
        else if (gather.getMaskPattern())
          gatherByPattern(to, gather);
        else
          to.onOwnCore([&] { gatherByComparison(to, gather); });
      })
      .Case([&](TGatherBOp blocks) { gatherBlocks(to, blocks); })
      .Case([&](TScatterOp given) { to.call(scatter(to, given)); })
      .Default([&](Operation *) { known = false; });
  return known;
}

} // namespace tilewright::ascend
